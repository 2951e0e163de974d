"""The encoder of a file with only the four basic keys: lower case, no white space, letters as fallback."""

import re
from collections.abc import Iterator

from ion_engine.interface.base import TokenClass
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.text import to_text
from ion_engine.tokenizer.formats.v1.reference import Node
from ion_engine.tokenizer.formats.v1.rule import LETTER, SPACES, Rules, lower
from ion_engine.tokenizer.formats.vocabulary import Vocabulary


class BasicRules(Rules):
    """Those of a file that has no `rules`. They equal no rules of a build."""


RULES = BasicRules(lowercase=True, whitespace="drop", fallback="characters")

# Such a file knows nothing of ion's units: its words may be whole numbers, and its marks are single.
_UNIT = f"{LETTER}+|[0-9]+|[^{SPACES}]"


class BasicEncoder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.texts = [to_text(piece).strip() for piece in vocabulary.pieces]
        self.vocabulary = vocabulary
        self.tokens = Node()
        self.letters: dict[str, int] = {}
        specials = {name.lower().strip("<>[]"): id for name, id in vocabulary.specials.items()}
        self.unknown = specials.get("unk")
        # Where two tokens have the same text, the later one in this order wins: the lower id.
        for id in reversed(range(len(vocabulary))):
            text, kind = self.texts[id], vocabulary.classes[id]
            if text and (len(text) > 1 or kind != "fallback"):
                self.tokens.insert(re.findall(_UNIT, text)).id = id
            if len(text) == 1 and (kind == "fallback" or text not in self.letters):
                self.letters[text] = id

    def match(self, prepared: str) -> Iterator[tuple[int, int, int]]:
        """Each token's id, start and end. A character with no token, and no `<unk>`, is left out."""
        found = list(re.finditer(_UNIT, prepared))
        units = [match[0] for match in found]
        start = 0
        while start < len(units):
            id, end = self.tokens.longest(units, start)
            if id is not None:
                yield id, found[start].start(), found[end - 1].end()
            else:
                for at, character in enumerate(units[start], found[start].start()):
                    if (id := self.letters.get(character, self.unknown)) is not None:
                        yield id, at, at + 1
            start = end

    def decode(self, ids: list[int]) -> str:
        """Tokens with spaces between them, except between two letters."""
        parts = []
        spelling = False
        for id in ids:
            letter = self.vocabulary.classes[id] == "fallback"
            parts += ["" if letter and spelling else " ", self.texts[id] or self.vocabulary.names[id]]
            spelling = letter
        return "".join(parts[1:])


def basic_vocabulary(names: list[str], classes: list[TokenClass]) -> Vocabulary:
    if "<0x00>" in names and "<0xFF>" in names:
        raise IonError("it has ion's byte tokens but no `rules`")

    def text_of(name: str, kind: TokenClass) -> str:
        if kind == "special":
            return ""
        if kind == "fallback":
            return name[1] if len(name) == 3 and name[::2] == "<>" else name
        return " " + (name.replace("_", " ") if kind == "phrase" and " " not in name else name)

    pieces = [lower(text_of(name, kind)).encode() for name, kind in zip(names, classes, strict=True)]
    return Vocabulary(names, pieces, classes, RULES)
