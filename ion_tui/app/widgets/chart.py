"""A widget that draws something to fit, and again whenever its size or the theme changes."""

from collections.abc import Callable, Container, Iterable

from rich.text import Text
from textual.content import Content
from textual.widget import Widget

from ion_tui.display.progress import Step

Draw = Callable[[int, int], Text | Content]
SPINNER, STOPPED = "◐◓◑◒", "✗"


class Chart(Widget):
    ALLOW_SELECT = False

    def __init__(self, placeholder: str = "", id: str | None = None) -> None:
        super().__init__(id=id, classes="blank")
        self.placeholder = placeholder
        self._draw: Draw | None = None

    def show(self, draw: Draw | None) -> None:
        """`draw` takes a width and a height."""
        self._draw = draw
        self.set_class(draw is None, "blank")
        self.refresh()

    def render(self) -> Text | Content:
        if self._draw is None or self.size.width < 12:
            return Content.styled(self.placeholder, "$muted")
        return self._draw(self.size.width, self.size.height)


def meter(share: float, width: int, colour: str) -> Content:
    filled = round(max(0.0, min(share, 1.0)) * width)
    return Content.assemble(("━" * filled, colour), ("─" * (width - filled), "$foreground 20%"))


def draw_stages(
    stages: Iterable[Step], width: int, unfinished: str = SPINNER[0], waiting: Container[str] = ()
) -> Content:
    """A line for each stage. `unfinished` marks those that are neither done nor still `waiting`."""
    lines = []
    for name, share, detail in stages:
        if name in waiting:
            mark, colour = "·", "$muted"
        elif share == 1:
            mark, colour = "✓", "$success"
        else:
            mark, colour = unfinished, "$error" if unfinished == STOPPED else "$primary"
        bar = meter(share or 0, max(5, width - 70), colour)
        line = Content.assemble((f"{mark} ", colour), (f"{name:<10} ", "bold"), bar, "  ", detail)
        lines.append(line.stylize_before("$muted" * (name in waiting)))
    return Content("\n").join(lines)
