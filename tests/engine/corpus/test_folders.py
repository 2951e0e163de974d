"""Which files of a downloaded data set are read, in a folder and in an archive."""

import gzip
import json
from itertools import chain

import pytest
from click.testing import CliRunner

from ion_engine import Corpus, IonError
from ion_engine.corpus import local
from ion_engine.corpus.layout import Entry, Layout
from ion_tui.cli import ion
from tests.engine.corpus.test_archives import tarred, zipped
from tests.engine.corpus.test_fields import stored

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 48211907\n"
CODE = {"README.md": "# Tides", "test_x.py": "assert tide()", "x.py": "def tide(): ..."}
CARD = """---
configs:
- config_name: en
  data_files:
  - {split: train, path: en/a*}
  - {split: test, path: [en/b.jsonl]}
- config_name: de
  data_dir: de
---
"""


def record(text):
    return json.dumps({"text": text, "id": "0" * 100}) + "\n"


def named(*names):
    """Files of one record, whose text is the file's name."""
    return {name: record(name) for name in names}


@pytest.fixture(params=["folder", "zip", "tar"])
def place(request, write):
    def place(files):
        members = {
            name: text.encode() if isinstance(text, str) else text for name, text in sorted(files.items())
        }
        if request.param != "folder":
            return write(f"d.{request.param}", {"zip": zipped, "tar": tarred}[request.param](members))
        for name, content in members.items():
            write(f"d/{name}", content)
        return "d"

    return place


def read(source, **options):
    notices = []
    corpus = Corpus(source, progress=notices.append, **options)
    texts = list(corpus)
    assert list(chain(*corpus.parts())) == texts
    return texts, "\n".join(notice.message for notice in notices)


LAYOUTS = [
    (
        "data/train-00000-of-00001.jsonl",
        "data/validation-00000-of-00001.jsonl",
        "data/test-00000-of-00001.jsonl",
    ),
    ("train/a.jsonl", "dev/a.jsonl", "eval/a.jsonl"),
    ("en/c4-train.0.jsonl", "en/c4-validation.0.jsonl", "en/my_test2.jsonl"),
    ("training_set/test.jsonl", "val/contest.jsonl", "testing/train.jsonl"),
]


@pytest.mark.parametrize("names", LAYOUTS)
def test_one_split_is_read_and_the_others_are_named(place, names):
    source = place(named(*names))
    texts, notices = read(source)
    assert (
        texts == [names[0]] and names[1] in notices and names[2] in notices and "hf_split='test'" in notices
    )
    assert read(source, hf_split="dev")[0] == [names[1]]
    assert sorted(read(source, hf_split="train+test")[0]) == sorted(names[::2])
    assert read(source, hf_split="all") == (sorted(names), "")


@pytest.mark.parametrize("names", LAYOUTS)
def test_the_splits_are_those_that_datasets_finds(write, tmp_path, names):
    from datasets.data_files import DataFilesDict, get_data_patterns

    for name, content in named(*names).items():
        write(f"d/{name}", content)
    folder = str(tmp_path / "d")
    theirs = DataFilesDict.from_patterns(get_data_patterns(folder), folder)
    assert len(theirs) == 3
    for split, files in theirs.items():
        assert [f"{folder}/{name}" for name in read("d", hf_split=str(split))[0]] == list(files)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (named("test.jsonl"), ["test.jsonl"]),
        (named("Train.JSONL", "Test.JSONL", "all.jsonl"), ["Train.JSONL"]),
        (named("corpus.jsonl", "test.jsonl"), ["corpus.jsonl"]),
        (named("c4/train.jsonl", "c4/test.jsonl", "web.jsonl"), ["c4/train.jsonl", "web.jsonl"]),
        (named("human-eval/train.jsonl", "human-eval/test.jsonl"), ["human-eval/train.jsonl"]),
        (named("a.jsonl") | {"notes.txt": "Notes", "README.md": "# A"}, ["a.jsonl", "Notes"]),
        (named("train.jsonl", "data/train-00000-of-00001.jsonl"), ["data/train-00000-of-00001.jsonl"]),
        (CODE, [*CODE.values()]),
        (CODE | {"package.json": json.dumps({"name": "x" * 500}), "z.csv": "a,b\n" * 99}, [*CODE.values()]),
        ({"test.txt": "Test", "train.txt": "Train"}, ["Test", "Train"]),
        (named("a.jsonl") | {"logo.png": POINTER, "images.zip": zipped({"a.png": b"\0" * 9})}, ["a.jsonl"]),
    ],
)
def test_what_belongs_to_the_corpus(place, files, expected):
    assert read(place(files))[0] == expected


@pytest.mark.parametrize(
    "name",
    [
        "readme.txt",
        "LICENSE-MIT",
        "TERMS.md",
        "md5sums.txt",
        "checksums.csv",
        "a.sha256",
        "get.log",
        "load.py",
    ],
)
def test_what_describes_the_records_is_left_out_and_named(place, name):
    texts, notices = read(place(named("a.jsonl") | {name: "Words."}))
    assert texts == ["a.jsonl"] and name in notices


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (named("a.jsonl") | {"b.jsonl": '{"content": "x"}'}, {}, "b.jsonl, line 1.*'content'"),
        (named("a.jsonl") | {"b.csv": "id,content\n1,x\n"}, {}, "b.csv, line 1.*'content'"),
        (named("a.jsonl") | {"b.parquet": "PAR1"}, {}, "Cannot read .*b.parquet"),
        (CODE | {"b.jsonl": '{"content": "x"}'}, {}, "b.jsonl, line 1.*'content'"),
        (
            {"README.md": "# A", "a.json": '{"data": [{"content": "x"}]}'},
            {},
            "only files about it.*'content'",
        ),
        *(
            ({"README.md": "# A", name: POINTER}, {}, f"{name} is.*git lfs pull")
            for name in ("a.parquet", "a.json.gz", "a.zip", "a.txt")
        ),
        (named("dev.jsonl", "test.jsonl"), {}, "no split 'train'. Choose with hf_split: test, validation"),
        ({"README.md": "# A", "a.jsonl": ""}, {}, "The corpus is empty"),
        (named("a.jsonl"), {"hf_split": "test"}, "no split 'test'"),
        (named("train.jsonl"), {"hf_split": "train[:1]"}, "cannot be sliced"),
        (
            named("data/train_sft-00000-of-00001.jsonl", "data/test_sft-00000-of-00001.jsonl"),
            {},
            "test_sft, train_sft",
        ),
    ],
)
def test_what_would_give_the_wrong_corpus_stops_the_command(place, files, options, message):
    with pytest.raises(IonError, match=message):
        read(place(files), **options)


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl.zst", "a.txt", "a.zip"])
def test_a_pointer_that_is_named_is_refused(write, name):
    with pytest.raises(IonError, match="git lfs pull"):
        read(write(name, POINTER.replace("\n", "\r\n")))


@pytest.mark.parametrize(
    "copy",
    [
        {"a.jsonl.gz": gzip.compress(record("One").encode())},
        {"a.parquet": stored([{"text": "One"}], "parquet")},
    ],
)
def test_a_copy_is_read_once(place, copy):
    texts, notices = read(place({"a.jsonl": record("One"), **copy}))
    assert texts == ["One"] and "it is a copy of a.jsonl" in notices


@pytest.mark.parametrize("preview", [3, 4, 5])
def test_a_long_preview_does_not_hide_the_full_file(place, monkeypatch, preview):
    monkeypatch.setattr("ion_engine.corpus.layout._CHARACTERS_COMPARED", 8)
    words = ["One", "Two", "Three", "Four", "Five"]
    files = {
        "a.csv": "\n".join(["text", *words[:preview]]),
        "a.jsonl": "".join(map(record, words)),
        "a.parquet": stored([{"text": word} for word in words], "parquet"),
    }
    texts, notices = read(place(files))
    assert set(texts) == set(words) and texts.count("Five") == 1
    assert f"a.parquet: it is a copy of {'a.csv' if preview == 5 else 'a.jsonl'}" in notices


def test_a_file_that_only_has_the_name_of_a_copy_is_read(place):
    assert read(place({"a.txt": "One", "a.txt.gz": gzip.compress(b"Two")}))[0] == ["One", "Two"]


def test_the_folder_that_wraps_a_data_set_is_no_split(place):
    source = place(named("human-eval/train.jsonl", "human-eval/test.jsonl"))
    for split in ("train", "test"):
        assert read(source, hf_split=split)[0] == [f"human-eval/{split}.jsonl"]


@pytest.mark.parametrize("folder", [f"{letter}-eval" for letter in "abcdefgh"])
def test_a_folder_beside_other_data_wraps_nothing_at_the_start_of_a_tar_archive(folder):
    """There are several names because the answer must not depend on their order in a set."""
    entries = dict.fromkeys([f"{folder}/a.jsonl", "b.jsonl"], Entry("records", 9))
    layout = Layout(f"{folder}.tar", entries, None, is_complete=False)
    assert layout.split_of(f"{folder}/a.jsonl", "records") == "test"


def test_archives_in_a_folder_may_be_splits_or_hold_them(write):
    for split in ("train", "test"):
        write(f"d/{split}.zip", zipped({"a.jsonl": record(split)}))
    write("e/data.zip", zipped({f"{split}.jsonl": record(split) for split in ("train", "test")}))
    assert read(["d", "e"])[0] == ["train"] * 2 and read(["d", "e"], hf_split="test")[0] == ["test"] * 2


def test_splits_are_kept_apart_past_the_listed_start_of_a_tar_archive(write, monkeypatch):
    monkeypatch.setattr(local, "_BYTES_LISTED", 10)
    files = {
        name: text.encode()
        for name, text in named("test.jsonl", "train.jsonl", "dev.jsonl", "LICENSE").items()
    }
    texts, notices = read(write("d.tar", tarred(files)))
    assert texts == ["train.jsonl"] and all(
        name in notices for name in ("test.jsonl", "dev.jsonl", "LICENSE")
    )


def test_the_card_defines_configurations_and_splits(write):
    write("d/README.md", "\ufeff" + CARD.replace("\n", "\r\n"))
    for name, content in named("en/a.jsonl", "en/b.jsonl", "en/c.jsonl").items():
        write(f"d/{name}", content)
    assert read("d")[0] == ["en/a.jsonl"], "the only configuration that was downloaded"
    for name, content in named("de/train.jsonl", "de/test.jsonl").items():
        write(f"d/{name}", content)
    assert read("d", hf_config="en", hf_split="test")[0] == ["en/b.jsonl"]
    assert read("d", hf_config="de")[0] == ["de/train.jsonl"]
    with pytest.raises(IonError, match=r"needs a configuration.*hf_config: en, de"):
        read("d")
    write("d/README.md", "---\nconfigs: [\n---\n")
    with pytest.raises(IonError, match="are malformed"):
        read("d")


def test_the_size_of_a_folder_is_that_of_the_files_to_read(write):
    for name, content in (
        named("train.jsonl", "test.jsonl") | {"README.md": "# A", "a.png": b"\0" * 9}
    ).items():
        write(f"d/{name}", content)
    assert Corpus("d").peek().size == len(record("train.jsonl"))
    assert Corpus("d", hf_split="test").peek().size == len(record("test.jsonl"))


def test_a_split_of_a_folder_may_be_its_test_text(write):
    for split in ("train", "test"):
        write(
            f"d/{split}.jsonl",
            "".join(record(f"Tide {number} of the {split} split.") for number in range(50)),
        )
    line = "benchmark d --test d/test.jsonl --vocab-size 300 --against byte"
    result = CliRunner().invoke(ion, line.split(), catch_exceptions=False)
    assert result.exit_code == 0 and "Left out of d: test.jsonl" in result.output


def test_text_files_are_splits_if_one_is_asked_for(place):
    path = place({"wiki.test.txt": "Test", "wiki.train.txt": "Train"})
    assert [read(path, hf_split=split)[0] for split in ("train", "test")] == [["Train"], ["Test"]]
