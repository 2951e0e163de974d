"""Longest match, explained a token at a time."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ion_engine.interface.base import Step
from ion_engine.tokenizer.formats.v1.rule import UNIT, split_units
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

_AS_SEEN = "The text as this tokenizer sees it: with its implicit spaces, and without what it drops."
_REASONS = {
    "word": "No phrase starts here, but {shown} is a word of the vocabulary: token {id}.",
    "piece": "No token covers this unit, so it is spelled. The longest piece here is {shown}, token {id}.",
    "phrase": "The longest phrase that starts here is {shown}: {units} units become token {id}.",
    "special": "Nothing in the vocabulary can spell {shown}, so it becomes the unknown token {id}.",
    "fallback": "No phrase starts here, and {shown} is in the fallback alphabet: token {id}.",
}


def explain(
    text: str, tokens: Iterable[tuple[int, int, int]], vocabulary: Vocabulary, original: str
) -> Iterator[Step]:
    """Each token is an id, a start and an end. A step's pieces are those so far, then the units to come."""
    if text != original:
        yield Step((text,), None, _AS_SEEN)
    yield Step(split_units(text), None, "Cut the text into units: words, numbers and punctuation.")
    units = re.compile(UNIT).finditer
    edges = {at for unit in units(text) for at in (*unit.span(), unit.start() + unit[0].startswith(" "))}
    done: list[str] = []
    previous_end = 0
    for id, start, end in tokens:
        covered = text[start:end]
        done.append(covered if covered and start >= previous_end else vocabulary.names[id])
        previous_end = end
        reason: str = vocabulary.classes[id]
        if reason in ("word", "fallback") and not (start in edges and end in edges):
            reason = "piece"
        shown = repr(done[-1].strip() or done[-1])
        explanation = _REASONS[reason].format(shown=shown, id=id, units=len(split_units(covered)))
        later = (unit[0] for unit in units(text, end))
        yield Step(chain(islice(done, len(done)), later), len(done) - 1, explanation)
