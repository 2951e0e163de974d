"""The text that an extension learns from: documents, and conversations with their messages kept apart."""

from collections.abc import Iterable, Iterator, Sequence

from ion_engine.corpus import Continuation, Conversation, Corpus
from ion_engine.corpus.conversations import Message
from ion_engine.corpus.sampling import even_sample
from ion_engine.families.fast import encodable
from ion_engine.runtime.events import Counted, Job
from ion_engine.runtime.text import byte_size

MAX_CHARACTERS = 60_000_000
_BLOCK = 2**16


def sampled(texts: Iterable[str], job: Job) -> list[str]:
    """All of `texts`, or an even sample of about `MAX_CHARACTERS`. Conversations stay whole."""
    sample, read = even_sample(texts, MAX_CHARACTERS, _BLOCK, job)
    if isinstance(texts, Corpus) and not read.documents:
        raise texts.empty_error()
    words = sum(len(text.split()) for text in sample)
    job.emit(Counted(read.documents, read.bytes, byte_size(sample), words, 0, 0))
    return sample


def is_reply(message: Message) -> bool:
    return message["role"] == "assistant" and message.get("weight") != 0


def is_prompt(text: str) -> bool:
    """Whether it is a conversation that has no reply yet."""
    return isinstance(text, Conversation) and all(each["role"] != "assistant" for each in text.messages)


def passages(texts: Sequence[str], *, replies_only: bool) -> Iterator[str]:
    """Each document, and each message by itself, so that no phrase joins two."""
    for text in texts:
        if not isinstance(text, Conversation):
            yield _encodable(text)
            continue
        messages = filter(is_reply, text.messages) if replies_only else text.messages
        said = (message.get(key) for message in messages for key in ("reasoning_content", "content"))
        for number, content in enumerate(filter(None, said)):
            yield _encodable(Continuation(content) if number else content)


def _encodable(text: str) -> str:
    return Continuation(encodable(text)) if isinstance(text, Continuation) else encodable(text)
