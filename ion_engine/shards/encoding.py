"""From a corpus's texts to ids, in the same way for listings and shards."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from ion_engine.corpus import Conversation
from ion_engine.corpus.batches import Batch
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.conversations import ChatRenderer
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.shards.cutting import Cutter, Piece
from ion_engine.shards.spelling import Spellings
from ion_engine.tokenizer.tokenizer import WARM_UP, Tokenizer

_MANY_TEXTS = 1000


class Encoded(NamedTuple):
    """A piece's ids, where each text ends among them, and the special tokens that it spells.

    `masks` has each conversation's by its index. It is 1 for the ids of replies.
    A mask has one more entry than the conversation has ids, for the mark that ends the document.
    """

    ids: np.ndarray
    ends: np.ndarray
    masks: dict[int, np.ndarray]
    spelled: list[str]


class Encoder:
    """Conversations go through the tokenizer's chat template, unless `as_text` is set."""

    def __init__(
        self, tokenizer: BaseTokenizer, *, allow_special: bool = False, as_text: bool = False
    ) -> None:
        self.tokenizer, self.allow_special, self.as_text = tokenizer, allow_special, as_text
        self._spellings = Spellings(tokenizer.special_tokens)
        self.cutter = Cutter(tokenizer, self._spellings, allow_special)
        self._message_cutter = Cutter(tokenizer, self._spellings, allow_special=False)

    def pieces(self, batches: Iterable[Batch], goes_on: bool = False) -> Iterator[Piece]:
        """The batches as pieces that can be encoded in any order."""
        if self.as_text:
            batches = (replace(batch, conversations={}) for batch in batches)
        return self.cutter.cut(batches, goes_on)

    def encode(self, piece: Piece) -> Encoded:
        tokenizer, (batch, _, context) = self.tokenizer, piece
        found = self._spellings.found_in(batch)
        spelled, special = list(chain(*found.values())), found if self.allow_special else {}
        # Only a long batch is worth loading Numba for.
        is_long = len(batch.ends) > _MANY_TEXTS or len(batch.data) > WARM_UP
        is_plain = is_long and not (special or context or batch.conversations)
        if (
            is_plain
            and isinstance(tokenizer, Tokenizer)
            and tokenizer.lossless
            and tokenizer.compiled_encoder
        ):
            flat = tokenizer.compiled_encoder.encode_flat(batch.data, batch.ends)
            return Encoded(flat.ids, flat.ends, {}, spelled)
        texts, rows, masks = batch.texts(), {}, {}
        for index, conversation in batch.conversations.items():
            rows[index], masks[index] = self._conversation(conversation)
        for index in [0] if context else special:
            before, ids = (
                tokenizer.encode(text, allow_special=self.allow_special)
                for text in (context, context + texts[index])
            )
            rows[index] = np.array(ids[len(before) :], np.int32)
        others = [index for index in range(len(texts)) if index not in rows]
        rows.update(zip(others, tokenizer.encode_batch([texts[index] for index in others], 1), strict=True))
        listed = [rows[index] for index in range(len(texts))]
        return Encoded(np.concatenate(listed), np.cumsum(list(map(len, listed))), masks, spelled)

    @cached_property
    def _renderer(self) -> ChatRenderer:
        if not self.tokenizer.chat_template:
            raise IonError(
                "The corpus has conversations, but the tokenizer has no chat template to write their roles. "
                "Build one with ",
                Setting("chat", "chatml"),
                ", or use ",
                Setting("as_text", True),
                " to keep only what the messages say.",
            )
        return ChatRenderer.of(self.tokenizer)

    def _conversation(self, conversation: Conversation) -> tuple[np.ndarray, np.ndarray]:
        rendered = self._renderer.render(conversation)
        ids, mask = [], []
        for piece in self._message_cutter.cut_rendered(rendered):
            piece_ids, piece_mask = self.tokenizer._encode_rendered(piece)
            ids.append(np.fromiter(piece_ids, np.int32, len(piece_ids)))
            mask.append(np.frombuffer(bytes(piece_mask), np.uint8))  # `np.array` reads a list slowly
        mask.append(np.array([rendered.lacks_end_of_turn], np.uint8))
        del rendered  # the text of a long conversation takes more memory than its ids
        return np.concatenate(ids), np.concatenate(mask)
