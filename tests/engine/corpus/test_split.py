import random
from collections import Counter

import pytest

from ion_engine import IonError
from ion_engine.corpus import Continuation
from ion_engine.corpus.split import hold_out, passages, unseen
from tests.support import make_prose


def test_short_documents_stay_whole_and_are_drawn_from_everywhere():
    documents = [f"Document number {index:04}." for index in range(1000)]
    train, test = hold_out(iter(documents))
    assert sorted(train + test) == documents
    assert len(test) == 100 and test[0] in documents[:10] and test[-1] in documents[-10:]


def test_long_documents_are_held_out_as_often_as_short_ones():
    lengths = random.Random(0).choices([20, 100, 600, 3000], k=4000)
    train, test = hold_out(f"{index}".ljust(length, "x") for index, length in enumerate(lengths))
    held, kept = Counter(map(len, test)), Counter(map(len, train))
    assert all(held[length] == pytest.approx(kept[length] / 9, abs=2) for length in kept)


@pytest.mark.parametrize("gap", ["\n", " ", ""])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_one_document_is_split_too(gap, share):
    text = gap.join(f"w{index}" for index in range(20_000))
    train, test = hold_out([text], share)
    assert "".join(sorted(train + test, key=text.index)) == text
    assert sum(map(len, test)) / len(text) == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("texts", [[], ["Too short."], [" " * 10_000], ["The same again."] * 500])
def test_too_little_text_is_refused(texts):
    with pytest.raises(IonError, match="too small to split"):
        hold_out(texts)


@pytest.mark.parametrize("documents", [1, 30, 5000])
def test_max_characters_caps_the_test_text_which_still_comes_from_everywhere(documents):
    lines = [f"This is line {index:06}.\n" for index in range(60_000)]
    each = len(lines) // documents
    texts = ["".join(lines[at : at + each]) for at in range(0, len(lines), each)]
    train, test = hold_out(texts, max_characters=8000)
    assert sum(map(len, test)) == pytest.approx(8000, rel=0.15) and not set(train) & set(test)
    assert test[0] < lines[10_000] and test[-1] > lines[50_000]


def test_a_stretch_that_stands_twice_in_one_file_is_not_held_out():
    twice, once = ("".join(make_prose(40, seed)) for seed in (1, 2))
    train, test = ("".join(side).splitlines() for side in hold_out([twice + once + twice]))
    leaked = sum(len(line) for line in test if line in set(train))
    assert leaked < 0.02 * len("".join(test)) and len(test) > 40


def test_short_lines_that_recur_stay_in_the_test_text():
    assert unseen(["import os\nnew()\n"], ["import os\nold()\n"]) == ["import os\nnew()\n"]


@pytest.mark.parametrize("gap", ["\n", " ", ""])
def test_passages_are_the_same_after_a_coarser_cut(gap):
    text = "".join(make_prose(10)).replace(" ", "-" if gap == "" else " ").replace("\n", gap)
    cut = list(passages(text, 300))
    assert "".join(cut) == text and max(map(len, cut)) <= 300 and len(cut) < len(text) / 60
    assert [part for coarse in passages(text, 2000) for part in passages(coarse, 300)] == cut


def test_the_blocks_of_a_document_continue_it_on_each_side():
    first, second, third = ("".join(f"{name} {index}\n" for index in range(2000)) for name in "aab")
    for side in hold_out([first, Continuation(second.replace(" ", "  ")), third]):
        assert [text[0] for text in side if not isinstance(text, Continuation)] == ["a", "b"]
