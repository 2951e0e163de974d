"""Charts as Rich text on a transparent background. plotext has one figure: draw lines from one thread."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

from rich.bar import END_BLOCK_ELEMENTS, FULL_BLOCK
from rich.cells import cell_len
from rich.color import Color
from rich.text import Text

from ion_tui.display.text import elided, visible

# Mid-tones, which show on light and dark backgrounds alike.
COLOURS = ("#14a37f", "#4f83e3", "#d9831a", "#b65cc4", "#dd5468", "#2a9fb8", "#8f9a24", "#8a8f98")
MIN_WIDTH = 24

_POINTS = "●■▲◆✚✖★○□△◇"
_SHORTEST_BAR = 6
_MAX_MARKED = 12  # more symbols would hide their line, so a longer series gets one at its end


def short(number: float) -> str:
    """Three digits and a unit, as in 16.4k."""
    number = float(f"{number:.3g}")
    for scale, unit in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= scale:
            return f"{number / scale:.3g}{unit}"
    return f"{number:.3g}"


def short_count(number: float) -> str:
    """As `short`, with B for billions, as parameters are counted."""
    return short(number).replace("G", "B")


def _joined(title: str, lines: Sequence[Text]) -> Text:
    heading = [Text(visible(title), "bold")] if title else []
    return Text("\n", no_wrap=True, overflow="ellipsis").join([*heading, *lines])


def bar_chart(
    values: Mapping[Any, float] | Sequence[tuple[str, float]],
    *,
    width: int,
    title: str = "",
    stress: str = "",
) -> Text:
    """Horizontal bars from zero, a row each, with their values. The one named `stress` has its own colour."""
    pairs = values.items() if isinstance(values, Mapping) else values
    bars = [(str(name), value) for name, value in pairs if math.isfinite(value)]
    if not bars:
        return Text("Nothing to chart.", "dim")
    numbers = [format(value, "," if isinstance(value, int) else ",.3f") for _, value in bars]
    digits = max(map(len, numbers))
    room = max(width, MIN_WIDTH) - digits - 2
    names = [elided(visible(name), room - max(_SHORTEST_BAR, room // 3)) for name, _ in bars]
    letters, top = max(map(cell_len, names)), max(value for _, value in bars) or 1
    lines = []
    for name, number, (whole_name, value) in zip(names, numbers, bars, strict=True):
        hue = COLOURS[0] if whole_name.rstrip("*") == stress else COLOURS[1]
        cells, eighths = divmod(round(8 * (room - letters) * max(value, 0) / top), 8)
        bar = FULL_BLOCK * cells + END_BLOCK_ELEMENTS[eighths].strip()
        lines.append(Text.assemble(" " * (letters - cell_len(name)), name, " ", (bar, hue), " ", number))
    return _joined(title, lines)


def line_chart(
    series: Mapping[str, Sequence[tuple[float, float]]],
    width: int,
    height: int,
    *,
    title: str = "",
    log_x: bool = False,
) -> Text:
    """A line through the `(x, y)` points of each series. Several get a symbol each, and a key below."""
    import plotext

    def marker(symbol: str, colour: str) -> Any:
        return plotext.marker(symbol, plotext.pixel(tuple(Color.parse(colour).get_truecolor())))

    lines = {  # a NaN would abort the process inside plotext
        name: sorted((x, y) for x, y in points if math.isfinite(x + y) and (x > 0 or not log_x))
        for name, points in series.items()
    }
    xs = sorted({x for points in lines.values() for x, _ in points})
    ys = [y for points in lines.values() for _, y in points]
    if not xs:
        return Text("Nothing to chart.", "dim")
    width = max(width, MIN_WIDTH)
    place = math.log if log_x else float
    marks = list(zip(lines, cycle(_POINTS), cycle(COLOURS)))
    entries = [
        Text.assemble((symbol, colour), f" {elided(visible(name), width - 4)}  ")
        for name, symbol, colour in marks
    ]
    key = _flowed(entries, width) if len(lines) > 1 else []
    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, max(height - len(key) - bool(title), 3))
    for name, symbol, colour in marks:
        if points := lines[name]:
            data = [place(x) for x, _ in points], [y for _, y in points]
            figure.draw(figure.signal(*data, marker=marker("braille", colour)).lines())
            if key or len(points) == 1:
                marked = data if len(points) <= _MAX_MARKED else [axis[-1:] for axis in data]
                figure.draw(figure.signal(*marked, marker=marker(symbol, colour)))
    least_gap = (place(xs[-1]) - place(xs[0])) * 8 / (width - 9)  # room for a label, beside the y axis
    ticks = [xs[-1]]
    for x in reversed(xs[:-1]):
        if place(ticks[0]) - place(x) >= least_gap:
            ticks.insert(0, x)
    figure.ruler("x").ticks([place(x) for x in ticks], [short(x) for x in ticks])
    low, high = (min(ys), max(ys)) if min(ys) < max(ys) else (ys[0] - 1, ys[0] + 1)
    levels = [low, (low + high) / 2, high] if height - len(key) > 7 else [low, high]
    decimals = max(0, 1 - math.floor(math.log10(high - low)))
    figure.ruler("y").lim(low, high)
    figure.ruler("y").ticks(levels, [f"{level:,.{decimals}f}" for level in levels])
    return _joined(title, [Text.from_ansi(figure.build().string().rstrip("\n")), *key])


def _flowed(entries: Sequence[Text], width: int) -> list[Text]:
    rows = [Text()]
    for entry in entries:
        if rows[-1] and rows[-1].cell_len + entry.cell_len > width:
            rows.append(Text())
        rows[-1].append(entry)
    return rows
