"""Training the same small model with each tokenizer, with its bits per byte drawn as it learns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from os.path import expanduser
from typing import Any, ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Grid, Horizontal, Vertical
from textual.widgets import Input

import ion_engine
from ion_engine.building.settings import Settings
from ion_engine.models.trials.budget import DEFAULT_FLOPS, DEFAULT_SEEDS, scientific
from ion_engine.models.trials.results import Learning, TrialReport
from ion_engine.models.tuning.budget import parse_seconds
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Job
from ion_tui.app.screens.model_page import ModelPage
from ion_tui.app.widgets.form import Action, Choice, Field, Note, NumberInput, TextInput, field, titled
from ion_tui.app.widgets.paths import PathInput
from ion_tui.display.charts import COLOURS
from ion_tui.display.options import parse_count, parse_names
from ion_tui.display.source import Source
from ion_tui.display.text import visible
from ion_tui.display.trial import method, parse_flops, step_of, trial_tables, verdict, worth

_NUMBERS: dict[str, Callable[[str], float]] = {
    "time": parse_seconds,
    "flops": parse_flops,
    "seeds": parse_count,
    "max_vocab": parse_count,
}
_NOT_PASSED_ON = ("max_vocab", "take_needed", "chat_template", "excluded")
_WARM_UP = 0.1  # the share of training that is left off the chart later, as it would dwarf the differences


def _changed(settings: Settings) -> dict[str, Any]:
    default, names = Settings(), (one.name for one in fields(Settings) if one.name not in _NOT_PASSED_ON)
    return {
        name: getattr(settings, name) for name in names if getattr(settings, name) != getattr(default, name)
    }


class TrialScreen(ModelPage):
    NAME = "trial"
    NEEDS_CORPUS = True
    FIRST_FOCUS = "#run"
    INTRODUCTION = (
        "Trains the same small language model with each tokenizer, for the same compute, and scores "
        "each on text that it has not seen.\n\nFewer bits per byte means a better model."
    )
    WITHOUT_TORCH = "For now, Benchmark (7) compares tokenizers without training a model."
    ABOUT: ClassVar[dict[str, str]] = {
        "against": "The tokenizers to compare with, separated by commas: bpe, superbpe, a file, "
        "or a Hugging Face name.",
        "tokenizer": "new: build one for the trial, with your settings. current: use the one that is open, "
        "and score on text that it was not built from.",
        "max_vocab": "The size of the tokenizers that the trial builds. If empty, it suits the small model.",
        "time": "About how long the whole trial may take: 10m is 10 minutes. Give this or FLOPs.",
        "flops": "The compute for training each model. Give this or a time.",
        "seeds": "How many models to train with each tokenizer, to tell a real difference from chance.",
        "output": "A folder in which to keep the trained models.",
        "test": "Choose other text to score the models on. By default, part of the corpus is set aside.",
    }

    def body(self) -> ComposeResult:
        with titled(Vertical(id="choices"), ""):
            yield field(TextInput("bpe", id="against"))
            with Grid():
                yield field(Choice(("new", "current"), id="tokenizer"))
                yield field(NumberInput(placeholder="automatic", id="max_vocab"))
                yield field(NumberInput(placeholder="such as 10m", id="time"))
                yield field(NumberInput(placeholder=scientific(DEFAULT_FLOPS), id="flops"))
                yield field(NumberInput(placeholder=str(DEFAULT_SEEDS), id="seeds"))
                yield Field("Keep models in", PathInput(placeholder="optional folder", id="output"))
        yield from self.findings()
        with Horizontal(classes="buttons"):
            yield Note(id="summary")
            yield Action("Score on…", "test")
            yield Action("Run the trial", "run", primary=True)

    @property
    def _source(self) -> Source:
        return self.session.source if self.query_one(Choice).value == "new" else self.session.corpus

    @on(Choice.Changed)
    def sync(self) -> None:
        test = self.session.test_source
        title = f"A trial on {self._source.name}" + (f", scored on {test.name}" if test else "")
        self.query_one("#choices").border_title = Text(title)

    def action_test(self) -> None:
        self.ask_for_test_text("Set some of the corpus aside")

    @on(Input.Submitted)
    def action_run(self) -> None:
        session = self.session
        source, test = self._source, session.test_source
        try:
            typed = {
                name: self.query_one(f"#{name}", TextInput).parsed(parse) for name, parse in _NUMBERS.items()
            }
            options: dict[str, Any] = {name: value for name, value in typed.items() if value is not None}
            if self.query_one(Choice).value == "new":
                options |= _changed(session.settings)
            elif session.current is None:
                raise IonError("There is no tokenizer yet: build or open one, or choose “new”.")
            elif test is None:
                raise IonError(
                    "The open tokenizer may have seen the corpus: choose “new”, or text to “Score on…”."
                )
            else:
                options["tokenizer"] = session.current.tokenizer
        except IonError as error:
            self.summary.complain(error)
            return
        options["against"] = parse_names(self.query_one("#against", Input).value)
        options["output"] = expanduser(self.query_one("#output", Input).value.strip()) or None

        def work(job: Job, force: bool) -> TrialReport:
            texts = source.open(job.progress), test.open(job.progress) if test else None
            return ion_engine.trial(*texts, force=force, progress=job.progress, cancel=job.cancel, **options)

        self.run_job(work, self._show, replaces=options["output"])

    def heard(self, event: Event) -> None:
        if stage := step_of(event):
            self.show_stage(stage)
        else:
            super().heard(event)
        if isinstance(event, Learning):
            now = 100 * event.fraction  # a tokenizer's line starts again with each seed
            earlier = [point for point in self.curves.get(event.name, ()) if point[0] < now]
            self.curves[event.name] = [*earlier, (now, event.bits_per_byte)]
            self._plot()

    def _plot(self) -> None:
        start = 100 * _WARM_UP * any(points[-1][0] > 200 * _WARM_UP for points in self.curves.values())
        curves = {  # one point for each whole percent, since the axis is labelled with the points' own values
            name: list({float(round(done)): bits for done, bits in points if done >= start}.items())
            for name, points in self.curves.items()
        }
        self.plot("Training bits per byte", "% of training done", curves)

    def _show(self, report: TrialReport) -> None:
        self.curves = {
            result.name: [(100 * flops / result.flops, bits) for flops, bits in result.curve]
            for result in report.results
        }
        self._plot()
        colour = {"better": COLOURS[0], "worse": COLOURS[4]}.get(report.verdict, "")
        notes = (Text(visible(note), COLOURS[2]) for note in report.notes)
        self.show_report(
            [
                Text(verdict(report), f"bold {colour}"),
                *worth(report),
                "",
                *trial_tables(report),
                Text(method(report), "dim"),
                *notes,
            ]
        )
