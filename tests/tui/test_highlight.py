from hypothesis import given, settings

from ion_engine.interface.base import Token
from ion_tui.display.highlight import highlight, label, spans
from tests.support import texts


def tokens_at(*places):
    return [Token(id, "", start, end, "word") for id, (start, end) in enumerate(places)]


def test_tokens_can_be_told_apart_without_colour():
    tokens = tokens_at((0, 3), (3, 4), (3, 4), (5, 8))
    assert highlight("[b]é \x1b.\n", tokens).plain == "[b]│é││ ␛.↵│\n"


def test_neighbours_of_one_class_differ_even_across_a_gap():
    for dark in (True, False):
        spans = highlight("a b", tokens_at((0, 1), (2, 3)), dark=dark).spans
        first, second = (span for span in spans if span.style != "dim")
        assert first.style.bgcolor != second.style.bgcolor


@settings(max_examples=50)
@given(text=texts)
def test_spans_hold_the_whole_text_and_every_token(tokenizer, text):
    tokens = tokenizer.tokens(text)
    found = list(spans(text, tokens))
    assert "".join(text[span.start : span.end] for span in found) == text
    assert [token for span in found for token in span.tokens] == tokens


def test_labels_show_outer_spaces():
    assert [label(token) for token in (" a b", "  ", "a\n ")] == ["␣a b", "␣␣", "a↵␣"]
