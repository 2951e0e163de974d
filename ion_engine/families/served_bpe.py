"""Where a text may end, for a BPE or extended tokenizer, whose rules only its own encoder knows."""

from collections.abc import Iterable, Iterator
from os.path import commonprefix

from ion_engine.families.spelling import Marks
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.text import to_text
from ion_engine.tokenizer.formats.codec import Endings, Prompt, Streaming
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

# In a write-only extension's config, which `transformers` carries along: each round's first phrase id.
WRITE_ONLY_ROUNDS = "ion_write_only"

# Rare characters, which pre-tokenizers class with the common ones but which merge with nothing.
_LETTER, _DIGIT, _MARK = "ᚠ", "꘠", "꙳"
_FOLLOWING = ("", "a", "1", ".", " ", "\n")  # one sample of each kind of character that could follow


class ServedBPE(Streaming):
    errors = "replace"

    def __init__(self, tokenizer: BaseTokenizer, marks: Marks) -> None:
        if not (marks.byte_level or marks.space) or marks.end_of_word or marks.spaces_implied:
            raise IonError(f"{tokenizer.name} drops white space: this needs an ion or a byte-level BPE one.")
        self.tokenizer, self._marks = tokenizer, marks
        names = list(map(tokenizer.id_to_token, range(len(tokenizer))))
        pieces = [b"" if name in tokenizer.special_tokens else marks.spelled(name) for name in names]
        self.vocabulary = Vocabulary(
            names, pieces, ["word" if each else "special" for each in pieces], Rules()
        )

    def spelled(self, ids: list[int], previous: list[int]) -> bytes:
        data = super().spelled(ids, previous)
        if not previous and self.tokenizer.decode(ids) != data.decode(errors="replace"):
            return data.removeprefix(b" ")  # as SentencePiece does
        return data

    def _continuing(self, text: str) -> list[int]:
        """The ids of `text`, without the space that SentencePiece puts before a whole text."""
        lead = _DIGIT if self._marks.space else ""
        ids = self.tokenizer.encode(lead + text)
        return ids[len(self.tokenizer.encode(lead)) :] if lead else ids

    def split_prompt(self, ids: list[int], written_from: int | None = None) -> Prompt:
        """The prompt for the text that `ids` encode.

        A write-only extension's phrase unsettles no id, unless the model wrote the text: `written_from` is
        then the number of ids that it was given.
        """
        vocabulary, cut = self.vocabulary, self._cut(ids, written_from or 0)
        data = vocabulary.spell(ids[cut:])
        endings = self._endings(data)
        if sum(map(len, endings.values())) <= 1:
            return Prompt(ids, "", {}, b"", vocabulary)
        rounds = self.tokenizer.published_config.get(WRITE_ONLY_ROUNDS) if written_from is None else None
        runs = [run for run, last in endings.items() if not rounds or min(last) < rounds[0]]
        settled = tuple(commonprefix(runs))  # noqa: RUF071 (ids are meant)
        while settled and 0x80 <= data[len(vocabulary.spell(settled))] < 0xC0:
            settled = settled[:-1]
        count, rest = len(settled), data[len(vocabulary.spell(settled)) :]
        endings = {run[count:]: last for run, last in endings.items() if run[:count] == settled}
        return Prompt([*ids[:cut], *settled], to_text(rest), endings, rest, vocabulary)

    def _endings(self, data: bytes) -> Endings:
        """A last token may start at any byte. The ids before it are those of the text up to that byte, since
        BPE makes the same merges without it. Whether BPE would keep the last two apart is not checked."""
        endings: Endings = {}
        covering = {at: ids for at in range(len(data)) if (ids := self.vocabulary.covering(data, at))}
        for row in map(self._continuing, self._variants(data, covering)):
            at = 0
            for count in range(len(row) + 1):
                if at in covering:
                    endings[tuple(row[:count])] = covering[at]
                piece = self.vocabulary.spell(row[count : count + 1])
                if not (piece and data.startswith(piece, at)):
                    break
                at += len(piece)
        return endings

    def _cut(self, ids: list[int], fixed: int) -> int:
        """Where to encode from: well before any last token, yet after the last special token."""
        cut, size, wanted = len(ids), 0, 2 * self.vocabulary.longest
        while cut > fixed and (piece := self.vocabulary.pieces[ids[cut - 1]]):
            cut, size = cut - 1, size + len(piece)
            if size > wanted:
                if self._continuing(to_text(self.vocabulary.spell(ids[cut:]))) == ids[cut:]:
                    break
                wanted += wanted // 4
        return cut

    def _variants(self, data: bytes, starts: Iterable[int]) -> Iterator[str]:
        """Texts whose encodings show which ids may stand before the last tokens at `starts`."""
        yield from (to_text(data) + more for more in _FOLLOWING)
        for at in starts:
            if not 0x80 <= data[at] < 0xC0:
                before, first = to_text(data[:at]), to_text(data[at:])[0]
                yield before
                # ` of the` is one token at the end of a text, but two before a letter.
                yield before + (_LETTER if first.isalpha() else _DIGIT if first.isdigit() else _MARK)
