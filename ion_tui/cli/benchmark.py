"""`ion benchmark`."""

import re
from typing import TYPE_CHECKING

import click

from ion_tui.cli.build_options import Count, build_options
from ion_tui.cli.measuring import against_names, json_option, measuring
from ion_tui.cli.sections import SectionedCommand
from ion_tui.cli.source_options import OpenCorpus, source_options, sources_or_mix
from ion_tui.display.mixes import mix_lines

if TYPE_CHECKING:
    from ion_engine.building.settings import Settings

EXAMPLES = """\b
Examples:
  ion benchmark sample --vocab-size 8000
  ion benchmark train.txt --test test.txt --against bpe,superbpe,unigram
  ion benchmark corpus/ --vocab-size 8000,16000,32000 -o results.csv

Families: bpe (byte-level), superbpe, wordpiece, unigram, suffix-bpe, regex, word, whitespace,
character, byte.
"""


def _sizes(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[int]:
    sizes = []
    for value in values:
        # No size is below 100, so "32,000" can only be one size, as it is for --max-vocab.
        items = [value] if re.fullmatch(r"\d\d?(,\d{3})+|\d{3},000", value) else re.findall(r"[^,\s]+", value)
        if not items or any(item.startswith("0") for item in items):
            raise click.BadParameter(f"write sizes as in 8000,16000 or 8k,16k, not {value!r}.")
        sizes += [Count().convert(item, parameter, context) for item in items]
    return sizes


@click.command(
    "benchmark",
    cls=SectionedCommand,
    helps={"max_vocab": "Another way to give one --vocab-size."},
    epilog=EXAMPLES,
)
@sources_or_mix
@click.option(
    "--vocab-size",
    "sizes",
    metavar="N[,N...]",
    multiple=True,
    callback=_sizes,
    help="The vocabulary size of every tokenizer. Give several to compare at each.  [default: 20000]",
)
@click.option(
    "--against",
    metavar="FAMILY[,...]",
    multiple=True,
    default=["bpe"],
    show_default=True,
    callback=against_names,
    help="The kinds of tokenizer to train (listed below), or ready-made ones as files or Hub names. "
    "Percentages are counted from the first.",
)
@click.option(
    "--test",
    metavar="SOURCE",
    multiple=True,
    help="Text to measure on.  [default: a tenth of SOURCE, held out]",
)
@click.option("-o", "--output", metavar="FILE", help="Also save the results, as .json or .csv.")
@json_option
@build_options
@source_options
def command(
    sources: tuple[str, ...],
    sizes: list[int],
    against: list[str],
    test: tuple[str, ...],
    output: str | None,
    as_json: bool,
    settings: "Settings",
    open_corpus: OpenCorpus,
) -> None:
    """Train ion and other tokenizers on the same text, and measure them on held-out text.

    The options of a build apply to ion alone, but superbpe gets the same limits on lines, sentences and
    digits.
    """
    from ion_engine.evaluation import BenchmarkReport, benchmark
    from ion_engine.runtime.files import check_output
    from ion_engine.runtime.inputs import tokenizer_files
    from ion_tui.cli.console import err, out
    from ion_tui.display.reports import benchmark_report
    from ion_tui.display.text import visible

    if sizes and click.get_current_context().params["max_vocab"] is not None:
        raise click.UsageError("--vocab-size and --max-vocab both set the size: give one.")
    train, held_out = open_corpus(sources), open_corpus(test) if test else None
    if output is not None:
        ready_made = [file for name in against for file in tokenizer_files(name)]
        check_output(output, [train, held_out or train, *settings.files, *ready_made])
        BenchmarkReport.check_path(output)
    with measuring() as progress:
        report = benchmark(train, held_out, sizes, against=against, settings=settings, progress=progress)
    for line in mix_lines(train):
        err.print(line, soft_wrap=True)
    # Saving comes first, so that a closed pipe does not lose the results.
    if output is not None:
        report.save(output)
        err.print(f"Wrote {visible(output)}", soft_wrap=True)
    if as_json:
        click.echo(report.to_json(), nl=False)
    else:
        for part in benchmark_report(report, out.width):
            out.print(part)
