"""Running rules over a text until nothing changes."""

import re
import string
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from ion_engine.cleaning.context import CUES, Finder, Span, spans
from ion_engine.cleaning.edits import apply
from ion_engine.cleaning.layout import blocks, hide, inline_code
from ion_engine.cleaning.report import CleaningReport, Effect
from ion_engine.cleaning.rules import Scope, resolve, tidying, web
from ion_engine.cleaning.rules.marks import PLACEHOLDER, SPECIAL_TOKEN

Steps = list[tuple[str, Finder]]  # each with the name of its rule

# One removal can uncover another, so the rules repeat. Real text settles in a few passes. A passage that
# has not by this one is left as it was, which keeps the time linear and a second cleaning without effect.
MAX_PASSES = 16

_TIDY, _MISREAD = "tidy", "misread-windows"
_CHARACTERS: Steps = [
    (_MISREAD, tidying.restore_windows),
    (_TIDY, tidying.tidy_characters),
    (_TIDY, tidying.compose),
]
_TOKEN = re.compile(f"{SPECIAL_TOKEN.pattern}|{PLACEHOLDER}")
_BETWEEN_CELLS = re.compile(r"(?<!\s) *\t")
_NEVER_A_CUE = (string.ascii_letters + " \n,.").encode()
_LONGEST_EXAMPLE = 40


class Cleaner:
    """Cleans texts with one set of rules, and adds up in `report` what they did."""

    def __init__(self, rules: Iterable[str] | str = ()) -> None:
        chosen = resolve(rules)
        self.report = CleaningReport()
        for name in (_TIDY, *(rule.name for rule in chosen)):
            self.report.effects[name] = Effect()

        def steps(scope: Scope) -> Steps:
            return [(rule.name, find) for rule in chosen if rule.scope == scope for find in rule.finders]

        self._markup = steps("markup")
        self._everything = [*steps("everything"), (_TIDY, tidying.trim_lines)]
        self._prose = [
            (step, CUES.get(step[1])) for step in [(_TIDY, tidying.collapse_spaces), *steps("prose")]
        ]
        # Of the text in hand: each change's rule, lost words and characters, and replaced texts.
        self._changes: list[tuple[str, int, int, list[str]]] = []
        self._clean_blocks: set[str] = set()

    def clean(self, text: str) -> str:
        cleaned = text and self._settle(self._pass, text)
        self.report.words_before += len(text.split())
        for rule, words, characters, originals in self._changes:
            examples = [
                f"U+{ord(original):04X}" if rule == _MISREAD else original.strip(" ,")[:_LONGEST_EXAMPLE]
                for original in originals
            ]
            self.report.effects[rule].add(len(examples), words, characters, examples)
        self._changes, self._clean_blocks = [], set()
        return cleaned

    def _settle(self, change: Callable[[str], str], text: str) -> str:
        """Repeat `change` until it does nothing. If that never happens, the text stays as it was."""
        earlier, current = len(self._changes), text
        for _ in range(MAX_PASSES):
            previous, current = current, change(current)
            if current == previous:
                return current
        del self._changes[earlier:]
        self.report.unsettled += 1
        return text

    def _pass(self, text: str) -> str:
        text = self._run(_CHARACTERS, text)
        if self._markup and (text.count("<") > text.count(PLACEHOLDER) or "&" in text):
            stripped = self._strip_markup(text)
            if stripped != text:  # an entity may have stood for a control character
                text = self._run(_CHARACTERS, stripped)
        cleaned = []
        for kind, block in blocks(self._run(self._everything, text)):
            if kind == "prose" and block and block not in self._clean_blocks:
                block = self._settle(self._clean_prose, block)
                self._clean_blocks.add(block)
            cleaned.append(block)
        return "\n".join(cleaned)

    def _strip_markup(self, text: str) -> str:
        stripped = []
        parts = blocks(text) if "```" in text or "~~~" in text else [("prose", text)]
        for fenced, group in groupby(parts, lambda block: block[0] == "fenced"):
            part = "\n".join(block for _, block in group)
            stripped.append(part if fenced else self._run(self._markup, part, [*inline_code(part)]))
        return "\n".join(stripped)

    def _clean_prose(self, block: str) -> str:
        """Most rules cannot apply to most blocks, so only those whose cues are there are run."""
        present = block.encode("utf-8", "replace").translate(None, _NEVER_A_CUE)
        due = [step for step, cues in self._prose if not cues or not cues.isdisjoint(present)]
        return self._run(due, block, _not_prose(block), is_prose=True)

    def _run(self, steps: Steps, text: str, hidden: Sequence[Span] = (), *, is_prose: bool = False) -> str:
        """`text` after each of `steps`, none of which sees inside the spans of `hidden`."""
        masked, show = hide(text, hidden) if hidden else (text, str)
        words = None
        for rule, find in steps:
            if not (edits := list(find(masked))):
                continue
            if (
                is_prose and hidden and SPECIAL_TOKEN.search(text)
            ):  # which may end a document, even in an aside
                edits = [(span, new) for span, new in edits if not SPECIAL_TOKEN.search(show(span.written))]
            if is_prose and "\t" in text:  # the cells of a row are not one sentence
                edits = [
                    (span, new)
                    for span, new in edits
                    if not _BETWEEN_CELLS.search(masked, span.start, span.end)
                ]
            if edits:
                words_before, length = words or len(text.split()), len(text)
                masked = apply(masked, edits)
                text = show(masked)
                words = len(text.split())
                originals = [show(span.written) for span, _ in edits]
                self._changes.append((rule, words_before - words, length - len(text), originals))
        return text


def _not_prose(text: str) -> list[Span]:
    found = list(web.urls(text))
    if "`" in text:
        found += inline_code(text)
    if "@" in text:
        found += web.emails(text)
    if "<" in text or "[" in text:
        found += [*spans(_TOKEN, text), *web.tags(text)]
    if "&" in text:
        found += [span for span, _ in web.decode_entities(text)]
    return found


def clean(text: str, rules: Iterable[str] | str = ()) -> str:
    """`text` tidied and cleaned by `rules`, the names of rules or presets, exactly as `ion clean` does it.

    >>> clean("Um, it's a very old  house.", ["remove-fillers", "aggressive"])
    'It is an old house.'
    """
    return Cleaner(rules).clean(text)
