"""Training the same small model with each tokenizer, with its bits per byte drawn as it learns."""

from __future__ import annotations

from typing import Any, ClassVar

from rich.console import Group
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Grid

import ion_engine
from ion_engine.models.trials.results import Learning, TrialReport
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Job
from ion_tui.app.jobs import listeners, task
from ion_tui.app.screens.job_page import ComparingPage
from ion_tui.app.screens.model_page import ModelPage
from ion_tui.app.widgets.form import Choice
from ion_tui.app.widgets.option_field import OptionField, fields
from ion_tui.display.job_options import TRIAL, changed_options
from ion_tui.display.kinds import choice
from ion_tui.display.options import Option
from ion_tui.display.source import Source, shell_command
from ion_tui.display.tables import Halves
from ion_tui.display.trial import conclusion, small_print, trial_chart, trial_tables

_TOKENIZER = Option(
    "tokenizer",
    "ion's tokenizer",
    "new: build one for the trial, with your settings. current: use the one that is open, "
    "and score on text that it was not built from.",
    choice("new", "current"),
    "new",
)
_WARM_UP = 10  # the percent of training that is left off the chart later, as it would dwarf the differences


class TrialScreen(ModelPage, ComparingPage):
    NEEDS_CORPUS = True
    FIRST_FOCUS = "#run"
    INTRODUCTION = (
        "Trains the same small language model with each tokenizer, for the same compute, and scores "
        "each on text that it has not seen.\n\nFewer bits per byte means a better model."
    )
    WITHOUT_TORCH = "For now, the Benchmark page compares tokenizers without training a model."
    BUTTONS: ClassVar = {"test": "Score on…", "run": "Run the trial"}
    ABOUT: ClassVar = {"test": "Choose other text to score on. By default, part of the corpus is set aside."}

    def form(self) -> ComposeResult:
        yield OptionField(TRIAL["against"])
        yield Grid(OptionField(_TOKENIZER), *fields(TRIAL, "max_vocab", "time", "flops", "seeds", "output"))

    @property
    def _source(self) -> Source:
        return (self.query_one(Choice).value == "current" and self.session.corpus) or self.session.source

    @on(Choice.Changed)
    def sync(self) -> None:
        super().sync()
        test = self.session.test_source
        title = f"A trial on {self._source.name}" + (f", scored on {test.name}" if test else "")
        self.query_one("#choices").border_title = Text(title)

    @task
    async def action_test(self) -> None:
        await self.choose_test_text("Set some of the corpus aside")

    def options(self) -> dict[str, Any]:
        options = super().options()
        if options.pop("tokenizer") == "new":
            built = changed_options(self.session.settings)
            return {name: built[name] for name in built if name not in ("max_vocab", "take_needed")} | options
        if self.session.current is None:
            raise IonError("There is no tokenizer yet: build or open one, or choose “new”.")
        if self.session.test_source is None:
            raise IonError(
                "The open tokenizer may have seen the corpus: choose “new”, or text to “Score on…”."
            )
        return options | {"tokenizer": self.current.tokenizer}

    def command(self) -> str:
        options = self.options()
        spell = shell_command if options.pop("tokenizer", None) is None else self.with_tokenizer
        return spell("trial", TRIAL, *self.session.tested(self._source), **options)

    @task
    async def action_run(self) -> None:
        source, test, options = self._source, self.session.test_source, self.options()

        def work(job: Job, force: bool) -> TrialReport:
            texts, held_out = source.open(job.progress), test.open(job.progress) if test else None
            return ion_engine.trial(texts, held_out, force=force, **options, **listeners(job))

        report = await self.run_job(work, replaces=options.get("output"))
        tables = Halves(Group(*trial_tables(report)), trial_chart(report))
        self.show_result(*conclusion(report), "", tables, *small_print(report))

    def heard(self, event: Event) -> None:
        super().heard(event)
        if isinstance(event, Learning):
            # One point for each whole percent, since the axis is labelled with the points' own values.
            now = float(round(100 * event.fraction))
            earlier = [point for point in self.curves.get(event.name, ()) if point[0] < now]  # of this seed
            self.curves[event.name] = [*earlier, (now, event.bits_per_byte)]
            start = _WARM_UP if any(points[-1][0] > 2 * _WARM_UP for points in self.curves.values()) else 0
            shown = {
                name: [point for point in points if point[0] >= start] for name, points in self.curves.items()
            }
            self.plot("Training bits per byte, by % of training done", shown)
