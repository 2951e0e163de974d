"""The caller of format 1.0's kernel."""

import threading
from collections.abc import Iterable

import numpy as np

from ion_engine.runtime.compiled.kernels import specialized
from ion_engine.runtime.text import cut_at_lines, to_bytes
from ion_engine.tokenizer.formats.batch_encoder import TASK_CHARACTERS, BatchEncoder
from ion_engine.tokenizer.formats.flat import FlatIds
from ion_engine.tokenizer.formats.transcoding import transcode
from ion_engine.tokenizer.formats.v1.kernels import (
    SPELLING_BITS,
    SPELLING_WIDTH,
    WORK_ROWS,
    Scratch,
    encode_texts,
)
from ion_engine.tokenizer.formats.v1.reference import ReferenceEncoder
from ion_engine.tokenizer.formats.v1.tables import compile_tables
from ion_engine.tokenizer.formats.v1.unit_kernels import marked_size

_BATCH_UNITS = 480
_KEPT_BYTES = 2**22  # a thread keeps buffers of this size; a larger text gets its own
_SHORT_CHARACTERS = 2**10


class _Workspace(threading.local):
    def __init__(self, longest_phrase: int) -> None:
        self.scratch = Scratch(
            np.empty(_KEPT_BYTES, np.uint8),
            np.empty(_KEPT_BYTES, np.int32),
            np.empty((WORK_ROWS, _BATCH_UNITS + 2 * longest_phrase), np.int64),
            np.zeros((2**SPELLING_BITS, SPELLING_WIDTH), np.uint64),
        )
        self.text = np.empty(_KEPT_BYTES, np.uint8)
        # For one short text, making arrays would take longer than encoding it.
        self.short = self.text.data, self.text, np.zeros(1, np.int64), self.scratch


class FastEncoder(BatchEncoder):
    def __init__(self, reference: ReferenceEncoder, size: int) -> None:
        self.rules = reference.rules
        self.tables = compile_tables(reference, size)
        self._workspace = _Workspace(self.tables.longest_phrase)
        self._kernel = specialized(encode_texts, self.tables, *self._workspace.short[1:])

    def encode(self, text: str) -> list[int]:
        text = self.rules.prepare(text)
        if len(text) > _SHORT_CHARACTERS:
            return self._encode_task([text]).ids.tolist()
        data = to_bytes(text)
        inbox, view, ends, scratch = self._workspace.short
        inbox[: len(data)] = data
        ends[0] = len(data)
        return scratch.ids[: self._kernel(self.tables, view, ends, scratch)].tolist()

    def encode_batch(self, texts: list[str], threads: int | None) -> list[np.ndarray]:
        if not self.rules.lossless:
            texts = [self.rules.prepare(text) for text in texts]
        return super().encode_batch(texts, threads)

    def _cut(self, text: str) -> Iterable[str]:
        return cut_at_lines(text, TASK_CHARACTERS)  # no token crosses the start of such a line

    def _encode_task(self, texts: list[str]) -> FlatIds:
        text, ends = transcode(texts, self._workspace.text, 0)
        scratch = self._workspace.scratch
        if (size := marked_size(int(ends[-1]) + len(texts))) > _KEPT_BYTES:
            scratch = scratch._replace(marked=np.empty(size, np.uint8), ids=np.empty(size, np.int32))
        sizes = np.diff(ends, prepend=0)
        return FlatIds(scratch.ids[: self._kernel(self.tables, text, ends, scratch)].copy(), ends, sizes)
