"""Skipping the rules that cannot apply to a text, which is most of them for most paragraphs."""

import string
from collections.abc import Callable, Iterable, Sequence

from ion_engine.cleaning.context import Phrases, word_index
from ion_engine.cleaning.edits import Edit

Finder = Callable[[str], Iterable[Edit]]
Cue = bytes | int  # a word of the index, or a byte of UTF-8

NOT_ASCII = "".join(map(chr, range(0x80, 0xC0)))  # their bytes include all that continue a character
_NO_CUE = (string.ascii_letters + " \n,.").encode()
_CUES: dict[Finder, frozenset[Cue]] = {}


def cued_by(cues: Phrases | str) -> Callable[[Finder], Finder]:
    """Declare that a finder finds nothing unless the text has one of these phrases or characters."""

    def declare(finder: Finder) -> Finder:
        if isinstance(cues, str):  # a character's last byte is the one that tells it apart best
            _CUES[finder] = frozenset(character.encode()[-1] for character in cues)
        else:
            _CUES[finder] = frozenset(cues.keys)
        return finder

    return declare


class Dispatcher:
    """Knows which of some finders are worth running on a text."""

    def __init__(self, finders: Sequence[Finder]) -> None:
        self._always = sum(1 << index for index, finder in enumerate(finders) if finder not in _CUES)
        self._bits: dict[Cue, int] = {}
        for index, finder in enumerate(finders):
            for cue in _CUES.get(finder, ()):
                self._bits[cue] = self._bits.get(cue, 0) | 1 << index
        self._words = {cue for cue in self._bits if isinstance(cue, bytes)}
        self._bytes = {cue for cue in self._bits if isinstance(cue, int)}

    def due(self, text: str) -> int:
        """A bit for each finder, the first one lowest."""
        bits = self._always
        if self._bytes:
            for byte in self._bytes.intersection(text.encode("utf-8", "replace").translate(None, _NO_CUE)):
                bits |= self._bits[byte]
        if self._words:
            for word in self._words & word_index(text)[2]:
                bits |= self._bits[word]
        return bits
