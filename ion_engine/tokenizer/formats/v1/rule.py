"""The boundary rule and the unit rule. Saved tokenizers depend on both, so neither may change.

*Marked* text has one more space at its start and wherever `BOUNDARY` matches, which makes a word look
the same after a space, a line break or an opening mark. Marked text is cut into units by `UNIT`. Any run
of whole units splits the same way on its own as in its context, so a token is fully described by its text.
"""

import re
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ion_engine.interface.roles import TokenClass
from ion_engine.runtime.text import to_bytes, to_text
from ion_engine.tokenizer.formats import rules

# Fixed ranges, not Unicode properties, which differ between versions. They follow UTF-8's lead bytes:
# Latin-1 marks, U+2000 to U+2FFF and everything from U+E000 (emoji included) count as punctuation.
LETTERS = r"A-Za-z\u00c0-\u1fff\u3000-\udfff"
SPACES = r"\t\n\x0b\x0c\r "
OPENERS = '(["“‘—-/_`*'
MAX_RUN = 64
MAX_DIGITS = 3

LETTER = f"[{LETTERS}]"
PUNCTUATION = f"[^{LETTERS}0-9{SPACES}]"
LOOSE_SPACE = f" (?![^{SPACES}])"  # a space that does not lead into a word, a number or punctuation
BLANK = rf"(?:[\t\n\x0b\x0c\r]|{LOOSE_SPACE})"

UNIT = (
    f" ?{LETTER}{{1,{MAX_RUN}}}"
    f"| ?[0-9]{{1,{MAX_DIGITS}}}"
    f"| ?{PUNCTUATION}{{1,{MAX_RUN}}}(?:{LOOSE_SPACE})?"
    f"|{BLANK}{{1,{MAX_RUN}}}"
)

_OPENER = f"[{re.escape(OPENERS)}]"
BOUNDARY = rf"(?:(?<=\n)(?= *[^{SPACES}])|(?<={_OPENER})(?= *{LETTER})|(?<=[{SPACES}]')(?= *{LETTER}))"

# Starting with a character class lets `re` skip ahead instead of trying the look-behinds everywhere.
_MARK = rf"[\n'{re.escape(OPENERS)}]{BOUNDARY}"
_white_space = re.compile(f"[{SPACES}]+")

# Patterns with `LETTERS` take milliseconds each to compile, so `re` does that when they are first used.
split_units = partial(re.findall, UNIT)


def mark(text: str) -> str:
    return re.sub(_MARK, lambda match: match[0] + " ", " " + text) if text else ""


def unmark(marked: str) -> str:
    return "".join(re.split(f"({_MARK}) ", marked)).removeprefix(" ")


@dataclass(frozen=True)
class Rules(rules.Rules):
    VERSION = "1.0"
    MAX_TOKEN_BYTES = 2**15  # a build's longest is 64 units of 258 bytes
    LETTER_BYTES = frozenset([*range(0x41, 0x5B), *range(0x61, 0x7B), *range(0xC3, 0xE2), *range(0xE3, 0xEE)])
    IMPLICIT_SPACE = True

    lowercase: bool = False
    whitespace: Literal["keep", "drop"] = "keep"
    fallback: Literal["fragments", "characters"] = "fragments"

    @property
    def lossless(self) -> bool:
        return not self.lowercase and self.whitespace == "keep"

    @property
    def alphabet(self) -> list[bytes]:
        """The 256 bytes and, with no fragments to carry a word's space, the characters that start one."""
        starters = range(0x21, 0x7F) if self.fallback == "characters" else ()
        return super().alphabet + [bytes([0x20, byte]) for byte in starters]

    def prepare(self, text: str) -> str:
        """Apply the lossy rules, which come before marking."""
        if self.lowercase:
            text = lower(text)
        if self.whitespace == "drop":
            text = _white_space.sub(" ", text).strip(" ")
        return text

    def matched(self, text: str) -> bytes:
        return to_bytes(mark(self.prepare(text)))

    def shown(self, text: str) -> str:
        return unmark(text)

    def units(self, piece: bytes) -> list[bytes]:
        return list(map(to_bytes, split_units(to_text(piece))))

    def token_class(self, piece: bytes, estimate: TokenClass) -> TokenClass:
        if len(self.units(piece)) > 1:
            return "phrase"
        return "word" if estimate == "phrase" else estimate

    def fault(self, piece: bytes, token_class: str) -> str | None:
        text = to_text(piece)
        several = re.match(UNIT, text).end() < len(text)  # type: ignore[union-attr]
        if token_class == "phrase":
            return None if several else "is one unit, so it belongs among the words"
        # Part of a character reads as a mark of its own.
        return (
            "is several units, so it belongs among the phrases" if several and "\ufffd" not in text else None
        )

    def origins(self, text: str) -> list[int]:
        """For each character of `prepare(text)`, the index of the one in `text` that it came from."""
        dropped: set[int] = set()
        if self.whitespace == "drop":
            for run in _white_space.finditer(text):
                inside = run.start() > 0 and run.end() < len(text)
                dropped.update(range(run.start() + inside, run.end()))
        return [
            index
            for index, character in enumerate(text)
            if index not in dropped
            for _ in (lower(character) if self.lowercase else character)
        ]


# `str.lower` follows its Python's Unicode version. These capitals came after version 13 (Python 3.10), up
# to 17. A capital sigma is here because `str.lower` alone would spell it by its context.
_LOWER = {0x3A3: 0x3C3, 0x1C89: 0x1C8A, 0x2C2F: 0x2C5F, 0xA7CB: 0x264, 0xA7DC: 0x19B}
_LOWER |= {capital: capital + 1 for capital in (0xA7C0, *range(0xA7CC, 0xA7DC, 2))}
_LOWER |= {capital: capital + 0x27 for capital in set(range(0x10570, 0x10596)) - {0x1057B, 0x1058B, 0x10593}}
_LOWER |= {capital: capital + 0x20 for capital in range(0x10D50, 0x10D66)}
_LOWER |= {capital: capital + 0x1B for capital in range(0x16EA0, 0x16EB9)}
_pinned = re.compile(f"[{''.join(map(chr, _LOWER))}]")


def lower(text: str) -> str:
    """Lower case a character at a time, the same in every Python."""
    if not text.isascii():
        text = _pinned.sub(lambda match: match[0].translate(_LOWER), text)
    return text.lower()
