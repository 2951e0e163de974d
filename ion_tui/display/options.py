"""Settings as people type them, on a command line or in a form."""

import os
import re
from dataclasses import fields
from fractions import Fraction

from ion_engine.building.settings import CLASSIC, SHORTEST, Settings
from ion_engine.runtime.errors import IonError
from ion_tui.display.flags import flag_of

_ESCAPES = {"n": "\n", "t": "\t", "f": "\f", "\\": "\\"}


def parse_count(text: str) -> int:
    """A whole number as people type it: 32000, 32,000, 32_000, 32k, 100M or 1.5B."""
    whole, decimal = r"[0-9]{1,18}|[0-9]{1,3}(?:[,_][0-9]{3}){1,5}", r"[0-9]{1,9}\.[0-9]{1,3}(?= ?[kmb])"
    match = re.fullmatch(f"({whole}|{decimal}) ?([kmb]?)", text.strip().lower())
    if not match:
        raise IonError(f"{text!r:.40} is not a whole number such as 32000, 32k or 100M.")
    return int(Fraction(re.sub("[,_]", "", match[1])) * {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}[match[2]])


def parse_size(text: str) -> int:
    """An amount of memory or text, in bytes. 1GB is 10**9, and 1GiB is 2**30."""
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]{1,15})?) ?(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise IonError(f"{text!r:.40} is not a size such as 500MB or 20GB.")
    return round(Fraction(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def parse_text_size(text: str) -> int:
    """As `parse_size`, but a bare number or `20B` is refused, since it could as well be tokens."""
    if not re.search("[kmgt]", text.lower()) or not (size := parse_size(text)):
        raise IonError(f"{text!r:.40} is not an amount of text such as 500MB or 20GB.")
    return size


def parse_names(text: str) -> list[str]:
    """Tokenizers with commas between them. A path that exists is one name, even if it holds a comma.

    >>> parse_names("bpe, my models/old.json")
    ['bpe', 'my models/old.json']
    """
    return [text] if os.path.exists(text) else list(filter(None, map(str.strip, text.split(","))))


def parse_separator(text: str) -> str:
    r"""`\n`, `\t` and `\f` stand for the characters that cannot be typed in a line."""
    return re.sub(r"\\([ntf\\])", lambda escape: _ESCAPES[escape[1]], text)


def typed_separator(separator: str) -> str:
    return separator.translate({ord(character): f"\\{letter}" for letter, character in _ESCAPES.items()})


def command_line(settings: Settings) -> list[str]:
    """The fewest flags that give `settings`."""
    classic = all(getattr(settings, name) == value for name, value in CLASSIC.items())
    base = Settings.of(classic=classic, shortest=settings.shortest)
    flags = ["--classic"] * classic + ["--shortest"] * settings.shortest
    for name in (field.name for field in fields(Settings)):
        value = getattr(settings, name)
        if (
            value == getattr(base, name)
            or (name == "max_vocab" and settings.take_needed)
            or (name in SHORTEST and settings.format_1)
            or name in ("chat_template", "excluded", "repeats")
        ):
            continue
        if name == "special_tokens":
            flags += [part for token in value for part in (flag_of(name), token)]
        elif name == "max_memory" and value % 10**6 == 0:
            flags += [flag_of(name), f"{value // 10**6}MB"]
        elif isinstance(value, bool):
            flags.append(flag_of(name if value else f"no_{name}"))
        else:
            flags += [flag_of(name), str(value)]
    return flags
