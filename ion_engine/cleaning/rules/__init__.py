"""The rules and presets, by name."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ion_engine.cleaning.context import Finder
from ion_engine.cleaning.rules import asides, casing, informal, marks, web, wording
from ion_engine.runtime.errors import IonError

# What a rule reads. "markup" is all but fenced and inline code. An address must go even from code.
Scope = Literal["prose", "markup", "everything"]


class Rule(NamedTuple):
    """`discards` is true if the text says less afterwards, and false if it says the same in another way."""

    name: str
    description: str
    finders: list[Finder]
    discards: bool = True
    scope: Scope = "prose"


class Preset(NamedTuple):
    rules: tuple[str, ...]
    description: str
    warning: str | None = None


# In the order in which they run: rules that read quotes and commas come before those that take them away.
RULES = {
    rule.name: rule
    for rule in (
        Rule(
            "strip-html",
            "Drop HTML tags, scripts and comments; decode entities",
            [web.strip_tags, web.decode_entities],
            scope="markup",
        ),
        Rule("strip-urls", "Drop web addresses", [web.strip_urls], scope="everything"),
        Rule("strip-emails", "Drop email addresses", [web.strip_emails], scope="everything"),
        Rule("remove-parens", "Drop asides in parentheses", [asides.remove_parens]),
        Rule(
            "collapse-punctuation",
            "Collapse repeated marks: What??? → What?",
            [marks.collapse_punctuation],
            discards=False,
        ),
        Rule("flatten-case", "Lower ALL CAPS and MiXeD words, but not acronyms", [casing.flatten_case]),
        Rule(
            "expand-contractions",
            "Spell out contractions: can't → cannot",
            [informal.expand_contractions],
            discards=False,
        ),
        Rule("remove-fillers", "Drop fillers: um, like, you know", [asides.remove_fillers]),
        Rule("remove-starters", "Drop well, so and anyway at a sentence's start", [asides.remove_starters]),
        Rule("remove-discourse", "Drop discourse markers: however, therefore", [asides.remove_discourse]),
        Rule(
            "semantic-normalize",
            "Use plain forms: gonna → going to, a lot of → many",
            [informal.semantic_normalize],
            discards=False,
        ),
        Rule(
            "remove-redundant",
            "Drop qualifiers of absolute words: very unique → unique",
            [wording.remove_redundant],
            discards=False,
        ),
        Rule("remove-emphasis", "Drop intensifiers: very, really, extremely", [wording.remove_emphasis]),
        Rule(
            "simplify-redundant",
            "Shorten redundant phrases: end result → result",
            [wording.simplify_redundant],
            discards=False,
        ),
        Rule("deduplicate", "Drop repeated words: the the → the", [wording.deduplicate], discards=False),
        Rule("strip-quotes", "Drop quotation marks, but not apostrophes", [marks.strip_quotes]),
        Rule(
            "simplify-punct", "Use ASCII quotes, dashes and ellipses", [marks.simplify_punct], discards=False
        ),
        Rule("strip-special", "Drop emoji and decorative symbols", [marks.strip_special]),
        Rule("strip-numbers", "Drop numbers that stand alone", [marks.strip_numbers]),
        Rule("normalize-numbers", f"Replace numbers with {marks.PLACEHOLDER}", [marks.normalize_numbers]),
        Rule("remove-stopwords", "Drop stop words: the, a, is", [wording.remove_stopwords]),
    )
}

_MAXIMUM = tuple(name for name in RULES if name not in ("remove-stopwords", "strip-numbers"))
PRESETS = {
    "aggressive": Preset(
        (
            "strip-html",
            "strip-urls",
            "strip-emails",
            "collapse-punctuation",
            "expand-contractions",
            "remove-emphasis",
            "simplify-punct",
        ),
        "URLs, HTML, emails, emphasis, contractions and punctuation",
    ),
    "maximum": Preset(_MAXIMUM, "Every rule but remove-stopwords and strip-numbers"),
    "extreme": Preset(
        (*_MAXIMUM, "remove-stopwords"),
        "The maximum preset, and remove-stopwords",
        "Removing stop words breaks grammar, and meaning may be lost.",
    ),
}


def resolve(names: Iterable[str] | str) -> list[Rule]:
    """The rules that some rule and preset names stand for, in running order. Flags serve as names too."""
    chosen: set[str] = set()
    for given in [names] if isinstance(names, str) else names:
        name = given.removeprefix("--").replace("_", "-")
        if name not in RULES and name not in PRESETS:
            raise IonError(
                f"There is no cleaning rule {given!r}. Choose from: {', '.join([*PRESETS, *RULES])}."
            )
        chosen.update(PRESETS[name].rules if name in PRESETS else [name])
    return [rule for name, rule in RULES.items() if name in chosen]
