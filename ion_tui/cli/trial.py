"""`ion trial`."""

import os
from dataclasses import fields
from typing import Any

import click

from ion_engine.building.settings import Settings
from ion_engine.models.trials.budget import DEFAULT_FLOPS, DEFAULT_SEEDS, scientific
from ion_engine.models.tuning.budget import parse_seconds
from ion_engine.runtime.events import Event
from ion_tui.cli.build_options import SECTIONS, Count, build_options
from ion_tui.cli.measuring import against_names, json_option, print_json
from ion_tui.cli.options import device_option, force_option
from ion_tui.cli.sections import SectionedCommand
from ion_tui.cli.source_options import OpenCorpus, source_options, sources_or_mix
from ion_tui.display.trial import parse_flops, step_of, trial_report

EXAMPLES = """\b
Examples:
  ion trial corpus/
  ion trial corpus/ --against bpe,superbpe --time 10m
  ion trial train.jsonl --test test.jsonl -t tokenizer.json --flops 3e12 -o models
  ion trial corpus/ --against bpe:4096,bpe:8192,openai-community/gpt2 --json
"""
_SECTIONS = {
    "The models": ["width", "depth", "rate", "plain", "half_run", "device"],
    "Building ion's tokenizer": ["max_vocab", "special_tokens", "reserve", "chat", "exclude"],
    **SECTIONS,
}
_HELPS = {
    "max_vocab": "The vocabulary size.  [default: about 64 times the model's hidden size]",
    "take_needed": None,
}


@click.command("trial", cls=SectionedCommand, sections=_SECTIONS, helps=_HELPS, epilog=EXAMPLES)
@sources_or_mix
@click.option(
    "-t",
    "--tokenizer",
    metavar="FILE",
    help="The ion tokenizer to test. It needs --test, with text that it was not built from.  "
    "[default: build one that suits the model]",
)
@click.option(
    "--against",
    metavar="NAME[,...]",
    multiple=True,
    default=["bpe"],
    show_default=True,
    callback=against_names,
    help="The tokenizers to compare with. A kind such as bpe or superbpe is trained at ion's size, and "
    "bpe:8192 at that size. A file or a Hub name is used as it is.",
)
@click.option(
    "--flops",
    type=parse_flops,
    metavar="N",
    help="The compute for training each model.  "
    f"[default: {scientific(DEFAULT_FLOPS)}, or less for a small corpus]",
)
@click.option(
    "--time",
    type=parse_seconds,
    metavar="TIME",
    help="In place of --flops: about how long the whole trial may take, such as 10m.",
)
@click.option(
    "--seeds",
    type=Count(),
    default=DEFAULT_SEEDS,
    show_default=True,
    help="How many models to train with each tokenizer, to tell a real difference from chance.",
)
@click.option("--test", metavar="SOURCE", multiple=True, help="Text to score.  [default: held out of SOURCE]")
@click.option("--width", type=Count(), help="The model's hidden size.  [default: chosen from --flops]")
@click.option("--depth", type=Count(), help="The model's layers.  [default: chosen from the width]")
@click.option("--rate", type=float, metavar="X", default=1.0, help="Multiply all learning rates by this.")
@click.option(
    "--plain",
    is_flag=True,
    help="Train each token's embedding on its own, as a stock trainer does. By default embeddings are "
    "composed: each is a sum that includes vectors for the token's words and letters.",
)
@click.option(
    "--half-run/--no-half-run",
    default=True,
    help="Train the best other tokenizer's model once more at half the budget, to tell how much training "
    "the difference is worth.  [default: on]",
)
@device_option
@click.option("-o", "--output", metavar="FOLDER", help="Save one trained model for each tokenizer here.")
@force_option
@json_option
@build_options
@source_options
def command(
    sources: tuple[str, ...],
    test: tuple[str, ...],
    as_json: bool,
    settings: Settings,
    open_corpus: OpenCorpus,
    **options: Any,
) -> None:
    """Train the same small model with ion and with other tokenizers, and tell which is better.

    Every model gets the same compute, and is scored in bits per byte on the same held-out text. This needs
    the `train` extra. If it is interrupted, run the same command again to resume.
    """
    from ion_engine import trial
    from ion_tui.cli.console import err, out
    from ion_tui.cli.progress import reporting
    from ion_tui.display.text import visible

    # Only the build options that were typed, since the budget decides the default size.
    typed = click.get_current_context().params
    for name in ("classic", *(field.name for field in fields(settings))):
        if typed.get(name) not in (None, ()):
            options[name] = typed[name]
    texts, held_out = open_corpus(sources), open_corpus(test) if test else None
    with reporting() as reporter:

        def progress(event: Event) -> None:
            if step := step_of(event):
                reporter.step(*step)
            else:
                reporter(event)

        report = trial(texts, held_out, progress=progress, **options)
    if options["output"] is not None:
        folders = ", ".join(os.path.join(options["output"], result.folder) for result in report.results)
        err.print(f"Wrote {visible(folders)}", soft_wrap=True, markup=False)
    if as_json:
        print_json(report.to_dict())
    else:
        for part in trial_report(report, out.width):
            out.print(part)
