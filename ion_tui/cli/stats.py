"""`ion stats`."""

from typing import TYPE_CHECKING

import click

from ion_tui.cli.measuring import corpus_option, json_option, measuring, print_json
from ion_tui.cli.options import tokenizer_option
from ion_tui.cli.sections import SectionedCommand
from ion_tui.cli.source_options import OpenCorpus, source_options

if TYPE_CHECKING:
    from ion_engine.evaluation import Stats

EXAMPLES = """\b
Examples:
  ion stats -t tokenizer.json
  ion stats -t tokenizer.json -c held_out.txt
  ion stats -t openai-community/gpt2 -c sample --json
"""


@click.command("stats", cls=SectionedCommand, epilog=EXAMPLES, context_settings={"allow_extra_args": True})
@tokenizer_option
@corpus_option
@click.option(
    "--top", type=click.IntRange(min=0), default=15, show_default=True, metavar="N", help="Rows in each list."
)
@json_option
@source_options
def command(
    tokenizer_path: str, sources: tuple[str, ...], top: int, as_json: bool, open_corpus: OpenCorpus
) -> None:
    """Describe a tokenizer, and measure it on a corpus.

    The tokenizer is an ion file, a Hugging Face tokenizer.json or folder, or a Hub name.
    """
    from ion_engine.evaluation import stats
    from ion_engine.families.loading.sources import load

    if extra := click.get_current_context().args:
        raise click.UsageError(f"Put -t before a tokenizer, or -c before a corpus: which is {extra[0]}?")
    tokenizer = load(tokenizer_path)
    with measuring() as progress:
        found = stats(tokenizer, open_corpus(sources) if sources else None, top=top, progress=progress)
    if as_json:
        print_json(found.to_dict())
    else:
        _show(found)


def _show(found: "Stats") -> None:
    from rich import box, filesize
    from rich.table import Column, Table
    from rich.text import Text

    from ion_tui.cli.console import out
    from ion_tui.display.charts import bar_chart
    from ion_tui.display.highlight import label
    from ion_tui.display.reports import CHART_WIDTH, INSIDE_A_TOKEN, heading, percent
    from ion_tui.display.text import visible
    from ion_tui.display.wording import saved_share

    def table(first: str, *numbers: str) -> Table:
        columns = [Column(first, overflow="fold"), *(Column(name, justify="right") for name in numbers)]
        return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=bool(first))

    measured = found.measurement
    title = f"{visible(found.name)}: {found.vocab_size:,} tokens"
    out.print(Text.assemble((title, "bold"), (", lossy" * found.lossy, "yellow"), "\n"))
    classes = table("Class", "Tokens", "Share of vocabulary", *["Share of encoded corpus"] * bool(measured))
    for kind, size in found.classes.items():
        in_corpus = [percent(measured.class_shares[kind])] if measured else []
        classes.add_row(kind, f"{size:,}", percent(size / found.vocab_size), *in_corpus)
    out.print(classes)
    if lengths := found.phrase_lengths:
        out.print(heading("Phrases by number of words (punctuation is not counted)"))
        out.print(
            bar_chart(list(map(str, lengths)), list(lengths.values()), width=min(out.width, CHART_WIDTH))
        )
    if found.longest:
        out.print(heading("The longest tokens: check that none gives away private text"))
        longest = Table.grid(Column(justify="right", style="dim"), Column(overflow="fold"), padding=(0, 2))
        for token in found.longest:
            longest.add_row(str(token.id), Text(label(token.text)))
        out.print(longest)
    if measured is None:
        return
    out.print(heading(f"On {filesize.decimal(measured.bytes)} of text, {measured.words:,} words"))
    figures = table("", "")
    figures.add_row("Tokens", f"{measured.tokens:,}")
    figures.add_row("Tokens per word", f"{measured.tokens_per_word:.3f}")
    figures.add_row("Words per token", f"{measured.words_per_token:.3f}")
    figures.add_row("Bytes per token", f"{measured.bytes_per_token:.2f}")
    figures.add_row("Word ends inside a token", percent(measured.word_ends_inside))
    figures.add_row("Line starts inside a token", percent(measured.line_starts_inside))
    figures.add_row("Unknown share", percent(measured.unknown_share))
    figures.add_row("Exact round trips", percent(measured.round_trip_rate))
    figures.add_row("Unused tokens", f"{measured.unused_tokens:,} ({percent(1 - measured.vocabulary_used)})")
    out.print(figures)
    out.print(Text(INSIDE_A_TOKEN, "dim"))
    if found.top_phrases:
        out.print(heading("The phrases that save most"))
        phrases = table("Phrase", "Uses", "Tokens saved, estimated")
        for phrase in found.top_phrases:
            phrases.add_row(
                Text(label(phrase.text)), f"{phrase.uses:,}", saved_share(phrase.saved / measured.tokens)
            )
        out.print(phrases)
