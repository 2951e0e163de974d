"""Keeping tokens from spanning a chat header and the reply after it.

A prompt ends with the header. If a token could span both, the prompt would get other ids than the same text
had in training, where the reply followed.
"""

from typing import Any, NamedTuple

from ion_engine.interface import chat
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
        options: dict[str, Any] = {"special_tokens_map": ROLES, "special_tokens": specials}
        header = chat.generation_header(template, **options)
        prompt = chat.generation_prompt(template, **options).text
        text, after_special = to_bytes(header), prompt.removesuffix(header).endswith(specials)
        usable = 0 < len(text) <= MAX_PIECE and not rules.is_bounded(text) and not rules.fault(text, "phrase")
        return cls(text, after_special and usable)

    def is_crossed_by(self, piece: bytes) -> bool:
        start = piece[:-1]
        if self.is_token:
            return start.startswith(self.text)
        endings = tuple(self.text[at:] for at in range(len(self.text)))
        return bool(self.text) and (self.text in start or start.startswith(endings))
