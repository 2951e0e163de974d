"""The second step, on one worker: find each chunk's place in the shards, from little more than its table."""

import uuid
from collections.abc import Iterator

import numpy as np

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import UNWATCHED, Job
from ion_engine.runtime.files import explained
from ion_engine.runtime.text import to_bytes
from ion_engine.shards.chunks import Chunk, Chunks
from ion_engine.shards.dividing import ChunkSpan, Division, Validation, divide
from ion_engine.shards.layouts import Layout
from ion_engine.shards.manifest import SPLITS, SplitTotals
from ion_engine.shards.marks import Marks
from ion_engine.shards.placing import PLAN_PREFIX, Placement, ShardPlan
from ion_engine.shards.splits import FileFormat

MAX_SHARDS = 100_000


class NothingToLearn(IonError):
    """The loss mask would be all zero."""


def make_plan(
    tokenizer: BaseTokenizer,
    chunks: Chunks,
    counts: list[int],
    layout: Layout,
    shard_size: int | None,
    validation: Validation,
    job: Job = UNWATCHED,
) -> ShardPlan:
    """A new plan for the chunks, of which each part has its number in `counts`."""
    marks = chunks.marks
    paths = (chunks.path(part, number) for part, count in enumerate(counts) for number in range(count))
    found = [Chunk(path, chunks.dtype) for path in paths]
    if not any(chunk.trains for chunk in found):
        raise NothingToLearn(
            "The loss mask would be all zero: no conversation has an assistant's reply that is to be learnt. "
            "Check their roles, and any `weight` or `label`. To learn all that they say, use ",
            Setting("as_text", True),
            ".",
        )
    if shard_size and sum(chunk.length for chunk in found) // shard_size > MAX_SHARDS:
        raise IonError(Setting("shard_size", shard_size), f" would make over {MAX_SHARDS:,} files: raise it.")
    going_on = [chunk.continues for chunk in found[1:]] + [False]
    spans = [
        ChunkSpan(chunk, chunk.length - (goes_on and marks.end is not None), goes_on)
        for chunk, goes_on in zip(found, going_on, strict=True)
    ]
    divisions = divide(spans, validation)
    starts = np.cumsum([(0, 0), *((each.count(0), each.count(1)) for each in divisions)], 0, np.int64)
    totals = _totals(tokenizer, marks, spans, divisions, job)

    masks = any(chunk.masked for chunk in found)
    is_ambiguous = masks or marks.start == marks.end or any(chunk.has_inner_marks for chunk in found)
    files = FileFormat(layout, chunks.dtype.name, shard_size, masks, ends=is_ambiguous)
    # A task of an abandoned run may still be writing, so no two plans share a folder.
    plan = ShardPlan(chunks.folder / f"{PLAN_PREFIX}{uuid.uuid4().hex}", files, totals)
    with explained(plan.folder):
        plan.folder.mkdir()

    def ends(split: int) -> Iterator[np.ndarray]:
        for span, division, start in job.checked(zip(spans, divisions, starts[:, split], strict=False)):
            yield division.ends(split, span.ends()) + start

    for number, split in enumerate(plan.splits):
        split.create(ends(number), job)
    names = [chunk.path.name for chunk in found]
    edges = [division.edges.tolist() for division in divisions]
    plan.save(list(map(Placement, names, edges, starts.tolist())), (layout, shard_size, validation))
    return plan


def _totals(
    tokenizer: BaseTokenizer,
    marks: Marks,
    spans: list[ChunkSpan],
    divisions: list[Division],
    job: Job,
) -> list[SplitTotals]:
    """A document that is cut in two counts in both splits, with the bytes that each has of it."""
    documents, sizes, last_split = [0, 0], [0, 0], 0
    for span, division in job.checked(zip(spans, divisions, strict=True)):
        table = span.chunk.table()
        ends = np.minimum(table["end"], span.length)
        splits = division.splits_of(ends)
        for split in range(len(SPLITS)):
            documents[split] += int((splits[span.chunk.continues :] == split).sum())
            sizes[split] += int(table["text_bytes"][splits == split].sum())
        documents[1] += bool(span.chunk.continues and splits[0] > last_split)
        last_split, cut = splits[-1], int(division.edges[1])
        row = int(np.searchsorted(ends, cut))
        if 0 < cut < ends[row]:
            is_first_piece = bool(row or not span.chunk.continues)
            start = int(ends[row - 1] if row else 0) + (is_first_piece and marks.start is not None)
            text = tokenizer.decode(span.chunk.ids(start, cut)).rstrip("\ufffd")  # half a character
            size = min(len(to_bytes(text)), int(table["text_bytes"][row]))
            sizes, documents[0] = [sizes[0] + size, sizes[1] - size], documents[0] + is_first_piece
    tokens = [sum(division.count(split) for division in divisions) for split in range(len(SPLITS))]
    return list(map(SplitTotals, tokens, documents, sizes))
