"""Texts as the kernels take them: UTF-8 in one array, with a byte between texts that no token can cross."""

import numpy as np
from numba import uint64

from ion_engine.runtime.compiled.kernels import kernel

MAX_CHARACTER_BYTES = 4
SEPARATOR = 0xFF  # which UTF-8 never uses


@kernel
def separate(data: np.ndarray, ends: np.ndarray, target: np.ndarray) -> None:
    """Copy the texts that end at `ends` in `data`, with `SEPARATOR` after each."""
    start = 0
    for text, end in enumerate(ends):
        for at in range(start, end):
            target[uint64(at + text)] = data[uint64(at)]
        target[uint64(end + text)], start = SEPARATOR, end
