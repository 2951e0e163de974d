"""`ion` with no subcommand: the app, or a build and its report as plain output."""

import os
import sys
from typing import Any

import click

from ion_engine.building.settings import Settings
from ion_tui.cli import COMMANDS
from ion_tui.cli.commands import job_command, settings_of
from ion_tui.display.job_options import APP
from ion_tui.display.source import Source

EXAMPLES = """
  ion corpus.txt --max-vocab 32000       open the app with these choices made
  ion -t tokenizer.json                  open a tokenizer in the app
  ion --no-ui                            build and measure the built-in sample
  ion --no-ui books/ -o tokenizer.json   build, show, measure and save
"""


@job_command("ion", APP, EXAMPLES)
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
def command(
    no_ui: bool, output: str | None, tokenizer: str | None, source: Source | None = None, **options: Any
) -> None:
    """Build a tokenizer and explore it: in the app or, with --no-ui or no terminal, as plain output.

    Without a SOURCE, the corpus is the built-in sample.
    """
    settings, sources = settings_of(options), source.paths if source else ()
    for word in sources:
        if word in (*COMMANDS, "version") and not os.path.exists(word):
            right = "ion --version" if word == "version" else f"ion {word} ..."
            raise click.UsageError(f"There is no file {word}. Did you mean `{right}`?")
    if no_ui or "-" in sources or not _has_terminal():
        if tokenizer is not None and settings != Settings():
            raise click.UsageError("With -t nothing is built, so leave out the options of a build.")
        from ion_tui.cli.headless import build_and_report

        build_and_report(source or Source(), settings, tokenizer, output)
        return
    if source:
        source.open()  # a mistyped path is better reported in the shell than behind a screen
    raise SystemExit(click.get_current_context().obj(tokenizer, source, settings, output))


def _has_terminal() -> bool:
    streams = (sys.stdin, sys.stdout, sys.stderr)  # Textual draws on the last
    return all(stream and stream.isatty() for stream in streams) and os.environ.get("TERM") != "dumb"
