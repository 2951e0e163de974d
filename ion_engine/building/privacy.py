"""Finding e-mail addresses, long numbers and keys. No phrase is counted inside or beside one.

The rules of `evidence.py` keep out private text that a few documents have. These patterns are for what
passes them: a key in a system prompt, or an address that hundreds of messages give.
"""

import re
import string
from collections.abc import Iterator

import numpy as np

MAX_LOOSE_BYTES = 4  # a part of a private string this short, such as `555` or `com`, gives nothing away

# The patterns read a text's shape, in which `Key-42` is `Aaa-99`. Each then starts with one fixed byte, which
# `re` finds several times faster than a class. Bytes beyond ASCII are `u`.
_SHAPES = bytes.maketrans(
    (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode() + bytes(range(128, 256)),
    b"a" * 26 + b"A" * 26 + b"9" * 10 + b"u" * 128,
)
_domain = re.compile(rb"@(?<=[aA9u_.+-]@)[aA9u-]{1,63}(?:\.[aA9u-]{1,63}){0,8}\.[aAu]{2,}")
_MAILBOX = b"aA9u._%+'-"
# Seven digits or more. Between them may stand a bracket, a dash, a dot, a slash or a space of any width.
_number = re.compile(rb"9(?:(?:\)?(?:[ ./-]| - |uuu?)?\(?)9){6,99}")
_harmless_number = re.compile(
    rb"(?:19|20)\d\d([./-])[01]\d\1[0-3]\d(?: [0-2]?\d)?"  # 2026-12-25, perhaps with an hour
    rb"|[0-3]?\d([./-])[0-3]?\d\2(?:19|20)\d\d(?: [0-2]?\d)?"  # 25/12/2026
    rb"|(?:1[5-9]|20)\d\d\D+(?:1[5-9]|20)\d\d"  # 1986-1987
    rb"|(?!\d{3}\.\d{4}\Z)\d{1,6}\.\d+"  # 3.141592, but not 555.0123
).fullmatch
# A key is looked for wherever a digit meets a letter, the case keeps changing, or a dash joins two blocks.
_KEY_HINTS = rb"9(?:(?<=[aA]9)|(?=[aA]))", rb"A(?<=aA)(?:A*a{1,3}A){3}", rb"-(?<=[A9]{4}-)[A9]{4,5}-"
_KEY = b"aA9_+/-"
_key_rest = re.compile(rb"[aA9_+/-]{0,256}(?:=+(?![aA9]))?").match
_groups = re.compile(rb"[aA9]{8,}").findall
_serial = re.compile(rb"[A9]{4,5}(?:-[A9]{4,5}){3}").search
_hex_literal = re.compile(rb"0[xX][0-9a-fA-F]{1,16}[uUlL]*").fullmatch
_LOOK_BACK = 256  # this and the limits in the patterns keep the time linear on a huge run


def private_spans(text: bytes) -> np.ndarray:
    """Rows of (start, end) for the e-mail addresses, phone and card numbers and keys. They may overlap.

    >>> private_spans(b"Ask jo@example.com on 555-0123, not in 1986-1987.").tolist()
    [[4, 18], [22, 30]]
    """
    shape = text.translate(_SHAPES)
    spans = [(_start(shape, match.start(), _MAILBOX), match.end()) for match in _domain.finditer(shape)]
    spans += _numbers(text, shape)
    spans += _keys(text, shape)
    return np.array(spans, np.int64).reshape(-1, 2)


def _start(shape: bytes, at: int, members: bytes) -> int:
    """Where the run of `members` that reaches `at` begins."""
    first = max(at - _LOOK_BACK, 0)
    return first + len(shape[first:at].rstrip(members))


def _numbers(text: bytes, shape: bytes) -> Iterator[tuple[int, int]]:
    for match in _number.finditer(shape):
        start, end = match.span()
        if not _harmless_number(text, start, end) and not _hex_literal(text, max(start - 2, 0), end):
            # `xoxb-1234567-abc` is one key, and `+(` belongs to its phone number.
            yield _start(shape, start, _KEY + b"("), _key_rest(shape, end).end()  # type: ignore[union-attr]


def _keys(text: bytes, shape: bytes) -> Iterator[tuple[int, int]]:
    for hint in map(re.compile, _KEY_HINTS):
        end = 0
        while match := hint.search(shape, end):
            start, end = _start(shape, match.start(), _KEY), _key_rest(shape, match.end()).end()  # type: ignore[union-attr]
            if end - start >= 8 and _is_key(shape[start:end]) and not _hex_literal(text, start, end):
                yield start, end


def _is_key(shape: bytes) -> bool:
    """Whether a run looks random, as `sk_test_4fQ9zLm2` does and `x86_64-linux` or `getUserName` does not."""
    for group in _groups(shape):
        folded = group.lower()
        changes = folded.count(b"a9") + folded.count(b"9a")
        if changes >= (3 if len(group) < 12 else 1) or group.count(b"aA") >= max(4, len(group) / 6):
            return True
    return b"9" in shape and _serial(shape) is not None


def overlapping(edges: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The numbers of the units that hold any byte of `spans`. Unit `i` is `edges[i]:edges[i + 1]`."""
    changes = np.zeros(len(edges) + 1, np.int32)
    np.add.at(changes, np.maximum(np.searchsorted(edges, spans[:, 0], "right") - 1, 0), 1)
    np.add.at(changes, np.searchsorted(edges, spans[:, 1]), -1)
    return np.flatnonzero(np.cumsum(changes[: len(edges) - 1], dtype=np.int32))


def isolate(symbols: np.ndarray, units: np.ndarray) -> None:
    """End every phrase before and after these units. A symbol is `unit << 1 | ends a phrase`."""
    symbols[units] |= 1
    symbols[units[units > 0] - 1] |= 1
