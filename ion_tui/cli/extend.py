"""`ion extend`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from ion_tui.cli.commands import job_command, sources_argument
from ion_tui.cli.console import err, out, print_lines
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display import extension as shown
from ion_tui.display.job_options import EXTEND
from ion_tui.display.source import Source
from ion_tui.display.text import visible

if TYPE_CHECKING:
    from ion_engine.models.tuning.report import ExtensionReport

LOST_STATUS = 3  # the model was written, but is far worse than its base

EXAMPLES = """
  ion extend HuggingFaceTB/SmolLM2-135M-Instruct chats.jsonl --tune 1h -o extended
  ion extend my_model/ prompts.jsonl --prompts --tune 2M-tokens -o extended
  ion extend my_model/ corpus/ --add 4000 -o tokenizer_only
  ion extend --check extended
"""


@job_command("extend", EXTEND, EXAMPLES)
@click.argument("base", metavar="BASE", required=False)
@sources_argument
def command(
    base: str | None,
    output: str,
    check: str | None,
    other: str | None,
    device: str | None,
    source: Source | None = None,
    **options: Any,
) -> None:
    """Add a corpus's phrases to a model that already exists (experimental).

    BASE is the model to start from: a Hugging Face Hub name, a folder or a tokenizer.json. Every old id keeps
    its meaning. Without --tune or --untuned, only the tokenizer is written.

    Tuning ends with a report that compares the new model with BASE. If it is far worse, the exit status is 3.

    This is experimental: an extended model does not always give its base's reply.
    """
    from ion_engine.corpus import Corpus
    from ion_engine.models.tuning.job import check_extension, write_extension
    from ion_engine.runtime.output import is_unfinished

    if check is None and not (base and source):
        raise click.UsageError(f"Missing argument '{'SOURCE...' if base else 'BASE'}'.")
    if options.pop("all_weights", False) and options.setdefault("weights", "all") != "all":
        raise click.UsageError("Give --weights or --all-weights, not both.")
    corpus = source.open(show_notice) if source else None
    other_text = None if other is None else Corpus(other)

    if check is not None:
        if (
            options
            or click.get_current_context().get_parameter_source("output") is ParameterSource.COMMANDLINE
        ):
            raise click.UsageError(
                "--check changes nothing. It takes only BASE, SOURCE, --other and --device."
            )
        with reporting() as progress:
            report = check_extension(check, base, corpus, other=other_text, device=device, progress=progress)
        return _show(report)

    assert base and corpus is not None
    try:
        with reporting() as progress:
            extension, grown = write_extension(
                base, corpus, output, other=other_text, device=device, progress=progress, **options
            )
    except (KeyboardInterrupt, SystemExit):
        if "tune" in options and is_unfinished(Path(output)):
            err.print("Stopped. Run the same command again to resume from the last checkpoint.")
        elif "tune" in options:
            err.print("Stopped before the first checkpoint, so there is nothing to resume.")
        raise
    lines = shown.saving_lines(extension, options.get("add"))
    lines += (
        shown.model_lines(grown)
        if grown
        else ["This is only a tokenizer. For the model too, add --tune 20m."]
    )
    print_lines(out, f"Wrote {visible(output)}: {len(extension.tokenizer):,} tokens", *lines)
    if grown and grown.report:
        _show(grown.report)


def _show(report: "ExtensionReport") -> None:
    out.print("", shown.answers_table(report), shown.report_table(report), "")
    print_lines(out, shown.verdict(report))
    if report.verdict != "ship":
        print_lines(out, "To tune it further, repeat the command that made it with --resume.")
    if report.verdict == "lost":
        sys.exit(LOST_STATUS)
