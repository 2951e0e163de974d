"""Greedy longest match as a kernel.

Units go through in batches, a stage at a time. Within a stage no look-up waits for another and almost
nothing branches, so the processor overlaps them.
"""

import numpy as np
from numba import uint64

from ion_engine.encoder.tables import NONE, ROOT, Tables, find_phrase, find_word
from ion_engine.kernels import helper, kernel
from ion_engine.units.kernels import KEY_BYTES, key_of, mark, split
from ion_engine.units.machine import choose

# The rows of the work array. A match is `length in units << 32 | node`, and a walk `start << 32 | node`.
EDGES, UNITS, MATCHES, WALKS = range(4)
WORK_ROWS = 4
_NODE = 2**32 - 1


@helper
def _find_units(tables: Tables, marked: np.ndarray, work: np.ndarray, count: int) -> None:
    for index in range(uint64(count)):
        at, end = work[EDGES, index], work[EDGES, index + uint64(1)]
        if end - at <= KEY_BYTES:
            low, high = key_of(marked, at, end - at)
            node = find_word(tables, ROOT, low, high)
        else:
            node = ROOT
            while at < end and node != NONE:
                low, high = key_of(marked, at, min(end - at, KEY_BYTES))
                node = find_word(tables, node, low, high)
                at += KEY_BYTES
        work[UNITS, index] = node
        work[MATCHES, index] = 1 << 32 | node
        work[WALKS, index] = index << 32 | uint64(node)
    work[UNITS, count] = NONE


@helper
def _find_phrases(tables: Tables, work: np.ndarray, count: int) -> None:
    """Walk the phrase trie from every unit at once, a level at a time, keeping the walks that survive."""
    length = 1
    while count:
        alive = 0
        for index in range(uint64(count)):
            walk = work[WALKS, index]
            start = walk >> 32
            node = find_phrase(tables, walk & _NODE, work[UNITS, uint64(start + length)])
            known = work[MATCHES, uint64(start)]
            work[MATCHES, uint64(start)] = choose(node < tables.size, (length + 1) << 32 | node, known)
            work[WALKS, uint64(alive)] = start << 32 | node
            alive += node != NONE
        count = alive
        length += 1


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


@kernel
def encode_texts(
    tables: Tables, text: np.ndarray, ends: np.ndarray, marked: np.ndarray, work: np.ndarray, ids: np.ndarray
) -> int:
    """Encode the texts that end at `ends` into `ids`, and replace each end by the end of its ids."""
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
                    written = _spell(tables, marked, work[EDGES, index], work[EDGES, index + 1], ids, written)
                index += match >> 32
            at = work[EDGES, index]
        start, ends[number] = ends[number], written
    return written
