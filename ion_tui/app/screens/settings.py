"""The settings of a build, and the command that they amount to."""

import os
import shlex
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, ClassVar, get_args, get_type_hints

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Checkbox, Input

from ion_engine.building.settings import CLASSIC, SHORTEST, Settings
from ion_engine.runtime.errors import IonError, Message
from ion_tui.app import sizing
from ion_tui.app.fields import LABELS
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.form import (
    Action,
    Choice,
    Form,
    Note,
    NumberInput,
    TextInput,
    Toggle,
    field,
    titled,
)
from ion_tui.app.widgets.paths import PathInput
from ion_tui.app.widgets.slider import SizePicker, Slider
from ion_tui.display.charts import short_count
from ion_tui.display.options import parse_count
from ion_tui.display.text import visible

_DEFAULTS = Settings()
_GIGABYTE = 10**9
_FORMAT = ("chat", "special_tokens", "reserve", "digits", "match", "shortest", "exclude")
_ADVANCED = (
    *("min_phrase_freq", "discovery", "phrase_threshold", "selection", "max_phrase_layers", "fallback"),
    *("max_memory", "whitespace", "lowercase", "implicit_space", "effort", "phrase_weight", *SHORTEST),
)
_NUMBERS: dict[str, Callable[[str], Any]] = {
    "reserve": int,
    "effort": int,
    "phrase_weight": float,
    "min_phrase_freq": int,
    "phrase_threshold": float,
    "max_phrase_layers": int,
    "max_memory": lambda text: round(float(text) * _GIGABYTE),
}
_TEXTS = {"chat": "chatml, or a file", "special_tokens": "<user> <bot>", "exclude": "a file of strings"}
_INVITATION = "Not sure? Give your model's size, and Advise marks a size on the slider."
ABOUT_SETTING = {
    "take_needed": "Sets no size: every word and every phrase that is found gets a token.",
    "parameters": "Your model's parameter count, with a vocabulary of the usual size. "
    "Press Enter for advice on the size.",
    "for_chat": "Adds the ChatML template and its special tokens, so that a model can be tuned for chat.",
    "classic": "A baseline to compare with. Text takes more tokens, and loses its capitals and spacing.",
    "chat": "The template that turns a conversation into text: chatml, or the path of a Jinja file.",
    "special_tokens": "Markers that each get an id of their own. Put spaces between them.",
    "reserve": "How many ids to keep free for special tokens that you name later. nanochat needs 9.",
    "digits": "How 12345 is split. grouped: into any tokens that are learnt. pairs: 12 34 5. "
    "single: 1 2 3 4 5.",
    "match": "bytes: a phrase may end inside a word, as in “of the” + “ory”. words: it may not. "
    "auto: bytes, in most builds.",
    "split_lines": "Keeps each token within one line, so that a prompt may end with a line break.",
    "split_sentences": "Ends each token at a sentence's end and before a number, so a prompt may end there.",
    "shortest": "The fewest tokens. A model then goes wrong where a prompt ends, unless you send it ids.",
    "exclude": "A file of strings, one on each line, that no token may contain, such as people's names.",
    "implicit_space": "A word is the same token with or without a space before it. "
    "JavaScript, tiktoken and llama.cpp cannot run this.",
    "effort": "How many times to choose the tokens, each time improving on the last. 1 builds sooner.",
    "phrase_weight": "Above 0 and up to 1. A higher weight gives more phrases and shorter texts, "
    "but small models learnt better with a lower one.",
    "min_phrase_freq": "How often a phrase must occur in the corpus to be considered.",
    "phrase_threshold": "How strongly a phrase's words must go together, from -1 (any phrase) "
    "to 1 (never seen apart).",
    "max_phrase_layers": "How many passes look for phrases. Each pass lets them grow twice as long.",
    "max_memory": "If the corpus needs more memory than this, the build uses a sample from all over it.",
    "discovery": "Which code finds the phrases: ion's own, or the gensim library.",
    "selection": "savings: measure how many tokens each candidate saves. "
    "classic: estimate that from its frequency and length.",
    "fallback": "How a word with no token is spelled: in fragments such as “ing”, or letter by letter.",
    "whitespace": "drop turns each run of white space into one space, so decoding cannot restore the text.",
    "lowercase": "Turns capitals into small letters, so decoding cannot restore the text.",
}


def _field(name: str) -> Widget:
    """A control for one of the fields of `Settings`, chosen by its type."""
    hint = get_type_hints(Settings)[name]
    control: Widget
    if name in _NUMBERS:
        control = NumberInput(placeholder="default", id=name)
    elif name in _TEXTS:
        control = (TextInput if name == "special_tokens" else PathInput)(placeholder=_TEXTS[name], id=name)
    elif hint is bool:
        return Toggle(LABELS[name], id=name)
    else:
        control = Choice(get_args(hint), getattr(_DEFAULTS, name), id=name)
    return field(control)


class SettingsScreen(Page):
    NAME = "settings"
    NEEDS_CORPUS = True
    FIRST_FOCUS = "Slider, #take_needed"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,b", "build", "Build"),
        Binding("y", "copy", "Copy command", tooltip="Copy the command that builds the same file"),
        *FORM_KEYS,
    ]

    _shown: Settings | None = None
    _parameters = ""

    def body(self) -> ComposeResult:
        with Form():
            with titled(Vertical(id="size"), "Vocabulary size"):
                yield SizePicker()
                yield Toggle(
                    "Take needed", hint="no limit: every word and phrase that is found", id="take_needed"
                )
                parameters = NumberInput(placeholder="parameters, such as 100M", id="parameters")
                yield field(parameters, Action("Advise", "advise"))
                yield Note(id="advice")
            with titled(Vertical(id="options"), "Options"):
                with Grid():
                    yield Toggle("Chat tokenizer", id="for_chat")
                    yield Toggle("Classic", hint="the simplest methods", id="classic")
                    yield from map(_field, _FORMAT)
                yield Toggle("Show advanced settings", id="more")
                yield Grid(*map(_field, _ADVANCED), id="advanced")
            yield titled(Note(id="command"), "The same in a shell")
        with Horizontal(classes="buttons"):
            yield Note(id="summary")
            yield Action("Build", "build", primary=True)

    def sync(self) -> None:
        if self.session.settings != self._shown:
            self._fill(self.session.settings)
        if self._parameters != (typed := self.session.sizing.parameters):  # on the Advice page
            self._parameters = self.query_one("#parameters", Input).value = typed
        self._read_form()

    def _fill(self, settings: Settings) -> None:
        self.query_one(SizePicker).show(settings.max_vocab)
        values = asdict(settings) | {
            "special_tokens": shlex.join(settings.special_tokens),
            "max_memory": f"{settings.max_memory / _GIGABYTE:.10g}",
        }
        with self.prevent(Input.Changed, Checkbox.Changed, Choice.Changed):
            for name in (*_FORMAT, *_ADVANCED, "take_needed"):
                control, value = self.query_one(f"#{name}"), "" if values[name] is None else values[name]
                control.value = str(value) if isinstance(control, Input) else value  # type: ignore[attr-defined]

    def _value(self, name: str) -> Any:
        return self.query_one(f"#{name}").value  # type: ignore[attr-defined]

    def _settings(self) -> Settings:
        options = {name: self._value(name) for name in (*_FORMAT, *_ADVANCED, "take_needed")}
        for name in ("chat", "exclude"):
            options[name] = os.path.expanduser(options[name].strip()) or None
        for name, parse in _NUMBERS.items():
            if text := options.pop(name).strip():
                try:
                    options[name] = parse(text)
                except (ValueError, OverflowError):
                    kind = "whole " * (parse is int)
                    raise IonError(f"“{LABELS[name]}” takes a {kind}number, not {text!r}.") from None
        try:
            options["special_tokens"] = shlex.split(self._value("special_tokens"))
        except ValueError as error:
            raise IonError(f"Special tokens are quoted as in a shell: {error}.") from None
        size = self.session.settings.max_vocab if options["take_needed"] else self.query_one(SizePicker).value
        return Settings(max_vocab=size, **options)

    @on(SizePicker.Changed)
    @on(Input.Changed, "#options Input")
    @on(Choice.Changed)
    @on(Checkbox.Changed, "#take_needed, #advanced Toggle")
    def _read_form(self) -> None:
        if self._shown is None and not self.query_one("SizePicker Input", Input).value:
            return  # the controls announce their first values before the form is filled
        session, command = self.session, self.query_one("#command", Note)
        self.query_one(SizePicker).disabled = self._value("take_needed")
        with self.prevent(Checkbox.Changed):
            classic = all(self._value(name) == value for name, value in CLASSIC.items())
            self.query_one("#classic", Toggle).value = classic
            self.query_one("#for_chat", Toggle).value = bool(self._value("chat").strip())
        try:
            session.settings, session.settings_problem = self._settings(), ""
            command.say(Content.assemble(("$ ", "$muted"), visible(self._command())))
        except IonError as error:
            session.settings_problem = Message(error)
            command.say("")
        self._shown = session.settings
        self._advise()
        self._explain()

    @property
    def job(self) -> str:
        return sizing.JOB

    def cancelled(self) -> None:
        self._advise()

    def _advise(self) -> None:
        state, settings, note = self.session.sizing, self.session.settings, self.query_one("#advice", Note)
        state.follow(self.session.source, settings)
        advice = state.advice(settings) if state.finished else None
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
    def _model_typed(self) -> None:
        state, box = self.session.sizing, self.query_one("#parameters", TextInput)
        if box.value == state.parameters:
            return
        self._parameters = state.parameters = box.value
        try:
            state.model = state.model_of(box.parsed(parse_count))
        except IonError as error:
            self.query_one("#advice", Note).complain(error)
        else:
            self._advise()

    @on(Input.Submitted, "#parameters")
    def _survey(self) -> None:
        if not (self.session.sizing.finished or self.session.sizing.running):
            self.session.sizing.run(self.session.source, self.session.settings)

    def action_advise(self) -> None:
        if size := self.query_one(Slider).advised:
            self.session.settings = replace(self.session.settings, max_vocab=size, take_needed=False)
            self.sync()
        else:
            self._survey()

    @on(events.DescendantFocus)
    def _explain(self) -> None:
        if self.session.settings_problem:
            self.summary.complain(self.session.settings_problem)
            return
        about = ABOUT_SETTING.get(str(self.focused and self.focused.id))
        self.summary.say(about or f"Corpus: {self.session.source.name}")

    @on(Checkbox.Changed, "#more")
    def _show_advanced(self, event: Checkbox.Changed) -> None:
        self.query_one("#advanced").display = event.value

    @on(Checkbox.Changed, "#for_chat")
    def _set_chat(self, event: Checkbox.Changed) -> None:
        self.query_one("#chat", Input).value = "chatml" if event.value else ""

    @on(Checkbox.Changed, "#shortest")
    def _set_shortest(self, event: Checkbox.Changed) -> None:
        for name in SHORTEST:
            self.query_one(f"#{name}", Toggle).value = not event.value
        self._read_form()

    @on(Checkbox.Changed, "#classic")
    def _set_classic(self, event: Checkbox.Changed) -> None:
        with self.prevent(Checkbox.Changed, Choice.Changed):
            for name, value in CLASSIC.items():
                self.query_one(f"#{name}").value = value if event.value else getattr(_DEFAULTS, name)  # type: ignore[attr-defined]
        self._read_form()

    def _command(self) -> str:
        return self.session.source.tokenize_command(self.session.settings, self.session.output)

    def action_copy(self) -> None:
        self.app.copy(self._command())

    @on(Input.Submitted, "SizePicker Input, #options Input")
    async def action_build(self) -> None:
        self._read_form()
        if self.is_active:  # a doubled Enter arrives after the screen has gone
            await self.app.action_build()
