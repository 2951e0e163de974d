"""From a corpus to shards, on threads or on a cluster."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from threading import Event as Flag

import numpy as np

from ion_engine.corpus import Corpus, pieces
from ion_engine.corpus.parts import PART_BYTES, Part, check_sendable
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError, Message, Setting
from ion_engine.runtime.events import UNWATCHED, Event, Job, Notice
from ion_engine.runtime.executors import executor, results, thread_count
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.folders import DISTRIBUTION
from ion_engine.runtime.output import Result, output_folder
from ion_engine.shards.dividing import Validation
from ion_engine.shards.encoding import Encoder
from ion_engine.shards.layouts import DTYPES, LAYOUTS, Marks
from ion_engine.shards.manifest import MANIFEST, SPLITS, Manifest, fingerprint
from ion_engine.shards.planning import PLAN_PREFIX, NothingToLearn, make_plan
from ion_engine.shards.spelling import spelled_notice
from ion_engine.shards.spool import LAYOUT_VERSION, Spool, Summary
from ion_engine.shards.watching import InputChanged, InputWatch

_STEMS = [split + number for split in SPLITS for number in ("", "_" + "[0-9]" * 6)]
_NAMES = [f"{stem}.{suffix}" for stem in _STEMS for suffix in ("bin", "idx", "mask", "ends")]
SHARDS = Result("shards", (MANIFEST, *_NAMES))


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
    shuffle: bool = False,
    seed: int = 0,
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
    `shuffle` puts the documents of each split in a random order, which `seed` decides.
    """
    held_out = Validation(validation, validation_by, validation_seed)
    if layout not in LAYOUTS:
        raise IonError(f"There is no layout {layout!r} of shards. Choose from: {', '.join(LAYOUTS)}.")
    if shard_size is not None and shard_size < 1:
        raise IonError(Setting("shard_size"), f" must be at least 1, not {shard_size}.")
    options = (layout, shard_size, held_out, seed if shuffle else None)
    marks = Marks.of(tokenizer, document_marks)
    encoder = Encoder(tokenizer, allow_special=allow_special, as_text=as_text)
    digest = fingerprint(tokenizer)
    watch = InputWatch(corpus)
    parts = encoder.cutter.regrouped(held_out.parts_of(corpus))
    if cluster is not None:
        check_sendable(parts)
    stopped = Flag()
    # Threads must be told to stop. A cluster's tasks cannot share the flag, and end with the connection.
    task = Job(cancel=stopped.is_set) if cluster is None else UNWATCHED
    spooling = (DTYPES[LAYOUTS[layout].dtype_for(tokenizer.vocab_size)], marks, held_out.by_hash)
    key = _resume_key(encoder, digest, spooling, parts)
    # If all ids go to one file in order, they are written there at once. Threads then take turns at writing,
    # so a long part would keep the others waiting.
    is_one_file = not (validation or shard_size or shuffle or LAYOUTS[layout].has_header)
    joins = is_one_file and cluster is None and all(part.size <= 2 * PART_BYTES for part in parts)

    with (  # in this order, so that the folder stays locked until the last thread has stopped
        output_folder(directory, SHARDS, inputs=[corpus], force=force, resume=key) as (draft, work),
        _discarded_if_useless(work),
        executor(cluster, threads) as pool,
    ):
        spool = Spool(work.absolute(), *spooling)
        if any(work.iterdir()):
            job.emit(Notice(f"Resuming the unfinished run in {directory}."))
        for abandoned in work.glob(f"{PLAN_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        for abandoned in draft.iterdir():
            abandoned.unlink()
        try:
            spool.progress.write_bytes(bytes(8 * len(parts)))
            with watch:
                summaries = _encode(
                    encoder, parts, spool, pool, thread_count(threads), joins, job, watch, task
                )
            if not any(each.tokens for each in summaries):
                shutil.rmtree(work)
                raise corpus.empty_error()
            planning = pool.submit(make_plan, tokenizer, digest, spool, summaries, *options, task)
            [(manifest, placer)] = results([planning], job.check)
            placer.place(manifest.shards, pool, job, in_spool_order=not shuffle)
        finally:
            stopped.set()
            spool.progress.unlink(missing_ok=True)
        for name in manifest.files:
            os.replace(placer.folder / name, draft / name)
        manifest.save(draft)
    spelled = sum((Counter(each.spelled) for each in summaries), Counter[str]())
    if spelled and not allow_special:
        job.emit(spelled_notice(spelled))
    if shuffle and manifest.documents == 1:
        cause = "The corpus is one document, so nothing was shuffled. Cut it into several with "
        job.emit(Notice(Message(cause, Setting("document_separator"), ".")))
    share = 1 - manifest.splits["train"].tokens / manifest.tokens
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
    finally:
        if not any(work.glob("*.json")):  # no part has been finished
            shutil.rmtree(work, ignore_errors=True)


def _encode(
    encoder: Encoder,
    parts: list[Part],
    spool: Spool,
    pool: Executor,
    threads: int,
    joins: bool,
    job: Job,
    watch: InputWatch,
    task: Job,
) -> list[Summary]:
    from ion_engine.runtime.compiled.kernels import announcing

    total = sum(part.size for part in parts) if all(part.stamp for part in parts) else 0

    def report() -> None:
        watch.poll()
        job.emit(Sharding(int(np.fromfile(spool.progress, np.int64).sum()), total))

    going_on = [part.around_start(1) is not None for part in parts[1:]] + [False]
    numbered = list(zip(parts, range(len(parts)), going_on, strict=False))
    with announcing(job):
        if not total:  # a thread that waits on a pipe could not be interrupted
            return [spool.encode_part(encoder, *each, threads, report) for each in numbered]
        tasks: list[Future[Summary]] = []
        for part, number, goes_on in numbered:
            # A part that is much of the corpus, as one compressed file may be, gets as much of the cores.
            share = max(round(threads * part.size / total), 1)
            after = tasks[-1] if joins and tasks else None
            tasks.append(
                pool.submit(spool.encode_part, encoder, part, number, goes_on, share, task.check, after)
            )
        return results(tasks, report)


def _resume_key(encoder: Encoder, digest: str, spooling: tuple[object, ...], parts: list[Part]) -> str | None:
    """The same for two runs only if their spools are sure to be the same. A pipe has none.

    What only a plan uses, such as the size of a shard, may change between them.
    """
    if not all(part.stamp for part in parts):
        return None
    program = (version(DISTRIBUTION), version("tokenizers"), LAYOUT_VERSION)
    # A tokenizer's file does not hold the roles, which a chat template writes, and may not hold the template.
    preferences = (encoder.tokenizer.special_tokens_map, encoder.tokenizer.chat_template)
    reading = (pieces.PIECE_LENGTH, encoder.allow_special, encoder.as_text, parts)
    return ascii((program, digest, preferences, spooling, reading))
