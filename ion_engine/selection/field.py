"""A field of candidates: a trie over a text, cut down to the nodes worth pricing."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from ion_engine.selection.kernels import MAX_LENGTH, SEGMENT, Board, gather, lay_out, nearest, sweep, tally

MAX_SHARDS = 8  # each needs its own sums, and past this adding them up costs more than it saves


def nearest_kept(parent: np.ndarray, kept: np.ndarray) -> np.ndarray:
    result = np.empty(len(parent), np.int32)
    nearest(parent, kept, result)
    return result


def occurrences(
    parent: np.ndarray, node_at: np.ndarray, edges: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    counts = np.zeros(len(parent), np.int64)
    tally(parent, node_at, edges, weights, counts)
    return counts


@dataclass(frozen=True)
class Field:
    """Segment `i` of the text is `node_at[edges[i] : edges[i + 1]]`."""

    origin: np.ndarray  # each node's number in the full trie
    parent: np.ndarray
    length: np.ndarray
    node_at: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(
        cls,
        parent: np.ndarray,
        length: np.ndarray,
        node_at: np.ndarray,
        edges: np.ndarray,
        origin: np.ndarray,
    ) -> "Field":
        """Keep the nodes `origin`, in that order, which must hold the roots and put parents first."""
        kept = np.zeros(len(parent), np.bool_)
        kept[origin] = True
        number = np.empty(len(parent), np.int32)
        number[origin] = np.arange(len(origin))
        number = number[nearest_kept(parent, kept)]
        renumbered = np.empty_like(node_at)
        gather(number, node_at, renumbered)
        return cls(origin, number[parent[origin]], length[origin].astype(np.int32), renumbered, edges)

    def __len__(self) -> int:
        return len(self.origin)

    def board(self, chosen: np.ndarray, cost: np.ndarray) -> Board:
        board = Board(np.empty(len(self), np.uint16), np.empty(len(self), np.int64))
        lay_out(self.parent, self.length, cost, chosen, board)
        return board

    def price(
        self, board: Board, segments: np.ndarray, weights: np.ndarray, pool: Executor, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The tokens of each segment, and the sums of `sweep`. They are whole numbers, so shards add up."""
        tokens = np.zeros(len(self.edges) - 1, np.int64)

        def run(shard: np.ndarray) -> np.ndarray:
            work, sums = np.zeros((3, SEGMENT + MAX_LENGTH), np.int64), np.zeros(len(self), np.int64)
            sweep(board, self.node_at, self.edges, shard, weights, work, tokens, sums)
            return sums

        first, *others = np.array_split(segments, min(threads, MAX_SHARDS, 1 + len(segments) // 64))
        pending = [pool.submit(run, shard) for shard in others]
        sums = run(first)
        for future in pending:
            sums += future.result()
        return tokens, sums
