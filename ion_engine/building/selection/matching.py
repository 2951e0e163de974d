"""The candidate that would match at every byte of a text, in time that does not grow with their lengths.

This is Aho-Corasick, run backwards over the candidates written backwards: the longest pattern that ends at
a position is then the longest candidate that starts there.
"""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from ion_engine.building.selection.kernels import MAX_LENGTH
from ion_engine.building.strings import Strings
from ion_engine.runtime.compiled.bit_arrays import ALIGNMENT, BitArray, gather
from ion_engine.runtime.compiled.intrinsics import choose
from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.runtime.events import Job
from ion_engine.runtime.memory import release_freed_memory, release_pages
from ion_engine.tokenizer.formats.v2.automaton import IS_LETTER
from ion_engine.tokenizer.formats.v2.rule import Rules
from ion_engine.tokenizer.formats.v2.trie import LABEL, Keys, compile_trie

_TASK_BYTES = 7813 * ALIGNMENT  # lanes a power of two apart would compete for the same cache sets
_LANES = 16  # stretches of a task that advance in turn, so that their look-ups overlap
_ROUND = 64  # steps
_LOW = 2**32 - 1


class _Automaton(NamedTuple):
    cells: np.ndarray  # of the trie
    failure: np.ndarray  # by slot
    longest: np.ndarray  # by slot: a candidate, whatever follows it
    before_letter: np.ndarray  # by candidate: `the match if a letter follows it << 8 | its length`


@kernel
def _link(
    automaton: _Automaton,
    blob: np.ndarray,
    edges: np.ndarray,
    bounded: np.ndarray,
    has_twin: np.ndarray,
    slots: np.ndarray,
    shorter: np.ndarray,
) -> None:
    """Fill in the automaton a depth at a time. Candidates come in order of length."""
    cells, failure, longest, before_letter = automaton
    first = 0
    for depth in range(edges[-1] - edges[-2]):
        while edges[first + 1] - edges[first] <= depth:
            first += 1
        for id in range(first, len(slots)):
            byte, fallback = blob[edges[id + 1] - 1 - depth], failure[slots[id]]
            slot = slots[id] = (cells[slots[id]] >> 32) + byte
            if longest[slot] >= 0:
                continue
            while cells[(cells[fallback] >> 32) + byte] & LABEL != byte:
                fallback = failure[fallback]
            failure[slot] = (cells[fallback] >> 32) + byte if depth else 0
            longest[slot] = prefix = longest[failure[slot]] if depth else id
            if edges[id + 1] - edges[id] == depth + 1:
                if depth and IS_LETTER[blob[edges[id] + edges[prefix + 1] - edges[prefix]]]:
                    prefix = before_letter[prefix] >> 8
                longest[slot], shorter[id] = id, prefix
                before_letter[id] = (prefix if bounded[id] else id + has_twin[id]) << 8 | depth + 1
                shorter[id + has_twin[id]] = prefix


@helper
def _step(automaton: _Automaton, text: np.ndarray, walk: int) -> int:
    """A walk is `position << 32 | slot`. It takes the byte before that position, or else a failure link."""
    slot, byte = uint64(walk & _LOW), int64(text[uint64((walk >> 32) - 1)])
    child = (automaton.cells[slot] >> 32) + byte
    taken = automaton.cells[uint64(child)] & LABEL == byte
    return (walk & ~_LOW) + choose(taken, child - 2**32, int64(automaton.failure[slot]))


@helper
def _has_room(walks: np.ndarray, stops: np.ndarray) -> bool:
    """Whether every lane can take a whole round of steps."""
    has_room = True
    for lane in range(_LANES):
        has_room &= (walks[lane] >> 32) - _ROUND >= stops[lane]
    return has_room


@kernel
def _match(automaton: _Automaton, text: np.ndarray, matches: np.ndarray, lanes: np.ndarray) -> None:
    """Fill `matches`. No candidate is longer than `MAX_LENGTH`, so a lane starts that far on in `text`."""
    stops, walks, end = lanes, lanes[_LANES:], len(matches)
    for lane in range(_LANES):
        stops[lane], last = end * lane // _LANES, end * (lane + 1) // _LANES
        walk = min(last + MAX_LENGTH, len(text) - 1) << 32
        while walk >> 32 >= last and walk >> 32 > stops[lane]:
            walk = _step(automaton, text, walk)
        if walk >> 32 < last:
            matches[walk >> 32] = walk & _LOW
        walks[lane] = walk
    while _has_room(walks, stops):
        # Look-ups and writes are in separate loops for speed: see `discovery.sorting.extend`.
        for index in range(_ROUND * _LANES):
            walks[index + _LANES] = _step(automaton, text, walks[index])
        for index in range(_ROUND * _LANES):
            matches[uint64((walks[index] >> 32) - 1)] = walks[index + _LANES] & _LOW
        for lane in range(_LANES):
            walks[lane] = walks[_ROUND * _LANES + lane]
    for lane in range(_LANES):
        walk = walks[lane]
        while walk >> 32 > stops[lane]:
            at, walk = (walk >> 32) - 1, _step(automaton, text, walk)
            matches[uint64(at)] = walk & _LOW
    for at in range(end):
        matches[uint64(at)] = automaton.longest[uint64(matches[uint64(at)])]
    for at in range(end):
        id = matches[uint64(at)]
        other = automaton.before_letter[uint64(id)]
        matches[uint64(at)] = choose(IS_LETTER[text[uint64(at + (other & 255))]] != 0, other >> 8, int64(id))


def _are_bounded(strings: Strings) -> np.ndarray:
    """What `Rules("words").is_bounded` says of each."""
    is_later_byte = np.arange(256) >> 6 == 2
    others = strings.count(~is_later_byte & (IS_LETTER == 0)) - (strings.blob[strings.edges[:-1]] == ord(" "))
    last = strings.edges[1:] - 1
    for _ in range(3):  # back to the first byte of the last character
        last -= is_later_byte[strings.blob[last]]
    return (others > 0) & (IS_LETTER[strings.blob[last]] != 0)


def _trie_of(strings: Strings) -> np.ndarray:
    return compile_trie(Keys(strings.blob, strings.edges, strings.argsort()))


def match_everywhere(
    strings: Strings, rules: Rules, text: np.ndarray, pool: Executor, job: Job, *, erases: bool = False
) -> tuple[BitArray, np.ndarray, np.ndarray]:
    """Returns the longest matching node at each byte of `text` but the last, each node's next shorter match
    (itself if it has none), and each node's index in `strings`.

    `strings` include all single bytes, and come in order of length. If the rules let a phrase end inside a
    word, ` of the` gets two nodes in a row: the first matches in ` of the end`, and the second in
    ` of theory`. Selection can then charge more for the second.

    The matches take twice the memory of the text, so with `erases` the text is freed as they are found.
    """
    cells = _trie_of(strings.backwards())
    release_freed_memory()
    bounded = _are_bounded(strings)
    string_of = np.repeat(np.arange(len(strings), dtype=np.int32), 1 + bounded * (rules.match == "bytes"))
    nodes, has_twin = strings.take(string_of), (np.diff(string_of, append=-1) == 0).astype(np.int8)
    size, count = len(cells), len(nodes)
    automaton = _Automaton(
        cells, np.zeros(size, np.int32), np.full(size, -1, np.int32), np.empty(count, np.int64)
    )
    shorter, matches = np.empty(count, np.int32), BitArray.empty(len(text) - 1, count)
    bounded = bounded[string_of] & (rules.match == "words")
    _link(automaton, nodes.blob, nodes.edges, bounded, has_twin, np.zeros(count, np.int32), shorter)
    del nodes
    unchanged = np.arange(count, dtype=np.int32)

    def match(start: int) -> None:
        job.check()
        part = matches.part(start, _TASK_BYTES)
        found = np.empty(part.size, np.int32)
        _match(automaton, text[start:], found, np.empty((_ROUND + 2) * _LANES, np.int64))
        gather(unchanged, BitArray.viewing(found), part)
        if erases:  # the task before this one reads a little way into it
            release_pages(text[start + 2 * MAX_LENGTH + 1 : start + part.size])

    list(pool.map(match, range(0, matches.size, _TASK_BYTES)))
    return matches, shorter, string_of
