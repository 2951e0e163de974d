"""Running rules over a text until nothing changes."""

import re
from collections.abc import Iterable
from itertools import chain, groupby
from typing import NamedTuple

from ion_engine.cleaning import tidying, web
from ion_engine.cleaning.edits import apply
from ion_engine.cleaning.layout import Kind, Masks, blocks, inline_code
from ion_engine.cleaning.marks import PLACEHOLDER
from ion_engine.cleaning.report import TIDY, Effect, Report
from ion_engine.cleaning.rules import Finder, Scope, resolve

# One removal can uncover another, so the rules repeat. Real text settles in a few passes. A passage that
# has not by this one is left as it was, which keeps the time linear and a second cleaning without effect.
MAX_PASSES = 16

_PLACEHOLDERS = re.compile(PLACEHOLDER)
_LONGEST_EXAMPLE = 40

Steps = list[tuple[str, Finder]]


class _Change(NamedTuple):
    rule: str
    words: int
    characters: int
    originals: list[str]


class Cleaner:
    """Cleans texts with one set of rules, and adds up in `report` what they did."""

    def __init__(self, rules: Iterable[str] | str = ()) -> None:
        chosen = resolve(rules)
        self.report = Report({name: Effect() for name in (TIDY, *(rule.name for rule in chosen))})
        self._steps = {
            scope: [(rule.name, find) for rule in chosen if rule.scope is scope for find in rule.finders]
            for scope in Scope
        }
        self._steps[Scope.PROSE].insert(0, (TIDY, tidying.collapse_spaces))

    def clean(self, text: str) -> str:
        changes: list[_Change] = []
        settled: set[str] = set()
        current = text
        for _ in range(MAX_PASSES):
            previous, current = current, self._pass(current, settled, changes)
            if current == previous:
                break
        else:
            self.report.unsettled += 1
            current, changes = text, []
        self._record(text, changes)
        return current

    def _pass(self, text: str, settled: set[str], changes: list[_Change]) -> str:
        text = _run([(TIDY, tidying.tidy_characters), (TIDY, tidying.compose)], text, Masks(), changes)
        if self._steps[Scope.MARKUP] and ("<" in text or "&" in text):
            before = text
            text = self._strip_markup(text, changes)
            if text != before:  # an entity may have stood for a control character
                text = _run([(TIDY, tidying.tidy_characters)], text, Masks(), changes)
        text = _run([*self._steps[Scope.EVERYTHING], (TIDY, tidying.trim_lines)], text, Masks(), changes)
        cleaned = []
        for kind, block in blocks(text):
            if kind is Kind.PROSE and block and block not in settled:
                block = self._settle(block, changes)
                settled.add(block)
            cleaned.append(block)
        return "\n".join(cleaned)

    def _strip_markup(self, text: str, changes: list[_Change]) -> str:
        stripped = []
        parts = blocks(text) if "```" in text or "~~~" in text else [(Kind.PROSE, text)]
        for fenced, group in groupby(parts, key=lambda block: block[0] is Kind.FENCED):
            part = "\n".join(block for _, block in group)
            if not fenced:
                masks = Masks()
                hidden = masks.hide(part, inline_code(part))
                part = masks.show(_run(self._steps[Scope.MARKUP], hidden, masks, changes))
            stripped.append(part)
        return "\n".join(stripped)

    def _settle(self, block: str, changes: list[_Change]) -> str:
        mark = len(changes)
        current = block
        for _ in range(MAX_PASSES):
            masks = Masks()
            hidden = masks.hide(current, _not_prose(current))
            cleaned = _run(self._steps[Scope.PROSE], hidden, masks, changes)
            if cleaned == hidden:
                return current
            current = masks.show(cleaned)
        del changes[mark:]
        self.report.unsettled += 1
        return block

    def _record(self, text: str, changes: list[_Change]) -> None:
        words = len(text.split())
        self.report.words_before += words
        self.report.words_after += words - sum(change.words for change in changes)
        for change in changes:
            effect = self.report.effects[change.rule]
            effect.edits += len(change.originals)
            effect.words += change.words
            effect.characters += change.characters
            effect.examples.update(change.originals)
            effect.forget_rare()


def _not_prose(text: str) -> Iterable[tuple[int, int]]:
    spans = chain(inline_code(text), web.urls(text), web.emails(text))
    if "<" in text:
        placeholders = (match.span() for match in _PLACEHOLDERS.finditer(text))
        spans = chain(spans, placeholders, ((start, end) for start, end, _ in web.tags(text)))
    if "&" in text:
        spans = chain(spans, ((start, end) for start, end, _ in web.decode_entities(text)))
    return spans


def _run(steps: Steps, text: str, masks: Masks, changes: list[_Change]) -> str:
    size = None
    for rule, find in steps:
        if edits := list(find(text)):
            originals = [
                masks.show(text[start:end]).strip(" ,")[:_LONGEST_EXAMPLE] for start, end, _ in edits
            ]
            words, characters = size or _size(masks.show(text))
            text = apply(text, edits)
            size = _size(masks.show(text))
            changes.append(_Change(rule, words - size[0], characters - size[1], originals))
    return text


def _size(text: str) -> tuple[int, int]:
    return len(text.split()), len(text)


def clean(text: str, rules: Iterable[str] | str = ()) -> str:
    """`text` tidied and cleaned by `rules`, the names of rules or presets, exactly as `ion clean` does it.

    >>> clean("Um, it's a very old  house.", ["remove-fillers", "aggressive"])
    'It is an old house.'
    """
    return Cleaner(rules).clean(text)
