"""A table of tokens that draws only the rows in sight: Textual's own measures every row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ion_tui.app.keys import TOKEN_KEYS
from ion_tui.display.highlight import label
from ion_tui.display.wording import saved_share

if TYPE_CHECKING:
    from ion_engine.evaluation.describing import Catalogue

_FAR = 2**40


def shortened(name: str, room: int) -> str:
    """Long tokens often start alike, so one that is cut keeps its end and tells its length.

    >>> shortened("at the end of the nineteenth century", 24)
    'at the en…h century (36)'
    """
    if cell_len(name) <= room:
        return name
    length = f" ({len(name)})"
    half = (room - len(length) - 1) // 2 * len(name) // cell_len(name)
    return f"{name[:half]}…{name[len(name) - half :]}{length}"


def column(name: str, room: int, style: str = "") -> Content:
    return Content.styled(shortened(name, room), style).truncate(room, pad=True)


class TokenTable(ScrollView, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar = [
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("pageup", "page(-1)", "A page up", show=False),
        Binding("pagedown", "page(1)", "A page down", show=False),
        Binding("home,g", f"move(-{_FAR})", "The first token", show=False),
        Binding("end,G", f"move({_FAR})", "The last token", show=False),
        *TOKEN_KEYS,
    ]

    class Moved(Message):
        pass

    ids: Sequence[int] = ()
    cursor = 0
    _catalogue: Catalogue | None = None

    def show(self, catalogue: Catalogue | None, ids: Sequence[int], cursor: int = 0) -> None:
        self._catalogue, self.ids = catalogue, ids
        self.virtual_size = Size(1, len(ids) + 1)
        self.action_move(cursor - self.cursor)

    def render_line(self, y: int) -> Strip:
        width, row, catalogue = (
            self.scrollable_content_region.width,
            y - 1 + self.scroll_offset.y,
            self._catalogue,
        )
        room = max(12, width - 33)
        if y == 0:
            line = Content.styled(
                f"{'id':>7}  {'token':<{room}} {'class':<8}{'uses':>8}{'saves':>7}", "$muted"
            )
        elif catalogue is None or row >= len(self.ids):
            line = Content()
        else:
            id = int(self.ids[row])
            kind, measured = catalogue.classes[id], catalogue.measurement
            name = column(label(catalogue.names[id]), room, f"${kind}")
            line = Content.assemble((f"{id:>7}  ", "$muted"), name, f" {kind:<8}")
            if measured is not None:
                line += f"{catalogue.uses[id]:>8,}{saved_share(catalogue.saved[id] / measured.tokens):>7}"
            if row == self.cursor:
                line = Content.assemble(("▶", "$primary"), line[1:]).stylize_before("bold on $panel")
        line = line.truncate(width, pad=True)
        segments = line.render(self.visual_style, end="", parse_style=self._get_style)
        return Strip([Segment(text, style.rich_style) for text, style in segments])

    def action_move(self, rows: int) -> None:
        self.cursor = max(0, min(self.cursor + rows, len(self.ids) - 1))
        top = min(max(self.scroll_offset.y, self.cursor - self.size.height + 2), self.cursor)
        self.scroll_to(y=top, animate=False)
        self.refresh()
        self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * (self.size.height - 1))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y:
            self.action_move(offset.y - 1 + self.scroll_offset.y - self.cursor)
