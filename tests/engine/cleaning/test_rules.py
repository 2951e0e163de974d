import re
from pathlib import Path

import pytest

from ion_engine import IonError, clean
from ion_engine.cleaning.cleaner import Cleaner
from ion_engine.cleaning.rules import PRESETS, RULES


def read_cases():
    for line in Path(__file__).with_name("cases.txt").read_text(encoding="utf-8").splitlines():
        if heading := re.fullmatch(r"\[([a-z-]+)\]", line):
            rule = heading[1]
        elif line and not line.startswith("#"):
            text, _, result = line.replace("\\n", "\n").replace("\\t", "\t").partition(" => ")
            yield rule, text, result or text


CASES = list(read_cases())


@pytest.mark.parametrize(("rule", "text", "result"), CASES)
def test_case(rule, text, result):
    assert clean(text, [] if rule == "tidy" else rule) == result


def test_every_rule_has_cases_where_it_acts_and_where_it_must_not():
    assert len(RULES) == 21
    for acts in (True, False):
        assert {rule for rule, text, result in CASES if (text != result) == acts} >= set(RULES)


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("\ufeffcafe\u0301 \ufb01ne\xa0day\u200b", "café fine day"),
        ("a\x00b\x07 \x1b[31mred\x1b[0m\ud800", "ab red"),
        ("one\r\ntwo\rthree\n\n\nfour\n", "one\ntwo\nthree\n\n\nfour\n"),
    ],
)
def test_tidying(text, result):
    assert clean(text) == result


def test_misread_windows_punctuation_is_restored_and_counted():
    cleaner = Cleaner()
    assert cleaner.clean("it\x92s \x93so\x94\x85 \x805\x81") == "it’s “so”… €5"
    assert (cleaner.report.effects["misread-windows"].edits, cleaner.report.effects["tidy"].edits) == (5, 1)
    assert cleaner.report.effects["misread-windows"].examples["U+0092"] == 1
    assert clean("It\x92s so\x85", "maximum") == "It is so..."


def test_presets():
    assert set(RULES) - set(PRESETS["maximum"].rules) == {"remove-stopwords", "strip-numbers"}
    assert set(RULES) - set(PRESETS["extreme"].rules) == {"strip-numbers"}
    assert clean("Um, it's very <b>old</b>!!", ["aggressive", "--remove-fillers"]) == "It is old!"


def test_the_rules_that_discard_no_information():
    assert {name for name, rule in RULES.items() if not rule.discards} == {
        "collapse-punctuation",
        "deduplicate",
        "expand-contractions",
        "remove-redundant",
        "semantic-normalize",
        "simplify-punct",
        "simplify-redundant",
    }


def test_an_unknown_rule_lists_the_choices():
    with pytest.raises(IonError, match="remove-fillers"):
        clean("text", ["remove-filler"])


def test_the_report_says_what_each_rule_removed():
    cleaner = Cleaner(["remove-emphasis", "expand-contractions"])
    cleaner.clean("It's very old and very cold.")
    report = cleaner.report
    assert (report.words_before, report.words_after) == (6, 5)
    emphasis = report.effects["remove-emphasis"]
    assert (emphasis.edits, emphasis.words, emphasis.characters, emphasis.examples) == (2, 2, 10, {"very": 2})
    assert report.effects["expand-contractions"].words == -1


def test_the_manuals_table_is_true():
    manual = (Path(__file__).parents[3] / "docs" / "clean.md").read_text(encoding="utf-8").replace("`", "")
    rows = re.findall(r"^--([a-z-]+) \| (.+) → (.+?) \| (.+)$", manual, re.MULTILINE)
    assert {row[0] for row in rows} == set(RULES)
    for name, text, result, left in rows:
        assert clean(text, name) == result
        for untouched in left.split("; "):
            assert clean(untouched, name) == untouched
