"""Adding phrases to a published model's tokenizer, tuning the model, and reporting whether to ship it."""

from __future__ import annotations

from collections.abc import Iterator
from os.path import expanduser
from pathlib import Path
from typing import Any, ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Grid, Horizontal, Vertical
from textual.widgets import Input

from ion_engine.models.tuning.job import check_extension, write_extension
from ion_engine.models.tuning.plan import DEFAULT_WEIGHTS, WEIGHTS, Extended
from ion_engine.models.tuning.report import ExtensionReport
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Job, LayerProgress, SelectionProgress, Tuning
from ion_tui.app import preferences
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.fields import LABELS
from ion_tui.app.screens.model_page import ModelPage
from ion_tui.app.widgets.before_after import before_and_after
from ion_tui.app.widgets.form import (
    Action,
    Choice,
    Field,
    Note,
    NumberInput,
    TextInput,
    Toggle,
    field,
    titled,
)
from ion_tui.app.widgets.paths import PathInput
from ion_tui.display import extension as shown
from ion_tui.display import loading
from ion_tui.display.options import parse_count
from ion_tui.display.source import Source
from ion_tui.display.text import visible

_WITH_A_MODEL = ("write_only", "keep_digits")  # on by default when a model is tuned, and otherwise off
_FOR_TUNING = ("adapt", "prompts")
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
    ABOUT: ClassVar[dict[str, str]] = {
        "base": "A model's name on Hugging Face, its folder, or a tokenizer.json.",
        "change": "Choose the text from which to take phrases.",
        "add": "How many phrases to add.",
        "output": "The folder for the new tokenizer and model.",
        "tune": "How long to tune the model: 20m is 20 minutes. 2M-tokens is an amount of text. "
        "If empty, only the tokenizer is written.",
        "weights": "What to tune. rows: only the new tokens' embeddings. lora: LoRA adapters too. "
        "all: every weight.",
        "write_only": "The model can generate the new phrases, but prompts are encoded as before. "
        "This harms the model least.",
        "keep_digits": "Numbers are split as before, which protects the model's arithmetic.",
        "adapt": "Also trains on what the corpus says. The model gets better at such text, "
        "and worse at other text.",
        "prompts": "The corpus holds only prompts. The model answers them, and is tuned on its answers.",
        "resume": "Goes on tuning the model that is already in the “Write to” folder.",
        "check": "Changes nothing: reports on the model that is already in the “Write to” folder.",
    }

    _chosen: Source | None = None
    _tuning = False

    def body(self) -> ComposeResult:
        with titled(Vertical(id="choices"), "The model to extend"):
            yield field(PathInput(placeholder="HuggingFaceTB/SmolLM2-135M-Instruct, or a folder", id="base"))
            yield Field("Corpus", Note(id="corpus"), Action("Choose…", "change"))
            with Grid():
                yield field(NumberInput(placeholder="2,000", id="add"))
                yield field(PathInput("extended", id="output"))
                yield field(TextInput(placeholder="optional: e.g. 20m", id="tune"))
                yield field(Choice(WEIGHTS, DEFAULT_WEIGHTS, id="weights"))
            with Horizontal(id="switches"):
                for name in (*_WITH_A_MODEL, *_FOR_TUNING):
                    yield Toggle(LABELS[name], id=name)
        yield from self.findings()
        with Horizontal(classes="buttons"):
            yield Note(id="summary")
            yield Action("Check", "check")
            yield Action(LABELS["resume"], "resume")
            yield Action("Extend", "run", primary=True)

    @property
    def _source(self) -> Source | None:
        """Never the built-in sample unasked."""
        return self._chosen or self.session.chosen_source

    def sync(self) -> None:
        self.query_one("#corpus", Note).say(self._source.name if self._source else "none yet")
        self._follow_tuning()

    @on(Input.Changed, "#tune")
    def _follow_tuning(self) -> None:
        tuning = bool(self._typed("tune"))
        for name in ("weights", *_FOR_TUNING):
            self.query_one(f"#{name}").disabled = not tuning
        if tuning != self._tuning:
            self._tuning = tuning
            for name in _WITH_A_MODEL:
                self.query_one(f"#{name}", Toggle).value = tuning

    def _typed(self, name: str) -> str:
        return expanduser(self.query_one(f"#{name}", Input).value.strip())

    def action_change(self, then_run: bool = False) -> None:
        def chosen(source: Source) -> None:
            self._chosen = source
            self.session.sources_read.append(source)
            self.sync()
            if then_run:
                self.call_later(self.action_run)

        self.ask(PickSource("The text from which to take phrases", self._source), chosen)

    def _options(self, resume: bool) -> dict[str, Any]:
        if not self._typed("base") or not self._typed("output"):
            raise IonError("Give the model to extend, and the folder to write.")
        if resume and not self._tuning:
            raise IonError("Say how much longer to tune, in “Tune for”.")
        toggles = {str(toggle.id): toggle.value for toggle in self.query(Toggle) if not toggle.disabled}
        tuning = (
            {"tune": self._typed("tune"), "weights": self.query_one(Choice).value} if self._tuning else {}
        )
        if resume:  # which keeps the folder's phrases
            return (
                tuning | {name: on for name, on in toggles.items() if name in _FOR_TUNING} | {"resume": True}
            )
        add = self.query_one("#add", NumberInput).parsed(parse_count)
        return tuning | toggles | {"add": add, "exclude": self.session.settings.exclude}

    @on(Input.Submitted)
    def _submitted(self) -> None:
        self.action_run()

    def action_resume(self) -> None:
        self.action_run(resume=True)

    def action_run(self, resume: bool = False) -> None:
        try:
            options = self._options(resume)
        except IonError as error:
            self.summary.complain(error)
            return
        source, base, folder, dark = (
            self._source,
            self._typed("base"),
            self._typed("output"),
            self.app.current_theme.dark,
        )
        if source is None:
            self.action_change(then_run=True)
            return

        def work(job: Job, force: bool) -> tuple[Extended, Text]:
            shared: dict[str, Any] = {"force": force, "progress": job.progress, "cancel": job.cancel}
            result = write_extension(base, source.open(job.progress), folder, **options, **shared)
            made = result.extension
            return result, before_and_after(made.base, made.with_phrases, made.held_out, dark)

        def done(outcome: tuple[Extended, Text]) -> None:
            (made, model), example = outcome
            preferences.add_to_history(folder, base)
            preferences.remember(Path(folder))
            saved = [(float(added), 100 * (1 - tokens / made.tokens_before)) for added, tokens in made.curve]
            self.plot("% of tokens saved", "phrases added", {"": saved})

            def parts() -> Iterator[RenderableType]:
                yield from _report(model.report) if model and model.report else ()
                yield from map(Text, shown.saving_lines(made, options.get("add")))
                yield from map(Text, shown.model_lines(model) if model else [_NO_MODEL])
                yield from ("", example, "", Text(loading.transformers(Path(folder)), "dim"))

            self.show_report(parts())
            self.summary.say(f"Wrote the folder “{visible(folder)}”. To try its tokenizer, press o.")

        self.run_job(work, done, replaces=None if resume else folder)

    def action_check(self) -> None:
        source, base, folder = self._source, self._typed("base") or None, self._typed("output")

        def work(job: Job, force: bool) -> ExtensionReport:
            texts = source.open(job.progress) if source else None
            return check_extension(folder, base, texts, progress=job.progress, cancel=job.cancel)

        self.run_job(work, lambda report: self.show_report(_report(report)))

    def heard(self, event: Event) -> None:
        if stage := shown.step_of(event):
            self.show_stage(stage)
        elif isinstance(event, LayerProgress):
            share = (event.layer - 1 + event.fraction) / event.layers
            self.show_stage(("Phrases", share, f"pass {event.layer} of {event.layers}"))
        elif isinstance(event, SelectionProgress):
            share = event.round / max(event.rounds, 1)
            self.show_stage(("Choosing", share, f"round {event.round} of {event.rounds}"))
        else:
            super().heard(event)
        if isinstance(event, Tuning) and event.tokens:
            self.curves.setdefault("", []).append((event.tokens, event.loss))
            self.plot("Loss", "tokens trained on", self.curves)
