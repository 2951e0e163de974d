"""Text as bytes, in parts and in batches."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from ion_engine.runtime.errors import IonError

Item = TypeVar("Item")

_line_start = re.compile(r"\n(?=[^\t-\r ])")


def to_bytes(text: str) -> bytes:
    return str.encode(text, "utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    """The inverse of `to_bytes`. Bytes that no text gives, as a model may emit, become U+FFFD."""
    return data.decode("utf-8", ERRORS)


def _surrogate_or_replacement(error: UnicodeError) -> tuple[str | bytes, int]:
    try:
        return codecs.lookup_error("surrogatepass")(error)  # type: ignore[arg-type]
    except UnicodeDecodeError:
        return codecs.replace_errors(error)


ERRORS = "ion"
codecs.register_error(ERRORS, _surrogate_or_replacement)


def cut_at_lines(text: str, size: int) -> Iterator[str]:
    """Parts of at least `size` characters, each cut before a line that is not indented."""
    start = 0
    while match := _line_start.search(text, start + size):
        yield text[start : match.end()]
        start = match.end()
    yield text[start:]


def check_documents(texts: object) -> None:
    """A string is iterable too, and each of its characters would pass for a document."""
    if isinstance(texts, str | os.PathLike):
        raise IonError(
            "texts takes a list of documents, not one string or path: pass Corpus(path), or [text]."
        )


def byte_size(texts: Iterable[str]) -> int:
    return sum(len(to_bytes(text)) for text in texts)


def batched(
    items: Iterable[Item], limit: int, size: Callable[[Any], int] = len, overhead: int = 0
) -> Iterator[list[Item]]:
    """The items in order. A batch ends with the one that brings its size to `limit`.

    Each item counts as its `size` and `overhead` more.
    """
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item) + overhead
        if total >= limit:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def beginning(texts: Iterable[str], characters: int) -> list[str]:
    """The texts up to that many characters in all. The rest is not read."""
    taken = []
    for text in texts:
        # A slice would turn a conversation into a plain string.
        taken.append(text if len(text) <= characters else text[:characters])
        characters -= len(text)
        if characters <= 0:
            break
    return taken


def any_of(strings: Iterable[str]) -> re.Pattern[str]:
    """Matches the longest of `strings`, as a group, so that `split` puts each match at an odd index."""
    return re.compile(f"({'|'.join(map(re.escape, sorted(strings, key=len, reverse=True))) or '(?!)'})")
