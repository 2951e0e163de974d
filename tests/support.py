"""Texts that the tests share."""

import random

from hypothesis import strategies as st

HARD_TEXTS = [
    "",
    " ",
    " a  b\n\n\tc \n",
    "one\r\ntwo\r\n",
    "a\n b\n  c\nd",
    "\"Stop,\" she said ( again) and (went) 'home' - so-called",
    "p\u2581q ##ed \u0120of </w> snake_case",
    "so <eos> <pad><unk> <|endoftext|> <0x41>",
    "caf\u00e9 \U0001f98a \U0001f469\u200d\U0001f469\u200d\U0001f467 \u9f98 e\u0301",
    "a\x00b\x1b[2J\x7f\u2028",
    "[bold]x[/foo] [UNK] a[i] \\[",
    "going together, out offer, kind often",
    "ha ha ha ha ha",
    "3.14 1,000,000 2026-12-25 \u0663\u0664",
]

_PHRASES = (
    "as soon as|out of the|going to|kind of|in front of the|at the end of the|it was|one of the|I don't"
)
_WORDS = (
    "we they she he can will see walk walked walking talk talked talking house garden river morning letter "
    "window door friend road old small quiet long never always together offer often and but with a the to"
)
_SYLLABLES = ["ba", "ren", "to", "mi", "sha", "lor", "ven", "di", "cal", "nu", "pre", "st"]


def make_prose(documents=40, seed=1):
    """Made-up English with set phrases, dialogue, numbers and a long tail of rare words."""
    draw = random.Random(seed)
    phrases, words = _PHRASES.split("|"), _WORDS.split()

    def part():
        kind = draw.random()
        if kind < 0.3:
            return draw.choice(phrases)
        if kind < 0.88:
            return draw.choice(words)
        if kind < 0.9:
            return str(draw.randrange(3000))
        return "".join(draw.choices(_SYLLABLES, k=draw.randint(1, 3))) + draw.choice(["", "ing", "ed", "ly"])

    def sentence():
        text = " ".join(part() for _ in range(draw.randint(4, 10)))
        text = text[0].upper() + text[1:]
        return f'"{text}," she said.' if draw.random() < 0.2 else text + draw.choice("...?!")

    return [
        "".join(" ".join(sentence() for _ in range(draw.randint(1, 4))) + "\n" for _ in range(12))
        for _ in range(documents)
    ]


_bits = st.one_of(
    st.sampled_from([*_PHRASES.split("|"), *_WORDS.split()[:12], "<eos>", "##", "<0x41>", ',"', "1234"]),
    st.sampled_from([*" \n\t\r'\"([“‘—-/_`*.,=é龘🦊\u00a0\u00dc\ud83e\udd8a", " ", " ", " ", "  "]),
    st.text(max_size=4),
    st.builds(str.__mul__, st.sampled_from("a7= \né龘🦊"), st.integers(1, 140)),
)
texts = st.lists(_bits, max_size=25).map("".join)  # lone surrogates included
