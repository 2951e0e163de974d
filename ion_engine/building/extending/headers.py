"""Keeping phrases from joining a message to the text that a chat template writes around it."""

from typing import NamedTuple

from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.chat import ChatTemplate
from ion_engine.interface.probing import headers_and_trailers


class Frames(NamedTuple):
    r"""The ordinary text before and after a message, as far as a special token: `assistant\n` in ChatML."""

    headers: set[str]
    trailers: set[str]

    def before(self, phrase: str) -> set[str]:
        r"""The texts after which `phrase` would run on from a header into a message.

        >>> Frames({"user\n"}, set()).before("\nThe")
        {'user'}
        """
        splits = ((header[:at], header[at:]) for header in self.headers for at in range(len(header)))
        return {start for start, rest in splits if phrase.startswith(rest) and phrase != rest}

    def after(self, phrase: str) -> set[str]:
        """The texts before which `phrase` would run on from a message into a trailer."""
        splits = ((each[:at], each[at:]) for each in self.trailers for at in range(1, len(each) + 1))
        return {rest for start, rest in splits if phrase.endswith(start) and phrase != start}


def frames_of(tokenizer: BaseTokenizer) -> Frames:
    if not tokenizer.chat_template:
        return Frames(set(), set())
    return Frames(*headers_and_trailers(ChatTemplate.of(tokenizer)))
