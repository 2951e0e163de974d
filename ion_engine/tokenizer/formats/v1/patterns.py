"""The regular expression with which stock `tokenizers` cuts marked text into phrases and units.

It reads the byte alphabet: from 1.0, only a normalizer can turn text into bytes for a WordPiece model.
"""

import re
from collections.abc import Iterable
from itertools import groupby

from ion_engine.interface.byte_level import spell
from ion_engine.runtime.text import to_bytes
from ion_engine.tokenizer.formats.patterns import Choice, longest_of
from ion_engine.tokenizer.formats.stock import escape
from ion_engine.tokenizer.formats.v1.rule import LETTER, MAX_DIGITS, MAX_RUN, PUNCTUATION, Rules, split_units

_is_letter = re.compile(LETTER).match
_is_punctuation = re.compile(PUNCTUATION).match


def _in_class(characters: str) -> str:
    return re.sub("[-&~]", r"\\\g<0>", escape(characters))


def any_of(characters: str) -> str:
    return f"[{_in_class(characters)}]"


def any_byte(values: Iterable[int]) -> str:
    """A class of the byte alphabet. It is written with ranges, as a large trie repeats some classes."""
    codes = sorted(map(ord, spell(bytes(values))))
    ranges = []
    for _, run in groupby(enumerate(codes), lambda at: at[1] - at[0]):
        first, *rest = (_in_class(chr(code)) for _, code in run)
        ranges.append(f"{first}-{rest[-1]}" if rest else first)
    return f"[{''.join(ranges)}]"


# `rule.UNIT` in the byte alphabet. A character's first byte tells its kind.
SPACE = spell(b" ")
WHITE = any_byte(b"\t\n\x0b\x0c\r ")
CONTINUATION = any_byte(range(0x80, 0xC0))
_ASCII_MARKS = [code for code in range(0x80) if _is_punctuation(chr(code))]
_LETTER = any_byte(Rules.LETTER_BYTES)
_MARK = any_byte([*_ASCII_MARKS, 0xC2, 0xE2, *range(0xEE, 0xF5)])
_WHITE_OR_END = f"(?![^{WHITE[1:]})"
_LOOSE_SPACE = SPACE + _WHITE_OR_END
_BLANK = f"(?:{any_byte(range(0x09, 0x0E))}|{_LOOSE_SPACE})"
_UNIT = (
    f"{SPACE}?(?:{_LETTER}{CONTINUATION}*){{1,{MAX_RUN}}}"
    f"|{SPACE}?[0-9]{{1,{MAX_DIGITS}}}"
    f"|{SPACE}?(?:{_MARK}{CONTINUATION}*){{1,{MAX_RUN}}}(?:{_LOOSE_SPACE})?"
    f"|{_BLANK}{{1,{MAX_RUN}}}"
)
_INSIDE_A_RUN = f"(?<=[A-Za-z]){_LETTER}|(?<={any_byte(_ASCII_MARKS)})(?:{_MARK}|{_LOOSE_SPACE})"


def splitter(phrases: Iterable[str]) -> str:
    """Matches the longest of `phrases`, which come best first, that ends where a unit ends; else one unit.

    Nearly all phrases end in ASCII letters or punctuation and share one check of their end, which keeps the
    pattern small. That check is wrong where a run is cut for its length, so phrases with such a run
    have their own trie. It goes first: where both match, only the longer phrase can hold that run.
    """
    usual, with_full_run = [], []
    for rank, phrase in enumerate(phrases, 1):
        units, spelled, last = split_units(phrase), spell(to_bytes(phrase)), phrase[-1]
        if any(len(unit) >= MAX_RUN for unit in units):
            with_full_run.append(Choice(spelled, _end_of(units[-1]), 1 / rank))
        else:
            shared = last.isascii() and (_is_letter(last) or _is_punctuation(last))
            usual.append(Choice(spelled, "" if shared else _end_of(units[-1]), 1 / rank))
    tries = [(with_full_run, ""), (usual, f"(?!{_INSIDE_A_RUN})")]
    return "|".join([*(longest_of(entries) + check for entries, check in tries if entries), _UNIT])


def _end_of(unit: str) -> str:
    """A look-ahead that holds, after the text of `unit`, if the unit really ends there."""
    run = unit.strip(" ")
    leads_on = _WHITE_OR_END if unit.endswith(" ") else ""
    if _is_letter(run):
        return "" if len(run) == MAX_RUN else f"(?!{_LETTER})"
    if _is_punctuation(run):
        more = "" if len(run) == MAX_RUN else f"(?!{_MARK})"
        return leads_on or f"{more}(?!{_LOOSE_SPACE})"
    if run.isdigit():
        return "" if len(run) == MAX_DIGITS else "(?![0-9])"
    return leads_on + ("" if len(unit) == MAX_RUN else f"(?!{_BLANK})")
