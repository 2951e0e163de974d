"""Documents and conversations as the ids that an extended model is given, and those that it writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ion_engine.building.extending.extension import Extension
from ion_engine.building.extending.write_only import unread_parts, writer_of
from ion_engine.corpus import Conversation
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.conversations import ChatRenderer
from ion_engine.models.scoring import Row, start_id
from ion_engine.models.tuning.texts import UNFINISHED, as_conversation


@dataclass(frozen=True)
class Encoding:
    """How one model sees text. `prompts` encodes what it is given, and `writes` what it writes."""

    prompts: BaseTokenizer
    writes: BaseTokenizer
    parts: Mapping[int, Sequence[int]]  # of each phrase that the model can also write as its parts

    @classmethod
    def of(cls, tokenizer: BaseTokenizer) -> "Encoding":
        return cls(tokenizer, writer_of(tokenizer), unread_parts(tokenizer))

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

    def opening(self, text: str) -> list[int]:
        """The ids that ask for more of a document."""
        return [start_id(self.prompts), *self.prompts.encode(text)]

    def row(self, text: str, given: float = 0) -> Row:
        """A conversation's last message after the others, or a document after the share `given` of it."""
        if isinstance(text, Conversation):
            return self._reply(text)
        ids = self.writes.encode(text)
        cut = int(given * len(ids))
        return Row([start_id(self.prompts), *self.as_given(ids[:cut])], ids[cut:])

    def _reply(self, conversation: Conversation) -> Row:
        """The last message and its end token, after all that the chat template writes before it."""
        ids, mask = self._renderer.encode(conversation)
        # The reply is the last run of ones in the mask.
        end = len(ids) - [*reversed(mask), 1].index(1)
        start = max(1, end - [*reversed(mask[:end]), 0].index(0))
        if conversation.messages[-1].get(UNFINISHED):
            specials = self.writes.all_special_ids
            end = next((place for place in range(start, end) if ids[place] in specials), end)
        return Row(self.as_given(ids[:start]), ids[start:end])


def encodings(extension: Extension) -> tuple[Encoding, Encoding]:
    """The base's, which may be write-only itself, and the extended model's."""
    base = Encoding.of(extension.base)
    latest = {id: spelled(parts, base.parts) for id, parts in extension.parts.items()}
    return base, Encoding(extension.tokenizer, extension.with_phrases, {**base.parts, **latest})


def spelled(ids: Sequence[int], parts: Mapping[int, Sequence[int]]) -> list[int]:
    return [part for id in ids for part in parts.get(id, (id,))]


def shortened(row: Row, length: int) -> Row:
    """At most `length` ids. A long prompt keeps its end, and its first token, on which attention rests."""
    given = list(row.given)
    if len(given) > (room := max(length // 2, length - len(row.scored))):
        given = given[:1] + given[len(given) - room + 1 :]
    return Row(given, row.scored[: length - len(given)])
