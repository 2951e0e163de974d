"""The kinds of value that an option takes, and how people type each, on a command line or in a form."""

import csv
import math
import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, Literal, NamedTuple

from ion_engine.runtime.errors import IonError

_ESCAPES = {"n": "\n", "t": "\t", "f": "\f", "\\": "\\"}


class Kind(NamedTuple):
    """`parse` reads a value and `spell` writes it. `control` is what a form shows for it.

    A kind with `split` is a list. Its flag may be repeated, and `parse` gets all the items at once.
    In a form the items share one box: `split` takes its text apart, and `join` puts it together.
    """

    metavar: str | None
    parse: Callable[[Any], Any] = str
    control: Literal["text", "number", "path", "toggle", "choice"] = "text"
    spell: Callable[[Any], str] = str
    split: Callable[[str], Sequence[str]] | None = None
    join: Callable[[Iterable[str]], str] = ", ".join
    choices: Sequence[str] = ()


def parse_count(text: str) -> int:
    """A whole number as people type it: 32000, 32,000, 32_000, 32k, 100M or 1.5B."""
    whole, decimal = r"[0-9]{1,18}|[0-9]{1,3}(?:[,_][0-9]{3}){1,5}", r"[0-9]{1,9}\.[0-9]{1,3}(?= ?[kmb])"
    match = re.fullmatch(f"({whole}|{decimal}) ?([kmb]?)", text.strip().lower())
    if not match:
        raise IonError(f"{text!r:.40} is not a whole number such as 32000, 32k or 100M.")
    return int(Fraction(re.sub("[,_]", "", match[1])) * 1000 ** " kmb".index(match[2] or " "))


def parse_size(text: str) -> int:
    """An amount of memory or text, in bytes. 1GB is 10**9, and 1GiB is 2**30."""
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]{1,15})?) ?(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise IonError(f"{text!r:.40} is not a size such as 500MB or 20GB.")
    return round(Fraction(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def _spell_size(size: int) -> str:
    return re.sub("000MB$", "GB", re.sub("000000$", "MB", str(size)))


def _parse_text_size(text: str) -> int:
    """As `parse_size`, but a bare number or `20B` is refused, since it could as well be tokens."""
    if not re.search("[kmgt]", text.lower()) or not (size := parse_size(text)):
        raise IonError(f"{text!r:.40} is not an amount of text such as 500MB or 20GB.")
    return size


def parse_flops(text: str) -> float:
    """As people type them: 3e11, 300G, 1.5T or 300,000,000,000."""
    number = r"[0-9]{1,3}(?:[,_][0-9]{3}){1,7}|[0-9]{1,24}(?:\.[0-9]{1,9})?(?:e\+?[0-9]{1,2})?"
    if not (match := re.fullmatch(f"({number}) ?([kmgtp]?)(?:flops?)?", text.strip().lower())):
        raise IonError(f"{text!r:.40} is not a number of FLOPs such as 3e11 or 300G.")
    return float(re.sub("[,_]", "", match[1])) * 1000 ** " kmgtp".index(match[2] or " ")


def _parse_sizes(items: Sequence[str]) -> list[int]:
    """No vocabulary is below 100, so "32,000" can only be one size, while "500,800" is two."""
    sizes: list[str] = []
    for item in " ".join(items).replace(";", " ").split():
        is_one = re.fullmatch(r"(\d\d?(,\d{3})+|\d{3},000),?", item)
        sizes += [item.rstrip(",")] if is_one else re.findall("[^,]+", item)
    if not sizes or any(size.startswith("0") for size in sizes):
        raise IonError(f"write sizes as in 8000,16000 or 8k,16k, not {' '.join(items)!r}.")
    return list(map(parse_count, sizes))


def _parse_names(items: Sequence[str]) -> list[str]:
    """Tokenizers with commas between them. A path that exists is one name, even if it holds a comma.

    >>> _parse_names(["bpe, my models/old.json"])
    ['bpe', 'my models/old.json']
    """
    names: list[str] = []
    for item in items:
        names += [item] if os.path.exists(item) else filter(None, map(str.strip, item.split(",")))
    if not names:
        raise IonError("that names no tokenizer.")
    return names


def _parse_separator(text: str) -> str:
    r"""`\n`, `\t` and `\f` stand for the characters that cannot be typed in a line."""
    return re.sub(r"\\([ntf\\])", lambda escape: _ESCAPES[escape[1]], text)


def _spell_separator(separator: str) -> str:
    return separator.translate({ord(character): f"\\{letter}" for letter, character in _ESCAPES.items()})


def _split_tokens(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise IonError(f"tokens are quoted as in a shell: {error}.") from None


def _split_fields(text: str) -> list[str]:
    """As in a CSV header, quotes keep a comma inside a name."""
    return list(filter(None, map(str.strip, next(csv.reader([text], skipinitialspace=True)))))


def _join_fields(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' if "," in name else name for name in names)


def number(
    metavar: str, what: str, convert: Callable[[str], float], low: float = -math.inf, high: float = math.inf
) -> Kind:
    """`what` describes the values from `low` to `high` in an error, as in "a whole number from 1 to 61"."""

    def parse(text: str) -> float:
        try:
            value = convert(text)
        except ValueError:
            value = math.nan
        if not (low <= value <= high and abs(value) < math.inf):
            raise IonError(f"{text!r:.40} is not {what}.")
        return value

    return Kind(metavar, parse, "number")


def _share(text: str) -> float:
    return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)


def choice(*choices: str) -> Kind:
    return Kind(None, control="choice", choices=choices)


path = partial(Kind, control="path")

FLAG = Kind(None, bool, "toggle")
NAME, TEXT = Kind("NAME"), Kind("TEXT")
FILE, FOLDER, PATH = map(path, ("FILE", "FOLDER", "PATH"))
COUNT = Kind("N", parse_count, "number")
INTEGER = number("N", "a whole number", int)
NUMBER = number("X", "a number", float)
SHARE = number("SHARE", "a share below 1, such as 1% or 0.01", _share, 0, math.nextafter(1, 0))
WEIGHT = number("W", "a number such as 3 or 0.25", lambda text: float(text.strip().removesuffix("%")), 0)
SIZE = Kind("SIZE", parse_size, "number", _spell_size)
TEXT_SIZE = Kind("SIZE", _parse_text_size, "number")
FLOPS = Kind("N", parse_flops, "number", spell="{:.9g}".format)
SEPARATOR = Kind("TEXT", _parse_separator, spell=_spell_separator)
TOKENS = Kind("TOKEN", tuple, split=_split_tokens, join=shlex.join)
SOURCES = TOKENS._replace(metavar="SOURCE")
FIELDS = Kind(
    "NAME",
    lambda names: names[0] if len(names) == 1 else tuple(names),
    split=_split_fields,
    join=_join_fields,
)
SIZES = Kind("N[,N...]", _parse_sizes, "number", split=str.split)
TOKENIZERS = path("NAME[,...]", _parse_names, split=str.splitlines)
