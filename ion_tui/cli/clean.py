"""`ion clean`."""

import os
from typing import Any

import click
from rich.table import Table
from rich.text import Text

from ion_engine.cleaning.paths import clean_path, default_output
from ion_engine.cleaning.report import CleaningReport
from ion_engine.cleaning.rules import PRESETS, RULES
from ion_engine.runtime.events import Notice
from ion_engine.runtime.executors import thread_count
from ion_engine.runtime.files import is_stdout
from ion_tui.cli.commands import job_command
from ion_tui.cli.console import err, out, print_lines
from ion_tui.cli.progress import reporting
from ion_tui.display.job_options import CLEAN, READING
from ion_tui.display.options import Option, section, table
from ion_tui.display.tables import figures
from ion_tui.display.text import visible
from ion_tui.display.wording import cleaning_summary, counted

EXAMPLES = """
  ion clean raw_corpus.txt --maximum -o cleaned_corpus.txt
  ion clean pages/ --strip-html --strip-urls -o plain/
  ion clean chats.jsonl.gz --aggressive --remove-fillers
  echo "Um, it's a very old house." | ion clean - --maximum
"""
_USUAL_PROCESSES, _MAX_PROCESSES = 16, 61  # Windows allows no more in a pool
_EXAMPLES_SHOWN = 3
_WIDTH_FOR_EXAMPLES = 64
_PRESETS = [
    Option(name, name, f"{preset.description}. Discards information.") for name, preset in PRESETS.items()
]
_RULES = [
    Option(name.replace("-", "_"), name, rule.description + "  [discards information]" * rule.discards)
    for name, rule in sorted(RULES.items())
]
_TABLE = table(
    *CLEAN.values(),
    *section("Presets, which each turn on several rules", *_PRESETS),
    *section("Rules", *_RULES),
    *READING.values(),
)


@job_command("clean", _TABLE, EXAMPLES)
@click.argument("path", metavar="INPUT")
def command(path: str, output: str | None, threads: int | None, **options: Any) -> None:
    """Tidy or simplify a corpus. INPUT is a file, a directory, `-`, `sample` or a data set.

    With no flag, it tidies Unicode, control characters and spacing. You can give any presets and rules
    together. A rule looks at the context and leaves the text alone when unsure. Lines and documents are never
    joined.
    """

    in_place = options.get("in_place")
    if in_place and not os.path.exists(path):
        raise click.UsageError(f"--in-place needs a file or a directory, and there is no {path}.")
    if output is None and (in_place or path == "-"):
        output = path
    rules = [option.label for option in (*_PRESETS, *_RULES) if options.pop(option.name, False)]
    options["workers"] = min(thread_count(threads), _MAX_PROCESSES if threads else _USUAL_PROCESSES)
    with reporting() as progress:
        for name in rules:
            if name in PRESETS and (warning := PRESETS[name].warning):
                progress(Notice(f"Warning: {warning}"))
        report = clean_path(path, output, rules, progress=progress, **options)

    output = output or str(default_output(path))
    console = err if is_stdout(output) else out
    console.print(report_table(report, examples=console.width >= _WIDTH_FOR_EXAMPLES))
    print_lines(console, cleaning_summary(report))
    if output != "-":
        files = f"{counted(report.files, 'file')} in " if os.path.isdir(output) else ""
        print_lines(console, f"Wrote {files}{visible(output)}")


def report_table(report: CleaningReport, *, examples: bool) -> Table:
    """What each rule did. A rule that spells words out adds some, so the changes carry their signs."""
    table = figures("Rule", "Edits", "Words", "Characters", ruled=True)
    table.collapse_padding = table.columns[0].no_wrap = True
    if examples:
        table.add_column("Most often", overflow="ellipsis")
    for name, effect in report.effects.items():
        common = [text for text, _ in effect.examples.most_common(_EXAMPLES_SHOWN + 1) if text.strip()]
        often = Text(visible(" · ".join(common[:_EXAMPLES_SHOWN])), no_wrap=True, overflow="ellipsis")
        changes = (f"{-removed:+,}" if removed else "0" for removed in (effect.words, effect.characters))
        cells: list[str | Text] = [name, f"{effect.edits:,}", *changes, often]
        table.add_row(*cells[: len(table.columns)], style=None if effect.edits else "dim")
    return table
