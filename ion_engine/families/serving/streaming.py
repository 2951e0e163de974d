"""Decoding one id at a time."""

import codecs
from typing import Any

from ion_engine.families.serving.opening import opened
from ion_engine.families.serving.published import ServedBPE
from ion_engine.runtime.text import ERRORS
from ion_engine.tokenizer.tokenizer import BasicTokenizer, Tokenizer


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
