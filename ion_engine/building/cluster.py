"""A build on a Dask cluster: workers scan and merge, one selects, and only the tokenizer comes back."""

import pickle
import time
import uuid
from collections.abc import Callable
from itertools import count
from queue import SimpleQueue

from ion_engine.building.pipeline import count_sample
from ion_engine.building.sampling import Sample, merge, scan
from ion_engine.building.settings import Settings
from ion_engine.corpus import Corpus
from ion_engine.corpus.parts import Part, check_sendable
from ion_engine.runtime.dask_client import connect
from ion_engine.runtime.events import Job, Reading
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

        inbox: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
        client.subscribe_topic(run, inbox.put)
        scans = min(len(parts), _SCANS_PER_THREAD * max(sum(client.nthreads().values()), 1))
        samples = [client.submit(_scan, parts[i::scans], settings, run, i, pure=False) for i in range(scans)]
        while len(samples) > 1:
            groups = [samples[i : i + _MERGED_AT_ONCE] for i in range(0, len(samples), _MERGED_AT_ONCE)]
            samples = [client.submit(merge, *group, pure=False) for group in groups]
            del groups  # a sample stays in its worker's memory for as long as we hold its future
        result = client.submit(_select, samples.pop(), settings, threads, run, pure=False)
        try:
            _pass_on(inbox, result.done, job)
            return Tokenizer.from_bytes(result.result())
        except BaseException:
            if client.status == "running":
                Flag(run, client).set()  # Dask cannot stop a task that has started
            raise


def _pass_on(inbox: SimpleQueue[tuple[float, bytes]], is_done: Callable[[], bool], job: Job) -> None:
    """Emit the tasks' events as those of one build, although a task may run twice.

    A task's events reach the client by the same connections as the news that it is done, and before that.
    """
    read: dict[int, Reading] = {}
    passed = 0
    while not (is_done() and inbox.empty()):
        time.sleep(POLL_SECONDS)
        job.check()
        while not inbox.empty():
            task, number, event = pickle.loads(inbox.get()[1])
            if task == _SELECTING and number == passed:
                passed += 1
                job.emit(event)
            elif task != _SELECTING and not passed and isinstance(event, Reading):
                read[task] = event
                totals = read.values()
                job.emit(Reading(sum(one.documents for one in totals), sum(one.bytes for one in totals)))


def _task_job(run: str, task: int) -> Job:
    """Its events go to the client, and the client's flag cancels it."""
    import distributed

    worker, flag = distributed.get_worker(), distributed.Event(run, distributed.get_client())
    numbers, checked = count(), time.monotonic()

    def is_cancelled() -> bool:
        nonlocal checked
        if time.monotonic() - checked < _CHECK_SECONDS:
            return False
        checked = time.monotonic()
        return flag.is_set()

    return Job(lambda event: worker.log_event(run, pickle.dumps((task, next(numbers), event))), is_cancelled)


def _scan(parts: list[tuple[int, Part]], settings: Settings, run: str, task: int) -> Sample:
    return scan(parts, settings, _task_job(run, task))


def _select(sample: Sample, settings: Settings, threads: int | None, run: str) -> bytes:
    job = _task_job(run, _SELECTING)
    return count_sample(sample, settings, threads=threads, job=job).select(job, last=True).to_bytes()
