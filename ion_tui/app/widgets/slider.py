"""A logarithmic slider for a vocabulary size, and the box for an exact number that goes with it."""

import math
from contextlib import suppress
from typing import ClassVar

from textual import events
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import Input

from ion_engine.evaluation.sizes import LARGEST_ESTIMATE
from ion_engine.runtime.errors import IonError
from ion_tui.app.widgets.form import NumberInput
from ion_tui.display.kinds import parse_count

# Round numbers at nearly even ratios, among them the sizes that models commonly use.
_DECADE = (10, 11, 12, 14, 16, 18, 20, 22, 25, 28, 32, 36, 40, 45, 50, 56, 64, 72, 80, 90)
STOPS = tuple(size for scale in (10, 100, 1000, 10_000) for step in _DECADE if (size := step * scale) >= 500)
_TICKS = {500: "500", **{size * 1000: f"{size}k" for size in (1, 2, 5, 10, 20, 50, 100, 200, 500)}}
_SIZE = Binding.Group("Size", compact=True)


class Slider(Widget, can_focus=True):
    """`value` may lie outside the track, where the handle rests at the nearer end."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar = [
        Binding("left,h,j", "step(-1)", "On the slider: a smaller size", group=_SIZE),
        Binding("right,l,k", "step(1)", "On the slider: a larger size", group=_SIZE),
        Binding("down", "leave", "Next field", show=False),
        Binding("pagedown", "step(-6)", "On the slider: half the size", show=False),
        Binding("pageup", "step(6)", "On the slider: twice the size", show=False),
        Binding("home", "step(-99)", "On the slider: the smallest size", show=False),
        Binding("end", "step(99)", "On the slider: the largest size", show=False),
    ]

    value = reactive(20_000)
    top = reactive(LARGEST_ESTIMATE)
    advised: reactive[int | None] = reactive(None)

    def __init__(self, box: Input) -> None:
        """The slider types its value into `box`, whose changes are then all that a page needs to hear of."""
        super().__init__()
        self._box = box

    @property
    def _stops(self) -> list[int]:
        return [*(stop for stop in STOPS if stop < self.top), self.top]

    def _column(self, size: int) -> int:
        low = self._stops[0]
        share = math.log(max(size, low) / low) / math.log(self.top / low) if self.top > low else 1
        return round(min(share, 1) * (self.size.width - 1))

    def render(self) -> Content:
        width, handle = self.size.width, self._column(self.value)
        colour = "$primary" if self.has_focus else "$foreground 55%"
        ruler = ""
        for size, label in _TICKS.items():
            column = max(0, min(self._column(size) - len(label) // 2, width - len(label)))
            if size <= self.top and (not ruler or column > len(ruler)):
                ruler = ruler.ljust(column) + label
        track = Content.assemble(
            ("━" * handle, colour),
            ("◉" if self.has_focus else "●", f"bold {colour}"),
            ("─" * (width - handle - 1), "$foreground 25%"),
        )
        if self.advised is not None and (mark := self._column(self.advised)) != handle:
            track = Content.assemble(track[:mark], ("◆", "$success"), track[mark + 1 :])
        return Content.assemble(track, "\n", (ruler, "$muted"))

    def _move(self, value: int) -> None:
        self.value, self._box.value = value, f"{value:,}"

    def action_step(self, steps: int) -> None:
        if steps > 0:
            ahead = [stop for stop in self._stops if stop > self.value]
        else:
            ahead = [stop for stop in reversed(self._stops) if stop < self.value]
        if ahead:
            self._move(ahead[: abs(steps)][-1])

    def action_leave(self) -> None:
        """Go to what stands below, and not to the box beside."""
        self.screen.set_focus(self._box)
        self.screen.focus_next()

    def _drag(self, event: events.MouseEvent) -> None:
        column = event.screen_x - self.content_region.x
        self._move(min(self._stops, key=lambda stop: abs(self._column(stop) - column)))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.capture_mouse()
        self._drag(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._drag(event)

    def on_mouse_up(self) -> None:
        self.release_mouse()


class SizePicker(Horizontal):
    """A slider and a box that show the same size. The box may not hold a number yet."""

    def __init__(self) -> None:
        tooltip = "Type any size, such as 32000 or 300k."
        self._box = NumberInput(restrict=r"(\S.*)?", tooltip=tooltip)  # so that Space wipes nothing
        self.slider = Slider(self._box)
        super().__init__(self.slider, self._box)

    @property
    def value(self) -> int:
        return parse_count(self._box.value)

    def show(self, size: int, top: int = LARGEST_ESTIMATE) -> None:
        with self.prevent(Input.Changed):
            self.slider.value, self.slider.top, self._box.value = size, top, f"{size:,}"

    def on_input_changed(self) -> None:
        with suppress(IonError):  # whoever reads `value` reports it
            self.slider.value = self.value
