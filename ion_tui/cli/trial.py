"""`ion trial`."""

import os
from typing import Any

from ion_tui.cli.commands import job_command, settings_of, sources_argument
from ion_tui.cli.console import err, print_json, print_lines, print_parts
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display.job_options import TRIAL
from ion_tui.display.source import Source
from ion_tui.display.trial import conclusion, small_print, trial_chart, trial_tables

EXAMPLES = """
  ion trial corpus/
  ion trial corpus/ --against bpe,superbpe --time 10m
  ion trial train.jsonl --test test.jsonl -t tokenizer.json --flops 3e12 -o models
  ion trial corpus/ --against bpe:4096,bpe:8192,openai-community/gpt2 --json
"""


@job_command("trial", TRIAL, EXAMPLES)
@sources_argument
def command(source: Source, test: tuple[str, ...] | None, as_json: bool, **options: Any) -> None:
    """Train the same small model with ion and with other tokenizers, and tell which is better.

    Every model gets the same compute, and is scored in bits per byte on the same held-out text. This needs
    the `train` extra. If it is interrupted, run the same command again to resume.
    """
    from ion_engine import trial
    from ion_tui.display.text import visible

    settings_of(options)  # which refuses bad ones before any text is read
    texts = source.open(show_notice)
    held_out = Source(test, source.options).open(show_notice) if test else None
    with reporting() as progress:
        report = trial(texts, held_out, progress=progress, **options)
    if "output" in options:
        folders = ", ".join(os.path.join(options["output"], result.folder) for result in report.results)
        print_lines(err, f"Wrote {visible(folders)}")
    if as_json:
        print_json(report.to_dict())
    else:
        print_parts(
            *trial_tables(report), trial_chart(report), "", *small_print(report), "", *conclusion(report)
        )
