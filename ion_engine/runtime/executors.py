"""Where tasks run: on this machine's threads, or on a Dask cluster behind the same interface."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent import futures
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from ion_engine.runtime.errors import IonError

_Result = TypeVar("_Result")

POLL_SECONDS = 0.1
# ion's own limit, and those of `tokenizers` and of torch, NumPy and pyarrow.
_LIMIT = "ION_THREADS"
_LIMITS = (_LIMIT, "RAYON_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@contextmanager
def executor(address: str | None, threads: int | None = None) -> Iterator[futures.Executor]:
    """Threads for `None`, and otherwise the Dask cluster at `address`, or a new one for "local"."""
    if address is None:
        pool = ThreadPoolExecutor(thread_count(threads))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        from ion_engine.runtime.dask_client import connect

        with connect(address, thread_count(threads)) as client:
            yield client.get_executor(pure=False)


def in_order(
    function: Callable[[Any], _Result], items: Iterable[Any], threads: int | None = None
) -> Iterator[_Result]:
    """`map` on threads. Unlike `Executor.map`, it reads only a few items ahead."""
    if (threads := thread_count(threads)) == 1:
        yield from map(function, items)
        return
    waiting: deque[futures.Future[_Result]] = deque()
    with executor(None, threads) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from map(futures.Future.result, waiting)


def results(tasks: Collection[futures.Future[Any]], waiting: Callable[[], None]) -> list[Any]:
    """What the tasks return, or the first failure at once. `waiting` is called several times a second."""
    pending = set(tasks)
    while pending:
        done, pending = futures.wait(pending, POLL_SECONDS, futures.FIRST_EXCEPTION)
        for task in done:
            task.result()
        waiting()
    return [task.result() for task in tasks]


def limit_threads(threads: int) -> None:
    """Set the default for this process and its children. Each library reads its limit as it starts."""
    os.environ.update(dict.fromkeys(_LIMITS, str(threads)))


def thread_count(threads: int | None) -> int:
    if threads is None:
        if (limit := os.environ.get(_LIMIT, "")).isdecimal():
            return thread_count(int(limit))
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise IonError(f"The number of threads must be at least 1, not {threads}.")
    return threads


class Pool(ThreadPoolExecutor):
    """A pool that tells its size, for work that is split into one share for each thread."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.threads = threads
