"""Which strings a build must, may and may not make tokens."""

import string
from collections.abc import Sequence

from ion_engine.building.chat_header import Header
from ion_engine.building.exclusions import Exclusion
from ion_engine.runtime.text import to_bytes, to_text
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.formats.v2 import rule as v2
from ion_engine.tokenizer.formats.vocabulary import Entry


class TokenPolicy:
    """The limits of a format's `rules`, of a chat template's header, and of the user's `excluded` strings."""

    def __init__(
        self, rules: Rules, specials: tuple[str, ...], chat_template: str | None, excluded: Sequence[str]
    ) -> None:
        self.rules, self._specials = rules, set(map(to_bytes, specials))
        self.exclusion = Exclusion(excluded) if excluded else None
        self.header = Header(b"", is_token=False)
        if chat_template and isinstance(rules, v2.Rules):
            self.header = Header.of(chat_template, specials, rules)

    @property
    def alphabet(self) -> list[Entry]:
        """The ordinary tokens that a vocabulary starts with, and never drops."""
        entries: list[Entry] = [(piece, "fallback") for piece in self.rules.alphabet]
        if self.header.is_token and len(self.header.text) > 1:
            entries.insert(0, (self.header.text, "phrase"))
        return entries

    @property
    def harmless_bytes(self) -> set[int]:
        """Format 2.0 allows any short piece that has only these bytes and does not end in a space."""
        if self.exclusion:
            return set()
        return set(f"{string.ascii_letters} ,".encode()) - set(self.header.text[-1:])

    def excludes(self, piece: bytes) -> bool:
        return self.exclusion is not None and self.exclusion.occurs_in(self.rules.shown(to_text(piece)))

    def allows(self, piece: bytes) -> bool:
        if self.excludes(piece):
            return False
        if not isinstance(self.rules, v2.Rules):
            # `<EOS>` in lower case spells `<eos>`, and other libraries would confuse the two.
            return piece not in self._specials
        is_valid = len(piece) <= self.rules.MAX_TOKEN_BYTES and not self.rules.fault(piece, "word")
        return is_valid and not self.header.is_crossed_by(piece)
