"""`ion advise`."""

from typing import TYPE_CHECKING

import click

from ion_tui.cli.build_options import Count, build_options
from ion_tui.cli.measuring import json_option, measuring, print_json
from ion_tui.cli.sections import SectionedCommand
from ion_tui.cli.source_options import OpenCorpus, source_options, sources_or_mix

if TYPE_CHECKING:
    from ion_engine.building.settings import Settings

EXAMPLES = """\b
Examples:
  ion advise corpus/ --parameters 100M
  ion advise corpus/ --width 512 --depth 8 --context 1024
  ion advise sample.jsonl --width 2048 --depth 24 --training-text 200GB --max-vocab 50000
"""
_HELPS = {
    "max_vocab": "A size to try besides the usual ones, which go from 1,024 to 131,072.",
    "take_needed": None,
}


@click.command("advise", cls=SectionedCommand, helps=_HELPS, epilog=EXAMPLES)
@sources_or_mix
@click.option(
    "--parameters",
    type=Count(),
    help="The model's parameter count, such as 100M. Or give --width and --depth.",
)
@click.option("--width", type=Count(), default=768, show_default=True, help="The model's hidden size.")
@click.option("--depth", type=Count(), default=12, show_default=True, help="Its number of layers.")
@click.option("--context", type=Count(), default=1024, show_default=True, help="Its context, in tokens.")
@click.option("--tied", is_flag=True, help="Its input and output embeddings are one matrix.")
@click.option(
    "--training-text",
    metavar="SIZE",
    help="How much text like SOURCE it will train on, such as 20GB.  [default: the corpus, once]",
)
@json_option
@build_options
@source_options
def command(
    sources: tuple[str, ...],
    parameters: int | None,
    width: int,
    depth: int,
    context: int,
    tied: bool,
    training_text: str | None,
    as_json: bool,
    settings: "Settings",
    open_corpus: OpenCorpus,
) -> None:
    """Recommend a vocabulary size for a model and a corpus.

    It builds a tokenizer at each size, and estimates what training your model with it would cost and how
    many of its tokens would be too rare to learn. It trains no model: `ion trial` does.
    """
    from rich.text import Text

    from ion_engine.evaluation.advice import Model, advise, sizes_to_try, survey
    from ion_engine.runtime.events import Job
    from ion_tui.cli.console import out
    from ion_tui.display.advice import footnote, table
    from ion_tui.display.options import parse_text_size

    model = Model(width, depth, context, tied)
    if parameters is not None:
        source_of = click.get_current_context().get_parameter_source
        if {source_of("width"), source_of("depth")} != {click.core.ParameterSource.DEFAULT}:
            raise click.UsageError("Give --parameters, or --width and --depth, but not both.")
        model = Model.with_parameters(parameters, context=context, tied=tied)
    training_bytes = None if training_text is None else parse_text_size(training_text)
    size = click.get_current_context().params["max_vocab"]
    with measuring() as progress:
        surveyed = survey(open_corpus(sources), settings, sizes_to_try(settings, size), Job(progress))
    advice = advise(surveyed, model, training_bytes, size)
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
