"""ion against baselines on held-out text, in a table and charts that fill in as results arrive."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import DataTable

from ion_engine.runtime.events import Event, Job
from ion_tui.app.jobs import listeners
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.saving import ask_where
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.chart import Chart
from ion_tui.app.widgets.form import Action, Note, NumberInput, Toggle, titled
from ion_tui.app.widgets.option_field import OptionField
from ion_tui.display.charts import COLOURS, bar_chart
from ion_tui.display.job_options import BENCHMARK
from ion_tui.display.text import elided, visible

if TYPE_CHECKING:
    from ion_engine.evaluation import BenchmarkReport, TokenizerResult

_BASELINES = {"bpe": "BPE", "superbpe": "SuperBPE", "wordpiece": "WordPiece", "unigram": "Unigram"}
_CHARTS = (
    {"words": "Tokens per word", "encode": "Encoding, MB/s (warm)"},
    {"sweep": "Bytes per token, by size"},
    {"classes": "Token classes", "lengths": "Words per phrase"},
    {"build": "Building, seconds"},
)
_COLUMNS = ("Vocabulary", "Tokens per word", "Unknown share", "Exact round trips", "Bytes per token")
_KEY = "Unk: unknown tokens. Exact: texts that decode unchanged. B/tok: bytes per token."
_NAME_WIDTH = 20
_LONG_PHRASE = 6


class BenchmarkScreen(Page):
    NAME = "benchmark"
    BUTTONS: ClassVar = {"export": "Export…", "run": "Run"}
    FIRST_FOCUS = "#run"
    NEEDS_CORPUS = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "Run", tooltip="Run the benchmark"),
        Binding("x", "export", "JSON/CSV", tooltip="Export the results as JSON or CSV"),
        *FORM_KEYS,
    ]

    report: BenchmarkReport | None = None
    _build: object = None

    def body(self) -> ComposeResult:
        toggles = (Toggle(title, "bpe" in name, id=name) for name, title in _BASELINES.items())
        yield OptionField(BENCHMARK["vocab_size"], *toggles, classes="options")
        others = BENCHMARK["against"].but(
            label="Also", default=None, example="other tokenizers: old.json, openai-community/gpt2"
        )
        yield OptionField(others, Action("Test on…", "test"), classes="ready")
        with Horizontal(id="results"):
            with titled(Vertical(id="table"), "Results on held-out text"):
                yield DataTable(cursor_type="row", cursor_foreground_priority="css")
                with VerticalScroll(id="notes"):
                    yield Note(id="verdicts")
            with titled(VerticalScroll(id="charts"), "Charts"):
                for row in _CHARTS:
                    with Horizontal():
                        for name, title in row.items():
                            chart = Chart(id=name)
                            chart.border_title = title
                            yield chart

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
        self.summary.say(f"Trains on {session.source.name}, and tests on {test}.")
        self.show(None)

    def action_test(self) -> None:
        self.ask_for_test_text("Set a tenth aside")

    def action_run(self) -> None:
        source, test, settings = self.session.source, self.session.test_source, self.session.settings
        against = [name for name in _BASELINES if self.query_one(f"#{name}", Toggle).value]
        against += self.fields["against"].value or ()
        sizes = [] if settings.take_needed else sorted(set(self.fields["vocab_size"].value or ()))

        def work(job: Job) -> BenchmarkReport:
            from ion_engine.evaluation import benchmark

            texts = source.open(job.progress), test.open(job.progress) if test else None
            return benchmark(*texts, sizes, against=against, settings=settings, **listeners(job))

        def done(report: BenchmarkReport) -> None:
            self.show(report)
            self.summary.say(
                f"Measured on {report.results[0].measurement.words:,} words of {(test or source).name}."
            )

        self.show(None)
        self.start(work, done, f"Reading {source.name}")

    def heard(self, event: Event) -> None:
        from ion_engine.evaluation import BenchmarkReport, Measured

        super().heard(event)
        if isinstance(event, Measured):
            earlier = self.report.results if self.report else ()
            self.show(BenchmarkReport((*earlier, event.result), self.session.settings))

    def show(self, report: BenchmarkReport | None) -> None:
        self.report, table = report, self.query_one(DataTable)
        row = table.cursor_row if report else 0
        table.clear(columns=True)
        self.query_one("#export").disabled = report is None
        table.display = self.query_one("#charts").display = report is not None
        if report is None:
            self.query_one("#verdicts", Note).say(
                "Run builds ion and each ticked kind of tokenizer from the same text, at each size. "
                "It then measures them on text that they were not built from, in a table and charts."
            )
            return
        from ion_tui.display.reports import METRICS, marked_name

        table.add_columns("", "size", "tok/word", "change", "unk", "exact", "B/tok")
        for result, source in self._rows():
            baseline = report.baseline(result.requested_size)
            shown = _on_source(result, source)
            compared = baseline is not None and baseline is not result
            change = (
                f"{shown.token_change(_on_source(baseline, source)):+.1%}" if baseline and compared else ""
            )
            size, per_word, *others = (METRICS[name](shown) for name in _COLUMNS)
            if source is None:
                name = Text(
                    elided(visible(marked_name(result)), _NAME_WIDTH), "bold" * (result.name == "ion")
                )
            else:
                name, size = Text(f" {elided(visible(source), _NAME_WIDTH - 1)}", "dim"), ""
            figures = size, per_word, change, *others
            table.add_row(name, *(Text(cell, justify="right") for cell in figures))
        table.move_cursor(row=row)
        self._draw()

    def _rows(self) -> list[tuple[TokenizerResult, str | None]]:
        """Each result and then its sources. The largest size is first, since that is the one asked for."""
        groups = reversed(self.report.by_size().values()) if self.report else ()
        return [(one, source) for group in groups for one in group for source in (None, *one.by_source)]

    @on(DataTable.RowHighlighted)
    def _draw(self) -> None:
        if self.report is None:
            return
        from ion_tui.display.reports import CAVEAT, marked_name, sweep_chart, verdicts

        chosen, _ = self._rows()[self.query_one(DataTable).cursor_row]
        peers = self.report.by_size()[chosen.requested_size]
        colours = dict(zip(dict.fromkeys(result.name for result in self.report.results), cycle(COLOURS)))
        results = self.report.results
        self.query_one("#sweep", Chart).show(
            lambda width, height: sweep_chart(results, width=width, height=height)
        )
        hues = [colours[result.name] for result in peers]
        self._bars("words", {marked_name(one): one.measurement.tokens_per_word for one in peers}, hues, ".3f")
        self._bars("encode", {one.name: one.encode_mb_per_second for one in peers}, hues, ".1f")
        self._bars("build", {one.name: one.build_seconds or nan for one in peers}, hues, ".1f")
        self._bars("classes", dict(chosen.classes.items()), COLOURS, ",")
        lengths: Counter[str] = Counter()
        for words, count in chosen.phrase_lengths.items():
            lengths[f"{_LONG_PHRASE}+" if words >= _LONG_PHRASE else "≤1" if words <= 1 else str(words)] += (
                count
            )
        self._bars("lengths", lengths, [colours[chosen.name]], ",")
        self.query_one("#charts").border_title = Content(
            f"Charts: {visible(chosen.name)} at {chosen.requested_size:,}"
        )
        marks = (Text(f"* {one.name}: {', '.join(one.marks)}") for one in peers if one.marks)
        baseline = self.report.baseline(chosen.requested_size)
        change = Text(
            f"Change is in tokens, against {baseline.name}." if baseline else "",
            "dim",
        )
        notes = [
            verdicts(self.report, chosen.requested_size),
            *marks,
            Text(),
            change,
            Text(f"{_KEY}\n{CAVEAT}", "dim"),
        ]
        self.query_one("#verdicts", Note).update(Text("\n").join(notes))

    def _bars(self, name: str, values: Mapping[str, float], colours: Sequence[str], form: str) -> None:
        chart = self.query_one(f"#{name}", Chart)
        chart.styles.height = max(len(values), 1) + 2
        chart.show(
            lambda width, _: bar_chart(
                list(values), list(values.values()), width=width, colours=colours, value_format=form
            )
        )

    def action_export(self) -> None:
        report = self.report

        def done(path: Path, _: None) -> None:
            self.app.tell(f"Wrote the results to {path}")

        if report is not None and self.is_active:
            title, explanation = "Export the results", "A name that ends in .json or .csv:"
            ask_where(
                self.app, title, explanation, "benchmark.json", lambda path, *_: report.save(path), done
            )


def _on_source(result: TokenizerResult, source: str | None) -> TokenizerResult:
    return result if source is None else replace(result, measurement=result.by_source[source])
