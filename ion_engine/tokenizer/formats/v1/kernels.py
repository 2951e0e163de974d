"""Greedy longest match as a kernel.

Units go through in batches, a stage at a time. Within a stage no look-up waits for another and almost
nothing branches, so the processor overlaps them. The loops are kept short on purpose: joined into one, the
phrase loops take twice as long, because each store's address then waits for a look-up.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from ion_engine.runtime.compiled.intrinsics import choose
from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.runtime.compiled.packing import KEY_BYTES, key_of, mix
from ion_engine.tokenizer.formats.v1.tables import (
    NONE,
    ROOT,
    Tables,
    find_word,
    phrase_at,
    phrase_row,
    word_at,
    word_row,
)
from ion_engine.tokenizer.formats.v1.unit_kernels import mark, split

# The rows of the work array. A match is `length in units << 32 | node`, and a walk `start << 32 | node`.
EDGES, UNITS, MATCHES, WALKS, ROWS, LOWS, HIGHS = range(7)
WORK_ROWS = 7
SPELLING_BITS = 12
SPELLING_WIDTH = 8
_NODE = 2**32 - 1


class Scratch(NamedTuple):
    """One thread's arrays."""

    marked: np.ndarray
    ids: np.ndarray
    work: np.ndarray
    spellings: np.ndarray  # rows of (low, high, count, ids...)


@helper
def _find_units(tables: Tables, marked: np.ndarray, work: np.ndarray, count: int) -> None:
    edges, ends, units, rows, lows, highs = (
        work[EDGES],
        work[EDGES, 1:],
        work[UNITS],
        work[ROWS],
        work[LOWS],
        work[HIGHS],
    )
    longest = 0
    for index in range(uint64(count)):
        length = ends[index] - edges[index]
        low, high = key_of(marked, edges[index], min(length, KEY_BYTES))
        lows[index], highs[index], rows[index] = low, high, word_row(tables, ROOT, low, high)
        longest = max(longest, length)
    for index in range(uint64(count)):
        units[index] = word_at(tables, uint64(rows[index]), ROOT, uint64(lows[index]), uint64(highs[index]))
    for index in range(uint64(count if longest > KEY_BYTES else 0)):
        at = edges[index] + KEY_BYTES
        while at < ends[index] and units[index] != NONE:
            low, high = key_of(marked, at, min(ends[index] - at, KEY_BYTES))
            units[index] = find_word(tables, units[index], low, high)
            at += KEY_BYTES
    units[count] = NONE


@helper
def _find_phrases(tables: Tables, work: np.ndarray, count: int) -> None:
    """Walk the phrase trie from every unit at once, a level at a time, keeping the walks that survive."""
    units, matches, walks, rows, pairs = work[UNITS], work[MATCHES], work[WALKS], work[ROWS], work[LOWS]
    for index in range(uint64(count)):
        matches[index], walks[index] = 1 << 32 | units[index], int64(index) << 32 | units[index]
    length = 1
    while count:
        for index in range(uint64(count)):
            pair = walks[index] << 32 | units[uint64((walks[index] >> 32) + length)]
            pairs[index], rows[index] = pair, phrase_row(tables, uint64(pair))
        for index in range(uint64(count)):
            pairs[index] = walks[index] & ~_NODE | phrase_at(
                tables, uint64(rows[index]), uint64(pairs[index])
            )
        alive = 0
        for index in range(uint64(count)):
            walk = walks[uint64(alive)] = pairs[index]
            alive += walk & _NODE != NONE
        count, length = alive, length + 1
        for index in range(uint64(count)):
            start, node = walks[index] >> 32, walks[index] & _NODE
            matches[uint64(choose(node < tables.size, start, len(matches) - 1))] = length << 32 | node


@helper
def _spell(tables: Tables, marked: np.ndarray, at: int, end: int, ids: np.ndarray, written: int) -> int:
    while at < end:
        limit = min(end, at + tables.longest_piece[marked[at]])
        best, best_end, parent = NONE, at, ROOT
        while True:  # one link of the chain; a piece of 15 bytes or fewer needs one turn
            length = min(limit - at, KEY_BYTES)
            low, high = key_of(marked, at, length)
            node = whole = find_word(tables, parent, low, high)
            while node >= tables.size and length > 1:
                length -= 1
                low, high = key_of(marked, at, length)
                node = find_word(tables, parent, low, high)
            if node < tables.size:
                best, best_end = node, at + length
            parent, at = whole, at + KEY_BYTES
            if at >= limit or parent == NONE:
                break
        ids[uint64(written)] = best
        written += 1
        at = best_end
    return written


@helper
def _spell_again(tables: Tables, scratch: Scratch, at: int, end: int, written: int) -> int:
    """`_spell`, through a small cache: the words outside a vocabulary are mostly names, and they recur."""
    low, high = key_of(scratch.marked, at, min(end - at, KEY_BYTES))
    row = scratch.spellings[mix(low, high) >> (64 - SPELLING_BITS)]
    if end - at <= KEY_BYTES and row[0] == low and row[1] == high:
        for index in range(SPELLING_WIDTH - 3):
            scratch.ids[uint64(written + index)] = row[3 + index]
        return written + int64(row[2])
    count = _spell(tables, scratch.marked, at, end, scratch.ids, written) - written
    if end - at <= KEY_BYTES and count <= SPELLING_WIDTH - 3:
        row[0], row[1], row[2] = low, high, uint64(count)
        for index in range(SPELLING_WIDTH - 3):
            row[3 + index] = scratch.ids[uint64(written + index)]
    return written + count


@kernel
def encode_texts(tables: Tables, text: np.ndarray, ends: np.ndarray, scratch: Scratch) -> int:
    """Encode the texts that end at `ends` into `scratch.ids`, and replace each end by the end of its ids."""
    marked, work, ids = scratch.marked, scratch.work, scratch.ids
    written = start = 0
    for number in range(len(ends)):
        end = mark(text, start, ends[number], marked)
        at = 0
        while at < end:
            count = split(marked, at, end, work[EDGES])
            _find_units(tables, marked, work, count)
            _find_phrases(tables, work, count)
            # A match near the batch's end might continue in the next one, so those units go in again.
            settled = count if work[EDGES, count] == end else count - tables.longest_phrase
            index = 0
            while index < settled:
                match = work[MATCHES, uint64(index)]
                if match & _NODE < tables.size:
                    ids[uint64(written)] = match & _NODE
                    written += 1
                else:
                    written = _spell_again(
                        tables, scratch, work[EDGES, index], work[EDGES, index + 1], written
                    )
                index += match >> 32
            at = work[EDGES, index]
        start, ends[number] = ends[number], written
    return written
