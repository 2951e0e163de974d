"""Tokens as coloured text, for the commands and the app alike."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from rich.style import Style
from rich.text import Text

from ion_engine.interface.base import Token, TokenClass
from ion_tui.display.text import visible

SEPARATOR = "│"

# Two backgrounds for each class, which neighbours take in turn. Each comes with its own ink, so that either
# set can be read on any terminal.
DARK: dict[TokenClass, tuple[str, str]] = {
    "phrase": ("#0b6b53", "#0d8466"),
    "word": ("#2b4a86", "#3a62ad"),
    "fallback": ("#7d4608", "#a15c0c"),
    "special": ("#76307f", "#96409f"),
}
LIGHT: dict[TokenClass, tuple[str, str]] = {
    "phrase": ("#b4efd6", "#82dfb9"),
    "word": ("#d3e2ff", "#aec8fb"),
    "fallback": ("#ffe2b0", "#fbc873"),
    "special": ("#f1d2f7", "#e2aeee"),
}


class Span(NamedTuple):
    """A stretch of the text with the tokens that cover it: several for a split character, none if dropped."""

    start: int
    end: int
    tokens: list[Token]


@cache
def _style(token_class: TokenClass, shade: int, dark: bool) -> Style:
    ink, backgrounds = ("#ffffff", DARK) if dark else ("#14181f", LIGHT)
    # Bold and italics tell the four classes apart without colour.
    bold, italic = token_class in ("phrase", "special"), token_class in ("fallback", "special")
    return Style(color=ink, bgcolor=backgrounds[token_class][shade], bold=bold, italic=italic)


def token_style(token_class: TokenClass, index: int = 0, *, dark: bool = True) -> Style:
    """The style of the `index`th token of a text."""
    return _style(token_class, index % 2, dark)


def label(token: str) -> str:
    """A token on its own, with its outer spaces and its control characters made visible."""
    core = token.strip(" ")
    leading = len(token) - len(token.lstrip(" "))
    return "␣" * leading + visible(core) + "␣" * (len(token) - len(core) - leading)


def spans(text: str, tokens: Iterable[Token]) -> Iterator[Span]:
    """All of `text` in order, without overlaps."""
    current = Span(0, 0, [])
    for token in tokens:
        if current.tokens and token.end <= current.end:
            current.tokens.append(token)
            continue
        if current.tokens:
            yield current
        if token.start > current.end:
            yield Span(current.end, token.start, [])
        current = Span(max(token.start, current.end), token.end, [token])
    if current.tokens:
        yield current
    if current.end < len(text):
        yield Span(current.end, len(text), [])


def highlight(
    text: str,
    tokens: Iterable[Token],
    *,
    dark: bool = True,
    alike: Container[int] = (),
    underlined: Container[int] = (),
) -> Text:
    """`text` coloured by token. Separators keep it readable without colour: one follows each token.

    Tokens that start at a place in `alike` are left plain, so that the others stand out.
    Those that start at a place in `underlined` are underlined.
    """
    result = Text()
    index = 0
    for start, end, covering in spans(text, tokens):
        part = text[start:end]
        if not covering:
            result.append(visible(part, keep="\n"), "dim")
            continue
        first = covering[0]
        style = Style() if first.start in alike else token_style(first.token_class, index, dark=dark)
        index += 1
        # A token's last line break comes after its separator, so that the separator stays on its line.
        shown = visible(part, keep="\n").replace("\n", "↵\n").removesuffix("\n")
        result.append(shown, style + Style(underline=first.start in underlined or None))
        result.append(SEPARATOR * len(covering) + "\n" * part.endswith("\n"), "dim")
    return result


def legend(classes: Sequence[TokenClass] = tuple(DARK), *, dark: bool = True) -> Text:
    return Text(" ").join(Text.assemble((f" {name} ", token_style(name, dark=dark))) for name in classes)
