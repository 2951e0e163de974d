"""Makes the manual's pictures and the README's moving one, by driving the real app on the built-in sample.

    python assets/screenshots.py

It needs `rsvg-convert` and the DejaVu Sans Mono font.
"""

import asyncio
import html
import os
import re
import subprocess
import tempfile
from pathlib import Path

from textual.pilot import Pilot

from ion_tui.app.application import IonApp

FOLDER = Path(__file__).resolve().parent
CELL_WIDTH = 12.2
SIZE = (124, 32)
NEXT = "right_square_bracket"
# Each frame of demo.svg: its seconds, the keys that lead to it, and the name of its picture in the manual.
TOUR = [
    (2, [], ""),
    (1.5, ["enter"], ""),
    (1.5, ["enter"], ""),
    (2.5, ["enter"], ""),
    (0.6, ["enter", *"It was one"], ""),
    (0.6, [*" of the first"], ""),
    (3, [*" towns in the United States", "tab", "right", "right"], "preview"),
    (3, [NEXT, "f", "f", "j"], "vocabulary"),
    (3, ["4", "tab"], ""),
    (3, [NEXT, "enter"], "benchmark"),
]


async def settle(pilot: Pilot[None], app: IonApp) -> None:
    await pilot.pause(0.3)
    while app.jobs.running():
        await pilot.pause(0.3)


def _cell_by_cell(run: re.Match[str]) -> str:
    """Braille comes from a wider font, and would drift along its line."""
    before, left, after = re.split(r'(?<= x=")([\d.]+)', run[1], maxsplit=1)
    return "".join(
        f"<text {before}{float(left) + CELL_WIDTH * column:.1f}{after}>{html.escape(character)}</text>"
        for column, character in enumerate(html.unescape(run[2]))
    )


def screenshot(app: IonApp) -> str:
    svg = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(), flags=re.DOTALL)
    # At this size the font's characters are exactly as wide as the picture's cells.
    svg = svg.replace("Fira Code", "DejaVu Sans Mono").replace("font-size: 20px", "font-size: 20.27px")
    return svg.replace("<svg ", '<svg xml:space="preserve" ', 1)


def photograph(app: IonApp, path: Path) -> None:
    svg = re.sub(r"<text ([^>]*)>([^<]*[⠀-⣿][^<]*)</text>", _cell_by_cell, screenshot(app))
    subprocess.run(["rsvg-convert", "-o", path], input=svg.encode(), check=True)


def animated(frames: list[tuple[float, str]]) -> str:
    """One SVG that shows each frame for its seconds. A viewer that cannot animate shows the first."""
    total, start, groups = sum(seconds for seconds, _ in frames), 0.0, []
    for number, (seconds, svg) in enumerate(frames):
        # Clipping each line and naming everything at length would double the file's size.
        svg = re.sub(
            r'<defs>.*?</defs>| clip-path="[^"]*"| shape-rendering="[^"]*"', "", svg, flags=re.DOTALL
        )
        svg = re.sub(r"terminal-\d+-", f"f{number}", svg).replace("&#160;", "\xa0")
        times = f"0;{start / total:.4f};{(start + seconds) / total:.4f}"
        groups.append(
            f'<g opacity="{int(not number)}">'
            f'<animate attributeName="opacity" values="0;1;0" keyTimes="{times}" '
            f'calcMode="discrete" dur="{total:g}s" repeatCount="indefinite"/>{svg}</g>'
        )
        start += seconds
    box = re.findall(r'viewBox="[^"]*"', frames[0][1])[0]
    root = f'<svg xmlns="http://www.w3.org/2000/svg" {box} shape-rendering="crispEdges">'
    return "".join([root, *groups, "</svg>\n"])


async def main() -> None:
    app, frames = IonApp(), []
    async with app.run_test(size=SIZE) as pilot:
        await settle(pilot, app)
        for seconds, keys, name in TOUR:
            for key in keys:
                await pilot.press(key)
                await settle(pilot, app)
            frames.append((seconds, screenshot(app)))
            if name:
                photograph(app, FOLDER / f"{name}.png")
    (FOLDER / "demo.svg").write_text(animated(frames), encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as settings:
        os.environ["XDG_CONFIG_HOME"] = settings
        os.environ.pop("NO_COLOR", None)
        asyncio.run(main())
