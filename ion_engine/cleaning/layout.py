"""Telling prose from code and tables, and hiding what the rules must not read."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import attrgetter
from typing import Literal

from ion_engine.cleaning.context import (
    Span,
    spans,
)

# "code" is so by its looks alone, and may yet be HTML.
Kind = Literal["prose", "code", "fenced"]

_FENCE = re.compile(r"```+(?=[^`]*$)|~~~(?=[a-z]*$)")
_CODE_LINE = re.compile(
    r""">>>(?:\ |$) | \$\ [a-z./] | \#(?:include|define|ifn?def|endif|pragma|!) | /\* | \.\.\ \S
    | (?:async\ )?def\ \w+\( | class\ \w+[(:] | import\ [\w.]+(?:\ as\ \w+)?;?$ | from\ [\w.]+\ import\b
    | (?:(?:const|let|var|int|char|export)\ )?[a-z_][\w.\[\]]*\ [-+*|:]?=\s
      (?!(?:\S+\ ){1,3}[a-z]+\ [a-z]+\ [a-z])
    | [a-z_][\w.]*\((?!s\)).*[);,:]$ | (?:if|for|while|switch)\ \(.*[){;]$ | (?:else|try|finally):$
    | \}[;,)]*$ | \+[-=]{3} | \|.*\|$""",
    re.VERBOSE,
)
_INDENTED_CODE_LINE = re.compile(r"return\b\S*(?: \S+){0,3}$|(?:if|elif|for|while|with|except) .*:$|//|# ")
_COLUMN_RULE = re.compile(r"[=-]{2,}(?: +[=-]{2,})+$")
_CODE_DIRECTIVES = (".. code", ".. sourcecode", ".. doctest", ".. testcode", ".. math", ".. parsed-literal")
_INLINE_CODE = re.compile(r"`(?:`[^`]{1,400}``|(?!\s)[^`]{1,400}`(?<!\s`)_{0,2})")
_MASK = re.compile("\x01[\x0e-\x17]+\x02")
_TO_MASK = str.maketrans("0123456789", "".join(map(chr, range(0x0E, 0x18))))


def blocks(text: str) -> Iterator[tuple[Kind, str]]:
    """Runs of whole lines that are cleaned apart. A wrapped sentence stays in one block."""
    held: list[str] = []
    held_kind: Kind = "prose"
    for kind, line in _lines(text):
        if held and (kind != held_kind or (kind == "prose" and (not line or _ends_block(held[-1])))):
            yield held_kind, "\n".join(held)
            held = []
        held.append(line)
        held_kind = kind
    yield held_kind, "\n".join(held)


def _ends_block(line: str) -> bool:
    ends_sentence = line.rstrip("\"'”’").endswith((".", "!", "?"))
    return not line or (ends_sentence and ("(" not in line or line.count("(") <= line.count(")")))


def _lines(text: str) -> Iterator[tuple[Kind, str]]:
    fence = ""
    literal_below = -1  # after "::", lines indented beyond this are code
    code_from = -1  # until a blank line, lines indented at least this far are code
    lines = text.split("\n")
    # A fence that nothing closes is a stray mark, and must not shield all that follows it.
    last_fence = 0
    if "```" in text or "~~~" in text:
        last_fence = max(number if _FENCE.match(line.lstrip()) else 0 for number, line in enumerate(lines))
    for number, line in enumerate(lines):
        content = line.lstrip(" \t")
        kind: Kind = "prose"
        if fence:
            kind = "fenced"
            if content.startswith(fence) and not content.strip(fence[0]):
                fence = ""
        elif not content:
            code_from = -1
        elif line[0].isupper() and line[-1] not in "{;:" and code_from:  # most prose, decided quickly
            literal_below = code_from = -1
        else:
            kind = "code"
            depth = len(line.removesuffix(content).expandtabs())
            if not (depth > literal_below >= 0 or depth >= code_from >= 0):
                literal_below = code_from = -1
                if number < last_fence and (opening := _FENCE.match(content)) and content != "~~~":
                    fence, kind = opening[0], "fenced"
                elif content.startswith(_CODE_DIRECTIVES):
                    literal_below = depth
                elif content.startswith(">>> ") or _COLUMN_RULE.match(content):
                    code_from = depth
                elif content.startswith(".. "):
                    pass  # any other directive, whose body is prose
                elif _is_code(content, depth):
                    code_from = depth or 1
                else:
                    kind = "prose"
                    literal_below = depth if content.endswith("::") else -1
        yield kind, line


def _is_code(line: str, depth: int) -> bool:
    if _CODE_LINE.match(line) or line.endswith((" {", "){")):
        return True
    if line.endswith(";") and (" = " in line or "_" in line or "->" in line) and len(line) < 120:
        return depth > 0 or line.endswith(");")
    return depth >= 2 and bool(_INDENTED_CODE_LINE.match(line))


def inline_code(text: str) -> Iterator[Span]:
    return spans(_INLINE_CODE, text)


def hide(text: str, hidden: Iterable[Span]) -> tuple[str, Callable[[str], str]]:
    """`text` with a mask for each span, and a function that puts the spans back in the place of their masks.

    A mask is a number in control characters, which tidied text does not have: U+0001, digits, U+0002.
    """
    masks: dict[str, str] = {}

    def mask(line: str) -> str:
        if line not in masks:
            masks[line] = f"\x01{len(masks)}\x02".translate(_TO_MASK)
        return masks[line]

    pieces = []
    position = 0
    for start, end in sorted(map(attrgetter("start", "end"), hidden)):
        if start >= position:
            # Line breaks stay in sight, so that a removal around the span keeps them.
            span = text[start:end]
            pieces += [text[position:start], masks.get(span) or "\n".join(map(mask, span.split("\n")))]
            position = end
    originals = {mask: line for line, mask in masks.items()}
    return "".join(pieces) + text[position:], partial(_MASK.sub, lambda match: originals[match[0]])
