"""Keeping tokens from spanning a chat header and the reply after it.

A prompt ends with the header. If a token could span both, the prompt would get other ids than the same text
had in training, where the reply followed.
"""

from typing import NamedTuple

from ion_engine.interface.chat import ChatTemplate
from ion_engine.interface.probing import generation_header
from ion_engine.runtime.text import to_bytes
from ion_engine.tokenizer.formats.v2.rule import Rules

MAX_PIECE = 255  # bytes, the longest token that selection can keep
ROLES = {f"{role}_token": f"<{role}>" for role in ("pad", "unk", "bos", "eos")}


class Header(NamedTuple):
    """The text that ends a generation prompt, such as `assistant\\n`.

    If a special token comes just before the header, a token always starts where the header does. Then the
    header becomes a token (`is_token`), and only tokens that start with all of it are forbidden. Otherwise a
    token might start before or inside the header, so any that could run past its end is forbidden.
    """

    text: bytes
    is_token: bool

    @classmethod
    def of(cls, template: str, specials: tuple[str, ...], rules: Rules) -> "Header":
        header, after_special = generation_header(ChatTemplate(template, ROLES, specials))
        text = to_bytes(header)
        usable = 0 < len(text) <= MAX_PIECE and not rules.is_bounded(text) and not rules.fault(text, "phrase")
        return cls(text, after_special and usable)

    def is_crossed_by(self, piece: bytes) -> bool:
        start = piece[:-1]
        if self.is_token:
            return start.startswith(self.text)
        endings = tuple(self.text[at:] for at in range(len(self.text)))
        return bool(self.text) and (self.text in start or start.startswith(endings))
