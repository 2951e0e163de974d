"""Format 1.0 behind the interface that all formats share."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from ion_engine.interface.base import Step, Token
from ion_engine.runtime.text import to_text
from ion_engine.tokenizer.formats import codec
from ion_engine.tokenizer.formats.v1 import offsets, steps
from ion_engine.tokenizer.formats.v1.reference import ReferenceEncoder
from ion_engine.tokenizer.formats.v1.rule import split_units, unmark


class Codec(codec.Codec):
    @cached_property
    def _encoder(self) -> ReferenceEncoder:
        return ReferenceEncoder(self.vocabulary)

    def encode(self, text: str) -> list[int]:
        return self._encoder.encode(text)

    def compiled_encoder(self) -> Any:
        from ion_engine.tokenizer.formats.v1.fast import FastEncoder

        return FastEncoder(self._encoder)

    def decode(self, ids: Iterable[int]) -> str:
        return unmark(super().decode(ids))

    def compiled_decoder(self) -> Any:
        from ion_engine.tokenizer.formats.decoding import FastDecoder
        from ion_engine.tokenizer.formats.v1.unit_kernels import unmarked

        return FastDecoder(self.vocabulary.pieces, unmarked)

    def stream(self, held: str, more: str, *, last: bool) -> tuple[str, str]:
        def settled(marked: str) -> str:  # a letter next would make the most spaces implicit
            return unmark(marked + "a")[:-1]

        marked = held + more
        text = (unmark if last else settled)(marked)[len(settled(held)) :]
        body = marked.rstrip(" ")
        return text, body[-2:] + " " * (body != marked)  # as far as the boundary rule looks back

    def spans(self, text: str, ids: list[int]) -> Iterator[tuple[int, int]]:
        return offsets.spans(text, self._encoder.rules, (self.vocabulary.pieces[id] for id in ids))

    def steps(self, text: str, tokens: list[Token]) -> Iterator[Step]:
        pieces = [self.vocabulary.pieces[token.id] for token in tokens]
        return steps.explain(*steps.as_matched(pieces, tokens), original=text)

    def split_prompt(self, text: str) -> codec.Prompt:
        from ion_engine.tokenizer.formats.v1.prompts import split_prompt

        return split_prompt(self._encoder, text)

    def tokens_without(self, id: int) -> int:
        encoder, piece = self._encoder, self.vocabulary.pieces[id]
        if self.vocabulary.classes[id] == "phrase":
            units = split_units(to_text(piece))
            _, end = encoder.phrases.longest(units[:-1], 0)
            return len([*encoder.match(units[:end]), *encoder.match(units[end:])])
        if len(piece) == 1:
            return 1
        first = self.vocabulary.pieces[next(encoder.spell(piece[:-1]))]
        return 1 + len(list(encoder.spell(piece[len(first) :])))

    def as_stock(self) -> dict[str, Any]:
        from ion_engine.tokenizer.formats.v1.pipeline import as_stock

        return as_stock(self.vocabulary)
