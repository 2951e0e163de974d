"""Values as records spell them: JSON in strings, flags, numbers, nulls and prose."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

_FLAGS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}

_WORDS_IN_A_LABEL = 4  # as in "high school world history"
_LETTER = re.compile(r"[^\W\d_]")
_SENTENCE_OR_LINE_END = re.compile(r"""\s\S{0,40}[.!?…।؟]["'”’)]?\Z|\n""")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{12}|[。！？]")
_CHARACTERS_TESTED = 2000


class Number(float):
    """A JSON number that keeps its spelling: the answer `2.50` is not to be learnt as `2.5`."""

    def __init__(self, spelling: str) -> None:
        self._spelling = spelling

    def __str__(self) -> str:
        return self._spelling


EXACT_JSON = json.JSONDecoder(parse_float=Number)


class Decoded(dict[str, Any]):
    """An object from a column of JSON type. Arrow has not padded it, so its nulls are its own."""


@lru_cache(maxsize=4096)
def folded(name: object) -> str:
    """A field's name as it is compared: `Kto Tag` is `kto_tag`."""
    return str(name).strip().casefold().replace(" ", "_").replace("-", "_")


def parsed(value: Any) -> Any:
    """Tables often hold a nested value as JSON in a string. Any other value is returned as it is."""
    if isinstance(value, str) and value[:100].lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            return EXACT_JSON.decode(value)
    return value


def unquoted(value: Any) -> Any:
    """The object or list in a string of JSON, however many times it was encoded. All else stays as it is."""
    inner = value
    with suppress(ValueError, RecursionError):
        while isinstance(inner, str):
            inner = EXACT_JSON.decode(inner)
    return inner if isinstance(inner, dict | list) else value


def listed(value: Any) -> list[Any]:
    value = parsed(value)
    if isinstance(value, list):
        return [*map(parsed, value)]
    return [value] if value else []


def flag(value: Any) -> bool | None:
    """True, false, 1 or 0, also as a table's cell spells them. Anything else gives `None`."""
    return _FLAGS.get(str(value).strip().lower()) if isinstance(value, str | int | float) else None


def spelled(value: Any) -> str:
    """A string or a number as it was written, and any other value as JSON."""
    if isinstance(value, str | Number):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def without_nulls(value: Any, keep: tuple[str, ...] = (), spared: Any = ()) -> Any:
    """Nulls stay under the keys in `keep`, and in objects of the class `spared`."""
    if isinstance(value, dict) and not isinstance(value, spared):
        return {
            key: without_nulls(item, keep, spared)
            for key, item in value.items()
            if item is not None or key in keep
        }
    return [without_nulls(item, keep, spared) for item in value] if isinstance(value, list) else value


def prose_in(value: Any) -> Iterator[str]:
    """The strings, at any depth, that have five words, end as a sentence does, or have several lines.

    >>> list(prose_in({"id": "a-17", "topic": "Creative writing", "notes": ["Tarn won."], "score": 0.5}))
    ['Tarn won.']
    """
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from prose_in(item)
    elif isinstance(value, str):
        start = value.strip()[:_CHARACTERS_TESTED]
        words = sum(1 for word in start.split() if _LETTER.search(word))
        if words > _WORDS_IN_A_LABEL or _SENTENCE_OR_LINE_END.search(start) or _UNSPACED.search(start):
            yield value.strip()
