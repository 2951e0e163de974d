"""The first step, which workers share: each batch of each part becomes a file of ids, a chunk.

A chunk appears whole or not at all, and its content depends only on its place. So a task may be
killed, repeated or resumed. It holds a row for each document, or for as much of one as the batch has;
then the ids, with their document marks; then, if it has conversations, a mask. Its last row gets an end mark
too, which the plan leaves out if that document goes on in the next chunk.

Most chunks are deleted before the system gets round to writing them to the disk, so none waits for that.
Each ends with a checksum instead, which a resumed run checks.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson
from xxhash import xxh3_64

from ion_engine.corpus.split import text_hash
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.files import atomic_path, atomic_write
from ion_engine.shards.encoding import Batch, Encoder, TextCounts
from ion_engine.shards.marks import Marks

LAYOUT_VERSION = 4  # raise it when a chunk's bytes change, so that older ones are not resumed
_CHECKSUM_BYTES = 8
_FLAGS = ("continues", "masked", "trains", "has_inner_marks")
_HEADER = np.dtype([("rows", "<i8"), ("ids", "<i8"), *((flag, "?") for flag in _FLAGS)])
_ROW = np.dtype([("end", "<i8"), ("text_bytes", "<i8"), ("remainder", "<u8")])


class Chunk:
    """A chunk's file, of which only what is asked for is read.

    It `continues` if its first row carries on a document, and `trains` unless its mask is all zero.
    """

    def __init__(self, path: Path, dtype: np.dtype) -> None:
        self.path, self._dtype = path, dtype
        self.rows, self.length, *flags = np.fromfile(path, _HEADER, 1)[0].item()
        self.continues, self.masked, self.trains, self.has_inner_marks = flags
        self._ids_at = _HEADER.itemsize + self.rows * _ROW.itemsize

    def table(self) -> np.ndarray:
        return np.fromfile(self.path, _ROW, self.rows, offset=_HEADER.itemsize)

    def ids(self, start: int, end: int) -> np.ndarray:
        offset = self._ids_at + start * self._dtype.itemsize
        return np.fromfile(self.path, self._dtype, end - start, offset=offset)

    def mask(self, end: int) -> np.ndarray:
        if not self.masked:
            return np.ones(end, np.uint8)
        return np.fromfile(self.path, np.uint8, end, offset=self._ids_at + self.length * self._dtype.itemsize)


@dataclass(frozen=True)
class Chunks:
    """The chunks of a run. With `hashed`, their rows have a hash of the text."""

    folder: Path
    dtype: np.dtype
    marks: Marks
    hashed: bool

    def path(self, part: int, number: int) -> Path:
        return self.folder / f"{part}-{number}.ids"

    def tally_path(self, part: int) -> Path:
        return self.folder / f"{part}.json"

    def tally(self, part: int) -> tuple[int, TextCounts]:
        """How many chunks a finished part has, and what they hold."""
        count, fields = orjson.loads(self.tally_path(part).read_bytes())
        return count, TextCounts(**fields | {"spelled": Counter(fields["spelled"])})

    def drop_damaged(self, job: Job) -> bool:
        """Delete the chunks that a power cut has damaged. Returns whether there were any."""
        found = False
        for path in job.checked(list(self.folder.glob("*.ids"))):
            data = memoryview(path.read_bytes())
            if xxh3_64(data[:-_CHECKSUM_BYTES]).digest() != data[-_CHECKSUM_BYTES:]:
                path.unlink()
                found = True
        return found

    def reopen(self, part: int) -> None:
        """Take a part as unfinished if chunks of it are gone, as when a plan used them and was given up."""
        if self.tally_path(part).exists():
            count, _ = self.tally(part)
            if not all(self.path(part, number).exists() for number in range(count)):
                self.tally_path(part).unlink()

    def encode_part(
        self,
        encoder: Encoder,
        texts: Iterable[str],
        part: int,
        threads: int | None,
        between_batches: Callable[[], None],
    ) -> tuple[int, TextCounts]:
        """Write the chunks of a part that are not there yet, reading one batch while encoding another.

        Returns how many chunks the part has, and what they hold.
        """
        if not self.folder.is_dir():
            raise IonError(f"A worker cannot see {self.folder.parents[2]}: put it on a shared file system.")
        if self.tally_path(part).exists():
            return self.tally(part)
        count, tally = 0, TextCounts()
        writing: Future[None] | None = None
        with ThreadPoolExecutor(1) as writer:
            for batch in encoder.batches(texts):
                if writing:
                    writing.result()
                between_batches()
                if not (path := self.path(part, count)).exists():
                    writing = writer.submit(self._write, path, encoder, batch, threads)
                count += 1
                tally.add(batch.tally())
            if writing:
                writing.result()
        with atomic_write(self.tally_path(part)) as file:
            file.write(orjson.dumps([count, tally]))
        return count, tally

    def _write(self, path: Path, encoder: Encoder, batch: Batch, threads: int | None) -> None:
        ids, ends, sizes, masks = encoder.encode(batch, threads)
        continues = batch.later[:1] == [0]
        firsts = np.delete(np.arange(len(ends)), batch.later[continues:])  # each row's first text
        edges = np.append(0, ends)[np.append(firsts, len(ends))]
        chat_rows = np.searchsorted(firsts, list(masks)).tolist()

        # Which rows get a start mark and an end mark. A chat template may have written the first already.
        start, end = self.marks.start, self.marks.end
        marked = np.tile([start is not None, end is not None], (len(firsts), 1))
        marked[0, 0] &= not continues
        for row in chat_rows:
            marked[row, 0] &= start not in ids[edges[row] : edges[row + 1]][:1]
        places = np.column_stack([edges[:-1], edges[1:]])[marked]
        ids = ids.astype(self.dtype)
        has_inner_marks = any((ids == mark).any() for mark in (start, end) if mark is not None)
        ids = np.insert(ids, places, np.tile([start or 0, end or 0], (len(firsts), 1))[marked])

        table = np.zeros(len(firsts), _ROW)
        table["end"] = edges[1:] + np.cumsum(marked.sum(1), dtype=np.int64)
        table["text_bytes"] = np.add.reduceat(sizes, firsts)
        if self.hashed:
            rows = (batch.texts[first:last] for first, last in pairwise([*firsts.tolist(), len(ends)]))
            table["remainder"] = np.array([text_hash(row).remainder for row in rows], np.uint64)
        whole_mask = np.ones(len(ids) if masks else 0, np.uint8)
        for row, mask in zip(chat_rows, masks.values(), strict=True):
            written = np.concatenate(
                [np.zeros(int(marked[row, 0]), np.uint8), mask[: None if marked[row, 1] else -1]]
            )
            whole_mask[table["end"][row] - len(written) : table["end"][row]] = written

        flags = (continues, bool(masks), not masks or whole_mask.any(), has_inner_marks)
        header = np.array([(len(firsts), len(ids), *flags)], _HEADER)
        checksum = xxh3_64()
        with atomic_path(path, synced=False) as draft, open(draft, "xb") as file:
            for data in (header.tobytes(), table.tobytes(), ids.data, whole_mask.data):
                checksum.update(data)
                file.write(data)
            file.write(checksum.digest())
