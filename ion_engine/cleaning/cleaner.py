"""Running rules over a text until nothing changes."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from ion_engine.cleaning import tidying, web
from ion_engine.cleaning.cues import Dispatcher, Finder
from ion_engine.cleaning.edits import apply
from ion_engine.cleaning.layout import Kind, Masks, blocks, inline_code
from ion_engine.cleaning.marks import PLACEHOLDER, SPECIAL_TOKEN
from ion_engine.cleaning.report import MISREAD, TIDY, Effect, Report
from ion_engine.cleaning.rules import Scope, resolve

# One removal can uncover another, so the rules repeat. Real text settles in a few passes. A passage that
# has not by this one is left as it was, which keeps the time linear and a second cleaning without effect.
MAX_PASSES = 16

_PLACEHOLDERS = re.compile(PLACEHOLDER)
_BETWEEN_CELLS = re.compile(r"(?<!\s) *\t")
_LONGEST_EXAMPLE = 40


class _Change(NamedTuple):
    rule: str
    words: int
    characters: int
    originals: list[str]


class _Steps:
    """Finders that run one after another, each with the name of its rule."""

    def __init__(self, steps: Sequence[tuple[str, Finder]], *, is_prose: bool = False) -> None:
        self.steps = steps
        self._is_prose = is_prose
        self._dispatcher = Dispatcher([find for _, find in steps])

    def run(self, text: str, changes: list[_Change], spans: Sequence[tuple[int, int]] = ()) -> str:
        """`text` after every step, none of which sees inside `spans`."""
        masks = Masks()
        hidden = masks.hide(text, spans) if spans else text
        # What an edit newly calls for waits for the next pass.
        due = self._dispatcher.due(hidden)
        words = None
        while due:
            rule, find = self.steps[(due & -due).bit_length() - 1]
            due &= due - 1
            edits = list(find(hidden))
            if edits and spans and self._is_prose:  # even inside an aside, one may end a document
                edits = [e for e in edits if not SPECIAL_TOKEN.search(masks.show(hidden[e.start : e.end]))]
            if edits and self._is_prose and "\t" in hidden:  # the cells of a row are not one sentence
                edits = [e for e in edits if not _BETWEEN_CELLS.search(hidden, e.start, e.end)]
            if edits:
                originals = [hidden[start:end] for start, end, _ in edits]
                words_before, length = words or len(text.split()), len(text)
                hidden = apply(hidden, edits)
                text = masks.show(hidden) if spans else hidden
                words = len(text.split())
                originals = [masks.show(original) for original in originals] if spans else originals
                changes.append(_Change(rule, words_before - words, length - len(text), originals))
        return text


class Cleaner:
    """Cleans texts with one set of rules, and adds up in `report` what they did."""

    def __init__(self, rules: Iterable[str] | str = ()) -> None:
        chosen = resolve(rules)
        self.report = Report({name: Effect() for name in (TIDY, *(rule.name for rule in chosen))})

        def steps(scope: Scope) -> list[tuple[str, Finder]]:
            return [(rule.name, find) for rule in chosen if rule.scope is scope for find in rule.finders]

        self._characters = _Steps(
            [(MISREAD, tidying.restore_windows), (TIDY, tidying.tidy_characters), (TIDY, tidying.compose)]
        )
        self._markup = _Steps(steps(Scope.MARKUP))
        self._everything = _Steps([*steps(Scope.EVERYTHING), (TIDY, tidying.trim_lines)])
        self._prose = _Steps([(TIDY, tidying.collapse_spaces), *steps(Scope.PROSE)], is_prose=True)

    def clean(self, text: str) -> str:
        if not text:  # as between the texts of records
            return text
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
        text = self._characters.run(text, changes)
        if self._markup.steps and (text.count("<") > text.count(PLACEHOLDER) or "&" in text):
            stripped = self._strip_markup(text, changes)
            if stripped != text:  # an entity may have stood for a control character
                text = self._characters.run(stripped, changes)
        text = self._everything.run(text, changes)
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
                part = self._markup.run(part, changes, inline_code(part))
            stripped.append(part)
        return "\n".join(stripped)

    def _settle(self, block: str, changes: list[_Change]) -> str:
        mark = len(changes)
        current = block
        for _ in range(MAX_PASSES):
            previous, current = current, self._prose.run(current, changes, _not_prose(current))
            if current == previous:
                return current
        del changes[mark:]
        self.report.unsettled += 1
        return block

    def _record(self, text: str, changes: list[_Change]) -> None:
        words = len(text.split())
        self.report.words_before += words
        self.report.words_after += words - sum(change.words for change in changes)
        for change in changes:
            effect = self.report.effects.setdefault(change.rule, Effect())
            effect.edits += len(change.originals)
            effect.words += change.words
            effect.characters += change.characters
            for original in change.originals:
                shown = f"U+{ord(original):04X}" if change.rule == MISREAD else original.strip(" ,")
                effect.examples[shown[:_LONGEST_EXAMPLE]] += 1
            effect.forget_rare()


def _not_prose(text: str) -> list[tuple[int, int]]:
    spans = list(web.urls(text)) if web.may_have_urls(text) else []
    if "`" in text:
        spans += inline_code(text)
    if "@" in text:
        spans += web.emails(text)
    if "<" in text or "[" in text:
        spans += [match.span() for match in SPECIAL_TOKEN.finditer(text)]
    if "<" in text:
        spans += [match.span() for match in _PLACEHOLDERS.finditer(text)]
        if text.count("<") > text.count(PLACEHOLDER):
            spans += [(start, end) for start, end, _ in web.tags(text)]
    if "&" in text:
        spans += [(start, end) for start, end, _ in web.decode_entities(text)]
    return spans


def clean(text: str, rules: Iterable[str] | str = ()) -> str:
    """`text` tidied and cleaned by `rules`, the names of rules or presets, exactly as `ion clean` does it.

    >>> clean("Um, it's a very old  house.", ["remove-fillers", "aggressive"])
    'It is an old house.'
    """
    return Cleaner(rules).clean(text)
