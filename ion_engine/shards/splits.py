"""The files of one split, train or val. They are made at their full size, and any worker fills any part."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ion_engine.runtime.events import Job
from ion_engine.runtime.files import atomic_write, explained
from ion_engine.shards.layouts import DTYPES, ENDS_DTYPE, Layout, megatron_index
from ion_engine.shards.manifest import Shard


@dataclass(frozen=True)
class FileFormat:
    """What to write: ids in `layout`, at most `shard_size` to a file, and perhaps `masks` and `ends`."""

    layout: Layout
    dtype: str
    shard_size: int | None
    masks: bool
    ends: bool


@dataclass(frozen=True)
class Split:
    """A position counts the split's ids from the start of its first shard."""

    folder: Path
    files: FileFormat
    name: str
    tokens: int

    @cached_property
    def _size(self) -> int:
        return min(self.files.shard_size or self.files.layout.max_size, self.files.layout.max_size)

    @cached_property
    def _count(self) -> int:
        least = 2 if self.files.layout.even_files and self.name == "train" else 1
        return min(max(-(-self.tokens // self._size), least), self.tokens)

    def _start(self, number: int) -> int:
        if self.files.layout.even_files:
            return number * self.tokens // self._count
        return min(number * self._size, self.tokens)

    def shards(self) -> list[Shard]:
        return list(map(self._shard, range(self._count)))

    def create(self, ends: Iterator[np.ndarray], job: Job) -> None:
        """Write all but the ids and masks, for which holes are left. `ends` are the documents', in runs."""
        later = np.zeros(0, np.int64)
        for number, shard in enumerate(job.checked(self.shards())):
            header = self.files.layout.header(self.files.dtype, shard.tokens)
            with atomic_write(self.folder / shard.file) as file:
                file.write(header)
                file.truncate(len(header) + shard.tokens * DTYPES[self.files.dtype].itemsize)
            if shard.mask:
                with atomic_write(self.folder / shard.mask) as file:
                    file.truncate(shard.tokens)
            if shard.ends or shard.index:
                start = self._start(number)
                own, later = _up_to(start + shard.tokens, later, ends)
                self._write_ends(shard, own - start)

    def fill(self, position: int, arrays: list[np.ndarray], *, is_mask: bool = False) -> None:
        """Write the arrays end to end from `position` on, and see that they have reached the disk."""
        header = 0 if is_mask else len(self.files.layout.header(self.files.dtype, 0))
        with explained(self.folder), ExitStack() as stack:
            opened = None
            for array in arrays:
                while len(array):
                    number = bisect_right(range(self._count), position, key=self._start) - 1
                    shard, at = self._shard(number), position - self._start(number)
                    if number != opened:
                        stack.close()
                        name, opened = str(shard.mask if is_mask else shard.file), number
                        file = stack.enter_context(_synced(self.folder / name))
                    written, array = array[: shard.tokens - at], array[shard.tokens - at :]
                    file.seek(header + at * written.itemsize)
                    file.write(written.data)
                    position += len(written)

    def _shard(self, number: int) -> Shard:
        """A single shard is not numbered, unless a size was asked for."""
        files = self.files
        stem = f"{self.name}_{number:06}" if files.shard_size or self._count > 1 else self.name
        wanted = {"idx": files.layout.has_index, "mask": files.masks, "ends": files.ends}
        others = (f"{stem}.{kind}" if on else None for kind, on in wanted.items())
        return Shard(f"{stem}.bin", self.name, self._start(number + 1) - self._start(number), *others)

    def _write_ends(self, shard: Shard, ends: np.ndarray) -> None:
        if shard.ends:
            with atomic_write(self.folder / shard.ends) as file:
                file.write(ends.astype(ENDS_DTYPE).data)
        if shard.index:
            with atomic_write(self.folder / shard.index) as file:
                file.writelines(megatron_index(self.files.dtype, ends, shard.tokens))


def _up_to(limit: int, first: np.ndarray, runs: Iterator[np.ndarray]) -> list[np.ndarray]:
    """Of these rising numbers, those up to `limit`, and the later ones that had to be read."""
    read = [first]
    while not (read[-1][-1:] >= limit).any() and (run := next(runs, None)) is not None:
        read.append(run)
    numbers = np.concatenate(read)
    return np.split(numbers, [np.searchsorted(numbers, limit, "right")])


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with open(path, "r+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
