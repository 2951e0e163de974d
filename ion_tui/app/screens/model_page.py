"""What the pages that train a model share: a live chart, and a word on installing torch."""

import time
from importlib.util import find_spec
from typing import ClassVar

from rich.text import Text

from ion_tui.app.screens.job_page import STAGES_SHOWN, JobPage
from ion_tui.display.charts import COLOURS, line_chart
from ion_tui.display.tables import Fitted

Curves = dict[str, list[tuple[float, float]]]

_REDRAW_SECONDS = 0.5


class ModelPage(JobPage):
    WITHOUT_TORCH: ClassVar[str]  # what the user can do until it is installed
    STOPPED = "Stopped. Run again with the same choices to continue from here."

    curves: Curves
    _drawn_at = 0.0

    def introduction(self) -> Text:
        text = super().introduction()
        if not find_spec("torch"):
            text.append(
                "\n\nTraining needs torch. Run this in ion's folder, and start ion again:", COLOURS[2]
            )
            text.append('\n    pip install ".[train]"\n', "bold")
            text.append(self.WITHOUT_TORCH)
        return text

    def forget(self) -> None:
        self.curves = {}
        super().forget()

    def plot(self, title: str, curves: Curves) -> None:
        """Draw under the progress. That is slow beside a step of training, so most calls are passed over."""
        if time.monotonic() - self._drawn_at > _REDRAW_SECONDS:
            self._drawn_at = time.monotonic()
            self.show_so_far(
                Fitted(line_chart, curves, height=self._outcome.size.height - STAGES_SHOWN, title=title)
            )
