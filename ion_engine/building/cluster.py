"""A build on a Dask cluster: workers scan and merge, one selects, and only the tokenizer comes back."""

import pickle
import time
import uuid
from queue import SimpleQueue
from typing import Any

from ion_engine.building.pipeline import count_sample
from ion_engine.building.sampling import Sample, merge, scan
from ion_engine.building.settings import Settings
from ion_engine.corpus import Corpus
from ion_engine.corpus.parts import Part, check_sendable
from ion_engine.runtime.dask_client import connect
from ion_engine.runtime.events import Event, Job, Reading
from ion_engine.runtime.executors import POLL_SECONDS, thread_count
from ion_engine.tokenizer.tokenizer import Tokenizer

# A scan returns one sample of bounded size, however much it reads. So fewer, longer scans send less text.
_SCANS_PER_THREAD = 3
_MERGED_AT_ONCE = 3
_CHECK_SECONDS = 0.5
_SELECTING = -1


def build_on_cluster(
    corpus: Corpus, settings: Settings, address: str, job: Job, threads: int | None = None
) -> Tokenizer:
    """The tokenizer that one machine builds from `corpus`, with the same kinds of events."""
    parts = list(enumerate(corpus.parts()))
    check_sendable(part for _, part in parts)
    if not parts:
        raise corpus.empty_error()
    settings = settings.for_corpus(corpus)
    run = f"ion-{uuid.uuid4().hex}"
    with connect(address, thread_count(threads)) as client:
        from distributed import Event as Flag

        merger = _EventMerger(job)
        client.subscribe_topic(run, merger.inbox.put)
        scans = min(len(parts), _SCANS_PER_THREAD * max(sum(client.nthreads().values()), 1))
        samples = [client.submit(_scan, parts[i::scans], settings, run, i, pure=False) for i in range(scans)]
        while len(samples) > 1:
            groups = [samples[i : i + _MERGED_AT_ONCE] for i in range(0, len(samples), _MERGED_AT_ONCE)]
            samples = [client.submit(merge, *group, pure=False) for group in groups]
            del groups  # a sample stays in its worker's memory for as long as we hold its future
        result = client.submit(_select, samples.pop(), settings, threads, run, pure=False)
        try:
            while not result.done():
                time.sleep(POLL_SECONDS)
                merger.pass_on()
            data, events = result.result()
        except BaseException:
            if client.status == "running":
                Flag(run, client).set()  # Dask cannot stop a task that has started
            raise
    merger.finish(events)
    return Tokenizer.from_bytes(data)


class _TaskJob:
    """A task's `Job`: its events go to the client, and the client's flag cancels it."""

    def __init__(self, run: str, task: int) -> None:
        import distributed

        self.events: list[Event] = []
        self.job = Job(self._send, self._is_cancelled)
        self._run, self._task = run, task
        self._worker = distributed.get_worker()
        self._flag = distributed.Event(run, distributed.get_client())
        self._checked = time.monotonic()

    def _send(self, event: Event) -> None:
        self._worker.log_event(self._run, pickle.dumps((self._task, len(self.events), event)))
        self.events.append(event)

    def _is_cancelled(self) -> bool:
        if time.monotonic() - self._checked < _CHECK_SECONDS:
            return False
        self._checked = time.monotonic()
        return self._flag.is_set()


class _EventMerger:
    """The tasks' events as those of one build, although a task may run twice and messages may lag."""

    def __init__(self, job: Job) -> None:
        self.inbox: SimpleQueue[tuple[float, Any]] = SimpleQueue()
        self._job = job
        self._read: dict[int, Reading] = {}
        self._passed = 0

    def pass_on(self) -> None:
        self._job.check()
        while not self.inbox.empty():
            task, number, event = pickle.loads(self.inbox.get()[1])
            if task == _SELECTING and number == self._passed:
                self._passed += 1
                self._job.emit(event)
            elif task != _SELECTING and not self._passed and isinstance(event, Reading):
                self._read[task] = event
                totals = self._read.values()
                self._job.emit(
                    Reading(sum(read.documents for read in totals), sum(read.bytes for read in totals))
                )

    def finish(self, events: list[Event]) -> None:
        for event in events[self._passed :]:
            self._job.emit(event)


def _scan(parts: list[tuple[int, Part]], settings: Settings, run: str, task: int) -> Sample:
    job, sample = _TaskJob(run, task).job, Sample.empty(settings)
    for number, part in parts:
        scan(part, number, settings, job, sample)
    return sample


def _select(sample: Sample, settings: Settings, threads: int | None, run: str) -> tuple[bytes, list[Event]]:
    task = _TaskJob(run, _SELECTING)
    counted = count_sample(sample, settings, threads=threads, job=task.job)
    tokenizer = counted.select(task.job, last=True)
    return tokenizer.to_bytes(), task.events
