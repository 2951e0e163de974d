"""Adding tokens: to the open tokenizer, or to a published model, which is then tuned and reported on."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Grid, Horizontal
from textual.widgets import Input

import ion_engine
from ion_engine.evaluation.sizes import Explorer
from ion_engine.models.tuning.plan import Extended
from ion_engine.models.tuning.report import ExtensionReport
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Job, Tuning
from ion_tui.app import preferences
from ion_tui.app.jobs import listeners, task
from ion_tui.app.screens.model_page import ModelPage
from ion_tui.app.session import Current
from ion_tui.app.widgets.before_after import before_and_after
from ion_tui.app.widgets.form import Choice, Field, Note
from ion_tui.app.widgets.option_field import OptionField, fields
from ion_tui.display import extension as shown
from ion_tui.display import loading
from ion_tui.display.charts import line_chart
from ion_tui.display.highlight import label
from ion_tui.display.job_options import EXTEND, ITERATE
from ion_tui.display.kinds import PATH
from ion_tui.display.options import Option
from ion_tui.display.source import Source, shell_command
from ion_tui.display.tables import Fitted, Halves
from ion_tui.display.text import visible
from ion_tui.display.wording import iteration_lines

if TYPE_CHECKING:
    from ion_engine.building.iterating import Iteration

_EXAMPLES = 100
_BASES = {"own": "the open tokenizer", "published": "a published model (experimental)"}
_OWN = "Adds the tokens that shorten the new text most. Every existing id keeps its meaning."
_WEIGHTS = "Only the new tokens' embeddings, LoRA adapters as well, or every weight of the model."
_FOR_PHRASES = ("add", "exclude", "write_only")
_FOR_TUNING = ("weights", "adapt", "prompts")
_BASE = Option(
    "base",
    "Model",
    "A model's name on Hugging Face, its folder, or a tokenizer.json.",
    PATH,
    example="HuggingFaceTB/SmolLM2-135M-Instruct, or a folder",
)
_NO_MODEL = "Only the tokenizer was written. To get a model that can use it, fill in “Tune for”."


def _report(report: ExtensionReport) -> list[RenderableType]:
    return [shown.verdict(report), "", shown.report_table(report), "", shown.answers_table(report)]


def _new_tokens(result: Iteration) -> Text:
    tokenizer = result.tokenizer
    changed = (f"{label(change.old)} → {label(change.new)}" for change in result.replaced)
    added = (label(tokenizer.decode(id)) for id in range(len(tokenizer) - result.added, len(tokenizer)))
    return Text(" · ".join([*changed, *added][:_EXAMPLES]), "dim")


def _resuming(options: dict[str, Any]) -> dict[str, Any]:
    """Tuning more keeps the folder's phrases."""
    return {name: options[name] for name in options if name not in _FOR_PHRASES} | {"resume": True}


class ExtendScreen(ModelPage):
    FIRST_FOCUS = "#kind"
    INTRODUCTION = (
        "Experimental. Gives a model that already exists one token for each phrase that it often writes. "
        "Then tunes it, and reports whether it still writes what it did before."
    )
    WITHOUT_TORCH = "For now, this page can write the tokenizer alone: leave “Tune for” empty."
    FORM_TITLE = "What to extend"
    BUTTONS: ClassVar = {"check": "Check", "resume": "Tune more", "run": "Extend"}
    ABOUT: ClassVar = {
        "change": "Choose the text from which to take phrases.",
        "resume": "Goes on tuning the model that is already in the “Write to” folder.",
        "check": "Changes nothing: reports on the model that is already in the “Write to” folder.",
    }

    _extended: object = None

    def form(self) -> ComposeResult:
        kind = "own" if self.session.ours else "published"
        yield Field("Add tokens to", Choice(_BASES, kind, id="kind", titles=_BASES.values()))
        yield OptionField(_BASE)
        yield self.corpus_field()
        weights = OptionField(
            EXTEND["weights"].but(help=_WEIGHTS),
            titles=("automatic", "new tokens", "adapters too", "everything"),
        )
        yield Grid(*fields(EXTEND, "add", "output", "tune"), weights, OptionField(ITERATE["replace"]))
        yield Horizontal(*fields(EXTEND, "write_only", "adapt", "prompts"), id="switches")

    @property
    def _is_own(self) -> bool:
        return self.query_one("#kind", Choice).value == "own"

    @property
    def _source(self) -> Source | None:
        """Never the built-in sample unasked, nor the corpus that the open tokenizer has already."""
        return self.chosen_source or (None if self._is_own else self.session.chosen_source)

    def introduction(self) -> Text:
        return Text(_OWN, "dim") if self.has_class("own") else super().introduction()

    @on(Input.Changed, "#tune")
    @on(Choice.Changed)
    def sync(self) -> None:
        own, current = self._is_own, self.session.current
        self.query_one("#corpus", Note).say(
            self._source.name if self._source else "none yet: choose the new text"
        )
        for name, field in self.fields.items():
            field.display = name == "add" or own == (name == "replace")
        self.query_one("#add", Input).placeholder = "10% more" if own else str(EXTEND["add"].usual)
        # A report on the open tokenizer goes with that tokenizer, as after Undo.
        if own != self.has_class("own") or (own and self._extended is not (current and current.tokenizer)):
            self._extended = current and current.tokenizer
            self.set_class(own, "own").clear()
        if self.is_new(tuning := self.fields["tune"].value is not None):
            for name in _FOR_TUNING:
                self.fields[name].disabled = not tuning
            self.fields["write_only"].show(tuning)  # the default when a model is tuned

    def options(self) -> dict[str, Any]:
        return super().options() | {"exclude": self.session.settings.exclude}

    def command(self) -> str:
        options, words = self.options(), self._source.arguments() if self._source else ["CORPUS"]
        if self._is_own and self.session.ours:
            return self.with_tokenizer("iterate", ITERATE, *words, output="extended.json", **options)
        if self._is_own:
            return ""
        base = options.pop("base", "MODEL")
        if self.control == "check":
            options = {"check": self.required("output")}
        elif self.control == "resume":
            options = _resuming(options)
        return shell_command("extend", EXTEND, base, *words, **options)

    async def _iterate(self) -> None:
        session, current, options = self.session, self.session.ours, self.options()
        if current is None:
            raise IonError("No tokenizer of ion's is open: build or open one, or choose a published model.")
        source = self._source or await self.change_corpus()
        # Until a result is saved, another try starts afresh, so that the list of changed ids is complete.
        start = current.previous if current.previous and not current.removed and session.unsaved else current
        options["exclude"] = (*session.settings.excluded, *start.removed)
        dark = self.app.current_theme.dark

        def work(job: Job, force: bool) -> tuple[Iteration, Text]:
            texts = source.open(job.progress)
            result = ion_engine.iterate(start.tokenizer, texts, **options, **listeners(job))
            return result, before_and_after(start.tokenizer, result.tokenizer, texts, dark)

        result, example = await self.run_job(work)
        if self.current.tokenizer is not current.tokenizer:
            raise IonError("The tokenizer changed while this ran. Try again.")
        tokenizer = self._extended = result.tokenizer
        origin = f"{start.name}, with tokens for {source.name}"
        extended = Current(tokenizer, start.name, len(tokenizer), Explorer(tokenizer), source, result, origin)
        session.adopt(replace(extended, number=0 if start is current else current.number, previous=start))
        lines = Text("\n".join(iteration_lines(result, "a file beside it, once it is saved")), "bold")
        self.show_result(lines, example, _new_tokens(result), "\nPress s to save it, or u to undo.")

    async def _extend(self, options: dict[str, Any]) -> None:
        base, folder, dark = self.required("base"), self.required("output"), self.app.current_theme.dark
        del options["base"], options["output"]
        source = self._source or await self.change_corpus()

        def work(job: Job, force: bool) -> tuple[Extended, Text]:
            texts = source.open(job.progress)
            result = ion_engine.write_extension(base, texts, folder, force=force, **options, **listeners(job))
            made = result.extension
            return result, before_and_after(made.base, made.with_phrases, made.held_out, dark)

        (made, model), example = await self.run_job(work, replaces=None if "resume" in options else folder)
        preferences.add_to_history(folder, base)
        preferences.remember(Path(folder))
        saved = [(float(added), 100 * (1 - tokens / made.tokens_before)) for added, tokens in made.curve]
        chart = Fitted(line_chart, {"": saved}, height=10, title="% of tokens saved, by phrases added")
        self.code = loading.transformers(Path(folder))
        lines = shown.saving_lines(made, options.get("add"))
        lines += shown.model_lines(model) if model else [_NO_MODEL]
        report = _report(model.report) if model and model.report else ()
        ending = Text(f"\nWrote the folder “{visible(folder)}”. To try its tokenizer, press o.")
        self.show_result(Halves(Group(*report, *map(Text, lines), "", example, ending), chart))

    @task
    async def action_run(self) -> None:
        self.use_control("run")
        await (self._iterate() if self._is_own else self._extend(self.options()))

    @task
    async def action_resume(self) -> None:
        if self.fields["tune"].value is None:
            raise IonError("Say how much longer to tune, in “Tune for”.")
        await self._extend(_resuming(self.options()))

    @task
    async def action_check(self) -> None:
        source, base, folder = self._source, self.fields["base"].value, self.required("output")

        def work(job: Job, force: bool) -> ExtensionReport:
            texts = source.open(job.progress) if source else None
            return ion_engine.check_extension(folder, base, texts, **listeners(job))

        self.show_result(*_report(await self.run_job(work, keep=True)))

    def cancelled(self) -> None:
        self.show_result("Cancelled." if self._is_own else self.STOPPED)  # only tuning can go on later

    def heard(self, event: Event) -> None:
        super().heard(event)
        if isinstance(event, Tuning) and event.tokens:
            self.curves.setdefault("", []).append((event.tokens, event.loss))
            self.plot("Loss, by tokens trained on", self.curves)
