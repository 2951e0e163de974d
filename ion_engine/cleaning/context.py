"""Finding spans of a text and reading what stands around them.

Every look around is at most REACH characters long, which keeps the rules linear on any input.
Words come back in lower case with straight apostrophes.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from msgspec import Struct

from ion_engine.cleaning.lexicon import ABBREVIATIONS, FUNCTION_WORDS

REACH = 80
OPENERS = "\"'“‘«([{_*"
_CLOSERS = "\"'”’»)]}_*"

_WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")
_NEXT_WORD = re.compile(rf"\s+({_WORD.pattern})")
_UP_TO_LAST_MARK = re.compile(r"\A.*(?:[^\w\s'’-]|--| - )", re.DOTALL)
_JOINED_BEFORE = re.compile(r"(?<=[\w/\\@#$=])|(?<=\w[-'’.])")
_JOINED_AFTER = re.compile(r"[\w/\\@=(\u0300-\u036f]|[-'’.]\w|-\s")
_LETTERS_ONLY = bytes(ord(chr(code).lower()) if chr(code).isalnum() else 32 for code in range(128)).ljust(256)
_FREQUENT = FUNCTION_WORDS | {"all", "other", "time"}
_KEYWORDS: set[bytes] = set()  # those of all Phrases


def plain(text: str) -> str:
    return text.lower().replace("’", "'")


class Span(Struct, eq=False, gc=False):
    """`text[start:end]`. `left` and `right` are the characters beside it, and empty at the text's ends."""

    text: str
    start: int
    end: int

    @property
    def left(self) -> str:
        return self.text[self.start - 1 : self.start]

    @property
    def right(self) -> str:
        return self.text[self.end : self.end + 1]

    @property
    def written(self) -> str:
        return self.text[self.start : self.end]

    def widened(self, left: int, right: int) -> "Span":
        return Span(self.text, self.start - left, self.end + right)

    def through(self, later: "Span") -> "Span":
        return Span(self.text, self.start, later.end)

    def followed_by(self, pattern: re.Pattern[str]) -> "Span | None":
        """This span together with what `pattern` matches right after it, if it does."""
        match = pattern.match(self.text, self.end)
        return Span(self.text, self.start, match.end()) if match else None

    def gap_to(self, later: "Span") -> str:
        return self.text[self.end : later.start]

    def before(self) -> str:
        return self.text[self.start - REACH if self.start > REACH else 0 : self.start]

    def after(self) -> str:
        return self.text[self.end : self.end + REACH]

    def mark_before(self) -> str:
        """The last character before it that is not white space, or nothing."""
        return self.before().rstrip()[-1:]

    def mark_after(self) -> str:
        return self.after().lstrip()[:1]

    def words_before(self) -> list[str]:
        """The words back to the last punctuation mark, the nearest first."""
        return _WORD.findall(plain(_UP_TO_LAST_MARK.sub("", self.before())))[::-1]

    def word_before(self) -> str:
        """The previous word, or nothing if punctuation comes first."""
        before = self.before().rstrip()
        return plain(_WORD.findall(before.rsplit(None, 1)[-1])[-1]) if before[-1:].isalnum() else ""

    def words_after(self, count: int) -> list[str]:
        """The next `count` words, with empty strings from the first punctuation mark on."""
        found, position = [""] * count, self.end
        for index in range(count):
            if match := _NEXT_WORD.match(self.text, position, position + REACH):
                found[index], position = plain(match[1]), match.end()
        return found

    def word_after(self) -> str:
        return self.words_after(1)[0]

    def stands_alone(self) -> bool:
        """Whether it is whole words, and no part of a compound, a path or an identifier."""
        return not _JOINED_BEFORE.match(self.text, self.start) and not _JOINED_AFTER.match(
            self.text, self.end
        )

    def starts_sentence(self) -> bool:
        before = self.before()
        capital = self.text[self.start].isupper()
        bare = before.rstrip(OPENERS)
        trimmed = bare.rstrip()
        if not trimmed:
            return True
        last = trimmed.rsplit(None, 1)[-1]
        if capital:
            opens_quotation_or_line = before.removeprefix(bare).strip("_*") or "\n" in bare[len(trimmed) :]
            after_bullet = last in ("-", "*", "•", ">", "#", "##", "###")
            if opens_quotation_or_line or after_bullet or last.endswith((":", "—", "--")):
                return True
            last = last.rstrip(_CLOSERS)
        if bare == trimmed:
            return False
        if not last.endswith("."):
            return last.endswith(("!", "?")) or (capital and last.endswith("…"))
        stem = last[:-1].lstrip("\"'“‘«([{").lower()
        return stem not in ABBREVIATIONS and (capital or (len(stem) > 1 and "." not in stem))

    def is_name(self) -> bool:
        """Whether it is capitalised, though no sentence starts here."""
        return self.written.istitle() and not self.starts_sentence()


# A rule yields edits: each is a span, and the text to put in its place or else REMOVE.
# Unlike an empty text, REMOVE also mends the spaces, commas and capitals around the span.
REMOVE = None
Edit = tuple[Span, str | None]
Edits = Iterator[Edit]
Finder = Callable[[str], Iterable[Edit]]


def spans(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    for match in pattern.finditer(text):
        yield Span(text, match.start(), match.end())


def _flatten(text: str) -> bytes:
    """A byte for each character, between two spaces: ASCII letters and digits in lower case, or a space."""
    return b" %b " % text.encode("ascii", "replace").translate(_LETTERS_ONLY)


@lru_cache(maxsize=1)  # the rules ask about the same text one after another
def word_index(text: str) -> tuple[bytes, list[bytes], set[bytes]]:
    """The flattened text, its words in order, and the keywords of Phrases among them."""
    flat = _flatten(text)
    sequence = flat.split()
    return flat, sequence, _KEYWORDS.intersection(sequence)


class Phrases:
    """Lower-case phrases to look for. One is searched for only if its rarest word, its keyword, is there."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._by_keyword: dict[bytes, list[tuple[str, bytes]]] = {}
        for phrase in phrases:
            flat = _flatten(phrase)
            keyword = max(flat.split(), key=lambda word: (word.decode() not in _FREQUENT, len(word)))
            self._by_keyword.setdefault(keyword, []).append((phrase, flat))
        _KEYWORDS.update(self._by_keyword)

    def find(self, text: str) -> Iterator[tuple[Span, str]]:
        """Each occurrence and its phrase, from the left, the longest first, without overlaps."""
        flat, _, present = word_index(text)
        found = []
        for keyword in present:
            for phrase, needle in self._by_keyword.get(keyword, ()):
                start = -1
                while (start := flat.find(needle, start + 1)) >= 0:
                    found.append((start, -len(phrase), phrase))
        found.sort()
        reached = 0
        for start, _, phrase in found:
            span = Span(text, start, start + len(phrase))
            if start >= reached and plain(span.written) == phrase and span.stands_alone():
                reached = span.end
                yield span, phrase


CUES: dict[Finder, set[int]] = {}


def cued_by(cues: Iterable[int]) -> Callable[[Finder], Finder]:
    """Declare that a finder finds nothing in a text whose UTF-8 has none of these bytes, so it is skipped."""

    def declare(finder: Finder) -> Finder:
        CUES[finder] = set(cues)
        return finder

    return declare
