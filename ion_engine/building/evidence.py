"""What counts as evidence for a token. A vocabulary ships with every model, and corpora are full of copies.

Text that is repeated word for word counts once, unless a quarter of the corpus's places have it. Such
*template* text, as a system prompt or the keys of a JSON reply are, is meant to repeat. A *place* is a
document, or about 16 KB of a long one.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain, count, groupby, islice, pairwise
from typing import NamedTuple

import numpy as np
from numba import uint64

from ion_engine.building.sampling import Continued
from ion_engine.runtime.compiled.kernels import helper, kernel

TEMPLATE_SHARE = 0.25
PLACE_BYTES, PLACE_UNITS = 2**14, 2**12
_FEW_DOCUMENTS = 8
COPIED_LINE_BYTES = 64  # a shorter line, such as `return None`, often comes again without being a copy
PASSAGE_BYTES = 32  # a phrase this long is a repeated passage, whatever stands around it
NEIGHBOURS = 4  # words on each side of a phrase
_MARK_BYTES = 2  # a unit this short, such as `",`, is not counted among them

# A word, or a phrase of common words, needs `MIN_PLACES`. A phrase needs `PLACES_PER_HALVING` more each time
# that the frequency of its rarest word, outside the phrase, halves from that of a common word.
MIN_PLACES, MAX_PLACES = 3, 40
PLACES_PER_HALVING = 2
COMMON_WORD = 1e-3


def without_copies(texts: Sequence[bytes], repeats: int) -> tuple[list[bytes], np.ndarray]:
    """What is left of the texts once the documents and the long lines that came before are taken out.

    A mix may read a source up to `repeats` times on purpose, so that many copies of a document stay. They add
    to what a token saves, but are no evidence for it. So each text that is left comes with a number: its own
    or, if it is such a repeat, that of the original.
    """
    starts = [index for index, text in enumerate(texts) if not index or not isinstance(text, Continued)]
    documents = [tuple(texts[start:end]) for start, end in pairwise([*starts, len(texts)])]
    lines_of = {document: _long_lines(document) for document in dict.fromkeys(documents)}
    template = TEMPLATE_SHARE * sum(math.ceil(sum(map(len, each)) / PLACE_BYTES) for each in lines_of)
    holders = Counter(line for lines in lines_of.values() for line in set(lines))
    seen: set[int] = set()
    times: Counter[tuple[bytes, ...]] = Counter()
    left_of: dict[tuple[bytes, ...], Sequence[bytes]] = {}

    def is_copy(line: bytes) -> bool:
        came_before = hash(line) in seen
        seen.add(hash(line))
        return came_before and 0 < holders[hash(line)] < template

    def new_parts(text: bytes) -> list[bytes]:
        runs = groupby(text.splitlines(keepends=True), is_copy)
        parts = [b"".join(run) for copied, run in runs if not copied]
        return [*map(type(text), parts[:1]), *map(Continued, parts[1:])]

    for document, lines in lines_of.items():
        if len(set(lines) - seen) == len(lines):
            seen.update(lines)
            left_of[document] = document
        else:
            left_of[document] = list(chain(*map(new_parts, document)))
    left: list[bytes] = []
    originals: list[int] = []
    original_at: dict[tuple[bytes, ...], int] = {}
    for document in documents:
        if times[document] % repeats == 0:
            original_at[document] = len(left)
        times[document] += 1
        if times[document] <= repeats or template <= 1:
            left += left_of[document]
            originals += islice(count(original_at[document]), len(left_of[document]))
    return left, np.array(originals, np.int64)


def _long_lines(document: Sequence[bytes]) -> list[int]:
    """Their hashes, which take less memory than the lines."""
    lines = (line for text in document for line in text.splitlines(keepends=True))
    return [hash(line) for line in lines if len(line) >= COPIED_LINE_BYTES]


class Places(NamedTuple):
    """Two occurrences are in different places if they are in different documents, or `distance` apart."""

    document_ends: np.ndarray
    distance: int
    unit_bytes: np.ndarray
    fewest: int  # that a phrase needs
    most: int
    template: int  # how many places make a phrase template text

    @classmethod
    def of(
        cls,
        document_ends: np.ndarray,
        unit_bytes: np.ndarray,
        min_frequency: int = MIN_PLACES,
        is_repeat: np.ndarray | bool = False,
    ) -> "Places":
        """`document_ends` are positions among the units, and the last is the end of the text.

        No phrase is counted in a document that `is_repeat`, so it does not count towards the quarter either.
        """
        ends, distance = np.asarray(document_ends, np.int64), PLACE_UNITS
        if len(ends) < _FEW_DOCUMENTS:  # or a corpus of one short file could have no phrase
            distance = min(distance, int(ends[-1]) // _FEW_DOCUMENTS + 1)
        fewest = min(MIN_PLACES, min_frequency)
        most = MAX_PLACES if fewest == MIN_PLACES else fewest
        places = np.where(is_repeat, 0, np.ceil(np.diff(ends, prepend=0) / distance))
        template = math.ceil(TEMPLATE_SHARE * places.sum())
        return cls(ends, distance, unit_bytes.astype(np.int64), fewest, most, template)


class Runs(NamedTuple):
    """Runs of `length` symbols. Run `i` has the next `sizes[i]` occurrences, in rising order.

    An occurrence is `position << 1`. Those past the last document are not in the text.
    """

    symbols: np.ndarray
    unit_counts: np.ndarray
    length: int
    occurrences: np.ndarray
    sizes: np.ndarray


@helper
def _places_needed(runs: Runs, places: Places, start: int, frequency: int, template: int) -> int:
    if runs.length == 1:
        return places.fewest
    size, rarest = 0, len(runs.symbols)
    for at in range(start, start + runs.length):
        unit = uint64(runs.symbols[at] >> 1)
        size, rarest = size + places.unit_bytes[unit], min(rarest, runs.unit_counts[unit])
    if size >= PASSAGE_BYTES:
        return template
    needed, outside = places.fewest, 2 * max(rarest - frequency, 0) + 1  # twice the count, but never 0
    while outside < COMMON_WORD * len(runs.symbols):
        needed, outside = needed + PLACES_PER_HALVING, 2 * outside
    return min(needed, places.most)


@helper
def _neighbours(runs: Runs, places: Places, at: int, step: int) -> int:
    """A hash of the next words from `at` on, going either way, and of the marks between them."""
    key, words = 1, 0
    for _ in range(4 * NEIGHBOURS):
        if words == NEIGHBOURS or not 0 <= at < len(runs.symbols):
            break
        unit = runs.symbols[uint64(at)] >> 1
        key, at = key * 1_000_003 + unit, at + step
        words += places.unit_bytes[uint64(unit)] > _MARK_BYTES
    return key


@helper
def _next_place(places: Places, position: int) -> int:
    low, high = -1, len(places.document_ends) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if places.document_ends[middle] <= position:
            low = middle
        else:
            high = middle
    return min(places.document_ends[high], position + places.distance)


@kernel
def find_widespread(runs: Runs, places: Places, neighbours: np.ndarray, result: np.ndarray) -> None:
    """Whether each run is template text, or is in enough places, with new neighbours on both sides in half.

    Inside a notice, a phrase has the same neighbours every time. `neighbours` is scratch, of two rows.
    """
    # A word that a corpus of one short text has once may be a token, but a phrase must always come again.
    template = places.template if runs.length == 1 else max(places.template, places.fewest)
    first = 0
    for run in range(len(runs.sizes)):
        size = runs.sizes[run]
        needed = _places_needed(runs, places, runs.occurrences[first] >> 1, size, template)
        visited = evidence = next_place = 0
        varied = max(needed // 2, places.fewest)
        result[run] = False
        for index in range(first, first + size if size >= min(needed, template) else first):
            position = runs.occurrences[index] >> 1
            if next_place <= position < places.document_ends[-1]:
                visited, next_place = visited + 1, _next_place(places, position)
                if evidence < varied <= places.most:
                    before = neighbours[0, evidence] = _neighbours(runs, places, position - 1, -1)
                    after = neighbours[1, evidence] = _neighbours(runs, places, position + runs.length, 1)
                    is_new = True
                    for earlier in range(evidence):
                        is_new &= neighbours[0, earlier] != before and neighbours[1, earlier] != after
                    evidence += is_new
                if (visited >= needed and evidence == varied) or visited == template:
                    result[run] = True
                    break
        first += size
