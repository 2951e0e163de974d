"""Rules for URLs, email addresses and HTML."""

import html
import html.entities
import re
from collections.abc import Iterator

from ion_engine.cleaning.context import (
    REMOVE,
    Edits,
    Span,
    spans,
)
from ion_engine.cleaning.lexicon import (
    words,
)
from ion_engine.cleaning.rules.marks import PLACEHOLDER, SPECIAL_TOKEN

_URL = re.compile(r"[hsfgwHFW](?<![\w@/-].)(?i:(?:ttps?|f?tps?|it|ss?|ile)://|(?<=w)ww\.(?=[\w-]{1,63}\.\w))")
_URL_PART = re.compile(r"([^\s<>\"`“”‘’«»—…()\[\]{}、。，）]*)(.?)")  # and the mark that ends it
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
_SPACES = re.compile(" +")
_RAISED = re.compile(r"<sup\b[^<>]*>", re.IGNORECASE)
_END_OF = {
    "script": re.compile(r"</script\s*>", re.IGNORECASE),
    "style": re.compile(r"</style\s*>", re.IGNORECASE),
    "comment": re.compile("-->"),
}
_ENTITY = re.compile(r"&(?:amp;)*(?:(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});|(?<=;))")


def urls(text: str) -> Iterator[Span]:
    """Each URL, with its balanced brackets and without the sentence's punctuation."""
    if not ("://" in text or "www." in text or "WWW." in text):
        return
    position = 0
    while match := _URL.search(text, position):
        expected: list[str] = []
        for part in _URL_PART.finditer(text, match.end()):
            position = part.end(1)
            if not expected:
                end = position
            if part[2] in _CLOSER_OF:
                expected.append(_CLOSER_OF[part[2]])
            elif not expected or part[2] != expected.pop():
                break
        end = match.start() + len(text[match.start() : end].rstrip(".,;:!?'*"))
        if end > match.end():
            yield Span(text, match.start(), end)


def emails(text: str) -> Iterator[Span]:
    reached = 0
    for domain in spans(_DOMAIN, text):
        mailbox = _MAILBOX_BACKWARDS.match(domain.before()[::-1], 0, domain.start - reached)
        reached = domain.end
        is_file = domain.written.endswith((".png", ".jpg", ".service"))
        if mailbox and not is_file and (address := domain.widened(mailbox.end(), 0)).left != "/":
            yield address


def strip_urls(text: str) -> Edits:
    reached = 0
    for url in urls(text):
        link = url.right == ")" and _LINK_TEXT.search(text, max(reached, url.start - 305), url.start)
        if link and url.left == "(":  # a Markdown link keeps its words
            url = Span(text, link.start(), url.end + 1)
            yield url, link[1] or REMOVE
        elif text.endswith(" <", reached, url.start) and url.after().startswith(">`"):  # as does one in reST
            yield url.widened(2, 1), ""
        else:
            yield url, REMOVE
        reached = url.end + 1


def strip_emails(text: str) -> Edits:
    return ((address, REMOVE) for address in emails(text))


def tags(text: str) -> dict[Span, str]:
    """Each HTML tag and its name. A comment, a script or a style is one span with its content."""
    found: dict[Span, str] = {}
    if text.count("<") == text.count(PLACEHOLDER):
        return found
    closed = set(map(str.lower, _CLOSING_TAG.findall(text)))
    is_page = bool(_PAGE_TAG.search(text))
    # <s> and </s> begin and end a text for Llama, and in HTML they strike out some words.
    strikes_out = is_page or ("<s>" in text and "s" in closed and "[INST]" not in text)
    ends = dict(_END_OF)  # one that is searched for in vain is dropped, so as not to search again
    position = 0
    while match := _TAG.search(text, position):
        tag, slash, written, attributes, self_closing = match[0], *match.groups("")
        span, name = Span(text, *match.span()), "comment" if tag == "<!--" else written.lower() or "html"
        position = span.end
        if name in ends and not slash:
            if ending := ends[name].search(text, position):
                position = ending.end()
                found[Span(text, span.start, position)] = name
                continue
            del ends[name]
        if tag == "<!--" or (SPECIAL_TOKEN.fullmatch(tag) and not (name == "s" and strikes_out)):
            continue
        marked = slash or self_closing or "=" in attributes or name in closed
        generic = len(name) == 1 and tag.isupper()  # List<B>
        if marked or (not generic and (name in _UNMISTAKABLE or _stands_like_a_tag(span, written, is_page))):
            found[span] = name
    return found


def _stands_like_a_tag(span: Span, name: str, is_page: bool) -> bool:
    """For a bare `<name>` whose closing tag is absent, or beyond this passage."""
    if not (span.left + span.right).strip("\n"):
        return span.written != PLACEHOLDER
    if is_page and (name.islower() or name.isupper()):
        return name.lower() in _OTHER_ELEMENTS
    # In capitals it may be a stock's symbol, as in "Du Pont <DD>gets".
    return name in _OTHER_ELEMENTS and not span.left.isalnum() and (span.right.isalpha() or span.right == "<")


def strip_tags(text: str) -> Edits:
    """Neighbouring tags go together. They leave their line breaks, or a space if they parted two blocks."""
    groups: list[tuple[Span, bool]] = []
    for span, name in tags(text).items():
        parts = name not in _INLINE_TAGS and name not in ("comment", "wbr")
        if groups and not groups[-1][0].gap_to(span).strip(" "):
            earlier, parted = groups.pop()
            span, parts = earlier.through(span), parts or parted or earlier.end < span.start
        groups.append((span, parts))
    for span, parts in groups:
        left, right = span.left, span.right
        space = " " if parts and left.strip() and right not in " \t\n.,;:!?" else ""
        if left.isdigit() and _RAISED.fullmatch(span.written) and (right.isdigit() or right in ("-", "−")):
            space = "^"  # 10<sup>6</sup> is not 106
        if left in ("", "\n"):
            span = span.followed_by(_SPACES) or span
        elif (
            right in ("", "\n") and text[(line := text.rfind("\n", 0, span.start) + 1) : span.start].isspace()
        ):
            span = Span(text, line, span.end)  # tags that were alone on their line take its indentation
        yield span, "\n" * span.written.count("\n") or space


def decode_entities(text: str) -> Edits:
    for match in _ENTITY.finditer(text):
        name = match[1] or "amp"
        if name[0] == "#" or f"{name};" in html.entities.html5:
            decoded = html.unescape(f"&{name};")
            yield Span(text, *match.span()), " " if decoded.isspace() else decoded
        elif match[0].startswith("&amp;"):
            yield Span(text, match.start(), match.start(1)), "&"
