"""Rules that spell out contractions and informal words."""

import re

from ion_engine.cleaning.context import (
    Edit,
    Edits,
    Phrases,
    Span,
    cued_by,
    plain,
    spans,
)
from ion_engine.cleaning.lexicon import (
    ARTICLES,
    AUXILIARIES,
    COORDINATORS,
    DETERMINERS,
    FUNCTION_WORDS,
    MASS_NOUNS,
    OBJECTS,
    POSSESSIVES,
    QUESTION_WORDS,
    SUBJECTS,
    VERBS,
    article_for,
    is_adjective,
    is_participle,
    is_plural,
    words,
)

_ENDINGS = re.compile(r"['’](?i:(?:t|s|d|m|re|ve|ll)(?:['’]ve)?)\b")
_NOT_A_LETTER = re.compile(r"[\W\d_]")
_UNAMBIGUOUS = {"m": "am", "re": "are", "ve": "have", "ll": "will"}
_NEGATED = {
    **{f"{verb}n": verb for verb in AUXILIARIES | words("need ought dare")},
    **{"can": "can", "won": "will", "shan": "shall"},
}
_PRONOUNS = SUBJECTS | QUESTION_WORDS | words("that there here")
_INDEFINITES = words("everyone everybody everything someone somebody something nobody nothing")
_ADVERBS = words("not never ever just already always also still only even all both often long once almost")
_ASKS = re.compile(r"[^.!?;]{0,200}\?")
_BEGINS_AN_OBJECT = DETERMINERS - {"that", "this", "every", "each"} | OBJECTS | _INDEFINITES
_TAKES_A_COMPLEMENT = words("called named considered termed deemed")
_ONLY_WITH_HAS = words(
    "been got gotten had become begun come gone happened arrived died slept fallen seemed risen lived rained "
    "snowed waited stayed existed appeared gotta"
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
_ENDS_A_COMPOUND = MASS_NOUNS - VERBS | words("tax revenue income coverage growth spending")
_THINGS = words("cookie minute second lot problem question new job car piece") - VERBS
_QUALIFIES_A_LOT = DETERMINERS | words("quite such what rather whole parking vacant empty odd job")


def cased_like(original: str, replacement: str) -> str:
    if original.isupper() and len(original) > 1:
        return replacement.upper()
    return replacement.capitalize() if original[0].isupper() else replacement


@cued_by(b"'" + "’".encode()[-1:])
def expand_contractions(text: str) -> Edits:
    reached = 0
    for ending in spans(_ENDINGS, text):
        host = _NOT_A_LETTER.split(ending.before()[::-1], 1)[0][::-1]
        span = ending.widened(len(host), 0)
        if host and span.start >= reached and span.stands_alone() and (edit := _expansion(span, host)):
            reached = edit[0].end
            yield edit


def _expansion(span: Span, host: str) -> Edit | None:
    """`host` is the word before the apostrophe, as it is written."""
    shouted = span.written.isupper()
    _, ending, *have = plain(span.written).split("'")
    if ending == "t":
        verb = _NEGATED.get(host.lower())
        if not verb or (subject := _inverted_subject(span)) is None:
            return None
        verb = "am" if (verb, subject) == ("are", " I") else verb
        added = "not" if verb == "can" and not subject else " not"
        kept = cased_like(span.written[: len(host) + 2], verb) + subject
        span = span.widened(0, len(subject))
    elif helper := "would" if have and ending == "d" else _helper(span, host.lower(), ending):
        kept, added = host, f" {helper}"
    else:
        return None
    added += " have" if have else ""
    return span, kept + (added.upper() if shouted else added)


def _inverted_subject(span: Span) -> str | None:
    """What "not" must follow, as " you" in "Don't you know?"; empty if there is nothing, None if unsure."""
    subject, following = span.words_after(2)
    pointing = subject in ("that", "this") and (
        following in DETERMINERS | {"", "so", "what", "why"} or is_adjective(following)
    )
    if not (pointing or subject in SUBJECTS or subject == "there"):
        return ""
    previous, asks = span.word_before(), span.followed_by(_ASKS)
    leads = previous in COORDINATORS | {"", "why", "how", "now", "then", "well"}
    if not leads and not (asks and subject in ("i", "he", "she", "we", "they")):
        return ""
    written = span.after()[: 1 + len(subject)]
    imperative = plain(span.written) == "don't" and subject == "you" and not asks and previous != "why"
    return None if imperative or written.lower() != " " + subject else written


def _helper(span: Span, host: str, ending: str) -> str | None:
    """The word that a contraction's ending stands for, or None if it is a possessive or could be either."""
    if ending in _UNAMBIGUOUS:
        return _UNAMBIGUOUS[ending] if host == "i" or (len(host) > 1 and ending != "m") else None
    if (host, ending) == ("let", "s"):
        return "us"
    if host not in _PRONOUNS and host not in _INDEFINITES:
        return None
    following = span.words_after(5)
    asked = host in QUESTION_WORDS and following[0] in SUBJECTS | {"that", "this"}
    if asked:
        del following[0]
    while len(following) > 2 and following[1] and _is_adverb(following[0]):
        del following[0]
    word, further, *rest = following
    if ending == "d":
        return None if asked or host in ("how", "where", "why", "what") else _had_or_would(word, further)
    if word in _ONLY_WITH_HAS:
        return "has"
    if host in _INDEFINITES:  # "everyone's favourite" is a possessive
        return "is" if word in FUNCTION_WORDS | {"going", "fine", "wrong", "ready"} else None
    if word == "own" or (asked and word in VERBS and word != "like"):
        return None  # a misspelt "its"; "what's he want?"
    if not is_participle(word):
        return "is"
    if further == "a" and rest and rest[0] in ("lot", "bit", "little", "great"):
        return None  # "it's used a lot", "he's changed a bit": an adverb, or an object
    return _has_or_is(host, word, further, asked)


def _is_adverb(word: str) -> bool:
    return word in _ADVERBS or (word.endswith("ly") and word not in VERBS and not is_adjective(word))


def _has_or_is(host: str, participle: str, following: str, asked: bool) -> str | None:
    if participle in _TAKES_A_COMPLEMENT:
        return "has" if following in OBJECTS else "is"
    if following == "by" or f"{participle} {following}" in ("supposed to", "made of", "based on"):
        return "is"
    adjective = is_adjective(participle)
    is_noun = following in MASS_NOUNS or following in _NUMBERS or is_plural(following) or following.isdigit()
    if following in _BEGINS_AN_OBJECT:
        if not (adjective and following in SUBJECTS):
            return "has"
    elif is_noun and not adjective and participle != "aged":
        return "has"
    elif (adjective or participle in ("born", "married")) and not asked:
        return "is"
    if host == "it":
        return "is" if participle in _STATES_OF_A_THING else None
    return "has" if participle in _DEEDS_OF_A_PERSON else None


def _had_or_would(word: str, following: str) -> str | None:
    if word in ("better", "best"):
        return "had"
    if is_participle(word):
        return None if word in VERBS or word in ("hit", "burst", "cast", "shed") else "had"
    if word in VERBS or word in ("rather", "sooner"):
        return "would"
    return "had" if word in ("a", "an", "no") and following not in ("", "doubt", "more") else None


def semantic_normalize(text: str) -> Edits:
    for span, phrase in _INFORMAL_PHRASES.find(text):
        formal = _formal(span, phrase) if phrase in _INFORMAL else _quantity(span)
        if formal and not span.is_name():
            yield span, cased_like(span.written, formal)


def _formal(span: Span, word: str) -> str | None:
    previous, following, formal = span.word_before(), span.word_after(), _INFORMAL[word]
    is_noun = word in ("gimme", "cuz", "thru") and previous in ARTICLES | POSSESSIVES | {"drive"}
    if is_noun or span.right in ("'", "’") or span.written == "PLS":
        return None
    singular = previous in ("he", "she", "it")
    if word == "dunno" and singular:
        return "does not know"
    if word in ("wanna", "gotta"):
        if following in MASS_NOUNS - VERBS | DETERMINERS:
            return formal.removesuffix(" to")
        if following in _THINGS:
            return formal.replace("to", article_for(following))
        if word == "gotta" and previous in SUBJECTS:
            return "has to" if singular else "have to"
    return formal


def _quantity(span: Span) -> str | None:
    """The word many or much for "a lot of", by the noun that follows; None if its kind is unclear."""
    previous, earlier, *_ = *span.words_before(), "", ""
    if previous in _QUALIFIES_A_LOT or previous.isdigit():
        return None
    word = _many_or_much(span.words_after(6))
    singular = previous == "there's" or (earlier == "there" and previous in ("is", "was"))
    return None if singular and word in ("many", "many of") else word  # not "there is many cars"


def _many_or_much(following: list[str]) -> str | None:
    if following[0] in ("them", "us", "you", "these", "those"):
        return "many of"
    if following[0] == "it":
        return "much of"
    many, much = "many", "much"
    if following[0] in POSSESSIVES | {"the"}:
        many, much = "many of", "much of"
        del following[0]
    noun, further, *rest = following
    while (
        rest
        and further
        and further not in FUNCTION_WORDS
        and (is_adjective(noun) or noun in ("other", "little", "very"))
    ):
        noun, further, *rest = further, *rest
    if is_plural(noun):
        return None if further in _ENDS_A_COMPOUND else many  # sports equipment, sales tax
    if noun in MASS_NOUNS:
        return much if further in FUNCTION_WORDS | {"", "today", "yesterday", "left", "lately"} else None
    is_compound = noun.isalpha() and noun not in FUNCTION_WORDS and is_plural(further)  # computer games
    return many if is_compound and further[:-1] not in VERBS else None
