"""Feeding texts to a kernel in cache-sized tasks, on as many threads as are wanted."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain, islice

import numpy as np

from ion_engine.runtime.executors import thread_count
from ion_engine.runtime.text import to_bytes
from ion_engine.tokenizer.formats.flat import FlatIds

TASK_CHARACTERS = 2**18


class BatchEncoder(ABC):
    _uncut = TASK_CHARACTERS  # the longest text that is encoded in one piece

    @abstractmethod
    def encode_flat(self, data: bytes, ends: np.ndarray) -> FlatIds:
        """The ids of the texts that end at `ends` in some megabytes of UTF-8, on this thread.

        A tokenizer that changes its text, such as by lowering its case, must have done so.
        """

    @abstractmethod
    def _cut(self, text: str) -> Iterable[str]:
        """A long text in parts, whose ids `joined` turns into those of the whole."""

    def joined(self, runs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return iter(runs)

    def encode_batch(self, texts: list[str], threads: int | None) -> list[np.ndarray]:
        if max(map(len, texts), default=0) <= self._uncut:
            return list(self._encode_parts(texts, threads))
        cuts = [(text,) if len(text) <= self._uncut else tuple(self._cut(text)) for text in texts]
        done = self._encode_parts(chain.from_iterable(cuts), threads)
        return [
            next(done) if len(cut) == 1 else np.concatenate([*self.joined(islice(done, len(cut)))])
            for cut in cuts
        ]

    def _encode_task(self, texts: list[str]) -> FlatIds:
        rows = list(map(to_bytes, texts))
        return self.encode_flat(b"".join(rows), np.fromiter(accumulate(map(len, rows)), np.int64, len(rows)))

    def _encode_parts(self, parts: Iterable[str], threads: int | None) -> Iterator[np.ndarray]:
        return chain.from_iterable(map(FlatIds.rows, self._run_tasks(parts, threads)))

    def _run_tasks(self, parts: Iterable[str], threads: int | None) -> Iterable[FlatIds]:
        texts, tasks, start = list(parts), [], 0
        edges = list(accumulate(map(len, texts), initial=0))
        while start < len(texts):
            end = bisect_left(edges, edges[start] + TASK_CHARACTERS)
            tasks.append(texts[start:end])
            start = end
        workers = min(thread_count(threads), len(tasks))
        return self._share(tasks, workers) if workers > 1 else map(self._encode_task, tasks)

    def _share(self, tasks: list[list[str]], workers: int) -> list[FlatIds]:
        """The calling thread works too. Waking it for each result, as `Executor.map` does, costs a tenth."""
        results: dict[int, FlatIds] = {}
        waiting = iter(range(len(tasks)))

        def work() -> None:
            try:
                for index in waiting:
                    results[index] = self._encode_task(tasks[index])
            finally:  # an error or Ctrl+C in one thread stops the others
                deque(waiting, maxlen=0)

        with ThreadPoolExecutor(workers - 1) as pool:
            others = [pool.submit(work) for _ in range(workers - 1)]
            work()
        for other in others:
            other.result()
        return [results[index] for index in range(len(tasks))]
