"""Serving a model without torch: prompts that end inside a token, and decoding one id at a time."""

import codecs
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ion_engine.families.fast import FastTokenizer, PublishedTokenizer
from ion_engine.families.loading.exports import recover
from ion_engine.families.served_bpe import ServedBPE
from ion_engine.interface import pretrained
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.text import ERRORS
from ion_engine.tokenizer.formats.codec import Prompt
from ion_engine.tokenizer.tokenizer import BasicTokenizer, Tokenizer, VocabularyTokenizer


def opened(tokenizer: Any) -> Any:
    """Any tokenizer that ion or `transformers` loaded, as an ion tokenizer or a `ServedBPE`."""
    if isinstance(tokenizer, VocabularyTokenizer | ServedBPE):
        return tokenizer
    if not (isinstance(tokenizer, FastTokenizer) or hasattr(tokenizer, "backend_tokenizer")):
        raise IonError(f"This needs an ion or a byte-level BPE tokenizer, not a {type(tokenizer).__name__}.")
    return _converted(tokenizer, len(tokenizer))


@lru_cache(4)  # it takes about a second; `size` is in the key because of `add_tokens`
def _converted(tokenizer: Any, size: int) -> Any:
    if isinstance(tokenizer, FastTokenizer):
        return ServedBPE(tokenizer)
    loaded = recover(
        PublishedTokenizer(tokenizer.backend_tokenizer.to_str().encode(), tokenizer.name_or_path),
        tokenizer.init_kwargs.get("ion", {}),
    )
    pretrained.configure(loaded, tokenizer.special_tokens_map)
    if isinstance(tokenizer.chat_template, str):
        loaded.chat_template = tokenizer.chat_template
    if not isinstance(loaded, FastTokenizer):
        return loaded
    loaded.published_config = tokenizer.init_kwargs  # which marks a write-only extension
    return ServedBPE(loaded)


def split_prompt(tokenizer: Any, text: str, *, allow_special: bool = False) -> Prompt:
    """Split `text` into the ids that no continuation can change and the text left over.

    With `allow_special`, text that spells a special token becomes that token.

    >>> prompt = split_prompt(tokenizer, "We walk as soon")
    >>> tokenizer.decode(prompt.ids) + prompt.rest, prompt.rest.endswith(" as soon")
    ('We walk as soon', True)
    """
    if not isinstance(text, str):
        raise TypeError("split_prompt takes a tokenizer and then a str.")
    tokenizer = opened(tokenizer)
    if isinstance(tokenizer, ServedBPE):
        prompt = tokenizer.split_prompt(tokenizer.tokenizer.encode(text, allow_special=allow_special))
        # SentencePiece puts a space before a text's first word.
        return prompt if text.endswith(prompt.rest) else replace(prompt, rest=prompt.rest.removeprefix(" "))
    if not isinstance(tokenizer, Tokenizer):
        raise IonError("A four-key file cannot split a prompt: build the tokenizer again.")
    last = tokenizer._stretches(text)[-1][0] if allow_special else text
    prompt = tokenizer.codec.split_prompt(last)
    return replace(prompt, ids=tokenizer.encode(text.removesuffix(last), allow_special=True) + prompt.ids)


class StreamDecoder:
    """Text as ids arrive. What `step` and `finish` return, joined, is `tokenizer.decode(ids)`.

    It holds back only the bytes of an unfinished character, and one space that may turn out to be an
    implicit boundary. Use one decoder for each stream.

    >>> decoder = StreamDecoder(tokenizer)
    >>> "".join(map(decoder.step, tokenizer.encode("a 🦊"))) + decoder.finish()
    'a 🦊'
    """

    def __init__(self, tokenizer: Any, *, skip_special_tokens: bool = False) -> None:
        served = opened(tokenizer)
        self._vocabulary = served.vocabulary
        self._is_bpe = isinstance(served, ServedBPE)
        self._tokenizer = served.tokenizer if self._is_bpe else served
        self._skip_special = skip_special_tokens
        self._characters = codecs.getincrementaldecoder("utf-8")("replace" if self._is_bpe else ERRORS)
        self._held = ""
        self._previous: list[int] = []

    def step(self, id: int) -> str:
        """The text that `id` settles, which may be none."""
        id = int(id)
        name, piece = self._tokenizer.id_to_token(id), self._vocabulary.pieces[id]
        special = self._vocabulary.classes[id] == "special"
        if special and self._skip_special:
            return ""
        before, self._previous = self._previous, [id]
        if isinstance(self._tokenizer, BasicTokenizer):  # its spacing depends on the previous id alone
            return self._tokenizer.decode([*before, id])[len(self._tokenizer.decode(before)) :]
        if special:
            return self._settle(b"", last=True) + name
        if self._is_bpe and not before and self._tokenizer.decode(id) != piece.decode(errors="replace"):
            piece = piece.removeprefix(b" ")  # as SentencePiece does
        return self._settle(piece)

    def _steps(self, ids: list[int]) -> str:
        """`step` for many ids at once."""
        pieces = self._vocabulary.pieces
        if ids and min(ids) >= 0 and max(ids) < len(pieces) and all(found := [pieces[id] for id in ids]):
            return self._settle(b"".join(found))
        return "".join(map(self.step, ids))

    def _settle(self, data: bytes, last: bool = False) -> str:
        text = self._characters.decode(data, final=last)
        if isinstance(self._tokenizer, Tokenizer):
            text, held = self._tokenizer.codec.stream(self._held, text, last=last)
            self._held = "" if last else held
        return text

    def finish(self) -> str:
        """Whatever was held back. The decoder is then ready for a new stream."""
        self._previous = []
        return self._settle(b"", last=True)
