import gzip
import io
import json
import zipfile

import pyarrow
import pytest
from pyarrow import parquet

from ion_engine import Cancelled, Corpus, IonError, clean
from ion_engine.cleaning import workers
from ion_engine.cleaning.paths import Cleaning, clean_path, default_output
from ion_engine.corpus import json_records
from ion_engine.runtime.events import Notice

RULE = "remove-emphasis"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("a.txt", "\ufeffa very old man\r\n\r\nvery cold", "an old man\n\ncold"),
        ("empty.txt", "", ""),
        ("a.jsonl", '{"id": 1, "Text": "very old"}\n\n{"text": null, "é": [1]}\n"very old"\n', None),
        (
            "a.jsonl",
            f'{{"id":{2**70 + 1},"n":1e400,"n":1.10,"m":NaN,"t":"\\u00e9","text":"very old"}}\r\n',
            None,
        ),
        ("a.jsonl", '{"text": "\\u00e9"}\n\ufeff{"text": "very old"}', None),
        ("a.json", '[\n  {"text": "very old", "id": -0.0},\n  {"text": "very new"}\n]', None),
        ("a.json", '{"about": {"n": 1E5}, "data": [{"text": "very old"}, {"text": ""}], "v": 2}\n', None),
        ("a.json", '{"text": ["very old", "very new"]}', None),
        ("a.csv", 'Title\nid;text\n1;"very old;\nnew"\n2;\n', None),
        ("a.csv", 'note,text,id\r\n"a\r\nb\rc",very old,"007"\r\n\r\n"""q""","very new", 8\r\n', None),
        ("a.csv", 'id, text\n1,  "very old, so"\n2, very new', None),
        ("a.csv", "text\nvery old, so\nleft, alone\n", 'text\n"old, so"\nleft, alone\n'),
        ("a.csv", "\n \n", None),
        ("a.csv", "id,text\n,\n1,very old\n\n,\n", None),
        ("a.csv", "id,text\n1,a\u2028b\n", 'id,text\n1,"a\nb"\n'),
        ("a.tsv", 'text\tid\n"So" very old\t1\n', None),
        ("a.tsv", 'text\tid\n"So" a\u2028b\t1\n', 'text\tid\n"So" a b\t1\n'),
    ],
)
def test_a_file_keeps_its_format_and_other_fields(tmp_path, name, given, expected, monkeypatch):
    monkeypatch.setattr(json_records, "_READ_LENGTH", 7 if name == "a.json" else 2**20)
    output = tmp_path / f"out-{name}"
    clean_path(write(tmp_path / name, given), output, RULE)
    assert output.read_bytes().decode() == (given.replace("very ", "") if expected is None else expected)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_several_and_nested_fields_are_cleaned_where_they_are(tmp_path, suffix):
    def rows(very):
        turns = [{"role": "user", "content": f"{very}old"}, {"role": "assistant", "content": None}]
        return [{"messages": turns, "meta": {"title": f"{very}new", "by": "very few"}}] * 2

    parquet.write_table(pyarrow.Table.from_pylist(rows("very ")), "a.parquet")
    write(tmp_path / "a.jsonl", "\n".join(map(json.dumps, rows("very "))))
    clean_path(f"a.{suffix}", f"b.{suffix}", RULE, text_field=["meta.title", "messages.content"])
    if suffix == "parquet":
        assert parquet.read_table("b.parquet").to_pylist() == rows("")
    else:
        assert list(map(json.loads, (tmp_path / "b.jsonl").read_text().splitlines())) == rows("")
    with pytest.raises(IonError, match=r"conversation.*text_field='messages\.content'"):
        clean_path(f"a.{suffix}", f"b.{suffix}", RULE)


def test_piped_records_become_lines(monkeypatch, capsys):
    given = b'{"data": [\n{"n": 1e400,\n"text": "very old"},\n{"text": null}]}'
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(given))))
    clean_path("-", "-", RULE, text_field="text")
    assert capsys.readouterr().out == '{"n": 1e400,"text": "old"}\n{"text": null}\n'


@pytest.mark.parametrize("separator", ["<|endoftext|>", "\n\n\n"])
def test_a_document_separator_stays(tmp_path, separator):
    source = write(tmp_path / "a.txt", f"very old\n\nnew{separator}very far")
    clean_path(source, "b.txt", RULE, document_separator=separator)
    assert list(Corpus("b.txt", document_separator=separator)) == ["old\n\nnew", "far"]


def test_an_archive_gives_its_texts_and_is_never_replaced():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.txt", "very old")
    clean_path("a.zip", default_output("a.zip"), RULE)
    assert list(Corpus("a.zip_cleaned.jsonl")) == ["old"]
    with pytest.raises(IonError, match="archive"):
        clean_path("a.zip", "a.zip", in_place=True)


def test_parquet_keeps_its_columns_and_nulls():
    table = pyarrow.table({"id": range(5000), "text": ["very old", None] * 2500})
    parquet.write_table(table, "a.parquet")
    clean_path("a.parquet", "b.parquet", RULE)
    assert parquet.read_table("b.parquet").to_pydict() == {"id": [*range(5000)], "text": ["old", None] * 2500}
    with pytest.raises(IonError, match=r"a\.parquet: there is no field 'body', only 'id', 'text'"):
        clean_path("a.parquet", "b.parquet", RULE, text_field="body")


@pytest.mark.parametrize("suffix", ["jsonl.gz", "json.xz", "csv", "tsv.zst", "parquet"])
def test_the_outputs_name_gives_its_format(tmp_path, suffix):
    source = write(tmp_path / "a.jsonl", '{"text": "very old,\\nnew"}\n{"text": "two"}\n')
    clean_path(source, f"b.{suffix}", RULE)
    assert list(Corpus(f"b.{suffix}")) == ["old,\nnew", "two"]


def test_documents_stay_apart_in_plain_text(tmp_path):
    source = tmp_path / "a.jsonl.gz"
    source.write_bytes(
        gzip.compress("\n".join(json.dumps({"text": t}) for t in ["the", "the\n", "x"]).encode())
    )
    clean_path(source, "b.txt", "deduplicate")
    assert (tmp_path / "b.txt").read_text() == "the\n\nthe\n\nx\n"


def test_a_directory_is_mirrored_and_skips_are_told(tmp_path):
    write(tmp_path / "in/a.txt", "very old")
    write(tmp_path / "in/deep/b.jsonl", '{"text": "very new"}')
    write(tmp_path / "in/picture.bin", "\0" * 100)
    for _ in range(2):  # the second run must not read the first one's output
        events = []
        report = clean_path("in", "in/out", RULE, progress=events.append)
    made = {str(path.relative_to(tmp_path / "in/out")) for path in (tmp_path / "in/out").rglob("[!.]*.*")}
    assert made == {"a.txt", "deep/b.jsonl"}
    assert (report.files, report.words_before, report.words_after) == (2, 4, 2)
    assert any(isinstance(event, Notice) and "picture.bin" in event.message for event in events)
    assert events[-1] == Cleaning(2, 6)


def test_the_input_is_replaced_only_when_asked(tmp_path):
    source = write(tmp_path / "in/a.txt", "very old")
    (tmp_path / "link.txt").symlink_to(source)
    for given, output in [(source, source), (source, "link.txt"), (source, "in"), ("in", "in/")]:
        with pytest.raises(IonError, match="in_place=True"):
            clean_path(given, output, RULE)
    with pytest.raises(IonError, match="short"):
        clean_path(source, source, RULE, in_place=True, max_samples=1)
    assert source.read_text() == "very old"
    clean_path("in", "in", RULE, in_place=True)
    assert source.read_text() == "old"


def test_a_bad_record_or_a_cancel_leaves_the_old_output(tmp_path):
    output = write(tmp_path / "b.jsonl", "earlier")
    with pytest.raises(IonError, match=r"a\.jsonl, line 2"):
        clean_path(write(tmp_path / "a.jsonl", '{"text": "one"}\n{"text": \n'), output)
    events = []
    source = write(tmp_path / "a.jsonl", '{"text": "One more line."}\n' * 20_000)
    with pytest.raises(Cancelled):
        clean_path(source, output, progress=events.append, cancel=lambda: bool(events))
    assert output.read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_workers_give_what_one_process_gives(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "BATCH_LENGTH", 100)
    texts = [f"Um, it's a very old house, number {number}." for number in range(100)]
    source = write(tmp_path / "a.jsonl", "\n".join(json.dumps({"text": text}) for text in texts))
    assert clean_path(source, "b.jsonl", RULE, workers=2) == clean_path(source, "c.jsonl", RULE)
    assert list(Corpus("b.jsonl")) == [clean(text, RULE) for text in texts]


def test_default_output(tmp_path):
    assert default_output(write(tmp_path / "v1.2.jsonl.gz", "")).name == "v1.2_cleaned.jsonl.gz"
    assert default_output(".") == tmp_path.with_name(f"{tmp_path.name}_cleaned")
    assert default_output("org/name").name == "name_cleaned.jsonl"
