"""The part of a form that one row of a table of options makes."""

from os.path import expanduser
from typing import Any

from textual.widget import Widget
from textual.widgets import Checkbox, Input

from ion_engine.runtime.errors import IonError
from ion_tui.app.widgets.form import Choice, Field, NumberInput, TextInput, Toggle
from ion_tui.app.widgets.paths import PathInput
from ion_tui.display.kinds import SEPARATOR
from ion_tui.display.messages import hint
from ion_tui.display.options import Option, Table

_BOXES = {"text": TextInput, "number": NumberInput, "path": PathInput}


class OptionField(Field):
    """A label and the control that suits the option's kind. The control's id is the option's name."""

    def __init__(
        self, option: Option, *beside: Widget, classes: str = "", titles: tuple[str, ...] = ()
    ) -> None:
        self.option, kind, usual = option, option.kind, option.usual
        self.control: Any
        if kind.control == "toggle":
            self.control = Toggle(option.label, usual is True, hint=option.example, id=option.name)
        elif usual in kind.choices:
            self.control = Choice(kind.choices, usual, id=option.name)
        elif kind.choices:
            self.control = Choice(("auto", *kind.choices), id=option.name, titles=titles)
        else:
            placeholder = option.example or self._text(usual)
            self.control = _BOXES[kind.control](
                self._text(option.default), placeholder=placeholder, id=option.name
            )
        super().__init__(
            "" if kind.control == "toggle" else option.label, self.control, *beside, classes=classes
        )

    def _text(self, value: Any) -> str:
        kind, items = self.option.kind, [] if value is None else self.option.items(value)
        return kind.join(items) if kind.split else "".join(items)

    @property
    def value(self) -> Any:
        """None if the user leaves it to the engine. An error names the field."""
        kind, typed = self.option.kind, self.control.value
        if kind.control == "toggle":
            return typed
        if kind.choices:
            return typed if typed in kind.choices else None
        if not typed.strip():
            return None
        text = typed if kind is SEPARATOR else typed.strip()
        if kind.control == "path":
            text = expanduser(text)
        try:
            return kind.parse(kind.split(text) if kind.split else text)
        except IonError as error:
            raise IonError(f"“{self.option.label}”: ", error) from None

    def show(self, value: Any) -> None:
        """Set the control, without a message that the user changed it."""
        with self.prevent(Input.Changed, Checkbox.Changed, Choice.Changed):
            self.control.value = self._text(value) if isinstance(self.control, Input) else value


def fields(table: Table, *names: str) -> list[OptionField]:
    return [OptionField(table[name]) for name in names]


def fields_in(parent: Widget) -> dict[str, OptionField]:
    return {field.option.name: field for field in parent.query(OptionField)}


def values_in(parent: Widget) -> dict[str, Any]:
    """The keyword arguments that a form gives. Fields that are empty, hidden or disabled give none."""
    values = {
        name: field.value for name, field in fields_in(parent).items() if field.display and not field.disabled
    }
    return {name: value for name, value in values.items() if value is not None}


def about(control: Widget | None) -> str | None:
    """The help of the option that `control` sets, if it sets one."""
    field = control.parent if control else None
    return hint(field.option) if isinstance(field, OptionField) and field.control is control else None
