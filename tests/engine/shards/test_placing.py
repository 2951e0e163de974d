"""From the spool to the shards: in order or shuffled, and in little room."""

import os
import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ion_engine import Cancelled, Corpus
from ion_engine.corpus import batches, pieces
from ion_engine.runtime.events import Job
from ion_engine.shards import cutting, placing
from ion_engine.shards.dividing import Validation
from ion_engine.shards.layouts import DTYPES, Marks
from ion_engine.shards.manifest import Manifest
from ion_engine.shards.placing import Placer
from ion_engine.shards.planning import make_plan
from ion_engine.shards.spool import ROW, Spool, Summary
from ion_engine.shards.writing import write_shards
from tests.engine.shards.folders import EOS, contents, corpus_of, decoded, ids_in
from tests.engine.support.byte_tokens import cut_from, dense_texts
from tests.engine.support.conversations import chatting, turns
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
        patch.setattr(batches, "BATCH_BYTES", length)
        patch.setattr(cutting, "_PIECE_BYTES", length)
        patch.setattr(os, "fsync", int)
        write_shards(tokenizer, corpus, folder / "out")
    assert ids_in(folder / "out/train.bin") == [id for text in texts for id in [*tokenizer.encode(text), EOS]]


def test_the_folder_never_holds_the_ids_twice(tokenizer, holes, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 200_000)
    monkeypatch.setattr(placing, "TASK_IDS", 100_000)
    monkeypatch.setattr("ion_engine.corpus.parts.PART_BYTES", 400_000)
    corpus, fill, sizes = corpus_of(tmp_path / "a.jsonl", make_prose() * 120), Placer.fill, []

    def measure_and_fill(*arguments):
        sizes.append(disk_usage(tmp_path / "out"))
        return fill(*arguments)

    monkeypatch.setattr(Placer, "fill", measure_and_fill)
    write_shards(tokenizer, corpus, tmp_path / "out", threads=1, shard_size=10**6)
    assert max(sizes) < 1.5 * disk_usage(tmp_path / "out")


@pytest.mark.parametrize("has_masks", [False, True])
def test_ids_that_go_to_one_file_in_order_are_written_once(prose, tmp_path, monkeypatch, has_masks):
    records = [*prose, *[{"messages": turns("Hi", "Yes")}] * has_masks, *prose]
    corpus, written, write = corpus_of(tmp_path / "a.jsonl", records), set(), Placer._write
    write_shards(chatting(), corpus, tmp_path / "copied", shard_size=10**9)
    monkeypatch.setattr(
        Placer, "_write", lambda self, name, *rest: written.add(name) or write(self, name, *rest)
    )
    manifest = write_shards(chatting(), corpus, tmp_path / "out", threads=4)
    assert len(corpus.parts()) > 4 and written == ({"train.mask"} if has_masks else set())
    for name in manifest.files:
        assert (tmp_path / "out" / name).read_bytes() == (
            tmp_path / "copied" / name.replace(".", "_000000.")
        ).read_bytes()


@pytest.mark.parametrize("change", [{}, {"validation": 0.2}, {"layout": "llm.c"}, {"shard_size": 10**30}])
def test_a_run_that_stops_while_placing_can_be_run_again(tokenizer, corpus, tmp_path, change):
    fill = Placer.fill

    def fill_or_stop(placer, shard, position, offset):
        if offset > placing.TASK_IDS:
            raise Cancelled
        return fill(placer, shard, position, offset)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(Placer, "fill", fill_or_stop)
        write_shards(tokenizer, corpus, tmp_path / "out", **TAIL)
    for name in ("out", "fresh"):
        write_shards(tokenizer, corpus, tmp_path / name, **TAIL | change)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


def documents_in(folder, manifest, split):
    """Each one's ids and mask."""
    ids, mask, ends = [], [], []
    for shard in manifest.shards:
        if shard.split == split:
            ends += [len(ids) + end for end in ids_in(folder / shard.ends, np.int64)]
            ids += ids_in(folder / shard.file)
            mask += ids_in(folder / shard.mask, np.uint8)
    return [(ids[start:end], mask[start:end]) for start, end in zip([0, *ends], [*ends, None], strict=True)]


@pytest.mark.parametrize("by", ["passage", "document", "tail"])
def test_a_shuffle_moves_whole_documents_with_their_masks_inside_each_split(prose, tmp_path, by):
    tokenizer, options = chatting(), {"validation": 0.2, "validation_by": by, "shard_size": 7000}
    records = [each for n, text in enumerate(prose) for each in (text, {"messages": turns(f"Hi {n}", "Yes")})]
    corpus_of(tmp_path / "a.jsonl", records)
    (tmp_path / "b.txt").write_text("".join(prose))  # one document, in several parts
    corpus = Corpus([tmp_path / "a.jsonl", tmp_path / "b.txt"])
    runs = {"plain": {}, "one": {"threads": 1}, "three": {"threads": 3}, "other": {"seed": -1}}
    [plain, *others] = (
        write_shards(tokenizer, corpus, tmp_path / name, shuffle=bool(more), **options, **more)
        for name, more in runs.items()
    )
    assert others == [plain] * 3
    assert contents(tmp_path / "one") == contents(tmp_path / "three") != contents(tmp_path / "other")
    for split in ("val", "train"):
        before, after = (documents_in(tmp_path / name, plain, split) for name in ("plain", "one"))
        assert sorted(before) == sorted(after)
    assert before != after


def test_a_shuffle_spreads_documents_over_all_shards(tokenizer, tmp_path):
    write_shards(
        tokenizer, corpus_of(tmp_path / "a.jsonl", map(str, range(4000))), tmp_path / "out", shuffle=True
    )
    order = np.array(decoded(tokenizer, tmp_path / "out"), int)
    counts, *_ = np.histogram2d(order, np.arange(4000), 4)
    assert 200 < counts.min() <= counts.max() < 300 and abs(np.mean(np.diff(order) > 0) - 0.5) < 0.05


def test_shuffling_one_document_is_told(tokenizer, tmp_path):
    corpus, events = corpus_of(tmp_path / "a.jsonl", ["one"]), []
    write_shards(tokenizer, corpus, tmp_path / "out", shuffle=True, job=Job(events.append))
    assert "nothing was shuffled" in events[-1].message


def blank_part(spool, number, lengths, last_ids):
    """Documents of these lengths, whose ids, but for the last few, are a hole."""
    rows = np.zeros(len(lengths), ROW)
    rows["length"] = lengths
    rows.tofile(spool.path(number, "rows"))
    with open(spool.path(number, "ids"), "wb") as file:
        file.seek(2 * (sum(lengths) - len(last_ids)))
        file.write(np.array(last_ids, "<u2").tobytes())
    return Summary(sum(lengths), file=number, has_inner_marks=True)


@pytest.mark.parametrize(
    ("layout", "name", "place"),
    [
        ("bin", "train.bin", 2**32 + 10),
        ("megatron", "train.bin", 2**32 + 10),
        ("llm.c", "train_000004.bin", 858_993_459),
    ],
)
def test_positions_and_totals_pass_two_to_the_thirty_second(tokenizer, holes, tmp_path, layout, name, place):
    spool, total = Spool(tmp_path, DTYPES["uint16"], Marks("end", 2, EOS), False), 2**32 + 16
    summaries = [
        blank_part(spool, 0, [2**32 + 1, 9], [EOS]),
        blank_part(spool, 1, [3, 3], [7, 8, EOS, 9, 10, EOS]),
    ]
    tail = Validation(4 / total, "tail", 0)
    manifest, placer = make_plan(tokenizer, "0" * 64, spool, summaries, layout, None, tail, None)
    *_, train, val = manifest.shards
    for _ in range(2):  # as a cluster may repeat a task
        placer.fill(train, total - 3 - train.tokens, place - 2)
        placer.fill(val, total - 3, 0)

    manifest.save(folder := placer.folder)
    assert Manifest.load(folder) == manifest and sum(shard.tokens for shard in manifest.shards) == total
    path, header = folder / name, 1024 * (layout == "llm.c")
    assert np.fromfile(path, "<u2", offset=header + 2 * place - 4).tolist() == [0, EOS, 7, 8, EOS]
    assert ids_in(path.with_suffix(".ends"), "<i8") == [place - 9, place, place + 3]
    assert ids_in(folder / "val.bin")[header // 2 :] == [9, 10, EOS]
    if layout == "megatron":  # the first document takes three sequences
        index = path.with_suffix(".idx").read_bytes()
        assert np.frombuffer(index, "<i4", 5, 34).tolist() == [2**31 - 1, 2**31 - 1, 3, 9, 3]
        assert np.frombuffer(index, "<i8", 5, 54)[-1] == 2 * place
    shutil.rmtree(tmp_path)  # files this long would alarm whatever ignores their holes
