"""The caller of format 2.0's kernel."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ion_engine.runtime.compiled.kernels import specialized
from ion_engine.tokenizer.formats.batch_encoder import TASK_CHARACTERS, BatchEncoder
from ion_engine.tokenizer.formats.flat import FlatIds
from ion_engine.tokenizer.formats.transcoding import MAX_CHARACTER_BYTES, SEPARATOR, separate
from ion_engine.tokenizer.formats.v2.automaton import compile_automaton
from ion_engine.tokenizer.formats.v2.kernels import FEWEST_BYTES, Work, encode, encode_short, split
from ion_engine.tokenizer.formats.v2.rule import Rules


class _Workspace:
    """Room for a usual task."""

    def __init__(self) -> None:
        self.text, self.ids = np.empty(6 * 10**6, np.uint8), np.empty(6 * 10**6, np.int32)
        self.work = Work.empty()


class _ShortWorkspace(threading.local):
    def __init__(self) -> None:
        self.ids = np.empty(FEWEST_BYTES * MAX_CHARACTER_BYTES, np.int32)


# A call takes one and puts it back. They outlive a batch's threads, since fresh pages are slow to touch.
_idle: list[_Workspace] = []
_short = _ShortWorkspace()


@contextmanager
def workspace() -> Iterator[_Workspace]:
    try:
        space = _idle.pop()
    except IndexError:
        space = _Workspace()
    yield space
    _idle.append(space)


class FastEncoder(BatchEncoder):
    _uncut = 4 * TASK_CHARACTERS  # since joining parts costs a copy of their ids

    def __init__(self, pieces: Sequence[bytes], rules: Rules) -> None:
        self._automaton = compile_automaton(pieces, rules)
        self._pieces, self._separator = pieces, pieces.index(bytes([SEPARATOR]))
        self._cells, self._ids, self._overshoots, self._lengths, _ = self._automaton
        self._lookahead = int(self._lengths.max()) + 1  # a match reads no more bytes than this
        self._encode_short = specialized(
            encode_short, self._cells, self._ids, self._overshoots, b"", _short.ids
        )
        self._encode = specialized(
            encode, self._automaton, np.empty(1, np.uint8), 0, _short.ids, Work.empty()
        )

    def encode(self, text: str) -> list[int]:
        if len(text) >= FEWEST_BYTES:
            return self.encode_batch([text], 1)[0].tolist()
        data, ids = text.encode("utf-8", "surrogatepass"), _short.ids  # `to_bytes`, less a call
        return ids[: self._encode_short(self._cells, self._ids, self._overshoots, data, ids)].tolist()

    def _cut(self, text: str) -> Iterable[str]:
        return (text[at : at + self._uncut] for at in range(0, len(text), self._uncut))

    def encode_flat(self, data: bytes, ends: np.ndarray) -> FlatIds:
        with workspace() as space:
            size = len(data) + len(ends)
            text = space.text if size <= len(space.text) else np.empty(size, np.uint8)
            separate(np.frombuffer(data, np.uint8), ends, text)
            return self.split(self.encode_bytes(text, size, space), len(ends))

    def split(self, found: np.ndarray, texts: int) -> FlatIds:
        """From the ids of several texts, each with `SEPARATOR` after it: their own, and where each ends."""
        ids, ends = np.empty(len(found) - texts, np.int32), np.empty(texts, np.int64)
        split(found, self._separator, ids, ends)
        return FlatIds(ids, ends)

    def encode_bytes(self, text: np.ndarray, size: int, space: _Workspace) -> np.ndarray:
        """The result lasts until `space` is put back."""
        ids = space.ids if size <= len(space.ids) else np.empty(size, np.int32)
        return ids[: self._encode(self._automaton, text, size, ids, space.work)]

    def joined(self, runs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """From the ids of a text's parts, each encoded alone, the ids of the whole."""
        held = np.empty(0, np.int32)
        for run in runs:
            ids = self._across(held, run) if len(held) else run
            # A match near the end of a part may have stopped only because the part did.
            unsettled = np.count_nonzero(
                np.cumsum(self._lengths[ids[: -self._lookahead - 1 : -1]]) < self._lookahead
            )
            yield ids[: len(ids) - unsettled]
            held = ids[len(ids) - unsettled :]
        yield held

    def _across(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Encode `left` and the start of `right` again, until a token ends where one of `right` does."""
        count = self._lookahead
        while True:
            count *= 4
            head = right[:count]
            data = b"".join([self._pieces[id] for id in (*left.tolist(), *head.tolist())])
            with workspace() as space:
                ids = self.encode_bytes(np.frombuffer(bytearray(data), np.uint8), len(data), space).copy()
            if len(head) < count:
                return ids
            old_ends = self._lengths[left].sum() + np.cumsum(self._lengths[head])
            shared, new, old = np.intersect1d(np.cumsum(self._lengths[ids]), old_ends, True, True)
            if len(shared) and shared[0] <= len(data) - self._lookahead:
                return np.concatenate([ids[: new[0] + 1], right[old[0] + 1 :]])
