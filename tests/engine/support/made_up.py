"""Tokenizers made of random cuts of a text, whose tokens overlap in every way that the rules allow."""

import random

from hypothesis import strategies as st

from ion_engine import Tokenizer
from ion_engine.interface.roles import DEFAULT_SPECIALS
from ion_engine.runtime.text import to_bytes
from ion_engine.tokenizer.formats.v1.rule import Rules, mark, split_units
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

RULES = [
    Rules(),
    Rules(fallback="characters"),
    Rules(whitespace="drop"),
    Rules(lowercase=True, whitespace="drop", fallback="characters"),
]

_bits = st.one_of(
    st.sampled_from([*"ab  \n\t1.(\"'-Aé“龘🦊", " a", " b", " as", "12", ". ", "  "]),
    st.sampled_from([*"ab .(\n"]),
    st.sampled_from([*"ab .(\n", "a" * 63, "=" * 63, " " * 62]),
)
# Few distinct characters, so that the same units recur.
dense_texts = st.lists(_bits, max_size=14).map("".join)


def made_up(texts, rules=RULES[0], specials=(), seed=0, share=0.4):
    draw = random.Random(seed)
    specials = (*DEFAULT_SPECIALS, *specials)
    entries = dict.fromkeys(rules.alphabet, "fallback")
    for text in texts:
        units = split_units(mark(rules.prepare(text)))
        for start, unit in enumerate(units):
            data = to_bytes(unit)
            cuts = [sorted(draw.choices(range(len(data) + 1), k=2)) for _ in range(3)]
            found = [(data, "word")] + [
                (to_bytes("".join(units[start:end])), "phrase")
                for end in range(start + 2, min(start + 4, len(units)) + 1)
            ]
            if rules.fallback == "fragments":
                found += [(data[first:last], "fallback") for first, last in cuts if first < last]
            for piece, kind in found:
                if draw.random() < share and not (kind == "phrase" and piece in map(to_bytes, specials)):
                    entries.setdefault(piece, kind)
    return Tokenizer(Vocabulary.of(specials, entries.items(), rules))


def of_tokens(*pieces, rules=RULES[0]):
    entries = dict.fromkeys(rules.alphabet, "fallback")
    entries |= {to_bytes(piece): "phrase" if len(split_units(piece)) > 1 else "word" for piece in pieces}
    return Tokenizer(Vocabulary.of(DEFAULT_SPECIALS, entries.items(), rules))
