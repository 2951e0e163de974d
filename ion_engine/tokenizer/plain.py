"""ion's tokenizer in plain Python: a vocabulary, and the codec of its format."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ion_engine.interface import pretrained
from ion_engine.interface.base import BaseTokenizer, Located, Step, TokenClass
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import StrPath, write_atomically
from ion_engine.tokenizer.changes import remove_stale_changes
from ion_engine.tokenizer.formats import file
from ion_engine.tokenizer.formats.codec import Codec, Prompt
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

if TYPE_CHECKING:
    from typing_extensions import Self


class PlainTokenizer(BaseTokenizer):
    """All of `Tokenizer` but its kernels and its folders, so it never loads Numba."""

    name = "ion"

    def __init__(self, vocabulary: Vocabulary) -> None:
        if not isinstance(vocabulary, Vocabulary):
            raise TypeError("A Tokenizer comes from build(texts) or Tokenizer.from_file(path).")
        self.vocabulary = vocabulary

    @classmethod
    def from_file(cls, path: StrPath) -> Self:
        try:
            data = Path(path).read_bytes()
        except OSError as error:
            raise IonError(f"Cannot read the tokenizer {os.fspath(path)}: {error.strerror}.") from error
        return cls.from_bytes(data, os.fspath(path))

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "The tokenizer") -> Self:
        """`source` is what an error calls the data."""
        vocabulary, preferences = file.loads(data, source)
        tokenizer = cls(vocabulary)
        pretrained.configure(tokenizer, preferences)
        return tokenizer

    def to_bytes(self) -> bytes:
        return file.dumps(self.vocabulary)

    def save(self, path: StrPath) -> None:
        """Write `to_bytes()`, and with it any preference that was changed, such as `padding_side`."""
        plain = type(self)(self.vocabulary)
        chosen = {name: getattr(self, name) for name in pretrained.PREFERENCES}
        changed = {name: value for name, value in chosen.items() if value != getattr(plain, name)}
        write_atomically(path, file.dumps(self.vocabulary, changed))
        remove_stale_changes(path, self.vocabulary.names)

    def truncated(self, size: int) -> Self:
        """The first `size` tokens. Ids are in order of worth, so this is close to a build at that size."""
        if size < self.vocabulary.fixed:
            raise IonError(f"This tokenizer cannot be cut below {self.vocabulary.fixed} tokens.")
        return self.with_vocabulary(self.vocabulary.prefix(size))

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        """A tokenizer with this one's preferences, such as `padding_side`."""
        other = type(self)(vocabulary)
        pretrained.copy_preferences(self, other)
        return other

    @property
    def chat_template(self) -> str | None:
        return self.vocabulary.chat_template

    @chat_template.setter
    def chat_template(self, template: str | None) -> None:
        self.vocabulary = replace(self.vocabulary, chat_template=template)

    @property
    def lossless(self) -> bool:
        return self.vocabulary.rules.lossless

    @property
    def vocab_size(self) -> int:
        return len(self.vocabulary)

    @property
    def special_tokens(self) -> dict[str, int]:
        return dict(self.vocabulary.specials)

    def get_vocab(self) -> dict[str, int]:
        return dict(self.vocabulary.ids)

    def token_to_id(self, token: str) -> int | None:
        return self.vocabulary.ids.get(token)

    def id_to_token(self, id: int) -> str:
        self._check_id(id)
        return self.vocabulary.names[id]

    def token_class(self, id: int) -> TokenClass:
        self._check_id(id)
        return self.vocabulary.classes[id]

    def spelled(self, id: int) -> bytes:
        return self.vocabulary.pieces[id]

    def _names_and_classes(self, ids: list[int]) -> tuple[Any, Any]:
        return self.vocabulary.names, self.vocabulary.classes

    def with_special_tokens(self, tokens: Iterable[str]) -> Self:
        """A copy in which reserved ids are named `tokens`, in order. No id moves."""
        names = [tokens] if isinstance(tokens, str) else list(tokens)
        return self.with_vocabulary(self.vocabulary.with_names(names))

    def token_bytes(self, id: int) -> bytes:
        """The bytes that a token stands for. In format 1.0, some of its spaces may be implicit ones."""
        self._check_id(id)
        return self.vocabulary.pieces[id] or self.vocabulary.names[id].encode()

    def steps(self, text: str) -> Iterator[Step]:
        return self.codec.steps(text)

    def split_prompt(self, text: str, allow_special: bool) -> Prompt:
        last = self._stretches(text)[-1][0] if allow_special else text
        prompt = self.codec.split_prompt(last)
        return replace(prompt, ids=self.encode(text.removesuffix(last), allow_special=True) + prompt.ids)

    def _encode(self, text: str) -> list[int]:
        return self.codec.encode(text)

    def _decode(self, ids: list[int]) -> str:
        return self.codec.decode(ids)

    def _located(self, text: str) -> Located:
        ids = self._encode(text)
        return ids, *self.codec.offsets(text, ids)

    @cached_property
    def codec(self) -> Codec:
        return file.codec_for(self.vocabulary.rules)(self.vocabulary)
