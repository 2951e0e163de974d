"""Special tokens that a corpus spells, such as a literal `<|endoftext|>`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import compress, count, repeat
from operator import contains

from ion_engine.runtime.errors import Message, Setting
from ion_engine.runtime.events import Notice
from ion_engine.runtime.text import any_of

_TOKENS_NAMED = 3


class Spellings:
    """Finds special tokens as `encode` does: from the left, and the longest first."""

    def __init__(self, special_tokens: Iterable[str]) -> None:
        self._names = list(filter(None, special_tokens))
        self._pattern = any_of(self._names)
        self._first_characters = {name[0] for name in self._names}

    def found_in(self, texts: list[str]) -> dict[int, list[str]]:
        """The special tokens of each text that has any, by its index."""
        # Looking for one character rules out most texts far sooner than the pattern does.
        having = (map(contains, texts, repeat(first)) for first in self._first_characters)
        likely = {index for flags in having for index in compress(count(), flags)}
        return {index: found for index in sorted(likely) if (found := self._pattern.findall(texts[index]))}

    def lie_across(self, left: str, right: str) -> bool:
        """Whether a special token starts in `left` and ends in `right`."""
        both, cut = left + right, len(left)
        return any(name in both[max(cut - len(name) + 1, 0) : cut + len(name) - 1] for name in self._names)


def spelled_notice(counts: Mapping[str, int]) -> Notice:
    total = sum(counts.values())
    named = [f"{name} {times:,}" for name, times in Counter(counts).most_common(_TOKENS_NAMED)]
    listed = ", ".join(named) + (", …" if len(counts) > _TOKENS_NAMED else "")
    how_often = "once" if total == 1 else f"{total:,} times"
    return Notice(
        Message(
            f"Special tokens are spelled {how_often} ({listed}), and were encoded as text. ",
            Setting("allow_special", True),
            " gives them their ids.",
        )
    )
