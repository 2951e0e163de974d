"""Prompts that end inside a token.

Whatever follows a prompt, its ids start with tokens that lie within the prompt, and then at most one
token crosses the prompt's end. The first kind depends only on what becomes of the prompt's last unit:
it ends there, it grows, or it gives its last space to the next word. Each of these is a `_Reading`.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import NamedTuple

from ion_engine.runtime.text import to_bytes, to_text
from ion_engine.tokenizer.formats.codec import Codec, Endings, Prompt
from ion_engine.tokenizer.formats.v1.reference import ReferenceEncoder
from ion_engine.tokenizer.formats.v1.rule import Rules, mark, split_units, unmark

# One sample of each kind of character that could follow the prompt: after `of`, an `a` makes the word
# longer and a `.` ends it.
_CONTINUATIONS = ("", "a", "1", ".", "\n", " ", " a")

# A character for each first byte, which is all that the boundary rule reads of it.
_CHARACTERS = dict.fromkeys(range(256), "\ufffd") | {
    to_bytes(chr(code))[0]: chr(code) for code in chain(range(0x80), range(0x80, 0x10000, 0x40))
}


def split_prompt(codec: Codec, encoder: ReferenceEncoder, rules: Rules, text: str) -> Prompt:
    ending = _Ending(encoder, text)
    ids = ending.settled()
    # The ids must stand for a start of the text, so not for half a character or a bare implicit boundary.
    while not (ending.ends_a_character(ids) and ending.prepared.startswith(codec.decode(ids))):
        ids.pop()
    taken = len(codec.decode(ids))
    if taken and not rules.lossless:
        taken = rules.origins(text + "a")[taken - 1] + 1
    unwritten = ending.marked[len(codec.vocabulary.spell(ids)) :]
    return Prompt(ids, text[taken:], ending.endings(len(ids)), unwritten, codec.vocabulary)


class _Reading(NamedTuple):
    """A way to encode the prompt with no token across its end. `open_unit` is a last unit that goes on."""

    ids: list[int]
    offsets: list[int]  # in bytes of marked text: where each id starts, and where the last one ends
    unit_starts: set[int]
    open_unit: str


class _Ending:
    def __init__(self, encoder: ReferenceEncoder, text: str) -> None:
        self.vocabulary = encoder.vocabulary
        rules = self.rules = encoder.rules
        self.prepared = rules.prepare(text + "a")[:-1]  # a last space stays, as text may follow it
        marked = mark(self.prepared)
        self.marked = to_bytes(marked)
        # After "( " a letter would turn the user's space into an implicit boundary, which decoding drops.
        tail = marked[max(len(marked.rstrip(" ")) - 2, 0) :]
        self.barred = {
            byte for byte, next in _CHARACTERS.items() if not unmark(tail + next).startswith(unmark(tail))
        }
        cuts = {_cut(mark(rules.prepare(text + more)), len(marked)) for more in _CONTINUATIONS}
        self.readings = [self._reading(encoder, list(units), open_unit) for units, open_unit in cuts]

    def _reading(self, encoder: ReferenceEncoder, units: list[str], open_unit: str) -> _Reading:
        ids = [*encoder.match(units), *encoder.spell(to_bytes(open_unit))]
        offsets = accumulate((len(self.vocabulary.pieces[id]) for id in ids), initial=0)
        unit_starts = accumulate((len(to_bytes(unit)) for unit in units), initial=0)
        return _Reading(ids, list(offsets), set(unit_starts), open_unit)

    def settled(self) -> list[int]:
        """The ids on which all readings agree, up to the first that a crossing token could replace."""
        ids: list[int] = []
        for index, choices in enumerate(zip(*(reading.ids for reading in self.readings), strict=False)):
            crossing = (id for reading in self.readings for id in self._crossing(reading, index))
            if len(set(choices)) > 1 or next(crossing, None) is not None:
                break
            ids.append(choices[0])
        return ids

    def ends_a_character(self, ids: list[int]) -> bool:
        end = self.readings[0].offsets[len(ids)]
        return end == len(self.marked) or not 0x80 <= self.marked[end] < 0xC0

    def endings(self, settled: int) -> Endings:
        found: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
        for reading in self.readings:
            run = tuple(reading.ids[settled:])
            for count in range(len(run)):
                found[run[:count]].update(self._crossing(reading, settled + count))
            if self.barred:
                pieces = enumerate(self.vocabulary.pieces)
                found[run].update(id for id, piece in pieces if not piece or piece[0] not in self.barred)
            elif run:
                found[run[:-1]].add(run[-1])
        return {run: sorted(last) for run, last in found.items()}

    def _crossing(self, reading: _Reading, index: int) -> Iterator[int]:
        """The tokens that could start where `reading.ids[index]` does and run past the prompt's end."""
        start = reading.offsets[index]
        for id in self.vocabulary.covering(self.marked, start):
            beyond = self.vocabulary.pieces[id][len(self.marked) - start :]
            if beyond and beyond[0] not in self.barred and self._fits(id, reading, start, beyond):
                yield id

    def _fits(self, id: int, reading: _Reading, start: int, beyond: bytes) -> bool:
        """Whether the encoder could choose this token at `start`, given where the units are."""
        at_unit = start in reading.unit_starts
        if self.vocabulary.classes[id] == "phrase":
            return at_unit
        if not reading.open_unit or start < len(self.marked) - len(to_bytes(reading.open_unit)):
            return False
        if self.rules.fallback == "characters" and not at_unit:
            piece = self.vocabulary.pieces[id]
            return len(piece) == 2 and piece.startswith(b" ")
        return len(split_units(reading.open_unit + to_text(beyond).partition("\ufffd")[0])) == 1


def _cut(marked: str, length: int) -> tuple[tuple[str, ...], str]:
    """The whole units in `marked[:length]`, and the part of a unit that goes on past it."""
    units = split_units(marked)
    whole = bisect_right(list(accumulate(map(len, units))), length)
    return tuple(units[:whole]), marked[sum(map(len, units[:whole])) : length]
