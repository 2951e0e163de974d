"""The text that an extension learns from: documents, and conversations with their messages kept apart."""

import os
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile

from ion_engine.corpus import Continuation, Conversation, Corpus
from ion_engine.corpus.conversations import Message
from ion_engine.corpus.split import blocks
from ion_engine.families.fast import encodable
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Counted, Job, Reading
from ion_engine.runtime.text import beginning, byte_size

MAX_CHARACTERS = 60_000_000
_BLOCK = 2**16
_PASSAGE = 1500
_REPORT_BYTES = 2**21


def sampled(texts: Iterable[str], job: Job) -> list[str]:
    """All of `texts`, or an even sample of up to `MAX_CHARACTERS`. Conversations stay whole."""
    if isinstance(texts, str | os.PathLike):
        raise IonError("texts takes documents, not one string or path: pass Corpus(path), or [text].")
    draw = random.Random(0).random
    kept: list[tuple[float, str]] = []
    share, size, documents, total = 1.0, 0, 0, 0
    for text in texts:
        if not isinstance(text, str):
            raise IonError(f"A corpus is made of str, but it holds a {type(text).__name__}.")
        documents += not isinstance(text, Continuation)
        for block in blocks(text if isinstance(text, Conversation) else _encodable(text), _BLOCK):
            job.check()
            total += (length := byte_size([block]))
            if total % _REPORT_BYTES < length:
                job.emit(Reading(documents, total))
            if (key := draw()) < share:
                kept.append((key, block))
                size += len(block)
            while size > MAX_CHARACTERS:
                share *= 0.9
                kept = [pair for pair in kept if pair[0] < share]
                size = sum(len(block) for _, block in kept)
    if isinstance(texts, Corpus) and not documents:
        raise texts.empty_error()
    sample = [block for _, block in kept]
    job.emit(Counted(documents, total, byte_size(sample), sum(len(text.split()) for text in sample), 0, 0))
    return sample


def as_conversation(text: str) -> Conversation:
    """A plain text is what a user says."""
    return text if isinstance(text, Conversation) else Conversation([{"role": "user", "content": text}])


def as_prompts(texts: Iterable[str]) -> Iterator[Conversation]:
    r"""Each document as a prompt, and each conversation up to its first reply. If there is only one
    document, as in a text file, each line is a prompt.

    >>> list(as_prompts(["Why?\r\n\nHow?"])), list(as_prompts(["Sum up:\nIt rained.", "Why?"]))
    (['Why?', 'How?'], ['Sum up:\nIt rained.', 'Why?'])
    """
    documents: list[str] = []
    for text in (rest := iter(texts)):
        if documents and isinstance(text, Continuation):
            documents[-1] += text
            continue
        documents.append(text)
        if len(documents) > 1:
            break
    if len(documents) == 1 and not isinstance(documents[0], Conversation):
        documents = documents[0].splitlines()
    for text in chain(documents, rest):
        if isinstance(text, Conversation):
            if asked := list(takewhile(lambda message: message["role"] != "assistant", text.messages)):
                yield with_messages(text, asked)
        elif text.strip() and not isinstance(text, Continuation):
            yield as_conversation(text.strip())


def with_messages(conversation: Conversation, messages: list[Message]) -> Conversation:
    return Conversation(messages, conversation.tools, conversation.options, conversation.untrainable)


def is_reply(message: Message) -> bool:
    return message["role"] == "assistant" and message.get("weight") != 0


def is_prompt(text: str) -> bool:
    """Whether it is a conversation that has no reply yet."""
    return isinstance(text, Conversation) and all(each["role"] != "assistant" for each in text.messages)


def passages(texts: Sequence[str], *, replies_only: bool) -> Iterator[str]:
    """Each document, and each message by itself, so that no phrase joins two."""
    for text in texts:
        if not isinstance(text, Conversation):
            yield text
            continue
        messages = filter(is_reply, text.messages) if replies_only else text.messages
        said = (message.get(key) for message in messages for key in ("reasoning_content", "content"))
        for number, content in enumerate(filter(None, said)):
            yield _encodable(Continuation(content) if number else content)


def _encodable(text: str) -> str:
    return Continuation(encodable(text)) if isinstance(text, Continuation) else encodable(text)


def spread(texts: Sequence[str], characters: int, *, replies_only: bool) -> list[str]:
    """About that many characters in short passages, from all over `texts`."""
    cut = [block for text in passages(texts, replies_only=replies_only) for block in blocks(text, _PASSAGE)]
    return beginning(cut[:: max(1, sum(map(len, cut)) // characters)], characters)
