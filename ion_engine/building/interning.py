"""Numbering the distinct units of a corpus, in the order in which they first appear."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from ion_engine.building.privacy import isolate, overlapping, private_spans
from ion_engine.building.strings import Strings
from ion_engine.building.units import Split, split
from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.runtime.compiled.packing import KEY_BYTES, PADDING, key_of, mix
from ion_engine.runtime.executors import in_order
from ion_engine.tokenizer.formats.rules import Rules

_MAX_THREADS = 4  # numbering the units takes one thread, which more would only wait for


class Arrays(NamedTuple):
    """Unit `i` is `blob[offsets[i] : offsets[i + 1]]`. `slots` is an open-addressed index, -1 if free."""

    slots: np.ndarray
    keys: np.ndarray  # rows of (low, high); exact for a short unit, a hash for a long one
    offsets: np.ndarray
    blob: np.ndarray
    used: np.ndarray  # one element


@helper
def _same(table: Arrays, unit: int, text: np.ndarray, at: int, end: int) -> bool:
    stored = table.offsets[unit]
    same = table.offsets[unit + 1] - stored == end - at
    while same and at < end:
        same = table.blob[stored] == text[at]
        stored, at = stored + 1, at + 1
    return same


@helper
def _number(table: Arrays, text: np.ndarray, at: int, end: int) -> int:
    """The number of the unit `text[at:end]`, which is entered if it is new."""
    low, high = key_of(text, at, min(end - at, KEY_BYTES))
    if end - at > KEY_BYTES:
        for link in range(at + KEY_BYTES, end, KEY_BYTES):
            hashed = mix(low, high)
            low, high = key_of(text, link, min(end - link, KEY_BYTES))
            low ^= hashed ^ hashed >> 32
        high |= uint64(2**63)
    slot = (mix(low, high) >> 32) * uint64(len(table.slots)) >> 32
    while table.slots[slot] >= 0:
        unit = uint64(table.slots[slot])
        found = table.keys[unit, 0] == low and table.keys[unit, 1] == high
        if found and (end - at <= KEY_BYTES or _same(table, table.slots[slot], text, at, end)):
            return int64(unit)
        slot = (slot + uint64(1)) & uint64(len(table.slots) - 1)
    new = table.slots[slot] = table.used[0]
    table.used[0] += 1
    for index in range(end - at):
        table.blob[table.offsets[new] + index] = text[at + index]
    table.offsets[new + 1] = table.offsets[new] + end - at
    table.keys[new, 0], table.keys[new, 1] = low, high
    return new


@kernel
def _intern(table: Arrays, text: np.ndarray, edges: np.ndarray, numbers: np.ndarray) -> None:
    for index in range(len(edges) - 1):
        numbers[index] = _number(table, text, edges[index], edges[index + 1])


class Interner:
    """Turns text into *symbols*: `unit << 1`, plus 1 where a phrase cannot continue past the unit."""

    def __init__(self, units: Strings | None = None) -> None:
        self._table = _empty(2**12, 2**16)
        if units:
            self.add_units(units)

    def __len__(self) -> int:
        return int(self._table.used[0])

    def symbols(self, split: Split) -> np.ndarray:
        return self._enter(split.text, split.edges) << 1 | split.ends_phrase

    def add_units(self, units: Strings) -> np.ndarray:
        """The numbers of these byte strings, each taken as one unit."""
        return self._enter(units.blob, units.edges)

    def units(self) -> Strings:
        offsets = self._table.offsets[: len(self) + 1]
        return Strings(self._table.blob[: offsets[-1] + PADDING], offsets)

    def __reduce__(self) -> tuple[type, tuple[Strings]]:
        return Interner, (self.units(),)  # the index is several times as large

    def _enter(self, text: np.ndarray, edges: np.ndarray) -> np.ndarray:
        numbers = np.empty(len(edges) - 1, np.int32)
        for first in range(0, len(numbers), 2**15):
            batch = edges[first : first + 2**15 + 1]
            self._reserve(len(batch), int(batch[-1] - batch[0]))
            _intern(self._table, text, batch, numbers[first:])
        return numbers

    def _reserve(self, units: int, size: int) -> None:
        old, known = self._table, self.units()
        units, size = units + len(known.edges), size + len(known.blob)
        if units > len(old.keys) or size > len(old.blob):
            self._table = _empty(max(1 << units.bit_length(), len(old.keys)), max(2 * size, len(old.blob)))
            _intern(self._table, known.blob, known.edges, np.empty(len(known), np.int32))


class Interned(NamedTuple):
    """Some texts as symbols, in which private strings are cut off from every phrase."""

    symbols: np.ndarray
    ends: np.ndarray  # of each text, among the symbols
    private: np.ndarray  # the positions of the symbols that are part of a private string
    spans: np.ndarray  # those strings' bytes, if one byte stands after each text
    words: int


def intern_blocks(
    blocks: Sequence[Sequence[bytes]],
    interner: Interner,
    rules: Rules,
    fits: Callable[[int, int], bool],
    threads: int,
) -> Interned | None:
    """What `interner` makes of the blocks of texts; None once `fits(units, distinct units)` is false."""
    sizes = [len(texts) + sum(map(len, texts)) for texts in blocks]
    offsets = accumulate(sizes, initial=0)
    # Room for a unit at each byte, and for format 1.0's marks. Only the pages that are written take memory.
    symbols, filled, words = np.empty(2 * sum(sizes), np.int32), 0, 0
    ends, private, spans = [], [], []
    prepared = in_order(partial(_prepared, rules), blocks, min(threads, _MAX_THREADS))
    for units, private_units, private_bytes, count in prepared:
        block = symbols[filled : filled + len(units.ends_phrase)]
        block[:] = interner.symbols(units)
        isolate(block, private_units)
        ends.append(units.ends + filled)
        private.append((private_units + filled).astype(np.int32))
        spans.append(private_bytes + next(offsets))
        filled, words = filled + len(block), words + count
        if not fits(filled, len(interner)):
            return None
    return Interned(
        symbols[:filled], np.concatenate(ends), np.concatenate(private), np.concatenate(spans), words
    )


def _prepared(rules: Rules, texts: Sequence[bytes]) -> tuple[Split, np.ndarray, np.ndarray, int]:
    """The units of `texts`, the numbers of the private ones, the private spans of bytes, and the words."""
    text, edges, _, _ = units = split(texts, rules)
    joined, private = b"\n".join(texts), np.empty(0, np.int64)
    if len(spans := private_spans(joined)):
        # The spans are positions in `joined`, but `text` has no line breaks between its texts, and in
        # format 1.0 has more spaces. Both have the same bytes otherwise, so positions are converted by
        # counting the bytes that are not white space.
        solid_here = np.flatnonzero(np.frombuffer(joined, np.uint8) > ord(" "))
        solid_there = np.flatnonzero(text[: edges[-1]] > ord(" "))
        private = overlapping(edges, solid_there[np.searchsorted(solid_here, spans - [0, 1])] + [0, 1])
    return units, private, spans, count_words(texts)


def count_words(texts: Sequence[bytes]) -> int:
    """The runs of characters between white space."""
    text = np.frombuffer(b" ".join([b"", *texts]), np.uint8)
    white = (text == ord(" ")) | (text - np.uint8(9) <= 4)
    return int(np.count_nonzero(white[:-1] > white[1:]))


def _empty(units: int, size: int) -> Arrays:
    return Arrays(
        np.full(2 * units, -1, np.int32),
        np.empty((units, 2), np.uint64),
        np.zeros(units + 1, np.int64),
        np.empty(size, np.uint8),
        np.zeros(1, np.int64),
    )
