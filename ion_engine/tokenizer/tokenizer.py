"""ion's tokenizer: a vocabulary and the encoders over it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ion_engine import _unpickle
from ion_engine.interface import pretrained
from ion_engine.interface.base import BaseTokenizer, Located, Step, TokenClass
from ion_engine.runtime.errors import CompileError, IonError
from ion_engine.runtime.files import StrPath, write_atomically
from ion_engine.tokenizer.changes import remove_stale_changes
from ion_engine.tokenizer.formats import file
from ion_engine.tokenizer.formats.codec import Codec
from ion_engine.tokenizer.formats.v1 import basic
from ion_engine.tokenizer.formats.v1.steps import explain
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

if TYPE_CHECKING:
    import numpy as np
    from typing_extensions import Self

# Loading Numba is slow, so the first this many characters or ids are handled in plain Python.
WARM_UP = 100_000
_NOT_PICKLED = ("vocabulary", "_served")
_SHORT_ROW = 100  # fewer ids than this decode in plain Python faster than the kernel can be set up


class VocabularyTokenizer(BaseTokenizer):
    """What follows from an ion file's vocabulary alone."""

    name = "ion"

    def __init__(self, vocabulary: Vocabulary) -> None:
        if not isinstance(vocabulary, Vocabulary):
            raise TypeError("A Tokenizer comes from build(texts) or Tokenizer.from_file(path).")
        self.vocabulary = vocabulary

    @staticmethod
    def from_file(path: StrPath) -> Tokenizer:
        try:
            data = Path(path).read_bytes()
        except OSError as error:
            raise IonError(f"Cannot read the tokenizer {os.fspath(path)}: {error.strerror}.") from error
        return Tokenizer.from_bytes(data, os.fspath(path))

    @staticmethod
    def from_bytes(data: bytes, source: str = "The tokenizer") -> Tokenizer:
        """`source` is what an error calls the data."""
        vocabulary, preferences = file.loads(data, source)
        tokenizer: Any = (BasicTokenizer if vocabulary.rules == basic.RULES else Tokenizer)(vocabulary)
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

    def save_pretrained(
        self,
        directory: StrPath,
        *,
        allow_special: bool = True,
        end_of_turn: str | None = None,
        force: bool = False,
    ) -> None:
        """Write a folder that both `from_pretrained` and stock `transformers` load.

        The options are those of `ion_engine.export.export`.
        """
        from ion_engine.export import export

        export(self, directory, allow_special=allow_special, end_of_turn=end_of_turn, force=force)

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

    def __reduce__(self) -> tuple[Any, ...]:
        """The file's bytes and the preferences, so that equal tokenizers have equal pickles and hashes."""
        state = {name: value for name, value in self.__getstate__().items() if name not in _NOT_PICKLED}
        return _unpickle, (self.to_bytes(),), state


class Tokenizer(VocabularyTokenizer):
    """A phrase-first tokenizer, made by `build` or loaded by `from_file`.

    >>> tokenizer.decode(tokenizer.encode("as soon as we can"))
    'as soon as we can'
    """

    _served = 0
    _warm_up: float = WARM_UP  # tests set it, to choose the encoder

    @classmethod
    def _loads(cls, tokenizer: BaseTokenizer) -> bool:
        """Also accepts a `BasicTokenizer`, and an ion export that was changed, as by `add_tokens`."""
        return isinstance(tokenizer, VocabularyTokenizer) or "ion" in tokenizer.published_config

    def write_pretrained(self, draft: Path, model_type: str | None = None) -> None:
        from ion_engine.export.huggingface import write_files

        write_files(self, draft, model_type=model_type)

    def with_special_tokens(self, tokens: Iterable[str]) -> Tokenizer:
        """A copy in which reserved ids are named `tokens`, in order. No id moves."""
        names = [tokens] if isinstance(tokens, str) else list(tokens)
        return self.with_vocabulary(self.vocabulary.with_names(names))

    def token_bytes(self, id: int) -> bytes:
        """The bytes that a token stands for. In format 1.0, some of its spaces may be implicit ones."""
        self._check_id(id)
        return self.vocabulary.pieces[id] or self.vocabulary.names[id].encode()

    def steps(self, text: str) -> Iterator[Step]:
        return self.codec.steps(text, self.tokens(text))

    def encode(
        self, text: str, *, add_special_tokens: bool = False, allow_special: bool = False
    ) -> list[int]:
        # The usual case goes straight to the kernel: each call on the way adds a tenth to a sentence's time.
        if type(text) is str and self._served > self._warm_up and not (add_special_tokens or allow_special):
            return (self.compiled_encoder or self.codec).encode(text)
        return super().encode(text, add_special_tokens=add_special_tokens, allow_special=allow_special)

    def encode_batch(self, texts: Iterable[str], threads: int | None = None) -> list[np.ndarray]:
        if isinstance(texts, str):
            raise TypeError("encode_batch takes several texts; for one, use encode.")
        texts = [text if type(text) is str else str.__str__(text) for text in texts]  # as in `_encode`
        is_short = self._served <= self._warm_up and self._served + sum(map(len, texts)) <= self._warm_up
        if is_short or not self.compiled_encoder:
            return super().encode_batch(texts)
        return self.compiled_encoder.encode_batch(texts, threads)

    def decode(self, ids: int | Iterable[int], skip_special_tokens: bool = False) -> str:
        # Not in `_decode`: the checks that come before it take longer than the kernel.
        is_array = type(ids).__module__ == "numpy" and getattr(ids, "ndim", 0) == 1
        row: Any = ids.tolist() if hasattr(ids, "tolist") and not is_array else ids
        if (is_array or isinstance(row, list)) and len(row) > _SHORT_ROW:
            decoder = self._compiled_decoder if self._is_warm(len(row)) else None
            skipped = self.all_special_ids if skip_special_tokens else []
            if decoder and (text := decoder.decode(row, skipped)) is not None:
                return text
        return super().decode(row, skip_special_tokens)

    def _encode(self, text: str) -> list[int]:
        if type(text) is not str:
            text = str.__str__(text)  # encoders trust its length, which a subclass of `str` could misstate
        encoder = self.compiled_encoder if self._is_warm(len(text)) else None
        return (encoder or self.codec).encode(text)

    def _is_warm(self, more: int) -> bool:
        """Count `more` characters or ids, and say whether there have been enough to load the kernels."""
        self._served += more
        return self._served > self._warm_up

    def _located(self, text: str) -> Located:
        ids = self._encode(text)
        return ids, *self.codec.offsets(text, ids)

    def _decode(self, ids: list[int]) -> str:
        """Each stretch between special tokens is a text of its own, as it was when it was encoded."""
        names, specials = self.vocabulary.names, set(self.vocabulary.specials.values())
        if specials.isdisjoint(ids):
            return self.codec.decode(ids)
        return "".join(
            "".join(names[id] for id in run) if special else self.codec.decode(run)
            for special, run in groupby(ids, specials.__contains__)
        )

    @cached_property
    def codec(self) -> Codec:
        return file.codec_of(self.vocabulary)

    @cached_property
    def compiled_encoder(self) -> Any:
        """None if its kernels cannot be compiled."""
        self._served += WARM_UP + 1  # with Numba loaded, plain Python has nothing left to save
        return _tried(
            self.codec.compiled_encoder, lambda made: (made.encode("a"), made.encode_batch(["a"], 1))
        )

    @cached_property
    def _compiled_decoder(self) -> Any:
        return _tried(self.codec.compiled_decoder, lambda made: made.decode([self.vocabulary.fixed - 1]))


class BasicTokenizer(VocabularyTokenizer):
    """A classic tokenizer from a file with only the four basic keys. Its ids are the file's."""

    def steps(self, text: str) -> Iterator[Step]:
        prepared = basic.RULES.prepare(text)
        return explain(prepared, self.tokens(prepared), original=text)

    def _encode(self, text: str) -> list[int]:
        return [id for id, _, _ in self._basic.match(basic.RULES.prepare(text))]

    def _located(self, text: str) -> Located:
        origins, found = basic.RULES.origins(text), list(self._basic.match(basic.RULES.prepare(text)))
        starts, ends = [origins[at] for _, at, _ in found], [origins[at - 1] + 1 for _, _, at in found]
        return [id for id, _, _ in found], starts, ends

    def _decode(self, ids: list[int]) -> str:
        return self._basic.decode(ids)

    @cached_property
    def _basic(self) -> basic.BasicEncoder:
        return basic.BasicEncoder(self.vocabulary)


def _tried(make: Callable[[], Any], use: Callable[[Any], object]) -> Any:
    """Kernels compile on their first call. Making that call here keeps a failure out of later ones."""
    try:
        use(made := make())
    except (CompileError, ImportError) as error:
        warnings.warn(f"Going on in plain Python, which is much slower. {error}", RuntimeWarning, 1)
        return None
    return made
