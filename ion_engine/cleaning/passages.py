"""Cutting a long document into passages that can be cleaned apart."""

import re
from collections.abc import Generator, Iterable, Iterator

PASSAGE_LENGTH = 2**16
MAX_PASSAGE_LENGTH = 2**21

_PARAGRAPH_END = re.compile(r"\n(?:(?<=\n\n)(?=\w)|(?:(?<=[a-z][.!?]\n)|(?<=[a-z][.!?][\"'”’]\n))(?=[A-Z]))")
_LAST_RESORTS = (re.compile(r"\n"), re.compile(r"(?<=[a-z]{3}\.) (?=[A-Z][a-z])"))
_ANY_SEPARATOR = re.compile(r"\n|(?<=\w) (?=\w)")
_SPANS_PARAGRAPHS = re.compile(r"`(?<![^\s].)``|~(?<![^\s].)~~[a-z]+(?=\n)|<(?:!--|(?i:script|style)\b)")
_ENDINGS = {"<!--": "-->", "<script": "(?i)</script", "<style": "(?i)</style"}


def passages(pieces: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each passage with the separator that follows it. End to end they are the text of `pieces`."""
    text = ""
    wanted = 2 * MAX_PASSAGE_LENGTH
    for piece in pieces:
        text += piece
        if len(text) >= wanted:
            text = yield from _take(text, keep=MAX_PASSAGE_LENGTH)
            wanted = max(2 * MAX_PASSAGE_LENGTH, 2 * len(text))  # a text with no cut is searched seldom
    yield (yield from _take(text, keep=PASSAGE_LENGTH)), ""


def _take(text: str, keep: int) -> Generator[tuple[str, str], None, str]:
    start = 0
    while len(text) - start > keep and (cut := _cut(text, start)):
        yield text[start : cut.start()], cut[0]
        start = cut.end()
    return text[start:]


def _cut(text: str, start: int) -> re.Match[str] | None:
    """The first paragraph's end after PASSAGE_LENGTH that is in no code fence, script or comment."""
    limit = start + MAX_PASSAGE_LENGTH
    position = start
    cut = _PARAGRAPH_END.search(text, start + PASSAGE_LENGTH, limit)
    while cut and (opening := _SPANS_PARAGRAPHS.search(text, position, cut.start())):
        mark = opening[0].strip().lower()
        ending = re.compile(_ENDINGS.get(mark, rf"\n[ \t]*{mark[:3]}")).search(text, opening.end(), limit)
        if not ending:
            break
        position = ending.end()
        if position > cut.start():
            cut = _PARAGRAPH_END.search(text, position, limit)
    if cut or len(text) <= limit:
        return cut
    nearby = (cuts.search(text, limit - PASSAGE_LENGTH, limit) for cuts in _LAST_RESORTS)
    return next(filter(None, nearby), None) or _ANY_SEPARATOR.search(text, limit)
