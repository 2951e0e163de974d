"""How a token's bytes are written as its name, one to one.

| bytes        | name          | why                                                     |
|--------------|---------------|---------------------------------------------------------|
| ` going to`  | `going to`    | it starts a word                                        |
| `ing`        | `##ing`       | it attaches to what is before it                        |
| 0x0A         | `<0x0A>`      | one invisible byte, or bytes that are not UTF-8         |
| ` <pad>`     | ` <pad>`      | the space stays where the bare name would mean another  |
"""

import re
import reprlib
from collections.abc import Container

from ion_engine.runtime.errors import IonError

ATTACHED = "##"
RESERVED = "<|reserved_{}|>"
MAX_SPECIAL_LENGTH = 256
_raw = re.compile("(?:<0x[0-9A-F]{2}>)+")


def name_of(piece: bytes, specials: Container[str]) -> str:
    try:
        text = piece.decode()
    except UnicodeDecodeError:
        return _hexadecimal(piece)
    if len(piece) == 1 and not b"!" <= piece <= b"~":
        return _hexadecimal(piece)
    if not text.startswith(" "):
        name = ATTACHED + text
    else:
        name = text[1:]
        if not name or name[0].isspace() or name.startswith(ATTACHED) or is_raw(name) or name in specials:
            name = text
    return _hexadecimal(piece) if name in specials else name


def piece_of(name: str) -> bytes:
    if name.startswith(ATTACHED):
        return name[len(ATTACHED) :].encode()
    if is_raw(name):
        return bytes.fromhex(name.replace("<0x", "").replace(">", ""))
    return name.encode() if name.startswith(" ") else b" " + name.encode()


def is_raw(name: str) -> bool:
    return _raw.fullmatch(name) is not None


def is_reserved(name: str) -> bool:
    return re.fullmatch(r"<\|reserved_[0-9]+\|>", name) is not None


def _hexadecimal(piece: bytes) -> str:
    return "".join(f"<0x{byte:02X}>" for byte in piece)


def quoted(value: object) -> str:
    """A value from a file as a message shows it: short, however long or deeply nested it is."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return reprlib.repr(value)


def check_special(token: str) -> None:
    if not token.strip() or len(token) > MAX_SPECIAL_LENGTH or not token.isprintable():
        raise IonError(
            f"A special token is 1 to {MAX_SPECIAL_LENGTH} printable characters, not {quoted(token)}."
        )
    if is_raw(token):
        raise IonError(f"{quoted(token)} is how ion writes raw bytes, so it cannot be a special token.")
