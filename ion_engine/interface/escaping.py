"""Hiding the special tokens that a message spells, so that only a template's own are special.

While the template runs, a stand-in replaces the first character of each: `<|im_end|>` becomes `𪀀|im_end|>`.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import chain, count
from typing import Any

from ion_engine.runtime.errors import IonError

MAX_NESTING = 100  # of the lists and objects in a message
THINK_OPENING, THINK_CLOSING = "<think>", "</think>"
_CONTROLS = "\1\2\3\4\5\6"  # as marks, they keep a long text at one byte for each character
_FIRST_STAND_IN = 0x2A000  # rare ideographs: `repr`, `upper` and `strip` leave them as they are


class Escaped:
    """A copy of a template's `variables` that spells none of `specials`.

    `brackets` (two) and `cursor` are characters that occur nowhere, with which to mark places in the text.
    """

    def __init__(self, variables: dict[str, Any], specials: tuple[str, ...], template: str) -> None:
        self._spelled, firsts = _spellings(specials)
        strings: list[str] = []

        def collect(text: str) -> str:
            strings.append(text)
            return text

        self.variables = _map_strings(variables, collect)
        said = "".join(strings)
        seen = "".join([template, *specials, said])
        rare = (character for character in map(chr, count(_FIRST_STAND_IN)) if character not in seen)
        controls = chain((character for character in _CONTROLS if character not in seen), rare)
        self.brackets, self.cursor = next(controls) + next(controls), next(rare)
        self.stand_ins = dict(zip(firsts, rare, strict=False))
        if any(first in said for first in firsts):
            self.variables = _map_strings(self.variables, self._hide)

    def _hide(self, text: str) -> str:
        return self._spelled.sub(lambda match: self.stand_ins[match[0]], text)

    def restore(self, text: str) -> str:
        for first, stand_in in self.stand_ins.items():
            text = text.replace(stand_in, first)
        return text

    def show_think_blocks(self, *, needs_opening: bool) -> None:
        """Restore the tags of a think block that starts a reply: they are the model's own structure.

        Some data leaves the opening tag to the prompt. Only a template that knows the tags can supply it.
        """
        for message in self.variables["messages"]:
            content = message.get("content")
            if (
                message["role"] != "assistant"
                or not isinstance(content, str)
                or message.get("reasoning_content")
            ):
                continue
            thought, closing, answer = self.restore(content).partition(THINK_CLOSING)
            space, opening, thought_alone = thought.partition(THINK_OPENING)
            if opening and not space.strip():
                message["content"] = (
                    space + opening + self._hide(thought_alone) + closing + self._hide(answer)
                )
            elif closing and not opening and not needs_opening:
                message["content"] = self._hide(thought) + closing + self._hide(answer)


@lru_cache(maxsize=16)
def _spellings(specials: tuple[str, ...]) -> tuple[re.Pattern[str], list[str]]:
    """A pattern for the first character of each special token, and those characters.

    A string that ends on half a marker, such as `<|im_`, counts: the next string could complete it.
    """
    halves = {name[:end] for name in specials if not name[0].isalnum() for end in range(1, len(name))}
    whole, half = ("|".join(map(re.escape, each)) or "(?!)" for each in (specials, halves))
    firsts = sorted({name[0] for name in specials})
    starts = (rf"{re.escape(first)}(?<=(?={whole}|(?:{half})\s*\Z).)" for first in firsts)
    return re.compile("|".join(starts) or "(?!)", re.DOTALL), firsts


def _map_strings(value: Any, change: Callable[[str], str], depth: int = 0) -> Any:
    """A copy made of JSON's types alone, with `change` applied to each string that is not a field's name."""
    if depth > MAX_NESTING:
        raise IonError(f"A message may be nested up to {MAX_NESTING} deep.")
    if isinstance(value, str):
        return change(value)
    if value is None:
        return value
    if isinstance(value, (dict, Mapping)):  # `dict` first, as testing for `Mapping` is slow
        return {
            key if _is_name(key) else _map_strings(key, change): (
                change(item) if type(item) is str else _map_strings(item, change, depth + 1)
            )
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [_map_strings(item, change, depth + 1) for item in value]
    if isinstance(value, int | float):
        return value
    raise IonError(f"Messages and tools hold only what JSON can, and not a {type(value).__name__}.")


@lru_cache(maxsize=256)
def _is_name(key: Any) -> bool:
    return isinstance(key, str) and key.isascii() and key.isidentifier()
