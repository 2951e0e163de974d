"""Adding phrases to a published model's tokenizer, tuning the model, and reporting whether to ship it."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Grid, Horizontal
from textual.widgets import Input

from ion_engine.models.tuning.job import check_extension, write_extension
from ion_engine.models.tuning.plan import Extended
from ion_engine.models.tuning.report import ExtensionReport
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Job, Tuning
from ion_tui.app import preferences
from ion_tui.app.jobs import listeners
from ion_tui.app.screens.job_page import Parts
from ion_tui.app.screens.model_page import ModelPage
from ion_tui.app.widgets.before_after import before_and_after
from ion_tui.app.widgets.form import Note
from ion_tui.app.widgets.option_field import OptionField, fields
from ion_tui.display import extension as shown
from ion_tui.display import loading
from ion_tui.display.job_options import EXTEND
from ion_tui.display.kinds import PATH
from ion_tui.display.options import Option
from ion_tui.display.source import Source
from ion_tui.display.text import visible

_WITH_A_MODEL = ("write_only", "keep_digits")  # on by default when a model is tuned, and otherwise off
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


class ExtendScreen(ModelPage):
    NAME = "extend"
    FIRST_FOCUS = "#base"
    INTRODUCTION = (
        "Adds your corpus's commonest phrases to a model that already exists, so that it needs fewer "
        "tokens. Then tunes the model to use them, and reports whether it is still as good as before."
    )
    WITHOUT_TORCH = "For now, this page can write the tokenizer alone: leave “Tune for” empty."
    FORM_TITLE = "The model to extend"
    BUTTONS: ClassVar = {"check": "Check", "resume": "Tune more", "run": "Extend"}
    ABOUT: ClassVar = {
        "change": "Choose the text from which to take phrases.",
        "resume": "Goes on tuning the model that is already in the “Write to” folder.",
        "check": "Changes nothing: reports on the model that is already in the “Write to” folder.",
    }

    def form(self) -> ComposeResult:
        yield OptionField(_BASE)
        yield self.corpus_field()
        yield Grid(*fields(EXTEND, "add", "output", "tune", "weights"))
        yield Horizontal(*fields(EXTEND, *_WITH_A_MODEL, "adapt", "prompts"), id="switches")

    @property
    def _source(self) -> Source | None:
        """Never the built-in sample unasked."""
        return self.chosen_source or self.session.chosen_source

    @on(Input.Changed, "#tune")
    def sync(self) -> None:
        self.query_one("#corpus", Note).say(self._source.name if self._source else "none yet")
        if self.is_new(tuning := self.fields["tune"].value is not None):
            for name in _FOR_TUNING:
                self.fields[name].disabled = not tuning
            for name in _WITH_A_MODEL:
                self.fields[name].show(tuning)

    def action_resume(self) -> None:
        if self.fields["tune"].value is None:
            raise IonError("Say how much longer to tune, in “Tune for”.")
        self.action_run(resume=True)

    def action_run(self, resume: bool = False) -> None:
        base, folder, source = self.required("base"), self.required("output"), self._source
        # Resuming keeps the folder's phrases.
        passed = ("tune", *_FOR_TUNING) if resume else ("tune", *_FOR_TUNING, "add", *_WITH_A_MODEL)
        options = {name: value for name, value in self.options().items() if name in passed}
        options |= {"resume": True} if resume else {"exclude": self.session.settings.exclude}
        dark = self.app.current_theme.dark
        if source is None:
            self.action_change(then_run=True)
            return

        def work(job: Job, force: bool) -> tuple[Extended, Text]:
            result = write_extension(
                base, source.open(job.progress), folder, force=force, **options, **listeners(job)
            )
            made = result.extension
            return result, before_and_after(made.base, made.with_phrases, made.held_out, dark)

        def report(outcome: tuple[Extended, Text]) -> Parts:
            (made, model), example = outcome
            preferences.add_to_history(folder, base)
            preferences.remember(Path(folder))
            saved = [(float(added), 100 * (1 - tokens / made.tokens_before)) for added, tokens in made.curve]
            self.plot("% of tokens saved", "phrases added", {"": saved})
            self.code = loading.transformers(Path(folder))
            yield from _report(model.report) if model and model.report else ()
            yield from map(Text, shown.saving_lines(made, options.get("add")))
            yield from map(Text, shown.model_lines(model) if model else [_NO_MODEL])
            yield from (
                "",
                example,
                "",
                Text(f"Wrote the folder “{visible(folder)}”. To try its tokenizer, press o."),
            )

        self.run_job(work, report, replaces=None if resume else folder)

    def action_check(self) -> None:
        source, base, folder = self._source, self.fields["base"].value, self.required("output")

        def work(job: Job, force: bool) -> ExtensionReport:
            return check_extension(
                folder, base, source.open(job.progress) if source else None, **listeners(job)
            )

        self.run_job(work, _report)

    def heard(self, event: Event) -> None:
        super().heard(event)
        if isinstance(event, Tuning) and event.tokens:
            self.curves.setdefault("", []).append((event.tokens, event.loss))
            self.plot("Loss", "tokens trained on", self.curves)
