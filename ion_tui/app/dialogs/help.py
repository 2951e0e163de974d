"""The help: keys, read from the bindings themselves, and the commands of the shell."""

from collections.abc import Iterable
from typing import ClassVar

from rich.console import Group
from rich.table import Column, Table
from rich.text import Text
from textual.app import App
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from ion_tui.app.dialogs.questions import Dialog
from ion_tui.app.keys import KEYS
from ion_tui.app.navigation import PLACES
from ion_tui.app.widgets.form import titled
from ion_tui.display.charts import COLOURS
from ion_tui.display.wording import COMMANDS, GLOSSARY

_KEY_WIDTH = 16


def _section(title: str, rows: Iterable[tuple[str, str]]) -> Group:
    table = Table.grid(Column(width=_KEY_WIDTH, style=COLOURS[5]), Column(), padding=(0, 1))
    for row in rows:
        table.add_row(*map(Text, row))
    return Group(Text(title, "bold"), table, "")


def _keys(app: App, bindings: Iterable[BindingType]) -> list[tuple[str, str]]:
    keys: dict[str, dict[str, None]] = {}
    for binding in Binding.make_bindings(bindings):
        shown = app.get_key_display(binding).replace("^", "ctrl+")
        keys.setdefault(binding.tooltip or binding.description, {})[shown] = None
    return [(" ".join(shown), meaning) for meaning, shown in keys.items()]


def _own_bindings(screen: Screen) -> Iterable[BindingType]:
    """The keys that ion's own classes add to a screen and to its widgets."""
    for kind in dict.fromkeys(kind for node in (screen, *screen.query("*")) for kind in type(node).__mro__):
        if kind.__module__.startswith("ion_tui"):
            yield from vars(kind).get("BINDINGS", ())


class HelpScreen(Dialog):
    BINDINGS: ClassVar = [Binding("question_mark,f1,q", "answer", "Close")]

    def __init__(self, subject: Screen) -> None:
        super().__init__("Help")
        commands = {"--no-ui": "Build, show and measure, as plain output.", **COMMANDS}
        sections = {
            "On this page": _keys(self.app, _own_bindings(subject)),
            "Everywhere (in a text box, use a function key or a ctrl key)": [
                ("tab shift+tab", "Move between the controls, or complete a path"),
                *_keys(self.app, KEYS),
            ],
            "The places and their pages": [
                (f"{place.key}  {place.title}", ", ".join(page.title for page in place.pages))
                for place in PLACES
            ],
            "Terms": list(GLOSSARY.items()),
            "In the shell": [(f"ion {name}", summary) for name, summary in commands.items()],
        }
        text = Static(Group(*map(_section, sections, sections.values())))
        self._panel = titled(VerticalScroll(text, classes="dialog"), "Help")
        self._panel.border_subtitle = "↑ ↓ scroll · esc close"
