"""The animated atom of the home screen."""

import math
from functools import lru_cache

from textual.content import Content
from textual.widget import Widget

_ORBITS = ((0, "$phrase", 390), (60, "$word", -315), (120, "$fallback", 255))  # tilt, colour, points/s
_FLATNESS = 0.36
_POINTS = 1440
_FRAME = 1 / 10
_NUCLEUS = (".oOo.", "(@+@)", "'oOo'")

Cell = tuple[int, int]


def _stroke(across: float, down: float, height_in_cell: float) -> str:
    """The character that looks most like a line in this direction, at this height."""
    slope = abs(math.degrees(math.atan2(2 * down, across)))
    slope = min(slope, 180 - slope)
    if slope > 72:
        return "|"
    if slope > 44:
        return "\\" if across * down > 0 else "/"
    return "'-."[min(2, int(height_in_cell * 3))]


@lru_cache(maxsize=4)
def _orbits(width: int, height: int) -> tuple[list[list[Cell]], dict[Cell, tuple[int, int, str]]]:
    """Each orbit's cell at each of its points; and for each cell drawn, its orbit, point and stroke."""
    radius = min(height / 2, width / 4.3) - 0.1
    paths = []
    claims: dict[Cell, tuple[float, int, int, str]] = {}
    for orbit, (degrees, _, _) in enumerate(_ORBITS):
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        angles = (math.tau * point / _POINTS for point in range(_POINTS))
        ellipse = ((radius * math.cos(angle), radius * _FLATNESS * math.sin(angle)) for angle in angles)
        places = [
            (
                width // 2 + 0.5 + 2.1 * (long * cos - short * sin),
                height // 2 + 0.5 + long * sin + short * cos,
            )
            for long, short in ellipse
        ]
        paths.append([(int(x), int(y)) for x, y in places])
        for point, (x, y) in enumerate(places):
            stroke = _stroke(x - places[point - 1][0], y - places[point - 1][1], y % 1)
            miss = abs(
                (y if stroke in "|/\\" else x) % 1 - 0.5
            )  # drawn only where it crosses a cell's middle
            if miss < claims.get(cell := paths[-1][point], (0.08,))[0]:
                claims[cell] = miss, orbit, point, stroke
    return paths, {cell: claim[1:] for cell, claim in claims.items()}


def draw_atom(width: int, height: int, seconds: float) -> Content:
    """Three orbits round a nucleus, each with an electron and its fading trail."""
    paths, strokes = _orbits(width, height)
    heads = [int(speed * seconds + 160 + 525 * orbit) % _POINTS for orbit, (*_, speed) in enumerate(_ORBITS)]
    cells: dict[Cell, tuple[str, str]] = {}
    for cell, (orbit, point, stroke) in strokes.items():
        _, colour, speed = _ORBITS[orbit]
        behind = (heads[orbit] - point if speed > 0 else point - heads[orbit]) % _POINTS
        cells[cell] = stroke, f"{colour} {max(55, 100 - 15 * (8 * behind // _POINTS))}%"
    for path, head, (_, colour, _) in zip(paths, heads, _ORBITS, strict=True):
        cells[path[head]] = "●", f"bold {colour}"
    for y, line in enumerate(_NUCLEUS, height // 2 - 1):
        cells |= {(x, y): (character, "bold $primary") for x, character in enumerate(line, width // 2 - 2)}
    rows = (Content.assemble(*(cells.get((x, y), " ") for x in range(width))) for y in range(height))
    return Content("\n").join(rows)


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
