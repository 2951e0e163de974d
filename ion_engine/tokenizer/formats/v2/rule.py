"""The one exception to longest match. Saved tokenizers depend on it, so it may not change.

A *bounded* token does not match where a letter comes next. ` of the` is bounded, so it does not match in
` of theory`. ` walk` is not, so it may start ` walking`.
"""

import re
from dataclasses import dataclass
from typing import Literal

from ion_engine.tokenizer.formats import rules

# Fixed ranges, not Unicode properties, which differ between versions. Ideographs are left out, so that a
# Chinese phrase may end anywhere. The first byte of a character tells whether it is in these ranges.
LETTERS = r"A-Za-z\u00c0-\u1fff"
LETTER_BYTES = frozenset([*range(0x41, 0x5B), *range(0x61, 0x7B), *range(0xC3, 0xE2)])

_LETTER = rb"(?:[A-Za-z]|[\xc3-\xe1][\x80-\xbf]+)"
_bounded = re.compile(rb"(?! ?%b+\Z).*%b" % (_LETTER, _LETTER), re.DOTALL).fullmatch
_digit = re.compile(rb"[0-9]").search

# Prompts end at the start of a line, after a sentence or before a number. These patterns find a token that
# could run past such a place, where a prompt would then get other ids than its text had in training.
# A token matches whatever stands around it. So `" She` counts, as a full stop may come before it, and ` is `
# does, as a number may follow it.
_CLOSING = "(?:[\"')\\]}]|’|”|»)".encode()
crosses_line = re.compile(rb"[\r\n][^\r\n]").search
crosses_sentence = re.compile(rb"(?:[.?!:]|\A%b)%b* |\S +[-$]?(?:[0-9]|\Z)" % (_CLOSING, _CLOSING)).search


@dataclass(frozen=True)
class Rules(rules.Rules):
    """All but `match` only limit the vocabulary. They are stored for `iterate`."""

    VERSION = "2.0"
    MAX_TOKEN_BYTES = 2**10  # which also bounds the work that hostile text can cause at each byte
    LETTER_BYTES = LETTER_BYTES

    match: Literal["words", "bytes"] = "words"
    digits: Literal["grouped", "single", "pairs"] = "grouped"
    split_lines: bool = False
    split_sentences: bool = False

    @property
    def alphabet(self) -> list[bytes]:
        """If all 100 pairs are tokens and no other holds a digit, a number splits from the left."""
        return super().alphabet + [b"%02d" % number for number in range(100 * (self.digits == "pairs"))]

    def is_bounded(self, piece: bytes) -> bool:
        """Whether `piece` ends in a letter and, past one leading space, holds something that is not one."""
        return self.match == "words" and _bounded(piece) is not None

    def fault(self, piece: bytes, token_class: str) -> str | None:
        if len(piece) == 1:
            return None
        is_pair = self.digits == "pairs" and len(piece) == 2 and piece.isdigit()
        if self.digits != "grouped" and _digit(piece) and not is_pair:
            return f"holds a digit, though `digits` is {self.digits}"
        if self.split_lines and crosses_line(piece):
            return "goes on past a line break, though `split_lines` is true"
        if self.split_sentences and crosses_sentence(piece):
            return "may go on past a sentence's end or into a number, though `split_sentences` is true"
        try:
            piece.decode()
        except UnicodeDecodeError:
            return "is neither one byte nor whole characters"
        return None
