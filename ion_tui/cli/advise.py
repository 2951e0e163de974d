"""`ion advise`."""

from typing import Any

import click

from ion_tui.cli.commands import job_command, settings_of, sources_argument
from ion_tui.cli.console import out, print_json
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display.job_options import ADVISE
from ion_tui.display.source import Source

EXAMPLES = """
  ion advise corpus/ --parameters 100M
  ion advise corpus/ --width 512 --depth 8 --context 1024
  ion advise sample.jsonl --width 2048 --depth 24 --training-text 200GB --max-vocab 50000
"""


@job_command("advise", ADVISE, EXAMPLES)
@sources_argument
def command(
    source: Source, parameters: int | None, training_text: int | None, as_json: bool, **options: Any
) -> None:
    """Recommend a vocabulary size for a model and a corpus.

    It cuts one build down to each size, and estimates what training your model with it would cost and how
    many of its tokens would be too rare to learn. It trains no model: `ion trial` does.
    """
    from rich.text import Text

    from ion_engine.evaluation.advice import Model, advise, sizes_to_try, survey
    from ion_engine.runtime.events import Job
    from ion_tui.display.advice import footnote, table

    settings, size = settings_of(options), options.get("max_vocab")
    shape = {name: options[name] for name in ("width", "depth", "context", "tied") if name in options}
    if parameters is not None and shape.keys() & {"width", "depth"}:
        raise click.UsageError("Give --parameters, or --width and --depth, but not both.")
    model = Model(**shape) if parameters is None else Model.with_parameters(parameters, **shape)
    with reporting(brief=True) as progress:
        surveyed = survey(source.open(show_notice), settings, sizes_to_try(settings, size), Job(progress))
    advice = advise(surveyed, model, training_text, size)
    if as_json:
        print_json(advice.to_dict())
        return
    out.print(table(advice))
    out.print(Text(f"\n{advice.reason}", "bold"))
    out.print(
        f"At that size a build defaults to --phrase-weight {advice.phrase_weight} and --min-phrase-freq "
        f"{advice.min_phrase_freq}. `ion trial` tests the choice by training a model."
    )
    for warning in advice.warnings:
        out.print(Text(warning, "yellow"))
    out.print(Text(footnote(advice), "dim"))
