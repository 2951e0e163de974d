"""`ion compare`."""

from typing import Any

import click

from ion_tui.cli.commands import job_command
from ion_tui.cli.console import out, print_json, print_parts
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display.job_options import COMPARE
from ion_tui.display.source import Source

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
    from ion_tui.display.comparison import corpus_results, splits, vocabularies
    from ion_tui.display.highlight import legend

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
    print_parts(*vocabularies(found, out.width), *corpus_results(found, out.width))
    if "text" in options:
        print_parts(*splits(found, options["text"]))
        if out.color_system and not out.no_color:
            out.print("\n", legend(), " Uncoloured tokens are the same in all.", sep="")
