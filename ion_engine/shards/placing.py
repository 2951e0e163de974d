"""The third step, which workers share: each fills a range of a shard from the spool."""

import os
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.executors import results
from ion_engine.runtime.files import explained
from ion_engine.shards.manifest import Shard
from ion_engine.shards.spool import ROW, Spool, Summary

DOCUMENTS = "documents"  # the file with a row for each, in the order of the output
TASK_IDS = 2**23
# Linux caches a longer write in huge pages, which the deleted parts do not give back.
_WRITE_IDS = 2**17


class SpoolReader:
    """`edges` are the places where parts begin and end, and `files` has the file of each one's ids."""

    def __init__(self, spool: Spool, summaries: list[Summary]) -> None:
        self.spool, self.files = spool, [each.file for each in summaries]
        self.edges = list(accumulate((each.tokens for each in summaries), initial=0))

    def read(self, runs: Iterable[list[int]], target: np.ndarray, kind: str = "ids") -> None:
        """For each run, copy the spool from its `start` to its `end` into `target`, from `at` on.

        Runs are sorted, so each file is opened once.
        """
        limit = 0
        with ExitStack() as stack:
            for start, end, at in runs:
                while start < end:
                    if start >= limit:
                        stack.close()
                        part = bisect_right(self.edges, start) - 1
                        number = self.files[part] if kind == "ids" else part
                        first, limit = self.edges[number], self.edges[part + 1]
                        file = stack.enter_context(open(self.spool.path(number, kind), "rb", buffering=0))
                    count = min(end, limit) - start
                    file.seek((start - first) * target.itemsize)
                    size = file.readinto(target[at : at + count].data)
                    if size < count * target.itemsize and kind == "ids":
                        raise IonError(f"{file.name} has been cut short: run the command again.")
                    start, at = start + count, at + count


@dataclass(frozen=True)
class Placer:
    """The shards in `folder` have `header` bytes first. If `renames`, the spool's file becomes the shard."""

    reader: SpoolReader
    folder: Path
    header: int
    renames: bool

    def place(self, shards: list[Shard], pool: Executor, job: Job, *, in_spool_order: bool) -> None:
        """If the training ids are `in_spool_order`, each file is deleted once they have passed its end."""
        spool, edges = self.reader.spool, self.reader.edges
        file_ends = dict(zip(self.reader.files, edges[1:], strict=True))
        deletable = deque(sorted(file_ends, key=file_ends.__getitem__) if in_spool_order else ())
        placed = zip(shards, accumulate((shard.tokens for shard in shards), initial=0), strict=False)
        tasks = [  # validation first, as it needs every part
            (shard.split, pool.submit(self.fill, shard, position, offset))
            for shard, position in sorted(placed, key=lambda each: each[0].split != "val")
            for offset in range(0, shard.tokens, TASK_IDS)
            if shard.mask or not self.renames
        ]
        for split, task in tasks:
            [reached] = results([task], job.check)
            while deletable and split == "train" and not self.renames and file_ends[deletable[0]] <= reached:
                spool.path(deletable.popleft(), "ids").unlink()
        if self.renames:
            os.truncate(spool.path(0, "ids"), edges[-1] * spool.dtype.itemsize)
            os.replace(spool.path(0, "ids"), self.folder / shards[0].file)

    def fill(self, shard: Shard, position: int, offset: int) -> int:
        """Write up to `TASK_IDS` ids, from `offset` on, of the shard that begins at `position` in the output.

        Returns the place in the spool after the last of them.
        """
        count, low = min(TASK_IDS, shard.tokens - offset), position + offset
        with explained(self.folder):
            documents = np.memmap(self.folder / DOCUMENTS, ROW, "r")
            ends = documents["position"]
            rows = documents[bisect_right(ends, low) : bisect_left(ends, low + count) + 1]
            # Documents that follow each other in the spool too are copied as one run.
            shifts = rows["start"] + rows["length"] - rows["position"] + low
            firsts = np.flatnonzero(np.append(True, np.diff(shifts)))
            places = np.maximum(rows["position"] - rows["length"] - low, 0)[firsts]
            starts, stops = places + shifts[firsts], np.append(places[1:], count) + shifts[firsts]
            runs = np.column_stack([starts, stops, places])[np.argsort(starts)].tolist()

            if not self.renames:
                self.reader.read(runs, ids := np.empty(count, self.reader.spool.dtype))
                self._write(shard.file, self.header + offset * ids.itemsize, ids)
            if shard.mask:
                self.reader.read(runs, ignored := np.zeros(count, np.uint8), "ignored")
                self._write(shard.mask, offset, 1 - ignored)
        return int(stops[-1])

    def _write(self, name: str, at: int, array: np.ndarray) -> None:
        with open(self.folder / name, "r+b") as file:
            file.seek(at)
            file.writelines(
                array[start : start + _WRITE_IDS].data for start in range(0, len(array), _WRITE_IDS)
            )
            file.flush()
            os.fsync(file.fileno())
