"""Two questions that many pages ask: which tokenizer, and which text."""

from collections.abc import Mapping
from typing import Any

from textual import on
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Input, OptionList

from ion_engine.runtime.errors import IonError
from ion_tui.app import preferences
from ion_tui.app.dialogs.questions import Dialog
from ion_tui.app.session import Selection
from ion_tui.app.widgets.form import Action, Field, Menu, Note
from ion_tui.app.widgets.option_field import about
from ion_tui.app.widgets.paths import PathInput, browse
from ion_tui.app.widgets.source_form import SourceForm
from ion_tui.display.source import Source
from ion_tui.display.text import visible


class PickTokenizer(Dialog[Selection]):
    def __init__(self, title: str, offered: Mapping[Any, str]) -> None:
        super().__init__(title)
        self._offered = offered

    def body(self) -> ComposeResult:
        rows = [
            Content.assemble((f" {visible(str(selection)):<12} ", "bold"), (description, "dim"))
            for selection, description in self._offered.items()
        ]
        if rows:
            yield Menu(*rows)
        lead = "Or press Tab and type" if rows else "Type"
        yield Note(f"{lead} a path, or the name of a Hugging Face model:")
        box = PathInput(placeholder="tokenizer.json or openai-community/gpt2")
        yield Field("File or name", box, Action("File…", "browse"))

    @on(OptionList.OptionSelected)
    def _listed(self, event: OptionList.OptionSelected) -> None:
        self.action_answer(list(self._offered)[event.option_index])

    def submit(self, button: str | None) -> None:
        if button:
            browse(self, self.action_answer)
        elif name := self.query_one(Input).value.strip():
            self.action_answer(name)


class PickSource(Dialog[Source]):
    """`shortcut` is a button's label, and the source with which that button answers."""

    def __init__(
        self,
        title: str,
        last: Source | None = None,
        note: str = "",
        shortcut: tuple[str, Source] | None = None,
    ) -> None:
        middle = {"shortcut": shortcut[0]} if shortcut else {}
        super().__init__(title, cancel="Cancel", **middle, use="Use this text")
        self._form, self._summary, self._shortcut = SourceForm(last), Note(note, id="summary"), shortcut

    def body(self) -> ComposeResult:
        return self._form, self._summary

    def on_mount(self) -> None:
        if self._form.kind == "file":
            self.query_one("#path").focus()

    def on_descendant_focus(self) -> None:
        self._summary.hint(about(self.focused))

    def submit(self, button: str | None) -> None:
        if self._shortcut and button == "shortcut":
            self.action_answer(self._shortcut[1])
            return
        try:
            source = self._form.source
            source.open()  # which finds a mistyped path, and reads nothing yet
        except IonError as error:
            self._summary.complain(error)
        else:
            preferences.add_to_history(*source.paths)
            self.action_answer(source)
