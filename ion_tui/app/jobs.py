"""Runs the engine in threads, and hands the interface only the results that are still wanted.

Textual's own thread workers cannot be abandoned: leaving the app waits for them, however long a
compiler or a download takes. These threads are daemons.
"""

import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

from ion_engine.runtime.errors import Cancelled, IonError, Message
from ion_engine.runtime.events import Event, Job, Notice

Result = TypeVar("Result")

_NICENESS = 5


def explain(error: Exception) -> Message:
    return Message(error if isinstance(error, IonError) else f"Unexpected {type(error).__name__}: {error}")


def listeners(job: Job) -> dict[str, Any]:
    """A job as the two keywords that the engine's public calls take."""
    return {"progress": job.progress, "cancel": job.cancel}


@dataclass(eq=False)
class _Run:
    name: str
    thread: threading.Thread | None = None
    started: bool = False
    cancelled: bool = False


class Jobs:
    """Named jobs. Nothing from a cancelled run is delivered, and no later run waits for it.

    `dispatch` must call its argument on the interface's thread, where every callback then runs.
    `on_change` hears whenever a job starts or stops.
    """

    def __init__(
        self,
        dispatch: Callable[[Callable[[], None]], object],
        on_error: Callable[[str], None],
        on_notice: Callable[[str], None],
        on_change: Callable[[], None],
    ) -> None:
        self._dispatch = dispatch
        self._on_error = on_error
        self._on_notice = on_notice
        self._on_change = on_change
        self._runs: list[_Run] = []
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def start(
        self,
        name: str,
        work: Callable[[Job], Result],
        done: Callable[[Result], object],
        *,
        event: Callable[[Any], object] | None = None,
        failed: Callable[[Message], object] | None = None,
        notice: Callable[[str], object] | None = None,
        live: bool = False,
    ) -> None:
        """Run `work` in place of any earlier job of this name.

        A `live` job follows a stream of requests, such as a drag. Its runs take turns, and one that has
        begun still delivers, so that results show on the way. Other jobs yield the processor to it.
        """
        for earlier in self._runs:
            if earlier.name == name and not (live and earlier.started):
                earlier.cancelled = True
        run, turn = _Run(name), self._turns[name] if live else nullcontext()

        def deliver(callback: Callable[[Any], object], value: Any, *, last: bool = False) -> None:
            def call() -> None:
                if last:
                    self._runs.remove(run)
                    self._on_change()
                if not run.cancelled:
                    callback(value)

            self._dispatch(call)

        def report(news: Event) -> None:
            if isinstance(news, Notice):
                deliver(notice or self._on_notice, news.message)
            elif event is not None:
                deliver(event, news)

        def main() -> None:
            if not live and sys.platform == "linux":
                os.nice(_NICENESS)  # which there applies to this thread, and to those that it starts
            job = Job(report, lambda: run.cancelled)
            with turn:
                run.started = True
                try:
                    job.check()
                    deliver(done, work(job), last=True)
                except Cancelled:
                    deliver(lambda _: None, None, last=True)
                except Exception as error:
                    deliver(failed or self._on_error, explain(error), last=True)

        run.thread = threading.Thread(target=main, name=f"ion {name}", daemon=True)
        self._runs.append(run)
        run.thread.start()
        self._on_change()

    def running(self, *names: str) -> bool:
        """Whether a job of one of these names, or of any name if none is given, has yet to deliver."""
        return any(not run.cancelled and (not names or run.name in names) for run in self._runs)

    def cancel(self, *names: str) -> None:
        for run in self._runs:
            if run.name in names:
                run.cancelled = True
        self._on_change()

    def close(self, patience: float) -> bool:
        """Cancel everything, and say whether it all stopped within `patience` seconds."""
        for run in self._runs:
            run.cancelled = True
        threads = [run.thread for run in self._runs if run.thread]
        deadline = time.monotonic() + patience
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        return not any(thread.is_alive() for thread in threads)
