"""Special tokens that a corpus spells, such as a literal `<|endoftext|>`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise

from ion_engine.corpus.batches import Batch
from ion_engine.runtime.errors import Message, Setting
from ion_engine.runtime.events import Notice
from ion_engine.runtime.text import any_of, to_bytes, to_text

_TOKENS_NAMED = 3


class Spellings:
    """Finds special tokens as `encode` does: from the left, and the longest first."""

    def __init__(self, special_tokens: Iterable[str]) -> None:
        self._names = list(filter(None, special_tokens))
        self._pattern = re.compile(to_bytes(any_of(self._names).pattern))
        self._first_characters = {to_bytes(name[0]) for name in self._names}

    def found_in(self, batch: Batch) -> dict[int, list[str]]:
        """The special tokens of each text that has any and is no conversation, by its index."""
        # Looking for one character rules out most texts far sooner than the pattern does.
        return {
            index: list(map(to_text, found))
            for first in filter(batch.data.__contains__, self._first_characters)
            for index, span in enumerate(pairwise([0, *batch.ends.tolist()]))
            if batch.data.find(first, *span) >= 0 and index not in batch.conversations
            if (found := self._pattern.findall(batch.data, *span))
        }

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
