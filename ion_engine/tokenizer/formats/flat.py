"""The ids of many texts in one array, which spares making an array for each."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ion_engine.runtime.text import to_bytes

_SLICE = 2**20  # so that a long text is not copied whole to be measured


class FlatIds(NamedTuple):
    """The ids of text `i` end before `ids[ends[i]]`, and that text has `sizes[i]` bytes in UTF-8."""

    ids: np.ndarray
    ends: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[np.ndarray], texts: Sequence[str]) -> "FlatIds":
        ends = np.cumsum(list(map(len, rows)), dtype=np.int64)
        return cls(np.concatenate(rows), ends, np.array(list(map(_size, texts)), np.int64))

    def rows(self) -> list[np.ndarray]:
        ids = self.ids
        return [ids[start:end] for start, end in pairwise([0, *self.ends.tolist()])]


def _size(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(len(to_bytes(text[at : at + _SLICE])) for at in range(0, len(text), _SLICE))
