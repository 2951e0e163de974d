"""Decoding one id at a time."""

import codecs

from ion_engine.errors import IonError
from ion_engine.tokenizer import BasicTokenizer, Tokenizer
from ion_engine.units.rule import ERRORS, unmark


class StreamDecoder:
    """Text as ids arrive. What `step` and `finish` return, joined, is `tokenizer.decode(ids)`.

    It holds back only the bytes of an unfinished character, and one space that may turn out to be an
    implicit boundary. Use one decoder for each stream.

    >>> decoder = StreamDecoder(tokenizer)
    >>> "".join(map(decoder.step, tokenizer.encode("a 🦊"))) + decoder.finish()
    'a 🦊'
    """

    def __init__(self, tokenizer: Tokenizer, *, skip_special_tokens: bool = False) -> None:
        if not isinstance(tokenizer, Tokenizer):
            raise IonError(
                f"StreamDecoder takes one of ion's own tokenizers, and {tokenizer.name} is not one."
            )
        self._tokenizer = tokenizer
        self._skip_special = skip_special_tokens
        self._characters = codecs.getincrementaldecoder("utf-8")(ERRORS)
        self._tail = ""  # as much of the marked text so far as the boundary rule looks back on
        self._previous: list[int] = []

    def step(self, id: int) -> str:
        """The text that `id` settles, which may be none."""
        id = int(id)
        special = self._tokenizer.token_class(id) == "special"
        if special and self._skip_special:
            return ""
        if isinstance(self._tokenizer, BasicTokenizer):  # its spacing depends on the previous id alone
            before, self._previous = self._previous, [id]
            return self._tokenizer.decode([*before, id])[len(self._tokenizer.decode(before)) :]
        if special:
            return self.finish() + self._tokenizer.id_to_token(id)
        marked = self._tail + self._characters.decode(self._tokenizer.vocabulary.pieces[id])
        text = _settled(marked)[len(_settled(self._tail)) :]
        body = marked.rstrip(" ")
        self._tail = body[-2:] + (" " if body != marked else "")
        return text

    def finish(self) -> str:
        """Whatever was held back. The decoder is then ready for a new stream."""
        marked = self._tail + self._characters.decode(b"", final=True)
        text = unmark(marked)[len(_settled(self._tail)) :]
        self._tail, self._previous = "", []
        return text


def _settled(marked: str) -> str:
    """The text of `marked` whatever follows it: a letter next would remove the most."""
    return unmark(marked + "a")[:-1]
