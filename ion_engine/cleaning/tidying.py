"""What every cleaning does: Unicode, control characters and spacing."""

import re
import unicodedata
from collections.abc import Iterator

from ion_engine.cleaning.edits import Edit

_REPLACEMENTS = {
    **dict.fromkeys(("\r\n", "\r", "\u2028", "\u2029"), "\n"),
    **dict.fromkeys("\x0b\x0c\xa0\u1680\u202f\u205f\u3000", " "),
    **dict.fromkeys(map(chr, range(0x2000, 0x200B)), " "),
}
_INVISIBLE = "\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff\ufffe\uffff\ud800-\udfff"
_COMPATIBLE = (
    "\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a"  # ligatures, full-width letters and digits
)
_UNTIDY = re.compile(
    f"[\x00-\x08\x0b-\x1f\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000{_INVISIBLE}{_COMPATIBLE}]"
    r"(?:(?<=\r)\n|(?<=\x1b)\[[0-9;?]{0,40}[A-Za-z])?"
)
_MISREAD = re.compile("[\x80\x82-\x8c\x8e\x91-\x9c\x9e\x9f]")
# Composed in short stretches, because sorting one endless run of accents takes quadratic time.
_COMPOSABLE = re.compile(r"[A-Za-z<=>]?[^\x00-\x7f]{1,256}")
_TRAILING_SPACE = re.compile(r" (?<!  ) *$", re.MULTILINE)
_WIDE_SPACE = re.compile(r" (?<=\S ) +")


def restore_windows(text: str) -> Iterator[Edit]:
    """Windows-1252 that was read as Latin-1 has control characters for its punctuation: U+0092 for ’."""
    for match in () if text.isascii() else _MISREAD.finditer(text):
        yield Edit(*match.span(), match[0].encode("latin-1").decode("cp1252"))


def tidy_characters(text: str) -> Iterator[Edit]:
    for match in _UNTIDY.finditer(text):
        found = match[0]
        letters = unicodedata.normalize("NFKC", found) if found.isalnum() else ""
        yield Edit(*match.span(), _REPLACEMENTS.get(found, letters))


def compose(text: str) -> Iterator[Edit]:
    if not unicodedata.is_normalized("NFC", text):
        for match in _COMPOSABLE.finditer(text):
            if (composed := unicodedata.normalize("NFC", match[0])) != match[0]:
                yield Edit(*match.span(), composed)


def trim_lines(text: str) -> Iterator[Edit]:
    if " \n" in text or text.endswith(" "):
        yield from (Edit(*match.span(), "") for match in _TRAILING_SPACE.finditer(text))


def collapse_spaces(text: str) -> Iterator[Edit]:
    """Indentation stays, and so does every tab, which may end an empty cell of a table."""
    if "  " in text:
        yield from (Edit(*match.span(), " ") for match in _WIDE_SPACE.finditer(text))
