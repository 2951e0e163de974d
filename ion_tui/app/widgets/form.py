"""One-line form controls, so that a whole form fits in 24 rows."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from textual import events
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Button, Checkbox, Input, Label, OptionList, Static

from ion_tui.app.keys import PAGE_CHARACTERS
from ion_tui.display.messages import with_labels
from ion_tui.display.text import visible

# Textual finds no character for these keys, so the key bar would offer them where they only type.
_SIGNS = {"plus": "+", "minus": "-", "slash": "/"}


def typed_character(box: Widget, key: str, character: str | None) -> str | None:
    """What `key` types into `box`, or None if it is left to the page.

    Someone who presses 3 and then 4 wants the fourth place, though the third starts in a text box.
    """
    if character in PAGE_CHARACTERS and box.app.browsing:  # type: ignore[attr-defined]
        return None
    return _SIGNS.get(key, character)


class TextInput(Input):
    def __init__(self, value: str = "", **options: Any) -> None:
        super().__init__(value, compact=True, **options)
        self.cursor_blink = self.app.animation_level != "none"

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return super().check_consume_key(key, typed_character(self, key, character))


class NumberInput(TextInput):
    def check_consume_key(self, key: str, character: str | None) -> bool:
        return character != "?" and super().check_consume_key(key, character)

    async def on_key(self, event: events.Key) -> None:
        if event.character == "?":
            event.prevent_default()  # no number holds one, so it still opens the help


class Toggle(Checkbox):
    """A checkbox whose state shows without colour."""

    BUTTON_LEFT = BUTTON_RIGHT = ""

    def __init__(self, label: str, value: bool = False, *, hint: str = "", **options: Any) -> None:
        text = Content.assemble(label, (f"  {hint}" if hint else "", "not bold dim"))
        super().__init__(text, value, compact=True, **options)

    @property
    def BUTTON_INNER(self) -> str:  # type: ignore[override]
        return "[✓]" if self.value else "[ ]"


class Choice(Widget, can_focus=True):
    """A few values in a row, with brackets round the chosen one. It shows only that one if room is short."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar = [
        Binding("right,space", "step(1)", "Next choice", show=False),
        Binding("left", "step(-1)", "Previous choice", show=False),
    ]

    value = reactive("", init=False)

    class Changed(Message):
        pass

    def __init__(
        self, values: Iterable[str], value: str | None = None, *, id: str, titles: Iterable[str] = ()
    ) -> None:
        """`titles` are shown in place of values that would not be understood."""
        super().__init__(id=id)
        self._values = list(values)
        self._titles = dict(zip(self._values, titles or self._values, strict=True))
        self.set_reactive(Choice.value, value or self._values[0])

    def watch_value(self) -> None:
        self.post_message(self.Changed())

    def render(self) -> Content:
        chosen = "bold reverse $primary" if self.has_focus else "bold"
        row = Content(" ").join(
            Content.styled(*((f"[{title}]", chosen) if value == self.value else (title, "$muted"))).stylize(
                Style.from_meta({"value": value})
            )
            for value, title in self._titles.items()
        )
        if row.cell_length <= self.size.width:
            return row
        return Content.assemble((f"[{self._titles[self.value]}]", chosen), (" ›", "$muted"))

    def action_step(self, steps: int) -> None:
        self.value = self._values[(self._values.index(self.value) + steps) % len(self._values)]

    def on_click(self, event: events.Click) -> None:
        if value := event.style.meta.get("value"):
            self.value = value
        else:
            self.action_step(1)


class Menu(OptionList):
    BINDINGS: ClassVar = [
        Binding("j", "cursor_down", "Down", show=False),
        Binding("k", "cursor_up", "Up", show=False),
    ]

    def show(self, rows: Iterable[Any]) -> None:
        """Other rows, with the cursor where it was."""
        highlighted = self.highlighted
        self.set_options(rows)
        if highlighted is None:
            self.action_first()
        else:
            self.highlighted = highlighted


class Action(Button):
    """A one-line button."""

    def __init__(self, label: str, id: str, *, primary: bool = False) -> None:
        super().__init__(label, "primary" if primary else "default", id=id, compact=True)
        self.active_effect_duration = 0  # Textual ignores a key press while the effect lasts

    def rename(self, label: str) -> None:
        if self.label != label:
            self.label = label
            self.refresh(layout=True)


def button_row(labels: Mapping[str, str], *before: Widget) -> Horizontal:
    """A button for each id. The last one is the primary one."""
    buttons = [Action(label, id, primary=id == list(labels)[-1]) for id, label in labels.items()]
    return Horizontal(*before, *buttons, classes="buttons")


class Form(Vertical):
    """Scrolls to the focus, but unlike `VerticalScroll` leaves the arrow keys to move it."""


class Field(Horizontal):
    def __init__(self, label: str, *controls: Widget, **options: Any) -> None:
        super().__init__(*[Label(label)] * bool(label), *controls, **options)


class Note(Static):
    """Text that is never read as markup, and that can turn into an error message."""

    def __init__(self, text: str = "", **options: Any) -> None:
        super().__init__(text, markup=False, **options)
        self._said, self._hinting = Content(text), False

    def say(self, text: str | Content) -> None:
        self.remove_class("error")
        self._said = Content(visible(text, keep="\n")) if isinstance(text, str) else text
        self._hinting = False
        self._write(self._said)

    def complain(self, message: object) -> None:
        self.add_class("error")
        self._said, self._hinting = Content(), False
        self._write(Content(f"✗ {with_labels(message)}"))

    def hint(self, text: str | None) -> None:
        """Explain the control that has the focus. None brings back what was said before the hint."""
        if text is not None:
            self.remove_class("error")
            self._hinting = True
            self._write(Content(text))
        elif self._hinting:
            self.say(self._said)

    def _write(self, text: Content) -> None:
        # Laying the screen out again is most of the cost of a key, and one line for another needs none.
        one_line = self.content_size.height == 1 and text.cell_length <= self.content_size.width
        fixed = self.styles.height is not None and self.styles.height.is_cells
        self.update(text, layout=not fixed and (not one_line or "\n" in text.plain))


def titled(widget: Widget, title: str) -> Any:
    """`widget` as a panel, with a border and a title."""
    widget.add_class("panel", update=False)  # it is styled when it is mounted
    widget.border_title = Content(title)
    return widget
