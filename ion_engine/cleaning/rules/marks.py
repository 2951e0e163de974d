"""Rules for punctuation, quotes, symbols and numbers."""

import re
import unicodedata
from collections.abc import Iterator

from ion_engine.cleaning.context import (
    REMOVE,
    Edits,
    Span,
    cued_by,
    spans,
)

PLACEHOLDER = "<NUM>"
# The usual shapes: <|endoftext|>, <eos>, <start_of_turn>, <0x41>, <<SYS>>, [MASK].
SPECIAL_TOKEN = re.compile(
    r"<(?:[|｜][^\s<>]{1,80}[|｜]|</?SYS>|/?(?:s|think)|pad|unk|[be]os|mask|cls|sep|unused\d{1,4}"
    r"|0x[0-9A-F]{2}|(?:start_of|end_of|extra_id|reserved)_\w{1,30}|/?tool_(?:call|response))>"
    r"|\[(?:PAD|UNK|CLS|SEP|MASK|/?INST)\]"
)

_CANONICAL = {
    **dict.fromkeys("‘’‚‛′‹›", "'"),
    **dict.fromkeys("“”„‟″«»", '"'),
    **dict.fromkeys("‐‑‒−", "-"),
    **{"…": "...", "‼": "!!", "⁇": "??", "⁈": "?!", "⁉": "!?", "‽": "?!", "⁄": "/"},
}
_FULL_WIDTH = "，．！？：；（）"
_UNUSUAL_MARK = re.compile(f"[{''.join(_CANONICAL)}{_FULL_WIDTH}]|[—–―]+|--+")
_MARKS_AS_STOPS = bytes.maketrans(b"!?,;", b"....")
_REPEATED_MARKS = re.compile(r"[!?,;.…][!?,;.…]+")

_QUOTES = "\"“”„‟«»‹›'‘’"
_DOUBLE_QUOTE = re.compile('["“”„‟«»‹›]')
_SINGLE_QUOTE = re.compile(r"['‘’](?!(?<=[a-z].)[a-z])")
_ELISION = re.compile(
    r"(?:t(?:is|was|were|will|would|wixt|ween)|em|cause|til|till|n|bout|round|un|im|ere|ave|ee|e|ud|ll|s)\b"
    r"|\d\ds?\b(?!['’])",
    re.IGNORECASE,
)

_SYMBOL = r"[^\w\s\x01-\x1b.,;:!?'\"()\[\]‘’“”«»…—–-]"
# The first class only makes the search quick. An underscore inside a name is no symbol.
_SYMBOLS = re.compile(
    rf"[#-&*+/<=>@\\^_`{{-~\x80-\U0010ffff](?:(?<={_SYMBOL}){_SYMBOL}*|(?<=_)(?:(?<!\w_)_*|(?<!__)_*(?!\w)))"
)
_OPERATOR = re.compile(r"[-+*/=<>×÷±−≤≥≠≈^]|[<>=!]=|&")

_DIGITS = re.compile(r"[0-9][0-9]*(?:[.,][0-9]+)*")
_ONE_NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
_AFTER_A_LETTER = re.compile(r"(?<=\w)")  # H2O
_UNIT = r"(?:[kcm]?m|[km]?g|ml|lbs?|oz|ft|mph|[ap]m|ms|[kKMGT]i?B|[kMG]?Hz)\b"
_SUFFIX = re.compile(rf"(?!{_UNIT})\w")  # 3rd, 1990s, 3D
_ENDS_A_NUMBER = re.compile(r"[.,;:!?]*[\"'”’)\]]*[.,;:!?]*(?:\s|$)")


def simplify_punct(text: str) -> Edits:
    if text.isascii() and "--" not in text:
        return
    for span in spans(_UNUSUAL_MARK, text):
        mark, left, right = span.written, span.left, span.right
        if mark in _CANONICAL:
            yield span, _CANONICAL[mark]
        elif mark in _FULL_WIDTH:
            if (left + right).isascii():  # in Chinese or Japanese they are the canonical ones
                space = " " if right.isalpha() and mark != "（" else ""
                yield span, unicodedata.normalize("NFKC", mark) + space
        elif mark == "–" or (left.isdigit() and right.isdigit() and mark[0] != "-"):
            yield span, "-"
        elif mark[0] != "-" or (len(mark) <= 3 and _is_typed_dash(span)):
            dash = " -" if left.strip() and left not in "“‘(" else "-"
            word_follows = right.isalnum() or right in "“‘(_\x01" or span.after()[1:2].isalpha()
            yield span, f"{dash} " if right.strip() and word_follows else dash


def _is_typed_dash(span: Span) -> bool:
    """Two or three hyphens between words, unlike those of --option or i--."""
    if span.left == span.right == " ":
        return span.mark_before() not in ("", "-") and span.mark_after() != "-"
    return (span.left.isalpha() or span.left in tuple(",.!?;")) and span.right.isalpha()


def collapse_punctuation(text: str) -> Edits:
    if b".." not in text.encode("ascii", "ignore").translate(_MARKS_AS_STOPS) and "…" not in text:
        return  # several times quicker than the search
    for span in spans(_REPEATED_MARKS, text):
        marks = span.written
        single = re.sub(r"([!?,;…])\1+|(\.{3})\.+", r"\1\2", marks)
        single = re.sub(r"(\?!|!\?)[!?]+", r"\1", single)
        if marks == ".." and span.left.isalpha() and not span.right.strip():
            single = "."
        if single != marks and not (span.right.isdigit() and marks[0] == ","):
            yield span, single


@cued_by(character.encode()[-1] for character in _QUOTES)  # the last byte tells a character apart best
def strip_quotes(text: str) -> Edits:
    for span in sorted({*_double_quotes(text), *_single_quotes(text)}, key=lambda span: span.start):
        if span.right == " " and not span.left.strip():
            yield span, REMOVE
        else:
            yield span, " " if span.left.isalnum() and span.right.isalnum() else ""


def _double_quotes(text: str) -> Iterator[Span]:
    is_open = False
    for span in spans(_DOUBLE_QUOTE, text):
        mark = span.written
        if mark != '"' or is_open or not (span.left.isdigit() or span.left == "\x02"):  # 12" or <NUM>"
            yield span
            is_open = mark in "“„«" or (mark == '"' and not is_open)


def _single_quotes(text: str) -> Iterator[Span]:
    """Those that are no apostrophes. One may come twice, or out of order."""
    opening = None  # the quote that is open; before a small letter it may be an elision until it is closed
    doubtful: list[Span] = []  # `opening` and the end of dogs' or goin', which closes it if nothing else does
    for span in spans(_SINGLE_QUOTE, text):
        mark, left, right = span.written, span.left, span.right
        if right.isalnum() or (right in tuple('"“_\x01') and not left.strip()):
            if not (left.isalnum() or left == "\x02" or mark == "’" or span.followed_by(_ELISION)):
                yield from doubtful
                opening, doubtful = span, []
                if right.isupper() or mark == "‘":
                    yield span
        elif not opening:
            if left in tuple(",.!?—"):
                yield span
        elif not span.before().endswith("'n"):
            doubtful = [opening, span]
            if not (right == " " and span.before().endswith(("s", "in", " o", " an"))):
                yield from doubtful
                opening, doubtful = None, []
    yield from doubtful


@cued_by([*b"#$%&*+/<=>@\\^_`{|}~", *range(0x80, 0xC0)])  # the latter end any character beyond ASCII
def strip_special(text: str) -> Edits:
    for span in spans(_SYMBOLS, text):
        # Accents, vowel signs and the punctuation of other scripts belong to the words.
        while span.start < span.end and _is_writing(text[span.start]) and span.left.strip():
            span = span.widened(-1, 0)
        if span.written and not _carries_meaning(span):
            # The end of *red*, goes without its comma; a symbol between commas takes one with it.
            closes = span.left.isalnum() and span.right in tuple(",;:")
            yield span, "" if closes else REMOVE


def _is_writing(character: str) -> bool:
    if character in "\u200c\u200d、。「」『』，！？：；（）،؟।":
        return True
    return unicodedata.category(character) in ("Mn", "Mc") and not "\ufe00" <= character <= "\ufe0f"


def _carries_meaning(span: Span) -> bool:
    """Whether a symbol is read aloud: $5, 5%, R&D, and/or, 3 < 5, C++, #1."""
    symbol, left, right = span.written, span.left, span.right
    previous, following = span.mark_before(), span.mark_after()
    number_before, number_after = (
        mark.isdigit() or mark in ("\x01", "\x02") for mark in (previous, following)
    )
    if len(symbol) == 1 and unicodedata.category(symbol) == "Sc":
        return number_before or number_after
    is_unit = number_before and (symbol in tuple("%°‰+℃℉") or "\u3380" <= symbol <= "\u33df")  # ㎡
    is_sign = number_after and right.strip() and symbol in tuple("#+~±−§<>≤≥≈")
    if is_unit or is_sign or left + symbol == "->":
        return True
    if symbol in ("++", "#"):
        return left in tuple("CFcg") and not right.isalnum()
    if symbol in ("¿", "¡"):
        return right.isalpha()
    if left == right == " ":
        if symbol == "*":
            is_variable = len(word := span.word_after()) == 1 and word not in "ai"
            return (number_before or previous == ")") and (number_after or is_variable)
        operands = _is_operand(previous, ").\x02%") and _is_operand(following, "(\x01$-")
        return operands and bool(_OPERATOR.fullmatch(symbol))
    if symbol == "/":
        return bool(left.strip() and right.strip()) or left.isalnum() or right.isalnum()
    if symbol in ("<", ">"):
        return left.isalnum() and right.isalnum()
    joins = symbol in tuple("\\&@+=×") or (symbol in ("*", "^") and number_after)
    return joins and _is_operand(left, ".)\x02") and _is_operand(right, "(\x01")


def _is_operand(character: str, marks: str) -> bool:
    """Whether it is a letter, a digit, or one of the `marks` that may begin or end an operand."""
    return character.isalnum() or character in tuple(marks)


@cued_by(b"0123456789")
def normalize_numbers(text: str) -> Edits:
    for span in spans(_DIGITS, text):
        before = text[max(0, span.start - 2) : span.start]
        in_a_name = before.endswith(("-", ".")) and before[0].isalpha()  # COVID-19, U.S.1
        if in_a_name or _AFTER_A_LETTER.match(text, span.start) or span.followed_by(_SUFFIX):
            continue
        if _ONE_NUMBER.fullmatch(span.written):
            yield span.widened(1, 0) if before.lstrip() == "." else span, PLACEHOLDER
        elif "." not in span.written:
            yield span, re.sub(r"\d+", PLACEHOLDER, span.written)


@cued_by(b"0123456789")
def strip_numbers(text: str) -> Edits:
    for digits in spans(_DIGITS, text):
        span = digits.widened(1, 0) if digits.left in ("-", "+", "−") else digits
        alone = span.left in ' \t\n(["“' and span.stands_alone()
        if alone and _ONE_NUMBER.fullmatch(digits.written) and _ENDS_A_NUMBER.match(span.after(), 0, 16):
            numbers_a_list = (
                span.after().startswith((". ", ") ")) and not span.before().rpartition("\n")[2].strip()
            )
            yield span.widened(0, 1) if numbers_a_list else span, REMOVE
