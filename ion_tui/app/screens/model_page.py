"""What the pages that train a model share: a form, then progress with a live chart, then a report."""

from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any, ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static

from ion_engine.runtime.events import Job
from ion_tui.app.fields import with_labels
from ion_tui.app.keys import FORM_KEYS, RESULT_KEYS
from ion_tui.app.navigation import DESTINATIONS
from ion_tui.app.saving import confirm_replacing, write_asking
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.chart import Chart, Stage, draw_stages
from ion_tui.app.widgets.form import titled
from ion_tui.display.charts import COLOURS, line_chart

Curves = dict[str, list[tuple[float, float]]]

_REDRAW_SECONDS = 0.5
_STAGES = 4  # the latest, while a job runs


class ModelPage(Page):
    INTRODUCTION: ClassVar[str]
    WITHOUT_TORCH: ClassVar[str] = ""  # what the user can do until it is installed
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "run", "Run"),
        Binding("x", "chart", "Chart", tooltip="Show or hide the chart, in a narrow window"),
        *FORM_KEYS,
        *RESULT_KEYS,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.curves: Curves = {}
        self._stages: dict[str, Stage] = {}
        self._notices: dict[str, None] = {}
        self._to_plot: tuple[str, str, Curves] | None = None

    def findings(self) -> ComposeResult:
        with Horizontal(id="findings"):
            with titled(VerticalScroll(id="outcome"), "Result"):
                yield Chart("Reading the corpus and loading the libraries…", id="stages")
                yield Static(self._introduction(), id="report")
            yield titled(Chart("A chart appears here during a run.", id="curve"), "Chart")

    def _introduction(self) -> Text:
        text = Text.assemble((self.INTRODUCTION, "dim"))
        if not find_spec("torch"):
            text.append(
                "\n\nTraining needs torch. Run this in ion's folder, and start ion again:", COLOURS[2]
            )
            text.append('\n    pip install ".[train]"\n', "bold")
            text.append(self.WITHOUT_TORCH)
        return text

    def on_mount(self) -> None:
        self.query_one("#curve", Chart).show(None)
        self.query_one("#stages").display = False
        self.set_interval(_REDRAW_SECONDS, self._draw_plot)

    def plot(self, title: str, x_axis: str, curves: Curves) -> None:
        """Drawing is slow beside a step of training, so only the latest curves are drawn, at intervals."""
        self._to_plot = title, x_axis, curves

    def _draw_plot(self) -> None:
        if self._to_plot is not None:
            (title, x_axis, curves), self._to_plot = self._to_plot, None
            chart = self.query_one("#curve", Chart)
            chart.border_title, chart.border_subtitle = title, x_axis
            chart.show(lambda width, height: line_chart(curves, width=width, height=height))

    def show_stage(self, stage: Stage) -> None:
        name, share, detail = stage
        self._stages[name] = name, share or 0, detail
        latest, chart = list(self._stages.values())[-_STAGES:], self.query_one("#stages", Chart)
        chart.styles.height = len(latest)
        chart.show(lambda width, _: draw_stages(latest, width))
        self.summary.say("Escape stops it. Run it again to continue.")

    def run_job(
        self, work: Callable[[Job, bool], Any], done: Callable[[Any], object], replaces: str | None = None
    ) -> None:
        """`work(job, force)` may write the folder `replaces`. `done` should call `show_report`."""
        if self.is_active and not self.app.jobs.running(self.job):
            confirm_replacing(self.app, replaces, lambda: self._run_job(work, done))

    def _run_job(self, work: Callable[[Job, bool], Any], done: Callable[[Any], object]) -> None:
        self.curves, self._stages, self._notices, self._to_plot = {}, {}, {}, None
        self.query_one("#curve", Chart).show(None)
        stages, outcome = self.query_one("#stages", Chart), self.query_one("#outcome")
        stages.display, stages.styles.height = True, 1
        stages.show(None)
        outcome.border_title = "Progress"
        outcome.focus().scroll_home(animate=False)
        self.set_classes(self.classes - {"reported"} | {"busy"})
        self.summary.say("Starting… Escape cancels.")
        self.refresh_bindings()

        def failed(message: str) -> None:
            self.show_report([Text(f"✗ {with_labels(message)}", COLOURS[4])])

        write_asking(
            self.app, self.job, work, done, failed, event=self.heard, notice=self._notices.setdefault
        )

    def show_report(self, parts: Iterable[RenderableType]) -> None:
        notices = (Text(with_labels(notice), COLOURS[2]) for notice in self._notices)
        self.query_one("#report", Static).update(Group(*parts, *notices))
        self.query_one("#stages").display = False
        self.query_one("#outcome").border_title = "Result"
        self.set_classes(self.classes - {"busy"} | {"reported"})
        self.summary.say("")
        self._draw_plot()
        self.refresh_bindings()
        if not self.is_active:
            self.app.tell(f"{DESTINATIONS[self.NAME].title} ({DESTINATIONS[self.NAME].key}) has ended.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "chart":
            idle = self.has_class("-narrow") and not self.has_class("busy")
            return idle and self._obstacle is None and bool(self.query("#curve").exclude(".blank"))
        return super().check_action(action, parameters)

    def action_chart(self) -> None:
        self.toggle_class("reported")

    def cancelled(self) -> None:
        self.show_report([Text("Stopped. Run again with the same choices to continue from here.")])
