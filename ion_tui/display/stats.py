"""What is known of one tokenizer, for `ion stats` and the app alike."""

from collections.abc import Iterator

from rich import filesize
from rich.console import RenderableType
from rich.style import Style
from rich.table import Column, Table
from rich.text import Text

from ion_engine.evaluation.describing import Stats, TokenDetail, TokenUse
from ion_tui.display.charts import bar_chart
from ion_tui.display.highlight import SEPARATOR, label, token_style
from ion_tui.display.reports import INSIDE_A_TOKEN, heading, measured_rows, percent
from ion_tui.display.tables import Fitted, figures
from ion_tui.display.text import visible
from ion_tui.display.wording import REASONS, counted, saved_share

_HOLDERS = 8


def stats_report(found: Stats) -> Iterator[RenderableType]:
    measured = found.measurement
    title = f"{visible(found.name)}: {found.vocab_size:,} tokens"
    yield Text.assemble((title, "bold"), (", lossy" * found.lossy, "yellow"))
    if measured:
        table = figures(f"On {filesize.decimal(measured.bytes)} of text, {measured.words:,} words", "")
        more = {
            "Words per token": f"{measured.words_per_token:.3f}",
            "Unused tokens": f"{measured.unused_tokens:,}",
        }
        for row in (measured_rows(measured) | more).items():
            table.add_row(*row)
        yield from ("", table, Text(INSIDE_A_TOKEN, "dim"))
    classes = figures(
        "Class", "Tokens", "Share of vocabulary", *["Share of encoded corpus"] * bool(measured), ruled=True
    )
    for kind, size in found.classes.items():
        in_corpus = [percent(measured.class_shares[kind])] if measured else []
        classes.add_row(kind, f"{size:,}", percent(size / found.vocab_size), *in_corpus)
        if kind == "phrase":
            several = found.phrases_of_several_words
            classes.add_row("  of several words", f"{several:,}", percent(several / found.vocab_size))
    yield from ("", classes)
    if lengths := found.phrase_lengths:
        yield heading("Phrases by number of words (punctuation is not counted)")
        yield Fitted(bar_chart, lengths)


def phrases_report(found: Stats) -> Iterator[RenderableType]:
    """The best tokens, and then those that need a look."""
    measured = found.measurement

    def listed(title: str, tokens: list[TokenUse]) -> Iterator[RenderableType]:
        table = figures("Token", "Id", *["Uses", "Documents", "Saves"] * bool(measured), ruled=True)
        for id, text, uses, documents, saved in tokens:
            counts = [f"{uses:,}", f"{documents:,}", saved_share(saved / measured.tokens)] if measured else []
            table.add_row(Text(label(text)), str(id), *counts)
        yield from (heading(title), table) if tokens else ()

    yield from listed("The phrases that save most, as an estimated share of the tokens", found.top_phrases)
    for reason, count in found.needs_a_look.items():
        yield from listed(f"Needs a look: {counted(count, 'token')} {REASONS[reason]}", found.worst[reason])
    if not found.needs_a_look.get("long"):
        yield from listed("The longest tokens: check that none gives away private text", found.longest)


def token_report(token: TokenDetail, *, dark: bool = True) -> Iterator[RenderableType]:
    # Underlined, so that it shows without colour too.
    marked = token_style(token.token_class, dark=dark) + Style(underline=True)
    yield Text.assemble((label(token.text), marked), f"  id {token.id}, {token.token_class}")
    more = len(token.holders) - _HOLDERS
    rows = {
        "Uses": f"{token.uses:,}, in {counted(token.documents, 'document')}" * token.measured,
        "Saves": f"about {counted(token.saved, 'token')}" * token.measured,
        "Needs a look": "; ".join(REASONS[reason] for reason in token.reasons),
        "Without it": SEPARATOR.join(map(label, token.parts)),
        "Held by": " · ".join(map(label, token.holders[:_HOLDERS])) + f" and {more:,} more" * (more > 0),
    }
    table = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in rows.items():
        if value:
            table.add_row(name, Text(value))
    yield table
    for text, start, end in token.passages:
        yield Text.assemble(
            "\n…", visible(text[:start]), (visible(text[start:end]), marked), visible(text[end:]), "…"
        )
