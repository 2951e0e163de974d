"""Running the engine in threads, and waiting for it without holding up the interface.

A method that waits, for a job or for a dialog, is a `task`:

    @task
    async def action_count(self):
        source = await self.app.ask(PickSource(...))
        self.show(await self.jobs.run("count", lambda job: ...))

If the user cancels either step, or a newer job takes this one's place, the task ends there.
"""

import asyncio
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, TypeVar

from ion_engine.runtime.errors import Cancelled, IonError
from ion_engine.runtime.events import Event, Job, Notice

Result = TypeVar("Result")

_NICENESS = 5


@contextmanager
def reported(complain: Callable[[IonError], object]) -> Iterator[None]:
    """Turn any failure into a message. A fault in showing a result must not cost an unsaved build."""
    try:
        yield
    except Cancelled:
        pass
    except IonError as error:
        complain(error)
    except Exception as error:
        complain(IonError(f"Unexpected {type(error).__name__}: {error}"))


def task(method: Callable[..., Awaitable[object]]) -> Callable[..., None]:
    """A call starts `method` and returns at once. A failure goes to its owner's `complain`."""

    @wraps(method)
    def start(owner: Any, *arguments: Any, **options: Any) -> None:
        async def run() -> None:
            with reported(owner.complain):
                await method(owner, *arguments, **options)

        owner.app.run_worker(run)

    return start


def listeners(job: Job) -> dict[str, Any]:
    """A job as the two keywords that the engine's public calls take."""
    return {"progress": job.progress, "cancel": job.cancel}


@dataclass(eq=False)
class _Run:
    name: str
    thread: threading.Thread
    started: bool = False
    cancelled: bool = False


class Jobs:
    """Named jobs. Nothing from a cancelled run is delivered, and no later run waits for it.

    Leaving the app would wait for Textual's own thread workers, however long a compiler or a download
    takes. These threads are daemons.

    `dispatch` must call its argument on the interface's thread. `on_change` hears as a job starts or stops.
    """

    def __init__(self, dispatch: Callable, on_notice: Callable, on_change: Callable) -> None:
        self._dispatch, self._on_notice, self._on_change = dispatch, on_notice, on_change
        self._runs: list[_Run] = []
        self._turns = defaultdict[str, threading.Lock](threading.Lock)

    async def run(
        self,
        name: str,
        work: Callable[[Job], Result],
        event: Callable | None = None,
        notice: Callable | None = None,
        live: bool = False,
    ) -> Result:
        """Run `work` in place of any earlier job of this name, which then raises `Cancelled`.

        A `live` job follows a stream of requests, such as a drag. Its runs take turns, and one that has
        begun still delivers, so that results show on the way. Other jobs yield the processor to it.
        """

        def hear(news: Event) -> None:
            if run.cancelled:
                return
            if isinstance(news, Notice):
                (notice or self._on_notice)(news.message)
            elif event:
                event(news)

        def main() -> None:
            if not live and sys.platform == "linux":
                os.nice(_NICENESS)  # which there applies to this thread, and to those that it starts
            job = Job(lambda news: self._dispatch(partial(hear, news)), lambda: run.cancelled)
            with self._turns[name] if live else nullcontext():
                run.started = True
                with reported(outcome.set_exception):
                    job.check()
                    outcome.set_result(work(job))
                self._dispatch(ended.set)  # behind the job's events

        for earlier in self._runs:
            if earlier.name == name and not (live and earlier.started):
                earlier.cancelled = True
        ended, outcome = asyncio.Event(), Future[Result]()
        run = _Run(name, threading.Thread(target=main, name=f"ion {name}", daemon=True))
        self._runs.append(run)
        run.thread.start()
        self._on_change()
        await ended.wait()
        self._runs.remove(run)
        self._on_change()
        if run.cancelled or not outcome.done():
            raise Cancelled
        return outcome.result()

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
        deadline = time.monotonic() + patience
        for run in self._runs:
            run.thread.join(max(0, deadline - time.monotonic()))
        return not any(run.thread.is_alive() for run in self._runs)
