"""Small questions: which of a few answers, and where to write."""

from os.path import expanduser
from pathlib import Path
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input

from ion_tui.app.keys import HELP
from ion_tui.app.widgets.form import Note, button_row, titled
from ion_tui.app.widgets.paths import PathInput
from ion_tui.display.text import visible


class Dialog(ModalScreen[Any]):
    """Answers with the id of the button pressed, unless `submit` does better, or None if it is cancelled."""

    DEFAULT_CLASSES = "asking"  # the file picker has a widget called Dialog too
    BINDINGS: ClassVar = [
        Binding("escape", "answer", "Cancel"),
        HELP,
        Binding("right,down", "app.focus_next", "Next", show=False),
        Binding("left,up", "app.focus_previous", "Previous", show=False),
    ]

    def __init__(self, title: str, *body: Widget, **buttons: str) -> None:
        """`buttons` gives the label for each id."""
        super().__init__()
        self._panel = titled(Vertical(*body, button_row(buttons), classes="dialog"), title)

    def compose(self) -> ComposeResult:
        yield self._panel

    def submit(self, button: str | None) -> None:
        """Called with the id of any button but Cancel, or with None for Enter in a text box."""
        self.action_answer(button)

    def on_input_submitted(self) -> None:
        self.submit(None)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "cancel":
            self.action_answer()
        else:
            self.submit(event.button.id)

    def action_answer(self, answer: object = None) -> None:
        if self.is_active:  # a doubled key press arrives after the dialog has closed
            self.dismiss(answer)


def question(title: str, text: str, **answers: str) -> Dialog:
    """The first answer has the focus, so it should lose nothing."""
    return Dialog(title, Note(visible(text, keep="\n")), **answers)


class AskPath(Dialog):
    def __init__(self, title: str, explanation: str, suggestion: object, problem: str = "") -> None:
        box = PathInput(str(suggestion), select_on_focus=not problem)
        complaint = [Note(f"✗ {problem}", classes="error")] if problem else []
        super().__init__(title, Note(explanation), box, *complaint, cancel="Cancel", write=title.split()[0])

    def submit(self, button: str | None) -> None:
        if typed := self.query_one(Input).value.strip():
            self.action_answer(Path(expanduser(typed)))
