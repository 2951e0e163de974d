"""Longest match, explained a token at a time."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from ion_engine.interface.base import Step, Token
from ion_engine.tokenizer.formats.v1.rule import UNIT, split_units

_AS_SEEN = "The text as this tokenizer sees it: with its implicit spaces, and without what it drops."
_REASONS = {
    "word": "No phrase starts here, but {shown} is a word of the vocabulary: token {id}.",
    "piece": "No token covers this unit, so it is spelled. The longest piece here is {shown}, token {id}.",
    "phrase": "The longest phrase that starts here is {shown}: {units} units become token {id}.",
    "special": "Nothing in the vocabulary can spell {shown}, so it becomes the unknown token {id}.",
    "fallback": "No phrase starts here, and {shown} is in the fallback alphabet: token {id}.",
}


def explain(text: str, tokens: list[Token], original: str) -> Iterator[Step]:
    """Each step's pieces are the tokens so far and then the units still to come."""
    if text != original:
        yield Step((text,), None, _AS_SEEN)
    yield Step(split_units(text), None, "Cut the text into units: words, numbers and punctuation.")
    units = re.compile(UNIT).finditer
    edges = {at for unit in units(text) for at in (*unit.span(), unit.start() + unit[0].startswith(" "))}
    done: list[str] = []
    previous_end = 0
    for token in tokens:
        covered = text[token.start : token.end]
        done.append(covered if covered and token.start >= previous_end else token.token)
        previous_end = token.end
        reason: str = token.token_class
        if reason in ("word", "fallback") and not (token.start in edges and token.end in edges):
            reason = "piece"
        shown = repr(done[-1].strip() or done[-1])
        explanation = _REASONS[reason].format(shown=shown, id=token.id, units=len(split_units(covered)))
        later = (unit[0] for unit in units(text, token.end))
        yield Step(chain(islice(done, len(done)), later), len(done) - 1, explanation)
