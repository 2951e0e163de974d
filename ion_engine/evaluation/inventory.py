"""What a vocabulary holds, in terms that mean the same for every kind of tokenizer."""

import re
from collections import Counter
from functools import cached_property

from ion_engine.families.spelling import readable
from ion_engine.interface.base import BaseTokenizer, TokenClass
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.tokenizer import Tokenizer

CLASSES: tuple[TokenClass, ...] = ("phrase", "word", "fallback", "special")

_WORD = re.compile(r"\w+(?:['’]\w+)*")


class Inventory:
    """Each token's class and spelling, by id.

    A spelling is the text that a token stands for, with a space before a word and without its family's
    marks: `Ġthe`, `▁the` and ion's `the` are all b" the". `ordinary` has those of all but special tokens.
    """

    def __init__(self, tokenizer: BaseTokenizer) -> None:
        ids = range(tokenizer.vocab_size)
        if isinstance(tokenizer, Tokenizer):
            own = tokenizer.vocabulary
            self.classes, self.spellings, self._rules = own.classes, own.pieces, own.rules
            self.lossy_by_design = not tokenizer.lossless
        else:
            self.classes, self._rules = list(map(tokenizer.token_class, ids)), Rules()
            self.spellings, self.lossy_by_design = list(map(tokenizer.spelled, ids)), False
        self.ordinary = {id: self.spellings[id] for id in ids if self.classes[id] != "special"}

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """Of the ordinary tokens, by spelling."""
        return {spelled: id for id, spelled in self.ordinary.items() if spelled}

    def text(self, id: int) -> str:
        """A token as it would stand in a text."""
        return self._rules.shown(readable(self.spellings[id]))

    def class_sizes(self) -> dict[TokenClass, int]:
        return {kind: self.classes.count(kind) for kind in CLASSES}

    def words(self, id: int) -> int:
        """The class `phrase` also has tokens of one word or none, such as `'s` and `.↵`."""
        return len(_WORD.findall(self.spellings[id].decode(errors="replace")))

    def phrase_lengths(self) -> dict[int, int]:
        """How many phrases have each number of words."""
        lengths = Counter(self.words(id) for id in self.ordinary if self.classes[id] == "phrase")
        return dict(sorted(lengths.items()))

    def phrases_of_several_words(self) -> int:
        return sum(count for words, count in self.phrase_lengths().items() if words > 1)
