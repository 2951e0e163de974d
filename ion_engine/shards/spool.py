"""The first step, which workers share: each part of the corpus becomes ids with document marks.

End to end, these are the *spool*, and a place in it counts ids from the start of the first part.
A part's ids start a file, or follow those of the part before in its file. So what stands at any place in
a file depends on the corpus alone, and a task may be killed, repeated or resumed.
No task waits for the disk. A part's summary has checksums instead, which a resumed run checks.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import msgspec
import numpy as np

from ion_engine.corpus.parts import Part
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.executors import in_order
from ion_engine.runtime.files import atomic_path
from ion_engine.runtime.output import file_hash
from ion_engine.shards.cutting import Piece
from ion_engine.shards.encoding import Encoder
from ion_engine.shards.layouts import Marks

LAYOUT_VERSION = 6  # raise it when a part's files change, so that older ones are not resumed
# A document, or a piece of one that `goes_on`: its `length` ids from `start` in the spool. They end at
# `position` in the output, which has all training ids and then all validation ids.
ROW = np.dtype(
    [
        *((name, "<i8") for name in ("start", "length", "position", "text_bytes")),
        ("remainder", "<u8"),
        ("goes_on", "?"),
    ],
    align=True,
)
_ROWS_AT_ONCE = 2**18
# "ignored" has a 1 for each id that the model is not to learn. It ends with the part's last conversation.
_KINDS = ("rows", "ignored")
_PIECES_AHEAD = 64  # that are encoded while the part before is still being written; a usual part has 32


class Summary(msgspec.Struct):
    """What a part holds. `spelled` counts the special tokens outside conversations.

    Its ids come after `offset` others, in the file that the part with the number `file` started.
    """

    tokens: int = 0
    file: int = 0
    offset: int = 0
    ignored: int = 0
    has_conversations: bool = False
    has_inner_marks: bool = False
    spelled: dict[str, int] = {}
    checksums: list[str] = []


@dataclass(frozen=True)
class Spool:
    """With `hashed`, rows have the `remainder` of their text's hash."""

    folder: Path
    dtype: np.dtype
    marks: Marks
    hashed: bool

    def path(self, part: int, kind: str) -> Path:
        return self.folder / f"{part}.{kind}"

    @property
    def progress(self) -> Path:
        """An int64 for each part: the bytes of it that are encoded, on whichever machine."""
        return self.folder / "progress"

    def encode_part(
        self,
        encoder: Encoder,
        part: Part,
        number: int,
        goes_on: bool,
        threads: int,
        check: Callable[[], None],
        after: Future[Summary] | None = None,
    ) -> Summary:
        """Write a part's files, unless they are there and whole. Its last document may go on in the next.

        With `after`, the task of the part before, its ids go to the end of that part's file.
        """
        if not self.folder.is_dir():
            raise IonError(f"A worker cannot see {self.folder.parents[2]}: put it on a shared file system.")
        progress = np.memmap(self.progress, np.int64)
        with suppress(OSError, msgspec.DecodeError):
            summary = msgspec.json.decode(self.path(number, "json").read_bytes(), type=Summary)
            if summary.checksums == self._checksums(number, summary):
                progress[number] = part.size
                return summary
        summary = Summary(file=number, spelled=(spelled := Counter[str]()))

        def pieces() -> Iterator[Piece]:
            for piece in encoder.pieces(part.batches(), goes_on):
                yield piece
                progress[number] += len(piece.batch.data)
                check()

        encoded = in_order(partial(self._marked, encoder), pieces(), threads)
        if after:
            encoded = chain(list(islice(encoded, _PIECES_AHEAD)), encoded)
            before = after.result()
            summary.file, summary.offset = before.file, before.offset + before.tokens
        with ExitStack() as stack:
            drafts = [
                stack.enter_context(atomic_path(self.path(number, kind), synced=False)) for kind in _KINDS
            ]
            rows_file, ignored_file = (stack.enter_context(open(each, "wb")) for each in drafts)
            self.path(summary.file, "ids").touch()
            ids_file = stack.enter_context(open(self.path(summary.file, "ids"), "r+b"))
            ids_file.seek(summary.offset * self.dtype.itemsize)
            for ids, rows, ignored, found, has_inner_marks in encoded:
                ids_file.write(ids.data)
                rows_file.write(rows.data)
                if len(ignored):
                    ignored_file.seek(summary.tokens)
                    ignored_file.write(ignored.data)
                    summary.has_conversations = True
                summary.tokens += len(ids)
                summary.ignored += int(ignored.sum())
                summary.has_inner_marks |= has_inner_marks
                spelled.update(found)
        summary.checksums = self._checksums(number, summary)
        self.path(number, "json").write_bytes(msgspec.json.encode(summary))
        return summary

    def _checksums(self, number: int, summary: Summary) -> list[str]:
        start, size = summary.offset * self.dtype.itemsize, summary.tokens * self.dtype.itemsize
        others = (file_hash(self.path(number, kind)) for kind in _KINDS)
        return [file_hash(self.path(summary.file, "ids"), start, size), *others]

    def _marked(
        self, encoder: Encoder, piece: Piece
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str], bool]:
        """A piece's ids and rows; which ids are ignored, if it has conversations; the special tokens that it
        spells; and whether a mark stands inside a document."""
        ids, ends, masks, spelled = encoder.encode(piece)
        starts, start, end = np.append(0, ends[:-1]), self.marks.start, self.marks.end
        # Which texts get a start mark and an end mark. A chat template may have written the first already.
        wanted = [start is not None and not piece.batch.continues, end is not None and not piece.goes_on]
        marked = np.tile(wanted, (len(ends), 1))
        for row in masks:
            marked[row, 0] &= start not in ids[starts[row] : ends[row]][:1]
        ids = ids.astype(self.dtype)
        has_inner_marks = any(mark in ids for mark in (start, end) if mark is not None)
        marks = np.tile([start or 0, end or 0], (len(ends), 1))
        ids = np.insert(ids, np.column_stack([starts, ends])[marked], marks[marked])

        rows = np.zeros(len(ends), ROW)
        rows["length"] = ends - starts + marked.sum(1)
        rows["text_bytes"], rows["goes_on"] = piece.batch.sizes(), piece.goes_on
        if self.hashed:
            from ion_engine.shards.hashing import remainders

            rows["remainder"] = remainders(piece.batch)
        ignored, ends = np.zeros(len(ids) if masks else 0, np.uint8), np.cumsum(rows["length"])
        for row, mask in masks.items():
            learnt = np.append(np.zeros(int(marked[row, 0])), mask[: None if marked[row, 1] else -1])
            ignored[ends[row] - len(learnt) : ends[row]] = 1 - learnt
        return ids, rows, ignored, spelled, has_inner_marks

    def rows(self, parts: int) -> Iterator[np.ndarray]:
        """All rows, some at a time, with the positions that they have if nothing is moved."""
        done = 0
        for part in range(parts):
            with open(self.path(part, "rows"), "rb") as file:
                while len(rows := np.fromfile(file, ROW, _ROWS_AT_ONCE)):
                    rows["position"] = done + np.cumsum(rows["length"])
                    rows["start"], done = rows["position"] - rows["length"], rows["position"][-1]
                    yield rows
