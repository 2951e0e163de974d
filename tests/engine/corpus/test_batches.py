"""What pyarrow reads in bulk is what the careful readers give, errors included."""

import sys
from itertools import pairwise

import pyarrow
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyarrow.parquet import write_table

from ion_engine import Corpus, IonError
from ion_engine.corpus import Continuation, Conversation, batches, parts, pieces, text
from ion_engine.corpus.batches import Batch, batches_of, texts_in

PLAIN = b'{"text": "caf\xc3\xa9 \\n\\ud83d\\ude00", "id": 1}\n'
LINES = [
    *[PLAIN] * 12,
    b'{"text": "a"}\r\n',
    b'{"text": "a"}\r',
    b'{"text": "a"} {"text": "b"}\n',
    b'{"text":\n"a"}\n',
    b'{"text": "a", "text": "b"}\n',
    b'{"text": "\\ud800"}\n',
    b'{"text": ""}\n',
    b'{"text": null}\n',
    b'{"text": 1}\n',
    b'{"Text": "a"}\n',
    b'{"text": "a", "messages": [{"role": "user", "content": "b"}]}\n',
    b'{"text": "a", "messages": null, "size": 1e999}\n',
    b'\xef\xbb\xbf{"text": "a"}\n',
    b'"a"\n',
    b"\n",
]
BITS = ["a", " b", "\n", "\r\n", "\r", "é", "龘", "\U0001f600", "<e>", "<", "\u2003", "\x1c", "word " * 9]


def documents(texts):
    found = []
    try:
        for each in texts:
            found.append(found.pop() + each if isinstance(each, Continuation) else each)
    except IonError as error:
        return str(error)
    return [(each, isinstance(each, Conversation)) for each in found]


def check(path, block, part=2**25, **options):
    expected = documents(Corpus(path, **options))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_BYTES", block)
        patch.setattr(parts, "PART_BYTES", part)
        patch.setattr(text, "_LINE_BYTES", 2)
        assert documents(texts_in(Corpus(path, **options).batches())) == expected
    return expected


@settings(max_examples=150)
@given(st.lists(st.sampled_from(LINES), max_size=8), st.integers(20, 120))
@example([b'{"text": "a"} {"text": "b"}\n', b'{"text":\n"a"}\n'], 70)
@example([PLAIN, b'{"text": "a", "other": "\xff"}\n'], 90)
def test_json_lines(tmp_path_factory, lines, block):
    path = tmp_path_factory.getbasetemp() / "batches.jsonl"
    path.write_bytes(b"".join([PLAIN, *lines]))
    check(path, block)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(BITS), max_size=30).map("".join),
    st.integers(1, 20),
    st.sampled_from([15, 2**25]),
    st.sampled_from([{}, {"verbatim": True}, {"document_separator": "<e>"}]),
)
def test_text(tmp_path_factory, content, block, part, options):
    path = tmp_path_factory.getbasetemp() / "batches.txt"
    path.write_bytes(f"\ufeffa<e>{content}.".encode())
    check(path, block, part, **options)


def test_a_document_is_blank_if_python_says_so(tmp_path):
    every = (chr(code) for code in range(1, sys.maxunicode) if code < 0x3100 or chr(code).isspace())
    (tmp_path / "a.txt").write_bytes("<e>".join(every).encode())
    check(tmp_path / "a.txt", 5000, document_separator="<e>")


@pytest.mark.parametrize("ending", [b"\xff and more", b"\xc3"])
def test_text_that_is_not_utf8_is_refused(tmp_path, ending):
    (tmp_path / "a.txt").write_bytes(b"one\n" * 50 + ending)
    assert "is not UTF-8 text" in check(tmp_path / "a.txt", 20)


@pytest.mark.parametrize("kind", ["string", "large_string"])
def test_parquet(tmp_path, kind):
    texts = [*(f"é {number}" for number in range(200)), None, "", "last"]
    write_table(pyarrow.table({"text": pyarrow.array(texts, kind)}), tmp_path / "a.parquet", 70)
    assert check(tmp_path / "a.parquet", 100) == [(each, False) for each in texts if each]


def test_plain_files_give_batches_and_no_strings(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 100)
    (tmp_path / "a.jsonl").write_bytes(PLAIN * 20)
    (tmp_path / "b.txt").write_text("one two\n" * 50)
    write_table(pyarrow.table({"text": ["one", "two"]}), tmp_path / "c.parquet")
    [part] = Corpus(sorted(tmp_path.iterdir())).parts()
    assert {type(item) for item in part.contents()} == {Batch}


def test_pieces_and_long_texts_are_alone_in_their_batches(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 5)
    found = list(batches_of(["a", "b", "c", Continuation("d"), "e", "f", "a long one", "g"]))
    assert [batch.texts() for batch in found] == [["a", "b"], ["c"], ["d"], ["e", "f"], ["a long one"], ["g"]]
    assert [one.data for one, following in pairwise(found) if following.continues] == [b"c"]
