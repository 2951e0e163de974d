"""Rules that drop words which add little: intensifiers, pleonasms, repeats and stop words."""

import re
from collections.abc import Iterator
from itertools import chain, compress, pairwise
from operator import eq

from ion_engine.cleaning import lexicon
from ion_engine.cleaning.context import (
    Phrases,
    cased_like,
    is_negated,
    mark_after,
    plain,
    stands_alone,
    starts_sentence,
    word_after,
    word_before,
    word_index,
    words_after,
    words_before,
)
from ion_engine.cleaning.cues import cued_by
from ion_engine.cleaning.edits import Edit
from ion_engine.cleaning.lexicon import FUNCTION_WORDS, is_adjective, is_participle, words

# Those after the first three also tell how a thing is done (think highly of), so they need an adjective.
_INTENSIFIERS = words(
    "very really extremely absolutely awfully exceedingly exceptionally extraordinarily highly hugely "
    "immensely incredibly insanely remarkably super terribly totally tremendously truly utterly completely"
)
_DEGREES = _INTENSIFIERS | words("entirely perfectly wholly quite")
_ABSOLUTES = words(
    "unique essential perfect impossible dead finished complete unanimous identical infinite fatal eternal "
    "universal unprecedented indispensable inevitable destroyed annihilated extinct flawless priceless "
    "necessary empty"
)
_EMPHASIS, _DEGREE = Phrases(_INTENSIFIERS), Phrases(_DEGREES)
_POINTS_AT_A_NOUN = lexicon.DETERMINERS - {"a", "an", "some", "any", "another"}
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

_REPEAT = re.compile(
    r"(?<![\w'’])([^\W\d_]{1,40}(?:['’][a-z]{1,2})?)(?: (\1)(?![\w]|[-'’]\w))+", re.IGNORECASE
)
_REPEATED_ENDING = re.compile(r"['’]([a-z]{1,2}) \w{1,40}['’]\1")
_ACCENTED = re.compile("[À-ž]")
_QUICK_LOOK_LENGTH = 4000
_OPENS_A_CLAUSE = lexicon.COORDINATORS | lexicon.SUBORDINATORS | lexicon.BE | {"that", "think"}
_DOUBLED_ON_PURPOSE = words(
    "had that do her can will one long well there now so no yes bye ha ho hee blah yada yadda night buffalo "
    "knock hear tut pooh boo hush chop tick beep bang tsk la da na cha choo din goody nil aye ay oh ah"
)
_PARTICLES = words("in on off up out over by to for about with of at")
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


def _degrees(text: str) -> Iterator[tuple[int, int, str]]:
    """Each degree word's span. A list such as "very, very" is one span, so that it goes whole or stays."""
    run: list[tuple[int, int, str]] = []
    for found in chain(_DEGREE.find(text), [None]):
        if run and not (found and _JOINS_DEGREES.fullmatch(text, run[-1][1], found[0])):
            start, (_, end, word) = run[0][0], run[-1]
            # Elsewhere the first may belong to a verb: "failed completely and very publicly".
            if all(other == word for _, _, other in run) or _awaits_an_adjective(word_before(text, start)):
                yield start, end, word
            run = []
        if found:
            run.append(found)


def _awaits_an_adjective(word: str) -> bool:
    return word in lexicon.BE or word in ("a", "an") or word.endswith(("'s", "'m", "'re"))


@cued_by(_EMPHASIS)
def remove_emphasis(text: str) -> Iterator[Edit]:
    for start, end, word in _degrees(text):
        intensifies = word in _INTENSIFIERS and _only_intensifies(text, start, end, word)
        if intensifies and _can_drop_degree(text, start, end):
            yield Edit(start, end)


def _only_intensifies(text: str, start: int, end: int, word: str) -> bool:
    following, further = words_after(text, end, 2)
    previous = word_before(text, start)
    if not following or following in lexicon.COORDINATORS or following[0].isdigit():
        return False
    if following in _INTENSIFIERS:
        return True
    if word == "really":
        return following not in lexicon.SUBJECTS or bool(previous) or bool(further)
    if following in FUNCTION_WORDS:
        return False
    adjective = is_adjective(following) or is_adjective(following.partition("-")[0])
    if word == "extremely":
        return adjective or following.endswith(("ly", "ed", "ing")) or previous in lexicon.BE | {"a", "an"}
    if word != "very":
        if following in _FELT_STRONGLY:
            return word in ("absolutely", "totally", "truly", "utterly", "completely")
        return adjective and not (word == "highly" and is_participle(following))
    if following in _FIXED_AFTER_VERY or (following in ("well", "likely") and not previous):
        return False
    if previous == "all" and following in ("well", "fine"):
        return False  # "that is all very well" objects, and "all well" agrees
    if following == "good" and not previous and not further:
        return False
    if previous in _POINTS_AT_A_NOUN or previous.endswith("'s"):  # the very end, this very kind of thing
        if previous.partition("'")[0] in ("it", "he", "she", "that", "what", "there") and "'" in previous:
            return True
        if following in _ALSO_NOUNS or (not adjective and following.endswith(("ative", "sive", "ish", "ed"))):
            return bool(further) and further not in FUNCTION_WORDS
        return adjective
    if previous in ("", "whose") or previous in lexicon.PREPOSITIONS:  # in very truth
        return adjective or following.endswith(("ly", "ed", "ing")) or following in ("few", "many", "little")
    return True


def _can_drop_degree(text: str, start: int, end: int) -> bool:
    """False under a negation ("not very happy") and in a name."""
    if text[start:end].istitle() and not starts_sentence(text, start):
        return False
    if text[start].isupper() and mark_after(text, end).isupper() and not text[start:end].isupper():
        return False  # Very Large Telescope
    return word_before(text, start) not in ("more", "most", "less", "word") and not is_negated(text, start)


@cued_by(Phrases(_ABSOLUTES))
def remove_redundant(text: str) -> Iterator[Edit]:
    stacked: list[Edit] = []  # "really very unique" loses both
    for start, end, _ in _degrees(text):
        if stacked and start != stacked[-1].end + 1:
            stacked = []
        stacked.append(Edit(start, end))
        if word_after(text, end) in _ABSOLUTES:
            nearly = word_before(text, stacked[0].start) in ("almost", "nearly")
            if not nearly and _can_drop_degree(text, stacked[0].start, stacked[0].end):
                yield from stacked


@cued_by(_PLEONASM)
def simplify_redundant(text: str) -> Iterator[Edit]:
    for start, end, phrase in _PLEONASM.find(text):
        written = text[start:end]
        if written.istitle() or not _is_pleonasm(text, start, end, phrase):
            continue
        short = _PLEONASMS[phrase]
        yield Edit(
            start, end, written[: len(short)] if phrase.startswith(short) else cased_like(written, short)
        )


def _is_pleonasm(text: str, start: int, end: int, phrase: str) -> bool:
    earlier = [*words_before(text, start), "", ""]
    following, further = words_after(text, end, 2)
    if phrase.startswith("end "):  # not "in the end results vary", nor "the front end results"
        if earlier[0] in lexicon.DETERMINERS:
            return following != "in" and not (earlier[1] in ("in", "at") and phrase.endswith("s"))
        return not earlier[0] or is_adjective(earlier[0]) or earlier[0] in lexicon.PREPOSITIONS
    if phrase == "in order to":  # not "put the house in order to please her"
        arranged = (
            words("put puts putting set keep kept get got") & set(earlier[:4]) or earlier[0] in lexicon.BE
        )
        return not arranged and following not in lexicon.DETERMINERS
    if phrase.startswith("free "):
        return earlier[0] not in ("tax", "duty", "sugar", "gluten") and following not in ("card", "wrapping")
    if phrase.endswith(" back"):
        return not following or following in FUNCTION_WORDS or following == "home"
    if phrase.endswith(" again"):
        return (following, further) != ("and", "again")
    if phrase == "each and every":
        return bool(following) and following != "of"
    if phrase == "first and foremost":
        return not following
    if phrase == "pin number":
        return text[start:end].startswith("PIN")
    if phrase in ("future plans", "past experience", "past history"):  # "in the past experience counted"
        return earlier[:2] != ["the", "in"]
    return True


def deduplicate(text: str) -> Iterator[Edit]:
    if not _may_repeat(text):
        return
    for match in _REPEAT.finditer(text):
        if stands_alone(text, *match.span()) and _is_slip(text, match):
            yield Edit(match.end(1), match.end(), "")


def _may_repeat(text: str) -> bool:
    """A quick look in the index, where "it's it's" is four words and "café café" has a wider gap."""
    flat, sequence, _ = word_index(text)
    for word in compress(sequence, map(eq, sequence, sequence[1:])):
        if len(text) > _QUICK_LOOK_LENGTH or b" %b %b " % (word, word) in flat or _ACCENTED.search(text):
            return True
    return ("'" in text or "’" in text) and _REPEATED_ENDING.search(text) is not None


def _is_slip(text: str, repeat: re.Match[str]) -> bool:
    word, again = plain(repeat[1]), repeat[2]
    earlier = words_before(text, repeat.start())
    if word in _DOUBLED_ON_PURPOSE or (len(word) == 1 and word not in "ai"):
        return False
    if again[0].isupper() and word != "i":  # Bora Bora
        return repeat[1] == again and word in FUNCTION_WORDS and len(word) > 1
    if word == "a" and repeat[1] == "A":  # "is vitamin A a cure?"
        return starts_sentence(text, repeat.start())
    if word in ("is", "was"):  # "what it is is a mess"
        return not {"what", "whatever", "all", "who", "where", "how"} & set(earlier[1:6])
    if word in ("you", "it"):  # "I told you you were right"
        return not earlier or earlier[0] in _OPENS_A_CLAUSE or not word_after(text, repeat.end())
    if word in _PARTICLES and earlier:  # "log in in the morning", "turn it on on Monday"
        verb = earlier[1] if earlier[0] in lexicon.OBJECTS and len(earlier) > 1 else earlier[0]
        stranded = word not in ("to", "for", "about", "with", "of", "at") or any(
            word_in_clause in ("who", "whom", "what", "which", "that") for word_in_clause in earlier
        )
        stranded |= any(  # "the man I spoke to to get it"
            subject in lexicon.SUBJECTS and noun not in FUNCTION_WORDS for subject, noun in pairwise(earlier)
        )
        return not (stranded and _TAKES_A_PARTICLE.fullmatch(verb))
    return True


def remove_stopwords(text: str) -> Iterator[Edit]:
    for start, end, _ in _STOP_WORDS.find(text):
        written = text[start:end]
        opens = written.istitle() and starts_sentence(text, start) and word_after(text, end)
        if written.islower() or opens:  # other capitals are names: vitamin A, IT, The Hague
            yield Edit(start, end)
