"""Small questions: which of a few answers, and where to write."""

from os.path import expanduser
from pathlib import Path
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Button, Input

from ion_tui.app.keys import HELP
from ion_tui.app.widgets.form import Note, button_row, titled
from ion_tui.app.widgets.paths import PathInput
from ion_tui.display.text import visible

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """Answers None when it is cancelled."""

    DEFAULT_CLASSES = "asking"  # the file picker has a widget called Dialog too
    BINDINGS: ClassVar = [
        Binding("escape", "answer", "Cancel"),
        HELP,
        Binding("right,down", "app.focus_next", "Next", show=False),
        Binding("left,up", "app.focus_previous", "Previous", show=False),
    ]

    def __init__(self, title: str, **buttons: str) -> None:
        """`buttons` gives the label for each id."""
        super().__init__()
        self._title, self._buttons = title, buttons

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def submit(self, button: str | None) -> None:
        """Called with the id of any button but Cancel, or with None for Enter in a text box."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with titled(Vertical(classes="dialog"), self._title):
            yield from self.body()
            if self._buttons:
                yield button_row(self._buttons)

    def on_input_submitted(self) -> None:
        self.submit(None)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "cancel":
            self.action_answer()
        else:
            self.submit(event.button.id)

    def action_answer(self, answer: Answer | None = None) -> None:
        if self.is_active:  # a doubled key press arrives after the dialog has closed
            self.dismiss(answer)


class Question(Dialog[str]):
    """Answers with the id of the button pressed. The first has the focus, so it should lose nothing."""

    def __init__(self, title: str, question: str, **answers: str) -> None:
        super().__init__(title, **answers)
        self._question = question

    def body(self) -> ComposeResult:
        yield Note(visible(self._question, keep="\n"))

    def submit(self, button: str | None) -> None:
        self.action_answer(button)


class AskPath(Dialog[Path]):
    def __init__(self, title: str, explanation: str, suggestion: object, problem: str = "") -> None:
        super().__init__(title, cancel="Cancel", write=title.split()[0])
        self._explanation, self._suggestion, self._problem = explanation, str(suggestion), problem

    def body(self) -> ComposeResult:
        yield Note(self._explanation)
        yield PathInput(self._suggestion, select_on_focus=not self._problem)
        if self._problem:
            yield Note(f"✗ {self._problem}", classes="error")

    def submit(self, button: str | None) -> None:
        if typed := self.query_one(Input).value.strip():
            self.action_answer(Path(expanduser(typed)))
