"""The last line of defence against text that would act on the terminal."""

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from ion_tui.text import visible


class Disarm(LineFilter):
    """Covers the widgets that ion does not draw itself, such as text boxes and the file picker.

    Lines are already laid out by now, so a character is dropped if it had no width.
    """

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            segment if segment.text.isprintable() else segment._replace(text=_disarmed(segment.text))
            for segment in segments
        ]


def _disarmed(text: str) -> str:
    return "".join(
        character if visible(character) == character else "\ufffd" * cell_len(character) for character in text
    )
