"""Cutting a long document into pieces whose ids, end to end, are the ids of the whole."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from ion_engine.corpus import pieces
from ion_engine.corpus.batches import Batch
from ion_engine.corpus.parts import Group, Part
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.chat import Rendered, Span
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.text import to_bytes, to_text
from ion_engine.shards.spelling import Spellings
from ion_engine.tokenizer.formats.v2 import rule as v2
from ion_engine.tokenizer.tokenizer import Tokenizer

MAX_UNCUT_CHARACTERS = 2**25
_LEAST_WINDOW = 256
_SEARCHED_CHARACTERS = 4096
_PIECE_BYTES = 2**22
_MESSAGE_PIECE = 2**18
_PLACES_TRIED = 100
# Not inside a word or a number, where a tokenizer's rules may depend on text that is far away.
_PLACE = re.compile(rf"(?<=\n)(?=\S)|(?<=\S)(?![0-9{v2.LETTERS}])")


class Piece(NamedTuple):
    """A batch that can be encoded by itself. If it `goes_on`, the next one continues its document.

    It is encoded behind `context`, whose own ids are then dropped. Format 1.0 and SentencePiece need that,
    since they put a space at the start of a text.
    """

    batch: Batch
    goes_on: bool = False
    context: str = ""


class Cutter:
    """A cut is safe if no token matches across it, and the text after it leaves the ids before it alone."""

    def __init__(self, tokenizer: BaseTokenizer, spellings: Spellings, allow_special: bool) -> None:
        self._tokenizer, self._spellings, self._allow_special = tokenizer, spellings, allow_special
        self._ion = ion = tokenizer if isinstance(tokenizer, Tokenizer) else None
        self._is_format_2 = ion and not ion.vocabulary.rules.IMPLICIT_SPACE

    def regrouped(self, parts: list[Part]) -> list[Part]:
        """The same texts. Two ranges of a text file become one part unless they meet at a safe cut."""
        groups: list[list[Part]] = []
        for part in parts:
            if groups and (around := part.around_start(self._window)) and not self._may_start_part(*around):
                groups[-1].append(part)
            else:
                groups.append([part])
        return list(map(Group.of, groups))

    def _may_start_part(self, left: str, right: str) -> bool:
        """The worker that reads `right` knows only that a line break comes before it."""
        if not left.endswith("\n") or not self._is_safe(left, right):
            return False
        alone = self._ids("\n" + right)[len(self._ids("\n")) :]
        return self._is_format_2 or alone == self._ids(left + right)[len(self._ids(left)) :]

    def cut(self, batches: Iterable[Batch], goes_on: bool, size: int = 0) -> Iterator[Piece]:
        """The same documents, a long one in pieces of about `size` bytes. The last one may go on."""
        whole_characters = re.compile(rb"(?s).{1,%d}[\x80-\xbf]*" % (size or _PIECE_BYTES))
        held: bytes | None = None
        before = ""  # the end of what has been given of the document that is held
        for batch in batches:
            if held is not None and not batch.continues:
                yield self._piece(before, held, False)
                held = None
            if len(batch.ends) > 1 or batch.conversations:
                yield Piece(batch)
                continue
            if held is None:
                held, before = b"", "\n" if batch.continues else ""  # ranges of a file meet at lines
            for more in whole_characters.finditer(batch.data):
                done, held = self._advanced(before, held, more[0]) if held else (b"", more[0])
                if done:
                    yield self._piece(before, done, True)
                    before = self._tail(before, done)
        if held is not None:
            yield self._piece(before, held, goes_on)

    def cut_rendered(self, rendered: Rendered) -> Iterator[Rendered]:
        """A long conversation in pieces, which can be encoded one by one."""
        if len(rendered.text) <= pieces.PIECE_LENGTH:
            yield rendered
            return
        cuts = [0]
        for start, end, is_marker in rendered.stretches():
            # ion encodes the text between markers by itself. A published marker may take the space before it.
            if is_marker and self._ion and start - cuts[-1] > _MESSAGE_PIECE:
                cuts.append(start)
            message = [] if is_marker else [Batch.of([rendered.text[start:end]])]
            for piece in self.cut(message, False, _MESSAGE_PIECE):
                if piece.batch.continues and not piece.context:
                    cuts.append(start)
                start += len(to_text(piece.batch.data))
        for start, end in pairwise([*cuts, len(rendered.text)]):
            spans = (_within(each, start, end) for each in rendered[1:])
            yield Rendered(rendered.text[start:end], *spans)

    def _piece(self, before: str, data: bytes, goes_on: bool) -> Piece:
        batch, head = Batch.piece(data, bool(before)), self._head(data)
        if not before or self._is_format_2 or self._ids(before + head) == self._ids(before) + self._ids(head):
            return Piece(batch, goes_on)
        return Piece(batch, goes_on, before)

    def _advanced(self, before: str, held: bytes, more: bytes) -> tuple[bytes, bytes]:
        """`held + more` as the text up to a safe cut, which is empty if there is none, and the rest."""
        window = self._window
        if len(head := self._head(more)) == window and self._is_safe(self._tail(before, held), head):
            return held, more
        data = held + more
        cut = len(data) - len(to_bytes(self._after_last_cut(before, data)))
        return data[:cut], data[cut:]

    def _after_last_cut(self, before: str, data: bytes) -> str:
        window = self._window
        text = _last_characters(data, 2 * window + _SEARCHED_CHARACTERS)
        first = max(len(text) - window - _SEARCHED_CHARACTERS, 1)
        places = (at for at in range(len(text) - window, first - 1, -1) if _PLACE.match(text, at))
        for at in islice(places, _PLACES_TRIED):
            if self._is_safe((before + text[:at])[-window:], text[at : at + window]):
                return text[at:]
        text = to_text(data)
        at = self._end_of_a_match(text) if self._is_format_2 and len(text) > 2 * window else 0
        if not at and len(text) > MAX_UNCUT_CHARACTERS:
            raise IonError(
                f"The text that begins {text[:40]!r} has {MAX_UNCUT_CHARACTERS:,} characters with no place "
                f"at which {self._tokenizer.name} is sure to start a token. Break it into lines."
            )
        return text[at:]

    def _is_safe(self, left: str, right: str) -> bool:
        if not _PLACE.match(left[-1:] + right, 1) or self._spellings.lie_across(left, right):
            return False
        ids, both = self._ids(left), self._ids(left + right)
        if not 0 < len(ids) < len(both) or both[: len(ids)] != ids:
            return False
        return not self._matches_across(self._spelled(ids), self._spelled(both[len(ids) :]))

    def _matches_across(self, left: bytes, right: bytes) -> bool:
        """Whether some token is an end of `left` and a start of `right`. Earlier text could make it win."""
        tokens = self._sorted_tokens
        for start in range(max(len(left) - self._longest, 0), len(left)):
            for end in range(1, len(right) + 1):
                text = left[start:] + right[:end]
                following = tokens[min(bisect_left(tokens, text), len(tokens) - 1)]
                if following == text:
                    return True
                if not following.startswith(text):
                    break
        return False

    def _end_of_a_match(self, text: str) -> int:
        """A cut in a text such as `aaaa…`, where a token matches across every place; or else 0.

        Format 2.0 takes the longest match from the left, so a piece may end wherever one of its tokens does.
        """
        tokenizer, window = self._tokenizer, self._window
        ids = self._ids(text)
        for count in range(len(ids) - 1, max(len(ids) - 5 * window, 0), -1):
            rest = tokenizer.decode(ids[count:])
            at = len(text) - len(rest)
            if len(rest) >= window and text.endswith(rest) and rest[0] != "\ufffd":
                is_free = not self._spellings.lie_across(text[max(at - window, 0) : at], rest)
                if is_free and self._ids(text[:at]) == ids[:count]:
                    return at
        return 0

    def _head(self, data: bytes) -> str:
        return to_text(data[: 4 * self._window])[: self._window]

    def _tail(self, before: str, data: bytes) -> str:
        return (before + _last_characters(data, self._window))[-self._window :]

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, allow_special=self._allow_special)

    def _token_bytes(self, id: int) -> bytes:
        return self._ion.token_bytes(id) if self._ion else to_bytes(self._tokenizer.id_to_token(id))

    def _spelled(self, ids: list[int]) -> bytes:
        return b"".join(map(self._token_bytes, ids))

    @cached_property
    def _sorted_tokens(self) -> list[bytes]:
        return sorted(map(self._token_bytes, range(len(self._tokenizer))))

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._sorted_tokens))

    @cached_property
    def _window(self) -> int:
        """How many characters on each side of a cut are looked at."""
        return max(_LEAST_WINDOW, 2 * self._longest)


def _last_characters(data: bytes, count: int) -> str:
    return to_text(data[-4 * count :])[-count:]  # a character has at most four bytes


def _within(spans: Iterable[Span], start: int, end: int) -> list[Span]:
    return [(max(a, start) - start, min(b, end) - start) for a, b in spans if a < end and b > start]
