"""What discovery is given and what it returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import uint64

from ion_engine.building.discovery.trie import Trie, TrieBuilder
from ion_engine.building.evidence import Places
from ion_engine.building.strings import Strings
from ion_engine.runtime.compiled.intrinsics import WINDOW, copy_window
from ion_engine.runtime.compiled.kernels import kernel
from ion_engine.runtime.events import Phrase
from ion_engine.runtime.memory import release_freed_memory
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.formats.transcoding import SEPARATOR

SHOWN = 12
CONSIDERED = 2_000  # the most frequent phrases of a layer, among which the shown ones are picked


@kernel
def _spell(
    symbols: np.ndarray, units: np.ndarray, offsets: np.ndarray, edges: np.ndarray, text: np.ndarray
) -> None:
    at = index = 0
    for edge in edges[1:]:
        while at < edge - 1:
            unit = uint64(symbols[uint64(index)] >> 1)
            start, length = offsets[unit], offsets[unit + uint64(1)] - offsets[unit]
            for done in range(0, length, WINDOW):
                copy_window(units, start + done, text, at + done)
            at, index = at + length, index + 1
        text[at] = SEPARATOR
        at += 1


@dataclass(frozen=True)
class Stream:
    """The corpus as symbols (see `Interner`), the units that they number, and where phrases must occur."""

    symbols: np.ndarray
    units: Strings
    places: Places | None = None

    def spelled(self, edges: np.ndarray) -> np.ndarray:
        """The bytes of all the symbols. Text `i` and a `SEPARATOR` fill `edges[i]:edges[i + 1]`."""
        release_freed_memory()
        text = np.empty(edges[-1] + WINDOW, np.uint8)
        _spell(self.symbols, self.units.blob, self.units.edges, edges, text)
        return text[: edges[-1]]

    def with_lines(self, runs: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
        """The symbols followed by each run as a line of its own, and where those lines start."""
        if not runs:
            return self.symbols, np.empty(0, np.int64)
        lengths = np.array([len(run) for run in runs])
        extra = np.array([unit for run in runs for unit in run], np.int32) << 1
        extra[np.cumsum(lengths) - 1] |= 1
        return np.concatenate([self.symbols, extra]), len(self.symbols) + np.cumsum(lengths) - lengths


class Discovered(NamedTuple):
    """A trie whose root `i` is unit `i`, the longest node at each position, and the nodes that qualify."""

    trie: Trie
    node_at: np.ndarray
    eligible: np.ndarray
    kept: np.ndarray  # the nodes of the phrases that the caller asked to keep
    widespread_units: np.ndarray

    @classmethod
    def of(cls, builder: TrieBuilder, eligible: np.ndarray, kept: np.ndarray) -> "Discovered":
        units = builder.widespread()[: builder.alphabet].copy()
        return cls(
            builder.trie(), builder.node_at[: builder.text_size], eligible, builder.node_at[kept], units
        )


def best_phrases(phrases: Iterable[Phrase], rules: Rules) -> tuple[Phrase, ...]:
    """The phrases to show. Those made only of whole words come first, and then a high frequency and score."""

    def rank(phrase: Phrase) -> tuple[bool, float]:
        attached, *words = phrase.text.split(" ")
        real = not attached and len(words) > 1 and all(map(str.isalpha, words))
        return not real, -phrase.frequency * max(phrase.score, 0.01) ** 3

    return tuple(best._replace(text=rules.shown(best.text)) for best in sorted(phrases, key=rank)[:SHOWN])
