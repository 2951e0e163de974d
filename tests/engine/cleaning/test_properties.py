import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ion_engine import clean
from ion_engine.cleaning import passages
from ion_engine.cleaning.cleaner import Cleaner
from ion_engine.cleaning.rules import RULES
from tests.support import HARD_TEXTS, texts

WORDS = """
    a an A the The very Very really not old unique end result lot of books water um Um like Well so So
    however However therefore it's It’s can't isn't it I'd gonna had NASA VERY MiXeD I you know
    <|eot|> <eos> <s> </s> [MASK] <body> <doc> \x92
    3 1,000.5 <NUM> <b> </b> <p> <!-- --> <script> </script> &amp; &lt; &gt; &#10; & amp; lt;
    https://x.org/a_(b) www.x.org ann@x.org ( ) [ ] " ' “ ” ‘ ’ ` ``` * _ ★ $ % = :: — -- … \u0301
"""
FRAGMENTS = [
    *WORDS.split(),
    ", ",
    ", ",
    ". ",
    ".",
    "!",
    "?",
    "\n",
    "\n",
    "\n\n",
    "    ",
    "\t",
    "\x01",
    "\xa0",
]
tricky = st.lists(st.tuples(st.sampled_from(FRAGMENTS), st.sampled_from([" ", " ", ""])), max_size=25).map(
    lambda parts: "".join(map("".join, parts))
)
rule_sets = st.one_of(st.sets(st.sampled_from(list(RULES))), st.just(set(RULES)), st.just({"maximum"}))


def check(text, rules):
    cleaner = Cleaner(rules)
    once = cleaner.clean(text)
    assert clean(once, rules) == once
    assert once.count("\n") == clean(text).count("\n")
    assert cleaner.report.unsettled == 0
    assert cleaner.report.words_after == len(once.split())
    assert "\x01" not in once


@settings(max_examples=600)
@given(st.one_of(tricky, tricky, texts), rule_sets)
def test_cleaning_settles_keeps_lines_and_counts_words(text, rules):
    check(text, rules)


@settings(max_examples=300)
@given(st.lists(tricky, min_size=2, max_size=4), rule_sets)
def test_a_row_keeps_its_cells(cells, rules):
    row = "\t".join(cells).replace("\n", "\t").replace("<", "")  # a tag goes whole, with any tab inside it
    assert clean(row, rules).count("\t") == row.count("\t")


@pytest.mark.parametrize(
    ("row", "result"),
    [
        ("ann\thttps://x.org\tann@x.org\t", "ann\t\t\t"),
        ("the\tthe\tend", "the\tthe\tend"),
        ("a (b\tc) d", "a (b\tc) d"),
        ("<b>x</b>\t<br>\t<i>y</i>", "x\t\ty"),
        ("<ul>\n\t\t<li>\n\t\tx", "\n\n\t\tx"),
    ],
)
def test_no_rule_joins_two_cells(row, result):
    assert clean(row, "maximum") == result


def test_hard_texts():
    for text in HARD_TEXTS:
        check(text, list(RULES))


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("x " + "(a b " * 500 + ")" * 500 + " y", "x y"),
        ("a " + "very " * 500 + "old man", "an old man"),
        ("Well, " * 500 + "we left.", "We left."),
        ("Um, like, " * 500 + "we left.", "We left."),
        ("the " * 500 + "end", "the end"),
        ("Tom &" + "amp;" * 500 + " Ann", "Tom & Ann"),
    ],
    ids=["parens", "very", "well", "um", "the", "amp"],
)
def test_a_long_chain_goes_at_once(text, result):
    assert clean(text, "maximum") == result


def test_a_text_that_never_settles_is_left_alone_and_counted():
    text = "<" * 100 + "span/>" * 100  # each pass uncovers one more tag
    cleaner = Cleaner("strip-html")
    assert cleaner.clean(text) == text
    assert cleaner.report.unsettled == 1


def test_passages_are_cleaned_as_the_whole_is(monkeypatch):
    monkeypatch.setattr(passages, "PASSAGE_LENGTH", 10)
    monkeypatch.setattr(passages, "MAX_PASSAGE_LENGTH", 200)
    text = (
        "It is not\nvery old.\n\n```\nthe the\n\nvery  old\n```\n\n"
        "Um, so it is.\n<!-- one\n\ntwo -->\n\nEnd it.\n"
    ) * 20
    cut = list(passages.passages(text[start : start + 50] for start in range(0, len(text), 50)))
    assert len(cut) > 20
    assert "".join(clean(passage, "maximum") + separator for passage, separator in cut) == clean(
        text, "maximum"
    )


def test_one_endless_line_is_cut_between_words(monkeypatch):
    monkeypatch.setattr(passages, "PASSAGE_LENGTH", 10)
    monkeypatch.setattr(passages, "MAX_PASSAGE_LENGTH", 100)
    cut = list(passages.passages(["one two "] * 200))
    assert "".join(map("".join, cut)) == "one two " * 200
    assert max(len(passage) for passage, _ in cut) < 110
