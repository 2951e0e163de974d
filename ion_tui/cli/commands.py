"""Making a command from a job's table of options."""

from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING, Any

import click

from ion_engine.building.settings import Settings
from ion_engine.runtime.errors import IonError
from ion_tui.display.job_options import READING, SETTINGS
from ion_tui.display.options import Option, Table

if TYPE_CHECKING:
    from ion_tui.display.source import Source

sources_argument = click.argument("sources", metavar="SOURCE...", nargs=-1)


def _flag(option: Option) -> click.Option:
    kind, usual, text = option.kind, option.usual, option.help
    if usual:
        shown = "on" if usual is True else ",".join(option.items(usual))
        text += f"  [default: {shown}]"

    def read(context: click.Context, parameter: click.Parameter, typed: Any) -> Any:
        try:
            return option.default if typed in (None, ()) else kind.parse(typed)
        except IonError as error:
            raise click.BadParameter(str(error)) from None

    return click.Option(
        [*option.declarations, option.name],
        type=click.Choice(kind.choices, case_sensitive=False) if kind.choices else None,
        is_flag=kind.control == "toggle",
        multiple=kind.split is not None,
        default=None,
        callback=read,
        metavar=kind.metavar,
        help=text,
        hidden=not option.help,
    )


class JobCommand(click.Command):
    """Calls its function with None for each named parameter that was not given.

    `**options` gets only those that were given, so it can go straight to the engine, whose defaults apply.
    In place of `sources`, `mix` and the options for reading, the function gets one `source`. That is
    required, unless the parameter has a default. `threads` limits the whole process.
    """

    def __init__(self, *args: Any, table: Table, **attributes: Any) -> None:
        super().__init__(*args, **attributes)
        self._table = table
        self.params += map(_flag, table.values())

    def invoke(self, ctx: click.Context) -> Any:
        assert self.callback is not None
        named = signature(self.callback).parameters
        given = {name: value for name, value in ctx.params.items() if value is not None or name in named}
        if threads := given.get("threads") if "threads" in named else given.pop("threads", None):
            from ion_engine.runtime.executors import limit_threads

            limit_threads(threads)
        if "source" in named:
            given["source"] = self._source(given, ctx)
            if given["source"] is None and named["source"].default is not None:
                raise click.UsageError("Missing argument 'SOURCE...'.", ctx)
        return ctx.invoke(self.callback, **given)

    def _source(self, given: dict[str, Any], ctx: click.Context) -> "Source | None":
        from ion_tui.display.source import SAMPLE, Source

        paths, mix = given.pop("sources", ()), given.pop("mix", None)
        reading = {name: given.pop(name) for name in READING if name in given}
        flag = READING[next(iter(reading))].flag if reading else None
        if mix is not None and paths:
            raise click.UsageError(
                f"Give {'-c' if 'sources' in self._table else 'a SOURCE'} or --mix, not both.", ctx
            )
        if mix is not None and flag:
            raise click.UsageError(f"With --mix, each source has its own {flag}: put it in the file.", ctx)
        if mix is not None:
            return Source((mix,), mix=True)
        if flag and not paths and self.name != "ion":  # which reads the built-in sample
            raise click.UsageError(f"{flag} is for reading a corpus, but none is given.", ctx)
        return Source(paths or (SAMPLE,), reading) if paths or reading else None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                option = self._table.get(str(parameter.name)) or Option("help", "", "")
                sections.setdefault(option.section, []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def job_command(name: str, table: Table, examples: str, **attributes: Any) -> Callable[[Any], click.Command]:
    return click.command(name, JobCommand, table=table, epilog=f"\b\nExamples:{examples}", **attributes)


def settings_of(options: dict[str, Any]) -> Settings:
    """The settings of a build, from among a command's options."""
    if options.get("take_needed") and "max_vocab" in options:
        raise click.UsageError("--take-needed sets no limit on the size: give either it or --max-vocab.")
    return Settings.of(**{name: options[name] for name in SETTINGS if name in options})
