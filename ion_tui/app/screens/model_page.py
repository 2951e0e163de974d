"""What the pages that train a model share: a live chart, and a word on installing torch."""

from functools import partial
from importlib.util import find_spec
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from ion_tui.app.screens.job_page import JobPage
from ion_tui.app.widgets.chart import Chart
from ion_tui.app.widgets.form import titled
from ion_tui.display.charts import COLOURS, line_chart

Curves = dict[str, list[tuple[float, float]]]

_REDRAW_SECONDS = 0.5


class ModelPage(JobPage):
    WITHOUT_TORCH: ClassVar[str]  # what the user can do until it is installed
    STOPPED = "Stopped. Run again with the same choices to continue from here."
    BINDINGS: ClassVar = [
        Binding("x", "chart", "Chart", tooltip="Show or hide the chart, in a narrow window")
    ]

    curves: Curves
    _to_plot: tuple[str, str, Curves] | None = None

    def beside_result(self) -> ComposeResult:
        yield titled(Chart("A chart appears here during a run.", id="curve"), "Chart")

    def introduction(self) -> Text:
        text = super().introduction()
        if not find_spec("torch"):
            text.append(
                "\n\nTraining needs torch. Run this in ion's folder, and start ion again:", COLOURS[2]
            )
            text.append('\n    pip install ".[train]"\n', "bold")
            text.append(self.WITHOUT_TORCH)
        return text

    def on_mount(self) -> None:
        self.set_interval(_REDRAW_SECONDS, self._draw_plot)

    def plot(self, title: str, x_axis: str, curves: Curves) -> None:
        """Drawing is slow beside a step of training, so only the latest curves are drawn, at intervals."""
        self._to_plot = title, x_axis, curves

    def _draw_plot(self) -> None:
        if self._to_plot is not None:
            (title, x_axis, curves), self._to_plot = self._to_plot, None
            chart = self.query_one("#curve", Chart)
            chart.border_title, chart.border_subtitle = title, x_axis
            chart.show(partial(line_chart, curves))
            self.refresh_bindings()

    def forget(self) -> None:
        self.curves, self._to_plot = {}, None
        self.query_one("#curve", Chart).show(None)
        super().forget()

    def may_chart(self) -> bool:
        return self.has_class("-narrow") and not self.busy and not self.query_one("#curve").has_class("blank")

    def action_chart(self) -> None:
        self.toggle_class("reported")
