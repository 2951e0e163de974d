"""Byte strings as a double-array trie, in which a step is one addition and one load.

Each node has a *slot* and a *base*, and its child for a byte is in slot `base + byte`. No two nodes with
children share a base, so a slot need only hold the byte that leads to it. Its cell is `base << 32 | byte`.
The root is slot 0, and a leaf's base is 0.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from ion_engine.runtime.compiled.kernels import helper, kernel

LABEL = 2**9 - 1
FREE = 0x1FE  # no byte; and its low eight bits are no byte of UTF-8, so the encoder compares only those
ROW = 256
_SEARCH = 1024  # slots further than this behind the last one taken are given up


class Keys(NamedTuple):
    """String `i` is `blob[edges[i] : edges[i + 1]]`. `order` lists distinct ones, sorted by their bytes."""

    blob: np.ndarray
    edges: np.ndarray
    order: np.ndarray


@helper
def _free_base(cells: np.ndarray, taken: np.ndarray, labels: np.ndarray, count: int, slot: int) -> int:
    """The first base that no node has, and whose slots for the first `count` labels are free."""
    base = max(slot - labels[0], 1)
    while base + 2 * ROW < len(cells):
        fitting = 0
        while fitting < count and cells[uint64(base + labels[fitting])] == FREE:
            fitting += 1
        if fitting == count and not taken[uint64(base)]:
            return base
        base += 1
    return 0


@kernel
def _fill(keys: Keys, cells: np.ndarray, taken: np.ndarray, stack: np.ndarray, work: np.ndarray) -> int:
    """Place the nodes depth first. A node is a range of `order`. Gives the last slot, or 0 for no room."""
    (blob, edges, order), labels, starts = keys, work[0], work[1]
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, 0, len(order), 0
    waiting, free, last = 1, ROW, ROW
    while waiting:
        waiting -= 1
        slot, start, end, depth = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2], stack[waiting, 3]
        count = 0
        for index in range(start, end):
            byte = blob[edges[order[index]] + depth]
            if count == 0 or byte != labels[count - 1]:
                labels[count], starts[count] = byte, index
                count += 1
        starts[count] = end
        free = max(free, last - _SEARCH)
        while cells[free] != FREE:
            free += 1
        base = _free_base(cells, taken, labels, count, free if count < 4 else max(free, last - ROW))
        if not base:
            return 0
        taken[base], last = True, max(last, base + labels[count - 1])
        cells[slot] |= base << 32
        for child in range(count - 1, -1, -1):
            first, to = starts[child], base + labels[child]
            cells[to] = labels[child]
            first += edges[order[first] + 1] - edges[order[first]] == depth + 1
            if first < starts[child + 1]:
                stack[waiting, 0], stack[waiting, 1] = to, first
                stack[waiting, 2], stack[waiting, 3] = starts[child + 1], depth + 1
                waiting += 1
    return last


def compile_trie(keys: Keys) -> np.ndarray:
    """The cells."""
    stack, work = np.empty((len(keys.order) + 1, 4), np.int64), np.empty((2, ROW + 1), np.int64)
    size = keys.edges[-1] + 4 * ROW  # a node for each byte, which is nearly always enough
    while True:
        cells = np.full(size, FREE, np.int64)
        if used := _fill(keys, cells, np.zeros(size, np.bool_), stack, work):
            return cells[: used + 2 * ROW].copy()
        size *= 2
