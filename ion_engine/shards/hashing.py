"""The remainder of each text's `TextHash`: `int.from_bytes(text, "big") % PRIME`, in a twentieth of the time.

A block's bytes are multiplied by the powers of 256 modulo the prime, which are split into halves so that the
sums fit 64 bits. The remainder of the text before the block counts as eight more bytes in front of it.
"""

import numpy as np
from numba import uint64

from ion_engine.corpus.batches import Batch
from ion_engine.corpus.split import PRIME
from ion_engine.runtime.compiled.kernels import kernel

_BLOCK = 1024
_PRIME, _HALF = np.uint64(PRIME), np.uint64(32)
_POWERS = np.array([pow(256, exponent, PRIME) for exponent in reversed(range(_BLOCK + 8))], np.uint64)
_HIGH, _LOW = (_POWERS >> _HALF).astype(np.uint32), _POWERS.astype(np.uint32)


def remainders(batch: Batch) -> np.ndarray:
    found = np.empty(len(batch.ends), np.uint64)
    _find_remainders(np.frombuffer(batch.data, np.uint8), batch.ends, found)
    return found


@kernel
def _find_remainders(data: np.ndarray, ends: np.ndarray, found: np.ndarray) -> None:
    start = 0
    for text, end in enumerate(ends):
        remainder = uint64(0)
        for first in range(start, end, _BLOCK):
            size = min(end - first, _BLOCK)
            high = low = uint64(0)
            for at in range(8):
                byte, power = remainder >> uint64(56 - 8 * at) & uint64(255), uint64(_BLOCK - size + at)
                high, low = high + byte * _HIGH[power], low + byte * _LOW[power]
            for at in range(size):
                byte, power = uint64(data[uint64(first + at)]), uint64(_BLOCK + 8 - size + at)
                high, low = high + byte * _HIGH[power], low + byte * _LOW[power]
            # A quotient that is one too small leaves under 1.02 times the prime, which still fits 64 bits.
            quotient = np.uint64(max((high * 2.0**32 + low) / _PRIME - 0.01, 0))
            remainder = (high << _HALF) + low - quotient * _PRIME
        found[text], start = remainder % _PRIME, end
