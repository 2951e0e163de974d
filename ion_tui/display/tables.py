"""The shapes of table that ion prints."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Column, Table
from rich.text import Text

_LEFT_WIDTH, _LEAST_RIGHT_WIDTH, _GAP = 72, 36, 3


def figures(first: str, *headings: str | Text, ruled: bool = False) -> Table:
    """A column of names, and then columns of figures. `ruled` draws a line under the headings."""
    columns = [Column(heading, justify="right", no_wrap=True) for heading in headings]
    lines = box.SIMPLE_HEAD if ruled else None
    return Table(Column(first, overflow="fold"), *columns, box=lines, show_edge=False, pad_edge=False)


def numbered(rows: Iterable[tuple[str, str]]) -> Table:
    """Users' texts, each after a number."""
    table = Table.grid(Column(justify="right"), Column(overflow="fold"), padding=(0, 2))
    for number, text in rows:
        table.add_row(number, Text(text))
    return table


@dataclass
class Halves:
    """Two parts of a report, side by side if there is room. Each is drawn for the width that it gets."""

    left: Callable[[int], Iterable[RenderableType]]
    right: Callable[[int], Iterable[RenderableType]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        rest = options.max_width - _LEFT_WIDTH - _GAP
        if rest < _LEAST_RIGHT_WIDTH:
            yield from (*self.left(options.max_width), *self.right(options.max_width))
        else:
            grid = Table.grid(Column(width=_LEFT_WIDTH), Column(width=_GAP), Column(width=rest))
            grid.add_row(Group(*self.left(_LEFT_WIDTH)), "", Group(*self.right(rest)))
            yield grid
