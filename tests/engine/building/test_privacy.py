"""No vocabulary gives away the private text of its corpus."""

import json
import re

import pytest
from click.testing import CliRunner

from ion_engine import Corpus, IonError, Mix, build, iterate, load
from ion_engine.building.exclusions import Exclusion
from ion_engine.building.privacy import private_spans
from ion_engine.corpus import Continuation
from ion_engine.events import Notice
from ion_tui.cli import ion
from tests.support import make_prose

PRIVATE = [
    *("jane.doe+news@mail.example.co.uk", "o'neil@ex-ample.org", "jürgen@bücher.de"),
    *("+1 (415) 555-0123", "415.555.0123", "555-0123", "020 7946 0958", "01.23.45.67.89", "+4915112345678"),
    *(
        "4111 1111 1111 1111",
        "3782-822463-10005",
        "4111111111111111",
        "078-05-1120",
        "06\u00a012\u00a034\u00a056",
    ),
    *("sk_test_4fQ9zLm2", "AKIAIOSFODNN7EXAMPLE", "xoxb-1234567890-abcdef", "ABCD-1234-EFGH-5678"),
    *("550e8400-e29b-41d4-a716-446655440000", "dGhpcyBpcyBhIHNlY3JldA==", "wJalrXUtnFEMIqKaMDeNGbPx"),
]
HARMLESS = (
    "On 2026-12-25 10:30, in 1986-1987, @property paid 1,250,000 or 3.141592 for x86_64-linux, utf8, "
    "0x0000ffff, V4L2_PIX_FMT, getElementsByTagName and XMLHttpRequest."
)
BUILDS = [
    {"max_vocab": 1500},
    {"max_vocab": 1500, "effort": 1, "match": "bytes"},
    {"max_vocab": 1500, "implicit_space": True},
    {"max_vocab": 3000, "classic": True},
    {"take_needed": True},
]
SIGNATURE = "Kind regards, Zoe Quix zoe.quix@wombat.net +1 415 555 0123 or sk_live_9XqwertyuJ7z thanks\n"
ONE_STORY = "the vault opens with pale yaks\n" * 12


def texts_of(tokenizer):
    return [
        tokenizer.vocabulary.rules.shown(each.decode(errors="replace"))
        for each in tokenizer.vocabulary.pieces
    ]


@pytest.mark.parametrize("private", PRIVATE)
def test_a_private_string_is_found_whole(private):
    text = f"Use <{private}>, please.".encode()
    spans = private_spans(text)
    assert text[spans.min() : spans.max()].decode() in (private, private.removeprefix("+1 "))


def test_ordinary_text_is_not_private():
    assert not len(private_spans(HARMLESS.encode()))


@pytest.mark.parametrize("options", BUILDS, ids=str)
def test_no_token_joins_private_parts_or_comes_from_one_story(prose, options):
    corpus = [*(text + SIGNATURE for text in prose[:12]), ONE_STORY]
    base = build(prose[12:20], **options)
    built = build(corpus, **options)
    for tokenizer in (built, iterate(base, corpus, add=600).tokenizer):
        tokens = [text.lower() for text in texts_of(tokenizer)]
        assert any("regards" in text and "," in text for text in tokens)
        joined = (
            r"quix zoe|zoe\.|\.quix|quix@|@w|wombat\.|\.net|\+1|1 415|5 555|555 0|3 or|or sk|sk_|9x|z thanks"
        )
        assert not [text for text in tokens if re.search(f"{joined}|vault opens|pale yaks", text)]
        keeps_words = tokenizer is built and (options.get("take_needed") or options.get("classic"))
        assert ("xqwertyuj" in tokens) == bool(keeps_words)


@pytest.mark.parametrize("as_pieces", [False, True])
def test_one_long_document_gives_evidence_from_places_far_apart(as_pieces):
    parts = ["".join(make_prose(20, seed)) + "and so the green heron flew\n" * 2 for seed in range(3)]
    parts = [ONE_STORY + parts[0], *parts[1:]]
    if as_pieces:
        lines = "".join(parts).splitlines(keepends=True)
        corpus = [lines[0], *map(Continuation, lines[1:])]
    tokens = texts_of(build(corpus if as_pieces else ["".join(parts)], take_needed=True))
    assert "green heron" in tokens and "pale yaks" not in tokens


@pytest.mark.parametrize("implicit_space", [False, True])
def test_a_mix_weighs_a_small_source_without_memorising_it(prose, tmp_path, implicit_space):
    small = [f"Why {word} zebras cross, and quokkas nap." for word in ("do", "did", "may", "can", "must")]
    for name, lines in (("big", prose), ("small", [*small, "Just once, a yak sang loudly."])):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps({"text": line}) + "\n" for line in lines))
    mix = Mix([(Corpus(tmp_path / f"{name}.jsonl"), 1) for name in ("big", "small")])
    tokens = texts_of(build(mix, 500, implicit_space=implicit_space))
    assert "zebras cross, and quokkas nap." in tokens and not any("yak sang" in text for text in tokens)


@pytest.mark.parametrize("options", BUILDS, ids=str)
def test_no_token_holds_an_excluded_string(prose, options):
    corpus = [f"{text} Ask ZOE\nquix, or Al, about Nightjars. Also walk.\n" for text in prose[:8]]
    tokens = " | ".join(texts_of(build(corpus, exclude=["Zoe Quix", "nightjar", "al"], **options))).lower()
    assert "also" in tokens and not re.search(r"zoe|quix|nightj|\bal\b", tokens)


def test_a_long_list_finds_each_of_its_strings():
    names = [f"Jo{first} {last}.$[x" for first in "abcdefghijklmnopqrstuvwxyzéж" for last in ("Doe", "İz")]
    exclusion = Exclusion([*names, "Jo Doe"])
    for name in [*names, "JO DOE", "JOЖ DOE.$[X"]:
        assert exclusion.around("a" + name.replace(" ", "\r\n") + "b") == ["a", "b"]
    assert exclusion.around("Joa Doe!$[x") == ["Joa Doe!$[x"]


def test_the_commands_take_a_file_of_strings_and_never_store_or_replace_it(prose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus.txt").write_text("".join(f"{text} Nightjar Kestrel\n" for text in prose))
    (tmp_path / "names.txt").write_bytes(b"\xef\xbb\xbf Nightjar \r\n\r\nkestrel\r\n")
    for command in ("tokenize corpus.txt --max-vocab 600", "iterate corpus.txt --add 300"):
        assert CliRunner().invoke(ion, f"{command} --exclude names.txt").exit_code == 0
        assert not re.search("ightj|estre", load("tokenizer.json").to_bytes().decode())
        assert CliRunner().invoke(ion, f"{command} --exclude names.txt -o names.txt").exit_code == 1
    (tmp_path / "names.txt").write_text("garden")
    assert "already" in CliRunner().invoke(ion, "iterate corpus.txt --exclude names.txt").stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        (b"\n", "empty"),
        ("Zoë".encode("utf-16"), "UTF-8"),
        (b"ok\nx\n", "Line 2"),
        (b"a" * 2000, "Line 1"),
    ],
)
def test_a_bad_file_of_strings_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "names.txt").write_bytes(content)
    with pytest.raises(IonError, match=message):
        build(["a"], exclude=tmp_path / "names.txt")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("Jos\u00e9 N\u00fa\u00f1ez", "Jose\u0301 Nu\u0301n\u0303ez"),
        ("Jose\u0301 Nu\u0301n\u0303ez", "Jos\u00e9 N\u00fa\u00f1ez"),
        ("Siobhan O’Callaghan", "Siobhan O'Callaghan"),
        ("Siobhan O'Callaghan", "Siobhan O’Callaghan"),
        ("Quarrington, Zbigniew", '"Quarrington, Zbigniew",,'),
        ("Imogen Thackeray", "Imogen Thackeray;"),
        ("Tobias Vanterpool", "\ufeffTobias Vanterpool"),
    ],
)
def test_a_name_is_excluded_however_it_was_saved_and_unmatched_ones_are_listed(prose, name, line):
    corpus, events = [f"{text} Ask {name} now" for text in prose[:12]], []
    assert any(name[:4] in text for text in texts_of(build(corpus, 1500)))
    built = build(corpus, 1500, exclude=[line, "Nobody Here"], progress=events.append)
    assert not any(name[:4] in text for text in texts_of(built))
    [notice] = (event.message for event in events if isinstance(event, Notice))
    assert notice.endswith("matched no text: 'Nobody Here'.")
