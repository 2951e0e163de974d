"""Texts in bulk: their UTF-8 end to end, and where each one ends.

A reader gives its *contents*: a `Batch` wherever pyarrow could make one without the GIL, and a `str` for each
text elsewhere. `batches_of` turns contents into batches alone, and `texts_in` into strings alone.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from ion_engine.corpus import pieces
from ion_engine.corpus.conversations import Conversation
from ion_engine.corpus.pieces import Continuation
from ion_engine.runtime.text import to_bytes, to_text

BATCH_BYTES = 2**20
_TEXT_OVERHEAD = 2**8  # what a text costs in memory, in characters, however short it is


@dataclass(frozen=True)
class Batch:
    """Text `i` is the bytes of `data` up to `ends[i]`. `conversations` gives any by their index.

    A text of many megabytes is alone in its batch. So is each piece of a document that comes in pieces, and
    all but the first of those batches `continue` it.

    >>> Batch.of(["as soon", "as"]).ends.tolist()
    [7, 9]
    """

    data: bytes
    ends: np.ndarray
    continues: bool = False
    conversations: dict[int, Conversation] = field(default_factory=dict)

    @classmethod
    def of(cls, texts: list[str]) -> "Batch":
        rows = list(map(to_bytes, texts))
        conversations = {index: text for index, text in enumerate(texts) if isinstance(text, Conversation)}
        ends = np.cumsum(list(map(len, rows)), dtype=np.int64)
        return cls(b"".join(rows), ends, isinstance(texts[0], Continuation), conversations)

    @classmethod
    def piece(cls, data: bytes, continues: bool) -> "Batch":
        return cls(data, np.array([len(data)], np.int64), continues)

    @classmethod
    def of_column(cls, column: Any) -> "Batch | None":
        """An Arrow column of strings; or `None` if a text in it is null, empty or very long."""
        if column.null_count or not len(column):
            return None
        _, offsets, data = column.buffers()
        edges = np.frombuffer(offsets, np.int32 if column.type == "string" else np.int64)
        edges = edges[column.offset :][: len(column) + 1].astype(np.int64)
        sizes = np.diff(edges)
        if not sizes.all() or sizes.max() > 4 * pieces.PIECE_LENGTH:
            return None
        return cls(data[int(edges[0]) : int(edges[-1])].to_pybytes(), edges[1:] - edges[0])

    def sizes(self) -> np.ndarray:
        return np.diff(self.ends, prepend=0)

    def rows(self) -> list[bytes]:
        return [self.data[start:end] for start, end in pairwise([0, *self.ends.tolist()])]

    def texts(self) -> list[str]:
        if self.continues:
            return [Continuation(to_text(self.data))]
        return [self.conversations.get(index, text) for index, text in enumerate(map(to_text, self.rows()))]


Contents = Iterable[str | Batch]


def as_column(data: bytes) -> Any:
    """The bytes as the one text of an Arrow column, without a copy."""
    import pyarrow

    buffers = map(pyarrow.py_buffer, (np.array([0, len(data)], np.int32), data))
    return pyarrow.StringArray.from_buffers(1, *buffers)


def check_utf8(data: bytes) -> None:
    """Unlike `decode`, this leaves the GIL to other threads."""
    try:
        as_column(data).validate(full=True)
    except ValueError:
        raise UnicodeError from None


def texts_in(contents: Contents) -> Iterator[str]:
    for item in contents:
        if isinstance(item, Batch):
            yield from item.texts()
        else:
            yield item


def batches_of(contents: Contents) -> Iterator[Batch]:
    """The batches as they are, and the strings between them gathered into batches."""
    texts: list[str] = []
    size = 0
    for item in contents:
        is_alone = isinstance(item, Batch | Continuation) or len(item) > pieces.PIECE_LENGTH
        if texts and (is_alone or size >= BATCH_BYTES):
            first_piece = texts.pop() if isinstance(item, Continuation) and len(texts) > 1 else None
            yield Batch.of(texts)
            if first_piece is not None:
                yield Batch.of([first_piece])
            texts, size = [], 0
        if isinstance(item, Batch):
            yield item
        elif is_alone:
            yield Batch.of([item])
        else:
            texts.append(item)
            size += len(item) + _TEXT_OVERHEAD
    if texts:
        yield Batch.of(texts)
