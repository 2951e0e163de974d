"""Format 2.0 in plain Python."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

from ion_engine.interface.base import Step
from ion_engine.runtime.text import to_bytes, to_text
from ion_engine.tokenizer.formats import codec
from ion_engine.tokenizer.formats.v2.rule import LETTER_BYTES, Rules

_KEY = 4  # tokens are indexed by this many of their first bytes
_SHORT_LENGTHS = range(_KEY - 1, 0, -1)


def _rest(data: bytes, start: int) -> Iterator[str]:
    """The whole characters from `start` on, if there are any."""
    if rest := data[start:].lstrip(codec.LATER_BYTES):
        yield to_text(rest)


class Codec(codec.Codec):
    rules: Rules

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        return {piece: id for id, piece in enumerate(self.vocabulary.pieces) if piece}

    @cached_property
    def _lengths(self) -> dict[bytes, list[int]]:
        """For each start of a token, the lengths worth trying, longest first."""
        lengths: defaultdict[bytes, set[int]] = defaultdict(lambda: set(_SHORT_LENGTHS))
        for piece in self._ids:
            lengths[piece[:_KEY]].add(len(piece))
        return {start: sorted(found, reverse=True) for start, found in lengths.items()}

    def _longest(self, data: bytes, start: int, end: int) -> int:
        """The token that matches at `start` and stops by `end`. A byte past `end` is only looked at."""
        for length in self._lengths.get(data[start : start + _KEY], _SHORT_LENGTHS):
            stop = start + length
            if stop <= end and (id := self._ids.get(piece := data[start:stop])) is not None:
                before_letter = stop < len(data) and data[stop] in LETTER_BYTES
                if not (before_letter and self.rules.is_bounded(piece)):
                    return id
        raise AssertionError("every byte is a token")

    def _match(self, data: bytes, start: int = 0) -> Iterator[int]:
        while start < len(data):
            yield (id := self._longest(data, start, len(data)))
            start += len(self.vocabulary.pieces[id])

    def encode(self, text: str) -> list[int]:
        return list(self._match(to_bytes(text)))

    def compiled_encoder(self) -> Any:
        from ion_engine.tokenizer.formats.v2.fast import FastEncoder

        return FastEncoder(self.vocabulary.pieces, self.rules)

    def steps(self, text: str) -> Iterator[Step]:
        yield Step((text,) if text else (), None, "From the left, take the longest token that matches.")
        data, at, vocabulary = to_bytes(text), 0, self.vocabulary
        done: list[str] = []
        for id in self._match(data):
            piece = vocabulary.pieces[id]
            if len(piece) > 1 or piece.isascii():
                done.append(piece.decode())
                kind = vocabulary.classes[id].replace("fallback", "piece")
                why = f"The longest token here is the {kind} {done[-1]!r}: token {id}."
            else:
                done.append(vocabulary.names[id])
                why = f"No token has this character, so it is spelled in bytes: token {id}."
            lengths = self._lengths.get(data[at : at + _KEY], _SHORT_LENGTHS)
            longest = next(found for length in lengths if (found := data[at : at + length]) in self._ids)
            if longest != piece:
                why += f" {longest.decode()!r} is longer, but a phrase may not end inside a word."
            at += len(piece)
            yield Step(chain(islice(done, len(done)), _rest(data, at)), len(done) - 1, why)

    def split_prompt(self, text: str) -> codec.Prompt:
        """What follows a text changes only its last token. So all ways to cover it branch off one run of ids:
        the one that it has before a letter, where the fewest tokens match."""
        data, vocabulary, pieces = to_bytes(text), self.vocabulary, self.vocabulary.pieces
        before_letter, at = data + b"a", 0
        settled: list[int] = []
        run: list[int] = []
        endings: codec.Endings = {}
        earlier: dict[bytes, bool] = {}  # what each earlier last token adds to the text, and if it is bounded

        while at < len(data):
            id, last = self._longest(before_letter, at, len(data)), vocabulary.covering(data, at)
            if run or last not in ([], [id]):
                left = len(data) - at
                endings[tuple(run)] = [each for each in last if not self._loses(pieces[each], left, earlier)]
                for each in last:
                    more = pieces[each][left:]
                    earlier[more] = earlier.get(more, True) and self.rules.is_bounded(pieces[each])
            (run if endings else settled).append(id)
            at += len(pieces[id])
        rest = vocabulary.spell(run)
        return codec.Prompt(settled, to_text(rest), endings, rest, vocabulary)

    def _loses(self, piece: bytes, within: int, earlier: dict[bytes, bool]) -> bool:
        """Whether an earlier token would match instead of this one, which has `within` bytes of the text.

        If ` of the` is a token, then ` of` and ` the` are no way to end ` of t`.
        """
        ends = (end for end in range(within, len(piece) + 1) if piece[within:end] in earlier)
        return bool(earlier) and any(
            not earlier[piece[within:end]]
            or (piece[end] not in LETTER_BYTES if end < len(piece) else self.rules.is_bounded(piece))
            for end in ends
        )

    def tokens_without(self, id: int) -> list[int]:
        piece = self.vocabulary.pieces[id]
        if len(piece) == 1:
            return [id]
        first = self._longest(piece, 0, len(piece) - 1)
        return [first, *self._match(piece, len(self.vocabulary.pieces[first]))]

    def as_stock(self) -> dict[str, Any]:
        from ion_engine.tokenizer.formats.v2.stock import as_stock

        return as_stock(self.vocabulary)
