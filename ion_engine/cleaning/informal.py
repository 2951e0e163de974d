"""Rules that spell out contractions and informal words."""

import re
from collections.abc import Iterator

from ion_engine.cleaning import lexicon
from ion_engine.cleaning.context import (
    Phrases,
    before,
    cased_like,
    plain,
    stands_alone,
    starts_sentence,
    word_after,
    word_before,
    words_after,
    words_before,
)
from ion_engine.cleaning.cues import cued_by
from ion_engine.cleaning.edits import Edit
from ion_engine.cleaning.lexicon import FUNCTION_WORDS, is_adjective, is_participle, is_plural, words

_ENDINGS = re.compile(r"['’](?i:(?:t|s|d|m|re|ve|ll)(?:['’]ve)?)\b")
_HOST = re.compile(r"[^\W\d_]*")
_NEGATED = {
    **{f"{verb}n": verb for verb in lexicon.AUXILIARIES | words("need ought dare")},
    **{"can": "can", "won": "will", "shan": "shall"},
}
_PRONOUNS = lexicon.SUBJECTS | lexicon.QUESTION_WORDS | words("that there here")
_INDEFINITES = words("everyone everybody everything someone somebody something nobody nothing")
_ADVERBS = words("not never ever just already always also still only even all both often long once almost")
_ASKS = re.compile(r"[^.!?;]{0,200}\?")
_BEGINS_AN_OBJECT = lexicon.DETERMINERS | lexicon.OBJECTS | _INDEFINITES
_TAKES_A_COMPLEMENT = words("called named considered termed deemed")
_ONLY_WITH_HAS = words(
    "been got gotten had become begun come gone happened arrived died slept fallen seemed risen lived rained "
    "snowed waited stayed existed appeared"
)
_STATES_OF_A_THING = words("broken known used said located allowed required needed closed locked hidden")
_DEEDS_OF_A_PERSON = words("worked tried learned learnt grown won decided agreed promised managed")
_NUMBERS = words("one two three four five six seven eight nine ten many several")

_INFORMAL = {
    "gonna": "going to", "wanna": "want to", "gotta": "got to", "hafta": "have to", "oughta": "ought to",
    "tryna": "trying to", "kinda": "kind of", "sorta": "sort of", "outta": "out of", "lemme": "let me",
    "gimme": "give me", "dunno": "do not know", "coulda": "could have", "shoulda": "should have",
    "woulda": "would have", "musta": "must have", "cuz": "because", "y'all": "you all", "c'mon": "come on",
    "thru": "through", "tho": "though", "pls": "please", "plz": "please", "lotsa": "lots of",
}  # fmt: skip
_INFORMAL_PHRASES = Phrases([*_INFORMAL, "a lot of", "lots of"])
_ENDS_A_COMPOUND = lexicon.MASS_NOUNS - lexicon.VERBS | words("tax revenue income coverage growth spending")
_QUALIFIES_A_LOT = lexicon.DETERMINERS | words("quite such what rather whole parking vacant empty odd job")


@cued_by("'’")
def expand_contractions(text: str) -> Iterator[Edit]:
    reached = 0
    for match in _ENDINGS.finditer(text):
        letters = _HOST.match(before(text, match.start())[::-1])
        start, end = match.start() - (letters.end() if letters else 0), match.end()
        if reached <= start < match.start() and stands_alone(text, start, end):
            edit = _expansion(text, start, match.start(), end)
            if edit:
                reached = edit.end
                yield edit


def _expansion(text: str, start: int, apostrophe: int, end: int) -> Edit | None:
    written = text[start:apostrophe]
    host = written.lower()
    ending, _, have = plain(text[apostrophe + 1 : end]).partition("'")
    shouted = text[start:end].isupper()
    if ending == "t":
        if host not in _NEGATED:
            return None
        verb, subject = _NEGATED[host], _inverted_subject(text, start, end)
        if subject is None:
            return None
        if subject:
            verb = "am" if (verb, subject) == ("are", "I") else verb
            end += 1 + len(subject)
        written = cased_like(text[start : apostrophe + 2], verb)
        added = "not" if verb == "can" and not subject else " not"
        written += f" {subject}" if subject else ""
    else:
        helper = "would" if have and ending == "d" else _helper(text, host, ending, end)
        if not helper:
            return None
        added = f" {helper}"
    added += " have" if have else ""
    return Edit(start, end, written + (added.upper() if shouted else added))


def _inverted_subject(text: str, start: int, end: int) -> str | None:
    """The pronoun that "not" must follow, as in "Don't you know?"; empty if there is none, None if unsure."""
    subject, following = words_after(text, end, 2)
    pointing = subject in ("that", "this") and (
        following in ("", "so", "what", "why") or following in lexicon.DETERMINERS or is_adjective(following)
    )
    if not (pointing or subject in lexicon.SUBJECTS or subject == "there"):
        return ""
    previous = word_before(text, start)
    asks = bool(_ASKS.match(text, end))
    leads = previous in ("", "why", "how", "now", "then", "well") or previous in lexicon.COORDINATORS
    if not leads and not (asks and subject in ("i", "he", "she", "we", "they")):
        return ""
    written = text[end + 1 : end + 1 + len(subject)]
    imperative = plain(text[start:end]) == "don't" and subject == "you" and not asks and previous != "why"
    return None if imperative or text[end] != " " or written.lower() != subject else written


def _helper(text: str, host: str, ending: str, end: int) -> str | None:
    """The word that a contraction's ending stands for, or None if it is a possessive or could be either."""
    if ending == "m":
        return "am" if host == "i" else None
    if ending in ("re", "ve", "ll"):
        return {"re": "are", "ve": "have", "ll": "will"}[ending] if len(host) > 1 or host == "i" else None
    if (host, ending) == ("let", "s"):
        return "us"
    if host not in _PRONOUNS and host not in _INDEFINITES:
        return None
    following = words_after(text, end, 5)
    asked = host in lexicon.QUESTION_WORDS and following[0] in lexicon.SUBJECTS | {"that", "this"}
    del following[: int(asked)]
    while len(following) > 2 and following[1] and _is_adverb(following[0]):
        del following[0]
    word, further = following[:2]
    if ending == "d":
        return None if asked or host in ("how", "where", "why", "what") else _had_or_would(word, further)
    if word in _ONLY_WITH_HAS or word == "gotta":
        return "has"
    if host in _INDEFINITES:  # "everyone's favourite" is a possessive
        return "is" if word in FUNCTION_WORDS or word in ("going", "fine", "wrong", "ready") else None
    if word == "own" or (asked and word in lexicon.VERBS and word != "like"):
        return None  # a misspelt "its"; "what's he want?"
    if not is_participle(word):
        return "is"
    if further == "a" and following[2:3] in (["lot"], ["bit"], ["little"], ["great"]):
        return None  # "it's used a lot", "he's changed a bit": an adverb, or an object
    if helper := _has_or_is(word, further, asked):
        return helper
    if host == "it":
        return "is" if word in _STATES_OF_A_THING else None
    return "has" if word in _DEEDS_OF_A_PERSON else None


def _is_adverb(word: str) -> bool:
    return word in _ADVERBS or (word.endswith("ly") and word not in lexicon.VERBS and not is_adjective(word))


def _has_or_is(participle: str, following: str, asked: bool) -> str | None:
    if participle in _TAKES_A_COMPLEMENT:
        return "has" if following in lexicon.OBJECTS else "is"
    if following == "by" or (participle, following) in (("supposed", "to"), ("made", "of"), ("based", "on")):
        return "is"
    if following in _BEGINS_AN_OBJECT and following not in ("that", "this", "every", "each"):
        return None if is_adjective(participle) and following in lexicon.SUBJECTS else "has"
    is_object = following in lexicon.MASS_NOUNS or following in _NUMBERS or is_plural(following)
    if (is_object or following.isdigit()) and not is_adjective(participle) and participle != "aged":
        return "has"
    return "is" if (is_adjective(participle) or participle in ("born", "married")) and not asked else None


def _had_or_would(word: str, following: str) -> str | None:
    if word in ("better", "best"):
        return "had"
    if word in ("rather", "sooner"):
        return "would"
    if is_participle(word):
        return None if word in lexicon.VERBS or word in ("hit", "burst", "cast", "shed") else "had"
    if word in lexicon.VERBS:
        return "would"
    return "had" if word in ("a", "an", "no") and following not in ("", "doubt", "more") else None


@cued_by(_INFORMAL_PHRASES)
def semantic_normalize(text: str) -> Iterator[Edit]:
    for start, end, phrase in _INFORMAL_PHRASES.find(text):
        written = text[start:end]
        if written.istitle() and not starts_sentence(text, start):
            continue
        formal = _formal(text, start, end, phrase) if phrase in _INFORMAL else _quantity(text, start, end)
        if formal:
            yield Edit(start, end, cased_like(written, formal))


def _formal(text: str, start: int, end: int, word: str) -> str | None:
    previous, following = word_before(text, start), word_after(text, end)
    if word in ("gimme", "cuz", "thru") and previous in lexicon.ARTICLES | lexicon.POSSESSIVES | {"drive"}:
        return None
    if text[end : end + 1] in ("'", "’") or (word == "pls" and text[start:end].isupper()):
        return None
    singular = previous in ("he", "she", "it")
    if word == "dunno" and singular:
        return "does not know"
    if word in ("wanna", "gotta"):
        if following in lexicon.MASS_NOUNS - lexicon.VERBS or following in lexicon.DETERMINERS:
            return _INFORMAL[word].removesuffix(" to")
        if following and following not in lexicon.VERBS and _is_thing(following):
            return _INFORMAL[word].replace("to", lexicon.article_for(following))
        if word == "gotta" and previous in lexicon.SUBJECTS:
            return "has to" if singular else "have to"
    return _INFORMAL[word]


def _is_thing(word: str) -> bool:
    return word in ("cookie", "minute", "second", "lot", "problem", "question", "new", "job", "car", "piece")


def _quantity(text: str, start: int, end: int) -> str | None:
    """The word many or much for "a lot of", by the noun that follows; None if its kind is unclear."""
    earlier = list(words_before(text, start)[:2])
    if earlier and (earlier[0] in _QUALIFIES_A_LOT or earlier[0].isdigit()):
        return None
    word = _many_or_much(text, end)
    singular = earlier[:1] == ["there's"] or earlier[:2] in (["is", "there"], ["was", "there"])
    return None if singular and word in ("many", "many of") else word  # not "there is many cars"


def _many_or_much(text: str, end: int) -> str | None:
    following = words_after(text, end, 6)
    if following[0] in ("them", "us", "you", "these", "those"):
        return "many of"
    if following[0] == "it":
        return "much of"
    partitive = " of" if following[0] in lexicon.POSSESSIVES | {"the"} else ""
    del following[: bool(partitive)]
    while len(following) > 2 and (is_adjective(following[0]) or following[0] in ("other", "little", "very")):
        if not following[1] or following[1] in FUNCTION_WORDS:
            break
        del following[0]
    noun, further = following[:2]
    if is_plural(noun):
        compound = further in _ENDS_A_COMPOUND  # sports equipment, sales tax
        return None if compound else f"many{partitive}"
    if (
        noun not in lexicon.MASS_NOUNS
        and noun not in FUNCTION_WORDS
        and noun.isalpha()
        and is_plural(further)
    ):
        return None if further[:-1] in lexicon.VERBS else f"many{partitive}"  # computer games
    ends = not further or further in FUNCTION_WORDS or further in ("today", "yesterday", "left", "lately")
    return f"much{partitive}" if noun in lexicon.MASS_NOUNS and ends else None
