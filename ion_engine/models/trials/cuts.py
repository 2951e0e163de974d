"""What a model loses when its prompt ends where a token of the whole text would not.

A server encodes a prompt alone. If `:` with a line break and an indent is one token, a model has never seen
`:` and a line break followed by an indent, and will not indent. Bits per byte does not show that.
"""

import re
from collections.abc import Callable, Sequence
from random import Random

from ion_engine.interface.base import BaseTokenizer

LINE_START, AFTER_SENTENCE, AFTER_WORD = "line start", "after a sentence", "after a word"
CUTS = 400  # of each kind

_ENDS_AT_CUT = {
    LINE_START: re.compile(r"\n(?=[ \t]*\S)"),
    AFTER_SENTENCE: re.compile(r"""[.?!:]["'”’)\]]*(?= \S)"""),
    AFTER_WORD: re.compile(r"[^\W\d_](?= \w)"),
}
_PROMPT, _CONTINUATION = 160, 60  # characters


def extra_bits(
    bits: Callable[[list[list[int]]], float], tokenizer: BaseTokenizer, texts: Sequence[str]
) -> dict[str, float]:
    """The mean cost of a prompt and its continuation encoded apart, less their cost encoded together.

    `bits` is a model's total cost for some lists of ids. A kind of cut that `texts` lack is left out.
    """
    extra = {}
    for kind, pattern in _ENDS_AT_CUT.items():
        found = [(text, match.end()) for text in texts for match in pattern.finditer(text)]
        cuts = Random(0).sample(found, min(CUTS, len(found)))
        apart, together = [], []
        for text, at in cuts:
            prompt, continuation = text[max(0, at - _PROMPT) : at], text[at : at + _CONTINUATION]
            joined = tokenizer.encode(prompt) + tokenizer.encode(continuation)
            if joined != (whole := tokenizer.encode(prompt + continuation)):
                apart.append(joined)
                together.append(whole)
        if cuts:
            extra[kind] = (bits(apart) - bits(together)) / len(cuts)
    return extra
