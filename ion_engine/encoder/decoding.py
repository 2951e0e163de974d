"""The fast decoder, for long runs of ordinary tokens."""

from array import array
from collections.abc import Sequence

import numpy as np

from ion_engine.kernels import kernel
from ion_engine.units.kernels import LEAD_IN, PADDING, padded, unmark
from ion_engine.units.machine import WINDOW, copy_window


@kernel
def _decode_ids(
    pieces: np.ndarray, edges: np.ndarray, ids: np.ndarray, marked: np.ndarray, text: np.ndarray
) -> int:
    end = LEAD_IN
    for id in ids:
        at, length = edges[id], edges[id + 1] - edges[id]
        for done in range(0, length, WINDOW):
            copy_window(pieces, at + done, marked, end + done)
        end += length
    return unmark(marked, end, text)


class FastDecoder:
    def __init__(self, pieces: Sequence[bytes]) -> None:
        self._pieces = padded(pieces)
        self._edges = np.cumsum([0, *map(len, pieces)], dtype=np.int64)
        self._lengths = np.diff(self._edges)

    def decode(self, row: list[int]) -> str | None:
        """None if the row needs the plain decoder: for a special token, a bad id or bytes of no text."""
        try:
            ids = np.frombuffer(array("I", row), np.uintc)
            lengths = self._lengths.take(ids)
        except (TypeError, OverflowError, IndexError):
            return None
        if not lengths.all():  # only a special token has no bytes
            return None
        marked, text = np.zeros((2, LEAD_IN + int(lengths.sum()) + PADDING), np.uint8)
        end = _decode_ids(self._pieces, self._edges, ids, marked, text)
        try:
            return str(text[:end].data, "utf-8", "surrogatepass")
        except UnicodeDecodeError:
            return None
