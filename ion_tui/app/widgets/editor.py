"""The box that holds the text to be tokenized."""

import re
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events, on
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea
from textual.widgets.text_area import Selection

from ion_tui.app.widgets.form import typed_character
from ion_tui.display.text import visible

EDITABLE = 4_000  # characters: a text area wraps all its text on the interface's thread
MAX_TEXT = 2**22


class Editor(TextArea):
    """Edits the start of a text of any length, and carries the rest along unseen."""

    BINDINGS: ClassVar = [
        Binding("ctrl+l", "wipe", "Clear", tooltip="Clear the text"),
        Binding("ctrl+o", "screen.open_text", "File", tooltip="Open a text file"),
        Binding("escape", "app.focus_next", "Leave box", tooltip="Leave the text box"),
    ]

    @dataclass
    class Edited(Message):
        text: str

    def __init__(self) -> None:
        super().__init__(placeholder="Type or paste some text.", highlight_cursor_line=False)
        self.match_cursor_bracket = False
        self.cursor_blink = self.app.animation_level != "none"
        self._whole = self._rest = ""

    def check_consume_key(self, key: str, character: str | None = None) -> bool:
        return super().check_consume_key(key, typed_character(self, key, character))

    def on_resize(self) -> None:
        self.call_after_refresh(
            self.refresh
        )  # Textual wraps the text again, but draws it only if its height changed

    def get_line(self, line_index: int) -> Text:
        return Text(visible(self.document.get_line(line_index), keep="\t"), end="", no_wrap=True)

    @property
    def cursor_index(self) -> int:
        return len(self.get_text_range((0, 0), self.cursor_location))

    def show(self, text: str, *, selected: bool = False) -> None:
        """With `selected`, the first key replaces the text, as suits an example."""
        if text == self._whole:
            return
        self._whole, self._rest = text, text[EDITABLE:]
        with self.prevent(TextArea.Changed):
            self.load_text(text[:EDITABLE])
        self.border_subtitle = f"and {len(self._rest):,} more characters" if self._rest else ""
        if selected:
            self.selection = Selection(self.document.end, (0, 0))

    def offer(self, text: str) -> None:
        """Replace the text as if the user had typed it."""
        if len(text) > MAX_TEXT:
            self.notify(f"Only the first {MAX_TEXT:,} characters are shown.", severity="warning")
        self.show(text[:MAX_TEXT])
        self.post_message(self.Edited(self._whole))

    def action_wipe(self) -> None:
        self.offer("")

    @on(TextArea.Changed)
    def _edited(self) -> None:
        if not self.text:  # having deleted all they could see, users expect the rest to be gone too
            self._rest = self.border_subtitle = ""
        self._whole = self.text + self._rest
        self.post_message(self.Edited(self._whole))

    def on_paste(self, event: events.Paste) -> None:
        event.text = re.sub("\r\n?", "\n", event.text)  # terminals send a line break as a return
        if len(event.text) + len(self.text) > EDITABLE:
            event.prevent_default()
            event.stop()
            start, end = (len(self.get_text_range((0, 0), place)) for place in sorted(self.selection))
            rest = "" if self.selected_text == self.text else self._rest
            self.offer(self.text[:start] + event.text + self.text[end:] + rest)
