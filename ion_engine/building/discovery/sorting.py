"""Sorting the occurrences of runs of symbols, in one array. An occurrence is `position << 1 | forced`.

The occurrences of a run stay together. Sorting them by the symbol that comes next gives the run's children
and their occurrences, so a level of the trie costs one pass and needs no hashing.
A run is described by a row: its parent, its last symbol, its frequency, whether it is forced, and its size.
"""

import threading
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from ion_engine.runtime.compiled.intrinsics import choose, prefetch
from ion_engine.runtime.compiled.kernels import kernel

# One counter packs three fields: a run's occurrences, those that are in the text, and whether it is forced.
IN_TEXT, _FORCED = 2**31, 2**62
_LOOK_AHEAD = 24
FIELDS = 5


class Groups(NamedTuple):
    """The occurrences of `nodes[i]` are those from `edges[i]` to `edges[i + 1]`."""

    nodes: np.ndarray
    edges: np.ndarray


class Tallies(threading.local):
    """Each thread's counter for every symbol. `extend` leaves them at zero, so they serve all its calls."""

    def __init__(self, alphabet: int) -> None:
        self.counters = np.zeros(alphabet + 1, np.int64)


@kernel
def _count(symbols: np.ndarray, counts: np.ndarray, order: np.ndarray) -> int:
    """Count the symbols, and list the distinct ones as they first appear."""
    distinct = 0
    for at in range(len(symbols)):
        symbol = uint64(symbols[at] >> 1)
        if counts[symbol] == 0:
            order[distinct] = symbol
            distinct += 1
        counts[symbol] += 1
    return distinct


@kernel
def _scatter(symbols: np.ndarray, places: np.ndarray, occurrences: np.ndarray) -> None:
    """Write each position into `occurrences`, at the next place for its symbol."""
    for at in range(len(symbols)):
        symbol = uint64(symbols[at] >> 1)
        occurrences[uint64(places[symbol])] = at << 1
        places[symbol] += 1


def sort_by_symbol(
    symbols: np.ndarray, text_size: int, forced: np.ndarray, alphabet: int
) -> tuple[np.ndarray, np.ndarray]:
    """Every position as an occurrence; and the rows of the roots, in the order in which they first appear."""
    sizes, roots, places = np.zeros((3, alphabet), np.int32)
    roots = roots[: _count(symbols, sizes, roots)]
    in_text = sizes - np.bincount(symbols[text_size:] >> 1, minlength=alphabet)
    places[roots] = np.cumsum(sizes[roots]) - sizes[roots]
    occurrences = np.empty_like(symbols)
    _scatter(symbols, places, occurrences)
    occurrences[np.isin(occurrences, forced << 1)] |= 1
    rows = np.arange(len(roots)), roots, in_text[roots], np.zeros_like(roots), sizes[roots]
    return occurrences, np.stack(rows, axis=1, dtype=np.int32)


@kernel
def extend(
    symbols: np.ndarray,
    occurrences: np.ndarray,
    groups: Groups,
    depth: int,
    minimum: int,
    text_size: int,
    forced_only: bool,
    tallies: np.ndarray,
    scratch: np.ndarray,
    children: np.ndarray,
    node_at: np.ndarray,
) -> int:
    """Fill in the rows of the groups' `children`, whose occurrences then begin where the groups' did.

    Returns how many there are. An occurrence that belongs to no child gets its node in `node_at`, unless that
    is empty.

    One loop looks places up and another writes to them. In a single loop the CPU would not know where a write
    goes until its look-up ends, and would delay the next look-up until then.
    """
    stop = len(tallies) - 1  # the symbol of an occurrence that cannot go on
    first, size = int(groups.edges[0]), int(groups.edges[-1] - groups.edges[0])
    own, before, after = occurrences[first : first + size], scratch[0], scratch[1]
    for index in range(size):
        ahead = min(index + _LOOK_AHEAD, size - 1)
        prefetch(symbols, (own[uint64(ahead)] >> 1) + depth)
        occurrence = before[uint64(index)] = own[uint64(index)]
        at = (occurrence >> 1) + depth
        ends = (symbols[uint64(at - 1)] | forced_only & ~occurrence) & 1
        after[uint64(index)] = choose(ends != 0, stop, symbols[uint64(min(at, len(symbols) - 1))] >> 1)
    found = filled = 0
    for group in range(len(groups.nodes)):
        start, end, node = groups.edges[group] - first, groups.edges[group + 1] - first, groups.nodes[group]
        # `own` is free for now: it marks each symbol's first occurrence, and then lists those symbols.
        for index in range(start, end):
            occurrence, symbol = before[uint64(index)], uint64(after[uint64(index)])
            tally, weight = tallies[symbol], 1 + (occurrence >> 1 < text_size) * IN_TEXT
            own[uint64(index)] = tally == 0
            tallies[symbol] = tally + weight | (occurrence & 1) * _FORCED
        kinds = start
        for index in range(start, end):
            is_new, own[uint64(kinds)] = own[uint64(index)], after[uint64(index)]
            kinds += is_new
        for symbol in own[start:kinds]:
            # From here on: where its next occurrence goes or, if it makes no child, `~node`.
            tally, tallies[uint64(symbol)] = tallies[uint64(symbol)], ~node
            if tally // IN_TEXT >= minimum and symbol != stop:
                row, count = children[found], tally % IN_TEXT
                row[0], row[1], row[2] = node, symbol, tally % _FORCED // IN_TEXT
                row[3], row[4] = tally >= _FORCED, count
                tallies[symbol] = filled
                found, filled = found + 1, filled + count
        for index in range(start, end):
            symbol = uint64(after[uint64(index)])
            to = after[uint64(index)] = tallies[symbol]
            tallies[symbol] = to + (to >= 0)
        for symbol in own[start:kinds]:
            tallies[uint64(symbol)] = 0
    for index in range(size):  # occurrences with no child all go to the last place, which is then unused
        to = int64(after[uint64(index)])
        own[uint64(choose(to < 0, size - 1, to))] = before[uint64(index)]
        if len(node_at) and to < 0:
            node_at[uint64(before[uint64(index)] >> 1)] = ~to
    return found
