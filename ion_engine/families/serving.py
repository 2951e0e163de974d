"""Serving and scoring without torch: texts that end inside a token, and decoding one id at a time."""

import codecs
from functools import lru_cache
from typing import Any

from ion_engine.families.fast import PublishedTokenizer
from ion_engine.families.loading.exports import recover
from ion_engine.interface import pretrained
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.formats.codec import Prompt


def opened(tokenizer: Any) -> Any:
    """Any tokenizer that ion or `transformers` loaded, as one of ion's classes that has a `codec`."""
    if hasattr(tokenizer, "backend_tokenizer"):
        tokenizer = _converted(tokenizer, len(tokenizer))
    if not hasattr(tokenizer, "codec"):
        raise IonError(f"This needs an ion or a byte-level BPE tokenizer, not a {type(tokenizer).__name__}.")
    return tokenizer


@lru_cache(4)  # it takes about a second; `size` is in the key because of `add_tokens`
def _converted(tokenizer: Any, size: int) -> BaseTokenizer:
    exported = PublishedTokenizer(tokenizer.backend_tokenizer.to_str().encode(), tokenizer.name_or_path)
    exported.published_config = tokenizer.init_kwargs  # which marks a write-only extension
    loaded = recover(exported, tokenizer.init_kwargs.get("ion", {}))
    pretrained.configure(loaded, tokenizer.special_tokens_map)
    if isinstance(tokenizer.chat_template, str):
        loaded.chat_template = tokenizer.chat_template
    return loaded


def split_prompt(tokenizer: Any, text: str, *, allow_special: bool = False) -> Prompt:
    """Split `text` into the ids that no continuation can change and the text left over.

    With `allow_special`, text that spells a special token becomes that token.

    >>> prompt = split_prompt(tokenizer, "We walk as soon")
    >>> tokenizer.decode(prompt.ids) + prompt.rest, prompt.rest.endswith(" as soon")
    ('We walk as soon', True)
    """
    if not isinstance(text, str):
        raise TypeError("split_prompt takes a tokenizer and then a str.")
    return opened(tokenizer).split_prompt(text, allow_special)


def split_continuation(
    tokenizer: BaseTokenizer, context: str, continuation: str, *, allow_special: bool = False
) -> tuple[list[int], list[int]]:
    """Two lists that join to the ids of `context + continuation`: those to give, and those to score.

    The first is as long as can be without passing the end of `context`. The second is never empty.
    If ` of the` is a token, `one of` and ` the` give the ids of `one`, and the id of ` of the`.
    """
    ids, spans = tokenizer._ids_and_spans(context + continuation, allow_special)
    if not ids:
        raise IonError("There is nothing to score: the context and the continuation give no tokens.")
    cut = next((at for at, (_, end) in enumerate(spans) if end > len(context)), len(ids) - 1)
    return ids[:cut], ids[cut:]


class StreamDecoder:
    """Text as ids arrive. What `step` and `finish` return, joined, is `tokenizer.decode(ids)`.

    It holds back only the bytes of an unfinished character, and one space that may turn out to be an
    implicit boundary. Use one decoder for each stream.

    >>> decoder = StreamDecoder(tokenizer)
    >>> "".join(map(decoder.step, tokenizer.encode("a 🦊"))) + decoder.finish()
    'a 🦊'
    """

    def __init__(self, tokenizer: Any, *, skip_special_tokens: bool = False) -> None:
        self._tokenizer = opened(tokenizer)
        self._codec = self._tokenizer.codec
        self._pieces, self._skip_special = self._codec.vocabulary.pieces, skip_special_tokens
        self._characters = codecs.getincrementaldecoder("utf-8")(self._codec.errors)
        self._held = ""
        self._previous: list[int] = []

    def step(self, id: int) -> str:
        """The text that `id` settles, which may be none."""
        self._tokenizer._check_id(id := int(id))
        if self._pieces[id]:
            return self._settle(self._spelled([id]))
        return "" if self._skip_special else self._settle(b"", last=True) + self._spelled([id]).decode()

    def _steps(self, ids: list[int]) -> str:
        """`step` for many ids at once."""
        if ids and min(ids) >= 0 and max(ids) < len(self._pieces) and all(map(self._pieces.__getitem__, ids)):
            return self._settle(self._spelled(ids))
        return "".join(map(self.step, ids))

    def _spelled(self, ids: list[int]) -> bytes:
        previous, self._previous = self._previous, ids[-1:]
        return self._codec.spelled(ids, previous)

    def _settle(self, data: bytes, last: bool = False) -> str:
        text, held = self._codec.stream(self._held, self._characters.decode(data, last), last=last)
        self._held = "" if last else held
        return text

    def finish(self) -> str:
        """Whatever was held back. The decoder is then ready for a new stream."""
        self._previous = []
        return self._settle(b"", last=True)
