"""The third step, which workers share: each chunk's ids go to their place in the shards, and the chunk goes.

A *step* is a file that lists a few chunks and their places. It is deleted once their ids are on the disk,
so a task may be killed, repeated or resumed, and the folder holds little of the ids twice.
"""

import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import UNWATCHED, Job
from ion_engine.runtime.executors import executor
from ion_engine.runtime.files import atomic_write
from ion_engine.shards.chunks import Chunk
from ion_engine.shards.dividing import Division
from ion_engine.shards.layouts import DTYPES, Layout
from ion_engine.shards.manifest import SPLITS, Shard, SplitTotals
from ion_engine.shards.splits import FileFormat, Split

PLAN_PREFIX = "plan-"
STEP_CHUNKS = 4
STEPS_AT_ONCE = 3  # in each task, so that one can copy while the others wait for the disk
_SUMMARY = "plan.json"  # written last, so a folder without it holds no plan


class Placement(NamedTuple):
    """A chunk's ids, divided at `edges`, go to the positions from `starts` on, in training and validation."""

    chunk: str
    edges: list[int]
    starts: list[int]


@dataclass(frozen=True)
class ShardPlan:
    """A folder beside the chunks, with the shards that are being filled and the steps that are left."""

    folder: Path
    files: FileFormat
    totals: list[SplitTotals]

    @classmethod
    def resumed(cls, work: Path, draft: Path, options: object) -> "ShardPlan | None":
        """The plan that an earlier run with these options left whole. Any other is deleted.

        Shards that it had moved to the `draft` move back.
        """
        found = None
        for folder in list(work.glob(f"{PLAN_PREFIX}*")):
            if not found and (folder / _SUMMARY).exists():
                planned, files, totals = orjson.loads((folder / _SUMMARY).read_bytes())
                files = FileFormat(**files | {"layout": Layout(**files["layout"])})
                plan = cls(folder, files, [SplitTotals(**each) for each in totals])
                for path in list(draft.iterdir()):
                    os.replace(path, folder / path.name)
                if planned == ascii(options) and all((folder / name).exists() for name in plan.names()):
                    found = plan
                    continue
                # If deleting were interrupted with the summary still there, deleted steps would look done.
                (folder / _SUMMARY).unlink()
            shutil.rmtree(folder, ignore_errors=True)
        return found

    @property
    def splits(self) -> list[Split]:
        totals = zip(SPLITS, self.totals, strict=True)
        return [Split(self.folder, self.files, name, each.tokens) for name, each in totals]

    def shards(self) -> list[Shard]:
        return [shard for split in self.splits for shard in split.shards()]

    def names(self) -> list[str]:
        return [name for shard in self.shards() for name in shard.files]

    def save(self, placements: list[Placement], options: object) -> None:
        """`options` are all that decides the shards but not the chunks."""
        for first in range(0, len(placements), STEP_CHUNKS):
            with atomic_write(self.folder / f"{first:09}.step") as file:
                file.write(orjson.dumps(list(map(tuple, placements[first : first + STEP_CHUNKS]))))
        with atomic_write(self.folder / _SUMMARY) as file:
            file.write(orjson.dumps([ascii(options), self.files, self.totals]))

    def shares(self, threads: int) -> list[list[Path]]:
        """The steps that are left, for each of a few tasks."""
        steps = sorted(self.folder.glob("*.step"))
        tasks = min(len(steps), max(threads, math.isqrt(len(steps))))
        return [steps[task::tasks] for task in range(tasks)]

    def place(self, steps: list[Path], job: Job = UNWATCHED) -> None:
        def take(step: Path) -> None:
            job.check()
            try:
                self._take(step)
            except FileNotFoundError:
                # Another run of this task may have taken the step. If not, a chunk is lost.
                if step.exists() or not (self.folder / _SUMMARY).exists():
                    (self.folder / _SUMMARY).unlink(missing_ok=True)
                    raise IonError(
                        f"A file has gone from {self.folder.parent}: run the command again."
                    ) from None

        with executor(None, STEPS_AT_ONCE) as pool:
            list(pool.map(take, steps))

    def _take(self, step: Path) -> None:
        placements = [Placement(*each) for each in orjson.loads(step.read_bytes())]
        chunks = [Chunk(self.folder.parent / each.chunk, DTYPES[self.files.dtype]) for each in placements]
        read = list(
            zip(chunks, (Division(np.array(each.edges, np.int64)) for each in placements), strict=True)
        )
        ids = [(division, chunk.ids(0, division.edges[-1])) for chunk, division in read]
        masks = [(division, chunk.mask(division.edges[-1])) for chunk, division in read if self.files.masks]
        for number, split in enumerate(self.splits):
            start = placements[0].starts[number]
            split.fill(start, [division.take(number, array) for division, array in ids])
            split.fill(start, [division.take(number, array) for division, array in masks], is_mask=True)
        for path in [step, *(chunk.path for chunk in chunks)]:
            path.unlink(missing_ok=True)
