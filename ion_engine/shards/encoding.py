"""From a corpus's texts to ids, in the same way for listings and shards."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from ion_engine.corpus import Continuation, Conversation
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.conversations import ChatRenderer
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import Notice
from ion_engine.runtime.text import batched
from ion_engine.shards.cutting import Cutter, InContext
from ion_engine.shards.spelling import Spellings, spelled_notice
from ion_engine.tokenizer.formats.flat import FlatIds
from ion_engine.tokenizer.tokenizer import WARM_UP, Tokenizer

BATCH_CHARACTERS = 2**22
_MANY_TEXTS = 10_000
_TEXT_OVERHEAD = 2**8  # what a text costs in memory, in characters, however short it is


@dataclass
class TextCounts:
    """What some text held. `spelled` counts the special tokens outside conversations."""

    documents: int = 0
    conversations: int = 0
    spelled: Counter[str] = field(default_factory=Counter)

    def add(self, other: "TextCounts") -> None:
        self.documents += other.documents
        self.conversations += other.conversations
        self.spelled.update(other.spelled)


class Batch(NamedTuple):
    """Texts, with the indexes of the `later` pieces, of the conversations and of spelled special tokens."""

    texts: list[str]
    later: list[int]
    conversations: list[int]
    spelled: dict[int, list[str]]

    def tally(self) -> TextCounts:
        spelled = Counter(name for names in self.spelled.values() for name in names)
        return TextCounts(len(self.texts) - len(self.later), len(self.conversations), spelled)


class Encoded(NamedTuple):
    """A batch as `FlatIds`, and by its index each conversation's mask, which is 1 for the ids of replies.

    A mask has one more entry than the conversation has ids, for the mark that ends the document.
    """

    ids: np.ndarray
    ends: np.ndarray
    sizes: np.ndarray
    masks: dict[int, np.ndarray]


class Encoder:
    """Conversations go through the tokenizer's chat template, unless `as_text` is set."""

    def __init__(
        self, tokenizer: BaseTokenizer, *, allow_special: bool = False, as_text: bool = False
    ) -> None:
        self.tokenizer, self.allow_special, self.as_text = tokenizer, allow_special, as_text
        self._spellings = Spellings(tokenizer.special_tokens)
        self.cutter = Cutter(tokenizer, self._spellings, allow_special)
        self._message_cutter = Cutter(tokenizer, self._spellings, allow_special=False)

    def batches(self, texts: Iterable[str]) -> Iterator[Batch]:
        """The texts in batches that can be encoded in any order."""
        if self.as_text:
            texts = (text[:] if isinstance(text, Conversation) else text for text in texts)
        cut = self.cutter.cut(texts)
        return map(self._batch, batched(cut, BATCH_CHARACTERS, overhead=_TEXT_OVERHEAD))

    def _batch(self, texts: list[str]) -> Batch:
        is_plain = set(map(type, texts)) == {str}
        unusual = [] if is_plain else [index for index, text in enumerate(texts) if type(text) is not str]
        conversations = [index for index in unusual if isinstance(texts[index], Conversation)]
        if conversations and not self.tokenizer.chat_template:
            raise IonError(
                "The corpus has conversations, but the tokenizer has no chat template to write their roles. "
                "Build one with ",
                Setting("chat", "chatml"),
                ", or use ",
                Setting("as_text", True),
                " to keep only what the messages say.",
            )
        spelled = self._spellings.found_in(texts)
        for index in conversations:
            spelled.pop(index, None)
        return Batch(
            texts, [i for i in unusual if isinstance(texts[i], Continuation)], conversations, spelled
        )

    def encode(self, batch: Batch, threads: int | None = None) -> Encoded:
        texts, masks = batch.texts, {}
        contexts = {i: text.context for i in batch.later if isinstance(text := texts[i], InContext)}
        apart = {}
        for index in batch.conversations:
            apart[index], masks[index] = self._conversation(cast(Conversation, texts[index]))
        for index in batch.spelled.keys() | contexts.keys() if self.allow_special else ():
            context = contexts.pop(index, "")
            ids = self.tokenizer.encode(context + texts[index], allow_special=True)
            apart[index] = np.array(ids[len(self.tokenizer.encode(context, allow_special=True)) :], np.int32)
        if not apart and not contexts:
            return Encoded(*self._flat(texts, threads), masks)
        others = [index for index in range(len(texts)) if index not in apart]
        rows = self.tokenizer.encode_batch([contexts.get(i, "") + texts[i] for i in others], threads)
        for index, row in zip(others, rows, strict=True):
            apart[index] = row[len(self.tokenizer.encode(contexts[index])) :] if index in contexts else row
        return Encoded(*FlatIds.of([apart[index] for index in range(len(texts))], texts), masks)

    def _flat(self, texts: list[str], threads: int | None) -> FlatIds:
        tokenizer = self.tokenizer
        # Only a long batch is worth loading Numba for.
        is_long = len(texts) > _MANY_TEXTS or sum(map(len, texts)) > WARM_UP
        if is_long and isinstance(tokenizer, Tokenizer) and tokenizer.lossless and tokenizer.compiled_encoder:
            return tokenizer.compiled_encoder.encode_flat(texts, threads)
        return FlatIds.of(tokenizer.encode_batch(texts, threads), texts)

    @cached_property
    def _renderer(self) -> ChatRenderer:
        return ChatRenderer.of(self.tokenizer)

    def _conversation(self, conversation: Conversation) -> tuple[np.ndarray, np.ndarray]:
        rendered = self._renderer.render(conversation)
        ids, mask = [], []
        for piece in self._message_cutter.cut_rendered(rendered):
            piece_ids, piece_mask = self.tokenizer._encode_rendered(piece)
            ids.append(np.array(piece_ids, np.int32))
            mask.append(np.array(piece_mask, np.uint8))
        mask.append(np.array([rendered.lacks_end_of_turn], np.uint8))
        del rendered  # the text of a long conversation takes more memory than its ids
        return np.concatenate(ids), np.concatenate(mask)

    def notices(self, tally: TextCounts) -> Iterator[Notice]:
        if tally.spelled and not self.allow_special:
            yield spelled_notice(tally.spelled)
