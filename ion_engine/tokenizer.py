"""ion's tokenizer: a vocabulary and the encoders over it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ion_engine.base import BaseTokenizer, Step, Token, TokenClass
from ion_engine.encoder.basic import BasicEncoder
from ion_engine.encoder.reference import ReferenceEncoder
from ion_engine.encoder.steps import explain
from ion_engine.errors import IonError
from ion_engine.files import StrPath, atomic_write
from ion_engine.units.offsets import spans
from ion_engine.units.rule import to_text, unmark
from ion_engine.vocabulary import file
from ion_engine.vocabulary.table import Vocabulary

if TYPE_CHECKING:
    import numpy as np

    from ion_engine.encoder.decoding import FastDecoder
    from ion_engine.encoder.fast import FastEncoder

# Plain Python serves this many characters or ids before Numba is loaded, so a short job starts at once.
WARM_UP = 100_000
_SHORT_ROW = 100  # ids; plain Python decodes fewer before the kernel's arrays are made


class Tokenizer(BaseTokenizer):
    """A phrase-first tokenizer, made by `build` or loaded by `from_file`.

    >>> tokenizer = Tokenizer.from_file("tokenizer.json")
    >>> tokenizer.decode(tokenizer.encode("as soon as we can"))
    'as soon as we can'
    """

    name = "ion"

    def __init__(self, vocabulary: Vocabulary) -> None:
        if not isinstance(vocabulary, Vocabulary):
            raise TypeError("A Tokenizer comes from build(texts) or Tokenizer.from_file(path).")
        self.vocabulary = vocabulary
        self._served = 0

    @staticmethod
    def from_file(path: StrPath) -> Tokenizer:
        try:
            data = Path(path).read_bytes()
        except OSError as error:
            raise IonError(f"Cannot read the tokenizer {os.fspath(path)}: {error.strerror}.") from error
        return _parse(data, os.fspath(path))

    @staticmethod
    def from_bytes(data: bytes) -> Tokenizer:
        return _parse(data, "The tokenizer")

    def to_bytes(self) -> bytes:
        return file.dumps(self.vocabulary)

    def save(self, path: StrPath) -> None:
        with atomic_write(path) as output:
            output.write(self.to_bytes())

    def save_pretrained(self, directory: StrPath) -> None:
        """Write a folder that both `from_pretrained` and stock `transformers` load."""
        from ion_engine.export import export

        export(self, directory)

    def truncated(self, size: int) -> Tokenizer:
        """The first `size` tokens. Ids are in order of worth, so this is close to a build at that size."""
        if size < self.vocabulary.fixed:
            raise IonError(f"This tokenizer cannot be cut below {self.vocabulary.fixed} tokens.")
        return type(self)(self.vocabulary.prefix(size))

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

    def tokens(self, text: str) -> list[Token]:
        names, classes = self.vocabulary.names, self.vocabulary.classes
        return [Token(id, names[id], start, end, classes[id]) for id, start, end in self._located(text)]

    def steps(self, text: str) -> Iterator[Step]:
        return explain(text, self.tokens(text))

    def encode_batch(self, texts: Iterable[str], threads: int | None = None) -> list[np.ndarray]:
        if isinstance(texts, str):
            raise TypeError("encode_batch takes several texts; for one, use encode.")
        texts = list(texts)
        if self._served <= WARM_UP and self._served + sum(map(len, texts)) <= WARM_UP:
            return super().encode_batch(texts)
        self._served = WARM_UP + 1
        return self._fast.encode_batch(texts, threads)

    def decode(self, ids: int | Iterable[int], skip_special_tokens: bool = False) -> str:
        # Not in `_decode`: the checks that come before it take longer than the kernel.
        row = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(row, list) and len(row) > _SHORT_ROW:
            self._served += len(row)
            if self._served > WARM_UP and (text := self._fast_decoder.decode(row)) is not None:
                return text
        return super().decode(row, skip_special_tokens)

    def _encode(self, text: str) -> list[int]:
        self._served += len(text)
        return (self._fast if self._served > WARM_UP else self._reference).encode(text)

    def _located(self, text: str) -> Iterator[tuple[int, int, int]]:
        # Offsets cost more than plain encoding does, so the kernels would gain little here.
        ids = self._reference.encode(text)
        found = spans(text, self.vocabulary.rules, (self.vocabulary.pieces[id] for id in ids))
        return ((id, *span) for id, span in zip(ids, found, strict=True))

    def _decode(self, ids: list[int]) -> str:
        """Each stretch between special tokens is a text of its own, as it was when it was encoded."""
        names, pieces = self.vocabulary.names, self.vocabulary.pieces
        specials = set(self.vocabulary.specials.values())
        stretches: Iterable[tuple[bool, Iterable[int]]]
        stretches = [(False, ids)] if specials.isdisjoint(ids) else groupby(ids, specials.__contains__)
        return "".join(
            "".join(names[id] for id in run)
            if special
            else unmark(to_text(b"".join([pieces[id] for id in run])))
            for special, run in stretches
        )

    @cached_property
    def _reference(self) -> ReferenceEncoder:
        return ReferenceEncoder(self.vocabulary)

    @cached_property
    def _fast(self) -> FastEncoder:
        from ion_engine.encoder.fast import FastEncoder

        return FastEncoder(self._reference, self.vocab_size)

    @cached_property
    def _fast_decoder(self) -> FastDecoder:
        from ion_engine.encoder.decoding import FastDecoder

        return FastDecoder(self.vocabulary.pieces)

    def __getstate__(self) -> dict[str, Any]:
        """Without what past calls left behind, so that equal tokenizers have equal pickles and hashes."""
        return super().__getstate__() | {"vocabulary": self.vocabulary.prefix(self.vocab_size), "_served": 0}


class BasicTokenizer(Tokenizer):
    """A classic tokenizer from a file with only the four basic keys. Its ids are the file's."""

    def to_bytes(self) -> bytes:
        return file.dumps(self.vocabulary, basic=True)

    def save_pretrained(self, directory: StrPath) -> None:
        BaseTokenizer.save_pretrained(self, directory)

    def encode_batch(self, texts: Iterable[str], threads: int | None = None) -> list[np.ndarray]:
        return BaseTokenizer.encode_batch(self, texts)

    def decode(self, ids: int | Iterable[int], skip_special_tokens: bool = False) -> str:
        return BaseTokenizer.decode(self, ids, skip_special_tokens)

    def _encode(self, text: str) -> list[int]:
        return [id for id, _, _ in self._basic.match(self.vocabulary.rules.prepare(text))]

    def _located(self, text: str) -> Iterator[tuple[int, int, int]]:
        origins = self.vocabulary.rules.origins(text)
        for id, start, end in self._basic.match(self.vocabulary.rules.prepare(text)):
            yield id, origins[start], origins[end - 1] + 1

    def _decode(self, ids: list[int]) -> str:
        return self._basic.decode(ids)

    @cached_property
    def _basic(self) -> BasicEncoder:
        return BasicEncoder(self.vocabulary)


def _parse(data: bytes, source: str) -> Tokenizer:
    vocabulary, basic = file.loads(data, source)
    return BasicTokenizer(vocabulary) if basic else Tokenizer(vocabulary)
