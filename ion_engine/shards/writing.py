"""From a corpus to shards, on threads or on a cluster."""

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from threading import Event as Flag

from ion_engine.corpus import Corpus, pieces
from ion_engine.corpus.parts import Part, check_sendable
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError, Message, Setting
from ion_engine.runtime.events import UNWATCHED, Event, Job, Notice
from ion_engine.runtime.executors import executor, results, thread_count
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.folders import DISTRIBUTION
from ion_engine.runtime.output import Result, output_folder
from ion_engine.shards import encoding
from ion_engine.shards.chunks import LAYOUT_VERSION, Chunks
from ion_engine.shards.dividing import Validation
from ion_engine.shards.encoding import Encoder, TextCounts
from ion_engine.shards.layouts import DTYPES, LAYOUTS
from ion_engine.shards.manifest import MANIFEST, SPLITS, Manifest, fingerprint
from ion_engine.shards.marks import Marks
from ion_engine.shards.placing import ShardPlan
from ion_engine.shards.planning import NothingToLearn, make_plan
from ion_engine.shards.reading import is_whole
from ion_engine.shards.watching import InputChanged, InputWatch


def _released(folder: Path) -> list[str]:
    """The last two releases kept only the manifest, which gives the size of each shard and mask."""
    manifest = Manifest.load(folder)
    changed = {name for name, size in manifest.sizes().items() if not is_whole(folder / name, size)}
    return [name for name in (MANIFEST, *manifest.files) if name not in changed]


_STEMS = [split + number for split in SPLITS for number in ("", "_" + "[0-9]" * 6)]
_NAMES = [f"{stem}.{suffix}" for stem in _STEMS for suffix in ("bin", "idx", "mask", "ends")]
SHARDS = Result("shards", (MANIFEST, *_NAMES), released=_released)


@dataclass(frozen=True)
class Sharding(Event):
    """About `bytes` of text are encoded, out of about `total`, which is 0 if nobody knows."""

    bytes: int
    total: int


def write_shards(
    tokenizer: BaseTokenizer,
    corpus: Corpus,
    directory: StrPath,
    *,
    layout: str = "bin",
    document_marks: str | None = None,
    allow_special: bool = False,
    as_text: bool = False,
    validation: float = 0.0,
    validation_by: str = "passage",
    validation_seed: int = 0,
    shard_size: int | None = None,
    force: bool = False,
    cluster: str | None = None,
    threads: int | None = None,
    job: Job = UNWATCHED,
) -> Manifest:
    """Write the corpus's ids to `directory`, resuming an unfinished run.

    `document_marks` puts a token at the "end" of each document, at its "start", or "both". By default that is
    "both" if the tokenizer adds a start token to a prompt, and otherwise "end".
    The `validation` share goes to val.bin. By "document", a hash of each one's text picks them, so copies
    stay together. By "passage", long documents are cut up first. By "tail", it is the last ids.
    With `shard_size`, no file holds more ids than that. `as_text` leaves the chat template out.
    """
    held_out = Validation(validation, validation_by, validation_seed)
    if layout not in LAYOUTS:
        raise IonError(f"There is no layout {layout!r} of shards. Choose from: {', '.join(LAYOUTS)}.")
    if shard_size is not None and shard_size < 1:
        raise IonError(Setting("shard_size"), f" must be at least 1, not {shard_size}.")
    options = (LAYOUTS[layout], shard_size and min(shard_size, LAYOUTS[layout].max_size), held_out)
    marks = Marks.of(tokenizer, document_marks)
    encoder = Encoder(tokenizer, allow_special=allow_special, as_text=as_text)
    dtype, digest = LAYOUTS[layout].dtype_for(tokenizer.vocab_size), fingerprint(tokenizer)
    watch = InputWatch(corpus)
    parts = encoder.cutter.regrouped(held_out.parts_of(corpus))
    if cluster is not None:
        check_sendable(parts)
    stopped = Flag()
    # Threads must be told to stop. A cluster's tasks cannot share the flag, and end with the connection.
    task = Job(cancel=stopped.is_set) if cluster is None else UNWATCHED
    chunking = (DTYPES[dtype], marks, held_out.by_hash)
    key = _resume_key(encoder, digest, chunking, parts)

    with (  # in this order, so that the folder stays locked until the last thread has stopped
        output_folder(directory, SHARDS, inputs=[corpus], force=force, resume=key) as (draft, work),
        _discarded_if_useless(work),
        executor(cluster, threads) as pool,
    ):
        chunks = Chunks(work.absolute(), *chunking)
        if any(work.iterdir()):
            job.emit(Notice(f"Resuming the unfinished run in {directory}."))
        is_damaged = chunks.drop_damaged(job)  # then no plan fits, as its steps may need those chunks
        if not (plan := ShardPlan.resumed(chunks.folder, draft, None if is_damaged else options)):
            for index in range(len(parts)):
                chunks.reopen(index)
        try:
            counts, whole = [], TextCounts()
            with watch:
                report = _Meter(chunks, parts, job, watch).report
                for count, tally in _encode(encoder, parts, chunks, pool, threads, job, report, task):
                    counts.append(count)
                    whole.add(tally)
            if not any(counts):
                shutil.rmtree(work)
                raise corpus.empty_error()
            if not plan:
                planning = pool.submit(make_plan, tokenizer, chunks, counts, *options, task)
                [plan] = results([planning], job.check)
            shares = plan.shares(thread_count(threads))
            results([pool.submit(plan.place, share, task) for share in shares], job.check)
        finally:
            stopped.set()
        manifest = Manifest(
            dtype,
            tokenizer.vocab_size,
            marks.eos_id,
            digest,
            whole.documents,
            sum(totals.text_bytes for totals in plan.totals),
            sum(totals.tokens for totals in plan.totals),
            layout,
            marks.kind,
            marks.bos_id,
            {name: totals for name, totals in zip(SPLITS, plan.totals, strict=True) if totals.tokens},
            plan.shards(),
        )
        for name in manifest.files:
            os.replace(plan.folder / name, draft / name)
        manifest.save(draft)
    for notice in encoder.notices(whole):
        job.emit(notice)
    share = plan.totals[1].tokens / manifest.tokens
    if held_out.by_hash and not validation / 2 <= share <= validation * 2:
        sizes = f"The validation documents hold {share:.2%} of the tokens, not {validation:.2%}"
        cause = ", as they are few or uneven in length. Another "
        job.emit(Notice(Message(sizes, cause, Setting("validation_seed"), " picks others.")))
    return manifest


@contextmanager
def _discarded_if_useless(work: Path) -> Iterator[None]:
    try:
        yield
    except (InputChanged, NothingToLearn):
        shutil.rmtree(work, ignore_errors=True)
        raise


def _encode(
    encoder: Encoder,
    parts: list[Part],
    chunks: Chunks,
    pool: Executor,
    threads: int | None,
    job: Job,
    report: Callable[[], None],
    task: Job,
) -> list[tuple[int, TextCounts]]:
    from ion_engine.runtime.compiled.kernels import announcing

    with announcing(job):
        if not all(part.stamp for part in parts):  # a thread that waits on a pipe could not be interrupted
            return [chunks.encode_part(encoder, part, i, threads, report) for i, part in enumerate(parts)]
        # A part that is much of the corpus, as one compressed file may be, gets as much of the cores.
        cores_per_byte = thread_count(threads) / max(sum(part.size for part in parts), 1)
        tasks = [
            pool.submit(
                chunks.encode_part, encoder, part, i, max(round(part.size * cores_per_byte), 1), task.check
            )
            for i, part in enumerate(parts)
        ]
        return results(tasks, report)


def _resume_key(encoder: Encoder, digest: str, chunking: tuple[object, ...], parts: list[Part]) -> str | None:
    """The same for two runs only if their chunks are sure to be the same. A pipe has none.

    What only a plan uses, such as the size of a shard, may change between them.
    """
    if not all(part.stamp for part in parts):
        return None
    program = (version(DISTRIBUTION), version("tokenizers"), LAYOUT_VERSION)
    cuts = (encoding.BATCH_CHARACTERS, pieces.PIECE_LENGTH)
    # A tokenizer's file does not hold the roles, which a chat template writes, and may not hold the template.
    preferences = (encoder.tokenizer.special_tokens_map, encoder.tokenizer.chat_template)
    return ascii(
        (program, cuts, digest, preferences, encoder.allow_special, encoder.as_text, chunking, parts)
    )


class _Meter:
    """Progress as the files in the workspace show it, whichever machines write them."""

    def __init__(self, chunks: Chunks, parts: list[Part], job: Job, watch: InputWatch) -> None:
        self._chunks, self._parts, self._job, self._watch = chunks, parts, job, watch
        self._total = sum(part.size for part in parts) if all(part.stamp for part in parts) else 0
        self._written = dict.fromkeys(range(len(parts)), 0)
        self._finished_bytes = 0

    def report(self) -> None:
        self._watch.poll()
        for index in list(self._written):
            while self._chunks.path(index, self._written[index]).exists():
                self._written[index] += 1
            if self._chunks.tally_path(index).exists():
                del self._written[index]
                self._finished_bytes += self._parts[index].size
        running = sum(self._written.values()) * encoding.BATCH_CHARACTERS
        self._job.emit(Sharding(self._finished_bytes + running, self._total))
