"""Finding phrases and reading what stands around them.

Every look around is at most REACH characters long, which keeps the rules linear on any input.
Words come back in lower case with straight apostrophes.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ion_engine.cleaning.lexicon import ABBREVIATIONS, FUNCTION_WORDS, is_negation

REACH = 80
OPENERS = "\"'“‘«([{"
CLOSERS = "\"'”’»)]}"

_WORD = r"[^\W_]+(?:['’-][^\W_]+)*"
_WORDS = re.compile(_WORD)
_NEXT_WORD = re.compile(rf"\s+({_WORD})")
_RUN_OF_WORDS = re.compile(r"[\w\s'’-]*")
_LETTERS_ONLY = bytes(ord(chr(code).lower()) if chr(code).isalnum() else 32 for code in range(128)).ljust(256)
_FREQUENT = FUNCTION_WORDS | {"all", "other", "time"}
_SOUGHT: set[bytes] = set()  # the keys of all Phrases
_JOINED_BEFORE = re.compile(r"(?<=[\w/\\@#$=])|(?<=\w[-'’.])")
_JOINED_AFTER = re.compile(r"[\w/\\@=(\u0300-\u036f]|[-'’.]\w|-\s")


def plain(text: str) -> str:
    return text.lower().replace("’", "'")


def _flatten(text: str) -> bytes:
    """ASCII letters and digits in lower case and a space for all else, one byte for each character."""
    return text.encode("ascii", "replace").translate(_LETTERS_ONLY)


@lru_cache(maxsize=1)  # the rules ask about the same text one after another
def word_index(text: str) -> tuple[bytes, list[bytes], set[bytes]]:
    """The flattened text between two spaces, its words in order, and those that Phrases look for."""
    flat = b" " + _flatten(text) + b" "
    sequence = flat.split()
    return flat, sequence, _SOUGHT.intersection(sequence)


def stands_alone(text: str, start: int, end: int) -> bool:
    """Whether the span is whole words, and no part of a compound, a path or an identifier."""
    return not _JOINED_BEFORE.match(text, start) and not _JOINED_AFTER.match(text, end)


class Phrases:
    """A set of lower-case phrases to look for. A text that lacks their words costs one set operation."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._by_key: dict[bytes, list[tuple[bytes, str]]] = {}
        for phrase in phrases:
            flat = _flatten(phrase)
            rarest = max(flat.split(), key=lambda word: (word.decode() not in _FREQUENT, len(word)))
            self._by_key.setdefault(rarest, []).append((b" " + flat + b" ", phrase))
        self.keys = set(self._by_key)
        _SOUGHT.update(self.keys)
        word_index.cache_clear()

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Start, end and phrase of each occurrence, from the left, the longest first, without overlaps."""
        flat, _, present = word_index(text)
        found = []
        for key in self.keys & present:
            for needle, phrase in self._by_key[key]:
                start = flat.find(needle)
                while start >= 0:
                    found.append((start, -len(phrase), phrase))
                    start = flat.find(needle, start + 1)
        reached = 0
        for start, _, phrase in sorted(found):
            end = start + len(phrase)
            if start >= reached and plain(text[start:end]) == phrase and stands_alone(text, start, end):
                reached = end
                yield start, end, phrase


def before(text: str, position: int) -> str:
    return text[max(0, position - REACH) : position]


def mark_before(text: str, position: int) -> str:
    """The last character before `position` that is not white space, or nothing."""
    return before(text, position).rstrip()[-1:]


def mark_after(text: str, position: int) -> str:
    return text[position : position + REACH].lstrip()[:1]


def words_before(text: str, position: int) -> list[str]:
    """The words back to the last punctuation mark, the nearest first."""
    run = _RUN_OF_WORDS.match(before(text, position)[::-1])
    return _WORDS.findall(plain(run[0][::-1]).rpartition("--")[2].rpartition(" - ")[2])[::-1] if run else []


def word_before(text: str, position: int) -> str:
    """The previous word, or nothing if punctuation comes first."""
    last = before(text, position).rsplit(None, 1)[-1:]
    if not last or not last[0][-1].isalnum():
        return ""
    return plain(last[0] if last[0].isalnum() else _WORDS.findall(last[0])[-1])


def words_after(text: str, position: int, count: int) -> list[str]:
    """The next `count` words, with empty strings from the first punctuation mark on."""
    found: list[str] = []
    while len(found) < count and (match := _NEXT_WORD.match(text, position, position + REACH)):
        found.append(plain(match[1]))
        position = match.end()
    return found + [""] * (count - len(found))


def word_after(text: str, position: int) -> str:
    match = _NEXT_WORD.match(text, position, position + REACH)
    return plain(match[1]) if match else ""


def is_negated(text: str, position: int) -> bool:
    """Whether a negation earlier in the clause bears on `position`."""
    for word in words_before(text, position):
        if is_negation(word):
            return True
        if word in ("and", "but", "because"):
            break
    return False


def starts_sentence(text: str, position: int) -> bool:
    left = before(text, position)
    capital = text[position : position + 1].isupper()
    bare = left.rstrip(OPENERS + "_*")
    trimmed = bare.rstrip()
    if not trimmed:
        return True
    if capital and (left[len(bare) :].strip("_*") or "\n" in bare[len(trimmed) :]):
        return True  # a quotation or a line opens with a capital
    last = trimmed.rsplit(None, 1)[-1]
    if capital:
        if last in ("-", "*", "•", ">", "#", "##", "###") or last.endswith((":", "—", "--")):
            return True
        last = last.rstrip(CLOSERS + "_*")
    if bare == trimmed or not last.endswith((".", "!", "?", "…")):
        return False
    if not last.endswith("."):
        return capital or not last.endswith("…")
    stem = last[:-1].lstrip(OPENERS).lower()
    return stem not in ABBREVIATIONS and (capital or (len(stem) > 1 and "." not in stem))


def cased_like(original: str, replacement: str) -> str:
    if original.isupper() and len(original) > 1:
        return replacement.upper()
    return replacement[0].upper() + replacement[1:] if original.lstrip("'’")[0].isupper() else replacement
