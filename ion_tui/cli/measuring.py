"""What `stats`, `compare` and `benchmark` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ion_tui.display.options import parse_names

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")

corpus_option = click.option(
    "-c", "--corpus", "sources", metavar="SOURCE", multiple=True, help="Text to measure on. Repeatable."
)


def against_names(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    if not (names := [name for value in values for name in parse_names(value)]):
        raise click.UsageError("--against names no tokenizer.")
    return names


def print_json(document: Any) -> None:
    import json

    # Unlike orjson, this escapes the lone surrogates and terminal controls that tokens and names may hold.
    click.echo(json.dumps(document, indent=2))


@contextmanager
def measuring() -> Iterator[Any]:
    """A progress callback that keeps one bar on the tokenizer being trained or measured."""
    from rich import filesize

    from ion_engine.evaluation import Measured, Measuring
    from ion_engine.families import Training
    from ion_engine.runtime.events import Counted, Event, LayerProgress, Reading, SelectionProgress
    from ion_tui.cli.progress import reporting
    from ion_tui.display.text import visible

    with reporting() as reporter:

        def progress(event: Event) -> None:
            match event:
                case Training():
                    reporter.step("Working", None, f"training {event.family} at {event.vocab_size:,}")
                case LayerProgress():
                    reporter.step("Working", None, f"training ion: layer {event.layer}/{event.layers}")
                case SelectionProgress():
                    reporter.step("Working", None, f"training ion: round {event.round}/{event.rounds}")
                case Measuring():
                    reporter.step(
                        "Working", None, f"{visible(event.name)}: {filesize.decimal(event.bytes)} encoded"
                    )
                case Measured(result=result):
                    detail = (
                        f"{result.measurement.tokens:,} tokens with a vocabulary of {result.vocab_size:,}"
                    )
                    reporter.step(f"{event.done}/{event.total} {result.name}", 1, detail)
                case Reading() | Counted():
                    pass
                case _:
                    reporter(event)

        yield progress
