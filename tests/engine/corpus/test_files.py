import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
import sys
from itertools import chain

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ion_engine import Corpus, IonError
from ion_engine.corpus import Continuation, batches, json_records, parts, pieces, records, replay
from ion_engine.corpus.fields import Fields

TEXTS = ["One, two; three.", '"Go," she said.\nAnd went.', "NA", "naïve 🦊"]
RECORDS = [{"id": index, "text": text} for index, text in enumerate(TEXTS)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def table(delimiter=",", header=("id", "text")):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([header, *enumerate(TEXTS)])
    return file.getvalue()


def parquet(**options):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), file, **options)
    return file.getvalue()


def documents(texts):
    joined = []
    for text in texts:
        joined.append(joined.pop() + text if isinstance(text, Continuation) else text)
    return joined


def pipe(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))


SAME_RECORDS = {
    "a.jsonl": LINES,
    "upper.JSONL": LINES.replace('"text"', '"Text"'),
    "saved by an editor.jsonl.txt": LINES,
    "windows.ndjson": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "blanks.jsonl": '{"text": null}\n{"text": "", "score": NaN}\n' + LINES,
    "array.json": json.dumps(RECORDS, indent=2),
    "strings.json": json.dumps(TEXTS),
    "lines.json": LINES,
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "columns.json": json.dumps({"text": TEXTS}),
    "a.csv": table(),
    "excel.csv": "\ufeffsep=;\r\n" + table(";", ("ID", " Text ")).replace("\n", "\r\n") + ";\r\n",
    "title.csv": "My corpus\n\n" + table(),
    "broken header.csv": table(header=("row\nnumber", "text")),
    "a.tsv": table("\t"),
    "a.parquet": parquet(),
    "inside.parquet.gz": parquet(compression="gzip"),
    "outside.parquet.gz": gzip.compress(parquet()),
    "a.jsonl.gz": gzip.compress(LINES.encode()),
    "a.csv.bz2": bz2.compress(table().encode()),
    "a.json.xz": lzma.compress(json.dumps(RECORDS).encode()),
    "a.jsonl.zst": pyarrow.compress(LINES.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", SAME_RECORDS)
def test_every_format_gives_the_same_records(write, name):
    assert list(Corpus(write(name, SAME_RECORDS[name]))) == TEXTS


def test_quotes_in_a_plain_tsv_are_text(write):
    assert list(Corpus(write("a.tsv", 'id\ttext\n1\t"Go," she said.\n2\t"Open\n'))) == [
        '"Go," she said.',
        '"Open',
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [('id, text\n1, One\n2, "Two, three"\n', ["One", "Two, three"]), ("id,text\n1, One\n", [" One"])],
)
def test_a_space_after_the_delimiter_follows_the_header(write, content, expected):
    assert list(Corpus(write("a.csv", content))) == expected


def test_commas_in_a_single_column_are_text(write):
    assert list(Corpus(write("a.csv", 'text\nOne, two\n"Three, four"\n'))) == ["One, two", "Three, four"]


def test_a_lone_surrogate_survives_json(write):
    assert list(Corpus(write("a.jsonl", json.dumps({"body": "a\ud83e"})), text_field="body")) == ["a\ud83e"]


@given(st.lists(st.text(min_size=1), min_size=1, max_size=8), st.integers(1, 40), st.sampled_from([None, 1]))
def test_json_is_read_whatever_the_buffer(texts, length, indent):
    content = json.dumps([{"n": -1.5e10, "ok": False, "text": text} for text in texts], indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "_READ_LENGTH", length)
        assert list(records.read_texts(io.StringIO(content), "json", Fields())) == texts


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("\ufeffcafé\r\nbar\r\n".encode(), None),
        ("\ufeffcafé\rbar\r".encode(), "UTF8"),
        ("café\r\nbar\n".encode("utf-16"), "utf-16"),
        ("café\nbar\n".encode("cp1252"), "cp1252"),
    ],
)
def test_text_reads_as_if_it_were_clean(write, content, encoding):
    assert list(Corpus(write("a.txt", content), encoding=encoding)) == ["café\nbar\n"]


def test_verbatim_keeps_line_ends_and_empty_records(write):
    sources = [write("a.txt", "a\r\nb\rc"), write("b.jsonl", '{"text": ""}')]
    assert list(Corpus(sources, verbatim=True)) == ["a\r\nb\rc", ""]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "", "The corpus is empty.*a.txt"),
        ("a.csv", "id,text\n", "The corpus is empty"),
        ("a.csv", " " * 2**20 + "\n" * 20 + "text\nOne.\n", "there is no field 'text'"),
        ("a.txt", b"caf\xe9 au lait", "a.txt is not UTF-8 text.*encoding="),
        ("a.txt", b"\0\1\2" * 50, "a.txt is a binary file.*encoding="),
        ("a.txt.gz", gzip.compress(b"text " * 500)[:-12], "Cannot read a.txt.gz"),
        ("a.txt.zst", pyarrow.compress(LINES.encode(), "zstd", asbytes=True)[:-9], "Cannot read a.txt.zst"),
        ("a.txt.xz", b"not xz at all", "Cannot read a.txt.xz"),
        ("a.jsonl", '{"id": 1, "body": "a"}', "a.jsonl, line 1: there is no field 'text', only 'id', 'body'"),
        ("a.jsonl", LINES + '\n{"text": "a', "a.jsonl, line 6: this is not valid JSON"),
        ("a.jsonl", '[\n{"text": "a"}\n]', "line 1: this is a JSON array.*name in .json"),
        ("a.jsonl", '{"text": 7}', "line 1: the field 'text' holds a value of type int"),
        ("a.jsonl", "[" * 100_000, "line 1: this is not valid JSON"),
        ("a.json", '[\n{"text": "a"},\n{"text": }\n]', "a.json, line 3: this is not valid JSON"),
        ("a.json", '[\n{"text": "a"}\n', "a.json, line 3: this is not valid JSON"),
        ("a.csv", "id,type,body\n1,text,a\n2,text,b\n", "only 'id', 'type', 'body'"),
        ("a.csv", "id;body\n1;a\n", "only 'id', 'body'. Choose with text_field"),
        ("a.csv", "id,text\n1,a\n2,b, and c\n", "line 3: the row has 3 cells but the header has 2"),
        ("a.csv", "id,text,label\n1,One.,a\nTwo.,b\n", "line 3: the row has 2 cells but the header has 3"),
        (
            "a.tsv",
            'id\ttext\n1\t"It began\n2\tand ended"\n',
            "line 2: a quote opens here and closes on line 3",
        ),
        ("a.json", '{"text": "May", "data": [{"text": "a"}]}', "='data.text' or text_field='text'"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "line 2: the row is malformed"),
        ("a.parquet", parquet()[:-20], "Cannot read a.parquet as Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_bad_files_are_named_in_one_line(write, name, content, message):
    with pytest.raises(IonError, match=message) as caught:
        list(Corpus(write(name, content)))
    assert "\n" not in str(caught.value)


def test_parquet_lists_its_fields(write):
    with pytest.raises(IonError, match="only 'id', 'text'"):
        list(Corpus(write("a.parquet", parquet()), text_field="body"))


def test_a_record_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr("ion_engine.corpus.lines.MAX_RECORD_LENGTH", 40)
    with pytest.raises(IonError, match="line 2: a record is longer"):
        list(Corpus(write("a.jsonl", LINES)))


@pytest.mark.parametrize("name", ["rot13", "undefined", "hex", "a\0"])
def test_an_unknown_encoding_is_refused(write, name):
    with pytest.raises(IonError, match="Unknown encoding"):
        Corpus(write("a.txt", "a"), encoding=name)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'text,"row\nnumber"\nThe tide came in.,1\n', ["The tide came in."]),
        ("a.csv", "text,label\nOne.,a\nTwo.\n", ["One.", "Two."]),
        ("a.csv", "id,text,,\n1,One.\n", ["One."]),
        ("a.tsv", 'id\ttext\n1\t"if x:\n\ty"\n', ["if x:\n\ty"]),
        ("a.txt", "BZh is a made-up word.", ["BZh is a made-up word."]),
        ("train.br", "Demat.", ["Demat."]),
    ],
)
def test_files_that_only_look_wrong_are_read(write, name, content, expected):
    assert list(Corpus(write(name, content))) == expected


def test_files_lists_what_is_named_and_what_lies_in_directories(write):
    corpus = Corpus([write("a.txt", "a"), "sample", "org/name", "-", write("d/e/b.png", b"\0")[0]])
    assert list(corpus.files()) == ["a.txt", "-", "d", "d/e/b.png"]


@pytest.mark.parametrize(
    "typo", ["data/corpsu", "corpus.txt", "other/corpus.jsonl.gz", "./a/b", "dta/corpus", "dta", ""]
)
def test_a_mistyped_path_is_missing_before_anything_is_read(write, typo):
    with pytest.raises(IonError, match="There is no file or directory"):
        Corpus([write("data/corpus", "text"), typo])


def test_a_directory_is_read_in_order_and_skips_are_reported_once(write, tmp_path):
    for name in ["d/b.txt", "d/a/z.txt", "d/a.txt", "d/.git/config", "d/c[1].md"]:
        write(name, name)
    write("d/image.png", b"\x89PNG\0\0\0\0")
    write("d/meta.json", '{"name": "x"}')
    (tmp_path / "d/loop").symlink_to(tmp_path / "d")
    notices = []
    corpus = Corpus("d", progress=notices.append)
    assert list(corpus) == list(corpus) == ["d/a/z.txt", "d/a.txt", "d/b.txt", "d/c[1].md"]
    for notice, name in zip(notices, [".git", "loop", "image.png", "meta.json"], strict=True):
        assert notice.message.startswith("Skipped") and name in notice.message


def test_a_directory_with_nothing_readable_says_why(write):
    write("d/a.json", '{"body": "x"}')
    with pytest.raises(IonError, match=r"d holds no file that ion can read.*'body'"):
        list(Corpus("d"))


def test_standard_input_can_be_read_again(monkeypatch):
    pipe(monkeypatch, gzip.compress(LINES.encode()))
    corpus = Corpus("-", text_field="text")
    assert corpus.peek(1) == ([TEXTS[0]], None)
    assert list(corpus) == list(corpus) == TEXTS


def test_a_long_pipe_is_read_only_once(monkeypatch):
    monkeypatch.setattr(replay, "MAX_KEPT_BYTES", 10)
    pipe(monkeypatch, LINES.encode())
    corpus = Corpus("-", text_field="text")
    assert list(corpus) == TEXTS
    with pytest.raises(IonError, match="reads standard input twice"):
        list(corpus)


def test_json_lines_in_a_pipe_need_no_option(monkeypatch):
    pipe(monkeypatch, LINES.encode())
    assert list(Corpus("-")) == TEXTS


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"max_samples": 2}, ["Mr. Ray left. Why?\n\nA title\n"]),
        ({"max_samples": 5}, ["Mr. Ray left. Why?\n\nA title\nEnd\n", *TEXTS[:2]]),
        ({"max_sentences": 1}, ["Mr. Ray left."]),
        ({"max_sentences": 3}, ["Mr. Ray left. Why?\n\nA title\n"]),
        ({"max_sentences": 6}, ["Mr. Ray left. Why?\n\nA title\nEnd\n", TEXTS[0], '"Go," she said.\n']),
        ({"max_samples": 1, "max_sentences": 9}, ["Mr. Ray left. Why?\n"]),
    ],
)
def test_limits_run_across_sources(write, limits, expected):
    corpus = Corpus(
        [write("a.txt", "Mr. Ray left. Why?\n\nA title\nEnd\n"), write("b.jsonl", LINES)], **limits
    )
    assert list(corpus) == list(chain(*corpus.parts())) == expected


def test_a_limit_stops_before_a_bad_record(write):
    assert list(Corpus(write("a.jsonl", LINES + "{"), max_samples=4)) == TEXTS


@given(st.text(" \n\r-ab龘", min_size=1), st.integers(1, 12))
def test_pieces_are_short_and_add_up(text, length):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_LENGTH", length)
        found = list(pieces.pieces(io.StringIO(text, newline="").read))
    assert documents(found) == [text]
    assert all(0 < len(piece) <= length for piece in found)


@pytest.mark.parametrize("part_bytes", [7, 100, 1000])
def test_parts_add_up_to_the_corpus(write, monkeypatch, part_bytes):
    monkeypatch.setattr(parts, "PART_BYTES", part_bytes)
    text = "First line.\n  indented\n\n龘 starts this one\n" * 30 + "x" * 300
    sources = [
        write("a.txt", "\ufeff" + text.replace("\n", "\r\n")),
        write("b.jsonl", LINES * 10),
        write("c.parquet", parquet(row_group_size=1)),
        write("d.jsonl.gz", gzip.compress(LINES.encode())),
    ]
    corpus = Corpus(sources)
    cut = pickle.loads(pickle.dumps(corpus.parts()))
    monkeypatch.chdir("/")
    found = list(chain(*cut))
    assert len(cut) > len(sources) and all(part.size > 0 for part in cut)
    assert documents(found) == [text, *TEXTS * 12]
    assert not any(piece[0].isspace() for piece in found if isinstance(piece, Continuation))


def test_a_bad_record_in_a_later_part_has_its_line_in_the_file(write, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 200)
    with pytest.raises(IonError, match="line 41: this is not valid JSON"):
        list(Corpus(write("a.jsonl", LINES * 10 + "{oops}\n" + LINES)))


def test_peek_gives_first_lines_and_size(write):
    assert Corpus(write("a.txt", "one\n\ntwo\nthree\n")).peek(2) == (["one", "two"], 15)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n\n"])
def test_json_lines_keep_their_numbers_from_block_to_block(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(batches, "BATCH_BYTES", 30)
    lines = [*(f'{{"text": "é{number}"}}' for number in range(9)), '{"text": "\\ud83e"}', '{"text": "end"}']
    (tmp_path / "a.jsonl").write_bytes(ending.join([*lines, "{oops"]).encode())
    found = []
    with pytest.raises(IonError, match=f"line {23 if ending == chr(10) * 2 else 12}: this is not valid JSON"):
        found.extend(Corpus(tmp_path / "a.jsonl"))
    assert found == [*(f"é{number}" for number in range(9)), "\ud83e", "end"]


@pytest.mark.parametrize("last", ["", "\n"])
@pytest.mark.parametrize("block", [1, 7, 16, 17, 100])
def test_a_json_line_may_end_anywhere_in_a_block(tmp_path, monkeypatch, block, last):
    monkeypatch.setattr(batches, "BATCH_BYTES", block)
    texts = ["abc", "é" * 40, "a", "b"]
    (tmp_path / "a.jsonl").write_bytes(("\n".join(f'{{"text": "{text}"}}' for text in texts) + last).encode())
    assert list(Corpus(tmp_path / "a.jsonl")) == texts
