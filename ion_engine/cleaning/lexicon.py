"""Word classes. The long lists are the files in words/."""

import re
from importlib.resources import files


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _listed(name: str) -> frozenset[str]:
    return words((files(__package__) / "words" / f"{name}.txt").read_text(encoding="utf-8"))


ACRONYMS = _listed("acronyms")
ADJECTIVES = _listed("adjectives")
COMMON = _listed("common")
MASS_NOUNS = _listed("mass_nouns")
NAMES = _listed("names")
PARTICIPLES = _listed("participles")
VERBS = _listed("verbs")

ARTICLES = words("a an the")
POSSESSIVES = words("my your his her its our their whose thy")
DETERMINERS = ARTICLES | POSSESSIVES | words("this that these those some any each every no another")
SUBJECTS = words("i you he she it we they")
OBJECTS = words("me you him her it us them")
BE = words("am is are was were be been being")
AUXILIARIES = BE | words("has have had do does did will would shall should can cannot could may might must")
PREPOSITIONS = words(
    "about above across after against along among around at before behind below beside between beyond by "
    "despite during for from in inside into like of off on onto out outside over since through to toward "
    "towards under until up upon with within without"
)
COORDINATORS = words("and but or nor yet so")
SUBORDINATORS = words(
    "after although as because before if once since though unless until when whenever whereas while whilst"
)
QUESTION_WORDS = words("how what when where which who whom why")
FUNCTION_WORDS = (
    (DETERMINERS | SUBJECTS | OBJECTS | AUXILIARIES | PREPOSITIONS | COORDINATORS | SUBORDINATORS)
    | QUESTION_WORDS
    | words("not than then there here")
)
NEGATIONS = words("not no never nor neither none nothing nobody hardly scarcely barely without cannot seldom")
ABBREVIATIONS = words("mr mrs ms dr prof st vs cf etc viz fig inc ltd co corp jr sr approx al")

_ADJECTIVE_ENDING = re.compile(r"\w{2}(?:ous|ful|less|[ai]ble|ical|istic)$")
_NOT_ADJECTIVES = words("unless bless handful mouthful spoonful vegetable timetable constable variable")
_NOT_PARTICIPLES = words(
    "bed red wed need feed seed heed speed breed bleed creed greed deed weed exceed proceed succeed indeed "
    "embed shred hundred naked sacred wicked"
)
_IRREGULAR_PLURALS = words("people men women children feet teeth mice geese folk police cattle sheep")
_NOT_PLURALS = words("gas bias chaos always perhaps series species means thanks lens canvas")

# Spellings that begin with a vowel letter and a consonant sound, or the other way round.
_CONSONANT_SOUND = re.compile(
    r"eu|ewe|once|one(?![a-z])|ones|ouija|u[bfklrstv][aeiou]|ukr|unanim|unary|uni(?![mn]|d[el]|ro|ss)"
)
_VOWEL_SOUND = re.compile(r"[aeiouàáâéèêíóö]|h(?:eir|onest|onou?r|our)|8|1[18](?:,\d{3})*(?![\d,])|x-")


def is_adjective(word: str) -> bool:
    if word in ADJECTIVES or (word.startswith("un") and word[2:] in ADJECTIVES):
        return True
    return bool(_ADJECTIVE_ENDING.search(word)) and word not in _NOT_ADJECTIVES


def is_participle(word: str) -> bool:
    return word in PARTICIPLES or (word.endswith("ed") and word not in _NOT_PARTICIPLES)


def is_plural(word: str) -> bool:
    if word in MASS_NOUNS or word in FUNCTION_WORDS or word in _NOT_PLURALS:
        return False
    return word in _IRREGULAR_PLURALS or (word.endswith("s") and not word.endswith(("ss", "us", "is", "'s")))


def is_common(word: str) -> bool:
    """Whether a lower-case word is an everyday English word, or a regular form of one."""
    if word in COMMON or word in FUNCTION_WORDS:
        return True
    return any(
        word.endswith(ending) and len(stem := word[: -len(ending)] + restored) > 2 and stem in COMMON
        for ending, restored in (("s", ""), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e"), ("ly", ""))
        if len(word) > 4
    )


def article_for(word: str) -> str:
    """The indefinite article that goes before `word`, by its sound: an hour, a unit, an FBI agent."""
    head = word.partition("-")[0]
    spelt_out = len(head) == 1 or (
        head.isupper() and not is_common(head.lower()) and (len(head) < 4 or not re.search("[AEIOU]", head))
    )
    if spelt_out and head.isalpha():
        return "an" if head[0].upper() in "AEFHILMNORSX" else "a"
    lower = word.lower()
    return "an" if _VOWEL_SOUND.match(lower) and not _CONSONANT_SOUND.match(lower) else "a"
