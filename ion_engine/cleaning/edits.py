"""Applying a rule's edits, and mending the text around them: spaces, commas, capitals, a and an."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ion_engine.cleaning.context import OPENERS, REACH, before, starts_sentence
from ion_engine.cleaning.lexicon import AUXILIARIES, COORDINATORS, PREPOSITIONS, article_for


class Edit(NamedTuple):
    """Put `new` in the place of a span. None takes the span out of its sentence and closes the gap."""

    start: int
    end: int
    new: str | None = None


_OPENERS = OPENERS + "*_"
_PAIRS = {"(": ")", "[": "]", "<": ">", '"': '"', "“": "”", "'": "'", "‘": "’"}
# What a gap keeps: line breaks, the indentation of its last line, and tabs, which may part two cells.
_LAYOUT = re.compile(r"\n(?=[^\n]*\Z)[ \t]*|[\t\n]")
_ONLY_SEPARATORS = re.compile(r"[\s,]*")
_TRAILING_MARKS = re.compile(r"(?:[,;:]|[.!?…]+)(?![\w/])[\"'”’)\]]*|[”)\]]+|[\"'’](?=[\s.,;:!?]|$)")
_ARTICLE = re.compile(r"(?:(?<![^\s\"“‘(\[*—])|(?<=--))(an?|An?|AN)\s+[*_\"“‘']{0,3}$")
_FIRST_WORD = re.compile(r"[*_\"“‘]{0,3}([^\W_][\w,-]*)")
_LOWER_CASE_WORD = re.compile(r"[\"'“‘]?([^\W\d_]+)(?![\w@/(]|\.\w)")
_NEVER_AFTER_ARTICLE = AUXILIARIES | COORDINATORS | PREPOSITIONS


def apply(text: str, edits: Sequence[Edit]) -> str:
    """`text` with `edits`, which are in order and do not overlap. No line break or tab is lost or gained."""
    done: list[str] = []
    merged = list(_merged(text, edits)) if any(edit.new is None for edit in edits) else edits
    left = text[: merged[0].start] if merged else text
    for index, (start, end, new) in enumerate(merged):
        right = text[end : merged[index + 1].start if index + 1 < len(merged) else len(text)]
        if new is None:
            left, right = _close_gap(text, start, end, left, right)
        else:
            if len(new) > 1 and new[0].isalpha() and new[0].lower() != text[start].lower():
                left = _agree(left, new)
            right = new + right
        done.append(left[:-REACH])
        left = left[-REACH:] + right  # the next edit may need to look back past this one
    return "".join(done) + left


def _merged(text: str, edits: Iterable[Edit]) -> Iterator[Edit]:
    """Neighbouring removals as one, each with the brackets or quotes that it would leave empty."""
    pending: list[Edit] = []
    for edit in edits:
        last = pending[-1] if pending else None
        if last and last.new is edit.new is None and _ONLY_SEPARATORS.fullmatch(text, last.end, edit.start):
            pending[-1] = Edit(last.start, edit.end)
        else:
            pending.append(edit)
    reached = 0
    for index, edit in enumerate(pending):
        if edit.new is None:
            start, end, _ = edit
            limit = pending[index + 1].start if index + 1 < len(pending) else len(text)
            while start > reached and end < limit and _PAIRS.get(text[start - 1]) == text[end]:
                if start > 1 and (text[start - 2].isalnum() or text[start - 2] == "="):
                    break
                start, end = start - 1, end + 1
            edit = Edit(start, end)
        reached = edit.end
        yield edit


def _close_gap(text: str, start: int, end: int, left: str, right: str) -> tuple[str, str]:
    """The texts on both sides of a removal, changed so that they read well side by side."""
    head, tail = left.rstrip(), right.lstrip()
    space_before, space_after = left[len(head) :], right[: len(right) - len(tail)]
    removed = text[start:end]
    at_edge = not head
    opened = (
        not space_before and head.endswith(tuple(_OPENERS)) and not head[-3:].rstrip(_OPENERS)[-1:].strip()
    )

    marks = match[0] if (match := _TRAILING_MARKS.match(tail)) and "\t" not in space_after else ""
    if marks:
        rest = tail[len(marks) :]
        tail = rest.lstrip()
        space_after += rest[: len(rest) - len(tail)]
        if at_edge or opened or (head.endswith((".", "!", "?")) and starts_sentence(text, start)):
            marks = marks.lstrip(",;:.!?…")
        elif head.endswith((",", ";", ":")) and marks[0] in ",;:.!?)]":
            head = head[:-1]
        elif head.endswith(".") and marks[0] == ".":
            marks = marks[1:]
    at_end = not tail and end + len(right) == len(text)

    gap = space_before + removed + space_after
    if "\n" in gap or "\t" in gap:
        space = "".join(_LAYOUT.findall(gap))
    elif at_end:
        space = ""
    elif at_edge:
        space = space_before
    elif marks:
        space = space_after[:1]
    elif opened or (not space_before and head.endswith(("—", "--"))):
        space = ""
    elif not space_after and tail.startswith(("—", "--")):
        space = " " if tail.lstrip("—-").startswith(" ") else ""
    else:
        space = " " if space_before or space_after or (head[-1:].isalnum() and tail[:1].isalnum()) else ""

    if removed.lstrip("(")[:1].isupper() and starts_sentence(text, start):
        tail = _capitalised(tail)
    left = head + marks + space
    return (left if "\n" in space and removed[0].isupper() else _agree(left, tail)), tail


def _capitalised(text: str) -> str:
    match = _LOWER_CASE_WORD.match(text)
    if not match or not match[1].islower() or (len(match[1]) == 1 and match[1] not in "ai"):
        return text
    return text[: match.start(1)] + match[1].capitalize() + text[match.end(1) :]


def _agree(left: str, right: str) -> str:
    """`left`, with the article at its end, if it has one, made to agree with the start of `right`."""
    if not left.rstrip(" \t\n*_\"“‘'").endswith(("a", "an", "A", "An", "AN")):
        return left
    article = _ARTICLE.search(left, max(0, len(left) - REACH))
    word = _FIRST_WORD.match(right, 0, REACH)
    if not article or not word or word[1].rstrip(",") in _NEVER_AFTER_ARTICLE:
        return left
    wanted = article_for(word[1].rstrip(","))
    if article[1][0] == "A":
        if word[1].isupper() and before(left, article.start()).isupper():
            wanted = wanted.upper()
        elif starts_sentence(left, article.start()):
            wanted = wanted.capitalize()
        else:
            return left  # plan A, vitamin A
    return left[: article.start()] + wanted + left[article.end(1) :]
