"""Many byte strings in two arrays. As Python objects, a million candidates would take most of a build."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numba import uint64

from ion_engine.runtime.compiled.kernels import kernel
from ion_engine.runtime.compiled.packing import PADDING, padded


@kernel
def _copy(blob: np.ndarray, edges: np.ndarray, indices: np.ndarray, result: np.ndarray) -> None:
    filled = 0
    for index in indices:
        for at in range(edges[index], edges[index + 1]):
            result[uint64(filled)] = blob[uint64(at)]
            filled += 1


@dataclass(frozen=True)
class Strings:
    """String `i` is `blob[edges[i] : edges[i + 1]]`, and none is empty. `blob` is padded for kernels."""

    blob: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> "Strings":
        return cls(padded(strings).copy(), _edges(np.fromiter(map(len, strings), np.int64, len(strings))))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __add__(self, other: "Strings") -> "Strings":
        blob = np.concatenate([self.blob[: self.edges[-1]], other.blob])
        return Strings(blob, np.concatenate([self.edges[:-1], other.edges + self.edges[-1]]))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.edges)

    def take(self, indices: np.ndarray) -> "Strings":
        edges = _edges(self.lengths[indices])
        blob = np.zeros(edges[-1] + PADDING, np.uint8)
        _copy(self.blob, self.edges, indices.astype(np.int64), blob)
        return Strings(blob, edges)

    def joined(self, ends: np.ndarray) -> "Strings":
        """Neighbours as one string each: the first `ends[0]`, then those up to `ends[1]`, and so on."""
        return Strings(self.blob, self.edges[np.append(0, ends)])

    def count(self, is_counted: np.ndarray) -> np.ndarray:
        """How many bytes of each string are true in this table of 256."""
        return np.add.reduceat(is_counted[self.blob[: self.edges[-1]]], self.edges[:-1], dtype=np.int16)

    def backwards(self) -> "Strings":
        """Each string written backwards, the last one first."""
        size = self.edges[-1]
        return Strings(np.append(self.blob[:size][::-1], self.blob[size:]), size - self.edges[::-1])

    def argsort(self) -> np.ndarray:
        """The order of the strings by their bytes. Python's sort gets only those whose first eight tie."""
        heads = np.lib.stride_tricks.sliding_window_view(self.blob, 8)[self.edges[:-1]]
        heads *= np.arange(8) < self.lengths[:, None]
        heads = heads.view(">u8")[:, 0].astype(np.uint64)
        order = np.argsort(heads)
        ties = np.diff(heads[order]) == 0
        tied = np.flatnonzero(np.append(ties, False) | np.append(False, ties))
        order[tied] = order[tied[sorted(range(len(tied)), key=self.take(order[tied]).tolist().__getitem__)]]
        return order

    def tolist(self) -> list[bytes]:
        blob = self.blob.tobytes()
        return [blob[start:end] for start, end in pairwise(self.edges.tolist())]


def _edges(lengths: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(lengths, dtype=np.int64))
