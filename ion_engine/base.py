"""The protocol that ion's tokenizer, the trainable families and published tokenizers share."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from ion_engine.errors import IonError

if TYPE_CHECKING:
    import numpy as np

TokenClass = Literal["special", "phrase", "word", "fallback"]


class Token(NamedTuple):
    """A token in a text. `text[start:end]` is what it covers; parts of one character share its span."""

    id: int
    token: str
    start: int
    end: int
    token_class: TokenClass


class Step(NamedTuple):
    """One step of a reference encoder: the text's pieces after it, the one that it made, and why."""

    pieces: tuple[str, ...]
    focus: int | None
    explanation: str


class BaseTokenizer(ABC):
    """A subclass supplies the abstract methods; everything else is written in terms of them."""

    name: str = "tokenizer"

    @property
    @abstractmethod
    def vocab_size(self) -> int: ...

    @property
    @abstractmethod
    def special_tokens(self) -> dict[str, int]:
        """Each special token and its id."""

    @abstractmethod
    def get_vocab(self) -> dict[str, int]: ...

    @abstractmethod
    def token_to_id(self, token: str) -> int | None: ...

    @abstractmethod
    def id_to_token(self, id: int) -> str: ...

    @abstractmethod
    def token_class(self, id: int) -> TokenClass: ...

    @abstractmethod
    def tokens(self, text: str) -> list[Token]:
        """The tokens of `encode(text)`, with their character offsets."""

    @abstractmethod
    def save(self, path: str | os.PathLike[str]) -> None: ...

    @abstractmethod
    def _encode(self, text: str) -> list[int]:
        """The ids of ordinary text: a spelled special token is not one."""

    @abstractmethod
    def _decode(self, ids: list[int]) -> str:
        """The text of ids that are all in range."""

    def steps(self, text: str) -> Iterator[Step]:
        """How the reference encoder splits `text`, a step at a time."""
        raise IonError(f"{self.name} has no step-by-step encoder.")

    def encode(self, text: str, *, allow_special: bool = False) -> list[int]:
        """The ids of `text`. With `allow_special`, text that spells a special token becomes that token."""
        if not allow_special or not self.special_tokens:
            return self._encode(text)
        ids: list[int] = []
        for index, part in enumerate(self._special_pattern.split(text)):
            ids += [self.special_tokens[part]] if index % 2 else self._encode(part)
        return ids

    def encode_batch(self, texts: Iterable[str], threads: int | None = None) -> list[np.ndarray]:
        """A NumPy array of ids for each text, on `threads` cores: all of them by default."""
        import numpy as np

        return [np.array(self._encode(text), dtype=np.int32) for text in texts]

    def decode(self, ids: Sequence[int] | np.ndarray, skip_special_tokens: bool = False) -> str:
        values: list[int] = ids.tolist() if hasattr(ids, "tolist") else list(ids)
        if values:
            self._check_id(min(values))
            self._check_id(max(values))
        if skip_special_tokens:
            special = set(self.special_tokens.values())
            values = [id for id in values if id not in special]
        return self._decode(values)

    def _check_id(self, id: int) -> None:
        if not 0 <= id < self.vocab_size:
            raise IonError(f"Id {id} is out of range: this tokenizer has ids 0 to {self.vocab_size - 1}.")

    @cached_property
    def _special_pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self.special_tokens, key=len, reverse=True)
        return re.compile("(" + "|".join(map(re.escape, longest_first)) + ")")
