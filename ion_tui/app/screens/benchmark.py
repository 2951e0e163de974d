"""ion against baselines on held-out text, with a row for each result; and the open tokenizer's stats."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region
from textual.widgets.option_list import Option

from ion_engine.runtime.events import Event, Job
from ion_tui.app.jobs import listeners
from ion_tui.app.saving import ask_where
from ion_tui.app.screens.job_page import ComparingPage, Parts
from ion_tui.app.widgets.form import Action, Menu, NumberInput
from ion_tui.app.widgets.option_field import OptionField
from ion_tui.display.charts import bar_chart
from ion_tui.display.job_options import BENCHMARK, STATS, changed_options
from ion_tui.display.source import shell_command
from ion_tui.display.tables import Halves
from ion_tui.display.text import elided, visible

if TYPE_CHECKING:
    from ion_engine.evaluation import BenchmarkReport, Stats, TokenizerResult

_PHRASES = 50
_COLUMNS = "{:<20}{:>8}{:>11}{:>8}{:>8}{:>8}{:>8}"
_HEADINGS = _COLUMNS.format("", "size", "tokens", "change", "B/token", "unknown", "exact")
_KINDS = "bpe, superbpe, wordpiece, unigram"
_KEY = "Changes are from ion's tokens at that size. exact: the texts that decode unchanged."
_SPEEDS = (
    "ion runs in its own kernel, and the others in the tokenizers library. "
    "That says little of the methods: tiktoken runs BPE much faster."
)


@dataclass
class Fitted:
    """Parts that are drawn for the width that they get."""

    draw: Callable[[int], Parts]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return self.draw(options.max_width)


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


def _details(report: BenchmarkReport, chosen: TokenizerResult, width: int) -> Parts:
    """The chosen result beside the others of its size, and then by itself."""
    from ion_tui.display.reports import CAVEAT, source_table, sweep_chart, tokens_chart, verdicts

    groups = report.by_size()
    peers = groups[chosen.requested_size]
    yield Text(f"At {chosen.requested_size:,}, on {chosen.measurement.words:,} held-out words", "bold")
    yield verdicts(report, chosen.requested_size)
    yield from (Text(f"* {visible(one.name)}: {', '.join(one.marks)}") for one in peers if one.marks)
    yield from ("", tokens_chart(peers, width=width))
    if chosen.by_source:
        yield from ("", source_table(peers))
    if len(groups) > 1:
        yield from ("", sweep_chart(_listed(report), width=width, height=12))
    charts: dict[str, Mapping[Any, float]] = {
        f"{chosen.name}: token classes": chosen.classes,
        f"{chosen.name}: words per phrase": chosen.phrase_lengths,
        "Building, seconds": {one.name: one.build_seconds or nan for one in peers},
        "Encoding, MB/s (warm)": {one.name: one.encode_mb_per_second for one in peers},
    }
    for title, values in charts.items():
        if values:
            yield from ("", bar_chart(values, width=width, title=title))
    yield Text(f"{_SPEEDS}\n\n{_KEY}\n{CAVEAT}", "dim")


class BenchmarkScreen(ComparingPage):
    NAME = "benchmark"
    FIRST_FOCUS = "#run"
    INTRODUCTION = (
        "Run builds ion and each kind of tokenizer from the same text, at each size, and measures them on "
        "text that they were not built from.\n\nStats measures the tokenizer that is open, and lists "
        "its longest tokens and its best phrases."
    )
    BUTTONS: ClassVar = {"export": "Export…", "stats": "Stats", "run": "Run"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "Run", tooltip="Run the benchmark"),
        Binding("i", "stats", "Stats", tooltip="Measure the open tokenizer"),
        Binding("x", "export", "JSON/CSV", tooltip="Export the results as JSON or CSV"),
    ]

    report: BenchmarkReport | None = None
    _build: object = None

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
        self.query_one("#stats").disabled = session.current is None
        build = session.source, replace(session.settings, max_vocab=10**6)
        if not self.is_new(build, session.test_source, self.has_class("stats") and session.current):
            return
        self.app.jobs.cancel(self.job)
        size, box = session.settings.max_vocab, self.query_one(NumberInput)
        sizes = [part for part in (size // 4, size // 2) if part >= 1000] + [size]
        if build != self._build:
            self._build, box.value = build, " ".join(re.sub("000$", "k", str(size)) for size in sizes)
        self.fields["vocab_size"].disabled = session.settings.take_needed
        test = session.test_source.name if session.test_source else "a tenth that is set aside"
        self.show(None)
        self.clear()
        self.summary.say(
            "" if session.lacks_corpus else f"Trains on {session.source.name}, and tests on {test}."
        )

    def command(self) -> str:
        session = self.session
        if self.has_class("stats") and (source := session.text_to_measure):
            return self.with_tokenizer("stats", STATS, *source.arguments("-c"))
        options = changed_options(session.settings) | self.options() | {"max_vocab": None}
        return (
            ""
            if session.lacks_corpus
            else shell_command("benchmark", BENCHMARK, *self.session.tested(session.source), **options)
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        own = {"export": self.report, "stats": self.session.current}
        return bool(own.get(action, super().check_action(action, parameters)))

    def action_test(self) -> None:
        self.ask_for_test_text("Set a tenth aside")

    def action_run(self) -> None:
        if self.session.lacks_corpus:
            self.action_choose_corpus()
            return
        source, test, settings = self.session.source, self.session.test_source, self.session.settings
        against, sizes = self.required("against"), sorted(set(self.options().get("vocab_size", ())))

        def work(job: Job, force: bool) -> BenchmarkReport:
            from ion_engine.evaluation import benchmark

            texts = source.open(job.progress), test.open(job.progress) if test else None
            return benchmark(*texts, sizes, against=against, settings=settings, **listeners(job))

        def finished(report: BenchmarkReport) -> Parts:
            self.report = report
            self.query_one(Menu).focus(scroll_visible=False)
            return self._chosen()

        if not self.app.jobs.running(self.job):
            self.show(None)
            self.run_job(work, finished)

    def action_stats(self) -> None:
        current, source = self.current, self.session.text_to_measure
        if source is None:
            self.ask_for_test_text("", lambda: self.call_later(self.action_stats))
            return

        def work(job: Job, force: bool) -> Stats:
            from ion_engine.evaluation import stats

            return stats(current.tokenizer, source.open(job.progress), top=_PHRASES, **listeners(job))

        def report(found: Stats) -> Parts:
            from ion_tui.display.stats import phrases_report, stats_report

            seen = ", its own corpus" if source == current.source else ""
            yield Text(f"Measured on {source.name}{seen}", "dim")
            yield Halves(lambda width: stats_report(found, width), lambda _: phrases_report(found))

        if self.has_class("stats") and self.report:  # a second press returns to the benchmark
            self.show(self.report)
        elif not self.app.jobs.running(self.job):
            self._set_view(stats=True)
            self.run_job(work, report)

    def _set_view(self, *, stats: bool) -> None:
        self.set_class(stats, "stats").set_class(not stats and self.report is not None, "listing")
        self.is_new(self._build, self.session.test_source, stats and self.session.current)
        self.query_one("#stats", Action).rename("Results" if stats and self.report else "Stats")
        self.show_command()

    def cancelled(self) -> None:
        self.show_report([self.STOPPED, *self._chosen()])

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
        self._set_view(stats=False)
        if report:
            rows = (_row(one, report.by_size()[one.requested_size][0]) for one in _listed(report))
            self.query_one(Menu).show([Option(_HEADINGS, disabled=True), *rows])
            self._highlighted()

    @on(Menu.OptionHighlighted)
    def _highlighted(self) -> None:
        if self.has_class("listing"):
            self.show_so_far(self._chosen())
            row = self.query_one(Menu).highlighted or 1  # the list does not scroll: the whole result does
            self._outcome.scroll_to_region(Region(0, row - 1, 1, 2), animate=False)

    @on(Menu.OptionSelected)
    def _selected(self) -> None:
        self._report.scroll_visible(top=True, animate=False)

    def _chosen(self) -> Parts:
        if (report := self.report) and self.has_class("listing"):
            chosen = _listed(report)[(self.query_one(Menu).highlighted or 1) - 1]
            yield Fitted(lambda width: _details(report, chosen, width))

    def action_export(self) -> None:
        report = self.report

        def done(path: Path, _: None) -> None:
            self.app.tell(f"Wrote the results to {path}")

        if report is not None and self.is_active:
            title, explanation = "Export the results", "A name that ends in .json or .csv:"
            ask_where(
                self.app, title, explanation, "benchmark.json", lambda path, *_: report.save(path), done
            )
