"""Format 2.0 against the rule as the manual states it."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ion_engine import IonError, StreamDecoder, Tokenizer, split_prompt
from ion_engine.tokenizer.formats.v2.automaton import LINKS
from ion_engine.tokenizer.formats.v2.kernels import FEWEST_BYTES
from ion_engine.tokenizer.formats.v2.rule import Rules
from tests.engine.support.byte_tokens import cut_from, dense_texts, of_strings, oracle
from tests.support import texts

each_match = pytest.mark.parametrize("match", ["words", "bytes"])
seeds = st.integers(0, 9)


@pytest.mark.parametrize(
    ("match", "text", "expected"),
    [
        ("words", " of theory", [" of", " the", "o", "r", "y"]),
        ("bytes", " of theory", [" of the", "o", "r", "y"]),
        ("words", " of theé", [" of", " the", "é"]),
        ("words", " of the龘 of the1", [" of the", "龘", " of the", "1"]),
        ("words", " walking", [" walk", "ing"]),
        ("words", "'st's", ["'", "s", "t", "'s"]),
    ],
)
def test_a_phrase_never_ends_inside_a_word(match, text, expected, each_encoder):
    tokenizer = of_strings(" of", " the", " of the", " walk", "ing", "é", "龘", "'s", match=match)
    assert [tokenizer.token_bytes(id).decode() for id in tokenizer.encode(text)] == expected


@each_match
@settings(max_examples=60)
@given(text=dense_texts | texts, other=dense_texts, repeats=st.sampled_from([1, 120]), seed=seeds)
def test_both_encoders_follow_the_oracle(match, text, other, repeats, seed):
    tokenizer = cut_from([text, other + text], match, seed)
    batch = [(text + other) * repeats, "", other, text]
    expected = [oracle(tokenizer, one) for one in batch]
    assert (
        list(map(tokenizer.codec.encode, batch))
        == list(map(tokenizer.compiled_encoder.encode, batch))
        == expected
    )
    assert [ids.tolist() for ids in tokenizer.compiled_encoder.encode_batch(batch, 1)] == expected
    assert tokenizer.decode(expected[2] + expected[3]) == other + text
    assert tokenizer._compiled_decoder.decode(expected[0]) == batch[0]


@each_match
@given(text=dense_texts, repeats=st.sampled_from([1, 150]), cuts=st.lists(st.floats(0, 1)), seed=seeds)
def test_a_text_cut_anywhere_joins_to_the_ids_of_the_whole(match, text, repeats, cuts, seed):
    tokenizer, whole = cut_from([text * 2], match, seed), text * repeats
    edges = [0, *sorted(int(cut * len(whole)) for cut in cuts), len(whole)]
    runs = tokenizer.encode_batch([whole[start:end] for start, end in pairwise(edges)])
    assert np.concatenate([*tokenizer.compiled_encoder.joined(runs)]).tolist() == oracle(tokenizer, whole)


def test_lanes_tell_letters_by_every_first_byte():
    tokenizer = of_strings(" of", " of the")
    codes = [*range(0x800), *range(0x800, 0x10000, 0x800), *range(0x10000, 0x110000, 0x10000)]
    text = "".join(f" of the{chr(code)}" for code in codes) * 2
    assert tokenizer.compiled_encoder.encode(text) == oracle(tokenizer, text)


def test_every_length_around_the_first_that_uses_lanes(tokenizer, prose):
    whole = "".join(prose)
    for size in range(FEWEST_BYTES - 20, FEWEST_BYTES + 200):
        assert tokenizer.compiled_encoder.encode(whole[:size]) == tokenizer.codec.encode(whole[:size])


def test_the_short_text_with_the_most_ids():
    tokenizer, text = of_strings("ab"), "\U0001f600" * (FEWEST_BYTES - 1)
    assert tokenizer.compiled_encoder.encode(text) == tokenizer.codec.encode(text)


def test_failure_links_that_are_left_out_change_no_id(tokenizer, prose):
    text, encoder = "".join(prose[:5]), tokenizer.codec.compiled_encoder()
    encoder._automaton.cells[:] &= ~(LINKS - 1 << 8)
    assert len(text) > FEWEST_BYTES and encoder.encode(text) == tokenizer.codec.encode(text)


@each_match
def test_a_byte_that_ends_several_tokens_at_once(match):
    tokenizer = of_strings(" a", " a b", " a b c d e f", " b c x", " c d", match=match)
    text = " a b c d e g a b c d ef a bc a b c x" * 100
    assert tokenizer.compiled_encoder.encode(text) == oracle(tokenizer, text)


def test_lanes_that_move_at_very_different_speeds():
    tokenizer = of_strings("a" * 1000, "ab")
    text = "a" * 330_001 + "龘" * 50_000 + "ab" * 999 + "a" * 9000
    assert tokenizer.compiled_encoder.encode(text) == tokenizer.codec.encode(text)


def test_a_task_with_more_ids_than_a_workspace_holds():
    tokenizer, text = of_strings("ab"), "\U0001f600" * 262_000
    assert [tokenizer.decode(ids) for ids in tokenizer.encode_batch([text, text], 1)] == [text, text]


@pytest.mark.parametrize("tokens", [["aaa"], ["a" * 1023 + "b"], ["a" * 1000], ["aa", "a" * 700 + "b"]])
def test_a_repeat_whose_guesses_never_agree_is_still_exact(tokens):
    tokenizer, size = of_strings(*tokens), 40_000 if len(tokens[-1]) > 3 else 1_200_001
    length = len(tokens[0]) if "b" not in tokens[0] else 1
    [ids] = tokenizer.encode_batch(["a" * size], threads=2)
    assert [len(tokenizer.token_bytes(id)) for id in ids] == [length] * (size // length) + [1] * (
        size % length
    )


@given(text=dense_texts | texts, seed=seeds)
def test_offsets_steps_and_streams_follow_the_bytes(text, seed):
    tokenizer = cut_from([text], seed=seed)
    tokens = tokenizer.tokens(text)
    owners = [at for at, character in enumerate(text) for _ in character.encode(errors="surrogatepass")]
    edges = np.cumsum([0, *(len(tokenizer.token_bytes(token.id)) for token in tokens)])
    assert [(t.start, t.end) for t in tokens] == [(owners[a], owners[b - 1] + 1) for a, b in pairwise(edges)]
    assert len(list(tokenizer.steps(text))) == len(tokens) + 1
    decoder = StreamDecoder(tokenizer)
    assert "".join(decoder.step(token.id) for token in tokens) == text


def test_a_step_says_why_a_phrase_was_passed_over():
    step = list(of_strings(" of", " of the").steps(" of theory"))[1]
    assert step.pieces == (" of", " theory") and "' of the' is longer" in step.explanation


@each_match
@given(text=dense_texts, more=dense_texts, seed=seeds)
def test_a_prompt_keeps_exactly_the_ids_that_nothing_can_change(match, text, more, seed):
    tokenizer = cut_from([text + more, text], match, seed)
    prompt = split_prompt(tokenizer, text)
    assert tokenizer.decode(prompt.ids) + prompt.rest == text
    words = [piece.decode() for piece in tokenizer.vocabulary.pieces if len(piece) > 1]
    following = set()
    for continuation in {"", "z", more, *(word[cut:] for word in words for cut in range(len(word)))}:
        ids = tokenizer.codec.encode(text + continuation)
        settled, after = ids[: len(prompt.ids)], ids[len(prompt.ids) :]
        assert settled == prompt.ids
        assert all(id in prompt.allowed(after[:count]) for count, id in enumerate(after[:4]))
        following.update(after[:1])
    assert not prompt.rest or len(following) > 1


def test_an_absent_rule_has_its_default_and_an_unknown_one_is_refused():
    data = of_strings("ab", match="bytes").to_bytes()
    assert Tokenizer.from_bytes(data).vocabulary.rules == Rules("bytes")
    assert Tokenizer.from_bytes(data.replace(b'"match": "bytes",', b"")).vocabulary.rules == Rules()
    for old, new in [(b'"match"', b'"folding"'), (b'"bytes"', b'"lines"')]:
        with pytest.raises(IonError, match="not ones that this ion knows"):
            Tokenizer.from_bytes(data.replace(old, new))


def test_a_token_of_half_a_character_is_refused():
    with pytest.raises(IonError, match="neither one byte nor whole characters"):
        Tokenizer.from_bytes(of_strings("ab").to_bytes().replace(b"##ab", b"<0x61><0xC3>"))


def test_a_str_that_misstates_its_length_is_encoded_as_its_text(tokenizer):
    class Lying(str):
        def __len__(self):
            return 10**7

    for one in (tokenizer, of_strings("we")):
        assert (
            one.encode(Lying("we can"))
            == one.encode_batch([Lying("we can")])[0].tolist()
            == one.encode("we can")
        )
