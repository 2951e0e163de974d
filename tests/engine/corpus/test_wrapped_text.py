"""Sources whose name or type hides their records: no suffix, JSON columns, crawls, notebooks, saved data."""

import gzip
import json
from itertools import chain
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from ion_engine import Corpus, IonError
from ion_engine.cleaning.paths import clean_path
from ion_engine.corpus import parts
from tests.engine.corpus.test_archives import zipped
from tests.engine.corpus.test_files import LINES, RECORDS, TEXTS, documents, parquet, pipe, table

LONG = "word " * 20_000
NULL_ARGUMENT = {"name": "tide", "arguments": {"port": "Hull", "day": None}}
CHAT = [{"role": "user", "content": "Tide?"}, {"role": "assistant", "tool_calls": [NULL_ARGUMENT]}]


@pytest.mark.parametrize("field", [None, "text"])
@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("d/AA/wiki_00", LINES, TEXTS),
        ("d/wiki_00", "\ufeff\r\n" + LINES.replace("\n", "\r\n"), TEXTS),
        ("d/wiki_00.gz", gzip.compress(LINES.encode()), TEXTS),
        ("d/part.jsonl.1", json.dumps({"text": LONG}) + "\n" + LINES, [LONG, *TEXTS]),
        ("d/a.zip", zipped({"AA/wiki_00": LINES}), TEXTS),
        ("d/000000_0", parquet(), TEXTS),
        ("d/export", json.dumps(RECORDS, indent=1), TEXTS),
        ("d/wiki_01", '{"text": ""}\r' + LINES.replace("\n", "\r"), TEXTS),
    ],
    ids=range(8),
)
def test_records_are_found_without_a_suffix(write, monkeypatch, name, content, expected, field):
    monkeypatch.setattr(parts, "PART_BYTES", 5000)
    for source in (write(name, content), "d"):
        corpus = Corpus(source, text_field=field)
        assert list(corpus) == list(chain(*corpus.parts())) == expected


@pytest.mark.parametrize("content", [json.dumps(RECORDS, indent=1), table(), table("\t"), LINES])
@pytest.mark.parametrize("name", ["d/export", "d/export.txt"])
def test_a_named_field_finds_records_under_any_name(write, name, content):
    write(name, content)
    assert list(Corpus("d", text_field="text")) == TEXTS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", LINES),
        ("a.log", '{"level": 1}\n'),
        ("notes", "Prose, and then\n" + LINES),
        ("a", "WARC/1.0 is"),
    ],
)
def test_text_that_only_resembles_records_stays_text(write, name, content):
    assert documents(Corpus(write(name, content))) == [content]


def test_a_damaged_record_without_a_suffix_is_an_error(write):
    with pytest.raises(IonError, match="wiki_00, line 5: this is not valid JSON"):
        list(Corpus(write("wiki_00", LINES + '{"text": "Cut')))


def test_cleaning_keeps_records_without_a_suffix_as_records(write):
    clean_path(
        write("wiki_00", '{"id": 7, "text": "<b>Bold</b>"}\n'), "wiki_00", ["strip-html"], in_place=True
    )
    assert json.loads(Path("wiki_00").read_text()) == {"id": 7, "text": "Bold"}


def test_columns_of_json_type_are_parsed_at_any_depth(write):
    def column(values):
        return pyarrow.array([json.dumps(value) for value in values], pyarrow.json_())

    tool = pyarrow.StructArray.from_arrays([["tide"], column([{"type": "object"}])], ["name", "parameters"])
    columns = {
        "messages": pyarrow.ListArray.from_arrays([0, 2], column(CHAT)),
        "tools": pyarrow.ListArray.from_arrays([0, 1], tool),
        "whole": column([CHAT]),
        "meta": column([{"body": 'Said "no".'}]),
        "quoted": column(['Said "no".']),
        "number": column([42]),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), write("a.parquet", b""))
    for field in (None, "whole"):
        (found,) = Corpus("a.parquet", text_field=field)
        assert found.messages[1]["tool_calls"][0]["function"] == NULL_ARGUMENT
        assert found.tools == [{"name": "tide", "parameters": {"type": "object"}}]
    texts = [next(iter(Corpus("a.parquet", text_field=field))) for field in ("meta.body", "quoted", "number")]
    assert texts == ['Said "no".', 'Said "no".', "42"]


def warc(*records):
    return [
        b"WARC/1.0\r\nWARC-Type: %s\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n"
        % (kind.encode(), len(text.encode()), text.encode())
        for kind, text in records
    ]


WET = warc(("warcinfo", "software: a crawler"), *(("conversion", text) for text in TEXTS))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d/a.warc.wet.gz", b"".join(map(gzip.compress, WET))),
        ("d/a.warc.wet.gz", gzip.compress(b"".join(WET))),
        ("d/a.WET", b"".join(WET)),
        ("d/segment", b"".join(WET)),
    ],
    ids=range(4),
)
def test_a_wet_file_gives_its_pages(write, monkeypatch, name, content):
    pipe(monkeypatch, content)
    assert list(Corpus(write(name, content))) == list(Corpus("d")) == list(Corpus("-")) == TEXTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"".join(WET)[:-8], "cut short.*record 5"),
        (b"".join(WET)[:-60], "cut short"),
        (b"".join(WET).replace(b"Length: 2\r", b"Length: 1\r"), "record 4 is not as long"),
        (b"".join(WET).replace("ï".encode(), b"\xef."), "page 4 is not UTF-8"),
        (b"".join(warc(("warcinfo", ""), ("response", "HTTP/1.1 200 OK\r\n\r\n<p>Hi"))), "WET file"),
        (b"Prose.", "damaged"),
    ],
    ids=range(6),
)
def test_a_damaged_or_raw_crawl_gets_one_line(write, capsys, content, message):
    with pytest.raises(IonError, match=message):
        list(Corpus(write("a.warc", content)))
    assert not capsys.readouterr().err


def test_a_notebook_gives_its_cells(write):
    picture = {"data": {"image/png": "iVBORw0KGgo="}}
    cells = [
        {"cell_type": "markdown", "source": ["# Tides\n", "![A plot](data:image/png;base64,iVBORw0KGgo=)\n"]},
        {"cell_type": "code", "source": [], "outputs": []},
        {"cell_type": "code", "source": "plot(tides)", "outputs": [picture]},
    ]
    write("d/new.ipynb", json.dumps({"cells": cells, "nbformat": 4}, indent=1))
    write("d/old.ipynb", json.dumps({"worksheets": [{"cells": [{"input": ["x = 1"]}]}], "nbformat": 3}))
    assert list(Corpus("d")) == ["# Tides\n![A plot]()\n\nplot(tides)", "x = 1"]
    with pytest.raises(IonError, match="cannot write a notebook"):
        clean_path("d/new.ipynb", "d/new.ipynb", ["strip-html"], in_place=True)
    with pytest.raises(IonError, match="no Jupyter notebook"):
        list(Corpus(write("a.ipynb", '{"cells": [7]}')))


def test_a_folder_of_saved_data_sets_is_read(write):
    import datasets

    datasets.DatasetDict(train=datasets.Dataset.from_list(RECORDS)).save_to_disk("d/a")
    datasets.Dataset.from_list([{"messages": CHAT}], on_mixed_types="use_json").save_to_disk("d/b/chat")
    datasets.Dataset.from_list([{"id": 1}]).save_to_disk("d/c")
    write("d/notes.txt", "Notes.")
    notices = []
    corpus = Corpus("d", progress=notices.append)
    assert (found := list(corpus)) == list(chain(*corpus.parts())) == [*TEXTS, "Tide?", "Notes."]
    assert found[-2].messages[1]["tool_calls"][0]["function"] == NULL_ARGUMENT
    assert ["d/c: there is no field 'text'" in notice.message for notice in notices] == [True]
