"""The shapes of table that ion prints."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Column, Table
from rich.text import Text

_WIDEST_CHART = 100
_LEFT_WIDTH, _LEAST_RIGHT_WIDTH, _GAP = 72, 36, 3


def figures(first: str, *headings: str | Text, ruled: bool = False) -> Table:
    """A column of names, and then columns of figures. `ruled` draws a line under the headings."""
    columns = [Column(heading, justify="right", no_wrap=True) for heading in headings]
    lines = box.SIMPLE_HEAD if ruled else None
    return Table(Column(first, overflow="fold"), *columns, box=lines, show_edge=False, pad_edge=False)


class Fitted:
    """`draw(..., width=...)`, called once the width that it gets is known."""

    def __init__(self, draw: Callable[..., RenderableType], *arguments: Any, **options: Any) -> None:
        self._draw = partial(draw, *arguments, **options)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self._draw(width=min(options.max_width, _WIDEST_CHART))


@dataclass
class Halves:
    """Two parts of a report, side by side if there is room."""

    left: RenderableType
    right: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        rest = options.max_width - _LEFT_WIDTH - _GAP
        if rest < _LEAST_RIGHT_WIDTH:
            yield from (self.left, self.right)
        else:
            grid = Table.grid(Column(width=_LEFT_WIDTH), Column(width=_GAP), Column(width=rest))
            grid.add_row(self.left, "", self.right)
            yield grid
