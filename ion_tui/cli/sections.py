"""Help for the commands that have many options, which puts them under headings."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from ion_tui.cli.build_options import READING, SECTIONS
from ion_tui.cli.source_options import source_options

COMMON = "Common options"
_READING_OPTIONS = click.command()(source_options(lambda: None)).params


class SectionedCommand(click.Command):
    """`sections` gives the names of the options under each heading. The others are the common options.

    `helps` replaces the help of a shared option that means something else here. `None` removes the option.
    """

    def __init__(
        self,
        *args: Any,
        sections: Mapping[str, Sequence[str]] = SECTIONS,
        helps: Mapping[str, str | None] | None = None,
        **attributes: Any,
    ) -> None:
        super().__init__(*args, **attributes)
        self._sections = sections
        for option in list(self.params):
            if helps and isinstance(option, click.Option) and option.name in helps:
                option.help = helps[option.name]
                if option.help is None:
                    self.params.remove(option)

    def invoke(self, ctx: click.Context) -> Any:
        # `ion` alone reads the built-in sample.
        if ctx.params.get("sources") == () and not ctx.params.get("mix") and self.name != "ion":
            for option in _READING_OPTIONS:
                if ctx.params.get(str(option.name)) not in (None, ()):
                    raise click.UsageError(
                        f"{option.opts[0]} is for reading a corpus, but none is given.", ctx
                    )
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # Reading comes last, unless the command's own sections give it a place.
        sections = {COMMON: [], **self._sections, READING: [option.name for option in _READING_OPTIONS]}
        title_of = {name: title for title, names in sections.items() for name in names}
        rows: dict[str, list[tuple[str, str]]] = {title: [] for title in sections}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                rows[title_of.get(option.name, COMMON)].append(row)
        for title in filter(rows.get, rows):
            with formatter.section(title):
                formatter.write_dl(rows[title])
