"""The kernel's caller: it feeds texts through in cache-sized tasks, on as many threads as are wanted."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain, islice, pairwise

import numpy as np

from ion_engine.encoder.kernels import WORK_ROWS, encode_texts
from ion_engine.encoder.reference import ReferenceEncoder
from ion_engine.encoder.tables import compile_tables
from ion_engine.kernels import thread_count
from ion_engine.units.kernels import marked_size, padded
from ion_engine.units.rule import cut_at_lines, to_bytes

TASK_CHARACTERS = 2**18
_BATCH_UNITS = 800
_KEPT_BYTES = 2**22  # a thread keeps buffers of this size; a larger text gets its own


class _Buffers(threading.local):
    def __init__(self, longest_phrase: int) -> None:
        self.work = np.empty((WORK_ROWS, _BATCH_UNITS + 2 * longest_phrase), np.int64)
        self.marked = np.empty(_KEPT_BYTES, np.uint8)
        self.ids = np.empty(_KEPT_BYTES, np.int32)


class FastEncoder:
    def __init__(self, reference: ReferenceEncoder, size: int) -> None:
        self.rules = reference.rules
        self.tables = compile_tables(reference, size)
        self._buffers = _Buffers(self.tables.longest_phrase)

    def encode(self, text: str) -> list[int]:
        data = to_bytes(self.rules.prepare(text))
        return self._run([data], np.array([len(data)], np.int64)).tolist()  # type: ignore[no-any-return]

    def encode_batch(self, texts: list[str], threads: int | None) -> list[np.ndarray]:
        if not self.rules.lossless:
            texts = [self.rules.prepare(text) for text in texts]
        cuts = [
            (text,) if len(text) <= TASK_CHARACTERS else tuple(cut_at_lines(text, TASK_CHARACTERS))
            for text in texts
        ]
        tasks = list(_tasks(chain.from_iterable(cuts)))
        workers = min(thread_count(threads), len(tasks))
        if workers > 1:
            with ThreadPoolExecutor(workers) as pool:
                done = chain.from_iterable(list(pool.map(self._encode_task, tasks)))
        else:
            done = chain.from_iterable(map(self._encode_task, tasks))
        return [next(done) if len(cut) == 1 else np.concatenate(list(islice(done, len(cut)))) for cut in cuts]

    def _encode_task(self, texts: list[str]) -> list[np.ndarray]:
        parts = [to_bytes(text) for text in texts]
        ends = np.array(list(accumulate(map(len, parts))), np.int64)
        ids = self._run(parts, ends).copy()
        return [ids[start:end] for start, end in pairwise([0, *ends.tolist()])]

    def _run(self, parts: list[bytes], ends: np.ndarray) -> np.ndarray:
        """The ids of all parts, valid until this thread's next call. `ends` then index them."""
        text = padded(parts)
        buffers = self._buffers
        marked, ids = buffers.marked, buffers.ids
        if (size := marked_size(len(text))) > _KEPT_BYTES:
            marked, ids = np.empty(size, np.uint8), np.empty(size, np.int32)
        return ids[: encode_texts(self.tables, text, ends, marked, buffers.work, ids)]


def _tasks(texts: Iterator[str]) -> Iterator[list[str]]:
    task: list[str] = []
    size = 0
    for text in texts:
        task.append(text)
        size += len(text)
        if size >= TASK_CHARACTERS:
            yield task
            task, size = [], 0
    if task:
        yield task
