"""The settings of a build, with advice on its size."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Grid, Horizontal, Vertical
from textual.widgets import Checkbox, Input

from ion_engine.building.settings import CLASSIC, SHORTEST, Settings
from ion_engine.runtime.errors import IonError, Message
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.advice_panel import AdvicePanel
from ion_tui.app.widgets.form import Choice, Form, Toggle, titled
from ion_tui.app.widgets.option_field import OptionField, fields, values_in
from ion_tui.app.widgets.slider import SizePicker, Slider
from ion_tui.display.job_options import BUILD, SETTINGS

_UP_FRONT = ("max_vocab", "take_needed", "shortest", "classic")
# The switches that set several of the folded options at once.
_PRESETS: dict[str, Mapping[str, object]] = {
    "for_chat": {"chat": "chatml"},
    "classic": CLASSIC,
    "shortest": SHORTEST,
}
_FOLDED = [name for name in SETTINGS if name not in _UP_FRONT]


class SettingsScreen(Page):
    BUTTONS: ClassVar = {"build": "Build"}
    NEEDS_CORPUS = True
    FIRST_FOCUS = "Slider, #take_needed"
    BINDINGS: ClassVar = [
        Binding("enter,b", "build", "Build"),
        *FORM_KEYS,
    ]

    ABOUT: ClassVar = {
        "for_chat": "Adds the ChatML template and its special tokens, so that a model can be tuned for chat.",
        "classic": "A baseline to compare with. Text takes more tokens, and loses its capitals and spacing.",
    }

    _shown: Settings | None = None

    def body(self) -> ComposeResult:
        with Form():
            with titled(Vertical(id="size"), "Vocabulary size"):
                yield SizePicker()
                yield OptionField(BUILD["take_needed"])
            with titled(Vertical(id="options"), "Options"):
                with Horizontal(id="switches"):
                    yield Toggle("Chat tokenizer", id="for_chat")
                    yield OptionField(BUILD["shortest"])
                    yield Toggle("Classic", id="classic")
                    yield Toggle("More options", id="more")
                yield Grid(*fields(BUILD, *_FOLDED), id="advanced")
            yield titled(AdvicePanel(), "Which size suits your model?")

    def sync(self) -> None:
        if self.session.settings != self._shown:
            self.query_one(SizePicker).show(self.session.settings.max_vocab)
            for name in (*_FOLDED, "take_needed", "shortest"):
                self.fields[name].show(getattr(self.session.settings, name))
        self._read_form()

    @on(Input.Changed, "SizePicker Input, #options Input")
    @on(Choice.Changed)
    @on(Checkbox.Changed, "#take_needed, #advanced Toggle")
    def _read_form(self) -> None:
        if not self._composed:  # the controls announce their first values before the form is filled
            return
        session, form, picker = self.session, self.fields, self.query_one(SizePicker)
        picker.disabled = take_needed = form["take_needed"].value
        with self.prevent(Checkbox.Changed):
            classic = all(form[name].value == value for name, value in CLASSIC.items())
            self.query_one("#classic", Toggle).value = classic
            self.query_one("#for_chat", Toggle).value = bool(form["chat"].value)
        try:
            size = session.settings.max_vocab if take_needed else picker.value
            session.settings = Settings(
                max_vocab=size, take_needed=take_needed, **values_in(self.query_one("#options"))
            )
            session.settings_problem = ""
        except IonError as error:
            session.settings_problem = Message(error)
        self._shown = session.settings
        if self.is_new(session.source, replace(session.settings, max_vocab=10**6, take_needed=False)):
            self.cancelled()
        self.explain()
        self.refresh_controls()

    def cancelled(self) -> None:
        self.query_one(AdvicePanel).forget()

    def action_advise(self) -> None:
        if size := self.query_one(Slider).advised:
            self.session.set_size(size)
            self.sync()
        else:
            self.query_one(AdvicePanel).survey()

    def explain(self) -> None:
        if self.session.settings_problem:
            self.summary.complain(self.session.settings_problem)
        else:
            self.summary.say(f"Corpus: {self.session.source.name}")
            super().explain()

    @on(Checkbox.Changed, "#more")
    def _show_advanced(self, event: Checkbox.Changed) -> None:
        self.query_one("#advanced").display = event.value

    @on(Checkbox.Changed, "#for_chat, #classic, #shortest")
    def _set_preset(self, event: Checkbox.Changed) -> None:
        for name, value in _PRESETS[str(event.checkbox.id)].items():
            self.fields[name].show(value if event.value else BUILD[name].usual)
        self._read_form()

    def command(self) -> str:
        if self.session.settings_problem:
            return ""
        advice = self.query_one(AdvicePanel)
        if advice.has_focus_within:
            return advice.command()
        return self.session.build_command(self.session.settings)

    async def action_build(self) -> None:
        self._read_form()
        if self.is_active:  # a doubled Enter arrives after the screen has gone
            await self.app.action_build()
