"""A text as coloured tokens. Only the rows in sight are drawn, so the text may be long."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ion_engine.evaluation.splits import Tally, tally
from ion_engine.interface.base import BaseTokenizer, Token
from ion_tui.app.keys import TOKEN_KEYS
from ion_tui.display.highlight import SEPARATOR, Span, spans, token_style
from ion_tui.display.text import visible

FRAGMENT_END = "┊"  # which tells a fragment from a word without colour
_ID = Style(bold=False, italic=True)
_MOVE = Binding.Group("Token", compact=True)
_FAINT = Style(dim=True)


@dataclass(eq=False)
class Tiles:
    """A text's tokens laid end to end on one endless row. It is slow to make, so a job does.

    There is no `tokenizer` for an estimate. For a conversation, `trained` holds the starts of the tokens that
    a model learns to write. Those that start at a place in `alike` are left plain, so that others stand out.
    """

    text: str
    tokens: list[Token]
    ids: bool = False
    tokenizer: BaseTokenizer | None = None
    trained: frozenset[int] | None = None
    alike: frozenset[int] = frozenset()
    tally: Tally | None = None

    @classmethod
    def of(cls, tokenizer: BaseTokenizer, text: str, ids: bool) -> "Tiles":
        tokens = tokenizer.tokens(text)
        return cls(text, tokens, ids, tokenizer, tally=tally(tokenizer, text, [token.id for token in tokens]))

    def __post_init__(self) -> None:
        self.spans = list(spans(self.text, self.tokens))
        self.classes = Counter[str](token.token_class for token in self.tokens)
        self.shown = visible(self.text)
        self.edges = [0, *accumulate(cell_len("".join(self.parts(span))) for span in self.spans)]
        self.line_ends = [
            edge
            for edge, span in zip(self.edges[1:], self.spans, strict=True)
            if "\n" in self.text[span.start : span.end]
        ]

    def parts(self, span: Span) -> tuple[str, str, str]:
        """A tile's text, its ids, and a separator for each of its tokens."""
        numbers = f"‹{','.join(str(token.id) for token in span.tokens)}›" if self.ids and span.tokens else ""
        separators = (FRAGMENT_END if token.token_class == "fallback" else SEPARATOR for token in span.tokens)
        return self.shown[span.start : span.end], numbers, "".join(separators)

    def rows(self, width: int) -> list[int]:
        """The cell at which each row starts, then the end. Only a tile wider than a row is split."""
        starts = [0]
        for line_end in (*self.line_ends, self.edges[-1]):
            while line_end - starts[-1] > width:
                edge = self.edges[bisect_right(self.edges, starts[-1] + width) - 1]
                starts.append(edge if edge > starts[-1] else starts[-1] + width)
            if line_end > starts[-1]:
                starts.append(line_end)
        return starts

    def at_cell(self, cell: int) -> int:
        return min(bisect_right(self.edges, cell), len(self.spans)) - 1

    def at_offset(self, offset: int) -> int:
        return bisect_right(self.spans, offset, key=lambda span: span.start) - 1


_NO_TILES = Tiles("", [])


class TokenView(ScrollView, can_focus=True):
    """Its cursor is moved by the keys, the mouse, or the editor's own cursor."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar = [
        Binding("left,h", "step(-1)", "Among the tokens: the previous one", group=_MOVE),
        Binding("right,l", "step(1)", "Among the tokens: the next one", group=_MOVE),
        Binding("up,k", "climb(-1)", "Among the tokens: the one above", show=False),
        Binding("down,j", "climb(1)", "Among the tokens: the one below", show=False),
        *TOKEN_KEYS,
    ]

    @dataclass
    class Scrolled(Message):
        view: "TokenView"

    @dataclass
    class Pointed(Message):
        view: "TokenView"

    tiles = _NO_TILES
    cursor: int | None = None
    _rows: Sequence[int] = (0,)
    _pitch = 1

    def show(self, tiles: Tiles | None) -> None:
        self.tiles = tiles or _NO_TILES
        self.on_resize()

    def on_resize(self) -> None:
        if (width := self.scrollable_content_region.width) > 0:
            self._rows = self.tiles.rows(width)
            self.virtual_size = Size(width, len(self._rows) - 1)
            # A short text is double-spaced. Going by its length keeps panes that share a text alike.
            rows = max(len(self._rows) - 1, 1.5 * len(self.tiles.text) / width + 1)
            self._pitch = 2 if 2 * rows <= self.size.height else 1
        else:
            self._rows = (0,)
        self.refresh()

    def row_of(self, index: int) -> int:
        return bisect_right(self._rows, self.tiles.edges[index]) - 1

    @property
    def top_offset(self) -> int:
        """Where in the text the first row in sight starts."""
        if len(self._rows) < 2:
            return 0
        cell = self._rows[min(round(self.scroll_y), len(self._rows) - 2)]
        return self.tiles.spans[self.tiles.at_cell(cell)].start

    def follow(self, leader: "TokenView") -> None:
        """Scroll to the same place in the text, which in general is another row."""
        at_end = 0 < leader.max_scroll_y <= leader.scroll_y
        row = self.max_scroll_y if at_end else self.row_of(self.tiles.at_offset(leader.top_offset))
        with self.prevent(self.Scrolled):
            self.scroll_to(y=row, animate=False, immediate=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Scrolled(self))

    def render_line(self, y: int) -> Strip:
        tiles, base = self.tiles, self.rich_style
        row, between = divmod(y + self.scroll_offset.y, self._pitch)
        if between or row + 1 >= len(self._rows):
            return Strip.blank(self.size.width, base)
        start, end = self._rows[row : row + 2]
        first = tiles.at_cell(start)
        segments = []
        for index in range(first, tiles.at_cell(end - 1) + 1):
            span = tiles.spans[index]
            if not span.tokens:
                style = _FAINT
            elif span.tokens[0].start in tiles.alike:
                style = Style()
            else:
                style = token_style(span.tokens[0].token_class, index, dark=self.app.current_theme.dark)
            underlined = index == self.cursor if tiles.trained is None else span.start in tiles.trained
            style += Style(reverse=index == self.cursor and self.has_focus, underline=underlined)
            text, numbers, separators = tiles.parts(span)
            segments += [Segment(text, style), Segment(numbers, style + _ID), Segment(separators, _FAINT)]
        strip = Strip(segments).crop(start - tiles.edges[first], end - tiles.edges[first])
        return strip.extend_cell_length(self.size.width).apply_style(base)

    @property
    def span(self) -> Span | None:
        """The one under the cursor."""
        spans = self.tiles.spans
        return spans[self.cursor] if self.cursor is not None and self.cursor < len(spans) else None

    def point(self, index: int, *, reveal: bool = True) -> None:
        self.cursor = max(0, min(index, len(self.tiles.spans) - 1))
        if reveal:
            self.scroll_to_region(Region(0, self.row_of(self.cursor), 1, 1), animate=False)
        self.refresh()
        self.post_message(self.Pointed(self))

    def point_again(self) -> None:
        self.point(self.cursor or 0, reveal=False)

    def _point_at(self, column: int, row: int, *, reveal: bool) -> None:
        if 0 <= row < len(self._rows) - 1:
            cell = min(self._rows[row] + column, self._rows[row + 1] - 1)
            self.point(self.tiles.at_cell(cell), reveal=reveal)

    def action_step(self, tiles: int) -> None:
        self.point((self.cursor or 0) + tiles)

    def action_climb(self, rows: int) -> None:
        if self.span:
            cursor = self.cursor or 0
            row, below = self.row_of(cursor), self.row_of(cursor + 1)  # past all the rows of a split tile
            column = self.tiles.edges[cursor] - self._rows[row]
            self._point_at(column, max(row + 1, below) if rows > 0 else row - 1, reveal=True)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if offset := event.get_content_offset(self):
            self._point_at(offset.x, (offset.y + self.scroll_offset.y) // self._pitch, reveal=False)
