"""Cleaning a stream of texts in order, on several processes once there is enough of it."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any

from ion_engine.cleaning.cleaner import Cleaner
from ion_engine.cleaning.report import CleaningReport
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.text import batched

Items = Iterator[tuple[str, Any]]  # texts, each with what its writer must keep around it

BATCH_LENGTH = 2**16
BATCHES_BEFORE_WORKERS = 4  # a small input is done before a process has started
_RECORD_COST = 32


def cleaned_batches(
    items: Items, rules: Sequence[str], workers: int
) -> Generator[tuple[list[str], CleaningReport, Sequence[Any]], None, None]:
    """For each batch in order: its texts cleaned, the report on them, and what was to be kept around them."""
    pending: deque[tuple[Callable[[], Any], Any]] = deque()
    pool = None
    try:
        for number, batch in enumerate(batched(items, BATCH_LENGTH, lambda item: len(item[0]), _RECORD_COST)):
            texts, kept = zip(*batch, strict=True)
            result: Callable[[], Any] = partial(_clean_batch, texts, rules)
            if workers > 1 and number == BATCHES_BEFORE_WORKERS:
                pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
            if pool:
                with _interrupts_held():
                    result = pool.submit(result).result
            pending.append((result, kept))
            if not pool or len(pending) > 4 * workers:
                result, kept = pending.popleft()
                yield *result(), kept
        for result, kept in pending:
            yield *result(), kept
    except BrokenProcessPool as error:
        raise IonError(
            "A cleaning process was killed, perhaps for lack of memory. Try ", Setting("threads", 1), "."
        ) from error
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _clean_batch(texts: Sequence[str], rules: Sequence[str]) -> tuple[list[str], CleaningReport]:
    cleaner = Cleaner(rules)
    return [cleaner.clean(text) for text in texts], cleaner.report


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process that starts in this block cannot be interrupted, with a traceback, while it imports."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _start_worker() -> None:
    """Leave Ctrl+C to the parent, and end with the parent even if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
