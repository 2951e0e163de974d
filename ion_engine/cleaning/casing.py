"""The rule that flattens shouted and randomly cased words, and spares acronyms and names."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from ion_engine.cleaning.context import before, plain, stands_alone, starts_sentence, word_before
from ion_engine.cleaning.edits import Edit
from ion_engine.cleaning.lexicon import ACRONYMS, FUNCTION_WORDS, NAMES, is_common, words

_CASES = bytes.maketrans(string.ascii_letters.encode(), b"a" * 26 + b"A" * 26)
_ODD_CAPITAL = re.compile(r"[A-Z](?:(?<=[a-z].)|(?![a-z]+\b))[^\W\d_]*")
_WORD = re.compile(r"\b(?<!\w['’])[^\W\d_]+(?:['’][^\W\d_]+)?(?!\w)")
_BETWEEN_SHOUTS = re.compile(r"[-\s,;:!?.\"'“”’&\d]{1,24}|\s?\x01.\x02\s?")
_ROMAN = re.compile(r"(?=..)C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})")
_LONG_WORD = re.compile(r"[A-ZÀ-Ý]{3,}(?:TION|MENT|ING|NESS|ITY|OUS|IZED?|ISED?|ABLE|IVE|LY|ED|ER|AL)S?")
_TWO_PARTS = re.compile(r"[A-Z]?[a-z]{2,}[A-Z][a-z]{2,}|[A-Z]{2,}s|[a-z][A-Z][a-z]{2,}")
_GOES_ON = re.compile(r"(?:[a-z,]\n|\w\.\w\.|:)\s*$")  # a wrapped line, "U.S." or a colon
_JOINED = re.compile(r"[.&]\w|[(=/]|-\d")
_BRANDS = words("LaTeX TeX NeXT iOS macOS PhD PhDs DoS DDoS IoT ToS QoS GiB MiB KiB NaN NaCl PyPI SoC SoCs")
_ALSO_ACRONYMS = words("US IT WHO SAT ACT ARM PIN CAT PET MAP ART AID SET RAID OR IN ME HI OH MAN ICE SWIFT")
_BEFORE_US = words("help tell give let join contact call follow save of with to for at about email visit")


def flatten_case(text: str) -> Iterator[Edit]:
    run: list[re.Match[str]] = []
    for match in _words_with_capitals(text):
        word = match[0]
        if run and not (word.isupper() and _BETWEEN_SHOUTS.fullmatch(text, run[-1].end(), match.start())):
            yield from _flatten_run(text, run)
            run = []
        if word.isupper():
            run.append(match)
        elif _is_random_case(word) and stands_alone(text, *match.span()):
            yield _flattened(text, match)
    if run:
        yield from _flatten_run(text, run)


def _words_with_capitals(text: str) -> Iterator[re.Match[str]]:
    """The words that are neither lower-case nor capitalised. Searching for the capital is what is quick."""
    if b"aA" not in (cases := text.encode("ascii", "ignore").translate(_CASES)) and b"AA" not in cases:
        return
    for capital in _ODD_CAPITAL.finditer(text):
        start = capital.start()
        while start and text[start - 1].isalpha():
            start -= 1
        if word := _WORD.match(text, start):
            yield word


def _flatten_run(text: str, run: list[re.Match[str]]) -> Iterator[Edit]:
    """Neighbouring words in capitals. Among ordinary words, even an unknown one is taken for shouting."""
    if len(run) == 1 and not _is_ordinary(run[0][0]):
        return
    ordinary = sum(_is_ordinary(match[0]) for match in run)
    grammatical = any(plain(match[0]) in FUNCTION_WORDS for match in run if match[0] not in ("US", "A", "I"))
    shouting = ordinary >= 2 or (ordinary >= 1 and len(run) >= 2 and grammatical)
    for match in run:
        word = match[0]
        start, end = match.span()
        if text[max(0, start - 1) : start] in ("/", "\\", "$", "@", "#", "<") or _is_joined(text, start, end):
            continue
        if word == "US" or word == "AM":
            previous = word_before(text, start)
            flatten = shouting and (previous == "i" if word == "AM" else previous in _BEFORE_US)
        elif word in _ALSO_ACRONYMS:
            flatten = shouting
        elif len(word) == 1:
            flatten = shouting and word == "A" and match is not run[-1]
        elif _is_ordinary(word):
            flatten = True
        else:
            stem = plain(word).partition("'")[0].upper()
            speakable = len(stem) > 3 and re.search("[AEIOUY]", stem) and not _ROMAN.fullmatch(stem)
            flatten = bool(shouting and speakable and stem not in ACRONYMS)
        if flatten and (edit := _flattened(text, match)).new != word:
            yield edit


def _is_joined(text: str, start: int, end: int) -> bool:
    """Whether the word is in a file name, an abbreviation (U.S., AT&T), a call or a code such as MARK-2."""
    return bool(_JOINED.match(text, end)) or bool(
        start > 1 and text[start - 1] in ".&" and text[start - 2].isalnum()
    )


@lru_cache(maxsize=4096)
def _is_ordinary(word: str) -> bool:
    stem, _, ending = plain(word).partition("'")
    if len(word) == 1 or stem.upper() in ACRONYMS or word in _ALSO_ACRONYMS:
        return False
    if ending == "t" or stem.title() in NAMES:
        return True
    return is_common(stem) or bool(_LONG_WORD.fullmatch(stem.upper()) and len(stem) > 6)


def _is_random_case(word: str) -> bool:
    stem = word.replace("’", "'").partition("'")[0]
    if stem.istitle() or stem.islower() or stem.isupper() or stem in _BRANDS or _TWO_PARTS.fullmatch(stem):
        return False
    changes = sum(left.isupper() != right.isupper() for left, right in pairwise(stem))
    known = len(stem) > 2 and (is_common(stem.lower()) or stem.title() in NAMES)
    return known or stem.lower() in FUNCTION_WORDS - {"as", "in", "at"} or changes >= max(5, 0.75 * len(stem))


def _flattened(text: str, match: re.Match[str]) -> Edit:
    word = match[0]
    stem = plain(word).partition("'")[0]
    capital = stem == "i" or stem.title() in NAMES
    previous = text[max(0, match.start() - 2) : match.start()]
    if not capital and word[0].isupper() and not (previous[:1].isalnum() and previous[1:] == " "):
        left = before(text, match.start())
        goes_on = _GOES_ON.search(left[-24:]) and not text.startswith(":", match.end())
        capital = not goes_on and starts_sentence(text, match.start())
    return Edit(*match.span(), word.capitalize() if capital else word.lower())
