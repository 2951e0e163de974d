"""The rules of `rule.py` over UTF-8, 64 bytes at a time. Every text array ends in `PADDING` spare bytes."""

import numpy as np
from numba import uint64

from ion_engine.runtime.compiled.intrinsics import (
    WINDOW,
    bytes_between,
    copy_window,
    count_bits,
    lowest_bit,
)
from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.runtime.compiled.packing import PADDING
from ion_engine.tokenizer.formats.v1.rule import MAX_DIGITS, MAX_RUN

LEAD_IN = 3  # the bytes of the longest mark
LETTER, DIGIT, PUNCTUATION, WHITE = range(4)
SPACE, NEWLINE, APOSTROPHE = b" \n'"

_ONE = np.uint64(1)

# The kind of a character, by its first byte.
_KINDS = np.full(256, PUNCTUATION, np.uint8)
_KINDS[[*range(65, 91), *range(97, 123), *range(0xC3, 0xE2), *range(0xE3, 0xEE)]] = LETTER
_KINDS[48:58] = DIGIT
_KINDS[[*range(9, 14), SPACE]] = WHITE


def marked_size(size: int) -> int:
    """Room for the marked form of `size` bytes: each gains one space at most."""
    return 2 * size + 1 + PADDING


@helper
def _equal(text: np.ndarray, at: int, byte: int) -> np.uint64:
    return bytes_between(text, at, byte, byte)


@helper
def _possible_marks(text: np.ndarray, at: int) -> np.uint64:
    """The last bytes of line breaks, apostrophes and openers; a ruler of dashes is left out early."""
    marks = bytes_between(text, at, 0x27, 0x28) | bytes_between(text, at, 0x5F, 0x60)  # ' ( _ `
    for byte in (0x22, 0x2A, 0x2D, 0x2F, 0x5B, 0x94, 0x98, 0x9C):  # " * - / [ and the ends of — ‘ “
        marks |= _equal(text, at, byte)
    marks &= ~(bytes_between(text, at + 1, 0x21, 0x40) | bytes_between(text, at + 1, 0x5B, 0x60))
    return marks | _equal(text, at, NEWLINE)


@helper
def _is_boundary(text: np.ndarray, start: int, at: int, end: int) -> bool:
    """Whether a space goes in before `at`, which follows a possible mark."""
    mark = text[at - 1]
    if mark >= 0x80 and (at - start < 3 or text[at - 3] != 0xE2 or text[at - 2] != 0x80):
        return False
    if mark == APOSTROPHE and at - start > 1 and _KINDS[text[at - 2]] != WHITE:
        return False
    while at < end and text[at] == SPACE:
        at += 1
    kind = _KINDS[text[at]]
    return at < end and (kind == LETTER or (mark == NEWLINE and kind != WHITE))


@helper
def mark(text: np.ndarray, start: int, end: int, marked: np.ndarray) -> int:
    """Write the marked form of `text[start:end]`, then line breaks as padding. Returns its length."""
    marked[0] = SPACE
    length = 1 if end > start else 0
    at = start
    while at < end:
        copy_window(text, at, marked, length)
        first = lowest_bit(_possible_marks(text, at))
        step = min(first + 1, WINDOW, end - at)
        at += step
        length += step
        if step > first and _is_boundary(text, start, at, end):
            marked[length] = SPACE
            length += 1
    for spare in range(PADDING):
        marked[uint64(length + spare)] = NEWLINE
    return length


@kernel
def _unmark(marked: np.ndarray, end: int, text: np.ndarray) -> int:
    """Write `marked[LEAD_IN:end]`, which zeros precede, without its implicit spaces. Returns the length."""
    length = 0
    at = LEAD_IN + (marked[LEAD_IN] == SPACE)
    while at < end:
        copy_window(marked, at, text, length)
        first = lowest_bit(_possible_marks(marked, at) & _equal(marked, at + 1, SPACE))
        step = min(first + 1, WINDOW, end - at)
        at += step
        length += step
        if step > first and _is_boundary(marked, 0, at, end):
            at += 1
    return length


def unmarked(marked: np.ndarray) -> np.ndarray:
    source, text = np.zeros((2, LEAD_IN + len(marked) + PADDING), np.uint8)
    source[LEAD_IN:-PADDING] = marked
    return text[: _unmark(source, LEAD_IN + len(marked), text)]


@helper
def _unit_starts(marked: np.ndarray, at: int) -> np.uint64:
    """Where units start among bytes 1 to 62 of a window that begins with one."""
    two, three = bytes_between(marked, at, 0xC3, 0xDF), bytes_between(marked, at, 0xE0, 0xED)
    three &= ~_equal(marked, at, 0xE2)
    letter = bytes_between(marked, at, 65, 90) | bytes_between(marked, at, 97, 122)
    letter |= two | two << 1 | three | three << 1 | three << 2
    digit = bytes_between(marked, at, 48, 57)
    space = _equal(marked, at, SPACE)
    white = space | bytes_between(marked, at, 9, 13)
    punctuation = ~(letter | digit | white)
    leading = space & (~white >> 1)
    trailing = space & ~leading & punctuation << 1
    blank = white & ~leading & ~trailing
    runs = letter & letter << 1 | digit & digit << 1 | punctuation & punctuation << 1 | blank & blank << 1
    starts = ~(runs | leading << 1 | trailing)
    group = digit & ~(digit << 1)
    while group:
        group = group << MAX_DIGITS & digit & digit << 1 & digit << 2
        starts |= group
    return starts & uint64(2**63 - 2)


@helper
def _long_unit_end(marked: np.ndarray, at: int, end: int) -> int:
    """The end of a unit that fills its window, found a character at a time."""
    if marked[at] == SPACE and _KINDS[marked[at + 1]] != WHITE:
        at += 1
    kind = _KINDS[marked[at]]
    for _ in range(MAX_RUN):
        byte = marked[at]
        if at == end or _KINDS[byte] != kind or (byte == SPACE and _KINDS[marked[at + 1]] != WHITE):
            break
        at += 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
    return at + (kind == PUNCTUATION and marked[at] == SPACE and _KINDS[marked[at + 1]] == WHITE)


@helper
def split(marked: np.ndarray, at: int, end: int, edges: np.ndarray) -> int:
    """Cut units from `at` until `edges` is nearly full. Unit `i` is `edges[i]:edges[i + 1]`."""
    edges[0] = at
    count = 0
    while at < end and count + WINDOW < len(edges):
        starts = _unit_starts(marked, at)
        if end - at < WINDOW - 1:
            last = _ONE << (end - at)
            starts = starts & (last - _ONE) | last
        if starts:
            found = count_bits(starts)
            for first in range(count + 1, count + 1 + found, 16):
                # Writing past the last start is harmless, and cheaper than a mispredicted exit.
                for index in range(16):
                    edges[uint64(first + index)] = at + lowest_bit(starts)
                    starts &= starts - _ONE
            count += found
        else:
            count += 1
            edges[count] = _long_unit_end(marked, at, end)
        at = edges[count]
    return count


@kernel
def split_texts(text: np.ndarray, ends: np.ndarray, marked: np.ndarray, edges: np.ndarray) -> int:
    """Mark and split texts one after another, and replace each end by the count of units up to it."""
    start = length = count = 0
    for number in range(len(ends)):
        end = length + mark(text, start, ends[number], marked[length:])
        count += split(marked, length, end, edges[count:])
        length, start, ends[number] = end, ends[number], count
    return count
