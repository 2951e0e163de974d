import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ion_engine import IonError, Tokenizer, build
from ion_engine.tokenizer.formats.v1.rule import Rules
from ion_engine.tokenizer.formats.vocabulary import Vocabulary
from ion_engine.tokenizer.tokenizer import WARM_UP
from tests.support import HARD_TEXTS, make_prose, texts

LONG_RUNS = [mark * length for mark in "a= \n龘🦊" for length in (14, 15, 16, 31, 64, 200)]


@pytest.fixture(
    scope="module",
    params=[
        {"implicit_space": True},
        {"implicit_space": True, "take_needed": True},
        {"fallback": "characters"},
        {},
        {"take_needed": True},
    ],
    ids=str,
)
def lossless(request, prose):
    return build([*prose[:10], *(HARD_TEXTS + LONG_RUNS + ["\ud83e x"]) * 4], 1500, **request.param)


def by_hand(**classes):
    entries = [(letter, "fallback") for letter in Rules().alphabet]
    entries += [(piece.encode(), kind) for kind, pieces in classes.items() for piece in pieces]
    return Tokenizer(Vocabulary.of(["<unk>"], entries, Rules()))


def test_the_longest_phrase_then_the_word_then_pieces():
    tokenizer = by_hand(
        phrase=[" going to", " going to be"], word=[" going", " walk", " to"], fallback=["ing"]
    )
    found = [token.token for token in tokenizer.tokens("going to be going to walking going toy")]
    assert found == ["going to be", "going to", "walk", "##ing", "going", "to", "##y"]


@given(texts)
def test_both_encoders_agree_and_lose_nothing(lossless, text):
    ids = lossless.codec.encode(text)
    assert lossless.compiled_encoder.encode(text) == ids
    assert lossless.compiled_encoder.encode_batch([text], 1)[0].tolist() == ids
    assert lossless._decode(ids) == lossless._compiled_decoder.decode(ids) == text
    assert all(4 <= id < lossless.vocab_size for id in ids)


@given(st.data())
def test_both_decoders_agree_on_ids_that_no_text_gives(lossless, data):
    pieces = lossless.vocabulary.pieces
    characters = st.sampled_from([*" \n'(a", *" \n\t'(-“—a.é龘Ü", " " * 70, "a" * 61])
    single_bytes = st.sampled_from([b"\xc3", b"\xe2", b"\x9c"])
    spelled = b"".join(data.draw(st.lists(characters.map(str.encode) | single_bytes, max_size=12)))
    ids = [pieces.index(bytes([byte])) for byte in spelled]
    plain = lossless._decode(ids)
    assert lossless._compiled_decoder.decode(ids) == (None if "\ufffd" in plain else plain)


def test_a_long_row_is_decoded_and_checked_like_a_short_one(lossless):
    text = "going (out) " * 100_000
    ids = lossless.encode(text)
    assert lossless.decode(ids) == lossless.decode(np.array(ids)) == text
    assert lossless.decode([*ids, lossless.eos_token_id]) == text + "<eos>"
    for bad in (-1, lossless.vocab_size, 2**40):
        with pytest.raises(IonError, match="out of range"):
            lossless.decode([*ids, bad])
    with pytest.raises(IonError, match="batch_decode"):
        lossless.decode([[5]] * 200)


@given(st.lists(texts, max_size=5))
def test_a_batch_is_its_texts_one_by_one(lossless, batch):
    assert [ids.tolist() for ids in lossless.compiled_encoder.encode_batch(batch, 1)] == list(
        map(lossless.encode, batch)
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_long_texts_cross_batches_and_tasks(either_format, threads):
    tokenizer = either_format
    long = "".join(make_prose(300, seed=2))
    batch = ["", long, "short", long[:300_000].replace("\n", " ")]
    encoded = tokenizer.encode_batch(batch, threads=threads)
    assert [ids.tolist() for ids in encoded] == [tokenizer.codec.encode(text) for text in batch]


@pytest.mark.parametrize("repeated", ["a", " ", "=", "日本語", "\n(a", "ha "])
@pytest.mark.parametrize("implicit_space", [False, True])
def test_a_huge_repeat_builds_and_comes_back(repeated, implicit_space):
    text = repeated * (2_200_000 // len(repeated.encode()))
    tokenizer = build([text], 400, implicit_space=implicit_space)
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_the_kernel_takes_over_once_enough_text_has_come(either_format, prose, monkeypatch):
    monkeypatch.setattr(Tokenizer, "_warm_up", WARM_UP)  # as it is outside the tests
    tokenizer, text = Tokenizer.from_bytes(either_format.to_bytes()), prose[0]
    expected = tokenizer.codec.encode(text)
    for _ in range(WARM_UP // len(text)):
        assert tokenizer.encode(text) == expected
    assert "compiled_encoder" not in vars(tokenizer)
    assert tokenizer.encode(text) == expected
    assert vars(tokenizer)["compiled_encoder"] is not None
    assert tokenizer.encode(text) == tokenizer.encode_batch([text])[0].tolist() == expected
    assert tokenizer.decode(expected) == text


def test_a_phrase_of_the_greatest_length_matches_or_gives_way():
    word = " " + "a" * 63
    phrase = word * (Rules.MAX_TOKEN_BYTES // len(word))
    tokenizer = by_hand(phrase=[phrase, word * 2], word=[word])
    for text in (phrase[1:], phrase[1:] + "b"):
        assert tokenizer.compiled_encoder.encode(text) == tokenizer.codec.encode(text)


def test_a_token_of_bytes_that_no_text_has_never_matches():
    entries = [(piece, "fallback") for piece in [*Rules().alphabet, b"a\xfd", b"\xfd\xfc", b"\xfd\xff"]]
    tokenizer, texts = Tokenizer(Vocabulary.of([], entries, Rules())), ["a a", "a"]
    encoded = tokenizer.compiled_encoder.encode_batch(texts, 1)
    assert [ids.tolist() for ids in encoded] == list(map(tokenizer.codec.encode, texts))


def test_threads_share_one_tokenizer(either_format, prose):
    tokenizer = either_format
    lines = "".join(prose).splitlines()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tokenizer.compiled_encoder.encode, lines)) == list(
            map(tokenizer.codec.encode, lines)
        )


@given(texts)
def test_offsets_cover_the_text_in_order(lossless, text):
    tokens = lossless.tokens(text)
    assert [token.id for token in tokens] == lossless.encode(text)
    assert {at for token in tokens for at in range(token.start, token.end)} == set(range(len(text)))
    assert [token.start for token in tokens] == sorted(token.start for token in tokens)


def test_offsets_leave_out_inserted_spaces():
    text = "(to walk\nto é"
    tokens = by_hand(word=[" (", " to", " walk"]).tokens(text)
    assert [text[t.start : t.end] for t in tokens] == ["(", "to", " walk", "\n", "to", " ", "é", "é"]


def test_steps_end_with_the_tokens():
    steps = list(by_hand(phrase=[" going to"], word=[" walk"], fallback=["ing"]).steps("going to walking"))
    assert steps[1].pieces == (" going", " to", " walking")
    assert steps[-1].pieces == (" going to", " walk", "ing")
    assert "longest phrase" in steps[2].explanation and "spelled" in steps[3].explanation


def test_steps_show_the_text_that_the_encoder_sees():
    lossy = build(["we walk (we walk)"] * 9, 300, lowercase=True, whitespace="drop")
    first, *_, last = lossy.steps("We\n WALK (é")
    assert first.pieces == (" we walk ( é",)
    assert "".join(last.pieces) == " we walk ( é<0xA9>"


def test_a_step_keeps_its_pieces_however_late_they_are_read(either_format):
    text = "we walk as soon as we can, 龘"
    at_once = [step.pieces for step in either_format.steps(text)]
    assert [step.pieces for step in reversed(list(either_format.steps(text)))] == at_once[::-1]
    assert (
        list(either_format.steps(text))
        == list(either_format.steps(text))
        != list(either_format.steps("w" + text[1:-1] + "x"))
    )


@pytest.mark.parametrize("skip", [False, True])
def test_a_long_row_with_special_tokens_decodes_as_its_parts_do(either_format, prose, each_encoder, skip):
    text = prose[0] + " 龘" * 50
    ids = [2, *either_format.encode(text), 3, 0, 0]
    expected = text if skip else f"<bos>{text}<eos><pad><pad>"
    assert either_format.decode(ids, skip) == either_format.decode(np.array(ids), skip) == expected


def test_spelled_specials_are_text_unless_allowed(tokenizer):
    assert 3 not in tokenizer.encode("we <eos>can")
    ids = tokenizer.encode("we <eos>can", allow_special=True)
    assert ids == [*tokenizer.encode("we "), 3, *tokenizer.encode("can")]
    assert tokenizer.decode(ids) == "we <eos>can"


@pytest.mark.parametrize("id", [-1, 800, 2**40])
def test_an_id_out_of_range_is_refused(tokenizer, id):
    with pytest.raises(IonError, match="out of range"):
        tokenizer.decode([5, id])


def test_a_short_text_needs_no_numba(tokenizer_file):
    code = "import sys, ion_engine as e; e.Tokenizer.from_file(sys.argv[1]).encode('we'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tokenizer_file], text=True).split()
    assert "ion_engine.tokenizer" in loaded and "numba" not in loaded


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.uint64])
def test_an_array_is_decoded_and_checked_as_a_list_is(either_format, prose, dtype):
    ids = np.array(either_format.encode(prose[0]), dtype)
    assert either_format.decode(ids) == prose[0] == either_format.decode(np.repeat(ids, 2)[::2])
    assert either_format.decode(np.append(ids, dtype(3))) == prose[0] + "<eos>"
    with pytest.raises(IonError, match="out of range"):
        either_format.decode(np.append(ids, dtype(np.iinfo(dtype).max)))
