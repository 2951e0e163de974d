import re
from itertools import product
from os.path import commonprefix

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ion_engine import IonError, families, split_prompt
from ion_engine.runtime.text import to_text
from ion_engine.tokenizer.formats.v1.rule import unmark
from tests.engine.support import byte_tokens
from tests.engine.support.kinds import SENTENCES, each_kind, loaded, own
from tests.engine.support.made_up import RULES, dense_texts, made_up, of_tokens
from tests.support import texts

short_texts = st.lists(st.sampled_from([*"ab  \n1.('é", " a", " b", ". ", "12"]), max_size=8).map("".join)
each_rule = pytest.mark.parametrize(
    "rules", RULES, ids=lambda rules: "-".join(map(str, vars(rules).values()))
)


@pytest.fixture(scope="module")
def small():
    return of_tokens(" We", " left", " as", " soon", " sooner", " as soon as", " a", ".", " walk", " walking")


def test_a_prompt_that_ends_inside_a_phrase(small):
    prompt = split_prompt(small, "We left as soon")
    assert small.convert_ids_to_tokens(prompt.ids) == ["We", "left"]
    assert prompt.rest == " as soon"
    assert small.convert_ids_to_tokens(prompt.candidates) == ["as", "as soon as"]
    assert small.convert_ids_to_tokens(prompt.allowed([small.token_to_id("as")])) == ["soon", "sooner"]
    assert len(prompt.allowed([small.token_to_id("as soon as")])) == small.vocab_size


@pytest.mark.parametrize(
    ("text", "rest"),
    [("", ""), ("We left", ""), ("We walk", " walk"), ("We ", " "), ("We left.", ""), ("(as", "as")],
)
def test_only_what_can_change_is_held_back(small, text, rest):
    assert split_prompt(small, text).rest == rest


@each_rule
@settings(max_examples=120)
@given(text=dense_texts | texts, more=dense_texts, seed=st.integers(0, 9))
def test_no_continuation_changes_the_ids_or_needs_a_token_that_is_not_allowed(rules, text, more, seed):
    tokenizer = made_up([text + more, text], rules, seed=seed)
    prompt = split_prompt(tokenizer, text)
    for continuation in (more, more[:1], more + "b", "", "z", "9", "?", " ", " z", "\t"):
        ids = tokenizer.encode(text + continuation)
        assert ids[: len(prompt.ids)] == prompt.ids
        after = ids[len(prompt.ids) :]
        for count, id in enumerate(after[:6]):
            assert id in prompt.allowed(after[:count])
    if tokenizer.lossless:
        assert tokenizer.decode(prompt.ids) + prompt.rest == text
    else:
        assert text.endswith(prompt.rest)
        assert tokenizer.encode(text.removesuffix(prompt.rest)) or not prompt.ids


@each_rule
@settings(max_examples=50)
@given(text=short_texts, more=short_texts, seed=st.integers(0, 9))
def test_some_continuation_changes_the_first_id_that_is_held_back(rules, text, more, seed):
    tokenizer = made_up([text + more, text], rules, seed=seed)
    pieces = [piece for piece in tokenizer.vocabulary.pieces if len(piece) > 1]
    tails = {piece[cut:] for piece in pieces for cut in range(1, len(piece))}
    endings = {"", more, *(unmark("0" + to_text(tail) + "z")[1:-1] for tail in tails), *map(to_text, tails)}
    endings |= {more[:length] for length in range(len(more))}
    continuations = map("".join, product(endings, ["", "z", "9", "?", "\t", " ", " z"]))
    encodings = [tokenizer.encode(text + continuation) for continuation in continuations]
    common = commonprefix(encodings)  # noqa: RUF071 (lists, not paths)
    while not rules.prepare(text + "z")[:-1].startswith(tokenizer.decode(common)):
        common.pop()
    assert split_prompt(tokenizer, text).ids == common


@settings(max_examples=100)
@given(text=dense_texts, more=dense_texts, random=st.randoms(use_true_random=False))
def test_whatever_is_allowed_writes_the_prompt(text, more, random):
    tokenizer = made_up([text + more, text + "a"], share=0.7)
    prompt = split_prompt(tokenizer, text)
    generated = []
    while len(allowed := prompt.allowed(generated)) < tokenizer.vocab_size:
        generated.append(random.choice(allowed))
    assert tokenizer.decode(prompt.ids + generated + tokenizer.encode("a")[-1:]).startswith(text)


@each_kind
def test_each_kind_allows_what_its_encoder_gives(kind):
    tokenizer = own(kind)
    text = " ".join(SENTENCES)
    ids = tokenizer.encode(text)
    for end in range(0, len(text), 3):
        prompt = split_prompt(loaded(kind), text[:end])
        assert tokenizer.decode(prompt.ids) + prompt.rest == text[:end] and len(prompt.rest) < 70
        assert ids[: len(prompt.ids)] == prompt.ids
        after = ids[len(prompt.ids) :]
        assert all(id in prompt.allowed(after[:count]) for count, id in enumerate(after[:5]))


@pytest.mark.parametrize("kind", ["words", "auto words", "bpe"])
def test_special_tokens_are_read_only_if_allowed(kind):
    text, start = "<|im_start|>assistant\nThey walked at", own(kind).token_to_id("<|im_start|>")
    prompt = split_prompt(loaded(kind), text, allow_special=True)
    assert prompt.ids[0] == start and own(kind).decode(prompt.ids) + prompt.rest == text
    assert prompt.rest.endswith(" at")
    assert split_prompt(loaded(kind), text + "<|im_end|>", allow_special=True).rest == ""
    assert start not in split_prompt(loaded(kind), text).ids


def test_a_grammar_and_a_regex_hold_the_rest_as_text():
    rest = '"a\\.*\n[é'
    prompt = split_prompt(byte_tokens.of_strings(rest + "]"), "x" + rest)
    assert prompt.grammar == r'root ::= "\x22a\x5c.*\x0a[é" .*'
    assert re.fullmatch(prompt.regex, rest + "and\nmore") and not re.match(
        prompt.regex, rest.replace(".", "b")
    )


def test_a_tokenizer_that_drops_white_space_is_refused():
    with pytest.raises(IonError, match="drops white space"):
        split_prompt(families.train("wordpiece", ["a"], 300), "a")


@pytest.mark.parametrize("match", ["words", "bytes"])
@settings(max_examples=60)
@given(text=byte_tokens.dense_texts, more=byte_tokens.dense_texts)
def test_every_way_to_end_a_prompt_starts_some_encoding(match, text, more):
    tokenizer = byte_tokens.cut_from([text + more, text[-3:] + more[:3]], match)
    prompt = split_prompt(tokenizer, text)
    for run, last in prompt._endings.items():
        for ids in ([*prompt.ids, *run, id] for id in last):
            encodings = (tokenizer.codec.encode(tokenizer.decode(ids) + after) for after in "z?")
            assert any(encoding[: len(ids)] == ids for encoding in encodings)
