"""Two questions that many pages ask: which tokenizer, and which text."""

from collections.abc import Mapping
from typing import Any

from textual import on
from textual.content import Content
from textual.widgets import Input, OptionList

from ion_tui.app import preferences
from ion_tui.app.dialogs.questions import Dialog
from ion_tui.app.jobs import reported
from ion_tui.app.widgets.form import Action, Field, Menu, Note
from ion_tui.app.widgets.option_field import about
from ion_tui.app.widgets.paths import PathInput, browse
from ion_tui.app.widgets.source_form import SourceForm
from ion_tui.display.source import Source
from ion_tui.display.text import visible


class PickTokenizer(Dialog):
    def __init__(self, title: str, offered: Mapping[Any, str]) -> None:
        self._offered = list(offered)
        rows = [
            Content.assemble((f" {visible(str(selection)):<12} ", "bold"), (description, "dim"))
            for selection, description in offered.items()
        ]
        menu, lead = ([Menu(*rows)], "Or press Tab and type") if rows else ([], "Type")
        box = PathInput(placeholder="tokenizer.json or openai-community/gpt2")
        field = Field("File or name", box, Action("File…", "browse"))
        super().__init__(title, *menu, Note(f"{lead} a path, or the name of a Hugging Face model:"), field)

    @on(OptionList.OptionSelected)
    def _listed(self, event: OptionList.OptionSelected) -> None:
        self.action_answer(self._offered[event.option_index])

    def submit(self, button: str | None) -> None:
        if button:
            browse(self, self.action_answer)
        elif name := self.query_one(Input).value.strip():
            self.action_answer(name)


class PickSource(Dialog):
    """`shortcut` is a button's label, and the source with which that button answers."""

    def __init__(
        self,
        title: str,
        last: Source | None = None,
        note: str = "",
        shortcut: tuple[str, Source] | None = None,
    ) -> None:
        self._form, self._summary, self._shortcut = SourceForm(last), Note(note, id="summary"), shortcut
        middle = {"shortcut": shortcut[0]} if shortcut else {}
        super().__init__(title, self._form, self._summary, cancel="Cancel", **middle, use="Use this text")

    def on_mount(self) -> None:
        if self._form.kind == "file":
            self.query_one("#path").focus()

    def on_descendant_focus(self) -> None:
        self._summary.hint(about(self.focused))

    def submit(self, button: str | None) -> None:
        if self._shortcut and button == "shortcut":
            self.action_answer(self._shortcut[1])
            return
        with reported(self._summary.complain):
            source = self._form.source
            source.open()  # which finds a mistyped path, and reads nothing yet
            preferences.add_to_history(*source.paths)
            self.action_answer(source)
