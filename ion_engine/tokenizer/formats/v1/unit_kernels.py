"""The rules of `rule.py` over UTF-8. Every text array ends in `PADDING` spare bytes."""

from collections.abc import Sequence

import numpy as np
from numba import uint64

from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.runtime.compiled.packing import PADDING, padded
from ion_engine.tokenizer.formats.v1.rule import MAX_DIGITS, MAX_RUN, OPENERS, Rules

LEAD_IN = 3  # the bytes of the longest mark
LETTER, DIGIT, PUNCTUATION, WHITE = range(4)
SPACE, NEWLINE, APOSTROPHE = b" \n'"

# The kind of a character, by its first byte.
_KINDS = np.full(256, PUNCTUATION, np.uint8)
_KINDS[list(Rules.LETTER_BYTES)] = LETTER
_KINDS[48:58] = DIGIT
_KINDS[[*range(9, 14), SPACE]] = WHITE
# The last bytes of the marks after which a boundary may come.
_ENDS_MARK = np.isin(np.arange(256), [each.encode()[-1] for each in "\n'" + OPENERS])


def marked_size(size: int) -> int:
    """Room for the marked form of `size` bytes: each gains one space at most."""
    return 2 * size + 1 + PADDING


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
    for at in range(start, end):
        byte = marked[uint64(length)] = text[uint64(at)]
        length += 1
        if _ENDS_MARK[byte] and _is_boundary(text, start, at + 1, end):
            marked[uint64(length)] = SPACE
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
        byte = text[uint64(length)] = marked[uint64(at)]
        at, length = at + 1, length + 1
        if _ENDS_MARK[byte] and marked[at] == SPACE and _is_boundary(marked, 0, at, end):
            at += 1
    return length


def unmarked(marked: np.ndarray) -> np.ndarray:
    source, text = np.zeros((2, LEAD_IN + len(marked) + PADDING), np.uint8)
    source[LEAD_IN:-PADDING] = marked
    return text[: _unmark(source, LEAD_IN + len(marked), text)]


@helper
def _leads_on(marked: np.ndarray, at: int) -> bool:
    """Whether a space at `at` leads into a word, a number or punctuation."""
    return marked[uint64(at)] == SPACE and _KINDS[marked[uint64(at + 1)]] != WHITE


@helper
def unit_end(marked: np.ndarray, at: int, end: int) -> int:
    """The end of the unit that starts at `at`."""
    if _leads_on(marked, at):
        at += 1
    kind = _KINDS[marked[uint64(at)]]
    for _ in range(MAX_DIGITS if kind == DIGIT else MAX_RUN):
        byte = marked[uint64(at)]
        if _KINDS[byte] != kind or at == end or (kind == WHITE and _leads_on(marked, at)):
            break
        at += 1
        while marked[uint64(at)] & 0xC0 == 0x80:  # the later bytes of a character
            at += 1
    if kind == PUNCTUATION and marked[uint64(at)] == SPACE and not _leads_on(marked, at):
        at += 1
    return at


@kernel
def _split(text: np.ndarray, ends: np.ndarray, marked: np.ndarray, edges: np.ndarray) -> int:
    """Mark and split texts one after another, and replace each end by the count of units up to it.

    Unit `i` is `marked[edges[i] : edges[i + 1]]`.
    """
    edges[0] = start = at = count = 0
    for number in range(len(ends)):
        end = at + mark(text, start, ends[number], marked[at:])
        while at < end:
            count += 1
            edges[uint64(count)] = at = unit_end(marked, at, end)
        start, ends[number] = ends[number], count
    return count


def split(texts: Sequence[bytes]) -> tuple[np.ndarray, ...]:
    """The marked text, its units' edges, the units up to each text's end, and which units end a phrase."""
    ends = np.cumsum(list(map(len, texts)), dtype=np.int64)
    size = marked_size(int(ends[-1]) + len(texts))
    marked, edges = np.empty(size, np.uint8), np.empty(size, np.int64)
    edges = edges[: _split(padded(texts), ends, marked, edges) + 1]
    ends_phrase = np.zeros(len(edges) - 1, np.bool_)
    ends_phrase[np.searchsorted(edges, np.flatnonzero(marked[: edges[-1]] == NEWLINE), "right") - 1] = True
    ends_phrase[ends - 1] = True
    return marked, edges, ends, ends_phrase
