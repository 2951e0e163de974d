"""The strings that format 2.0's selection looks at, each with its class and a first score."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ion_engine.building.discovery.trie import TrieBuilder
from ion_engine.building.evidence import Places
from ion_engine.building.interning import Interner
from ion_engine.building.privacy import isolate, overlapping
from ion_engine.building.selection.candidates import CLASSES, FALLBACK, PHRASE, WORD, Candidates, highest
from ion_engine.building.selection.kernels import MAX_LENGTH
from ion_engine.building.settings import Settings
from ion_engine.building.strings import Strings
from ion_engine.building.units import split_texts
from ion_engine.runtime.events import Job
from ion_engine.tokenizer.formats.vocabulary import Entry

# Candidates for each token of the vocabulary. Four times as many save under 0.5% more, in twice the time.
PHRASES_PER_TOKEN = 3
WORDS_PER_TOKEN = 1
FRAGMENTS_PER_TOKEN = 1.5
JOINS_PER_TOKEN = {2: 1, 3: 0.25}  # by how many tokens are joined
MIN_SHORTLIST = 8_000  # a smaller vocabulary gets the shortlist of one this size


@dataclass(frozen=True)
class Proposals:
    strings: Strings
    classes: np.ndarray  # indices into `CLASSES`
    scores: np.ndarray

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Proposals":
        classes = np.array([CLASSES.index(kind) for _, kind in entries], np.int8)
        return cls(Strings.of([piece for piece, _ in entries]), classes, np.zeros(len(entries)))

    def __len__(self) -> int:
        return len(self.strings)

    def __add__(self, other: "Proposals") -> "Proposals":
        classes, scores = np.append(self.classes, other.classes), np.append(self.scores, other.scores)
        return Proposals(self.strings + other.strings, classes, scores)

    def take(self, indices: np.ndarray) -> "Proposals":
        return Proposals(self.strings.take(indices), self.classes[indices], self.scores[indices])

    def scored(self, score: float) -> "Proposals":
        return Proposals(self.strings, self.classes, np.full(len(self), score))

    def firsts(self) -> np.ndarray:
        """The index of the first occurrence of each distinct string."""
        numbers = Interner().add_units(self.strings)
        return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))

    def allowed(self, settings: Settings) -> "Proposals":
        """Asking `settings` about each string would be slow, so plain words and phrases skip that."""
        strings = self.strings
        allowed = strings.lengths <= MAX_LENGTH
        is_harmless = np.isin(np.arange(256), list(settings.policy.harmless_bytes))
        ends_in_space = strings.blob[strings.edges[1:] - 1] == ord(" ")
        to_check = np.flatnonzero(allowed & ((strings.count(~is_harmless) > 0) | ends_in_space))
        allowed[to_check] = list(map(settings.policy.allows, strings.take(to_check).tolist()))
        return self.take(np.flatnonzero(allowed))

    def entries(self) -> list[Entry]:
        return list(zip(self.strings.tolist(), map(CLASSES.__getitem__, self.classes.tolist()), strict=True))


def discovered(candidates: Candidates, settings: Settings, kept: int, budget: int) -> Proposals:
    """The most promising phrases, words and fragments."""
    trie, pieces = candidates.phrases.trie, candidates.pieces
    phrase_scores = trie.frequency * np.sqrt(np.sqrt(trie.depth - np.float32(1)))
    # A fragment is scored by the distinct units that hold it, since the frequent ones become words.
    sharers = pieces.trie.frequency
    size = max(kept + budget, MIN_SHORTLIST)
    while True:
        phrases = highest(phrase_scores, candidates.phrases.eligible, PHRASES_PER_TOKEN * size)
        words = highest(pieces.whole, pieces.eligible & (pieces.whole > 0), WORDS_PER_TOKEN * size)
        fragments = highest(
            sharers * np.sqrt(pieces.trie.depth + 0.0), pieces.eligible, int(FRAGMENTS_PER_TOKEN * size)
        )
        nodes = np.flatnonzero(np.bincount(np.append(words, fragments)))  # their union
        scores = np.append(phrase_scores[phrases], pieces.whole[nodes] + sharers[nodes])
        found = Proposals(*candidates.spelled(phrases, nodes), scores).allowed(settings)
        if len(found) >= kept + 2 * budget or max(len(phrases), len(fragments)) < size:
            return found
        size *= 4  # too many were not allowed, as in a table of numbers with single digits


def joined(
    candidates: Candidates,
    settings: Settings,
    tokens: Strings,
    path: np.ndarray,
    size: int,
    pool: Executor,
    job: Job,
) -> Proposals:
    """The commonest runs of two and three `tokens`, for a vocabulary of `size`.

    Discovery cannot find those that start or end inside a unit, as `ing the` does. `path` is the encoded
    text, as `greedy_path` gives it.
    """
    (starts, symbols), layout = path, candidates.layout
    # As in discovery, nothing is counted in a private string or in a mix's repeat, or across two texts.
    ends = layout.edges[1:]
    between = np.stack([np.where(layout.is_repeat, layout.edges[:-1], ends - 1), ends], axis=1)
    barred = np.concatenate([layout.private_spans, between]).astype(np.int32)
    isolate(symbols, overlapping(np.append(starts, np.int32(ends[-1])), barred))
    symbols[-1] |= 1
    document_ends = np.searchsorted(starts, ends[layout.ends_document].astype(np.int32))
    is_repeat = layout.is_repeat[layout.ends_document]
    places = Places.of(document_ends, tokens.lengths, settings.min_phrase_freq, is_repeat)
    limits = settings.min_phrase_freq, max(JOINS_PER_TOKEN), len(symbols)
    builder = TrieBuilder(symbols, *limits, locates=False, places=places)
    list(islice(builder.levels(pool, job.check), max(JOINS_PER_TOKEN)))

    runs = builder.trie()
    best = [
        highest(
            runs.frequency,
            builder.widespread() & (runs.depth == length),
            int(share * max(size, MIN_SHORTLIST)),
        )
        for length, share in JOINS_PER_TOKEN.items()
    ]
    found = runs.strings(np.concatenate(best), tokens)
    unit_ends = found.edges[1:].copy()
    split_texts(found.blob, unit_ends, np.empty(found.edges[-1] + 1, np.int64))
    units = np.diff(unit_ends, prepend=0)
    known = candidates.stream.units
    is_unit = Interner(known).add_units(found) < len(known)
    classes = np.where(units > 1, PHRASE, np.where(is_unit, WORD, FALLBACK))
    short = np.flatnonzero(units <= 2**settings.max_phrase_layers)
    # A token of one byte may be part of a character, and then the run is not allowed.
    return Proposals(found, classes, np.zeros(len(found))).take(short).allowed(settings)
