"""The help: keys, read from the bindings themselves, and the commands of the shell."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from textwrap import wrap
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.geometry import Size
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ion_tui.app.dialogs.questions import Dialog
from ion_tui.app.keys import KEYS
from ion_tui.app.navigation import PLACES
from ion_tui.app.widgets.form import titled
from ion_tui.display.wording import COMMANDS, GLOSSARY

_KEY_WIDTH, _TEXT_WIDTH = 17, 58

Line = tuple[str, str]  # a key and what it does, or a heading and ""


def _section(title: str, rows: Iterable[Line]) -> Iterator[Line]:
    yield title, ""
    for key, text in rows:
        yield from zip_longest([key], wrap(text, _TEXT_WIDTH), fillvalue="")
    yield "", ""


class _Lines(ScrollView, can_focus=True):
    """Draws only the lines in sight. A `Static` would draw all of them twice before it shows any."""

    def __init__(self, lines: list[Line]) -> None:
        super().__init__(classes="dialog")
        self._lines, self.virtual_size = lines, Size(1, len(lines))

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        key, text = self._lines[y] if y < len(self._lines) else ("", "")
        style = (
            Style(color=Color.parse(self.app.current_theme.primary).rich_color) if text else Style(bold=True)
        )
        line = Strip([Segment(key.ljust(_KEY_WIDTH), style), Segment(text)])
        return line.adjust_cell_length(self.size.width).apply_style(self.rich_style)


class HelpScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,f1,q", "answer", "Close")]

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

    def _sections(self) -> Iterator[Line]:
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
        panel = titled(_Lines(list(self._sections())), self._title)
        panel.border_subtitle = "↑ ↓ scroll · esc close"
        yield panel
