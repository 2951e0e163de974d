"""Applying a rule's edits, and mending the text around them: spaces, commas, capitals, a and an."""

import re

from ion_engine.cleaning.context import (
    OPENERS,
    REACH,
    REMOVE,
    Edit,
    Span,
)
from ion_engine.cleaning.lexicon import (
    AUXILIARIES,
    COORDINATORS,
    PREPOSITIONS,
    article_for,
)

_OPENERS = tuple(OPENERS)
_PAIRS = {"()", "[]", "<>", '""', "“”", "''", "‘’"}
# What a gap keeps: line breaks, the indentation of its last line, and tabs, which may part two cells.
_LAYOUT = re.compile(r"\n(?=[^\n]*\Z)[ \t]*|[\t\n]")
_ONLY_SEPARATORS = re.compile(r"[\s,]*")
_TRAILING_MARKS = re.compile(r"(?:[,;:]|[.!?…]+)(?![\w/])[\"'”’)\]]*|[”)\]]+|[\"'’](?=[\s.,;:!?]|$)")
_ARTICLE = re.compile(r"(?:(?<![^\s\"“‘(\[*—])|(?<=--))(an?|An?|AN)\s+[*_\"“‘']{0,3}$")
_FIRST_WORD = re.compile(r"[*_\"“‘]{0,3}([^\W_](?:[\w,-]*[\w-])?)")
_LOWER_CASE_WORD = re.compile(r"\A([\"'“‘]?)([^\W\d_]+)(?![\w@/(]|\.\w)")
_NEVER_AFTER_ARTICLE = AUXILIARIES | COORDINATORS | PREPOSITIONS


def apply(text: str, edits: list[Edit]) -> str:
    """`text` with `edits`, which are in order and do not overlap. No line break or tab is lost or gained."""
    if REMOVE in [new for _, new in edits]:
        edits = _merged(text, edits)
    done, left = [], text[: edits[0][0].start]
    for following, (span, new) in enumerate(edits, 1):
        limit = edits[following][0].start if following < len(edits) else len(text)
        if new is REMOVE:
            left, right = _close_gap(span, left, text[span.end : limit])
        else:
            if len(new) > 1 and new[0].isalpha() and new[0].lower() != text[span.start].lower():
                left = _agree(left, new)
            right = new + text[span.end : limit]
        done.append(left[:-REACH])
        left = left[-REACH:] + right  # the next edit may need to look back past this one
    return "".join(done) + left


def _merged(text: str, edits: list[Edit]) -> list[Edit]:
    """Neighbouring removals as one, each with the brackets or quotes that it would leave empty."""
    merged: list[Edit] = []
    for span, new in edits:
        if (
            merged
            and merged[-1][1] is new is REMOVE
            and _ONLY_SEPARATORS.fullmatch(merged[-1][0].gap_to(span))
        ):
            span = merged.pop()[0].through(span)
        merged.append((span, new))
    reached = 0
    for index, (span, new) in enumerate(merged):
        limit = merged[index + 1][0].start if index + 1 < len(merged) else len(text)
        while (
            span.left + span.right in _PAIRS and new is REMOVE and reached < span.start and span.end < limit
        ):
            pair = span.widened(1, 1)
            if pair.left.isalnum() or pair.left == "=":  # f(x), a="x"
                break
            span = pair
        merged[index], reached = (span, new), span.end
    return merged


def _close_gap(span: Span, left: str, right: str) -> tuple[str, str]:
    """The texts on both sides of a removal, changed so that they read well side by side."""
    head, tail = left.rstrip(), right.lstrip()
    space_before, space_after = left.removeprefix(head), right.removesuffix(tail)
    removed, at_edge = span.written, not head
    opened = left.endswith(_OPENERS) and not head[-3:].rstrip(OPENERS)[-1:].strip()

    marks = match[0] if (match := _TRAILING_MARKS.match(tail)) and "\t" not in space_after else ""
    if marks:
        rest = tail.removeprefix(marks)
        tail = rest.lstrip()
        space_after += rest.removesuffix(tail)
        if at_edge or opened or (head.endswith((".", "!", "?")) and span.starts_sentence()):
            marks = marks.lstrip(",;:.!?…")
        elif head.endswith((",", ";", ":")) and marks[0] in ",;:.!?)]":
            head = head[:-1]
        elif head.endswith("."):
            marks = marks.removeprefix(".")

    gap = space_before + removed + space_after
    if "\n" in gap or "\t" in gap:
        space = "".join(_LAYOUT.findall(gap))
    elif not tail and span.end + len(right) == len(span.text):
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

    if removed.lstrip("(")[:1].isupper() and span.starts_sentence():
        tail = _LOWER_CASE_WORD.sub(_capitalised, tail)
    left = head + marks + space
    return (left if "\n" in space and removed[0].isupper() else _agree(left, tail)), tail


def _capitalised(match: re.Match[str]) -> str:
    quote, word = match.groups()
    return quote + word.capitalize() if word.islower() and (len(word) > 1 or word in "ai") else match[0]


def _agree(left: str, right: str) -> str:
    """`left`, with the article at its end, if it has one, made to agree with the start of `right`."""
    if not left.rstrip(" \t\n*_\"“‘'").endswith(("a", "an", "A", "An", "AN")):
        return left
    found = _ARTICLE.search(left, len(left) - REACH)
    word = _FIRST_WORD.match(right, 0, REACH)
    if not found or not word or word[1] in _NEVER_AFTER_ARTICLE:
        return left
    article, wanted = Span(left, *found.span(1)), article_for(word[1])
    if article.written.startswith("A"):
        if word[1].isupper() and article.before().isupper():
            wanted = wanted.upper()
        elif article.starts_sentence():
            wanted = wanted.capitalize()
        else:
            return left  # plan A, vitamin A
    return left[: article.start] + wanted + left[article.end :]
