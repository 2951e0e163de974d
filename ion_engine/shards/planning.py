"""The second step, on one worker: put the documents in order, from their rows alone, and make the files.

The rows are in a file that is mapped into memory, so the system need not hold them all.
"""

import uuid
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest

from ion_engine.corpus.split import TextHash
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import UNWATCHED, Job
from ion_engine.runtime.files import explained
from ion_engine.runtime.text import to_bytes
from ion_engine.shards.dividing import Validation
from ion_engine.shards.layouts import ENDS_DTYPE, LAYOUTS, Layout, megatron_index
from ion_engine.shards.manifest import SPLITS, Manifest, Shard, SplitTotals
from ion_engine.shards.placing import DOCUMENTS, Placer, SpoolReader
from ion_engine.shards.spool import ROW, Spool, Summary

PLAN_PREFIX = "plan-"
MAX_SHARDS = 100_000


class NothingToLearn(IonError):
    """The loss mask would be all zero."""


def make_plan(
    tokenizer: BaseTokenizer,
    digest: str,
    spool: Spool,
    summaries: list[Summary],
    layout_name: str,
    shard_size: int | None,
    validation: Validation,
    shuffle_seed: int | None,
    job: Job = UNWATCHED,
) -> tuple[Manifest, Placer]:
    """The shards are made in the placer's folder, without their ids and masks."""
    layout, marks, reader = LAYOUTS[layout_name], spool.marks, SpoolReader(spool, summaries)
    if sum(each.ignored for each in summaries) == (total := reader.edges[-1]):
        raise NothingToLearn(
            "The loss mask would be all zero: no conversation has an assistant's reply that is to be learnt. "
            "Check their roles, and any `weight` or `label`. To learn all that they say, use ",
            Setting("as_text", True),
            ".",
        )
    if shard_size and total // shard_size > MAX_SHARDS:
        raise IonError(Setting("shard_size", shard_size), f" would make over {MAX_SHARDS:,} files: raise it.")
    # A task of an abandoned run may still be writing, so no two plans share a folder.
    folder = spool.folder / f"{PLAN_PREFIX}{uuid.uuid4().hex}"
    folder.mkdir()
    with open(folder / DOCUMENTS, "wb") as file:
        file.writelines(rows.data for rows in _joined(job.checked(spool.rows(len(summaries)))))
    documents = np.asarray(np.memmap(folder / DOCUMENTS, ROW))
    cut = validation.divide(documents)
    np.cumsum(documents["length"], out=documents["position"])

    # A document that the cut goes through counts in both splits, and stays between them in a shuffle.
    whole = bisect_right(documents["position"], cut)
    is_cut = documents["length"][:whole].sum() < cut
    size, sizes = documents["text_bytes"][:whole].sum(), int(documents["text_bytes"].sum())
    size = _bytes_before(cut, tokenizer, reader) if is_cut else size
    counts = [(cut, whole + is_cut, size), (total - cut, len(documents) - whole, sizes - size)]
    totals = {
        name: SplitTotals(*map(int, each)) for name, each in zip(SPLITS, counts, strict=True) if each[0]
    }
    if shuffle_seed is not None:
        # RandomState gives the same numbers in every release of NumPy, which Generator does not promise.
        random = np.random.RandomState(xxh3_64_intdigest(b"%d" % shuffle_seed) % 2**32)
        random.shuffle(documents[:whole])
        random.shuffle(documents[whole + is_cut :])
        np.cumsum(documents["length"], out=documents["position"])

    masks = any(each.has_conversations for each in summaries)
    is_ambiguous = masks or marks.start == marks.end or any(s.has_inner_marks for s in summaries)
    wanted = {"idx": layout.has_index, "mask": masks, "ends": is_ambiguous}
    shards = [
        shard for name in totals for shard in _shards(name, totals[name].tokens, layout, shard_size, wanted)
    ]
    starts = accumulate((shard.tokens for shard in shards), initial=0)
    for shard, start in job.checked(zip(shards, starts, strict=False)):
        first, last = (bisect_right(documents["position"], at) for at in (start, start + shard.tokens))
        _create(folder, shard, layout, spool.dtype, documents["position"][first:last], start)
    manifest = Manifest(
        spool.dtype.name,
        tokenizer.vocab_size,
        marks.eos_id,
        digest,
        len(documents),
        sizes,
        total,
        layout_name,
        marks.kind,
        marks.bos_id,
        totals,
        shards,
    )
    header = len(manifest.header(shards[0]))
    renames = len(shards) == 1 and shuffle_seed is None and not header and not any(reader.files)
    return manifest, Placer(reader, folder, header, renames)


def _joined(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """The rows, with the pieces of each document made one."""
    begun = np.zeros(0, ROW)
    for block in blocks:
        rows = np.concatenate([begun, block], dtype=ROW)
        for index in np.flatnonzero(rows["goes_on"][:-1]):
            start, length, _, *hashed, _ = rows[index].item()
            _, more, position, *rest, goes_on = rows[index + 1].item()
            rows[index + 1] = start, length + more, position, *TextHash(*hashed).then(*rest), goes_on
        begun = rows[len(rows) - rows[-1]["goes_on"] :]
        yield rows[~rows["goes_on"]]


def _bytes_before(cut: int, tokenizer: BaseTokenizer, reader: SpoolReader) -> int:
    """The bytes of text that the spool has up to a place inside a document."""
    spool, size = reader.spool, 0
    for rows in spool.rows(len(reader.files)):
        size += rows["text_bytes"][rows["position"] <= cut].sum()
        for row in rows[(rows["start"] < cut) & (cut < rows["position"])]:
            reader.read([[row["start"], cut, 0]], ids := np.empty(cut - row["start"], spool.dtype))
            text = tokenizer.decode(ids[int(ids[0] == spool.marks.start) :])
            size += min(len(to_bytes(text.rstrip("\ufffd"))), row["text_bytes"])  # less half a character
    return size


def _shards(
    split: str, tokens: int, layout: Layout, shard_size: int | None, wanted: dict[str, bool]
) -> Iterator[Shard]:
    """A single shard is not numbered, unless a size was asked for."""
    edges = [*range(0, tokens, min(shard_size or tokens, layout.max_size)), tokens]
    if layout.even_files:
        count = min(max(len(edges) - 1, 2 if split == "train" else 1), tokens)
        edges = [number * tokens // count for number in range(count + 1)]
    for number, (start, end) in enumerate(pairwise(edges)):
        stem = f"{split}_{number:06}" if shard_size or len(edges) > 2 else split
        others = (f"{stem}.{kind}" if is_wanted else None for kind, is_wanted in wanted.items())
        yield Shard(f"{stem}.bin", split, end - start, *others)


def _create(
    folder: Path, shard: Shard, layout: Layout, dtype: np.dtype, ends: np.ndarray, start: int
) -> None:
    """The shard begins at the position `start`, and documents end in it at the positions `ends`."""
    with explained(folder):
        (folder / shard.file).write_bytes(layout.header(dtype.name, shard.tokens))
        if shard.mask:
            (folder / shard.mask).touch()
        if shard.ends:
            (folder / shard.ends).write_bytes((ends - start).astype(ENDS_DTYPE).data)
        if shard.index:
            with open(folder / shard.index, "wb") as file:
                file.writelines(megatron_index(dtype.name, ends - start, shard.tokens))
