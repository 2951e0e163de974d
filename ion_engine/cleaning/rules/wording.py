"""Rules that drop words which add little: intensifiers, pleonasms, repeats and stop words."""

import re
from collections.abc import Iterator
from itertools import compress, pairwise, takewhile
from operator import eq

from ion_engine.cleaning.context import (
    REMOVE,
    Edits,
    Phrases,
    Span,
    plain,
    word_index,
)
from ion_engine.cleaning.lexicon import (
    BE,
    COORDINATORS,
    DETERMINERS,
    FUNCTION_WORDS,
    NEGATIONS,
    OBJECTS,
    PREPOSITIONS,
    SUBJECTS,
    SUBORDINATORS,
    is_adjective,
    is_participle,
    words,
)
from ion_engine.cleaning.rules.informal import cased_like

# Those after the first three also tell how a thing is done (think highly of), so they need an adjective.
_INTENSIFIERS = words(
    "very really extremely absolutely awfully exceedingly exceptionally extraordinarily highly hugely "
    "immensely incredibly insanely remarkably super terribly totally tremendously truly utterly completely"
)
_DEGREES = Phrases(_INTENSIFIERS | words("entirely perfectly wholly quite"))
_ABSOLUTES = words(
    "unique essential perfect impossible dead finished complete unanimous identical infinite fatal eternal "
    "universal unprecedented indispensable inevitable destroyed annihilated extinct flawless priceless "
    "necessary empty"
)
_POINTS_AT_A_NOUN = DETERMINERS - {"a", "an", "some", "any", "another"}
_ALSO_NOUNS = words("kind light right present cold dark good wrong patient ideal characteristic deep content")
_FIXED_AFTER_VERY = words("much own same first last next best worst least most latest top")
_FELT_STRONGLY = words("agree agrees agreed disagree love loves loved adore hate hates hated forgot")
_JOINS_DEGREES = re.compile(r",\s+|,?\s+and\s+", re.IGNORECASE)

_PLEONASMS = {
    "end result": "result", "end results": "results", "final outcome": "outcome",
    "final conclusion": "conclusion", "past history": "history", "past experience": "experience",
    "future plans": "plans", "free gift": "gift", "free gifts": "gifts", "added bonus": "bonus",
    "advance planning": "planning", "advance warning": "warning", "close proximity": "proximity",
    "basic fundamentals": "fundamentals", "true fact": "fact", "true facts": "facts",
    "actual facts": "facts", "unexpected surprise": "surprise", "new innovation": "innovation",
    "new innovations": "innovations", "general consensus": "consensus", "consensus of opinion": "consensus",
    "personal opinion": "opinion", "sum total": "total", "exact same": "same", "each and every": "every",
    "first and foremost": "first", "atm machine": "atm", "pin number": "pin", "in order to": "to",
    "due to the fact that": "because", "owing to the fact that": "because", "in the event that": "if",
    "in spite of the fact that": "although", "despite the fact that": "although",
    "at this point in time": "now", "at this moment in time": "now", "at the present time": "now",
    **{
        f"{verb} {particle}": verb
        for particle, verbs in {
            "back": "revert reverts reverted reverting return returned returning reply replied",
            "together": "merge merged combine combined collaborate collaborated cooperate cooperated",
            "again": "repeat repeats repeated",
        }.items()
        for verb in verbs.split()
    },
}  # fmt: skip
_PLEONASM = Phrases(_PLEONASMS)
_ARRANGES = words("put puts putting set keep kept get got")

_REPEAT = re.compile(
    r"(?<![\w'’])([^\W\d_]{1,40}(?:['’][a-z]{1,2})?)(?: (\1)(?![\w]|[-'’]\w))+", re.IGNORECASE
)
_REPEATED_ENDING = re.compile(r"['’]([a-z]{1,2}) \w{1,40}['’]\1")
_ACCENTED = re.compile("[À-ž]")
_QUICK_LOOK_LENGTH = 4000
_OPENS_A_CLAUSE = COORDINATORS | SUBORDINATORS | BE | {"that", "think"}
_DOUBLED_ON_PURPOSE = words(
    "had that do her can will one long well there now so no yes bye ha ho hee blah yada yadda night buffalo "
    "knock hear tut pooh boo hush chop tick beep bang tsk la da na cha choo din goody nil aye ay oh ah"
)
_PARTICLES = words("in on off up out over by")
_STRANDED_PREPOSITIONS = words("to for about with of at")
_TAKES_A_PARTICLE = re.compile(
    r"(?:log|sign|check|turn|switch|com|came|go|went|gone|giv|gave|mov|carr|put|get|got|let|bring|brought"
    r"|tak|took|drop|call|look|walk|step|fill|plug|join|hold|held|pass|talk|spok|speak|listen|refer|car"
    r"|ask|think|thought|work|deal|belie|interest|built|compil|attend|pa[iy]|wait|rel[iy]|depend"
    r"|burst|rush|cut|break|brok|chim|run|ran|liv|hop|wish|long|search|vot|stay|stood|sat|lock|hand|agre)"
    r"(?:e|s|es|ed|d|n|en|ing|ged|ped|ging|ping|ting|y|ied)?"
)

_STOP_WORDS = Phrases(
    words(
        "a an the am is are was were be been being of to in on at by for with from as and or that this these "
        "those it its has have had do does did"
    )
)


def _degrees(text: str) -> Iterator[tuple[Span, str]]:
    """Each degree word. A list such as "very, very" is one span, so that it goes whole or stays."""
    runs: list[tuple[Span, list[str]]] = []
    for span, word in _DEGREES.find(text):
        listed: list[str] = []
        if runs and _JOINS_DEGREES.fullmatch(runs[-1][0].gap_to(span)):
            earlier, listed = runs.pop()
            span = earlier.through(span)
        listed.append(word)
        runs.append((span, listed))
    for span, listed in runs:
        # Elsewhere the first may belong to a verb: "failed completely and very publicly".
        if len(set(listed)) == 1 or _awaits_an_adjective(span.word_before()):
            yield span, listed[-1]


def _awaits_an_adjective(word: str) -> bool:
    return word in BE | {"a", "an"} or word.endswith(("'s", "'m", "'re"))


def remove_emphasis(text: str) -> Edits:
    for span, word in _degrees(text):
        if word in _INTENSIFIERS and _only_intensifies(span, word) and _can_drop_degree(span):
            yield span, REMOVE


def _only_intensifies(span: Span, word: str) -> bool:
    following, further = span.words_after(2)
    previous = span.word_before()
    if not following or following in COORDINATORS or following[0].isdigit():
        return False
    if following in _INTENSIFIERS:
        return True
    if word == "really":
        return following not in SUBJECTS or bool(previous or further)
    if following in FUNCTION_WORDS:
        return False
    adjective = is_adjective(following) or is_adjective(following.partition("-")[0])
    gradable = adjective or following.endswith(("ly", "ed", "ing"))
    if word == "extremely":
        return gradable or previous in BE | {"a", "an"}
    if word != "very":
        if following in _FELT_STRONGLY:
            return word in ("absolutely", "totally", "truly", "utterly", "completely")
        return adjective and not (word == "highly" and is_participle(following))
    is_reply = not previous and (following in ("well", "likely") or (following == "good" and not further))
    objects = previous == "all" and following in ("well", "fine")  # "that is all very well"
    if following in _FIXED_AFTER_VERY or is_reply or objects:
        return False
    if previous in _POINTS_AT_A_NOUN or previous.endswith("'s"):  # the very end, this very kind of thing
        if previous.partition("'")[0] in ("it", "he", "she", "that", "what", "there") and "'" in previous:
            return True
        if following in _ALSO_NOUNS or (not adjective and following.endswith(("ative", "sive", "ish", "ed"))):
            return further != "" and further not in FUNCTION_WORDS
        return adjective
    if not previous or previous in PREPOSITIONS:  # in very truth
        return gradable or following in ("few", "many", "little")
    return True


def _can_drop_degree(span: Span) -> bool:
    """False in a name (Very Large Telescope), and under a negation in its clause ("not very happy")."""
    written = span.written
    if span.is_name() or (written[0].isupper() and span.mark_after().isupper() and not written.isupper()):
        return False
    clause = takewhile(lambda word: word not in ("and", "but", "because"), span.words_before())
    is_negated = any(word in NEGATIONS or word.endswith("n't") for word in clause)
    return not is_negated and span.word_before() not in ("more", "most", "less", "word")


def remove_redundant(text: str) -> Edits:
    stacked: list[Span] = []  # "really very unique" loses both
    for span, _ in _degrees(text):
        if stacked and span.start != stacked[-1].end + 1:
            stacked = []
        stacked.append(span)
        qualifies = span.word_after() in _ABSOLUTES and stacked[0].word_before() not in ("almost", "nearly")
        if qualifies and _can_drop_degree(stacked[0]):
            yield from ((each, REMOVE) for each in stacked)


def simplify_redundant(text: str) -> Edits:
    for span, phrase in _PLEONASM.find(text):
        written, short = span.written, _PLEONASMS[phrase]
        if not written.istitle() and _is_pleonasm(span, phrase):
            yield span, written[: len(short)] if phrase.startswith(short) else cased_like(written, short)


def _is_pleonasm(span: Span, phrase: str) -> bool:
    previous, earlier, *_ = clause = [*span.words_before(), "", ""]
    following, further = span.words_after(2)
    match phrase.split():
        case ["end", noun]:  # not "in the end results vary", nor "the front end results"
            if previous in DETERMINERS:
                return following != "in" and not (earlier in ("in", "at") and noun == "results")
            return not previous or is_adjective(previous) or previous in PREPOSITIONS
        case ["in", "order", "to"]:  # not "put the house in order to please her"
            return _ARRANGES.isdisjoint(clause[:4]) and previous not in BE and following not in DETERMINERS
        case ["free", _]:
            return previous not in ("tax", "duty", "sugar", "gluten") and following not in (
                "card",
                "wrapping",
            )
        case [_, "back"]:
            return following in FUNCTION_WORDS | {"", "home"}
        case [_, "again"]:
            return (following, further) != ("and", "again")
        case ["each", "and", "every"]:
            return following not in ("", "of")
        case ["first", "and", "foremost"]:
            return not following
        case ["pin", "number"]:
            return span.written.startswith("PIN")
        case ["future" | "past", _]:  # not "in the past experience counted"
            return (earlier, previous) != ("in", "the")
    return True


def deduplicate(text: str) -> Edits:
    if _may_repeat(text):
        for match in _REPEAT.finditer(text):
            span = Span(text, *match.span())
            if span.stands_alone() and _is_slip(span, *match.groups()):
                yield Span(text, match.end(1), span.end), ""


def _may_repeat(text: str) -> bool:
    """A quick look in the index, where "it's it's" is four words and "café café" has a wider gap."""
    flat, sequence, _ = word_index(text)
    for word in compress(sequence, map(eq, sequence, sequence[1:])):
        if len(text) > _QUICK_LOOK_LENGTH or b" %b %b " % (word, word) in flat or _ACCENTED.search(text):
            return True
    return ("'" in text or "’" in text) and bool(_REPEATED_ENDING.search(text))


def _is_slip(span: Span, first: str, again: str) -> bool:
    word, earlier = plain(first), span.words_before()
    if word in _DOUBLED_ON_PURPOSE or (len(word) == 1 and word not in "ai"):
        return False
    if again[0].isupper() and word != "i":  # Bora Bora
        return first == again and word in FUNCTION_WORDS - {"a"}
    if first == "A":  # "is vitamin A a cure?"
        return span.starts_sentence()
    if word in ("is", "was"):  # "what it is is a mess"
        return {"what", "whatever", "all", "who", "where", "how"}.isdisjoint(earlier[1:6])
    if not earlier:
        return True
    if word in ("you", "it"):  # "I told you you were right"
        return earlier[0] in _OPENS_A_CLAUSE or not span.word_after()
    stranded = word in _PARTICLES  # "log in in the morning", "turn it on on Monday"
    if word in _STRANDED_PREPOSITIONS:  # in a relative clause: "the man I spoke to to get it"
        stranded = not {"who", "whom", "what", "which", "that"}.isdisjoint(earlier) or any(
            subject in SUBJECTS and noun not in FUNCTION_WORDS for subject, noun in pairwise(earlier)
        )
    verb = earlier[1] if earlier[0] in OBJECTS and len(earlier) > 1 else earlier[0]
    return not (stranded and _TAKES_A_PARTICLE.fullmatch(verb))


def remove_stopwords(text: str) -> Edits:
    for span, _ in _STOP_WORDS.find(text):
        # Other capitals are names: vitamin A, IT, The Hague.
        written = span.written
        if written.islower() or (written.istitle() and span.starts_sentence() and span.word_after()):
            yield span, REMOVE
