"""Documents and conversations as the ids that an extended model is given, and those that it writes."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from ion_engine.building.extending.extension import Extension, writer_of
from ion_engine.building.extending.texts import as_conversation, is_reply, passages, with_messages
from ion_engine.building.extending.write_only import unread_parts
from ion_engine.corpus import Conversation
from ion_engine.corpus.split import blocks
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.conversations import ChatRenderer
from ion_engine.models.bits_per_byte import Row, start_id

UNFINISHED = "unfinished"  # a key of a reply that was cut off, and so does not end with an end token
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Encoding:
    """How one model sees text. `prompts` encodes what it is given, and `writes` what it writes."""

    prompts: BaseTokenizer
    writes: BaseTokenizer
    parts: Mapping[int, Sequence[int]]  # of each phrase that the model can also write as its parts

    @property
    def write_only(self) -> bool:
        return self.prompts is not self.writes

    def as_given(self, ids: Sequence[int]) -> list[int]:
        return spelled(ids, self.parts) if self.write_only else list(ids)

    @cached_property
    def _renderer(self) -> ChatRenderer:
        return ChatRenderer.of(self.writes)

    def prompt(self, text: str) -> list[int]:
        """The ids that ask for a reply to a conversation, or to what a user says."""
        return self.prompts._encode_rendered(self._renderer.prompt(as_conversation(text)))[0]

    def reply(self, conversation: Conversation, at: int) -> Row:
        """Message number `at` and its end token, after all that the chat template writes before it."""
        ids, mask = self._renderer.encode(with_messages(conversation, conversation.messages[: at + 1]))
        end = len(ids) - [*reversed(mask), 1].index(1)
        start = max(1, end - [*reversed(mask[:end]), 0].index(0))
        if conversation.messages[at].get(UNFINISHED):
            specials = self.writes.all_special_ids
            end = next((place for place in range(start, end) if ids[place] in specials), end)
        return Row(self.as_given(ids[:start]), ids[start:end])

    def document(self, text: str, given: float = 0) -> Row:
        """A text of which about the share `given` is the prompt."""
        ids = self.writes.encode(text)
        cut = int(given * len(ids))
        return Row([start_id(self.prompts), *self.as_given(ids[:cut])], ids[cut:])


def encodings(extension: Extension) -> tuple[Encoding, Encoding]:
    """The base's, which may be write-only itself, and the extended model's."""
    base, tokenizer, writer = extension.base, extension.tokenizer, writer_of(extension.base)
    earlier = unread_parts(base)
    latest = {id: spelled(parts, earlier) for id, parts in extension.parts.items()}
    return Encoding(base, writer, earlier), Encoding(tokenizer, extension.with_phrases, earlier | latest)


def spelled(ids: Sequence[int], parts: Mapping[int, Sequence[int]]) -> list[int]:
    return [part for id in ids for part in parts.get(id, (id,))]


def replies_in(conversation: Conversation) -> list[int]:
    return [at for at, message in enumerate(conversation.messages) if at and is_reply(message)]


def units_of(texts: Sequence[str], chat: bool, length: int) -> list[tuple[str, int]]:
    """Each reply, as its conversation and its place, and each block of about `length` tokens, with 0."""
    units: list[tuple[str, int]] = []
    for text in texts:
        if chat and isinstance(text, Conversation) and replies_in(text):
            units += [(text, at) for at in replies_in(text)]
        else:
            plain, size = passages([text], replies_only=False), length * _CHARACTERS_PER_TOKEN
            units += [(block, 0) for each in plain for block in blocks(each, size) if block.strip()]
    return units


def shortened(row: Row, length: int) -> Row:
    """At most `length` ids. A long prompt keeps its end, and its first token, on which attention rests."""
    given = list(row.given)
    if len(given) > (room := max(length // 2, length - len(row.scored))):
        given = given[:1] + given[len(given) - room + 1 :]
    return Row(given, row.scored[: length - len(given)])


def shuffled_rows(
    encoding: Encoding, units: Sequence[tuple[str, int]], length: int, seed: int
) -> Iterator[Row]:
    """The `units` again and again, in an order that is the same for each `seed`.

    A write-only model is given a random start of each document. Any other is scored on prompts too.
    """
    for number in count(seed):
        draw = random.Random(number)
        for text, at in draw.sample(units, len(units)):
            if isinstance(text, Conversation):
                row = shortened(encoding.reply(text, at), length)
            else:
                row = shortened(encoding.document(text, draw.random() / 2), length)
            yield row if encoding.write_only else Row(row.given[:1], [*row.given[1:], *row.scored])
