"""Rules for what stands beside a sentence: fillers, discourse markers, starters and parentheses."""

import re
from collections.abc import Iterator

from ion_engine.cleaning import lexicon
from ion_engine.cleaning.context import (
    REACH,
    Phrases,
    before,
    mark_after,
    mark_before,
    starts_sentence,
    word_after,
    word_before,
    words_after,
    words_before,
)
from ion_engine.cleaning.cues import cued_by
from ion_engine.cleaning.edits import Edit
from ion_engine.cleaning.lexicon import words

_HESITATIONS = words("um umm ummm uh uhh uhhh uhm erm hmm hmmm")
_FILLERS_AT_THE_END = {"you know", "y'know", "basically", "actually", "i mean"}
_FILLERS = Phrases(
    _HESITATIONS | _FILLERS_AT_THE_END | {"er", "like", "you see", "literally", "kind of", "sort of"}
)

# These are nothing but connectives, so they need no commas to be recognised.
_CONNECTIVES = words("therefore moreover furthermore nevertheless nonetheless consequently")
_MARKERS_ANYWHERE = _CONNECTIVES | {"however", "indeed", "in fact", "of course", "on the other hand"}
_MARKERS_AT_THE_START = {
    *words("accordingly additionally besides conversely hence likewise meanwhile similarly thus"),
    *("as a result", "in addition", "in conclusion", "in other words", "in summary", "needless to say"),
    *("for example", "for instance", "on the contrary", "in contrast", "by the way", "that said"),
}
_MARKERS = Phrases(_MARKERS_ANYWHERE | _MARKERS_AT_THE_START)

_STARTERS = Phrases(
    words("well so anyway anyways anyhow okay ok alright oh ah")
    | {"well then", "now then", "so anyway", "okay so", "ok so", "oh well", "well anyway"}
)

_LISTED_WITH_LIKE = words("dislike love share comment subscribe follow say and or")
_COMMA = re.compile(r"\s{0,8},(?!\d)")
_PAUSE = re.compile(r",|\.\.\.|…| ?(?:—|--)")
_SPEECH_TAG = re.compile(
    r"\s+(?:(?:said|says|cried|replied|answered|asked|exclaimed|continued|returned|added|thought)\b"
    r"|(?:(?:Mrs?\.|Miss|the)\s)?\w+\s(?:said|says|cried|replied|answered|asked|exclaimed|continued|added)"
    r"(?:\s\w+ly|\sat last)?[,.;:])"
)
_NO_CLAUSE = re.compile(
    r" (?:too,|also,|(?:sir|madam|ma'am|dear|my(?: dear| little| good| old)? [a-z]{1,12})[?!])"
)
_WORD_FOLLOWS = re.compile(r"\s+[\"'“‘(_*$]?[\w\x01]")
_JOINS_CLAUSES = lexicon.COORDINATORS | lexicon.SUBORDINATORS | words("which who whom whose where for")
_NEEDS_MORE = (
    lexicon.AUXILIARIES
    | lexicon.ARTICLES
    | lexicon.POSSESSIVES
    | lexicon.COORDINATORS
    | lexicon.SUBORDINATORS
    | words("i he she we they that which who of to with from into at for just really very")
)
_INTERJECTIONS = words("yes no yeah well oh okay ok now so")
_BRACKET = re.compile(r"[()]")
_LABEL = re.compile(r"\w|[ivx]{1,4}|\d\d|[^\w\x01]*")
_OPERATORS = tuple("+*/=<>^×÷|&%")
_LONGEST_WRAPPED_ASIDE = 400


@cued_by(_FILLERS)
def remove_fillers(text: str) -> Iterator[Edit]:
    last = None
    for start, end, phrase in _FILLERS.find(text):
        written = text[start:end]
        named = written.istitle() and phrase[0] != "i" and not (last and start <= last.end + 2)
        if written.isupper() or (named and not starts_sentence(text, start)):
            continue
        may_end = phrase in _FILLERS_AT_THE_END or phrase in _HESITATIONS
        edit = _set_off(text, start, end, last, at_the_end=may_end)
        if phrase in _HESITATIONS:
            edit = edit or _hesitation(text, start, end)
        elif edit and phrase == "like" and word_after(text, end + 1) in _LISTED_WITH_LIKE:
            continue  # the verb, in a list
        if (
            edit
            and phrase == "you know"
            and text[end : end + 1] == "?"
            and (not last or last.end <= edit.start)
        ):
            yield Edit(edit.start, end + 1, ".")  # the question was the filler's
        elif edit:
            yield Edit(max(edit.start, last.end if last else 0), edit.end)
            last = _chained(last, edit)


def _chained(last: Edit | None, edit: Edit) -> Edit:
    return Edit(last.start, edit.end) if last and edit.start <= last.end else edit


def _hesitation(text: str, start: int, end: int) -> Edit | None:
    if mark_before(text, start).isdigit() or word_before(text, start) in ("in", "word"):
        return None  # micrometres, or a word that is spoken of
    if text[end : end + 1] in tuple("\"”'’`") or mark_before(text, start) == "\x02":
        return None
    if text[start:end] == "um" and text[start - 1 : start] in ("'", "’") and word_before(text, start - 1):
        return None  # dialect for "them"
    if word_after(text, end) in ("huh", "oh"):
        return None
    pause = _PAUSE.match(text, end)
    if pause and _WORD_FOLLOWS.match(text, pause.end()):
        return Edit(start, pause.end())
    if text[start:end] == "um" and word_before(text, start) and text[end : end + 1] in (".", "!", "?"):
        return None  # dialect for "them"
    if starts_sentence(text, start) and not _WORD_FOLLOWS.match(
        text, end + (text[end : end + 1] in (".", "!"))
    ):
        return None  # all that was said
    return Edit(start, end)


@cued_by(_MARKERS)
def remove_discourse(text: str) -> Iterator[Edit]:
    last = None
    for start, end, phrase in _MARKERS.find(text):
        if phrase in _MARKERS_ANYWHERE:
            edit = _set_off(text, start, end, last, at_the_end=phrase not in ("indeed", "of course"))
        else:
            edit = _opening(text, start, end)
        if not edit and phrase in _CONNECTIVES and (following := word_after(text, end)):
            previous = word_before(text, start)
            begins = previous in ("and", "but") or mark_before(text, start) == ";"
            inside = previous not in ("", "word") and following not in lexicon.SUBJECTS | {"the", "there"}
            if starts_sentence(text, start) or begins or inside:
                edit = Edit(start, end)
        if edit:
            yield Edit(max(edit.start, last.end if last else 0), edit.end)
            last = _chained(last, edit)


@cued_by(_STARTERS)
def remove_starters(text: str) -> Iterator[Edit]:
    chain: list[Edit] = []  # "Well, so, anyway, we left" loses all three, and "Well, well, well." none
    for start, end, phrase in _STARTERS.find(text):
        if chain and start > chain[-1].end + 1:
            yield from chain
            chain = []
        if not (chain or starts_sentence(text, start)):
            continue
        comma = _COMMA.match(text, end)
        if comma and _sentence_goes_on(text, comma.end()):
            if not _NO_CLAUSE.match(text, comma.end()):
                chain.append(Edit(start, comma.end()))
        elif phrase not in ("oh", "ah") and _clause_follows(text, end):
            chain.append(Edit(start, end))
        elif not word_after(text, end):
            chain = []
    yield from chain


def _clause_follows(text: str, position: int) -> bool:
    """Whether a subject and a full predicate come next, unlike in "So I did" or "So it seems"."""
    subject, verb, more = words_after(text, position, 3)
    if subject.partition("'")[0] not in lexicon.SUBJECTS or not verb:
        return False
    echoes = words("see saw hear heard say says said think thought seem seems seemed goes appears know told")
    if verb in lexicon.AUXILIARIES:
        return bool(more) and more not in echoes
    return verb not in echoes


def _sentence_goes_on(text: str, position: int) -> bool:
    return bool(_WORD_FOLLOWS.match(text, position)) and not _SPEECH_TAG.match(
        text, position, position + REACH
    )


def _opening(text: str, start: int, end: int) -> Edit | None:
    """The removal of a phrase that opens a sentence or a clause and has a comma after it."""
    comma = _COMMA.match(text, end)
    if not comma or not _sentence_goes_on(text, comma.end()):
        return None
    after_conjunction = words_before(text, start) in (["and"], ["but"])
    if after_conjunction and text[start:end] in ("like", "you see", "you know", "I mean", "literally"):
        return None
    if starts_sentence(text, start) or mark_before(text, start) == ";" or after_conjunction:
        return Edit(start, comma.end())
    return None


def _set_off(text: str, start: int, end: int, last: Edit | None, *, at_the_end: bool) -> Edit | None:
    """The removal of a phrase that punctuation sets off on both sides, with the commas it brought.

    `last` spans the removals just before it, which decide about the commas together with it.
    """
    if mark_before(text, start) != ",":
        return _opening(text, start, end)
    first_comma = text.rindex(",", 0, start)
    comma = _COMMA.match(text, end)
    if not comma:
        ends = mark_after(text, end) in (".", "!", "?", ";") and at_the_end
        return Edit(first_comma, end) if ends else None
    origin = last.start if last and first_comma <= last.end else first_comma
    if not _WORD_FOLLOWS.match(text, comma.end()) or (
        text[origin] == "," and _needs_comma(text, origin, comma.end())
    ):
        return Edit(first_comma, end)
    return Edit(first_comma, comma.end())


def _needs_comma(text: str, start: int, end: int) -> bool:
    """Whether the words on both sides of an aside would have had a comma between them without it."""
    clause = words_before(text, start)
    following = word_after(text, end)
    if not clause or not following:
        return not clause
    previous, first = clause[0], clause[-1]
    if following in ("and", "but", "or", "which") or (len(clause) == 1 and first in _INTERJECTIONS):
        return True
    month = previous == "may" and first in lexicon.PREPOSITIONS
    if (previous in _NEEDS_MORE and not month) or previous.endswith(("'s", "'m", "'re", "'ve", "'ll", "n't")):
        return False
    if following in _JOINS_CLAUSES or following.partition("'")[0] in lexicon.SUBJECTS | {"there", "let"}:
        return True
    if following in lexicon.AUXILIARIES or following in ("that", "to"):
        return False
    if first in lexicon.SUBORDINATORS | lexicon.PREPOSITIONS or first.endswith("ing"):
        return True
    if following in lexicon.DETERMINERS:
        return not lexicon.is_participle(previous) and previous not in lexicon.VERBS
    return following.endswith("ing") or mark_after(text, end).isupper()


@cued_by("(")
def remove_parens(text: str) -> Iterator[Edit]:
    opened: list[int] = []
    outermost: list[tuple[int, int]] = []
    for bracket in _BRACKET.finditer(text):
        position = bracket.start()
        if text.endswith((" :", " ;", ":-"), 0, position):
            continue  # an emoticon
        if bracket[0] == "(":
            opened.append(position)
        elif opened:
            start = opened.pop()
            while outermost and outermost[-1][0] > start:
                outermost.pop()
            outermost.append((start, position + 1))
    for start, end in outermost:
        if _is_aside(text, start, end):
            # In "He left (sadly.)" the aside holds the sentence's own full stop.
            inside_sentence = text[start - 1 : start] == " " and text[start - 2 : start - 1].isalpha()
            ends_it = text[end - 2] == "." and not mark_after(text, end)
            if inside_sentence and ends_it and text.find("\n", start, end) < 0 and text[start + 1].islower():
                yield Edit(start - 1, end, ".")
            else:
                yield Edit(start, end)


def _is_aside(text: str, start: int, end: int) -> bool:
    inside = text[start + 1 : end - 1]
    if text[start - 1 : start].strip(' \t\n"“—,') or text[end : end + 1].strip(" \t\n\"”’'—-.,;:!?"):
        return False  # f(x), friend(s), (s)he
    if _LABEL.fullmatch(inside) or ("\n" in inside and len(inside) > _LONGEST_WRAPPED_ASIDE):
        return False
    if inside.isdigit() and len(inside) == 3 and mark_after(text, end).isdigit():
        return False  # a telephone number
    operand = before(text, start).endswith(tuple(f"{operator} " for operator in _OPERATORS))
    bullet = before(text, start).rpartition("\n")[2].strip() in ("*", "+", ">")
    return not ((operand and not bullet) or text[end : end + 2].lstrip(" ").startswith(_OPERATORS))
