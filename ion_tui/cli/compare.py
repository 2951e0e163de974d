"""`ion compare`."""

from typing import TYPE_CHECKING, Any

import click

from ion_tui.cli.commands import job_command
from ion_tui.cli.console import out, print_json
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display.job_options import COMPARE
from ion_tui.display.source import Source

if TYPE_CHECKING:
    from ion_engine.evaluation import Comparison

EXAMPLES = """
  ion compare tokenizer.json openai-community/gpt2 --text "as soon as we can"
  ion compare small.json large.json exported/ -c held_out.txt
"""


@job_command("compare", COMPARE, EXAMPLES)
@click.argument("names", metavar="A B [C]...", nargs=-1, required=True)
def command(names: tuple[str, ...], as_json: bool, source: Source | None = None, **options: Any) -> None:
    """Compare tokenizers side by side.

    Each is an ion file, a Hugging Face tokenizer.json or folder, or a Hub name. A is the baseline, from
    which the others' percentages are counted.
    """
    from ion_engine.evaluation import compare
    from ion_engine.families.loading.sources import load

    if source is None and "top" in options:
        raise click.UsageError("--top lists passages of a corpus: give one with -c.")
    tokenizers = [load(name) for name in names]
    with reporting(brief=True) as progress:
        found = compare(
            tokenizers, source.open(show_notice) if source else None, progress=progress, **options
        )
    if as_json:
        print_json(found.to_dict())
        return
    _show_vocabularies(found)
    _show_results(found)
    if "text" in options:
        _show_splits(found, options["text"])


def _show_vocabularies(found: "Comparison") -> None:
    from rich.text import Text

    from ion_tui.display.highlight import label
    from ion_tui.display.reports import side_by_side
    from ion_tui.display.text import visible

    entries = found.entries
    counts = {
        "Vocabulary": [entry.stats.vocab_size for entry in entries],
        **{
            f"  {kind}": [entry.stats.classes[kind] for entry in entries] for kind in entries[0].stats.classes
        },
        "Tokens no other has": [entry.unique.tokens for entry in entries],
        "Phrases no other has": [entry.unique.phrases for entry in entries],
    }
    rows = [(name, [f"{count:,}" for count in row]) for name, row in counts.items()]
    for table in side_by_side([entry.stats.name for entry in entries], rows, out.width):
        out.print(table)
        out.print()
    out.print(
        f"Shared by all: {found.shared.tokens:,} tokens, of which {found.shared.phrases:,} are phrases."
    )
    overlaps = [("Shared", found.shared), *((f"Only in {one.stats.name}", one.unique) for one in entries)]
    for title, overlap in overlaps:
        if overlap.example_phrases:
            examples = " · ".join(map(label, overlap.example_phrases))
            out.print(Text.assemble((f"{visible(title)}: ", "bold"), examples))


def _show_results(found: "Comparison") -> None:
    from ion_tui.display.reports import (
        footnotes,
        heading,
        passage_line,
        result_rows,
        side_by_side,
        source_table,
    )

    results = [entry.result for entry in found.entries if entry.result]
    if results:
        out.print(heading(f"On {results[0].measurement.words:,} words"))
        for table in side_by_side([one.name for one in results], result_rows(results, results[0]), out.width):
            out.print(table)
            out.print()
        if results[0].by_source:
            out.print(source_table(results))
            out.print()
        out.print(footnotes(results))
    for index, entry in enumerate(found.entries):
        if entry.wins:
            out.print(heading(f"Where {entry.stats.name} wins most: its tokens against the next best's"))
        for passage in entry.wins:
            out.print(passage_line(passage, index))


def _show_splits(found: "Comparison", text: str) -> None:
    from ion_engine.evaluation.splits import split_alike
    from ion_tui.display.highlight import highlight, legend
    from ion_tui.display.reports import heading
    from ion_tui.display.wording import counted, losses

    splits = [entry.split or [] for entry in found.entries]
    for entry, tokens, alike in zip(found.entries, splits, split_alike(text, splits), strict=True):
        assert entry.tally is not None
        differing = sum(token.start not in alike for token in tokens)
        count = f"{counted(len(tokens), 'token')}, {losses(entry.tally)}; {differing:,} split differently"
        out.print(heading(f"{entry.stats.name}: {count}"))
        out.print(highlight(text, tokens, alike=alike))
    if out.color_system and not out.no_color:
        out.print()
        out.print(legend(), "Uncoloured tokens are the same in all.")
