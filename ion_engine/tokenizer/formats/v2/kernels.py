"""Longest match as a kernel. `SEPARATOR`, which no longer token holds, stands for the end of a text.

A walk down the trie is a chain of loads, each waiting for the last, and its end is a branch that no
predictor can guess. So twelve stretches of a text, the *lanes*, take a byte each in turn, without branching.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import int32, int64, uint64

from ion_engine.runtime.compiled.intrinsics import choose, opaque, rarely
from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.tokenizer.formats.batch_encoder import TASK_CHARACTERS
from ion_engine.tokenizer.formats.transcoding import SEPARATOR
from ion_engine.tokenizer.formats.v2.automaton import IS_LETTER, LINKS, Automaton

_LANES = 12
_LANE_BYTES = TASK_CHARACTERS // _LANES
_LANE_ROOM = _LANE_BYTES + 1
_SEARCH_IDS = 64
FEWEST_BYTES = 1600  # for fewer, one walk at a time is quicker

# `Work.lanes` has each lane's cell, and from `_NEXT` the place in `Work.found` for each lane's next token.
# At `_PAUSE` it has the position after which all lanes stop: their end, or where one of them got stuck.
_NEXT, _PAUSE = _LANES, 2 * _LANES
_STUCK = -1


class Work(NamedTuple):
    lanes: np.ndarray
    found: np.ndarray  # the bases at which tokens were matched, with `_LANE_ROOM` for each lane

    @classmethod
    def empty(cls) -> "Work":
        return cls(np.empty(_PAUSE + 1, np.int64), np.empty(_LANES * _LANE_ROOM, np.uint32))


@helper
def _walk(cells: np.ndarray, text: np.ndarray, at: int, end: int) -> tuple[int, int, int]:
    """Go down the trie from `at` in `text[:end]`. Returns its last cell, where it stops, and that byte."""
    cell = cells[0]
    while True:
        byte = int64(text[uint64(at)]) if at < end else SEPARATOR
        child = cells[uint64((cell >> 32) + byte)]
        if child & 0xFF != byte:
            return cell, at, byte
        cell, at = child, at + 1


@helper
def _match(ids: np.ndarray, overshoots: np.ndarray, base: int, at: int, byte: int) -> tuple[int, int]:
    """The token of a walk that stops before `byte`, and where that token ends."""
    place = IS_LETTER[uint64(byte)], uint64(base)
    return ids[place], at - overshoots[place]


@helper
def _longest(automaton: Automaton, text: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """The token at `at` in `text[:end]`, and where it ends."""
    cell, at, byte = _walk(automaton.cells, text, at, end)
    return _match(automaton.ids, automaton.overshoots, cell >> 32, at, byte)


@partial(kernel, nogil=False)  # handing the GIL to another thread would take longer than the call
def encode_short(
    cells: np.ndarray, ids: np.ndarray, overshoots: np.ndarray, text: bytes, found: np.ndarray
) -> int:
    """`encode` with one walk at a time, and with arguments that are quicker to pass."""
    at = written = 0
    while at < len(text):
        cell, at, byte = _walk(cells, text, at, len(text))
        found[uint64(written)], at = _match(ids, overshoots, cell >> 32, at, byte)
        written += 1
    return written


@helper
def _step(cells: np.ndarray, text: np.ndarray, at: int, size: int, work: Work, lane: int) -> None:
    """Take a byte from the lane's node or, which ends a token, from its failure link."""
    cell, place, byte = work.lanes[lane], work.lanes[_NEXT + lane], int64(text[uint64(at + lane * size)])
    work.found[uint64(place)] = cell >> 32
    child = cells[opaque((cell >> 32) + byte)]
    ends = child & 0xFF != byte
    child = choose(ends, cells[opaque((cell >> 8 & LINKS - 1) + byte)], child)
    work.lanes[lane], work.lanes[_NEXT + lane] = child, place + ends
    if rarely(child & 0xFF != byte):  # at one byte in 300 of prose
        work.lanes[lane], work.lanes[_PAUSE] = _STUCK, at


@helper
def _four_steps(cells: np.ndarray, text: np.ndarray, at: int, size: int, work: Work, lane: int) -> None:
    """As a loop this takes half as long again, and LLVM does not unroll it."""
    _step(cells, text, at, size, work, lane)
    _step(cells, text, at, size, work, lane + 1)
    _step(cells, text, at, size, work, lane + 2)
    _step(cells, text, at, size, work, lane + 3)


@helper
def _back_off(automaton: Automaton, text: np.ndarray, at: int, work: Work, lane: int) -> None:
    """Take the byte that a lane is stuck at, by reading again what lies past the end of its token."""
    place = work.lanes[_NEXT + lane] - 1
    cell, reached, byte = int64(work.found[uint64(place)]) << 32, at, int64(text[uint64(at)])
    while reached <= at:
        id, start = _match(automaton.ids, automaton.overshoots, cell >> 32, reached, byte)
        work.found[uint64(place)], place = automaton.spare + id, place + 1
        cell, reached, byte = _walk(automaton.cells, text, start, at + 1)
    work.lanes[lane], work.lanes[_NEXT + lane] = cell, place


@helper
def _run_lanes(automaton: Automaton, text: np.ndarray, start: int, size: int, work: Work) -> None:
    """Read `size` bytes in each lane, as if a token started it."""
    for lane in range(_LANES):
        work.lanes[lane], work.lanes[_NEXT + lane] = automaton.cells[0], lane * _LANE_ROOM
    at = start
    while at < start + size:
        work.lanes[_PAUSE] = start + size
        while at < work.lanes[_PAUSE]:
            _four_steps(automaton.cells, text, at, size, work, 0)
            _four_steps(automaton.cells, text, at, size, work, 4)
            _four_steps(automaton.cells, text, at, size, work, 8)
            at += 1
        for lane in range(_LANES):
            if rarely(work.lanes[lane] == _STUCK):
                _back_off(automaton, text, at - 1 + lane * size, work, lane)


@kernel
def encode(automaton: Automaton, text: np.ndarray, end: int, ids: np.ndarray, work: Work) -> int:
    """Encode `text[:end]` into `ids`. Returns their number.

    A lane's first tokens are a guess. Once the true tokens end where one of the lane's does, which takes a
    word or two, the rest of the lane is right.
    """
    at = written = 0
    tokens, lengths = automaton.ids[0], automaton.lengths
    while end - at >= FEWEST_BYTES:
        start, size = at, min((end - at) // _LANES, _LANE_BYTES)
        if size == _LANE_BYTES:  # as a constant, it saves a load in each step
            _run_lanes(automaton, text, start, _LANE_BYTES, work)
        else:
            _run_lanes(automaton, text, start, size, work)
        for lane in range(_LANES):
            index, last, guessed = lane * _LANE_ROOM, work.lanes[_NEXT + lane], start + lane * size
            while at < guessed or (at > guessed and index < last):
                if at < guessed:
                    ids[uint64(written)], at = _longest(automaton, text, at, end)
                    written += 1
                else:
                    guessed += lengths[tokens[work.found[uint64(index)]]]
                    index += 1
            if index < last:
                for token in range(last - index):
                    ids[uint64(written + token)] = tokens[work.found[uint64(index + token)]]
                base = work.lanes[lane] >> 32  # the lane's last token is unfinished, so it is read again
                at = start + (lane + 1) * size - automaton.overshoots[0, base] - lengths[tokens[base]]
                written += last - index
    while at < end:
        ids[uint64(written)], at = _longest(automaton, text, at, end)
        written += 1
    return written


@kernel
def split(ids: np.ndarray, separator: int, kept: np.ndarray, ends: np.ndarray) -> None:
    """Copy the ids, which end with a separator, without the separators. Note where each text ends."""
    at = 0
    for text in range(len(ends)):
        start = at
        while at + _SEARCH_IDS <= len(ids):  # in blocks, which the compiler turns into vector operations
            is_found = False
            for index in range(_SEARCH_IDS):
                is_found |= ids[uint64(at + index)] == int32(separator)
            if is_found:
                break
            at += _SEARCH_IDS
        while ids[uint64(at)] != separator:
            at += 1
        for index in range(start, at):
            kept[uint64(index - text)] = ids[uint64(index)]
        ends[text], at = at - text, at + 1
