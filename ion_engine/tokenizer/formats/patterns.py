"""A list of strings as a regex that Oniguruma, fancy-regex and JavaScript all run quickly."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, groupby
from math import fsum
from os.path import commonprefix
from typing import NamedTuple

from ion_engine.tokenizer.formats.stock import escape

_MAX_NESTING = 48  # fancy-regex, the engine of tiktoken and `tokenizers` 1.0, refuses 64 nested groups
_MAX_BRANCHES = 12  # more are cut into ranges, and one look at the next character skips a range
_RANGES = 4


class Choice(NamedTuple):
    """A string to match. `check` is a look-around that must hold after it, and `uses` is how common it is."""

    text: str
    check: str = ""
    uses: float = 1


def longest_of(choices: Iterable[Choice]) -> str:
    """A regex for the longest choice whose check holds. There is at least one, and no text comes twice.

    It is a trie, and may be joined to other patterns without brackets.

    >>> longest_of([Choice(" of", "(?!f)"), Choice(" of the"), Choice(" on", uses=5)])
    ' o(?:n|f(?: the|(?!f)))'
    """
    return _trie(sorted(choices), 0, 0)


def _trie(choices: list[Choice], start: int, nesting: int) -> str:
    """Alternatives for what follows the first `start` characters, which these sorted choices share.

    Engines try branches in turn, so the most used go first, and stopping here goes last. Branches that
    all end in the same check share one copy of it.
    """
    if len(choices) == 1 or nesting == _MAX_NESTING:
        return _either([escape(choice.text[start:]) + choice.check for choice in reversed(choices)])
    stops = len(choices[0].text) == start
    groups = []
    sharing: defaultdict[str, list[Choice]] = defaultdict(list)
    for _, same in groupby(choices[stops:], lambda choice: choice.text[start]):
        group = list(same)
        if (check := group[0].check) and all(choice.check == check for choice in group):
            sharing[check] += (Choice(choice.text, "", choice.uses) for choice in group)
        else:
            groups.append(group)
    branches = [(_uses(group), _trie(group, start, nesting + 1) + check) for check, group in sharing.items()]
    for group in groups if len(groups) <= _MAX_BRANCHES else _ranges(groups):
        first, last = group[0].text, group[-1].text
        shared = len(commonprefix([first, last]))  # noqa: RUF071 (characters are meant)
        lead = escape(first[start:shared]) or f"(?=[{_edge(first[start])}-{_edge(last[start])}])"
        branches.append((_uses(group), lead + _trie(group, shared, nesting + 1)))
    return _either([branch for _, branch in sorted(branches, reverse=True)] + [choices[0].check] * stops)


def _uses(choices: list[Choice]) -> float:
    return fsum(choice.uses for choice in choices)  # `sum` rounds differently from Python 3.12


def _ranges(groups: list[list[Choice]]) -> list[list[Choice]]:
    """Neighbouring groups, joined into a few that are used about equally."""
    uses = list(map(_uses, groups))
    total = fsum(uses)
    ranges: defaultdict[int, list[Choice]] = defaultdict(list)
    for group, own, so_far in zip(groups, uses, accumulate(uses), strict=True):
        ranges[int((so_far - own / 2) / total * _RANGES)] += group
    return list(ranges.values())


def _edge(character: str) -> str:
    return f"\\x{ord(character):02x}" if character.isascii() and not character.isalnum() else character


def _either(patterns: list[str]) -> str:
    return patterns[0] if len(patterns) == 1 else f"(?:{'|'.join(patterns)})"
