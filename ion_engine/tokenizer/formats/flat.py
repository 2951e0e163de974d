"""The ids of many texts in one array, which spares making an array for each."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np


class FlatIds(NamedTuple):
    """The ids of text `i` end before `ids[ends[i]]`."""

    ids: np.ndarray
    ends: np.ndarray

    def rows(self) -> list[np.ndarray]:
        ids = self.ids
        return [ids[start:end] for start, end in pairwise([0, *self.ends.tolist()])]
