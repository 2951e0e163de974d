"""Cutting text into the units from which a build of format 2.0 proposes its candidates.

A unit is a run of letters, of punctuation or of white space, up to three digits, or one other character,
such as an ideograph. All but white space take one leading space. Unlike format 1.0's, these are no part of
the format, and may change.
"""

import numpy as np
from numba import uint64

from ion_engine.runtime.compiled.intrinsics import WINDOW, bytes_between, lowest_bit
from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.tokenizer.formats.v2.rule import LETTER_BYTES

LETTER, PUNCTUATION, WHITE = 1, 2, 4
CONTINUATION = 7  # a later byte of a character, which continues a run of any kind
KINDS = np.full(256, PUNCTUATION, np.uint8)
KINDS[list(LETTER_BYTES)] = LETTER
KINDS[[*range(9, 14), 32]] = WHITE
KINDS[48:58], KINDS[0xE3:], KINDS[0x80:0xC0] = 0, 0, CONTINUATION
_LONGEST_RUN = 120  # bytes; the unit then ends with its character
_ONE = np.uint64(1)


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
