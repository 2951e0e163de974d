"""The codec of a file with only the four basic keys: lower case, no white space, letters as fallback."""

import re
from collections.abc import Iterator
from typing import NoReturn

from ion_engine.interface.base import Step, TokenClass
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.text import to_text
from ion_engine.tokenizer.formats.codec import Codec
from ion_engine.tokenizer.formats.v1.reference import Node
from ion_engine.tokenizer.formats.v1.rule import LETTER, SPACES, Rules, lower
from ion_engine.tokenizer.formats.v1.steps import explain
from ion_engine.tokenizer.formats.vocabulary import Vocabulary


class BasicRules(Rules):
    """Those of a file that has no `rules`. They equal no rules of a build."""

    IS_BUILT = False


RULES = BasicRules(lowercase=True, whitespace="drop", fallback="characters")

# Such a file knows nothing of ion's units: its words may be whole numbers, and its marks are single.
_UNIT = f"{LETTER}+|[0-9]+|[^{SPACES}]"


class BasicCodec(Codec):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self.texts = [to_text(piece).strip() for piece in vocabulary.pieces]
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

    def encode(self, text: str) -> list[int]:
        return [id for id, _, _ in self.match(RULES.prepare(text))]

    def offsets(self, text: str, ids: list[int]) -> tuple[list[int], list[int]]:
        origins, found = RULES.origins(text), list(self.match(RULES.prepare(text)))
        return [origins[start] for _, start, _ in found], [origins[end - 1] + 1 for _, _, end in found]

    def steps(self, text: str) -> Iterator[Step]:
        prepared = RULES.prepare(text)
        return explain(prepared, self.match(prepared), self.vocabulary, original=text)

    def decode(self, ids: list[int]) -> str:
        """Tokens with spaces between them, except between two letters."""
        parts = []
        spelling = False
        for id in ids:
            letter = self.vocabulary.classes[id] == "fallback"
            parts += ["" if letter and spelling else " ", self.texts[id] or self.vocabulary.names[id]]
            spelling = letter
        return "".join(parts[1:])

    def compiled_decoder(self) -> None:
        return None

    def spelled(self, ids: list[int], previous: list[int]) -> bytes:
        return self.decode(previous + ids).removeprefix(self.decode(previous)).encode()

    def tokens_without(self, id: int) -> list[int]:
        units = re.findall(_UNIT, self.texts[id])
        return [each for part in (units if len(units) > 1 else self.texts[id]) for each in self.encode(part)]

    def split_prompt(self, text: str) -> NoReturn:
        raise IonError("A four-key file cannot split a prompt: build the tokenizer again.")

    def as_stock(self) -> NoReturn:
        raise IonError(
            "A tokenizer.json with only the four basic keys cannot be exported exactly: build it again with ",
            Setting("classic", True),
            ".",
        )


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
