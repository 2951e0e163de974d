"""The errors that the engine raises on purpose, and messages that name a setting."""

from collections.abc import Callable
from typing import NamedTuple


class Setting(NamedTuple):
    """A setting by its Python keyword, with the `value` to give it, if the message advises one.

    The command shows `Setting("match", "bytes")` as `--match bytes`, and the app by its field's label.
    """

    name: str
    value: object = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class Message(str):
    """One line of text and settings. As a `str`, it names them as a Python program would.

    >>> Message("Build with ", Setting("match", "bytes"), ".")
    "Build with match='bytes'."

    A part may be another message or an `IonError`. Pass it whole: an f-string would lose its settings.
    """

    parts: tuple[str | Setting, ...]

    def __new__(cls, *parts: object) -> "Message":
        flat = tuple(each for part in parts for each in _parts_of(part))
        message = super().__new__(cls, "".join(map(str, flat)))
        message.parts = flat
        return message


def worded(message: object, name_of: Callable[[Setting], str]) -> str:
    """A message or an error, with each setting as `name_of` gives it."""
    return "".join(name_of(part) if isinstance(part, Setting) else part for part in _parts_of(message))


def _parts_of(part: object) -> tuple[str | Setting, ...]:
    if isinstance(part, IonError):
        part = part.args[0]
    if isinstance(part, Message):
        return part.parts
    return (part if isinstance(part, Setting) else str(part),)


class IonError(ValueError):
    """Bad input. `str(error)` is one line that names the cause and, where there is one, the fix.

    It takes the parts of a `Message`.
    """

    def __init__(self, *parts: object) -> None:
        super().__init__(Message(*parts))


class CompileError(IonError):
    """Numba cannot compile a kernel. Encoding goes on in plain Python, and a build stops."""


class Cancelled(Exception):
    """A job stopped because its cancel check returned true."""
