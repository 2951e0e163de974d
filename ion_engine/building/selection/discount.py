"""From gains on the training text to gains on unseen text.

A rare candidate is shortlisted partly by luck, so `COUNT_DISCOUNT` is subtracted from its uses. A candidate
whose uses are concentrated in a few stretches of the text, such as a name in one novel, has a low dispersion,
which scales its gain down. `MIN_DISPERSION` limits that, since useful phrases can be concentrated too, as
those of one source's style are.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ion_engine.building.selection.candidate_trie import MAX_SHARDS
from ion_engine.building.selection.candidates import Layout
from ion_engine.runtime.executors import Pool, in_order

COUNT_DISCOUNT = 1.5
MIN_HELD_OUT_WEIGHT = 0.05
STRETCHES = 64
MIN_DISPERSION = 0.25


# `count(edges, weights)` gives each candidate's occurrences in the weighted segments between `edges`.
Count = Callable[[np.ndarray, np.ndarray], np.ndarray]


def held_out_weight(frequency: np.ndarray) -> np.ndarray:
    return np.maximum(1 - COUNT_DISCOUNT / frequency, MIN_HELD_OUT_WEIGHT)


def count_evidence(count: Count, layout: Layout, size: int, pool: Pool) -> tuple[np.ndarray, ...]:
    """Each candidate's occurrences in `size` positions, those outside a mix's repeats, and its dispersion.

    Dispersion is the chance that two of a candidate's occurrences are in different stretches.
    """

    def count_in(stretch: int) -> np.ndarray:
        return count(np.array([stretch, stretch + 1], np.int64) * size // STRETCHES, np.ones(1, np.int64))

    total: Any = 0
    squares: Any = 0
    for counts in in_order(count_in, range(STRETCHES), min(pool.threads, MAX_SHARDS)):
        total += counts
        squares += counts**2
    total = evidence = np.maximum(total, 1)
    if layout.is_repeat.any():
        evidence = np.maximum(count(np.minimum(layout.edges, size), np.where(layout.is_repeat, 0, 1)), 1)
    return total, evidence, np.maximum(1 - squares / total / total, MIN_DISPERSION)
