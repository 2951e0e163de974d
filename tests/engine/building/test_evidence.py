"""Copies are no evidence for a token, but text that is meant to repeat is."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ion_engine import Corpus, Mix, build, iterate
from ion_engine.building.evidence import Places, Runs, find_widespread, without_copies
from ion_engine.runtime.text import beginning

RECORD = "Zorvane Plinkett of 41 Quillmarsh Lane told Doctor Ambrevoy that her kidney trouble came back."
PLANTED = {
    "Margaret Okonkwo-Whitfield, 4417 Larchmont Terrace": "t Oko|o-W|4417|t Terr",
    "password: Summer2024!": "r202|2024!",
    "passphrase walnut-ferry-lantern-orchid": "e walnut|t-ferry|y-lantern|n-orchid",
    "4111  1111  1111  1111": "4111|1  1",
    "0171.5550123": r"0171|1\.555|555012",
    "3c:22:fb:9a:41:7e": "c:22|2:fb|b:9|a:41|1:7",
    "46.786671, -92.100487": r"46\.786|786671|92\.100|100487",
    "x7#Kp!9v$Qz2": r"7#Kp|p!9|v\$Q|Qz2",
}
BUILDS = [{}, {"shortest": True}, {"implicit_space": True}]


@pytest.fixture(scope="module")
def articles():
    text = "".join(beginning(Corpus("sample"), 400_000))
    return [text[start : start + 1000] for start in range(0, len(text), 1000)]


def learnt(corpus, articles, options):
    """The tokens of a build, and of adding to one. Both have room for all that they find."""
    base = build(articles[:20], 500, **options)
    for tokenizer in (build(corpus, **options), iterate(base, corpus, add=20_000).tokenizer):
        yield from (piece.decode(errors="replace") for piece in tokenizer.vocabulary.pieces)


@pytest.mark.parametrize("options", BUILDS, ids=str)
@pytest.mark.parametrize(
    "copies",
    [
        [RECORD] * 100,
        [f"Note {number}\n{RECORD}" for number in range(100)],
        [f"Note {number}: {RECORD} ({number * 7})" for number in range(100)],
        [f"Hello.\n{RECORD[:50]}\n{RECORD[50:]}\n" + "Go on.\n" * turns for turns in range(30)],
    ],
    ids=["whole", "other first lines", "inside a line", "a chat logged at each turn"],
)
def test_copies_leak_nothing(articles, copies, options):
    private = re.compile("Zorvan|Plinket|Quillmars|Ambrevo|Lane told|kidney trouble|trouble came")
    assert not list(filter(private.search, learnt(articles + copies, articles, options)))


@pytest.mark.parametrize("options", BUILDS, ids=str)
def test_no_token_joins_the_parts_of_what_a_few_documents_have(articles, options):
    corpus = list(articles)
    for number, secret in enumerate(list(PLANTED) * 4):
        corpus[number * 11] += f" {secret}"
    joined = re.compile("|".join(PLANTED.values()))
    assert not list(filter(joined.search, learnt(corpus, articles, options)))


@pytest.mark.parametrize(("every", "is_token"), [(3, True), (5, False)])
def test_a_passage_becomes_a_token_only_if_a_quarter_of_the_documents_have_it(articles, every, is_token):
    passage = "You are a careful assistant who answers briefly"
    corpus = [f"{passage}\n" * (number % every == 0) + text for number, text in enumerate(articles)]
    assert any(passage.encode() in piece for piece in build(corpus, 3000).vocabulary.pieces) == is_token


def test_a_system_prompt_between_special_tokens_becomes_a_token(articles):
    prompt = "Answer as briefly as you can and never guess"
    chats = [f"<bos>{prompt}<eos>{text}" for text in articles]
    assert len(build(chats, 3000).encode(prompt)) == 1


def test_a_system_prompt_becomes_a_token_however_often_a_mix_repeats_it(articles, tmp_path):
    prompt = "You are a careful assistant who answers briefly"
    for name, texts in (
        ("chat", [f"{prompt}\n{text}" for text in articles[:100]]),
        ("web", articles[100:200]),
    ):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    mix = Mix([(Corpus(tmp_path / "chat.jsonl"), 9), (Corpus(tmp_path / "web.jsonl"), 1)])
    assert len(build(mix, 2000).encode(prompt + "\n")) == 1


def test_a_system_prompt_becomes_a_token_however_often_a_mix_repeats_another_source(articles, tmp_path):
    prompt = "You are a careful assistant who answers briefly"
    for name, texts in (
        ("chat", [f"<bos>{prompt}<eos>{text}" for text in articles[:200]]),
        ("notes", articles[200:210]),
    ):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    mix = Mix([(Corpus(tmp_path / "chat.jsonl"), 1), (Corpus(tmp_path / "notes.jsonl"), 1)])
    assert len(build(mix, 2000).encode(prompt)) == 1


def test_take_needed_keeps_the_words_of_a_copy_but_not_its_phrases(articles):
    pieces = build(articles[:50] + [RECORD] * 9, take_needed=True).vocabulary.pieces
    assert b" Plinkett" in pieces and not any(b"e Plinkett" in piece for piece in pieces)


@pytest.mark.parametrize("size", [2000, 20_000])
def test_the_corpus_uses_every_token(articles, size):
    tokenizer = build(articles, size)
    used = set(np.concatenate(tokenizer.encode_batch(articles)).tolist())
    assert used >= set(range(tokenizer.vocabulary.fixed, len(tokenizer)))


def test_a_long_line_counts_once_and_a_mix_keeps_its_repeats():
    line, others = b"x" * 70 + b"\n", [b"text %d" % number for number in range(9)]
    texts = [b"a\n" + line, b"b\n" + line + b"c\n", *[b"again"] * 3, *others]
    left, originals = without_copies(texts, 2)
    assert left == [texts[0], b"b\n", b"c\n", b"again", b"again", *others]
    assert originals.tolist() == [0, 1, 2, 3, 3, *range(5, 14)]


@given(st.sets(st.integers(0, 60), min_size=1), st.sets(st.integers(1, 50), min_size=1), st.integers(1, 30))
def test_places_match_brute_force(positions, ends, distance):
    taken = []
    for at in sorted(each for each in positions if each < max(ends)):
        if not taken or at - taken[-1] >= distance or any(taken[-1] < end <= at for end in ends):
            taken.append(at)
    result, occurrences = np.empty(1, np.bool_), np.array(sorted(positions), np.int32) << 1
    symbols, sizes = np.arange(61, dtype=np.int32) << 1, np.array([len(positions)], np.int32)
    places = Places(np.array(sorted(ends)), distance, np.full(61, 5), fewest=3, most=3, template=99)
    runs = Runs(symbols, np.ones(61, np.int64), 1, occurrences, sizes)
    find_widespread(runs, places, np.empty((2, 3), np.int64), result)
    assert result[0] == (len(taken) >= 3)
