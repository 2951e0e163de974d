"""The settings of a build, and the command that they amount to."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Vertical
from textual.content import Content
from textual.widgets import Checkbox, Input

from ion_engine.building.settings import CLASSIC, SHORTEST, Settings
from ion_engine.runtime.errors import IonError, Message
from ion_tui.app import sizing
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.form import (
    Action,
    Choice,
    Form,
    Note,
    Toggle,
    titled,
)
from ion_tui.app.widgets.option_field import OptionField, fields, values_in
from ion_tui.app.widgets.slider import SizePicker, Slider
from ion_tui.display.charts import short_count
from ion_tui.display.job_options import ADVISE, BUILD
from ion_tui.display.text import visible

_FORMAT = ("chat", "special_tokens", "reserve", "digits", "match", "shortest", "exclude")
_ADVANCED = (
    *("min_phrase_freq", "discovery", "phrase_threshold", "selection", "max_phrase_layers", "fallback"),
    *("max_memory", "whitespace", "lowercase", "implicit_space", "effort", "phrase_weight", *SHORTEST),
)
_INVITATION = "Not sure? Give your model's size, and Advise marks a size on the slider."


class SettingsScreen(Page):
    NAME = "settings"
    BUTTONS: ClassVar = {"build": "Build"}
    NEEDS_CORPUS = True
    FIRST_FOCUS = "Slider, #take_needed"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,b", "build", "Build"),
        Binding("y", "copy", "Copy command", tooltip="Copy the command that builds the same file"),
        *FORM_KEYS,
    ]

    ABOUT: ClassVar = {
        "parameters": "Your model's parameter count, with a vocabulary of the usual size. Press Enter "
        "for advice on the size.",
        "for_chat": "Adds the ChatML template and its special tokens, so that a model can be tuned for chat.",
        "classic": "A baseline to compare with. Text takes more tokens, and loses its capitals and spacing.",
    }

    _shown: Settings | None = None
    _parameters = ""

    def body(self) -> ComposeResult:
        with Form():
            with titled(Vertical(id="size"), "Vocabulary size"):
                yield SizePicker()
                yield OptionField(BUILD["take_needed"])
                yield OptionField(ADVISE["parameters"], Action("Advise", "advise"))
                yield Note(id="advice")
            with titled(Vertical(id="options"), "Options"):
                with Grid():
                    yield Toggle("Chat tokenizer", id="for_chat")
                    yield Toggle("Classic", hint="the simplest methods", id="classic")
                    yield from fields(BUILD, *_FORMAT)
                yield Toggle("Show advanced settings", id="more")
                yield Grid(*fields(BUILD, *_ADVANCED), id="advanced")
            yield titled(Note(id="command"), "The same in a shell")

    def sync(self) -> None:
        if self.session.settings != self._shown:
            self.query_one(SizePicker).show(self.session.settings.max_vocab)
            for name in (*_FORMAT, *_ADVANCED, "take_needed"):
                self.fields[name].show(getattr(self.session.settings, name))
        if self._parameters != (typed := self.session.sizing.parameters):  # on the Advice page
            self._parameters = self.query_one("#parameters", Input).value = typed
        self._read_form()

    def _settings(self) -> Settings:
        take_needed = self.fields["take_needed"].value
        size = self.session.settings.max_vocab if take_needed else self.query_one(SizePicker).value
        return Settings(max_vocab=size, take_needed=take_needed, **values_in(self.query_one("#options")))

    @on(SizePicker.Changed)
    @on(Input.Changed, "#options Input")
    @on(Choice.Changed)
    @on(Checkbox.Changed, "#take_needed, #advanced Toggle")
    def _read_form(self) -> None:
        if self._shown is None and not self.query_one("SizePicker Input", Input).value:
            return  # the controls announce their first values before the form is filled
        session, command, form = self.session, self.query_one("#command", Note), self.fields
        self.query_one(SizePicker).disabled = form["take_needed"].value
        with self.prevent(Checkbox.Changed):
            classic = all(form[name].value == value for name, value in CLASSIC.items())
            self.query_one("#classic", Toggle).value = classic
            self.query_one("#for_chat", Toggle).value = bool(form["chat"].value)
        try:
            session.settings, session.settings_problem = self._settings(), ""
            command.say(Content.assemble(("$ ", "$muted"), visible(self._command())))
        except IonError as error:
            session.settings_problem = Message(error)
            command.say("")
        self._shown = session.settings
        self._advise()
        self.explain()

    @property
    def job(self) -> str:
        return sizing.JOB

    def cancelled(self) -> None:
        self._advise()

    def _advise(self) -> None:
        state, settings, note = self.session.sizing, self.session.settings, self.query_one("#advice", Note)
        state.follow(self.session.source, settings)
        advice = state.advice() if state.finished else None
        self.query_one(Slider).advised = advice.recommended if advice else None
        self.query_one("#advise", Action).rename(f"Use {advice.recommended:,}" if advice else "Advise")
        if advice:
            total = short_count(state.model.parameters(advice.recommended))
            effect = f" With {advice.recommended:,} the model has {total} parameters."
            note.say(Content.assemble(("◆ ", "$success"), advice.reason, (effect, "$muted")))
        elif state.running:
            note.say(f"Trying sizes on the corpus: {len(state.surveyed)} so far. Escape cancels.")
        elif state.problem:
            note.complain(state.problem)
        else:
            note.say(Content.styled(_INVITATION, "$muted"))

    @on(Input.Changed, "#parameters")
    def _model_typed(self, event: Input.Changed) -> None:
        if event.value == self.session.sizing.parameters:
            return
        self._parameters = event.value
        try:
            self.session.sizing.set_parameters(event.value)
        except IonError as error:
            self.query_one("#advice", Note).complain(error)
        else:
            self._advise()

    @on(Input.Submitted, "#parameters")
    def _asked_for_advice(self, event: Input.Submitted) -> None:
        event.prevent_default()  # which would build
        self._survey()

    def _survey(self) -> None:
        if self.session.sizing.is_idle:
            self.session.sizing.run()

    def action_advise(self) -> None:
        if size := self.query_one(Slider).advised:
            self.session.set_size(size)
            self.sync()
        else:
            self._survey()

    def explain(self) -> None:
        if self.session.settings_problem:
            self.summary.complain(self.session.settings_problem)
        else:
            self.summary.say(f"Corpus: {self.session.source.name}")
            super().explain()

    @on(Checkbox.Changed, "#more")
    def _show_advanced(self, event: Checkbox.Changed) -> None:
        self.query_one("#advanced").display = event.value

    @on(Checkbox.Changed, "#for_chat")
    def _set_chat(self, event: Checkbox.Changed) -> None:
        self.query_one("#chat", Input).value = "chatml" if event.value else ""

    @on(Checkbox.Changed, "#shortest")
    def _set_shortest(self, event: Checkbox.Changed) -> None:
        for name in SHORTEST:
            self.fields[name].show(not event.value)
        self._read_form()

    @on(Checkbox.Changed, "#classic")
    def _set_classic(self, event: Checkbox.Changed) -> None:
        for name, value in CLASSIC.items():
            self.fields[name].show(value if event.value else BUILD[name].usual)
        self._read_form()

    def _command(self) -> str:
        return self.session.source.tokenize_command(self.session.settings, self.session.output)

    def action_copy(self) -> None:
        self.app.copy(self._command())

    async def action_build(self) -> None:
        self._read_form()
        if self.is_active:  # a doubled Enter arrives after the screen has gone
            await self.app.action_build()
