"""What is known of one tokenizer, for `ion stats` and the app alike."""

from collections.abc import Iterator

from rich import filesize
from rich.console import RenderableType
from rich.text import Text

from ion_engine.evaluation import Stats
from ion_tui.display.charts import bar_chart
from ion_tui.display.highlight import label
from ion_tui.display.reports import CHART_WIDTH, INSIDE_A_TOKEN, heading, percent
from ion_tui.display.tables import figures, numbered
from ion_tui.display.text import visible
from ion_tui.display.wording import saved_share


def stats_report(found: Stats, width: int) -> Iterator[RenderableType]:
    measured = found.measurement
    title = f"{visible(found.name)}: {found.vocab_size:,} tokens"
    yield Text.assemble((title, "bold"), (", lossy" * found.lossy, "yellow"))
    if measured:
        table = figures(f"On {filesize.decimal(measured.bytes)} of text, {measured.words:,} words", "")
        for row in {
            "Tokens": f"{measured.tokens:,}",
            "Tokens per word": f"{measured.tokens_per_word:.3f}",
            "Words per token": f"{measured.words_per_token:.3f}",
            "Bytes per token": f"{measured.bytes_per_token:.2f}",
            "Word ends inside a token": percent(measured.word_ends_inside),
            "Line starts inside a token": percent(measured.line_starts_inside),
            "Unknown share": percent(measured.unknown_share),
            "Exact round trips": percent(measured.round_trip_rate),
            "Unused tokens": f"{measured.unused_tokens:,} ({percent(1 - measured.vocabulary_used)})",
        }.items():
            table.add_row(*row)
        yield from ("", table, Text(INSIDE_A_TOKEN, "dim"))
    classes = figures(
        "Class", "Tokens", "Share of vocabulary", *["Share of encoded corpus"] * bool(measured), ruled=True
    )
    for kind, size in found.classes.items():
        in_corpus = [percent(measured.class_shares[kind])] if measured else []
        classes.add_row(kind, f"{size:,}", percent(size / found.vocab_size), *in_corpus)
    yield from ("", classes)
    if lengths := found.phrase_lengths:
        yield heading("Phrases by number of words (punctuation is not counted)")
        yield bar_chart(lengths, width=min(width, CHART_WIDTH))
    if found.longest:
        yield heading("The longest tokens: check that none gives away private text")
        yield numbered((str(token.id), label(token.text)) for token in found.longest)


def phrases_report(found: Stats) -> Iterator[RenderableType]:
    if not (found.measurement and found.top_phrases):
        return
    table = figures("Phrase", "Uses", "Tokens saved, estimated", ruled=True)
    for phrase in found.top_phrases:
        saved = saved_share(phrase.saved / found.measurement.tokens)
        table.add_row(Text(label(phrase.text)), f"{phrase.uses:,}", saved)
    yield from (heading("The phrases that save most"), table)
