"""Everything that selection chooses from, whatever the budget."""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ion_engine.building.discovery.result import Discovered, Stream
from ion_engine.building.selection.pieces import Pieces
from ion_engine.building.strings import Strings
from ion_engine.interface.base import TokenClass
from ion_engine.tokenizer.formats.transcoding import SEPARATOR
from ion_engine.tokenizer.formats.vocabulary import Entry

# A piece counts as a word if it stands alone at least once in this many occurrences.
_WORD_ODDS = 20
_STRETCH = 2**14

CLASSES: tuple[TokenClass, ...] = ("phrase", "word", "fallback")
PHRASE, WORD, FALLBACK = range(3)


class Layout(NamedTuple):
    """Text `i` is `edges[i]:edges[i + 1]`, in bytes for format 2.0 and in units for 1.0."""

    edges: np.ndarray
    ends_document: np.ndarray  # whether it is its document's last
    is_repeat: np.ndarray  # whether a mix made it as a copy of an earlier text
    private_spans: np.ndarray  # rows of (start, end), always in bytes


@dataclass
class Candidates:
    """A *candidate* is a node of the phrase trie or, numbered after those, a node of the piece trie."""

    stream: Stream
    phrases: Discovered
    pieces: Pieces
    words: int  # in the text, as white space separates them
    text: np.ndarray  # for format 2.0: the texts' bytes, with `SEPARATOR` after each
    layout: Layout

    def spelled(self, phrases: np.ndarray, pieces: np.ndarray) -> tuple[Strings, np.ndarray]:
        """The bytes and classes of these nodes of the phrase trie, and then of those of the piece trie."""
        is_word = self.pieces.whole[pieces] * _WORD_ODDS >= np.maximum(self.pieces.frequency[pieces], 1)
        classes = np.append(np.full(len(phrases), PHRASE), np.where(is_word, WORD, FALLBACK)).astype(np.int8)
        return self.phrases.trie.strings(phrases, self.stream.units) + self.pieces.trie.strings(
            pieces
        ), classes

    def entries(self, candidates: np.ndarray) -> list[Entry]:
        split = len(self.phrases.eligible)
        is_piece = candidates >= split
        strings, classes = self.spelled(candidates[~is_piece], candidates[is_piece] - split)
        order = np.argsort(np.argsort(is_piece, kind="stable"))
        return list(
            zip(strings.take(order).tolist(), (CLASSES[each] for each in classes[order]), strict=True)
        )

    def thinned(self, size: int, turn: int) -> "Candidates":
        """The same with about `size` bytes from all over `text`. Each `turn` takes other stretches."""
        every = round(len(self.text) / size)
        if every < 2:
            return self
        period, first = every * _STRETCH, turn % every * _STRETCH
        text = np.concatenate([self.text[at : at + _STRETCH] for at in range(first, len(self.text), period)])

        def moved(positions: np.ndarray) -> np.ndarray:
            return positions // period * _STRETCH + np.clip(positions % period - first, 0, _STRETCH)

        layout = self.layout._replace(
            edges=moved(self.layout.edges), private_spans=moved(self.layout.private_spans)
        )
        text[-1] = SEPARATOR
        part = copy(self)
        part.text, part.layout, part.words = text, layout, self.words * len(text) // len(self.text)
        return part


def highest(scores: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` highest scores where `among` is true. Of equals, the first win."""
    indices = np.flatnonzero(among)
    if not 0 < count < len(indices):
        return indices[: max(count, 0)]
    scores = scores[indices]
    last = np.partition(scores, -count)[-count]
    above = indices[scores > last]
    return np.concatenate([above, indices[scores == last][: count - len(above)]])


def descending(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`indices` from the highest value to the lowest. Equals keep their order."""
    return indices[np.argsort(-values[indices], kind="stable")]
