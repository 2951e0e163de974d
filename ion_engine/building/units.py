"""Cutting text into the units from which a build proposes its candidates.

In format 2.0, a unit is a run of letters, of punctuation or of white space, up to three digits, or one other
character, such as an ideograph. All but white space take one leading space. Unlike format 1.0's, these are no
part of the format, and may change.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.runtime.compiled.packing import padded
from ion_engine.tokenizer.formats.file import codec_for
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.formats.v2 import rule as v2

LETTER, PUNCTUATION, WHITE, DIGIT = 1, 2, 4, 8
ALONE = 0  # a character that no run holds, such as an ideograph
CONTINUATION = LETTER | PUNCTUATION | WHITE  # a later byte of a character, which continues its run
KINDS = np.full(256, PUNCTUATION, np.uint8)
KINDS[list(v2.LETTER_BYTES)] = LETTER
KINDS[[*range(9, 14), 32]] = WHITE
KINDS[48:58], KINDS[0xE3:], KINDS[0x80:0xC0] = DIGIT, ALONE, CONTINUATION
_LONGEST_RUN = 120  # bytes; the unit then ends with its character
_IS_STOP = np.isin(np.arange(256), list(b".?!:"))


@helper
def _leads_on(text: np.ndarray, at: int, end: int) -> bool:
    """Whether the byte at `at` is a space that belongs to the unit after it."""
    return (text[uint64(at)] == 32) & (KINDS[text[uint64(at + 1)]] != WHITE) & (at + 1 < end)


@helper
def _unit_end(text: np.ndarray, at: int, end: int) -> int:
    at += _leads_on(text, at, end)
    kind = KINDS[text[uint64(at)]]
    at, limit = at + 1, min(end, at + (3 if kind == DIGIT else _LONGEST_RUN))
    while at < limit and KINDS[text[uint64(at)]] & kind:
        at += 1
    while at < end and KINDS[text[uint64(at)]] == CONTINUATION:
        at += 1
    return at - 1 if kind == WHITE and _leads_on(text, at - 1, end) else at


@kernel
def split_texts(text: np.ndarray, ends: np.ndarray, edges: np.ndarray) -> int:
    """Fill `edges`, so that unit `i` of the padded `text` is `edges[i]:edges[i + 1]`. Returns the count.

    `ends` comes in as the byte at which each text ends, and goes out as the number of units up to there.
    """
    at = count = edges[0] = 0
    for number, end in enumerate(ends):
        while at < end:
            count += 1
            edges[uint64(count)] = at = _unit_end(text, at, end)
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
    if not isinstance(rules, v2.Rules):
        return Split(*codec_for(rules).split_texts(texts))
    ends = np.cumsum(list(map(len, texts)), dtype=np.int64)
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
