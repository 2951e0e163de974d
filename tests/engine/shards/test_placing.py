"""Workers put each chunk's ids straight into the shards."""

import os
import shutil
import signal
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ion_engine import Cancelled, Corpus, IonError
from ion_engine.corpus import pieces
from ion_engine.shards import chunks, encoding, placing
from ion_engine.shards.dividing import Validation
from ion_engine.shards.layouts import DTYPES, LAYOUTS
from ion_engine.shards.manifest import Manifest
from ion_engine.shards.marks import Marks
from ion_engine.shards.placing import ShardPlan
from ion_engine.shards.planning import make_plan
from ion_engine.shards.splits import Split
from ion_engine.shards.writing import write_shards
from tests.engine.shards.folders import EOS, contents, corpus_of, decoded, ids_in
from tests.engine.support.byte_tokens import cut_from, dense_texts
from tests.support import make_prose

TAIL = {"validation": 0.1, "validation_by": "tail"}  # which keeps the documents in order


def disk_usage(folder):
    blocks = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # another step has just deleted it
            blocks += path.stat().st_blocks * path.is_file()
    return blocks * 512


@pytest.fixture
def holes(tmp_path):
    with open(tmp_path / "probe", "wb") as file:
        file.truncate(2**24)
    if os.name == "nt" or disk_usage(tmp_path) >= 2**24:
        pytest.skip("needs a file system with sparse files")


@settings(max_examples=40)
@given(st.lists(dense_texts.filter(str.strip), min_size=1, max_size=3), st.integers(2, 150))
@example(["b" + "a" * 300, "ab" * 100], 125)  # each join moves every token after it
def test_a_document_cut_anywhere_has_the_ids_of_the_whole(tmp_path_factory, texts, length):
    texts, folder = [text.replace("\0", "") * 3 + "." for text in texts], tmp_path_factory.mktemp("cut")
    tokenizer = cut_from([text[:6] for text in texts])
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text, "utf-8")
    corpus = Corpus([folder / f"{number}.txt" for number in range(len(texts))])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_LENGTH", length)
        patch.setattr(encoding, "BATCH_CHARACTERS", 500)
        patch.setattr(os, "fsync", int)
        write_shards(tokenizer, corpus, folder / "out")
    assert ids_in(folder / "out/train.bin") == [id for text in texts for id in [*tokenizer.encode(text), EOS]]


def test_the_folder_never_holds_the_ids_twice(tokenizer, holes, tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "BATCH_CHARACTERS", 200_000)
    monkeypatch.setattr(placing, "STEP_CHUNKS", 1)
    monkeypatch.setattr("ion_engine.corpus.parts.PART_BYTES", 2**25)
    corpus, fill, sizes = corpus_of(tmp_path / "a.jsonl", make_prose() * 120), Split.fill, []

    def fill_and_measure(*arguments, **options):
        fill(*arguments, **options)
        sizes.append(disk_usage(tmp_path / "out"))

    monkeypatch.setattr(Split, "fill", fill_and_measure)
    write_shards(tokenizer, corpus, tmp_path / "out", threads=1)
    assert max(sizes) < 1.4 * disk_usage(tmp_path / "out")


@pytest.fixture
def half_placed(tokenizer, corpus, tmp_path, monkeypatch):
    """A run stopped between the two splits of its second step. Gives the chunks that are encoded later."""
    fill, write, calls, encoded = Split.fill, chunks.Chunks._write, [], []

    def fill_or_stop(*arguments, **options):
        calls.append(None)
        if len(calls) >= 7:
            raise Cancelled
        fill(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(Split, "fill", fill_or_stop)
        patch.setattr(placing, "STEPS_AT_ONCE", 1)
        patch.setattr(ShardPlan, "shares", lambda plan, _: [sorted(plan.folder.glob("*.step"))])
        write_shards(tokenizer, corpus, tmp_path / "out", **TAIL)
    monkeypatch.setattr(chunks.Chunks, "_write", lambda *given: encoded.append(given[1]) or write(*given))
    return encoded


@pytest.mark.parametrize(
    ("change", "encoded_again"),
    [({}, 0), ({"validation": 0.2}, 4), ({"layout": "llm.c"}, 4), ({"shard_size": 10**30}, 4)],
)
def test_a_run_that_stops_while_placing_resumes(
    tokenizer, corpus, half_placed, tmp_path, change, encoded_again
):
    write_shards(tokenizer, corpus, tmp_path / "out", **TAIL | change)
    assert len(half_placed) == encoded_again
    write_shards(tokenizer, corpus, tmp_path / "fresh", **TAIL | change)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


@pytest.mark.parametrize("lost", ["*.ids", "train.bin"])
def test_a_lost_file_leaves_no_hole(tokenizer, corpus, prose, half_placed, tmp_path, lost):
    next((tmp_path / "out").rglob(lost)).unlink()
    if lost == "*.ids":
        with pytest.raises(IonError, match="run the command again"):
            write_shards(tokenizer, corpus, tmp_path / "out", **TAIL)
    write_shards(tokenizer, corpus, tmp_path / "out", **TAIL)
    assert decoded(tokenizer, tmp_path / "out") == prose


@pytest.mark.parametrize("kept", [0, 0.5, 1])
def test_a_chunk_that_a_power_cut_damaged_is_encoded_again(
    tokenizer, corpus, prose, half_placed, tmp_path, kept
):
    chunk = next((tmp_path / "out").rglob("*.ids"))
    data = chunk.read_bytes()
    chunk.write_bytes((data[:-40] + bytes(20) + data[-20:])[: int(len(data) * kept)])
    write_shards(tokenizer, corpus, tmp_path / "out", **TAIL)
    assert decoded(tokenizer, tmp_path / "out") == prose and chunk in half_placed


def test_a_run_that_stops_while_moving_encodes_nothing_again(tokenizer, corpus, prose, half_placed, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Manifest, "save", lambda *_: signal.default_int_handler(0, None))
        write_shards(tokenizer, corpus, tmp_path / "out", **TAIL)
    write_shards(tokenizer, corpus, tmp_path / "out", **TAIL)
    assert decoded(tokenizer, tmp_path / "out") == prose and not half_placed


def blank_chunk(path, ends, last_ids):
    """Documents that end at `ends`, and whose ids, but for the last few, are a hole."""
    table = np.zeros(len(ends), chunks._ROW)
    table["end"] = ends
    with open(path, "wb") as file:
        file.write(
            np.array([(len(ends), ends[-1], False, False, True, True)], chunks._HEADER).tobytes()
            + table.tobytes()
        )
        file.seek(2 * (ends[-1] - len(last_ids)), os.SEEK_CUR)
        file.write(np.array(last_ids, "<u2").tobytes())


@pytest.mark.parametrize(
    ("layout", "name", "place"),
    [
        ("bin", "train.bin", 2**32 + 10),
        ("megatron", "train.bin", 2**32 + 10),
        ("llm.c", "train_000004.bin", 858_993_459),
    ],
)
def test_positions_and_totals_pass_two_to_the_thirty_second(
    tokenizer, holes, tmp_path, monkeypatch, layout, name, place
):
    monkeypatch.setattr(placing, "STEP_CHUNKS", 1)
    store, total = chunks.Chunks(tmp_path, DTYPES["uint16"], Marks("end", 2, EOS), False), 2**32 + 16
    blank_chunk(store.path(0, 0), [2**32 + 1, 2**32 + 10], [EOS])
    blank_chunk(store.path(0, 1), [3, 6], [7, 8, EOS, 9, 10, EOS])
    options = LAYOUTS[layout], None, Validation(4 / total, "tail", 0)
    make_plan(tokenizer, store, [2], *options)
    (tmp_path / "draft").mkdir()
    plan = ShardPlan.resumed(tmp_path, tmp_path / "draft", options)
    plan.place([max(plan.folder.glob("*.step"))] * 2)  # as a cluster may repeat a task

    manifest = Manifest(
        "uint16", 800, EOS, "0" * 64, 2**32 + 1, 5 * total, total, layout, "end", 2, {}, plan.shards()
    )
    manifest.save(plan.folder)
    assert Manifest.load(plan.folder) == manifest and sum(shard.tokens for shard in manifest.shards) == total
    assert all((plan.folder / file).stat().st_size == size for file, size in manifest.sizes().items())
    path, header = plan.folder / name, 1024 * (layout == "llm.c")
    assert np.fromfile(path, "<u2", offset=header + 2 * place - 2).tolist() == [0, 7, 8, EOS]
    assert ids_in(path.with_suffix(".ends"), "<i8") == [place - 9, place, place + 3]
    assert ids_in(plan.folder / "val.bin")[header // 2 :] == [9, 10, EOS]
    if layout == "megatron":  # the first document takes three sequences
        index = path.with_suffix(".idx").read_bytes()
        assert np.frombuffer(index, "<i4", 5, 34).tolist() == [2**31 - 1, 2**31 - 1, 3, 9, 3]
        assert np.frombuffer(index, "<i8", 5, 54)[-1] == 2 * place
    shutil.rmtree(tmp_path)  # files this long would alarm whatever ignores their holes
