"""The pass that measures every candidate's gain. It serves phrases over units and pieces over bytes alike."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from ion_engine.runtime.compiled.bit_arrays import BitArray, number_at
from ion_engine.runtime.compiled.intrinsics import choose
from ion_engine.runtime.compiled.kernels import kernel

MAX_LENGTH = 255
SEGMENT = 2048  # the longest stretch that a pass takes at once
_STOP = 2**31 - 1


class MatchTable(NamedTuple):
    """What greedy matching does at each node under the present vocabulary. A move is `cost << 8 | length`."""

    moves: np.ndarray  # the move of the nearest chosen ancestor
    alternatives: np.ndarray  # `next node to measure << 32 | the move to compare with`


@kernel
def nearest(parent: np.ndarray, kept: np.ndarray, result: np.ndarray) -> None:
    """For each node, itself if it is kept and otherwise its nearest kept ancestor."""
    for node in range(len(parent)):
        result[node] = node if kept[node] else result[parent[node]]


@kernel
def count_occurrences(
    parent: np.ndarray, node_at: BitArray, edges: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> None:
    """Count how often each node's run occurs in the weighted segments."""
    for segment in range(len(weights)):
        if weights[segment]:
            for at in range(edges[segment], edges[segment + 1]):
                counts[number_at(node_at, at)] += weights[segment]
    for node in range(len(parent) - 1, -1, -1):
        counts[uint64(parent[node])] += choose(parent[node] != node, counts[node], 0)


@kernel
def greedy_path(match: np.ndarray, length: np.ndarray, node_at: BitArray, path: np.ndarray) -> int:
    """Encode the text, where `match` gives each node's nearest chosen ancestor.

    A column of `path` gets a token's position, and its node as a symbol: `node << 1`. Returns how many.
    """
    at = count = 0
    while at < node_at.size:
        node = match[number_at(node_at, at)]
        path[0, count], path[1, count] = at, node << 1
        at, count = at + length[uint64(node)], count + 1
    return count


@kernel
def count_uses(
    match: np.ndarray,
    length: np.ndarray,
    node_at: BitArray,
    candidate: np.ndarray,
    document_ends: np.ndarray,
    counts: np.ndarray,
) -> None:
    """How often `greedy_path` takes each candidate. The whole corpus's path would need too much memory.

    A row of `counts` is a candidate's uses, its documents, and the end of the last of those.
    """
    at = 0
    for end in document_ends:
        while at < end:
            node = uint64(match[number_at(node_at, at)])
            number = uint64(candidate[node])
            counts[number, 0] += 1
            counts[number, 1] += counts[number, 2] != end
            counts[number, 2] = end
            at += length[node]


@kernel
def fill_table(
    parent: np.ndarray, length: np.ndarray, cost: np.ndarray, chosen: np.ndarray, match_table: MatchTable
) -> None:
    """An unchosen node's alternative is its own move, and a chosen node's is the next shorter match.

    A root cannot be dropped, so its sum counts its uses instead: each visit adds 1.
    """
    for node in range(len(parent)):
        own = np.int64(cost[node]) << 8 | length[node]
        if parent[node] == node:
            match_table.moves[node] = own
            match_table.alternatives[node] = _STOP << 32 | own - 256
        else:
            hidden = np.int64(match_table.moves[uint64(parent[node])])
            match_table.moves[node] = choose(chosen[node], own, hidden)
            match_table.alternatives[node] = choose(
                chosen[node], _STOP << 32 | hidden, np.int64(parent[node]) << 32 | own
            )


@kernel
def sum_gains(
    match_table: MatchTable,
    node_at: BitArray,
    edges: np.ndarray,
    segments: np.ndarray,
    weights: np.ndarray,
    tally: int,
    work: np.ndarray,
    tokens: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Count each segment's tokens, and add to `sums` the tokens that each node's alternative would save.

    `left[i]` is the tokens from position `i` to the segment's end. Where the greedy path stops at `i`,
    an alternative saves `left[i] - its cost - left[i + its length]`. Each time that this is not 0,
    `tally` is added too, so that a large one counts those times in the upper bits of the sum.
    """
    left, lengths, visits, saved = work[0], work[1], work[2], work[3]
    for segment in segments:
        start = edges[segment]
        size = edges[segment + 1] - start
        left[size : size + (MAX_LENGTH if size > MAX_LENGTH else 1)] = 0
        for at in range(size - 1, -1, -1):
            move = match_table.moves[number_at(node_at, start + at)]
            lengths[uint64(at)] = move & 255
            left[uint64(at)] = (move >> 8) + left[uint64(at + (move & 255))]
        tokens[segment] = left[0]
        weight = weights[segment]
        at = count = 0
        while weight and at < size:
            visits[uint64(count)] = at << 32 | int64(number_at(node_at, start + at))
            at, count = at + lengths[uint64(at)], count + 1
        while count:  # climb from the longest candidate to the chosen one, all visits a step at a time
            # Look-ups and writes are in separate loops for speed: see `discovery.sorting.extend`.
            for index in range(uint64(count)):
                at, alternative = visits[index] >> 32, match_table.alternatives[uint64(visits[index] & _STOP)]
                rest = (alternative >> 8 & 255) + left[uint64(at + (alternative & 255))]
                saved[index], lengths[index] = left[uint64(at)] - rest, at << 32 | alternative >> 32
            climbing = 0
            for index in range(uint64(count)):
                node, gain, higher = visits[index] & _STOP, saved[index], lengths[index]
                sums[uint64(node)] += weight * gain + tally * (gain != 0)
                visits[uint64(climbing)] = higher
                climbing += higher & _STOP != _STOP
            count = climbing
