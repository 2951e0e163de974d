"""ion against baselines on held-out text, with a row for each result; and the open tokenizer's stats."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from math import nan
from typing import TYPE_CHECKING, Any, ClassVar

from rich.console import Group
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region
from textual.widgets.option_list import Option

from ion_engine import evaluation
from ion_engine.runtime.events import Event, Job
from ion_tui.app.jobs import listeners, task
from ion_tui.app.saving import ask_where
from ion_tui.app.screens.job_page import ComparingPage, Parts
from ion_tui.app.widgets.form import Action, Menu
from ion_tui.app.widgets.option_field import OptionField
from ion_tui.display.charts import bar_chart
from ion_tui.display.job_options import BENCHMARK, STATS, changed_options
from ion_tui.display.source import shell_command
from ion_tui.display.tables import Fitted, Halves
from ion_tui.display.text import elided, visible

if TYPE_CHECKING:
    from ion_engine.evaluation import BenchmarkReport, TokenizerResult

_PHRASES = 50
_COLUMNS = "{:<20}{:>8}{:>11}{:>8}{:>8}{:>8}{:>8}"
_HEADINGS = _COLUMNS.format("", "size", "tokens", "change", "B/token", "unknown", "exact")
_KINDS = "bpe, superbpe, wordpiece, unigram"
_KEY = "Changes are from ion's tokens at that size. exact: the texts that decode unchanged."
_SPEEDS = (
    "ion runs in its own kernel, and the others in the tokenizers library. "
    "That says little of the methods: tiktoken runs BPE much faster."
)


def _listed(report: BenchmarkReport) -> list[TokenizerResult]:
    """The largest size is first, since that is the one asked for. A ready-made tokenizer stands once."""
    results: dict[tuple[str, int], TokenizerResult] = {}
    for group in reversed(report.by_size().values()):
        for one in group:
            results.setdefault((one.name, one.vocab_size), one)
    return list(results.values())


def _row(result: TokenizerResult, ion: TokenizerResult) -> Content:
    from ion_tui.display.reports import percent

    measured = result.measurement
    cells = (
        elided(visible(result.name), 18) + "*" * bool(result.marks),
        f"{result.vocab_size:,}",
        f"{measured.tokens:,}",
        "" if result is ion else f"{result.token_change(ion):+.1%}",
        f"{measured.bytes_per_token:.2f}",
        percent(measured.unknown_share),
        percent(measured.round_trip_rate),
    )
    return Content.styled(_COLUMNS.format(*cells), "bold" * (result is ion))


def _details(report: BenchmarkReport, chosen: TokenizerResult) -> Parts:
    """The chosen result beside the others of its size, and then by itself."""
    from ion_tui.display.reports import CAVEAT, source_table, sweep_chart, tokens_chart, verdicts

    groups = report.by_size()
    peers = groups[chosen.requested_size]
    yield Text(f"At {chosen.requested_size:,}, on {chosen.measurement.words:,} held-out words", "bold")
    yield verdicts(report, chosen.requested_size)
    yield from (Text(f"* {visible(one.name)}: {', '.join(one.marks)}") for one in peers if one.marks)
    yield from ("", tokens_chart(peers))
    if chosen.by_source:
        yield from ("", source_table(peers))
    if len(groups) > 1:
        yield from ("", sweep_chart(_listed(report), height=12))
    charts: dict[str, Mapping[Any, float]] = {
        f"{chosen.name}: token classes": chosen.classes,
        f"{chosen.name}: words per phrase": chosen.phrase_lengths,
        "Building, seconds": {one.name: one.build_seconds or nan for one in peers},
        "Encoding, MB/s (warm)": {one.name: one.encode_mb_per_second for one in peers},
    }
    for title, values in charts.items():
        if values:
            yield from ("", Fitted(bar_chart, values, title=title))
    yield Text(f"{_SPEEDS}\n\n{_KEY}\n{CAVEAT}", "dim")


class BenchmarkScreen(ComparingPage):
    FIRST_FOCUS = "#run"
    INTRODUCTION = (
        "Run builds ion and each kind of tokenizer from the same text, at each size, and measures them on "
        "text that they were not built from.\n\nStats measures the tokenizer that is open, and lists "
        "its longest tokens and its best phrases."
    )
    BUTTONS: ClassVar = {"export": "Export…", "stats": "Stats", "run": "Run"}
    BINDINGS: ClassVar = [
        Binding("r", "run", "Run", tooltip="Run the benchmark"),
        Binding("i", "stats", "Stats", tooltip="Measure the open tokenizer"),
        Binding("x", "export", "JSON/CSV", tooltip="Export the results as JSON or CSV"),
    ]

    report: BenchmarkReport | None = None
    _build: object = None
    _described: object = None

    def form(self) -> ComposeResult:
        yield OptionField(BENCHMARK["vocab_size"], Action("Test on…", "test"))
        yield OptionField(
            BENCHMARK["against"].but(help=f"Separated by commas: {_KINDS}, a file or a Hub name.")
        )

    def on_mount(self) -> None:
        self._outcome.mount(Menu(id="results"), before=self._report)

    def sync(self) -> None:
        super().sync()
        session = self.session
        build = session.source, replace(session.settings, max_vocab=10**6)
        if self._described not in (None, session.current):  # stats go with their tokenizer
            self._described = None
            self._highlighted()
        if not self.is_new(build, session.test_source):
            return
        size = session.settings.max_vocab
        sizes = [part for part in (size // 4, size // 2) if part >= 1000] + [size]
        if build != self._build:
            self._build = build
            self.fields["vocab_size"].show(" ".join(re.sub("000$", "k", str(size)) for size in sizes))
        self.fields["vocab_size"].disabled = session.settings.take_needed
        self.jobs.cancel(self.page_name)
        self.show(None)
        self.clear()
        test = session.test_source.name if session.test_source else "a tenth that is set aside"
        self.summary.say(f"Trains on {session.source.name}, and tests on {test}." if session.corpus else "")

    def command(self) -> str:
        session = self.session
        if self.control == "stats" and (source := session.test_source or session.corpus):
            return self.with_tokenizer("stats", STATS, *source.arguments("-c"))
        options = changed_options(session.settings) | self.options() | {"max_vocab": None}
        return (
            shell_command("benchmark", BENCHMARK, *session.tested(session.source), **options)
            if session.corpus
            else ""
        )

    @task
    async def action_test(self) -> None:
        await self.choose_test_text("Set a tenth aside")

    @task
    async def action_run(self) -> None:
        if not self.session.corpus:
            await self.choose_corpus()
        source, test, settings = self.session.source, self.session.test_source, self.session.settings
        against, sizes = self.required("against"), sorted(set(self.options().get("vocab_size", ())))

        def work(job: Job, force: bool) -> BenchmarkReport:
            texts = source.open(job.progress), test.open(job.progress) if test else None
            return evaluation.benchmark(*texts, sizes, against=against, settings=settings, **listeners(job))

        if not self.busy:
            self.show(None)
            self.report = await self.run_job(work)
            self.query_one(Menu).focus(scroll_visible=False)
            self.show_result(*self._chosen())

    def may_stats(self) -> object:
        return self.session.current

    @task
    async def action_stats(self) -> None:
        """The stats take the place of a result's details, until a result is chosen again."""
        current = self._described = self.current
        source = self.session.test_source or self.session.corpus or await self.choose_test_text("")

        def work(job: Job, force: bool) -> Halves:
            from ion_tui.display.stats import phrases_report, stats_report

            found = evaluation.stats(
                current.tokenizer, source.open(job.progress), top=_PHRASES, **listeners(job)
            )
            return Halves(Group(*stats_report(found)), Group(*phrases_report(found)))

        self.use_control("stats")
        seen = ", its own corpus" if source == current.source else ""
        self.show_result(Text(f"Measured on {source.name}{seen}", "dim"), await self.run_job(work))
        self._report.scroll_visible(top=True, animate=False)

    def cancelled(self) -> None:
        self.show_result(self.STOPPED, *self._chosen())

    def heard(self, event: Event) -> None:
        super().heard(event)
        if isinstance(event, evaluation.Measured):
            earlier = self.report.results if self.report else ()
            self.show(evaluation.BenchmarkReport((*earlier, event.result), self.session.settings))

    def show(self, report: BenchmarkReport | None) -> None:
        """The results so far."""
        self.report = report
        self.set_class(report is not None, "listing").use_control("run")
        if report:
            rows = (_row(one, report.by_size()[one.requested_size][0]) for one in _listed(report))
            self.query_one(Menu).show([Option(_HEADINGS, disabled=True), *rows])
            self._highlighted()

    @on(Menu.OptionHighlighted)
    def _highlighted(self) -> None:
        self.use_control("run")
        self.show_so_far(*self._chosen())
        row = self.query_one(Menu).highlighted or 1  # the list does not scroll: the whole result does
        self._outcome.scroll_to_region(Region(0, row - 1, 1, 2), animate=False)

    @on(Menu.OptionSelected)
    def _selected(self) -> None:
        self._highlighted()
        self._report.scroll_visible(top=True, animate=False)

    def _chosen(self) -> Parts:
        if report := self.report:
            yield from _details(report, _listed(report)[(self.query_one(Menu).highlighted or 1) - 1])
        else:
            yield self.introduction()

    def may_export(self) -> object:
        return self.report

    @task
    async def action_export(self) -> None:
        if report := self.report:
            title, explanation = "Export the results", "A name that ends in .json or .csv:"
            path, _ = await ask_where(
                self.app, title, explanation, "benchmark.json", lambda path, *_: report.save(path)
            )
            self.app.tell(f"Wrote the results to {path}")
