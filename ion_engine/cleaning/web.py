"""Rules for URLs, email addresses and HTML."""

import html
import html.entities
import re
from collections.abc import Iterator

from ion_engine.cleaning.edits import Edit
from ion_engine.cleaning.lexicon import words
from ion_engine.cleaning.marks import PLACEHOLDER, SPECIAL_TOKEN

_URL = re.compile(r"[hsfgwHFW](?<![\w@/-].)(?i:(?:ttps?|f?tps?|it|ss?|ile)://|(?<=w)ww\.(?=[\w-]{1,63}\.\w))")
_URL_PART = re.compile(r"[^\s<>\"`“”‘’«»—…()\[\]{}、。，）]*")
_CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
_LINK_TEXT = re.compile(r"!?\[([^\[\]\n]{0,300})\]\($")
_DOMAIN = re.compile(r"@(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24}(?![\w@]|:\w)")
_MAILBOX_BACKWARDS = re.compile(r"[\w.%+-]{0,63}\w(?:'[oOdD]\b)?(?::otliam)?")

_INLINE_TAGS = words(
    "a abbr b big cite code del em font i ins kbd label mark q s small span strong sub sup tt u"
)
# These are HTML even when never closed.
_UNMISTAKABLE = words(
    "b blockquote br div em figcaption h1 h2 h3 h4 h5 h6 hr html i iframe img li nav noscript ol optgroup "
    "p pre span strong tbody td textarea tfoot th thead tr ul wbr"
)
# These are so only in the right place: <input> or <address> in a sentence is more often a placeholder.
_OTHER_ELEMENTS = _INLINE_TAGS | words(
    "address area article aside audio base body button canvas caption center col colgroup dd details dfn "
    "dialog dl dt embed fieldset figure footer form frame frameset head header input legend link main map "
    "menu meta object option output picture samp script section select source strike style summary svg "
    "table template time title var video"
)
_PAGE_TAG = re.compile(r"<(?:html|!doctype html|/?(?:div|p|li|td|tr|h[1-6])\b|/(?:body|head))", re.IGNORECASE)
_TAG = re.compile(
    r"<(/?)([A-Za-z][A-Za-z0-9:-]{0,40})"
    r"""((?:\s+(?:[\w:@.-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+)"""
    r"|data-[\w-]+|async|defer|checked|disabled|selected|hidden|required|readonly|controls|nowrap|allowfullscreen"
    r"|autoplay|multiple|open|itemscope|download|autofocus|crossorigin|loop|muted|novalidate)){0,40})\s*(/?)>"
    r"|<!--|<!doctype[^<>]*>|<\?xml[^<>]*>",
    re.IGNORECASE,
)
_CLOSING_TAG = re.compile(r"</([A-Za-z][A-Za-z0-9:-]{0,40})\s*>")
_RAISED = re.compile(r"<sup\b[^<>]*>", re.IGNORECASE)
_END_OF = {
    "script": re.compile(r"</script\s*>", re.IGNORECASE),
    "style": re.compile(r"</style\s*>", re.IGNORECASE),
    "comment": re.compile("-->"),
}
_ENTITY = re.compile(r"&(?:amp;)*(?:(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});|(?<=;))")


def may_have_urls(text: str) -> bool:
    return "://" in text or "www." in text or "WWW." in text


def urls(text: str) -> Iterator[tuple[int, int]]:
    """The span of each URL, with its balanced brackets and without the sentence's punctuation."""
    position = 0
    while match := _URL.search(text, position):
        end = position = match.end()
        expected: list[str] = []
        while part := _URL_PART.match(text, position):
            position = part.end()
            end = end if expected else position
            bracket = text[position : position + 1]
            if bracket in _CLOSER_OF:
                expected.append(_CLOSER_OF[bracket])
            elif not expected or bracket != expected.pop():
                break
            position += 1
        end = match.start() + len(text[match.start() : end].rstrip(".,;:!?'*"))
        if end > match.end():
            yield match.start(), end


def emails(text: str) -> Iterator[tuple[int, int]]:
    reached = 0
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        mailbox = _MAILBOX_BACKWARDS.match(text[max(reached, at - 80) : at][::-1])
        reached = domain.end()
        if mailbox and not domain[0].endswith((".png", ".jpg", ".service")):
            start = at - mailbox.end()
            if not text.endswith(("//", "/"), 0, start):
                yield start, reached


def strip_urls(text: str) -> Iterator[Edit]:
    reached = 0
    for start, end in urls(text) if may_have_urls(text) else ():
        link = text.endswith("](", 0, start) and _LINK_TEXT.search(text, max(reached, start - 305), start)
        if link and text.startswith(")", end):  # a Markdown link keeps its words
            start, end = link.start(), end + 1
            yield Edit(start, end, link[1] or None)
        elif text.endswith(" <", reached, start) and text.startswith(">`", end):  # and so does one in reST
            yield Edit(start - 2, end + 1, "")
        else:
            yield Edit(start, end)
        reached = end + 1


def strip_emails(text: str) -> Iterator[Edit]:
    return (Edit(start, end) for start, end in emails(text))


def tags(text: str) -> Iterator[tuple[int, int, str]]:
    """The span and name of each HTML tag. A comment, a script or a style is one span with its content."""
    if "<" not in text:
        return
    closed = {name.lower() for name in _CLOSING_TAG.findall(text)}
    is_page = bool(_PAGE_TAG.search(text))
    # <s> and </s> begin and end a text for Llama, and in HTML they strike out some words.
    struck = "<s>" in text and "s" in closed and "[INST]" not in text
    endless: set[str] = set()  # searched for in vain once, and so not again
    position = 0
    while match := _TAG.search(text, position):
        position = match.end()
        name = "comment" if match[0] == "<!--" else (match[2] or "html").lower()
        if name in _END_OF and not match[1] and name not in endless:
            if ending := _END_OF[name].search(text, position):
                position = ending.end()
                yield match.start(), position, name
                continue
            endless.add(name)
        if SPECIAL_TOKEN.fullmatch(match[0]) and not (name == "s" and (struck or is_page)):
            continue
        marked = match[1] or match[4] or "=" in (match[3] or "") or name in closed
        generic = len(name) == 1 and match[0].isupper()  # List<B>
        unclosed = name in _UNMISTAKABLE or _stands_like_a_tag(text, match, is_page)
        if match[0] != "<!--" and (marked or (unclosed and not generic)):
            yield match.start(), position, name


def _stands_like_a_tag(text: str, match: re.Match[str], is_page: bool) -> bool:
    """For a bare `<name>` whose closing tag is absent, or beyond this passage."""
    left, right = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
    if not (left + right).strip("\n"):
        return match[0] != PLACEHOLDER
    name = match[2] or ""
    if is_page and (name.islower() or name.isupper()):
        return name.lower() in _OTHER_ELEMENTS
    # In capitals it may be a stock's symbol, as in "Du Pont <DD>gets".
    return name in _OTHER_ELEMENTS and not left.isalnum() and (right.isalpha() or right == "<")


def strip_tags(text: str) -> Iterator[Edit]:
    """Neighbouring tags go together. They leave their line breaks, or a space if they parted two blocks."""
    groups: list[tuple[int, int, bool]] = []
    for start, end, name in tags(text):
        parts = name not in _INLINE_TAGS and name not in ("comment", "wbr")
        if groups and not text[groups[-1][1] : start].strip(" "):
            first, last, parted = groups.pop()
            start, parts = first, parts or parted or last < start
        groups.append((start, end, parts))
    for start, end, parts in groups:
        left, right = text[start - 1 : start], text[end : end + 1]
        if not left.strip("\n"):
            while text[end : end + 1] == " ":
                end += 1
        if right in ("", "\n") and not text[(line := text.rfind("\n", 0, start) + 1) : start].strip():
            start = line  # tags that were alone on their line take its indentation with them
        space = " " if parts and left.strip() and right.strip(" \t\n.,;:!?") else ""
        if (
            left.isdigit()
            and _RAISED.fullmatch(text, start, end)
            and (right.isdigit() or right in tuple("-−"))
        ):
            space = "^"  # 10<sup>6</sup> is not 106
        yield Edit(start, end, "\n" * text.count("\n", start, end) or space)


def decode_entities(text: str) -> Iterator[Edit]:
    for match in _ENTITY.finditer(text):
        name = match[1] or "amp"
        if name[0] == "#" or f"{name};" in html.entities.html5:
            decoded = html.unescape(f"&{name};")
            yield Edit(*match.span(), " " if decoded.isspace() else decoded)
        elif match.start(1) > match.start() + 1:
            yield Edit(match.start(), match.start(1), "&")
