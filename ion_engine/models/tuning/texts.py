"""Prompts, replies and short passages, made from a corpus's documents and conversations."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile

from ion_engine.building.extending.texts import is_reply, passages
from ion_engine.corpus import Continuation, Conversation
from ion_engine.corpus.conversations import Message
from ion_engine.corpus.split import blocks
from ion_engine.runtime.text import beginning

UNFINISHED = "unfinished"  # a key of a reply that was cut off, and so does not end with an end token
_PASSAGE = 1500


def as_conversation(text: str) -> Conversation:
    """A plain text is what a user says."""
    return text if isinstance(text, Conversation) else Conversation([{"role": "user", "content": text}])


def with_messages(conversation: Conversation, messages: list[Message]) -> Conversation:
    return Conversation(messages, conversation.tools, conversation.options, conversation.untrainable)


def with_reply(prompt: str, content: str, *, finished: bool) -> Conversation:
    """`prompt` is a conversation so far, or what a user says."""
    asked = as_conversation(prompt)
    reply = {"role": "assistant", "content": content, UNFINISHED: not finished}
    return with_messages(asked, [*asked.messages, reply])


def replies_in(text: str) -> list[int]:
    """The numbers of the messages that reply to something. A plain text has none."""
    return [at for at, message in enumerate(getattr(text, "messages", ())) if at and is_reply(message)]


def is_mostly_replies(texts: Sequence[str]) -> bool:
    return 2 * sum(1 for text in texts if replies_in(text)) > len(texts)


def spread(texts: Sequence[str], characters: int, *, replies_only: bool = False) -> list[str]:
    """About that many characters in short passages, from all over `texts`."""
    cut = [block for text in passages(texts, replies_only=replies_only) for block in blocks(text, _PASSAGE)]
    return beginning(cut[:: max(1, sum(map(len, cut)) // characters)], characters)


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
