"""The tokens of a tokenizer, by id."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ion_engine.interface.base import TokenClass
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.tokenizer.formats.names import check_special, is_reserved, name_of, quoted
from ion_engine.tokenizer.formats.rules import Rules

Entry = tuple[bytes, TokenClass]


@dataclass(frozen=True)
class Vocabulary:
    """Parallel lists by id. A piece is the bytes that a token matches, and empty for a special token."""

    names: list[str]
    pieces: list[bytes]
    classes: list[TokenClass]
    rules: Rules
    take_needed: bool = False
    chat_template: str | None = None

    @classmethod
    def of(
        cls, specials: Sequence[str], entries: Iterable[Entry], rules: Rules, take_needed: bool = False
    ) -> "Vocabulary":
        start = cls(list(specials), [b""] * len(specials), ["special"] * len(specials), rules, take_needed)
        return start.with_entries(enumerate(entries, len(specials)))

    def with_entries(self, entries: Iterable[tuple[int, Entry]]) -> "Vocabulary":
        """A copy with each entry at its id, which is either taken already or the next one."""
        names, pieces, classes = list(self.names), list(self.pieces), list(self.classes)
        for id, (piece, token_class) in entries:
            place = slice(id, id + 1)
            names[place], pieces[place], classes[place] = (
                [name_of(piece, self.specials)],
                [piece],
                [token_class],
            )
        return replace(self, names=names, pieces=pieces, classes=classes)

    def with_names(self, tokens: Sequence[str]) -> "Vocabulary":
        """A copy in which the first reserved ids that are still free are the special tokens `tokens`."""
        free = [id for name, id in self.specials.items() if is_reserved(name)]
        if len(tokens) > len(free):
            raise IonError(
                f"This tokenizer has {len(free):,} reserved ids left: build one with ",
                Setting("reserve"),
                ".",
            )
        names = list(self.names)
        for id, token in zip(free, tokens, strict=False):
            check_special(token)
            if token in self.specials or tokens.count(token) > 1:
                raise IonError(f"{quoted(token)} is a special token already.")
            if token.encode() in self.pieces:  # other libraries could not tell the two apart
                raise IonError(
                    f"{quoted(token)} is an ordinary token of this vocabulary: choose another name."
                )
            names[id] = token
        return replace(self, names=names).renamed()

    def renamed(self) -> "Vocabulary":
        """A copy in which each ordinary token has the name that its bytes give, beside these special ones."""
        specials, pairs = self.specials, zip(self.names, self.pieces, strict=True)
        return replace(self, names=[name_of(piece, specials) if piece else name for name, piece in pairs])

    def prefix(self, size: int) -> "Vocabulary":
        return self if size >= len(self) else replace(self.only(range(size)), take_needed=False)

    def only(self, ids: Sequence[int]) -> "Vocabulary":
        """These tokens, renumbered."""
        names, pieces = [self.names[id] for id in ids], [self.pieces[id] for id in ids]
        return replace(self, names=names, pieces=pieces, classes=[self.classes[id] for id in ids])

    def without(self, ids: Iterable[int]) -> "Vocabulary":
        return self.only(sorted(set(range(len(self))).difference(ids)))

    def covering(self, data: bytes, start: int) -> list[int]:
        """The ids of the tokens that begin with `data[start:]`, which may not be empty."""
        if not 0 < len(data) - start <= self.longest:
            return []
        known, ids = data[start:], self.by_piece

        def beginning(id: int) -> bytes:
            return self.pieces[id][: len(known)]

        return ids[bisect_left(ids, known, key=beginning) : bisect_right(ids, known, key=beginning)]

    def spell(self, ids: Iterable[int]) -> bytes:
        pieces = self.pieces
        return b"".join([pieces[id] for id in ids])

    @cached_property
    def by_piece(self) -> list[int]:
        return sorted(range(len(self)), key=self.pieces.__getitem__)

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.pieces))

    @property
    def is_longest_match(self) -> bool:
        """Whether encoding always takes the longest token, even where that cuts a word."""
        return not any(map(self.rules.is_bounded, self.pieces))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def ids(self) -> dict[str, int]:
        return {name: id for id, name in enumerate(self.names)}

    @cached_property
    def specials(self) -> dict[str, int]:
        return {self.names[id]: id for id, kind in enumerate(self.classes) if kind == "special"}

    @cached_property
    def fixed(self) -> int:
        """How many ids at the start cannot go: up to the last special token or letter of the alphabet."""
        alphabet = set(self.rules.alphabet)
        return 1 + max(id for id, piece in enumerate(self.pieces) if not piece or piece in alphabet)
