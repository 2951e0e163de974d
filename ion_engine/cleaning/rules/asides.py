"""Rules for what stands beside a sentence: fillers, discourse markers, starters and parentheses."""

import re
from collections.abc import Callable

from ion_engine.cleaning.context import (
    REMOVE,
    Edit,
    Edits,
    Phrases,
    Span,
    cued_by,
    spans,
)
from ion_engine.cleaning.lexicon import (
    ARTICLES,
    AUXILIARIES,
    COORDINATORS,
    DETERMINERS,
    POSSESSIVES,
    PREPOSITIONS,
    SUBJECTS,
    SUBORDINATORS,
    VERBS,
    is_participle,
    words,
)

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
_JOINS_CLAUSES = COORDINATORS | SUBORDINATORS | words("which who whom whose where for")
_NEEDS_MORE = (
    AUXILIARIES
    | ARTICLES
    | POSSESSIVES
    | COORDINATORS
    | SUBORDINATORS
    | words("i he she we they that which who of to with from into at for just really very")
)
_INTERJECTIONS = words("yes no yeah well oh okay ok now so")
_ECHOES = words("see saw hear heard say says said think thought seem seems seemed goes appears know told")
_BRACKET = re.compile(r"[()](?<! [:;].)(?<!:-.)")  # but for those of emoticons
_LABEL = re.compile(r"\w|[ivx]{1,4}|\d\d|[^\w\x01]*")
_OPERATOR_BEFORE = re.compile(r"[+*/=<>^×÷|&%] \Z")
_OPERATOR_AFTER = re.compile(r" ?[+*/=<>^×÷|&%]")
_LONGEST_WRAPPED_ASIDE = 400


def remove_fillers(text: str) -> Edits:
    return _remove_asides(text, _FILLERS, _filler)


def remove_discourse(text: str) -> Edits:
    return _remove_asides(text, _MARKERS, _marker)


def _remove_asides(text: str, phrases: Phrases, removal_of: Callable[..., Span | None]) -> Edits:
    """Neighbouring asides, as in "it was, like, you know, huge", share their commas."""
    last: Span | None = None  # the latest run of removals
    for span, phrase in phrases.find(text):
        if not (removal := removal_of(span, phrase, last)):
            continue
        if phrase == "you know" and span.right == "?" and (not last or last.end <= removal.start):
            yield removal.widened(0, 1), "."  # the question was the filler's
        elif last and removal.start <= last.end:
            yield Span(text, last.end, removal.end), REMOVE
            last = last.through(removal)
        else:
            yield removal, REMOVE
            last = removal


def _filler(span: Span, phrase: str, last: Span | None) -> Span | None:
    follows_another = last and span.start <= last.end + 2
    if span.written.isupper() or (span.is_name() and phrase != "i mean" and not follows_another):
        return None
    if phrase in _HESITATIONS:
        return _set_off(span, last, at_the_end=True) or _hesitation(span)
    if phrase == "like" and span.widened(0, 1).word_after() in _LISTED_WITH_LIKE:
        return None  # the verb, in a list
    return _set_off(span, last, at_the_end=phrase in _FILLERS_AT_THE_END)


def _hesitation(span: Span) -> Span | None:
    mark = span.mark_before()
    is_unit = mark.isdigit() or mark == "\x02"  # micrometres
    is_spoken_of = span.word_before() in ("in", "word") or span.right in tuple("\"”'’`")
    may_mean_them = span.written == "um"  # in dialect
    if is_unit or is_spoken_of or span.word_after() in ("huh", "oh"):
        return None
    if may_mean_them and span.left in ("'", "’") and span.widened(1, 0).word_before():
        return None
    if (paused := span.followed_by(_PAUSE)) and paused.followed_by(_WORD_FOLLOWS):
        return paused
    if may_mean_them and span.word_before() and span.right in (".", "!", "?"):
        return None
    stopped = span.widened(0, 1) if span.right in (".", "!") else span
    is_all_that_was_said = span.starts_sentence() and not stopped.followed_by(_WORD_FOLLOWS)
    return None if is_all_that_was_said else span


def _marker(span: Span, phrase: str, last: Span | None) -> Span | None:
    if phrase in _MARKERS_AT_THE_START:
        return _opening(span)
    removal = _set_off(span, last, at_the_end=phrase not in ("indeed", "of course"))
    if not removal and phrase in _CONNECTIVES and (following := span.word_after()):
        previous = span.word_before()
        inside = previous not in ("", "word") and following not in SUBJECTS | {"the", "there"}
        if _starts_clause(span) or previous in ("and", "but") or inside:
            return span
    return removal


def _starts_clause(span: Span) -> bool:
    return span.starts_sentence() or span.mark_before() == ";"


def remove_starters(text: str) -> Edits:
    run: list[Edit] = []  # "Well, so, anyway, we left" loses all three, and "Well, well, well." none
    for span, phrase in _STARTERS.find(text):
        if run and span.start > run[-1][0].end + 1:
            yield from run
            run = []
        if not (run or span.starts_sentence()):
            continue
        if with_comma := _with_comma(span):
            if not with_comma.followed_by(_NO_CLAUSE):
                run.append((with_comma, REMOVE))
        elif phrase not in ("oh", "ah") and _clause_follows(span):
            run.append((span, REMOVE))
        elif not span.word_after():
            run = []
    yield from run


def _clause_follows(span: Span) -> bool:
    """Whether a subject and a full predicate come next, unlike in "So I did" or "So it seems"."""
    subject, verb, more = span.words_after(3)
    main_word = more if verb in AUXILIARIES else verb
    return subject.partition("'")[0] in SUBJECTS and main_word != "" and main_word not in _ECHOES


def _with_comma(span: Span) -> Span | None:
    """The span and the comma after it, if the sentence goes on with more than "he said"."""
    found = span.followed_by(_COMMA)
    return (
        found if found and found.followed_by(_WORD_FOLLOWS) and not _SPEECH_TAG.match(found.after()) else None
    )


def _opening(span: Span) -> Span | None:
    """The removal of a phrase that opens a sentence or a clause and has a comma after it."""
    if not (removal := _with_comma(span)):
        return None
    if span.words_before() in (["and"], ["but"]):
        return None if span.written in ("like", "you see", "you know", "I mean", "literally") else removal
    return removal if _starts_clause(span) else None


def _set_off(span: Span, last: Span | None, *, at_the_end: bool) -> Span | None:
    """The removal of a phrase that punctuation sets off on both sides, with the commas it brought.

    `last` spans the removals just before it, which decide about the commas together with it.
    """
    if span.mark_before() != ",":
        return _opening(span)
    text = span.text
    one_comma = Span(text, text.rindex(",", 0, span.start), span.end)
    if not (both_commas := one_comma.followed_by(_COMMA)):
        return one_comma if at_the_end and span.mark_after() in (".", "!", "?", ";") else None
    whole = last.through(both_commas) if last and one_comma.start <= last.end else both_commas
    if not whole.followed_by(_WORD_FOLLOWS) or (text[whole.start] == "," and _needs_comma(whole)):
        return one_comma
    return both_commas


def _needs_comma(aside: Span) -> bool:
    """Whether the words on both sides of an aside would have had a comma between them without it."""
    clause, following = aside.words_before(), aside.word_after()
    if not clause or not following:
        return not clause
    previous, first = clause[0], clause[-1]
    if following in ("and", "but", "or", "which") or (len(clause) == 1 and first in _INTERJECTIONS):
        return True
    month = previous == "may" and first in PREPOSITIONS
    if (previous in _NEEDS_MORE and not month) or previous.endswith(("'s", "'m", "'re", "'ve", "'ll", "n't")):
        return False
    if following in _JOINS_CLAUSES or following.partition("'")[0] in SUBJECTS | {"there", "let"}:
        return True
    if following in AUXILIARIES | {"that", "to"}:
        return False
    if first in SUBORDINATORS | PREPOSITIONS or first.endswith("ing"):
        return True
    if following in DETERMINERS:
        return not is_participle(previous) and previous not in VERBS
    return following.endswith("ing") or aside.mark_after().isupper()


@cued_by(b"(")
def remove_parens(text: str) -> Edits:
    opened: list[Span] = []
    outermost: list[Span] = []
    for bracket in spans(_BRACKET, text):
        if bracket.written == "(":
            opened.append(bracket)
        elif opened:
            pair = opened.pop().through(bracket)
            while outermost and outermost[-1].start > pair.start:
                outermost.pop()
            outermost.append(pair)
    for span in filter(_is_aside, outermost):
        # In "He left (sadly.)" the aside holds the sentence's own full stop.
        spaced, written = span.widened(1, 0), span.written
        inside_sentence = span.left == " " and spaced.left.isalpha() and written[1].islower()
        if inside_sentence and written.endswith(".)") and "\n" not in written and not span.mark_after():
            yield spaced, "."
        else:
            yield span, REMOVE


def _is_aside(span: Span) -> bool:
    inside, before = span.written[1:-1], span.before()
    if span.left not in ' \t\n"“—,' or span.right not in " \t\n\"”’'—-.,;:!?":
        return False  # f(x), friend(s), (s)he
    if _LABEL.fullmatch(inside) or ("\n" in inside and len(inside) > _LONGEST_WRAPPED_ASIDE):
        return False
    if inside.isdigit() and len(inside) == 3 and span.mark_after().isdigit():
        return False  # a telephone number
    bullet = before.rpartition("\n")[2].strip() in ("*", "+", ">")
    return not ((_OPERATOR_BEFORE.search(before) and not bullet) or span.followed_by(_OPERATOR_AFTER))
