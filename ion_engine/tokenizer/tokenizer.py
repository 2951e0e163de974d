"""ion's tokenizer, which takes its kernels once there is enough text."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ion_engine import _unpickle
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import CompileError
from ion_engine.runtime.files import StrPath
from ion_engine.tokenizer.plain import PlainTokenizer

if TYPE_CHECKING:
    import numpy as np

# Loading Numba is slow, so the first this many characters or ids are handled in plain Python.
WARM_UP = 100_000
_NOT_PICKLED = ("vocabulary", "_served")
_SHORT_ROW = 100  # fewer ids than this decode in plain Python faster than the kernel can be set up


class Tokenizer(PlainTokenizer):
    """A phrase-first tokenizer, made by `build` or loaded by `from_file`.

    >>> tokenizer.decode(tokenizer.encode("as soon as we can"))
    'as soon as we can'
    """

    _served = 0
    _warm_up: float = WARM_UP  # tests set it, to choose the encoder

    def __reduce__(self) -> tuple[Any, ...]:
        """The file's bytes and the preferences, so that equal tokenizers have equal pickles and hashes."""
        state = {name: value for name, value in self.__getstate__().items() if name not in _NOT_PICKLED}
        return _unpickle, (self.to_bytes(),), state

    @classmethod
    def _loads(cls, tokenizer: BaseTokenizer) -> bool:
        """Also accepts an ion export that was changed, as by `add_tokens`."""
        return super()._loads(tokenizer) or "ion" in tokenizer.published_config

    def save_pretrained(self, directory: StrPath, *, force: bool = False, **options: Any) -> None:
        """Write a folder that both `from_pretrained` and stock `transformers` load.

        The `options` are `allow_special` and `end_of_turn`, as for `ion_engine.export.export`.
        """
        from ion_engine.tokenizer.huggingface import Export

        Export(self, **options).save(directory, (), force)

    def write_pretrained(self, draft: Path, model_type: str | None = None) -> None:
        from ion_engine.tokenizer.huggingface import Export

        Export(self).write(draft, model_type)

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

    @cached_property
    def compiled_encoder(self) -> Any:
        """None if its format has no kernels, or they cannot be compiled."""
        self._served += WARM_UP + 1  # with Numba loaded, plain Python has nothing left to save
        return _tried(
            self.codec.compiled_encoder, lambda made: (made.encode("a"), made.encode_batch(["a"], 1))
        )

    @cached_property
    def _compiled_decoder(self) -> Any:
        return _tried(self.codec.compiled_decoder, lambda made: made.decode([self.vocabulary.fixed - 1]))


def _tried(make: Callable[[], Any], use: Callable[[Any], object]) -> Any:
    """Kernels compile on their first call. Making that call here keeps a failure out of later ones."""
    try:
        if made := make():
            use(made)
    except (CompileError, ImportError) as error:
        warnings.warn(f"Going on in plain Python, which is much slower. {error}", RuntimeWarning, 1)
        return None
    return made
