"""Cutting text into the units from which a build proposes its candidates.

In format 2.0, a unit is a run of letters, of punctuation or of white space, up to three digits, or one other
character, such as an ideograph. All but white space take one leading space. Unlike format 1.0's, these are no
part of the format, and may change.
"""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numba import uint64

from ion_engine.runtime.compiled.intrinsics import WINDOW, bytes_between, lowest_bit
from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.runtime.compiled.packing import padded
from ion_engine.runtime.text import to_text
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.formats.v1 import rule as v1
from ion_engine.tokenizer.formats.v1 import unit_kernels
from ion_engine.tokenizer.formats.v2 import rule as v2

LETTER, PUNCTUATION, WHITE = 1, 2, 4
CONTINUATION = 7  # a later byte of a character, which continues a run of any kind
KINDS = np.full(256, PUNCTUATION, np.uint8)
KINDS[list(v2.LETTER_BYTES)] = LETTER
KINDS[[*range(9, 14), 32]] = WHITE
KINDS[48:58], KINDS[0xE3:], KINDS[0x80:0xC0] = 0, 0, CONTINUATION
_LONGEST_RUN = 120  # bytes; the unit then ends with its character
_ONE = np.uint64(1)
_IS_STOP = np.isin(np.arange(256), list(b".?!:"))


@helper
def _whole(leads: np.uint64, later: np.uint64) -> np.uint64:
    """All the bytes of the characters, of up to three, that start at `leads`."""
    second = leads << 1 & later
    return leads | second | second << 1 & later


@helper
def _starts(text: np.ndarray, at: int, inside: np.uint64) -> np.uint64:
    """A bit for each of bytes 1 to 62 after `at` that starts a unit. A unit must start at `at`.

    `inside` has a bit for each byte that comes before the end of the text.
    """
    later, space = bytes_between(text, at, 0x80, 0xBF), bytes_between(text, at, 32, 32)
    white, digit = space | bytes_between(text, at, 9, 13), bytes_between(text, at, 48, 57)
    letter = bytes_between(text, at, 65, 90) | bytes_between(text, at, 97, 122)
    letter = _whole(letter | bytes_between(text, at, 0xC3, 0xE1), later)
    punctuation = _whole(~(letter | digit | white | later | bytes_between(text, at, 0xE3, 0xFF)), later)
    leading = space & (inside & ~white) >> 1
    blank = white & ~leading
    runs = letter & letter << 1 | digit & digit << 1 | punctuation & punctuation << 1 | blank & blank << 1
    starts = ~(runs | later | leading << 1)
    group = digit & ~(digit << 1)
    while group:
        group = group << 3 & digit & digit << 1 & digit << 2
        starts |= group
    return (starts & inside | inside + _ONE) & uint64(2**63 - 2)


@helper
def _long_unit_end(text: np.ndarray, at: int, end: int) -> int:
    """The end of a run that fills its window."""
    at += (text[at] == 32) & (KINDS[text[at + 1]] != WHITE)
    kind, limit = KINDS[text[at]], min(end, at + _LONGEST_RUN)
    while at < limit and KINDS[text[at]] & kind:
        at += 1
    while at < end and KINDS[text[at]] == CONTINUATION:
        at += 1
    return at - (at < end and text[at - 1] == 32 and KINDS[text[at]] != WHITE)


@kernel
def split_texts(text: np.ndarray, ends: np.ndarray, edges: np.ndarray) -> int:
    """Fill `edges`, so that unit `i` of the padded `text` is `edges[i]:edges[i + 1]`. Returns the count.

    `ends` comes in as the byte at which each text ends, and goes out as the number of units up to there.
    """
    at = count = edges[0] = 0
    for number in range(len(ends)):
        end = ends[number]
        while at < end:
            starts = _starts(text, at, ~uint64(0) >> uint64(max(WINDOW - (end - at), 0)))
            if not starts:
                count += 1
                edges[count] = _long_unit_end(text, at, end)
            while starts:
                count += 1
                edges[uint64(count)] = at + lowest_bit(starts)
                starts &= starts - _ONE
            at = edges[count]
        ends[number] = count
    return count


class Split(NamedTuple):
    """Unit `i` is `text[edges[i] : edges[i + 1]]`. Text `i` ends before unit `ends[i]`."""

    text: np.ndarray
    edges: np.ndarray
    ends: np.ndarray
    ends_phrase: np.ndarray  # for each unit, whether no phrase may go on past it


def split(texts: Sequence[bytes], rules: Rules) -> Split:
    """The units of these non-empty texts, in either format."""
    ends = np.array(list(accumulate(map(len, texts))), np.int64)
    if not isinstance(rules, v2.Rules):
        return _split_marked(texts, ends)
    text, edges = padded(texts).copy(), np.empty(ends[-1] + 1, np.int64)
    cuts = np.union1d(ends, _line_starts(text[: ends[-1]])) if rules.split_lines else ends
    text_ends = np.searchsorted(cuts, ends)
    edges = edges[: split_texts(text, cuts, edges) + 1]
    ends_phrase = _ends_sentence(text, edges[1:]) if rules.split_sentences else np.zeros(cuts[-1], np.bool_)
    ends_phrase[cuts - 1] = True
    return Split(text, edges, cuts[text_ends], ends_phrase)


def _line_starts(text: np.ndarray) -> np.ndarray:
    is_break = (text == ord("\n")) | (text == ord("\r"))
    return np.flatnonzero(is_break[:-1] > is_break[1:]) + 1


def _ends_sentence(text: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether each unit ends a sentence or comes before a number.

    This only spares discovery most of the phrases that the rule forbids. `Rules.fault` finds the others.
    """
    before_number = text[2:].take(ends - 1) - np.uint8(ord("0")) < 10
    return (text.take(ends) == ord(" ")) & (_IS_STOP.take(text.take(ends - 1)) | before_number)


def _split_marked(texts: Sequence[bytes], ends: np.ndarray) -> Split:
    """Format 1.0 marks its text with more spaces, and ends a phrase at a unit that holds a line break."""
    size = unit_kernels.marked_size(int(ends[-1]) + len(texts))
    text, edges = np.empty(size, np.uint8), np.empty(size, np.int64)
    edges = edges[: unit_kernels.split_texts(padded(texts), ends, text, edges) + 1]
    ends_phrase = np.zeros(len(edges) - 1, np.bool_)
    ends_phrase[np.searchsorted(edges, np.flatnonzero(text[: edges[-1]] == ord("\n")), "right") - 1] = True
    ends_phrase[ends - 1] = True
    return Split(text, edges, ends, ends_phrase)


def starts_with_letter(unit: bytes, rules: Rules) -> bool:
    return (
        unit[0] in v2.LETTER_BYTES
        if isinstance(rules, v2.Rules)
        else bool(re.match(v1.LETTER, to_text(unit)))
    )
