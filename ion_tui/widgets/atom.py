"""The animated atom of the home screen."""

import math

from textual.content import Content
from textual.widget import Widget

_ORBITS = ((0, "$phrase", 1.0), (60, "$word", -0.8), (120, "$fallback", 0.65))  # tilt, colour, speed
_FLATNESS = 0.36
_POINTS = 480
_FRAME = 1 / 12
_NUCLEUS = (".oOo.", "(@+@)", "'oOo'")


def _stroke(across: float, down: float, height_in_cell: float) -> str:
    """The character that looks most like a line in this direction, at this height."""
    slope = abs(math.degrees(math.atan2(2 * down, across)))
    slope = min(slope, 180 - slope)
    if slope > 72:
        return "|"
    if slope > 44:
        return "\\" if across * down > 0 else "/"
    return "'-."[min(2, int(height_in_cell * 3))]


def draw_atom(width: int, height: int, seconds: float) -> Content:
    """Three orbits round a nucleus, each with an electron and its fading trail."""
    radius = min(height / 2, width / 4.3) - 0.1
    middle_x, middle_y = width // 2, height // 2
    cells: dict[tuple[int, int], tuple[float, str, str]] = {}  # claim, character, style
    for index, (degrees, colour, speed) in enumerate(_ORBITS):
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        head = 1.7 * speed * seconds + 0.7 + 2.3 * index
        previous = None
        for point in range(-1, _POINTS):
            angle = head - math.copysign(math.tau * point / _POINTS, speed)
            long, short = radius * math.cos(angle), radius * _FLATNESS * math.sin(angle)
            x = middle_x + 0.5 + 2.1 * (long * cos - short * sin)
            y = middle_y + 0.5 + long * sin + short * cos
            if previous is not None:
                stroke = _stroke(x - previous[0], y - previous[1], y % 1)
                # Each stroke is taken where the curve crosses the middle of its cell.
                miss = abs((y if stroke in "|/\\" else x) % 1 - 0.5)
                glow = max(55, 100 - 110 * point // _POINTS) // 5 * 5
                cell = (1 - miss, stroke, f"{colour} {glow}%") if point else (9, "●", f"bold {colour}")
                if (miss < 0.15 or not point) and cell > cells.get((int(x), int(y)), (0, "", "")):
                    cells[int(x), int(y)] = cell
            previous = x, y
    for row, line in enumerate(_NUCLEUS, middle_y - 1):
        for column, character in enumerate(line, middle_x - 2):
            cells[column, row] = (9, character, "bold $primary")
    return Content("\n").join(
        Content.assemble(*(cells[x, y][1:] if (x, y) in cells else " " for x in range(width)))
        for y in range(height)
    )


class Atom(Widget):
    ALLOW_SELECT = False
    seconds = 0.0

    def on_mount(self) -> None:
        self.set_interval(_FRAME, self._advance)

    def _advance(self) -> None:
        if self.app.animation_level != "none" and self.screen.is_active:
            self.seconds += _FRAME
            self.refresh()

    def render(self) -> Content:
        return draw_atom(self.size.width, self.size.height, self.seconds)
