"""Format 1.0 behind the interface that all formats share."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from ion_engine.interface.base import Step
from ion_engine.runtime.text import to_text
from ion_engine.tokenizer.formats import codec
from ion_engine.tokenizer.formats.v1.reference import ReferenceEncoder
from ion_engine.tokenizer.formats.v1.rule import BOUNDARY, Rules, split_units, unmark
from ion_engine.tokenizer.formats.v1.steps import explain


class Codec(codec.Codec):
    rules: Rules

    @cached_property
    def encoder(self) -> ReferenceEncoder:
        return ReferenceEncoder(self.vocabulary)

    @staticmethod
    def split_texts(texts: Sequence[bytes]) -> tuple[Any, ...]:
        from ion_engine.tokenizer.formats.v1.unit_kernels import split

        return split(texts)

    def encode(self, text: str) -> list[int]:
        return self.encoder.encode(text)

    def compiled_encoder(self) -> Any:
        from ion_engine.tokenizer.formats.v1.fast import FastEncoder

        return FastEncoder(self.encoder)

    def _text_of(self, ordinary: Iterable[int]) -> str:
        return unmark(super()._text_of(ordinary))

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

    def offsets(self, text: str, ids: list[int]) -> tuple[list[int], list[int]]:
        """An implicit space covers nothing."""
        origins = range(len(text)) if self.rules.lossless else self.rules.origins(text)
        implicit = {0} | {
            match.start() - 1 for match in re.finditer(BOUNDARY, " " + self.rules.prepare(text))
        }
        places = []  # of each character of the marked text
        for index, origin in enumerate(origins):
            if index in implicit:
                places.append((origin, origin))
            places.append((origin, origin + 1))
        starts, ends = super().offsets(text, ids)
        return [places[start][0] for start in starts], [places[end - 1][1] for end in ends]

    def steps(self, text: str) -> Iterator[Step]:
        ids = self.encode(text)
        spans = zip(ids, *super().offsets(text, ids), strict=True)
        return explain(super()._text_of(ids), spans, self.vocabulary, original=text)

    def split_prompt(self, text: str) -> codec.Prompt:
        from ion_engine.tokenizer.formats.v1.prompts import split_prompt

        return split_prompt(self, self.encoder, self.rules, text)

    def tokens_without(self, id: int) -> list[int]:
        encoder, piece = self.encoder, self.vocabulary.pieces[id]
        if self.vocabulary.classes[id] == "phrase":
            units = split_units(to_text(piece))
            _, end = encoder.phrases.longest(units[:-1], 0)
            return [*encoder.match(units[:end]), *encoder.match(units[end:])]
        if len(piece) == 1:
            return [id]
        first = next(encoder.spell(piece[:-1]))
        return [first, *encoder.spell(piece[len(self.vocabulary.pieces[first]) :])]

    def as_stock(self) -> dict[str, Any]:
        from ion_engine.tokenizer.formats.v1.pipeline import as_stock

        return as_stock(self.vocabulary)
