"""The two shapes of table that ion prints."""

from collections.abc import Iterable

from rich import box
from rich.table import Column, Table
from rich.text import Text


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
