"""The current tokenizer, measured on any corpus."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from ion_engine.runtime.events import Job
from ion_tui.app.jobs import listeners
from ion_tui.app.screens.job_page import JobPage, Parts
from ion_tui.display.tables import Halves

if TYPE_CHECKING:
    from ion_engine.evaluation import Stats

_PHRASES = 50


class StatsScreen(JobPage):
    NAME = "stats"
    NEEDS_TOKENIZER = True
    FIRST_FOCUS = "#run"
    INTRODUCTION = "Run measures your tokenizer on a text."
    BUTTONS: ClassVar = {"text": "Choose the text…", "run": "Run"}
    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "run", "Run", tooltip="Measure on this text")]

    def sync(self) -> None:
        source = self.session.text_to_measure
        if self.is_new(self.current.tokenizer, source):
            self.app.jobs.cancel(self.job)
            self.clear()
            self.summary.say(f"Text: {source.name}" if source else "")

    def action_text(self) -> None:
        self.ask_for_test_text("Use the training corpus", lambda: self.call_later(self.action_run))

    def action_run(self) -> None:
        current, source = self.current, self.session.text_to_measure
        if source is None:
            self.action_text()
            return

        def work(job: Job, force: bool) -> Stats:
            from ion_engine.evaluation import stats

            return stats(current.tokenizer, source.open(job.progress), top=_PHRASES, **listeners(job))

        def report(found: Stats) -> Parts:
            from ion_tui.display.stats import phrases_report, stats_report

            seen = ", its own corpus" if source == current.source else ""
            yield Text(f"Measured on {source.name}{seen}", "dim")
            yield Halves(lambda width: stats_report(found, width), lambda _: phrases_report(found))

        self.run_job(work, report)
