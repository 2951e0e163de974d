"""Telling prose from code and tables, and hiding what the rules must not read."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto


class Kind(Enum):
    PROSE = auto()
    CODE = auto()  # by its looks, so it may yet be HTML
    FENCED = auto()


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
    held_kind = Kind.PROSE
    for kind, line in _lines(text):
        if held and (kind is not held_kind or (kind is Kind.PROSE and _parts(held[-1], line))):
            yield held_kind, "\n".join(held)
            held = []
        held.append(line)
        held_kind = kind
    yield held_kind, "\n".join(held)


def _parts(line: str, following: str) -> bool:
    if not line or not following:
        return True
    ends = line.rstrip("\"'”’").endswith((".", "!", "?"))
    return ends and ("(" not in line or line.count("(") <= line.count(")"))


def _lines(text: str) -> Iterator[tuple[Kind, str]]:
    fence = ""
    literal_below = -1  # after "::", lines indented beyond this are code
    code_from = -1  # until a blank line, lines indented at least this far are code
    lines = text.split("\n")
    # A fence that nothing closes is a stray mark, and must not shield all that follows it.
    marked = "```" in text or "~~~" in text
    last_fence = (
        max((n for n, line in enumerate(lines) if _FENCE.match(line.lstrip())), default=0) if marked else 0
    )
    for number, line in enumerate(lines):
        content = line.lstrip(" \t")
        if fence:
            if content.startswith(fence) and not content.strip(fence[0]):
                fence = ""
            yield Kind.FENCED, line
            continue
        if line[:1].isupper() and line[-1] not in "{;:" and code_from:  # most prose, decided quickly
            literal_below = code_from = -1
            yield Kind.PROSE, line
            continue
        if not content:
            code_from = -1
            yield Kind.PROSE, line
            continue
        depth = len(line[: len(line) - len(content)].expandtabs())
        if depth > literal_below >= 0 or depth >= code_from >= 0:
            yield Kind.CODE, line
            continue
        literal_below = code_from = -1
        kind = Kind.CODE
        if number < last_fence and (opening := _FENCE.match(content)) and content != "~~~":
            fence, kind = opening[0], Kind.FENCED
        elif content.startswith(".. "):
            literal_below = depth if content.startswith(_CODE_DIRECTIVES) else -1
        elif content.startswith(">>> ") or _COLUMN_RULE.match(content):
            code_from = depth
        elif _is_code(content, depth):
            code_from = depth or 1
        else:
            kind = Kind.PROSE
            literal_below = depth if content.endswith("::") else -1
        yield kind, line


def _is_code(line: str, depth: int) -> bool:
    if _CODE_LINE.match(line) or line.endswith((" {", "){")):
        return True
    if line.endswith(";") and (" = " in line or "_" in line or "->" in line) and len(line) < 120:
        return depth > 0 or line.endswith(");")
    return depth >= 2 and bool(_INDENTED_CODE_LINE.match(line))


def inline_code(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _INLINE_CODE.finditer(text)] if "`" in text else []


class Masks:
    """Stand-ins for spans. They are made of control characters, which tidied text does not have."""

    def __init__(self) -> None:
        self._hidden: dict[str, str] = {}
        self._masks: dict[str, str] = {}

    def hide(self, text: str, spans: Iterable[tuple[int, int]]) -> str:
        pieces = []
        position = 0
        for start, end in sorted(spans):
            if start >= position:
                # Line breaks stay in sight, so that a removal around the span keeps them.
                span = text[start:end]
                mask = self._masks.get(span) or "\n".join(map(self._mask, span.split("\n")))
                pieces += [text[position:start], mask]
                position = end
        return "".join(pieces) + text[position:]

    def _mask(self, text: str) -> str:
        if text not in self._masks:
            self._masks[text] = mask = f"\x01{str(len(self._masks)).translate(_TO_MASK)}\x02"
            self._hidden[mask] = text
        return self._masks[text]

    def show(self, text: str) -> str:
        if "\x01" not in text or not self._hidden:
            return text
        return _MASK.sub(lambda match: self._hidden[match[0]], text)
