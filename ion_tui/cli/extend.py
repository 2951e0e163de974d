"""`ion extend`"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from ion_engine import events
from ion_tui.cli.build_options import Count, exclude_option
from ion_tui.cli.console import err, out
from ion_tui.cli.options import device_option, force_option
from ion_tui.cli.progress import reporting
from ion_tui.cli.sections import SectionedCommand
from ion_tui.cli.source_options import MixFile, OpenCorpus, source_options
from ion_tui.display import extension as shown
from ion_tui.display.text import visible

if TYPE_CHECKING:
    from ion_engine.models.tuning.report import ExtensionReport

LOST_STATUS = 3  # the model was written, but is far worse than its base

EXAMPLES = """\b
Examples:
  ion extend HuggingFaceTB/SmolLM2-135M-Instruct chats.jsonl --tune 1h -o extended
  ion extend my_model/ prompts.jsonl --prompts --tune 2M-tokens -o extended
  ion extend my_model/ corpus/ --add 4000 -o tokenizer_only
  ion extend --check extended
"""
_SECTIONS = {
    "The phrases": ["add", "write_only", "keep_digits", "exclude"],
    "The model": [
        "tune",
        "untuned",
        "model",
        "prompts",
        "weights",
        "all_weights",
        "adapt",
        "keep_tied",
        "resume",
        "device",
    ],
    "The report": ["check", "other"],
}


@click.command(cls=SectionedCommand, sections=_SECTIONS, epilog=EXAMPLES)
@click.argument("base", metavar="BASE", required=False)
@click.argument("sources", metavar="SOURCE...", nargs=-1)
@click.option("--mix", metavar="FILE", help="In place of SOURCE: a TOML file of sources with weights.")
@click.option(
    "-o", "--output", metavar="FOLDER", default="extended", show_default=True, help="Where to write."
)
@force_option
@click.option("--add", type=Count(), help="How many tokens to add.  [default: 2000]")
@click.option(
    "--write-only/--read-phrases",
    default=None,
    help="--write-only: the model can generate the new tokens, but prompts are encoded as before. "
    "--read-phrases: prompts use them too, which makes prompts shorter, but harms the model more and does "
    "not run in llama.cpp.  [default: write-only with --tune or --untuned, else read-phrases]",
)
@click.option(
    "--keep-digits/--merge-digits",
    default=None,
    help="Split numbers as BASE does, or let new tokens join digits.  "
    "[default: keep with --tune or --untuned, else merge]",
)
@exclude_option
@click.option(
    "--tune",
    metavar="BUDGET",
    help="Write the model too, and tune it for this time or this many tokens: 20m, 1h30m, 2M-tokens.",
)
@click.option("--untuned", is_flag=True, help="Write the model without tuning, if you will tune it yourself.")
@click.option("--model", is_flag=True, hidden=True)
@click.option(
    "--prompts",
    is_flag=True,
    help="SOURCE holds only prompts, one in each record or each line of a text file. "
    "BASE answers them, and its answers are the text to learn from.",
)
@click.option(
    "--weights",
    type=click.Choice(["rows", "lora", "all"], case_sensitive=False),
    help="What to tune. rows: only the new tokens' input and output embeddings. lora: LoRA adapters too. "
    "all: every weight.  [default: rows]",
)
@click.option("--all-weights", is_flag=True, help="Short for --weights all.")
@click.option(
    "--adapt",
    is_flag=True,
    help="Also train on the corpus's own text, not only to imitate BASE. The model gets better at such "
    "text, and worse at other text.",
)
@click.option(
    "--keep-tied",
    is_flag=True,
    help="If BASE has one matrix for its input and output embeddings, do not separate them. "
    "The model is smaller, but worse.",
)
@click.option(
    "--resume",
    is_flag=True,
    help="Go on tuning the finished model in the output folder. An interrupted run resumes without this.",
)
@click.option(
    "--check",
    metavar="FOLDER",
    help="Change nothing: print the report for the extended model in this folder.",
)
@click.option(
    "--other",
    metavar="SOURCE",
    help="Text unlike the corpus, to see whether the model got worse elsewhere.  "
    "[default: Python's reference manual]",
)
@device_option
@source_options
def command(
    base: str | None,
    sources: tuple[str, ...],
    mix: str | None,
    output: str,
    model: bool,
    all_weights: bool,
    check: str | None,
    other: str | None,
    device: str | None,
    open_corpus: OpenCorpus,
    **options: Any,
) -> None:
    """Add a corpus's phrases to a model that already exists.

    BASE is the model to start from: a Hugging Face Hub name, a folder or a tokenizer.json. Every old id keeps
    its meaning. Without --tune or --untuned, only the tokenizer is written.

    Tuning ends with a report that compares the new model with BASE. If it is far worse, the exit status is 3.
    """
    from ion_engine.corpus import Corpus
    from ion_engine.models.tuning.job import check_extension, write_extension

    if mix is not None and sources:
        raise click.UsageError("Give a SOURCE or --mix, not both.")
    if check is None and not (base and (sources or mix)):
        raise click.UsageError(f"Missing argument '{'SOURCE...' if base else 'BASE'}'.")
    if model and options["tune"] is None and not options["untuned"]:
        raise click.UsageError("An untuned model is worse than its base: add --tune 20m, or --untuned.")
    if all_weights and options["weights"] not in (None, "all"):
        raise click.UsageError("Give --weights or --all-weights, not both.")
    options["weights"] = "all" if all_weights else options["weights"]
    corpus = open_corpus(sources or MixFile([mix or ""])) if sources or mix else None
    other_text = None if other is None else Corpus(other)

    if check is not None:
        context = click.get_current_context()
        if any(
            context.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in (*options, "output")
        ):
            raise click.UsageError(
                "--check changes nothing. It takes only BASE, SOURCE, --other and --device."
            )
        with _progress(None) as progress:
            report = check_extension(check, base, corpus, other=other_text, device=device, progress=progress)
        return _show(report)

    assert base and corpus is not None
    with _progress(Path(output) if options["tune"] else None) as progress:
        extension, grown = write_extension(
            base, corpus, output, other=other_text, device=device, progress=progress, **options
        )
    lines = shown.saving_lines(extension, options["add"])
    lines += (
        shown.model_lines(grown)
        if grown
        else ["This is only a tokenizer. For the model too, add --tune 20m."]
    )
    out.print(
        f"Wrote {visible(output)}: {len(extension.tokenizer):,} tokens", *lines, sep="\n", soft_wrap=True
    )
    if grown and grown.report:
        _show(grown.report)


@contextmanager
def _progress(output: Path | None) -> Iterator[events.Progress]:
    from ion_engine.runtime.output import is_unfinished

    try:
        with reporting() as reporter:
            yield lambda event: reporter.step(*step) if (step := shown.step_of(event)) else reporter(event)
    except (KeyboardInterrupt, SystemExit):
        if output and is_unfinished(output):
            err.print("Stopped. Run the same command again to resume from the last checkpoint.")
        elif output:
            err.print("Stopped before the first checkpoint, so there is nothing to resume.")
        raise


def _show(report: "ExtensionReport") -> None:
    out.print("", shown.answers_table(report), shown.report_table(report), "")
    out.print(shown.verdict(report), soft_wrap=True)
    if report.verdict != "ship":
        out.print("To tune it further, repeat the command that made it with --resume.", soft_wrap=True)
    if report.verdict == "lost":
        sys.exit(LOST_STATUS)
