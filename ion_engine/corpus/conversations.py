"""`Conversation`: a chat record, as a corpus yields it."""

from collections.abc import Iterable, Iterator
from typing import Any

from ion_engine.corpus.messages import Message
from ion_engine.corpus.values import prose_in

_KNOWN_MESSAGE_KEYS = ("role", "content", "reasoning_content", "tool_calls", "name")


class Conversation(str):
    """A chat record. As a string it is what the messages think and say, joined by line breaks.

    Each of `messages` has a `role` (system, user, assistant or tool), a `content` that is a string, and
    any other keys that it came with, such as `tool_calls` and `reasoning_content`. Replies are to be learnt
    and other messages are not, unless a `weight` of 0 or 1 says otherwise. `untrained` gives, for a key such
    as `content`, the ranges of it that are not to be learnt.

    `tools` are those on offer, or `None`. `options` are variables for the chat template. If the record holds
    something that a text and a mask cannot, such as an image, `untrainable` is a sentence that names it.

    >>> Conversation([{"role": "user", "content": "Is it far?"}, {"role": "assistant", "content": "No."}])
    'Is it far?\\nNo.'
    """

    messages: list[Message]
    tools: list[Any] | None
    options: dict[str, Any]
    untrainable: str | None

    def __new__(
        cls,
        messages: Iterable[Message],
        tools: list[Any] | None = None,
        options: dict[str, Any] | None = None,
        untrainable: str | None = None,
    ) -> "Conversation":
        listed = list(messages)
        texts = (message.get(key) for message in listed for key in ("reasoning_content", "content"))
        self = super().__new__(cls, "\n".join(filter(None, texts)))
        self.messages, self.tools, self.options, self.untrainable = listed, tools, options or {}, untrainable
        return self

    def unknown_prose(self) -> Iterator[tuple[int, str]]:
        """Each message's number with each key of it that ion does not know, and that holds prose."""
        for number, message in enumerate(self.messages, 1):
            for key, value in message.items():
                if key not in _KNOWN_MESSAGE_KEYS and any(text not in self for text in prose_in(value)):
                    yield number, key

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.messages, self.tools, self.options, self.untrainable)


def beginning(conversation: Conversation, length: int) -> Conversation:
    """The conversation as far as `length` characters of its string."""
    kept = []
    for message in conversation.messages:
        if length <= 0:
            break
        kept.append(cut := dict(message))
        for key in ("reasoning_content", "content"):
            if text := message.get(key):
                cut[key] = text[: max(length, 0)]
                length -= len(text) + 1
    return Conversation(kept, conversation.tools, conversation.options, conversation.untrainable)
