"""ion against baselines on held-out text, in tables and charts that fill in as results arrive."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ion_engine.runtime.events import Event, Job
from ion_tui.app.jobs import listeners
from ion_tui.app.saving import ask_where
from ion_tui.app.screens.job_page import JobPage, Parts
from ion_tui.app.widgets.form import Action, NumberInput, Toggle
from ion_tui.app.widgets.option_field import OptionField
from ion_tui.display.charts import bar_chart
from ion_tui.display.job_options import BENCHMARK
from ion_tui.display.tables import Halves
from ion_tui.display.text import visible

if TYPE_CHECKING:
    from ion_engine.evaluation import BenchmarkReport

_BASELINES = {"bpe": "BPE", "superbpe": "SuperBPE", "wordpiece": "WordPiece", "unigram": "Unigram"}
_KEY = "Changes are from ion's tokens. exact: the texts that decode unchanged."


def _tables(report: BenchmarkReport) -> Parts:
    """The largest size is first, since that is the one asked for."""
    from ion_tui.display.reports import CAVEAT, source_table, verdicts

    for size, results in reversed(report.by_size().items()):
        yield from (Text(f"A vocabulary of {size:,}", "bold"), source_table(results), verdicts(report, size))
        yield from (Text(f"* {visible(one.name)}: {', '.join(one.marks)}") for one in results if one.marks)
        yield ""
    yield Text(f"{_KEY}\n{CAVEAT}\n", "dim")


def _charts(report: BenchmarkReport, width: int) -> Parts:
    from ion_tui.display.reports import sweep_chart, tokens_chart

    groups = report.by_size()
    if len(groups) > 1:
        yield from (sweep_chart(report.results, width=width, height=13), "")
    for size, results in reversed(groups.items()):
        yield from (Text(f"At {size:,}", "dim"), tokens_chart(results, width=width), "")
    largest = groups[max(groups)]
    charts: dict[str, Mapping[Any, float]] = {
        "Encoding, MB/s (warm)": {one.name: one.encode_mb_per_second for one in largest},
        "Building, seconds": {one.name: one.build_seconds or nan for one in largest},
    }
    for one in largest:
        charts[f"{one.name}: token classes"] = one.classes
        charts[f"{one.name}: words per phrase"] = one.phrase_lengths
    for title, values in charts.items():
        if values:
            yield from (bar_chart(values, width=width, title=title), "")


class BenchmarkScreen(JobPage):
    NAME = "benchmark"
    FIRST_FOCUS = "#run"
    NEEDS_CORPUS = True
    INTRODUCTION = (
        "Run builds ion and each ticked kind of tokenizer from the same text, at each size. "
        "It then measures them on text that they were not built from, in tables and charts."
    )
    BUTTONS: ClassVar = {"export": "Export…", "run": "Run"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "Run", tooltip="Run the benchmark"),
        Binding("x", "export", "JSON/CSV", tooltip="Export the results as JSON or CSV"),
    ]

    report: BenchmarkReport | None = None
    _build: object = None

    def form(self) -> ComposeResult:
        toggles = (Toggle(title, "bpe" in name, id=name) for name, title in _BASELINES.items())
        yield OptionField(BENCHMARK["vocab_size"], *toggles)
        others = BENCHMARK["against"].but(
            label="Also", default=None, example="others: old.json, openai-community/gpt2"
        )
        yield OptionField(others, Action("Test on…", "test"))

    def sync(self) -> None:
        session = self.session
        build = session.source, replace(session.settings, max_vocab=10**6)
        if not self.is_new(build, session.test_source):
            return
        self.app.jobs.cancel(self.job)
        size, box = session.settings.max_vocab, self.query_one(NumberInput)
        sizes = [part for part in (size // 4, size // 2) if part >= 1000] + [size]
        if build != self._build:
            self._build, box.value = build, " ".join(re.sub("000$", "k", str(size)) for size in sizes)
        box.disabled = session.settings.take_needed
        test = session.test_source.name if session.test_source else "a tenth that is set aside"
        self.show(None)
        self.clear()
        self.summary.say(f"Trains on {session.source.name}, and tests on {test}.")

    def action_test(self) -> None:
        self.ask_for_test_text("Set a tenth aside")

    def action_run(self) -> None:
        source, test, settings = self.session.source, self.session.test_source, self.session.settings
        against = [name for name in _BASELINES if self.query_one(f"#{name}", Toggle).value]
        against += self.fields["against"].value or ()
        sizes = [] if settings.take_needed else sorted(set(self.fields["vocab_size"].value or ()))

        def work(job: Job, force: bool) -> BenchmarkReport:
            from ion_engine.evaluation import benchmark

            texts = source.open(job.progress), test.open(job.progress) if test else None
            return benchmark(*texts, sizes, against=against, settings=settings, **listeners(job))

        def finished(report: BenchmarkReport) -> Parts:
            self.report = report
            words = report.results[0].measurement.words
            return Text(
                f"Measured on {words:,} held-out words of {(test or source).name}", "dim"
            ), *self._parts()

        self.run_job(work, finished)

    def started(self) -> None:
        super().started()
        self.show(None)

    def cancelled(self) -> None:
        self.show_report([self.STOPPED, *self._parts()])

    def heard(self, event: Event) -> None:
        from ion_engine.evaluation import BenchmarkReport, Measured

        super().heard(event)
        if isinstance(event, Measured):
            earlier = self.report.results if self.report else ()
            self.show(BenchmarkReport((*earlier, event.result), self.session.settings))

    def show(self, report: BenchmarkReport | None) -> None:
        """The results so far."""
        self.report = report
        self.query_one("#export").disabled = report is None
        self.show_so_far(self._parts())

    def _parts(self) -> Parts:
        if report := self.report:
            yield Halves(lambda _: _tables(report), lambda width: _charts(report, width))

    def action_export(self) -> None:
        report = self.report

        def done(path: Path, _: None) -> None:
            self.app.tell(f"Wrote the results to {path}")

        if report is not None and self.is_active:
            title, explanation = "Export the results", "A name that ends in .json or .csv:"
            ask_where(
                self.app, title, explanation, "benchmark.json", lambda path, *_: report.save(path), done
            )
