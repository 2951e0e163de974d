"""The encoder in plain Python: the longest phrase, else the word, else the longest pieces that spell it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import cast

from ion_engine.runtime.text import to_bytes, to_text
from ion_engine.tokenizer.formats.v1.rule import Rules, mark, split_units
from ion_engine.tokenizer.formats.vocabulary import Vocabulary


@dataclass(slots=True)
class Node:
    """A run of units: its token, if it is one, and the units that continue it towards a phrase."""

    id: int | None = None
    following: dict[str, "Node"] = field(default_factory=dict)

    def insert(self, units: Iterable[str]) -> "Node":
        node = self
        for unit in units:
            node = node.following.get(unit) or node.following.setdefault(unit, Node())
        return node

    def longest(self, units: list[str], start: int) -> tuple[int | None, int]:
        """The longest token at `units[start]` and where it ends; with none, the end of that one unit."""
        best, best_end = None, start + 1
        node: Node | None = self
        end = start
        while end < len(units) and node and (node := node.following.get(units[end])):
            end += 1
            if node.id is not None:
                best, best_end = node.id, end
        return best, best_end


class ReferenceEncoder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.rules = vocabulary, cast(Rules, vocabulary.rules)
        self.phrases = Node()
        self.words: dict[bytes, int] = {}  # every token that fits inside one unit
        self.longest_piece = [1] * 256  # by first byte
        for id, (piece, kind) in enumerate(zip(vocabulary.pieces, vocabulary.classes, strict=True)):
            if kind == "phrase":
                if len(units := split_units(to_text(piece))) > 1:
                    self.phrases.insert(units).id = id
            elif kind != "special":
                self.words[piece] = id
                self.longest_piece[piece[0]] = max(self.longest_piece[piece[0]], len(piece))
        if self.rules.fallback == "characters":
            self.longest_piece = [2 if byte == ord(" ") else 1 for byte in range(256)]

    def encode(self, text: str) -> list[int]:
        return list(self.match(split_units(mark(self.rules.prepare(text)))))

    def match(self, units: list[str]) -> Iterator[int]:
        start = 0
        while start < len(units):
            id, end = self.phrases.longest(units, start)
            if id is None:
                unit = to_bytes(units[start])
                id = self.words.get(unit)
            if id is None:
                yield from self.spell(unit)
            else:
                yield id
            start = end

    def spell(self, unit: bytes) -> Iterator[int]:
        """The longest pieces, left to right. Every byte is a token, so this always gets through."""
        while unit:
            length = min(len(unit), self.longest_piece[unit[0]])
            while unit[:length] not in self.words:
                length -= 1
            yield self.words[unit[:length]]
            unit = unit[length:]
