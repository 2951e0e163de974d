"""The user's own strings, which a build learns nothing from and no token holds."""

import os
import re
import string
import unicodedata
from collections.abc import Iterable
from itertools import chain

from ion_engine.runtime.errors import IonError, Message, Setting
from ion_engine.runtime.events import Job, Notice
from ion_engine.runtime.files import StrPath
from ion_engine.tokenizer.formats.patterns import Choice, longest_of
from ion_engine.tokenizer.formats.v2.rule import LETTERS

MAX_FILE_BYTES = 2**22
MAX_LENGTH = 1024  # no token is longer
WHOLE_WORD_BELOW = 5  # shorter strings match only whole words, so that `Ed` does not exclude `walked`
_LETTER = f"[{LETTERS}]"
_letter = re.compile(_LETTER).match
_other_space = re.compile(r"[^\S ]")
_other_apostrophe = re.compile("[’‘ʼ´`]")
_LISTED = 20


def read_excluded(source: StrPath | Iterable[str]) -> tuple[str, ...]:
    """The strings of a file, one on each line, or of a list."""
    lines = _lines(source) if isinstance(source, str | os.PathLike) else source
    strings = set()
    for number, line in enumerate(lines, 1):
        text = " ".join(_cell(line).split())
        if len(text) > MAX_LENGTH or (len(text) == 1 and text.isascii()):
            raise IonError(
                f"Line {number} of ", Setting("exclude"), f" must have from 2 to {MAX_LENGTH:,} characters."
            )
        strings.add(text)
    return tuple(sorted(strings - {""}))


def _cell(line: str) -> str:
    """A line without what a spreadsheet puts around it: quotes, and the separators of empty cells."""
    line = line.strip("\ufeff,;" + string.whitespace)
    is_quoted = len(line) > 1 and line[0] == line[-1] == '"'
    return line[1:-1].replace('""', '"') if is_quoted else line


def _lines(path: StrPath) -> list[str]:
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise IonError(f"Cannot read the strings to exclude from {name}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise IonError(f"{name} is too large: the strings to exclude may take {MAX_FILE_BYTES >> 20} MB.")
    text = data.decode("utf-8-sig", "replace")
    if "\ufffd" in text or "\0" in text:
        raise IonError(f"{name} must be saved as UTF-8, with one string to exclude on each line.")
    if not text.strip():  # a failed export of the list must not pass for a clean build
        raise IonError(f"{name} is empty: it should have one string to exclude on each line.")
    return text.splitlines()


class Exclusion:
    r"""Finds any of some strings, whatever its letter case, white space, apostrophes and Unicode form.

    >>> Exclusion(["Jane Doe", "Ed"]).around("ed asked JANE\n doe.")
    ['', ' asked ', '.']
    """

    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = list(strings)
        forms = {
            _folded(unicodedata.normalize(form, text)) for text in self._strings for form in ("NFC", "NFD")
        }
        pattern = longest_of(Choice(text, _word_check(text)) for text in forms) if forms else "(?!)"
        self._pattern = re.compile(pattern.replace(" ", " +"), re.IGNORECASE)

    def occurs_in(self, text: str) -> bool:
        return len(self.around(text)) > 1

    def around(self, text: str, found: set[str] | None = None) -> list[str]:
        """The parts of `text` between the strings, which are added to `found`."""
        matches = list(self._pattern.finditer(_plain(text)))
        if found is not None:
            found.update(_key(match[0]) for match in matches)
        edges = [0, *chain.from_iterable(match.span() for match in matches), len(text)]
        return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def report_unmatched(self, found: set[str], job: Job) -> None:
        """A string that matched nothing may be misspelt, and the real one would then not be excluded."""
        joined = "\n".join(found)  # `Doe` was there too if `Jane Doe` was found
        unmatched = [text for text in self._strings if _key(text) not in found and _key(text) not in joined]
        if unmatched:
            listed = ", ".join(map(repr, unmatched[:_LISTED]))
            more = f" and {len(unmatched) - _LISTED:,} more" if len(unmatched) > _LISTED else ""
            job.emit(
                Notice(Message("These strings of ", Setting("exclude"), f" matched no text: {listed}{more}."))
            )


def _plain(text: str) -> str:
    """With one kind of space and of apostrophe. Every character keeps its position."""
    return _other_apostrophe.sub("'", _other_space.sub(" ", text))


def _folded(text: str) -> str:
    return _plain(text.lower() if len(text.lower()) == len(text) else text)


def _key(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(_plain(text).lower().split()))


def _word_check(text: str) -> str:
    """What must hold at the end of a match: for a short string, that no letter joins it on either side."""
    if len(text) >= WHOLE_WORD_BELOW:
        return ""
    before, after = f"(?<!{_LETTER}.{{{len(text)}}})", f"(?!{_LETTER})"
    return before * bool(_letter(text[0])) + after * bool(_letter(text[-1]))
