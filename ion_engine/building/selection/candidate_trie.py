"""A trie over a text, cut down to the shortlisted candidates."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from ion_engine.building.selection.kernels import (
    MAX_LENGTH,
    SEGMENT,
    MatchTable,
    count_occurrences,
    fill_table,
    nearest,
    sum_gains,
)
from ion_engine.runtime.compiled.bit_arrays import BitArray, gather
from ion_engine.runtime.executors import Pool

MAX_SHARDS = 8  # each needs its own sums, and past this adding them up costs more than it saves


def nearest_kept(parent: np.ndarray, kept: np.ndarray) -> np.ndarray:
    result = np.empty(len(parent), np.int32)
    nearest(parent, kept, result)
    return result


def occurrences(
    parent: np.ndarray, node_at: np.ndarray | BitArray, edges: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    counts = np.zeros(len(parent), np.int64)
    nodes = node_at if isinstance(node_at, BitArray) else BitArray.viewing(node_at)
    count_occurrences(parent, nodes, edges, weights, counts)
    return counts


@dataclass(frozen=True)
class CandidateTrie:
    """Segment `i` of the text is `node_at[edges[i] : edges[i + 1]]`."""

    origin: np.ndarray  # each node's number in the full trie
    parent: np.ndarray
    length: np.ndarray
    node_at: BitArray
    edges: np.ndarray

    @classmethod
    def of(
        cls,
        parent: np.ndarray,
        length: np.ndarray,
        node_at: np.ndarray,
        edges: np.ndarray,
        origin: np.ndarray,
    ) -> "CandidateTrie":
        """Keep the nodes `origin`, in that order, which must hold the roots and put parents first."""
        kept = np.zeros(len(parent), np.bool_)
        kept[origin] = True
        number = np.empty(len(parent), np.int32)
        number[origin] = np.arange(len(origin))
        number = number[nearest_kept(parent, kept)]
        renumbered = BitArray.empty(len(node_at), len(origin))
        gather(number, BitArray.viewing(node_at), renumbered)
        return cls(origin, number[parent[origin]], length[origin].astype(np.int32), renumbered, edges)

    def __len__(self) -> int:
        return len(self.origin)

    def match_table(self, chosen: np.ndarray, cost: np.ndarray) -> MatchTable:
        match_table = MatchTable(np.empty(len(self), np.uint16), np.empty(len(self), np.int64))
        fill_table(self.parent, self.length, cost, chosen, match_table)
        return match_table

    def gains(
        self, match_table: MatchTable, segments: np.ndarray, weights: np.ndarray, pool: Pool, tally: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The tokens of each segment, and the sums of `sum_gains`. Whole numbers add up in any order."""
        tokens = np.zeros(len(self.edges) - 1, np.int64)

        def run(shard: np.ndarray) -> np.ndarray:
            work, sums = np.zeros((4, SEGMENT + MAX_LENGTH), np.int64), np.zeros(len(self), np.int64)
            sum_gains(match_table, self.node_at, self.edges, shard, weights, tally, work, tokens, sums)
            return sums

        shards = np.array_split(segments, min(pool.threads, MAX_SHARDS, 1 + len(segments) // 64))
        return tokens, reduce(iadd, pool.map(run, shards))

    def sampled_gains(
        self, chosen: np.ndarray, cost: np.ndarray, every: int, turn: int, pool: Pool, tally: int = 0
    ) -> tuple[float, np.ndarray]:
        """An estimate of the whole text's tokens, and the sums over one segment in `every`."""
        sizes = np.diff(self.edges)
        segments = np.arange(turn % every, len(sizes), every)
        tokens, sums = self.gains(self.match_table(chosen, cost), segments, np.ones_like(sizes), pool, tally)
        return tokens.sum() / sizes[segments].sum() * sizes.sum(), sums
