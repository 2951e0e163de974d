"""What a vocabulary holds, in terms that mean the same for every kind of tokenizer."""

import re
from collections import Counter
from dataclasses import dataclass

from ion_engine.families import BPETokenizer, FastTokenizer
from ion_engine.families.spelling import readable
from ion_engine.interface.base import BaseTokenizer, TokenClass
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.tokenizer import VocabularyTokenizer

CLASSES: tuple[TokenClass, ...] = ("phrase", "word", "fallback", "special")

_WORD = re.compile(r"\w+(?:['’]\w+)*")


def classes_of(tokenizer: BaseTokenizer) -> list[TokenClass]:
    if isinstance(tokenizer, VocabularyTokenizer):
        return tokenizer.vocabulary.classes
    return [tokenizer.token_class(id) for id in range(tokenizer.vocab_size)]


def spellings(tokenizer: BaseTokenizer) -> list[bytes]:
    """By id, the text that a token stands for, with a space before a word and without its family's marks."""
    if isinstance(tokenizer, VocabularyTokenizer):
        return tokenizer.vocabulary.pieces
    if isinstance(tokenizer, FastTokenizer | BPETokenizer):
        return [tokenizer.spelled(id) for id in range(tokenizer.vocab_size)]
    return [tokenizer.id_to_token(id).encode() for id in range(tokenizer.vocab_size)]


@dataclass(frozen=True)
class Inventory:
    """How many tokens each class has, and how many phrases have each number of words."""

    classes: dict[TokenClass, int]
    phrase_lengths: dict[int, int]


def inventory(tokenizer: BaseTokenizer) -> Inventory:
    classes = classes_of(tokenizer)
    lengths = Counter(
        len(_WORD.findall(spelled.decode(errors="replace")))
        for spelled, kind in zip(spellings(tokenizer), classes, strict=True)
        if kind == "phrase"
    )
    return Inventory({kind: classes.count(kind) for kind in CLASSES}, dict(sorted(lengths.items())))


def phrase_text(tokenizer: BaseTokenizer, spelled: bytes) -> str:
    """A token as it would stand in a text."""
    rules = tokenizer.vocabulary.rules if isinstance(tokenizer, VocabularyTokenizer) else Rules()
    return rules.shown(readable(spelled))
