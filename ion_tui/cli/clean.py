"""`ion clean`."""

import os
from collections.abc import Callable
from typing import Any

import click
from rich import box, filesize
from rich.table import Table
from rich.text import Text

from ion_engine.cleaning.paths import Cleaning, clean_path, default_output
from ion_engine.cleaning.report import Report
from ion_engine.cleaning.rules import PRESETS, RULES
from ion_engine.runtime.events import Event, Notice
from ion_engine.runtime.executors import thread_count
from ion_engine.runtime.files import is_stdout
from ion_tui.cli.console import err, out
from ion_tui.cli.options import force_option
from ion_tui.cli.sections import SectionedCommand
from ion_tui.cli.source_options import source_options
from ion_tui.display.text import visible
from ion_tui.display.wording import cleaning_summary, counted

EXAMPLES = """\b
Examples:
  ion clean raw_corpus.txt --maximum -o cleaned_corpus.txt
  ion clean pages/ --strip-html --strip-urls -o plain/
  ion clean chats.jsonl.gz --aggressive --remove-fillers
  echo "Um, it's a very old house." | ion clean - --maximum
"""
_EXAMPLES_SHOWN = 3
_WIDTH_FOR_EXAMPLES = 64
_SECTIONS = {
    "Presets, which each turn on several rules": list(PRESETS),
    "Rules": [name.replace("-", "_") for name in RULES],
}


def _rule_flags(function: Callable[..., Any]) -> Callable[..., Any]:
    helps = {name: f"{preset.description}. Discards information." for name, preset in PRESETS.items()}
    for rule in sorted(RULES.values(), key=lambda rule: rule.name):
        helps[rule.name] = rule.description + ("  [discards information]" if rule.discards else "")
    for name, text in reversed(helps.items()):
        function = click.option(f"--{name}", is_flag=True, help=text)(function)
    return function


@click.command("clean", cls=SectionedCommand, sections=_SECTIONS, epilog=EXAMPLES)
@click.argument("source", metavar="INPUT")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="The file or directory to write, or - for stdout.  [default: INPUT's name with _cleaned]",
)
@click.option("--in-place", is_flag=True, help="Replace the input.")
@force_option
@_rule_flags
@click.option(
    "--workers",
    type=click.IntRange(1, 61),
    metavar="N",
    help="How many processes to use.  [default: one for each core, up to 16]",
)
@source_options
def command(
    source: str,
    output: str | None,
    in_place: bool,
    force: bool,
    workers: int | None,
    open_corpus: Any,
    **flags: bool,
) -> None:
    """Tidy or simplify a corpus. INPUT is a file, a directory, `-`, `sample` or a data set.

    With no flag, it tidies Unicode, control characters and spacing. You can give any presets and rules
    together. A rule looks at the context and leaves the text alone when unsure. Lines and documents are never
    joined.
    """
    from ion_tui.cli.progress import reporting

    if in_place and not os.path.exists(source):
        raise click.UsageError(f"--in-place needs a file or a directory, and there is no {source}.")
    if output is None and (in_place or source == "-"):
        output = source
    rules = [name.replace("_", "-") for name, chosen in flags.items() if chosen]
    with reporting() as reporter:

        def progress(event: Event) -> None:
            if isinstance(event, Cleaning):
                reporter.step("Cleaning", None, filesize.decimal(event.bytes))
            else:
                reporter(event)

        for name in rules:
            if name in PRESETS and (warning := PRESETS[name].warning):
                reporter(Notice(f"Warning: {warning}"))
        options = {
            "in_place": in_place,
            "force": force,
            "workers": workers or min(thread_count(None), 16),
            **open_corpus.keywords,
        }
        report = clean_path(source, output, rules, progress=progress, **options)

    output = output or str(default_output(source))
    console = err if is_stdout(output) else out
    console.print(report_table(report, examples=console.width >= _WIDTH_FOR_EXAMPLES))
    console.print(cleaning_summary(report), soft_wrap=True)
    if output != "-":
        files = f"{counted(report.files, 'file')} in " if os.path.isdir(output) else ""
        console.print(f"Wrote {files}{visible(output)}", soft_wrap=True)


def report_table(report: Report, *, examples: bool) -> Table:
    """What each rule did. A rule that spells words out adds some, so the changes carry their signs."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Rule", no_wrap=True)
    for heading in ("Edits", "Words", "Characters"):
        table.add_column(heading, justify="right", no_wrap=True)
    if examples:
        table.add_column("Most often", overflow="ellipsis")
    for name, effect in report.effects.items():
        common = [text for text, _ in effect.examples.most_common(_EXAMPLES_SHOWN + 1) if text.strip()]
        often = Text(visible(" · ".join(common[:_EXAMPLES_SHOWN])), no_wrap=True, overflow="ellipsis")
        changes = (f"{-removed:+,}" if removed else "0" for removed in (effect.words, effect.characters))
        cells: list[str | Text] = [name, f"{effect.edits:,}", *changes, often]
        table.add_row(*cells[: len(table.columns)], style=None if effect.edits else "dim")
    return table
