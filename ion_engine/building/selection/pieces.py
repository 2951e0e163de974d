"""The candidates inside units: whole words, and fragments that several words share."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from ion_engine.building.discovery.trie import Trie, TrieBuilder
from ion_engine.building.selection.candidate_trie import nearest_kept, occurrences
from ion_engine.building.selection.kernels import MAX_LENGTH
from ion_engine.building.settings import Settings
from ion_engine.building.strings import Strings
from ion_engine.runtime.events import Job

MIN_SHARERS = 3  # distinct units that must hold a fragment
MAX_FRAGMENT = 24
MEMORY_PER_BYTE = 160


class Pieces(NamedTuple):
    """A trie over the bytes of the distinct units. Segment `i` is unit `units[i]`; some may be left out."""

    trie: Trie
    parent: np.ndarray  # the next shorter match: the trie's parent, unless only characters may spell
    node_at: np.ndarray
    edges: np.ndarray
    units: np.ndarray
    frequency: np.ndarray
    whole: np.ndarray  # how often a node is a whole unit
    eligible: np.ndarray
    kept: np.ndarray  # the nodes of the alphabet and of the pieces that the caller asked to keep


def find_pieces(
    units: Strings,
    counts: np.ndarray,
    may_be_word: np.ndarray,
    keep: Sequence[bytes],
    settings: Settings,
    max_bytes: int,
    pool: Executor,
    job: Job,
) -> Pieces:
    rules = settings.rules
    by_frequency = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    taken = by_frequency[np.cumsum(units.lengths[by_frequency]) <= max_bytes]
    fixed = [*rules.alphabet, *(piece for piece in keep if len(piece) <= MAX_LENGTH)]
    strings = units.take(taken) + Strings.of(fixed)
    edges = strings.edges
    symbols = strings.blob[: edges[-1]].astype(np.int32) << 1
    symbols[edges[1:] - 1] |= 1

    characters = settings.fallback == "characters"
    builder = TrieBuilder(
        symbols,
        MIN_SHARERS,
        1 if characters else MAX_FRAGMENT,
        MAX_FRAGMENT * len(symbols),
        forced=edges[:-1],
        text_size=int(edges[len(taken)]),
    )
    trie = builder.grown(pool, job.check)
    words, kept = np.split(builder.node_at[edges[:-1]], [len(taken)])
    edges = edges[: len(taken) + 1]
    whole = np.zeros(len(trie.parent), np.int64)
    whole[words] = counts[taken] * may_be_word[taken]
    eligible, parent = whole > 0, trie.parent
    if characters:
        alphabet = np.zeros(len(parent), np.bool_)
        alphabet[kept[: len(rules.alphabet)]] = True
        parent = nearest_kept(parent, alphabet)[parent]
    else:
        eligible |= trie.frequency >= MIN_SHARERS
    eligible &= trie.depth <= MAX_LENGTH
    frequency = occurrences(parent, builder.node_at, edges, counts[taken])
    return Pieces(trie, parent, builder.node_at[: edges[-1]], edges, taken, frequency, whole, eligible, kept)
