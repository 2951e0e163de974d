"""The two consoles: results go to `out`; progress, notices and summaries go to `err`.

Neither reads a plain string as markup, because strings often hold users' text. Style with `rich.text.Text`.
"""

import json

import click
from rich.console import Console, Group, RenderableType
from rich.text import Text

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def print_json(document: object) -> None:
    # Unlike orjson, this escapes the lone surrogates and terminal controls that tokens and names may hold.
    click.echo(json.dumps(document, indent=2))


def print_parts(*parts: RenderableType) -> None:
    out.print(Group(*parts))


def print_lines(console: Console, *lines: str | Text) -> None:
    """Lines that are not wrapped, so that a path in one can be copied."""
    console.print(*lines, sep="\n", soft_wrap=True)
