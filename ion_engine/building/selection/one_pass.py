"""The selections that need no search: the classic recipe's, and taking everything."""

from collections.abc import Iterable

import numpy as np

from ion_engine.building.selection.candidates import Candidates, descending, highest
from ion_engine.building.selection.pieces import MIN_SHARERS
from ion_engine.building.settings import Settings
from ion_engine.tokenizer.formats.v2.rule import LETTER_BYTES
from ion_engine.tokenizer.formats.vocabulary import Entry

LENGTH_BONUS = 1.125  # for each unit past the second
UNITS_PER_SHARER = 5_000  # with every word taken, a fragment must be in one of so many distinct units
RETURNS_FLOOR = 1e-4  # a phrase must score this share of the best one


def select_classic(candidates: Candidates, budget: int) -> np.ndarray:
    """The best-scoring candidates, scored once each: overlapping phrases are counted twice."""
    phrases, pieces = candidates.phrases, candidates.pieces
    trie = phrases.trie
    frequency = trie.frequency
    bonus = np.cumprod(np.full(trie.depth.max() + 1, LENGTH_BONUS)) / (
        LENGTH_BONUS * LENGTH_BONUS * LENGTH_BONUS
    )
    density = frequency / np.maximum(frequency[trie.parent], 1)
    scores = frequency * (trie.depth - 1.0) * bonus[trie.depth] * (1 + density) * phrases.eligible
    worthwhile = phrases.eligible & (scores >= scores.max() * RETURNS_FLOOR)
    worthwhile[phrases.kept] = False
    open_pieces = pieces.eligible.copy()
    open_pieces[pieces.kept] = False
    # A fragment is scored by the distinct units that hold it, since the frequent ones become words.
    uses = np.maximum(pieces.whole, pieces.trie.frequency)
    scores = np.concatenate([scores, uses * (pieces.trie.depth - 1.0)])
    return descending(scores, np.sort(highest(scores, np.concatenate([worthwhile, open_pieces]), budget)))


def select_all(candidates: Candidates, unsampled: Iterable[bytes], settings: Settings) -> list[Entry]:
    """Every unit and every phrase, by frequency. A word seen only attached gets its spaced form too."""
    trie, units = candidates.phrases.trie, candidates.stream.units.tolist()
    nodes = descending(trie.frequency, np.flatnonzero(candidates.phrases.eligible | (trie.depth == 1)))
    entries: dict[bytes, Entry] = {}
    texts = trie.strings(nodes, candidates.stream.units).tolist()
    for text, depth, last in zip(texts, trie.depth[nodes].tolist(), trie.symbol[nodes].tolist(), strict=True):
        # In format 2.0 the phrase `. `, from a double space, would take the space of any word after a stop.
        if settings.format_1 or depth == 1 or units[last] != b" ":
            entries[text] = text, "phrase" if depth > 1 else "word"

    rest = sorted(set(unsampled) - entries.keys())
    spaced = [b" " + unit for unit in units + rest if unit[0] in settings.rules.LETTER_BYTES]
    for unit in rest + spaced:
        entries.setdefault(unit, (unit, "word"))
    for entry in [] if settings.format_1 else _remainders(candidates, units):
        entries.setdefault(entry[0], entry)
    return list(entries.values())


def _remainders(candidates: Candidates, units: list[bytes]) -> list[Entry]:
    """More tokens for `take_needed` in format 2.0: the ends of units, and fragments for unseen words.

    A phrase may end inside a run of digits, marks or white space: after `in 19`, ` 199` still needs `9`. And
    a token that ends in a space takes the next word's space, so that word is needed without one too.
    """
    numbers = candidates.stream.symbols >> 1
    ends_blank = np.array([unit[-1:].isspace() for unit in units])
    remainders = [units[unit].removeprefix(b" ") for unit in np.unique(numbers[1:][ends_blank[numbers[:-1]]])]
    for unit in units:
        if not _is_word(unit):
            remainders += [unit[at:] for at in range(1, len(unit)) if not 0x80 <= unit[at] < 0xC0]
    trie = candidates.pieces.trie
    shared = (trie.frequency >= max(MIN_SHARERS, len(units) // UNITS_PER_SHARER)) & (trie.depth > 1)
    fragments = trie.strings(np.flatnonzero(shared)).tolist()
    entries: list[Entry] = [(piece, "word") for piece in remainders if piece]
    return entries + [(piece, "fallback") for piece in fragments if _is_word(piece)]


def _is_word(unit: bytes) -> bool:
    return unit[unit.startswith(b" ") and len(unit) > 1] in LETTER_BYTES
