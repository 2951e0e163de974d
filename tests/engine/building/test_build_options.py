"""The options that shape a vocabulary of format 2.0: matching, digits, special tokens and chat."""

import json
import re
from itertools import pairwise

import pytest
from click.testing import CliRunner
from hypothesis import given

from ion_engine import Corpus, IonError, Tokenizer, build, iterate, load
from ion_engine.corpus import Conversation
from ion_engine.runtime.text import beginning
from ion_engine.tokenizer.formats.v2.rule import Rules
from ion_tui.cli import ion
from tests.support import make_prose, texts

PLAIN_TEMPLATE = (
    "{% for m in messages %}{{ m.role | title }}:\n{{ m.content }}\n\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:\n{% endif %}"
)


def pieces_of(tokenizer):
    return [piece for piece in tokenizer.vocabulary.pieces if len(piece) > 1]


def exchange(question, answer):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ({}, "2.0"),
        ({"take_needed": True}, "2.0"),
        ({"selection": "classic"}, "2.0"),
        ({"discovery": "gensim", "match": "bytes"}, "2.0"),
        ({"implicit_space": True}, "1.0"),
        ({"lowercase": True}, "1.0"),
        ({"whitespace": "drop"}, "1.0"),
        ({"fallback": "characters"}, "1.0"),
    ],
    ids=str,
)
def test_options_decide_the_format_and_iterate_keeps_it(prose, options, version):
    built = build([*prose[:10], "龘你好 \ud83e é" * 9], 500, **options)
    for tokenizer in (built, iterate(built, prose[10:13], add=9).tokenizer):
        data = tokenizer.to_bytes()
        assert json.loads(data)["version"] == version
        assert Tokenizer.from_bytes(data).vocabulary.rules == built.vocabulary.rules
    assert options.get("take_needed") or len(built) == 500


@pytest.mark.parametrize(
    "option", [{"match": "bytes"}, {"digits": "single"}, {"chat": "chatml"}, {"split_lines": True}], ids=str
)
def test_format_1_refuses_what_it_cannot_do(option):
    with pytest.raises(IonError, match=r"needs format 2\.0"):
        build(["a"], lowercase=True, **option)


@pytest.mark.parametrize("options", [{}, {"take_needed": True}, {"selection": "classic"}], ids=str)
def test_single_digits_stay_single(prose, options):
    corpus = [*prose[:10], "in 1987, at 10:30 on the 3rd\n" * 50]
    assert any(re.search(rb"\d", piece) for piece in pieces_of(build(corpus, 600, **options)))
    grown = iterate(build(corpus, 600, digits="single", **options), ["in 2026 " * 99], add=5).tokenizer
    assert not any(re.search(rb"\d", piece) for piece in pieces_of(grown))


@pytest.mark.parametrize("options", [{}, {"take_needed": True}, {"effort": 1}], ids=str)
def test_pairs_of_digits_and_split_lines_hold_through_iterate(prose, options):
    corpus = [f"{text}in 1987:\r\n\n    return 1987\n" for text in prose[:10]]
    built = build(corpus, 600, digits="pairs", split_lines=True, **options)
    grown = iterate(Tokenizer.from_bytes(built.to_bytes()), ["in 2026\nso "] * 99, add=50, replace=True)
    for tokenizer in (built, grown.tokenizer):
        assert not any(re.search(rb"[\r\n][^\r\n]", piece) for piece in pieces_of(tokenizer))
        for number in ("1987", "2026", "00705", "9"):
            parts = [tokenizer.decode(id) for id in tokenizer.encode(f"in {number}:")]
            assert list(filter(re.compile(r"\d").search, parts)) == re.findall(r"\d\d?", number)
    assert b":\r\n\n" in pieces_of(built) and any(
        piece.startswith(b"    return") for piece in pieces_of(built)
    )


def test_matching_bytes_seldom_cuts_a_word(monkeypatch):
    text = beginning(Corpus("sample"), 200_000)

    def cuts():
        tokenizer = build(text, 2000, match="bytes", phrase_weight=0.5)
        parts = [tokenizer.token_bytes(id) for id in tokenizer.encode("".join(text))]
        return sum(Rules("words").is_bounded(a) and b[:1].isalpha() for a, b in pairwise(parts))

    priced = cuts()
    monkeypatch.setattr("ion_engine.building.selection.over_bytes.CUT_COST", 0)
    assert priced < cuts() / 2


def test_ideographs_form_phrases():
    tokenizer = build(["我们今天去。", "你们今天来。", "他今天好。"] * 20, 300)
    assert len(tokenizer.encode("他今天好。")) == 1


@pytest.mark.parametrize("implicit_space", [False, True])
def test_nothing_is_learnt_from_a_special_token_or_across_it(prose, implicit_space):
    corpus = [text.replace("\n", "<|qqq|>") for text in prose]
    built = build(corpus, 600, special_tokens=["<|qqq|>"], implicit_space=implicit_space)
    for tokenizer in (built, iterate(built, corpus, add=50).tokenizer):
        assert not any(re.search(rb"qq|[<|>]", piece) for piece in pieces_of(tokenizer))


def test_reserved_ids_are_named_without_moving_any(prose, tmp_path):
    old, path = build(prose[:10], 500, reserve=3), str(tmp_path / "t.json")
    old.save(path)
    result = CliRunner().invoke(ion, ["name", "<tool>", "garden", "-t", path])
    new = load(path)
    assert result.stdout == "4\t<tool>\n5\tgarden\n" and len(new) == len(old) == 500
    assert list(new.special_tokens)[4:] == ["<tool>", "garden", "<|reserved_2|>"]
    assert new.encode(prose[20]) == old.encode(prose[20])
    assert new.encode("<tool>", allow_special=True) == [4]
    for tokens, message in [
        (["<a>", "<b>"], "1 reserved"),
        (["<eos>"], "already"),
        ([" garden"], "ordinary"),
    ]:
        with pytest.raises(IonError, match=message):
            new.with_special_tokens(tokens)


@pytest.fixture(scope="module", params=["chatml", "plain"])
def chatting(request, tmp_path_factory):
    template = request.param
    if template == "plain":
        (template := tmp_path_factory.mktemp("chat") / "t.jinja").write_text(PLAIN_TEMPLATE)
    lines = "".join(make_prose(10)).splitlines()
    chats = [Conversation(exchange(line, f"Sure, {line}")) for line in lines]
    adapted = iterate(build(chats, 700, chat=template), chats * 2, add=300, replace=True).tokenizer
    return Tokenizer.from_bytes(iterate(adapted, chats, add=50).tokenizer.to_bytes())


def test_conversations_are_counted_in_their_template(chatting):
    assert any(b"ssistant" in piece for piece in pieces_of(chatting.truncated(400)))
    assert ("<|im_end|>" in chatting.special_tokens) == ("im_end" in chatting.chat_template)


@given(question=texts, answer=texts)
def test_no_token_joins_the_header_to_the_reply(chatting, question, answer):
    for reply in (answer, f"Sure, {answer}"):
        messages = exchange(question, reply)
        prompt = chatting.apply_chat_template(messages[:1], add_generation_prompt=True)["input_ids"]
        assert chatting.apply_chat_template(messages)["input_ids"][: len(prompt)] == prompt


def test_a_source_of_weight_0_is_not_written_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("kept")
    (tmp_path / "m.toml").write_text(
        '[[source]]\npath="a.txt"\nweight=0\n[[source]]\npath="b.txt"\nweight=1\n'
    )
    assert CliRunner().invoke(ion, ["tokenize", "--mix", "m.toml", "-o", "a.txt"]).exit_code == 1
    assert (tmp_path / "a.txt").read_text() == "kept"


def test_a_lower_phrase_weight_trades_phrases_for_words(prose):
    def phrases(weight):
        return build(prose, 500, phrase_weight=weight).vocabulary.classes.count("phrase")

    assert phrases(0.05) < phrases(0.5) < phrases(1)


def test_more_effort_finds_tokens_that_start_inside_a_word():
    stems = [a + b + c for a in "bdfghklmnprstvz" for b in "aeou" for c in "bdfghklmnprstvz"]
    lines = [" ".join(f"{stem}ing the" for stem in stems[start::29]) for start in range(29)]
    once, twice = (build(lines, 300, effort=effort, phrase_weight=0.5) for effort in (1, 2))
    assert any(re.match(rb"\w*ing the", piece) for piece in pieces_of(twice))
    assert sum(map(len, twice.encode_batch(lines))) < sum(map(len, once.encode_batch(lines)))


def test_drafts_on_part_of_the_text_keep_to_the_privacy_rule(prose, monkeypatch):
    monkeypatch.setattr("ion_engine.building.selection.over_bytes.MIN_DRAFT_BYTES", 2**15)
    monkeypatch.setattr("ion_engine.building.selection.over_bytes.DRAFT_BYTES_PER_TOKEN", 1)
    corpus = ["pale yaks nap\n" * 200, *(text + "to zoe@wombat.net\n" * 9 for text in prose * 2)]
    drafted, once = (build(corpus, 900, effort=effort) for effort in (3, 1))
    assert len(drafted) == 900 and drafted.to_bytes() != once.to_bytes()
    assert not [piece for piece in pieces_of(drafted) if re.search(rb"e@|@w|t\.n|e y|s nap", piece)]


def test_effort_keeps_to_the_other_options_and_to_any_threads(prose):
    corpus = [*prose, "in 1984 and 1985, " * 200]
    options = {"effort": 3, "digits": "single", "max_phrase_layers": 1}
    one, several = (build(corpus, 700, threads=threads, **options) for threads in (1, 3))
    assert one.to_bytes() == several.to_bytes()
    assert len(one) == 700
    assert not [piece for piece in pieces_of(one) if len(piece.split()) > 2 or re.search(rb"\d", piece)]


@pytest.mark.parametrize("text", ["a", "é漢 \ud800" * 50])
def test_effort_on_next_to_no_text(text):
    tokenizer = Tokenizer.from_bytes(build([text], 400, effort=2).to_bytes())
    assert tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.parametrize(
    "options",
    [
        {"effort": 0},
        {"effort": 17},
        {"effort": 2, "implicit_space": True},
        {"effort": 2, "phrase_threshold": 0.2},
        {"phrase_weight": 0},
        {"phrase_weight": float("nan")},
        {"phrase_weight": 1, "selection": "classic"},
    ],
)
def test_effort_and_phrase_weight_are_refused_where_they_cannot_work(options):
    with pytest.raises(IonError, match=next(iter(options))):
        build(["a b"], **options)
