"""Which strings a build must, may and may not make tokens."""

import string
from collections.abc import Sequence

from ion_engine.building.exclusions import Exclusion
from ion_engine.interface.chat import ChatTemplate
from ion_engine.interface.probing import generation_header
from ion_engine.runtime.text import to_bytes, to_text
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.formats.vocabulary import Entry

MAX_PIECE = 255  # bytes, the longest token that selection can keep
ROLES = {f"{role}_token": f"<{role}>" for role in ("pad", "unk", "bos", "eos")}


class TokenPolicy:
    """The limits of a format's `rules`, of a chat template's header, and of the user's `excluded` strings.

    The header is the text that ends a prompt, such as `assistant\\n`. If a token could span it and the reply,
    the prompt would get other ids than the same text had in training. If a special token comes just before
    the header, the header becomes a token, and only tokens that start with all of it are forbidden. Otherwise
    a token might start before or inside the header, so any that could run past its end is forbidden.
    """

    def __init__(
        self, rules: Rules, specials: tuple[str, ...], chat_template: str | None, excluded: Sequence[str]
    ) -> None:
        self.rules, self._specials = rules, set(map(to_bytes, specials))
        self.exclusion = Exclusion(excluded) if excluded else None
        self._header, self._header_is_token = b"", False
        if chat_template and not rules.IMPLICIT_SPACE:
            text, after_special = generation_header(ChatTemplate(chat_template, ROLES, specials))
            self._header = header = to_bytes(text)
            usable = 0 < len(header) <= MAX_PIECE and not rules.is_bounded(header)
            self._header_is_token = after_special and usable and not rules.fault(header, "phrase")
        self._endings = tuple(self._header[at:] for at in range(len(self._header)))

    @property
    def alphabet(self) -> list[Entry]:
        """The ordinary tokens that a vocabulary starts with, and never drops."""
        entries: list[Entry] = [(piece, "fallback") for piece in self.rules.alphabet]
        if self._header_is_token and len(self._header) > 1:
            entries.insert(0, (self._header, "phrase"))
        return entries

    @property
    def harmless_bytes(self) -> set[int]:
        """Format 2.0 allows any short piece that has only these bytes and does not end in a space."""
        if self.exclusion:
            return set()
        return set(f"{string.ascii_letters} ,".encode()) - set(self._header[-1:])

    def excludes(self, piece: bytes) -> bool:
        return self.exclusion is not None and self.exclusion.occurs_in(self.rules.shown(to_text(piece)))

    def allows(self, piece: bytes) -> bool:
        if self.excludes(piece):
            return False
        if self.rules.IMPLICIT_SPACE:
            # `<EOS>` in lower case spells `<eos>`, and other libraries would confuse the two.
            return piece not in self._specials
        is_valid = len(piece) <= self.rules.MAX_TOKEN_BYTES and not self.rules.fault(piece, "word")
        return is_valid and not self._spans_header(piece[:-1])

    def _spans_header(self, start: bytes) -> bool:
        """Whether a token that goes on after `start` could span the header and the reply."""
        if self._header_is_token:
            return start.startswith(self._header)
        return bool(self._header) and (self._header in start or start.startswith(self._endings))
