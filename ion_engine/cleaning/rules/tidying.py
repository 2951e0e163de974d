"""What every cleaning does: Unicode, control characters and spacing."""

import re
import unicodedata

from ion_engine.cleaning.context import (
    Edits,
    spans,
)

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


def restore_windows(text: str) -> Edits:
    """Windows-1252 that was read as Latin-1 has control characters for its punctuation: U+0092 for ’."""
    if not text.isascii():
        for span in spans(_MISREAD, text):
            yield span, span.written.encode("latin-1").decode("cp1252")


def tidy_characters(text: str) -> Edits:
    for span in spans(_UNTIDY, text):
        found = span.written
        yield span, unicodedata.normalize("NFKC", found) if found.isalnum() else _REPLACEMENTS.get(found, "")


def compose(text: str) -> Edits:
    if not unicodedata.is_normalized("NFC", text):
        for span in spans(_COMPOSABLE, text):
            if (composed := unicodedata.normalize("NFC", span.written)) != span.written:
                yield span, composed


def trim_lines(text: str) -> Edits:
    if " \n" in text or text.endswith(" "):
        yield from ((span, "") for span in spans(_TRAILING_SPACE, text))


def collapse_spaces(text: str) -> Edits:
    """Indentation stays, and so does every tab, which may end an empty cell of a table."""
    if "  " in text:
        yield from ((span, " ") for span in spans(_WIDE_SPACE, text))
