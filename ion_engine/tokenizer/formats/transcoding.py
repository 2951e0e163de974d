"""From a `str` to UTF-8 without the GIL. `str.encode` holds it, which keeps other threads waiting."""

from contextlib import suppress
from functools import cache

import numpy as np
from numba import int64, uint64

from ion_engine.runtime.compiled.intrinsics import WINDOW, copy_ascii, prefetch, storage_of
from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.runtime.compiled.packing import PADDING
from ion_engine.runtime.errors import CompileError
from ion_engine.runtime.text import to_bytes

MAX_CHARACTER_BYTES = 4
SEPARATOR = 0xFF  # which UTF-8 never uses
_AHEAD = 1024  # code points


@helper
def _write_character(code: int, target: np.ndarray, at: int) -> int:
    """Write a code point. A lone surrogate is three bytes, as in `to_bytes`."""
    if code < 0x80:
        target[uint64(at)] = code
        return at + 1
    following = 1 + (code >= 0x800) + (code >= 0x10000)
    target[uint64(at)] = 0xFF80 >> following | code >> 6 * following
    for index in range(1, following + 1):
        target[uint64(at + index)] = 0x80 | code >> 6 * (following - index) & 0x3F
    return at + following + 1


@helper
def _write_text(codes: np.ndarray, target: np.ndarray, written: int) -> int:
    at = 0
    while at < len(codes):
        while at + WINDOW <= len(codes):
            prefetch(codes, at + _AHEAD)
            step = copy_ascii(codes, at, target, written)
            if step < WINDOW:
                at, written = at + step, written + step
                break
            at, written = at + WINDOW, written + WINDOW  # `step` would make each window wait for the last
        while at < len(codes) and (codes[uint64(at)] >= 0x80 or at + WINDOW > len(codes)):
            written, at = _write_character(int64(codes[uint64(at)]), target, written), at + 1
    return written


@kernel
def _transcode(texts: np.ndarray, target: np.ndarray, gap: int) -> None:
    """Replace the `id` of each text by the end of its bytes."""
    written = 0
    for number in range(len(texts)):
        width, narrow, medium, wide = storage_of(texts[number])
        if width == 1:
            written = _write_text(narrow, target, written)
        elif width == 2:
            written = _write_text(medium, target, written)
        else:
            written = _write_text(wide, target, written)
        texts[number], target[uint64(written)] = written, SEPARATOR
        written += gap


def transcode(texts: list[str], target: np.ndarray, gap: int) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of the texts, in `target` or else in a larger array; and where each text ends.

    With a `gap` of 1, `SEPARATOR` follows each text.
    """
    # `str.__len__` refuses what is no `str`, and a subclass cannot make it misstate a length.
    size = sum(map(str.__len__, texts)) * MAX_CHARACTER_BYTES + len(texts) + PADDING
    if size > len(target):
        target = np.empty(size, np.uint8)
    return target, (_in_place if _can_read_in_place() else _by_copying)(texts, target, gap)


def _in_place(texts: list[str], target: np.ndarray, gap: int) -> np.ndarray:
    ends = np.fromiter(map(id, texts), np.int64, len(texts))
    _transcode(ends, target, gap)
    return ends


def _by_copying(texts: list[str], target: np.ndarray, gap: int) -> np.ndarray:
    parts = list(map(to_bytes, texts))
    data = bytes([SEPARATOR] * gap).join([*parts, b""])
    target[: len(data)] = np.frombuffer(data, np.uint8)
    return np.cumsum([len(part) + gap for part in parts], dtype=np.int64) - gap


@cache
def _can_read_in_place() -> bool:
    """`storage_of` relies on how Python stores a `str`, and on private parts of Numba."""
    texts = ["a" * 70, "é", "龘", "\U0001f600"]
    found, expected = np.zeros((2, 512), np.uint8)
    with suppress(CompileError):
        ends = _in_place(texts, found, 1)
        return np.array_equal(ends, _by_copying(texts, expected, 1)) and np.array_equal(found, expected)
    return False
