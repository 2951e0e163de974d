import pickle
import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ion_engine.building.discovery.result import Stream
from ion_engine.building.interning import Interner, count_words, intern_blocks
from ion_engine.building.strings import Strings
from ion_engine.building.units import split
from ion_engine.runtime.text import cut_at_lines, to_bytes
from ion_engine.tokenizer.formats.v1.rule import Rules, mark, split_units, unmark
from ion_engine.tokenizer.formats.v2 import rule as v2
from tests.support import texts


@pytest.mark.parametrize(
    ("text", "units"),
    [
        ("as soon as", [" as", " soon", " as"]),
        ('"Go," he said.\nGo', [' "', " Go", '," ', " he", " said", ".", "\n", " Go"]),
        ("well-known 'x' don't", [" well", "-", " known", " '", " x", "'", " don", "'", "t"]),
        ("12345 naïve 🦊", [" 123", "45", " naïve", " 🦊"]),
        ("a\n\n  - b", [" a", "\n\n  ", " - ", " b"]),
        ("x" * 70, [" " + "x" * 64, "x" * 6]),
    ],
)
def test_worked_examples(text, units):
    assert split_units(mark(text)) == units


@given(texts)
def test_marking_is_reversible_and_units_cover_everything(text):
    assert unmark("".join(split_units(mark(text)))) == text


@given(texts)
def test_a_run_of_units_splits_alike_on_its_own(text):
    units = split_units(mark(text))
    for start in range(len(units)):
        assert split_units("".join(units[start : start + 3])) == units[start : start + 3]


@given(texts.filter(bool), texts.filter(bool))
def test_the_kernels_split_as_the_rule_does(first, second):
    interner = Interner()
    symbols = interner.symbols(split([to_bytes(first), to_bytes(second)], Rules()))
    distinct = interner.units().tolist()
    expected = [to_bytes(unit) for text in (first, second) for unit in split_units(mark(text))]
    assert [distinct[symbol >> 1] for symbol in symbols] == expected
    assert distinct == list(dict.fromkeys(expected))


def test_the_kernels_class_every_first_byte_as_the_rule_does():
    text = "".join(
        f"a{chr(point)}(b{chr(point)}1 " for point in [*range(0x800), *range(0x800, 0x110000, 0x3FF)]
    )
    interner = Interner()
    symbols = interner.symbols(split([to_bytes(text)], Rules()))
    distinct = interner.units().tolist()
    assert [distinct[symbol >> 1] for symbol in symbols] == list(map(to_bytes, split_units(mark(text))))


# The twin of format 2.0's kernel. A run takes 120 bytes at most, and then the rest of its last character.
UNIT_2 = re.compile(
    rb" ?(?:[A-Za-z\xc3-\xe1][A-Za-z\x80-\xbf\xc3-\xe1]{0,119}|[0-9]{1,3}|[\xe3-\xff]"
    rb"|[^A-Za-z0-9\t-\r \xc3-\xe1\xe3-\xff]{1,120})[\x80-\xbf]*"
    rb"|(?:[\t-\r]| (?![^\t-\r ])){1,120}"
)
EVERY_FIRST_BYTE = "".join(
    f"a{chr(point)}({chr(point)}b {chr(point) * 2}1"
    for point in [*range(0x800), *range(0x800, 0x110000, 0x3FF)]
)
RUNS = "".join(f"{lead}{run * n}." for n in range(18, 126) for run in "a7= \né…ḁ龘" for lead in ("", " "))


def units_2(*texts):
    interner = Interner()
    symbols, distinct = interner.symbols(split(texts, v2.Rules())), interner.units().tolist()
    return [distinct[symbol >> 1] for symbol in symbols]


@given(texts.filter(bool).map(to_bytes), texts.filter(bool).map(to_bytes))
@example(to_bytes(EVERY_FIRST_BYTE), to_bytes(RUNS))
def test_format_2_splits_as_its_twin_does(first, second):
    assert units_2(first, second) == UNIT_2.findall(first) + UNIT_2.findall(second)


@given(st.lists(texts.filter(bool).map(to_bytes), min_size=1, max_size=3))
def test_format_2_s_symbols_spell_their_texts(given_texts):
    interner, edges = Interner(), np.cumsum([0, *(len(text) + 1 for text in given_texts)])
    stream = Stream(interner.symbols(split(given_texts, v2.Rules())), interner.units())
    assert stream.spelled(edges).tobytes() == b"\xff".join([*given_texts, b""])


def test_numbers_survive_growth_and_pickling():
    units = [b"%d" % number * (number % 9 + 1) + b"." for number in range(10, 90_000)]
    units = list(dict.fromkeys(units))
    interner = Interner()
    assert interner.add_units(Strings.of(units)).tolist() == list(range(len(units)))
    assert (
        pickle.loads(pickle.dumps(interner)).add_units(Strings.of(units[::-1])).tolist()
        == list(range(len(units)))[::-1]
    )


@pytest.mark.parametrize("implicit_space", [False, True])
@given(
    blocks=st.lists(
        st.lists(texts.filter(bool).map(to_bytes), min_size=1, max_size=3), min_size=1, max_size=6
    )
)
def test_threads_number_the_units_as_one_pass_does(implicit_space, blocks):
    alone, interner = Interner(), Interner()
    rules = Rules() if implicit_space else v2.Rules()
    expected = [symbol >> 1 for block in blocks for symbol in alone.symbols(split(block, rules)).tolist()]
    interned = intern_blocks(blocks, interner, rules, lambda *_: True, 3)
    assert intern_blocks(blocks, Interner(), rules, lambda units, _: units < len(expected), 3) is None
    assert (interner.units().tolist(), (interned.symbols >> 1).tolist()) == (alone.units().tolist(), expected)
    assert interned.words == sum(len(text.split()) for block in blocks for text in block)


@given(texts)
def test_cutting_at_lines_changes_no_id(tokenizer_1, text):
    assert [id for part in cut_at_lines(text, 3) for id in tokenizer_1.encode(part)] == tokenizer_1.encode(
        text
    )


@given(texts)
def test_words_are_what_white_space_separates(text):
    assert count_words([to_bytes(text), b"one"]) == len(to_bytes(text).split()) + 1


@given(texts)
def test_each_prepared_character_has_an_origin(text):
    rules = Rules(lowercase=True, whitespace="drop")
    assert len(rules.origins(text + "İ")) == len(rules.prepare(text + "İ"))
