"""The fast decoder, for long runs of ids."""

from array import array
from collections.abc import Callable, Sequence

import numpy as np

from ion_engine.runtime.compiled.intrinsics import WINDOW, copy_window
from ion_engine.runtime.compiled.kernels import kernel
from ion_engine.runtime.compiled.packing import PADDING, padded


@kernel
def _size(lengths: np.ndarray, ids: np.ndarray) -> int:
    """The bytes of these tokens, or -1 if one is out of range or has none."""
    size = 0
    for id in ids:
        if id >= len(lengths) or not lengths[id]:
            return -1
        size += lengths[id]
    return size


@kernel
def _join(
    pieces: np.ndarray, starts: np.ndarray, lengths: np.ndarray, ids: np.ndarray, joined: np.ndarray
) -> None:
    end = 0
    for id in ids:
        at, length = starts[id], lengths[id]
        copy_window(pieces, at, joined, end)
        if length > WINDOW:
            for done in range(WINDOW, length, WINDOW):
                copy_window(pieces, at + done, joined, end + done)
        end += length


class FastDecoder:
    def __init__(
        self, pieces: Sequence[bytes], finish: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> None:
        """`finish` turns the joined pieces into the bytes of the text."""
        self._finish = finish
        self._pieces = padded(pieces)
        self._lengths = np.array(list(map(len, pieces)), np.int64)
        self._starts = np.cumsum(self._lengths) - self._lengths

    def decode(self, row: list[int] | np.ndarray, skipped: Sequence[int] = ()) -> str | None:
        """None if the row needs the plain decoder: for a bad id, an empty piece or bytes of no text."""
        if isinstance(row, list):
            try:  # `array` reads a list sooner than NumPy does
                ids = np.frombuffer(array("I", row), np.uintc).astype(np.uint64)
            except (TypeError, OverflowError):
                return None
        elif row.ndim == 1 and row.dtype.kind in "iu":
            ids = row.astype(np.uint64, "C")  # which puts a negative id out of range
        else:
            return None
        if skipped:
            ids = ids[np.isin(ids, np.array(skipped, np.uint64), invert=True)]
        if (size := _size(self._lengths, ids)) < 0:
            return None
        joined = np.empty(size + PADDING, np.uint8)
        _join(self._pieces, self._starts, self._lengths, ids, joined)
        try:
            return str(self._finish(joined[:size]).data, "utf-8", "surrogatepass")
        except UnicodeDecodeError:
            return None
