"""The help: keys, read from the bindings themselves, and the commands of the shell."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text
from textual.app import ComposeResult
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


def _section(title: str, rows: Iterable[tuple[str, str]]) -> Iterator[RenderableType]:
    table = Table.grid(Column(width=_KEY_WIDTH, style=COLOURS[5]), Column(), padding=(0, 1))
    for row in rows:
        table.add_row(*map(Text, row))
    yield from (Text(title, "bold"), table, "")


class HelpScreen(Dialog[None]):
    BINDINGS: ClassVar = [Binding("question_mark,f1,q", "answer", "Close")]

    def __init__(self, subject: Screen) -> None:
        super().__init__("Help")
        self._subject = subject

    def _rows(self, bindings: Iterable[BindingType]) -> Iterable[tuple[str, str]]:
        keys: dict[str, dict[str, None]] = {}
        for binding in Binding.make_bindings(bindings):
            shown = self.app.get_key_display(binding).replace("^", "ctrl+")
            keys.setdefault(binding.tooltip or binding.description, {})[shown] = None
        return [(" ".join(shown), meaning) for meaning, shown in keys.items()]

    def _own_bindings(self) -> Iterable[BindingType]:
        """The keys that ion's own classes add to the screen and to its widgets."""
        nodes = (self._subject, *self._subject.query("*"))
        for kind in dict.fromkeys(kind for node in nodes for kind in type(node).__mro__):
            if kind.__module__.startswith("ion_tui"):
                yield from vars(kind).get("BINDINGS", ())

    def _sections(self) -> Iterator[RenderableType]:
        if own := self._rows(self._own_bindings()):
            yield from _section("On this page", own)
        general = [("tab shift+tab", "Move between the controls, or complete a path"), *self._rows(KEYS)]
        yield from _section("Everywhere (in a text box, use a function key or a ctrl key)", general)
        places = ((f"{one.key}  {one.title}", ", ".join(page.title for page in one.pages)) for one in PLACES)
        yield from _section("The places and their pages", places)
        yield from _section("Terms", GLOSSARY.items())
        commands = {"--no-ui": "Build, show and measure, as plain output.", **COMMANDS}
        yield from _section("In the shell", ((f"ion {name}", summary) for name, summary in commands.items()))

    def compose(self) -> ComposeResult:
        panel = titled(VerticalScroll(Static(Group(*self._sections())), classes="dialog"), self._title)
        panel.border_subtitle = "↑ ↓ scroll · esc close"
        yield panel
