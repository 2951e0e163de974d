"""What a cleaning did."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

_EXAMPLES_KEPT = 2000


@dataclass
class Effect:
    """One rule's work. `words` and `characters` are net removals, so an expansion makes them negative.

    `examples` counts what it removed or replaced. Rare entries are forgotten, to bound the memory.
    """

    edits: int = 0
    words: int = 0
    characters: int = 0
    examples: Counter[str] = field(default_factory=Counter)

    def add(self, edits: int, words: int, characters: int, examples: Iterable[str]) -> None:
        self.edits += edits
        self.words += words
        self.characters += characters
        self.examples.update(examples)
        if len(self.examples) > _EXAMPLES_KEPT:
            self.examples = Counter(dict(self.examples.most_common(_EXAMPLES_KEPT // 2)))


@dataclass
class CleaningReport:
    """Words are what white space parts. `effects` has one entry for each rule, after one for "tidy".

    It also has one for "misread-windows", if any Windows punctuation was restored.
    `unsettled` counts the passages left as they were, because cleaning them never came to an end.
    """

    effects: defaultdict[str, Effect] = field(default_factory=partial(defaultdict, Effect))
    words_before: int = 0
    files: int = 0
    unsettled: int = 0

    @property
    def words_after(self) -> int:
        return self.words_before - sum(effect.words for effect in self.effects.values())

    def add(self, other: "CleaningReport") -> None:
        for name, effect in other.effects.items():
            self.effects[name].add(**vars(effect))
        self.words_before += other.words_before
        self.unsettled += other.unsettled
