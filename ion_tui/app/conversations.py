"""Conversations in the text box, where each message starts on a line of its own with its role."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice, takewhile
from typing import TYPE_CHECKING

from ion_engine.interface.base import BaseTokenizer, Token
from ion_tui.app.widgets.token_view import Tiles

if TYPE_CHECKING:
    from ion_engine.corpus import Conversation

MAX_CONVERSATIONS = 100
EXAMPLE = """\
system: You are a helpful assistant.
user: What is the capital of the United States?
assistant: It is Washington, which is also one of the most visited cities."""
_ROLE = re.compile(r"(?:\A|\n)(system|user|assistant|tool): ?", re.IGNORECASE)


def first_conversations(texts: Iterable[str]) -> list[Conversation]:
    from ion_engine.corpus import Conversation

    return list(takewhile(lambda text: isinstance(text, Conversation), islice(texts, MAX_CONVERSATIONS)))  # type: ignore[arg-type]


def as_typed(conversation: Conversation) -> str:
    return "\n".join(f"{message['role']}: {message['content']}" for message in conversation.messages)


def parsed(text: str) -> Conversation | None:
    r"""The conversation that `text` spells, if it starts with a role.

    >>> parsed("User: Hi\nassistant: Hello,\nyou").messages
    [{'role': 'user', 'content': 'Hi'}, {'role': 'assistant', 'content': 'Hello,\nyou'}]
    """
    from ion_engine.corpus import Conversation

    if not _ROLE.match(text):
        return None
    _, *parts = _ROLE.split(text)
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return Conversation({"role": role.lower(), "content": content} for role, content in pairs)


def chat_tiles(tokenizer: BaseTokenizer, conversation: Conversation, ids: bool) -> Tiles:
    """The conversation as the chat template writes it."""
    from ion_engine.interface.conversations import ChatRenderer

    rendered, found = ChatRenderer.of(tokenizer).tokens(conversation)
    tokens = [
        Token(one.id, tokenizer.id_to_token(one.id), one.start, one.end, tokenizer.token_class(one.id))
        for one in found
    ]
    return Tiles(rendered.text, tokens, ids, trained=frozenset(one.start for one in found if one.is_trained))
