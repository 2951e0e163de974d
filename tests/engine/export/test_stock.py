"""Format 2.0 in `tokenizers`. These tests also run against `tokenizers` 1.0: see .ci/run."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ion_engine.tokenizer.formats.v2.stock import as_word_piece
from tests.engine.export.stock import BEFORE_1_0, each_kind_of_special, stock_of
from tests.engine.support.byte_tokens import cut_from, dense_texts, of_strings, oracle
from tests.support import HARD_TEXTS, texts

readable = st.one_of(dense_texts, texts.map(lambda text: text.encode(errors="ignore").decode()))
each_match = pytest.mark.parametrize("match", ["words", "bytes"])


@each_match
@each_kind_of_special
@settings(max_examples=25)
@given(parts=st.lists(readable, min_size=1, max_size=3), seed=st.integers(0, 9))
def test_stock_gives_the_ids_of_the_oracle(match, specials, parts, seed):
    tokenizer = cut_from(parts, match, seed, specials)
    stock = stock_of(tokenizer)
    for text in [*parts, "".join(parts), *(parts[0] + more for more in ("a", " ", "é", "SEP"))]:
        ids = oracle(tokenizer, text)
        assert stock.encode(text).ids == ids
        assert stock.decode(ids) == text


@settings(max_examples=20)
@given(parts=st.lists(readable, min_size=1, max_size=3), seed=st.integers(0, 9))
def test_word_piece_gives_the_ids_of_the_oracle(parts, seed):
    tokenizer = cut_from(parts, "bytes", seed)
    stock = stock_of(tokenizer, False, as_word_piece(tokenizer.vocabulary))
    for text in [*parts, "".join(parts), f"{parts[0]}<eos>{parts[0]}a"]:
        ids = tokenizer.encode(text, allow_special=True)
        assert stock.encode(text).ids == ids
        assert stock.decode(ids, skip_special_tokens=False) == text


def test_word_piece_takes_a_long_text_with_no_spaces():
    tokenizer, repeats = of_strings("ab", "aba", match="bytes"), 5_000 if BEFORE_1_0 else 400_000
    stock = stock_of(tokenizer, False, as_word_piece(tokenizer.vocabulary))
    assert stock.encode("abaab." * repeats).ids == [261, 260, 50] * repeats


@pytest.mark.skipif(not BEFORE_1_0, reason="1.0 reads é in any added token as a byte")
@pytest.mark.parametrize("special", ["<é>", "<é é>", "<｜end｜>", "Ã©"])
def test_a_special_token_decodes_as_it_is_spelled(special):
    tokenizer = of_strings(" a", specials=(special,))
    ids = [*tokenizer.encode("<é> a"), tokenizer.token_to_id(special), *tokenizer.encode(" a")]
    assert stock_of(tokenizer).decode(ids, skip_special_tokens=False) == f"<é> a{special} a"


def test_without_the_config_a_spelled_special_token_is_that_token():
    tokenizer = cut_from(HARD_TEXTS, specials=("<user>",))
    text = "<user>(going <eos> out\n<pad>"
    stock = stock_of(tokenizer, encode_special_tokens=False)
    assert stock.encode(text).ids == tokenizer.encode(text, allow_special=True)


@each_match
def test_tokens_may_nest_deeper_than_a_regex_may(match):
    runs = [mark * length + end for mark in " =a" for length in range(1, 200) for end in ("", "b")]
    tokenizer = of_strings(*runs, match=match)
    stock = stock_of(tokenizer)
    for text in (run + end for run in runs[::7] for end in ("", "c", "=" * 300)):
        assert stock.encode(text).ids == tokenizer.encode(text)


def test_any_character_may_stand_in_a_token():
    tokens = [chr(code) * 2 + "0" for code in [*range(0x100), 0x2028, 0xFEFF, 0xFFFD, 0x10FFFF]]
    tokenizer = of_strings(*tokens)
    assert stock_of(tokenizer).encode("".join(tokens)).ids == list(range(260, len(tokenizer)))


@each_match
@pytest.mark.parametrize("before", ["", " a", "a."])
def test_a_wide_fork_is_cut_into_ranges_at_any_character(match, before):
    characters = [chr(code) for code in [*range(0x180), *range(0x1FF0, 0x2010), 0xD7FF, 0xE000, 0x1F98A]]
    for seed in range(4):
        tokens = [before + character + "b" for character in Random(seed).sample(characters, 300)]
        tokenizer = of_strings(before + "a", *tokens, match=match)
        text = "".join(before + character + end for character in characters for end in ("b\n", "bb\n"))
        assert stock_of(tokenizer).encode(text).ids == tokenizer.encode(text)
