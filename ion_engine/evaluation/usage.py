"""Where a corpus uses each token, gathered in the one pass that measures it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ion_engine.corpus import Continuation, Conversation
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.conversations import ChatRenderer
from ion_engine.interface.probing import shared_length

PASSAGES = 3  # for each token
_CONTEXT = 10  # tokens on each side of it
_WIDTH = 2 * _CONTEXT + 1
_MARGIN = np.full(_CONTEXT, -1)


class Occurrence(NamedTuple):
    """A passage of the corpus, in which the token is `text[start:end]`."""

    text: str
    start: int
    end: int


class Usage:
    """`documents[id]` is how many documents use a token. The ids around its first uses are kept too."""

    def __init__(self, tokenizer: BaseTokenizer) -> None:
        size = tokenizer.vocab_size
        self._tokenizer = tokenizer
        self._document = 1
        self.documents, self._last_document, self._kept = np.zeros((3, size), np.int64)
        self._contexts = np.zeros((size, PASSAGES, _WIDTH), np.int32)

    def encode(self, texts: list[str]) -> list[np.ndarray]:
        """The ids that a model is trained on. Conversations in `texts` are replaced by what was encoded."""
        rows = self._tokenizer.encode_batch(texts)
        for index, text in enumerate(texts):
            if isinstance(text, Conversation) and self._tokenizer.chat_template:
                rendered = self._renderer.unchecked(text)._replace(replies=[])
                texts[index] = rendered.text
                rows[index] = np.array(self._tokenizer._encode_rendered(rendered)[0], np.int32)
            self._document += not isinstance(text, Continuation)
            self._add(rows[index])
        return rows

    @cached_property
    def _renderer(self) -> ChatRenderer:
        return ChatRenderer.of(self._tokenizer)

    def _add(self, ids: np.ndarray) -> None:
        # NumPy adds only once for an index that is repeated.
        self.documents[ids] += self._last_document[ids] != self._document
        self._last_document[ids] = self._document
        padded = np.concatenate([_MARGIN, ids, _MARGIN])
        shown_until: dict[int, int] = {}  # a token's passages do not overlap
        for at in np.flatnonzero(self._kept[ids] < PASSAGES).tolist():
            if (kept := self._kept[id := ids[at]]) < PASSAGES and at >= shown_until.get(id, 0):
                shown_until[id] = at + _WIDTH
                self._contexts[id, kept] = padded[at : at + _WIDTH]
                self._kept[id] += 1

    def passages(self, id: int) -> list[Occurrence]:
        found = []
        for row in self._contexts[id, : self._kept[id]]:
            # A character that is spelled in several tokens may be cut in two at either end.
            before, through, text = (
                self._tokenizer.decode(part[part >= 0]).strip("\ufffd")
                for part in (row[:_CONTEXT], row[: _CONTEXT + 1], row)
            )
            start = shared_length(before, text)
            found.append(Occurrence(text, start, max(len(through), start + 1)))
        return found
