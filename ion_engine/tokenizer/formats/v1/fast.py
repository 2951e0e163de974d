"""Format 1.0 on format 2.0's kernel, which takes the longest token at each byte.

Each unit of the text is *framed*: put between two bytes that UTF-8 never uses, shown here as `[` and `]`.
So is each unit of a phrase, and then `[ of][ the]` matches whole units only. Where no phrase matches, `[` and
`]` are tokens of their own, whose ids are dropped, and the longest pieces spell the unit between them.
"""

from collections.abc import Iterable

import numpy as np
from numba import uint64

from ion_engine.runtime.compiled.kernels import kernel
from ion_engine.runtime.compiled.packing import PADDING
from ion_engine.runtime.text import cut_at_lines, to_bytes
from ion_engine.tokenizer.formats.batch_encoder import TASK_CHARACTERS, BatchEncoder
from ion_engine.tokenizer.formats.flat import FlatIds
from ion_engine.tokenizer.formats.transcoding import SEPARATOR
from ion_engine.tokenizer.formats.v1.reference import ReferenceEncoder
from ion_engine.tokenizer.formats.v1.unit_kernels import mark, marked_size, unit_end
from ion_engine.tokenizer.formats.v2 import fast
from ion_engine.tokenizer.formats.v2.rule import Rules

OPEN, CLOSE = 0xFC, 0xFD
_SHORT_CHARACTERS = 200  # for fewer, plain Python is done before the kernels' arrays are made


@kernel
def _frame(text: np.ndarray, ends: np.ndarray, marked: np.ndarray, framed: np.ndarray) -> int:
    """Write the framed units of each text, and then `SEPARATOR`. Returns the number of bytes."""
    start = written = 0
    for end in ends:
        at, length = 0, mark(text, start, end, marked)
        while at < length:
            stop = unit_end(marked, at, length)
            framed[uint64(written)] = OPEN
            for index in range(stop - at):
                framed[uint64(written + 1 + index)] = marked[uint64(at + index)]
            at, written = stop, written + stop - at + 2
            framed[uint64(written - 1)] = CLOSE
        framed[uint64(written)] = SEPARATOR
        start, written = end, written + 1
    return written


@kernel
def _unframe(ids: np.ndarray, opening: int, closing: int) -> int:
    """Move all other ids to the front. Returns their number."""
    kept = 0
    for id in ids:
        ids[uint64(kept)] = id
        kept += (id != opening) & (id != closing)
    return kept


def _framed_tokens(reference: ReferenceEncoder) -> list[bytes]:
    """By id, what each token matches in framed text: nothing, if the reference encoder never gives it."""
    tokens = [b""] * len(reference.vocabulary)
    for piece, id in reference.words.items():
        if len(piece) == 1 or max(piece) < OPEN:
            can_spell = len(piece) <= reference.longest_piece[piece[0]]
            tokens[id] = piece if can_spell else _framed(piece)
    waiting = [(b"", reference.phrases)]
    while waiting:
        run, node = waiting.pop()
        if node.id is not None:
            tokens[node.id] = run
        waiting += [(run + _framed(to_bytes(unit)), child) for unit, child in node.following.items()]
    return tokens


def _framed(unit: bytes) -> bytes:
    return b"%c%b%c" % (OPEN, unit, CLOSE)


class FastEncoder(BatchEncoder):
    def __init__(self, reference: ReferenceEncoder) -> None:
        self._reference = reference
        self._longest_match = fast.FastEncoder(_framed_tokens(reference), Rules(match="bytes"))
        self._frame_ids = reference.words[bytes([OPEN])], reference.words[bytes([CLOSE])]

    def encode(self, text: str) -> list[int]:
        if len(text) < _SHORT_CHARACTERS:
            return self._reference.encode(text)
        return self.encode_batch([text], 1)[0].tolist()

    def encode_batch(self, texts: list[str], threads: int | None) -> list[np.ndarray]:
        return super().encode_batch(list(map(self._reference.rules.prepare, texts)), threads)

    def _cut(self, text: str) -> Iterable[str]:
        return cut_at_lines(text, TASK_CHARACTERS)  # no token crosses the start of such a line

    def encode_flat(self, data: bytes, ends: np.ndarray) -> FlatIds:
        text = np.frombuffer(bytearray(data) + bytes(PADDING), np.uint8)
        marked = np.empty(marked_size(len(data) + len(ends)), np.uint8)
        framed = np.empty(3 * len(marked), np.uint8)  # a unit of one byte becomes three
        with fast.workspace() as space:
            found = self._longest_match.encode_bytes(framed, _frame(text, ends, marked, framed), space)
            return self._longest_match.split(found[: _unframe(found, *self._frame_ids)], len(ends))
