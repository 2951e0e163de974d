"""What a file says about how its tokens match text."""

from dataclasses import dataclass
from typing import ClassVar

from ion_engine.interface.roles import TokenClass
from ion_engine.runtime.text import to_bytes


@dataclass(frozen=True)
class Rules:
    """A subclass is a format version. Its fields are the file's `rules`, each a bool or a `Literal`."""

    VERSION: ClassVar[str]
    MAX_TOKEN_BYTES: ClassVar[int]
    LETTER_BYTES: ClassVar[frozenset[int]]  # those that start a letter
    IMPLICIT_SPACE: ClassVar[bool] = False  # whether tokens spell spaces that the text does not have
    IS_BUILT: ClassVar[bool] = True  # whether a build writes such files, and so can add to one

    @property
    def lossless(self) -> bool:
        return True

    @property
    def alphabet(self) -> list[bytes]:
        """The tokens that every vocabulary must have."""
        return [bytes([byte]) for byte in range(256)]

    def prepare(self, text: str) -> str:
        """`text` without what a lossy tokenizer drops."""
        return text

    def matched(self, text: str) -> bytes:
        """What the tokens of `text` spell, joined."""
        return to_bytes(text)

    def shown(self, text: str) -> str:
        """A token as it would stand at the start of a text."""
        return text.removeprefix(" ")

    def is_bounded(self, piece: bytes) -> bool:
        """Whether `piece` does not match where a letter comes next."""
        return False

    def units(self, piece: bytes) -> list[bytes]:
        """The parts of a token that the format matches one by one."""
        return [piece]

    def token_class(self, piece: bytes, estimate: TokenClass) -> TokenClass:
        """The class nearest to `estimate` that the format allows for `piece`."""
        return estimate

    def fault(self, piece: bytes, token_class: str) -> str | None:
        """Why no build could have made this token, if that would make encoders or exports disagree."""
        return None
