"""Resuming, and what else keeps a folder of shards whole."""

import os
import shutil
from pathlib import Path

import pytest

from ion_engine import Cancelled, Corpus, IonError
from ion_engine.corpus import Mix, batches, pieces
from ion_engine.corpus.parts import Group
from ion_engine.runtime.events import Job, Notice
from ion_engine.shards import encoding, listing
from ion_engine.shards.spool import Spool
from ion_engine.shards.writing import write_shards
from tests.engine.shards.folders import contents, corpus_of, decoded
from tests.engine.support.conversations import chatting, turns


@pytest.fixture
def interrupt(tmp_path, monkeypatch):
    """Starts a run in tmp_path/out and stops it in its third part. Returns a list of the parts read later."""
    read, encode_part, batches = [], Spool.encode_part, Group.batches

    def encode_or_stop(spool, encoder, part, number, goes_on, threads, check, after):
        check = check if number < 2 else stop
        return encode_part(spool, encoder, part, number, goes_on, threads, check, after)

    def stop():
        raise Cancelled

    def interrupt(tokenizer, corpus, **options):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Cancelled):
            patch.setattr(Spool, "encode_part", encode_or_stop)
            write_shards(tokenizer, corpus, tmp_path / "out", threads=1, **options)
        monkeypatch.setattr(Group, "batches", lambda part: read.append(part) or batches(part))
        return read

    return interrupt


@pytest.fixture
def interrupted(interrupt, tokenizer, corpus):
    return interrupt(tokenizer, corpus)


@pytest.mark.parametrize("layout", ["bin", "llm.c", "megatron"])
def test_an_interrupted_run_looks_unfinished_and_resumes(tokenizer, corpus, interrupted, tmp_path, layout):
    assert contents(tmp_path / "out") == {}
    with pytest.raises(IonError, match="has not finished"):
        decoded(tokenizer, tmp_path / "out")
    write_shards(tokenizer, corpus, tmp_path / "out", layout=layout)
    assert len(interrupted) == len(corpus.parts()) - 2
    write_shards(tokenizer, corpus, tmp_path / "fresh", layout=layout)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


@pytest.mark.parametrize("kind", ["ids", "rows", "json"])
@pytest.mark.parametrize("kept", [None, 0.5, 1])
def test_a_part_that_a_power_cut_damaged_is_encoded_again(
    tokenizer, corpus, prose, interrupt, tmp_path, kind, kept
):
    interrupted = interrupt(tokenizer, corpus, shuffle=True)  # so that each part has its own files
    path = next((tmp_path / "out").rglob(f"1.{kind}"))
    data = path.read_bytes()
    path.unlink()
    if kept:
        path.write_bytes((bytes(20) + data[20:])[: int(len(data) * kept)])
    write_shards(tokenizer, corpus, tmp_path / "out")
    assert decoded(tokenizer, tmp_path / "out") == prose and len(interrupted) == len(corpus.parts()) - 1


@pytest.mark.parametrize("options", [{}, {"shard_size": 5000}, {"shuffle": True}])
@pytest.mark.parametrize(
    ("damage", "lost"),
    [(lambda data: bytes(20) + data[20:], 1), (lambda data: data[:20], 2), (lambda data: data * 50, 0)],
)
def test_damage_to_a_file_that_parts_share_costs_only_the_parts_that_it_hits(
    tokenizer, corpus, interrupted, tmp_path, damage, lost, options
):
    [path] = (tmp_path / "out").rglob("*.ids")
    path.write_bytes(damage(path.read_bytes()))
    write_shards(tokenizer, corpus, tmp_path / "out", threads=3, **options)
    assert len(interrupted) == len(corpus.parts()) - 2 + lost
    write_shards(tokenizer, corpus, tmp_path / "fresh", **options)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


def test_a_changed_corpus_is_not_resumed(tokenizer, corpus, prose, interrupted, tmp_path):
    path = tmp_path / "corpus.jsonl"
    path.write_text(path.read_text().replace("house", "mouse"))
    write_shards(tokenizer, corpus, tmp_path / "out")
    assert decoded(tokenizer, tmp_path / "out") == [text.replace("house", "mouse") for text in prose]


def test_earlier_shards_survive_a_failure_and_go_after_a_success(tokenizer, corpus, tmp_path):
    write_shards(tokenizer, corpus, tmp_path / "out", shard_size=5000)
    before = contents(tmp_path / "out")
    (tmp_path / "empty.txt").touch()
    with pytest.raises(IonError, match="corpus is empty"):
        write_shards(tokenizer, Corpus(tmp_path / "empty.txt"), tmp_path / "out")
    assert contents(tmp_path / "out") == before and decoded(tokenizer, tmp_path / "out")
    write_shards(tokenizer, corpus, tmp_path / "out")
    assert sorted(contents(tmp_path / "out")) == ["manifest.json", "train.bin"]


@pytest.mark.parametrize("name", ["train.bin", "val_000012.idx", "manifest.json"])
def test_another_programs_files_are_replaced_only_by_force(tokenizer, corpus, prose, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(IonError, match=name):
        write_shards(tokenizer, corpus, tmp_path)
    assert (tmp_path / name).read_text() == "{}"
    write_shards(tokenizer, corpus, tmp_path, force=True)
    assert decoded(tokenizer, tmp_path) == prose


@pytest.mark.parametrize("output", ["shards", "listing"])
@pytest.mark.parametrize("change", ["replaced", "cut short", "removed"])
def test_an_input_that_changes_stops_the_run(tokenizer, corpus, tmp_path, monkeypatch, change, output):
    path, encode = tmp_path / "corpus.jsonl", encoding.Encoder.encode

    def change_and_encode(*arguments):
        monkeypatch.setattr(encoding.Encoder, "encode", encode)
        if change == "replaced":
            os.replace(shutil.copy2(path, tmp_path / "new"), path)
        elif change == "cut short":
            os.truncate(path, 20_000)
        else:
            path.unlink()
        return encode(*arguments)

    monkeypatch.setattr(encoding.Encoder, "encode", change_and_encode)
    with pytest.raises(IonError, match=r"corpus\.jsonl was changed or removed"):
        if output == "shards":
            write_shards(tokenizer, corpus, tmp_path / "out", threads=1)
        else:
            list(map(list, listing.encode_documents(tokenizer, corpus)))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "change", ["marks", "bos", "template", "as text", "special", "by document", "batches", "pieces"]
)
def test_nothing_that_decides_the_bytes_may_change_in_a_resumed_run(
    interrupt, prose, tmp_path, monkeypatch, change
):
    tokenizer, options = chatting(), {}
    tokenizer.chat_template = "{{ bos_token }}" + tokenizer.chat_template
    corpus_of(tmp_path / "a.jsonl", [{"messages": turns("Hi", "Hello")}, *(f"<pad> {n}" for n in range(20))])
    (tmp_path / "b.txt").write_text("".join(prose * 2))
    corpus = Corpus([tmp_path / "a.jsonl", tmp_path / "b.txt"])
    interrupt(tokenizer, corpus)
    match change:
        case "marks":
            options = {"document_marks": "start"}
        case "bos":
            tokenizer.bos_token = "<pad>"
        case "as text":
            options = {"as_text": True}
        case "template":
            tokenizer.chat_template += "!"
        case "special":
            options = {"allow_special": True}
        case "by document":
            options = {"validation": 0.5, "validation_by": "document"}
        case "batches":
            monkeypatch.setattr(batches, "BATCH_BYTES", 3000)
        case "pieces":
            monkeypatch.setattr(pieces, "PIECE_LENGTH", 700)
    for name in ("out", "fresh"):
        write_shards(tokenizer, corpus, tmp_path / name, **options)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


@pytest.mark.parametrize("weight", [1, 2])
def test_a_mix_resumes_only_with_the_same_weights(tokenizer, corpus, prose, interrupt, tmp_path, weight):
    (tmp_path / "long.txt").write_text("".join(prose[:20]))
    events = []
    interrupt(tokenizer, Mix([(corpus, 1), (Corpus(tmp_path / "long.txt"), 1)]))
    mix = Mix([(corpus, 1), (Corpus(tmp_path / "long.txt"), weight)])
    write_shards(tokenizer, mix, tmp_path / "out", job=Job(events.append))
    assert isinstance(events[0], Notice) == (weight == 1)
    assert "".join(decoded(tokenizer, tmp_path / "out")) == "".join(mix)


def test_a_run_that_stops_while_moving_its_shards_can_be_run_again(tokenizer, corpus, prose, tmp_path):
    replace = os.replace

    def replace_or_stop(old, new):
        if Path(new) == tmp_path / "out/val.bin":
            raise KeyboardInterrupt
        replace(old, new)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", replace_or_stop)
        write_shards(tokenizer, corpus, tmp_path / "out", validation=0.1)
    write_shards(tokenizer, corpus, tmp_path / "out", shard_size=10**6)
    assert sorted(contents(tmp_path / "out")) == ["manifest.json", "train_000000.bin"]


def test_shards_inside_their_source_are_resumed_and_never_read(interrupt, prose, tmp_path):
    tokenizer, events = chatting(), []
    corpus_of(
        tmp_path / "a.jsonl", [*prose, {"messages": turns("Hi", "Hello")}]
    )  # a mask that looks like text
    interrupt(tokenizer, Corpus(tmp_path))
    first = write_shards(tokenizer, Corpus(tmp_path), tmp_path / "out", job=Job(events.append))
    assert any(isinstance(event, Notice) and "Resuming" in event.message for event in events)
    assert write_shards(tokenizer, Corpus(tmp_path), tmp_path / "out") == first
    with pytest.raises(IonError, match="being read"):
        write_shards(tokenizer, Corpus(tmp_path / "out/train.mask"), tmp_path / "out")
