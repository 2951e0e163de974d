"""`ion benchmark`."""

from typing import Any

import click

from ion_tui.cli.commands import job_command, settings_of, sources_argument
from ion_tui.cli.console import err, out, print_lines, print_parts
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display.job_options import BENCHMARK
from ion_tui.display.mixes import mix_lines
from ion_tui.display.source import Source

EXAMPLES = """
  ion benchmark sample --vocab-size 8000
  ion benchmark train.txt --test test.txt --against bpe,superbpe,unigram
  ion benchmark corpus/ --vocab-size 8000,16000,32000 -o results.csv

Families: bpe (byte-level), superbpe, wordpiece, unigram, suffix-bpe, regex, word, whitespace,
character, byte.
"""


@job_command("benchmark", BENCHMARK, EXAMPLES)
@sources_argument
def command(
    source: Source,
    vocab_size: list[int] | None,
    against: list[str],
    test: tuple[str, ...] | None,
    output: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train ion and other tokenizers on the same text, and measure them on held-out text.

    The options of a build apply to ion alone, but superbpe gets the same limits on lines, sentences and
    digits.
    """
    from ion_engine.evaluation import BenchmarkReport, benchmark
    from ion_engine.runtime.files import check_output
    from ion_engine.runtime.inputs import tokenizer_files
    from ion_tui.display.reports import benchmark_report
    from ion_tui.display.text import visible

    if vocab_size and "max_vocab" in options:
        raise click.UsageError("--vocab-size and --max-vocab both set the size: give one.")
    settings, train = settings_of(options), source.open(show_notice)
    held_out = Source(test, source.options).open(show_notice) if test else None
    if output is not None:
        ready_made = [file for name in against for file in tokenizer_files(name)]
        check_output(output, [train, held_out or train, *settings.files, *ready_made])
        BenchmarkReport.check_path(output)
    with reporting(brief=True) as progress:
        report = benchmark(
            train, held_out, vocab_size or (), against=against, settings=settings, progress=progress
        )
    for line in mix_lines(train):
        print_lines(err, line)
    # Saving comes first, so that a closed pipe does not lose the results.
    if output is not None:
        report.save(output)
        print_lines(err, f"Wrote {visible(output)}")
    if as_json:
        click.echo(report.to_json(), nl=False)
    else:
        print_parts(*benchmark_report(report, out.width))
