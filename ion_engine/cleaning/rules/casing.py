"""The rule that flattens shouted and randomly cased words, and spares acronyms and names."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from ion_engine.cleaning.context import (
    Edits,
    Span,
    plain,
)
from ion_engine.cleaning.lexicon import (
    ACRONYMS,
    FUNCTION_WORDS,
    NAMES,
    is_common,
    words,
)

_CASES = bytes.maketrans(string.ascii_letters.encode(), b"a" * 26 + b"A" * 26)
_ODD_CAPITAL = re.compile(r"[A-Z](?:(?<=[a-z].)|(?![a-z]+\b))[^\W\d_]*")
_WORD = re.compile(r"\b(?<!\w['’])[^\W\d_]+(?:['’][^\W\d_]+)?(?!\w)")
_BETWEEN_SHOUTS = re.compile(r"[-\s,;:!?.\"'“”’&\d]{1,24}|\s?\x01.\x02\s?")
_ROMAN = re.compile(r"(?=..)C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})")
_LONG_WORD = re.compile(r"[A-ZÀ-Ý]{3,}(?:TION|MENT|ING|NESS|ITY|OUS|IZED?|ISED?|ABLE|IVE|LY|ED|ER|AL)S?")
_TWO_PARTS = re.compile(r"[A-Z]?[a-z]{2,}[A-Z][a-z]{2,}|[A-Z]{2,}s|[a-z][A-Z][a-z]{2,}")
_GOES_ON = re.compile(r"(?:[a-z,]\n|\w\.\w\.|:)\s*$")  # a wrapped line, "U.S." or a colon
_JOINED_BEFORE = re.compile(r"(?<=[/\\$@#<])|(?<=[^\W_][.&])")
_JOINED_AFTER = re.compile(r"[.&]\w|[(=/]|-\d")
_BRANDS = words("LaTeX TeX NeXT iOS macOS PhD PhDs DoS DDoS IoT ToS QoS GiB MiB KiB NaN NaCl PyPI SoC SoCs")
_ALSO_ACRONYMS = words("US IT WHO SAT ACT ARM PIN CAT PET MAP ART AID SET RAID OR IN ME HI OH MAN ICE SWIFT")
_BEFORE_US = words("help tell give let join contact call follow save of with to for at about email visit")


def flatten_case(text: str) -> Edits:
    if b"aA" not in (cases := text.encode("ascii", "ignore").translate(_CASES)) and b"AA" not in cases:
        return
    run: list[Span] = []
    for span in _words_with_capitals(text):
        word = span.written
        if run and not (word.isupper() and _BETWEEN_SHOUTS.fullmatch(run[-1].gap_to(span))):
            yield from _flatten_run(run)
            run = []
        if word.isupper():
            run.append(span)
        elif _is_random_case(word) and span.stands_alone():
            yield span, _flattened(span)
    yield from _flatten_run(run)


def _words_with_capitals(text: str) -> Iterator[Span]:
    """The words that are neither lower-case nor capitalised. Searching for the capital is what is quick."""
    for capital in _ODD_CAPITAL.finditer(text):
        start = capital.start()
        while start and text[start - 1].isalpha():
            start -= 1
        if word := _WORD.match(text, start):
            yield Span(text, *word.span())


def _flatten_run(run: list[Span]) -> Edits:
    """Neighbouring words in capitals. Among ordinary words, even an unknown one is taken for shouting."""
    written = [span.written for span in run]
    ordinary = sum(map(_is_ordinary, written))
    if not ordinary:
        return
    grammatical = any(plain(word) in FUNCTION_WORDS for word in written if word not in ("US", "A", "I"))
    shouting = ordinary >= 2 or (len(run) >= 2 and grammatical)
    for span, word in zip(run, written, strict=True):
        if word in ("US", "AM"):
            flatten = shouting and span.word_before() in (_BEFORE_US if word == "US" else {"i"})
        elif word in _ALSO_ACRONYMS or (word == "A" and span is not run[-1]):
            flatten = shouting
        else:
            flatten = _is_ordinary(word) or (shouting and _is_speakable(_stem(word).upper()))
        if flatten and not _is_joined(span) and (flattened := _flattened(span)) != word:
            yield span, flattened


def _stem(word: str) -> str:
    return plain(word).partition("'")[0]


def _is_speakable(stem: str) -> bool:
    has_vowel = not set(stem).isdisjoint("AEIOUY")
    return len(stem) > 3 and has_vowel and not _ROMAN.fullmatch(stem) and stem not in ACRONYMS


def _is_joined(span: Span) -> bool:
    """Whether the word is in a path, an abbreviation (U.S., AT&T), a call or a code such as MARK-2."""
    return bool(_JOINED_BEFORE.match(span.text, span.start) or span.followed_by(_JOINED_AFTER))


@lru_cache(maxsize=4096)
def _is_ordinary(word: str) -> bool:
    stem, _, ending = plain(word).partition("'")
    if len(word) == 1 or stem.upper() in ACRONYMS or word in _ALSO_ACRONYMS:
        return False
    is_long_word = len(stem) > 6 and bool(_LONG_WORD.fullmatch(stem.upper()))
    return ending == "t" or _is_known(stem) or is_long_word


def _is_known(word: str) -> bool:
    return is_common(word.lower()) or word.title() in NAMES


def _is_random_case(word: str) -> bool:
    stem = word.replace("’", "'").partition("'")[0]
    if stem.istitle() or stem.islower() or stem.isupper() or stem in _BRANDS or _TWO_PARTS.fullmatch(stem):
        return False
    if len(stem) <= 2:
        return stem.lower() in FUNCTION_WORDS - {"as", "in", "at"}
    changes = sum(left != right for left, right in pairwise(map(str.isupper, stem)))
    return _is_known(stem) or changes >= max(5, 0.75 * len(stem))


def _flattened(span: Span) -> str:
    word, before = span.written, span.before()
    stem = _stem(word)
    capital = stem == "i" or stem.title() in NAMES
    follows_a_word = span.left == " " and before[-2:-1].isalnum()
    if not capital and word[0].isupper() and not follows_a_word:
        goes_on = _GOES_ON.search(before[-24:]) and span.right != ":"
        capital = not goes_on and span.starts_sentence()
    return word.capitalize() if capital else word.lower()
