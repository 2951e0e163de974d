"""All that a tokenizer asks of its format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any

from ion_engine.interface.base import Step
from ion_engine.interface.batching import as_list
from ion_engine.runtime.text import ERRORS, to_text
from ion_engine.tokenizer.formats.stock import escape
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

# The ways to end a text: each run of ids that stops short of its end, with the ids that reach or pass it.
Endings = dict[tuple[int, ...], list[int]]

LATER_BYTES = bytes(range(0x80, 0xC0))  # those of a character after its first
_GBNF_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(0x20), *b'"\\')}


@dataclass(frozen=True)
class Prompt:
    """`ids` start the ids of the prompt plus any continuation, and `rest` is the text that they leave."""

    ids: list[int]
    rest: str
    _endings: Endings = field(repr=False)  # empty if nothing is left to write
    _unwritten: bytes = field(repr=False)  # `rest` as tokens spell it, with any implicit spaces
    _vocabulary: Vocabulary = field(repr=False, compare=False)

    @property
    def candidates(self) -> list[int]:
        """The ids that can come next."""
        return self.allowed([])

    def allowed(self, generated: Iterable[int]) -> list[int]:
        """The ids that can follow `self.ids` and then `generated`: all of them, once `rest` is written."""
        path = tuple(as_list(generated))
        onward = (run[len(path)] for run in self._endings if run[: len(path)] == path != run)
        return sorted({*self._endings.get(path, ()), *onward} or range(len(self._vocabulary)))

    @property
    def grammar(self) -> str:
        """A GBNF grammar for `rest` and then any text."""
        return f'root ::= "{to_text(self._unwritten).translate(_GBNF_ESCAPES)}" .*'

    @property
    def token_grammar(self) -> str:
        """A grammar of ids, which only llama.cpp reads.

        A server picks one token at a time, so it would often take the common ` of` and then have to write
        ` theory`. So where one token spells all that is left, as ` of the` does, no shorter one is offered.
        """
        pieces = self._vocabulary.pieces

        def choices(path: tuple[int, ...], left: int) -> str:
            last = self._endings.get(path, [])
            found, shorter = [f"<[{id}]>" for id in last], set(self.allowed(path)).difference(last)
            if shorter and all(len(pieces[id]) != left for id in last):
                id = max(shorter, key=lambda id: len(pieces[id]))
                found.append(f"<[{id}]> ({choices((*path, id), left - len(pieces[id]))})")
            return " | ".join(found)

        return f"root ::= ({choices((), len(self._unwritten))}) .*" if self._endings else "root ::= .*"

    @property
    def regex(self) -> str:
        """A regex for `rest` and then any text."""
        return escape(to_text(self._unwritten)) + r"[\s\S]*"


class Streaming:
    """How ids become text as they arrive: `spelled` gives their bytes, and `stream` takes the characters."""

    vocabulary: Vocabulary
    errors = ERRORS  # the handler for bytes that are no text

    def spelled(self, ids: list[int], previous: list[int]) -> bytes:
        """The bytes that ordinary `ids`, or one special one, add after the `previous` id, if there is one."""
        return self.vocabulary.spell(ids) or self.vocabulary.names[ids[0]].encode()

    def stream(self, held: str, more: str, *, last: bool) -> tuple[str, str]:
        """The text that the characters of more tokens settle, and what to pass as `held` next."""
        return more, ""


class Codec(Streaming, ABC):
    """A vocabulary's encoders and decoders. Only `compiled_encoder` and `compiled_decoder` load Numba."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.rules = vocabulary, vocabulary.rules

    @staticmethod
    def split_texts(texts: Sequence[bytes]) -> tuple[Any, ...]:
        """What `building.units.split` returns, for a format that defines its own units."""
        raise NotImplementedError

    @abstractmethod
    def encode(self, text: str) -> list[int]: ...

    def compiled_encoder(self) -> Any:
        """An object whose `encode` and `encode_batch` give the same ids, if the format has one."""

    def decode(self, ids: list[int]) -> str:
        """Each stretch between special tokens is a text of its own, as it was when it was encoded."""
        names, specials = self.vocabulary.names, set(self.vocabulary.specials.values())
        if specials.isdisjoint(ids):
            return self._text_of(ids)
        return "".join(
            "".join(names[id] for id in run) if special else self._text_of(run)
            for special, run in groupby(ids, specials.__contains__)
        )

    def _text_of(self, ordinary: Iterable[int]) -> str:
        return to_text(self.vocabulary.spell(ordinary))

    def compiled_decoder(self) -> Any:
        from ion_engine.tokenizer.formats.decoding import FastDecoder

        pairs = zip(self.vocabulary.pieces, self.vocabulary.names, strict=True)
        return FastDecoder([piece or name.encode() for piece, name in pairs])

    def offsets(self, text: str, ids: list[int]) -> tuple[list[int], list[int]]:
        """The starts and the ends of the tokens of `text`. Parts of one character share its span."""
        characters, is_later_part = self._characters
        edges = list(accumulate([characters[id] for id in ids], initial=0))
        starts = [at - 1 if is_later_part[id] else at for id, at in zip(ids, edges, strict=False)]
        return starts, edges[1:]

    @cached_property
    def _characters(self) -> tuple[list[int], list[bool]]:
        """By id: how many characters start in a token, and whether it starts inside one."""
        pieces = self.vocabulary.pieces
        characters = [len(piece.translate(None, LATER_BYTES)) for piece in pieces]
        return characters, [b"\x80" <= piece < b"\xc0" for piece in pieces]

    @abstractmethod
    def steps(self, text: str) -> Iterator[Step]: ...

    @abstractmethod
    def split_prompt(self, text: str) -> Prompt: ...

    @abstractmethod
    def tokens_without(self, id: int) -> list[int]:
        """The ids that would spell the text of `id` if it were not a token. A single byte gives itself."""

    @abstractmethod
    def as_stock(self) -> dict[str, Any]:
        """The tokenizer.json with which Hugging Face `tokenizers` gives the same ids."""
