"""Keeping phrases from joining a message to the text that a chat template writes around it."""

import re
from contextlib import suppress
from typing import NamedTuple

from ion_engine.interface import chat
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError

_SAID = "Something said"
_TURNS = ("user", "assistant", "user")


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
    frames = Frames(set(), set())
    added = "|".join(map(re.escape, tokenizer.special_tokens)) or "(?!)"
    for roles in (_TURNS, ("system", *_TURNS)) if tokenizer.chat_template else ():
        with suppress(IonError):  # some templates refuse a system turn
            text = chat.render(
                tokenizer.chat_template or "",
                [{"role": role, "content": _SAID} for role in roles],
                add_generation_prompt=True,
                special_tokens_map=tokenizer.special_tokens_map,
            ).text
            between = [re.split(added, each) for each in text.split(_SAID)]
            frames.headers.update(stretches[-1] for stretches in between)
            frames.trailers.update(stretches[0] for stretches in between[1:])
    return frames
