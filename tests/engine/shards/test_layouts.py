"""Shards for llm.c and Megatron. Under the `programs` marker, their own readers read them."""

import ast
import glob
import math
import os
import struct
import subprocess
import threading
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest

from ion_engine import IonError
from ion_engine.shards import layouts
from ion_engine.shards.writing import write_shards
from tests.engine.shards.folders import BOS, EOS, decoded, ids_in

PRINT_BATCHES = """
#include "llmc/dataloader.h"
int main(int count, char **arguments) {
    DataLoader loader;
    dataloader_init(&loader, arguments[1], 1, 100, 0, 1, 0);
    printf("%zu", loader.num_tokens);
    for (int batch = 0; batch < atoi(arguments[2]); batch++) {
        dataloader_next_batch(&loader);
        for (int i = 0; i < 100; i++) printf(" %d", loader.inputs[i]);
    }
}
"""


@pytest.fixture
def rows(tokenizer, prose):
    return [[*tokenizer.encode(text), EOS] for text in prose]


def flat(rows):
    return [id for row in rows for id in row]


def index_of(dtype_code, lengths, width, documents):
    counts = struct.pack("<QBQQ", 1, dtype_code, len(lengths), len(documents))
    offsets = [width * start for start in accumulate([0, *lengths[:-1]])]
    arrays = (np.array(lengths, "<i4"), np.array(offsets, "<i8"), np.array(documents, "<i8"))
    return b"MMIDIDX\0\0" + counts + b"".join(array.tobytes() for array in arrays)


def test_llm_c_has_a_header_and_at_least_two_training_files(tokenizer, corpus, prose, rows, tmp_path):
    write_shards(tokenizer, corpus, tmp_path, layout="llm.c")
    ids = flat(rows)
    for number, half in enumerate([ids[: len(ids) // 2], ids[len(ids) // 2 :]]):
        data = (tmp_path / f"train_00000{number}.bin").read_bytes()
        assert struct.unpack("<256i", data[:1024]) == (20240520, 1, len(half), *[0] * 253)
        assert np.frombuffer(data[1024:], "<u2").tolist() == half
    assert decoded(tokenizer, tmp_path) == prose
    (tmp_path / "train_000001.bin").write_bytes(b"\0" + data[1:])
    with pytest.raises(IonError, match="damaged"):
        decoded(tokenizer, tmp_path)


@pytest.mark.parametrize("asked", [None, 2**31])
def test_llm_c_files_are_even_and_small_enough(tokenizer, corpus, prose, rows, tmp_path, monkeypatch, asked):
    most = len(flat(rows)) // 3 - 1  # which would leave a last file of a few ids
    monkeypatch.setitem(layouts.LAYOUTS, "llm.c", replace(layouts.LAYOUTS["llm.c"], max_size=most))
    sizes = [
        each.tokens
        for each in write_shards(tokenizer, corpus, tmp_path, layout="llm.c", shard_size=asked).shards
    ]
    assert len(sizes) == 4 and max(sizes) - min(sizes) <= 1
    assert decoded(tokenizer, tmp_path) == prose


def test_megatron_has_an_index_of_documents(tokenizer, corpus, prose, rows, tmp_path):
    write_shards(tokenizer, corpus, tmp_path, layout="megatron")
    assert ids_in(tmp_path / "train.bin") == flat(rows)
    assert (tmp_path / "train.idx").read_bytes() == index_of(8, [*map(len, rows)], 2, range(len(rows) + 1))
    assert decoded(tokenizer, tmp_path / "train.idx") == prose


def test_a_document_too_long_for_one_sequence_gets_several():
    most = 2**31 - 1
    index = b"".join(layouts.megatron_index("int32", np.array([5, most + 12]), most + 15))
    assert index == index_of(4, [5, most, 7, 3], 4, [0, 1, 3, 4])


@pytest.mark.programs
@pytest.mark.parametrize("size", [None, 1000])
def test_megatron_reads_its_shards(tokenizer, corpus, rows, tmp_path, size):
    megatron = pytest.importorskip("megatron.core.datasets.indexed_dataset", reason="needs megatron-core")
    manifest = write_shards(tokenizer, corpus, tmp_path, layout="megatron", validation=0.1, shard_size=size)
    found = []
    for shard in manifest.shards:
        dataset = megatron.IndexedDataset(str(tmp_path / shard.file.removesuffix(".bin")))
        found += [dataset[index].tolist() for index in range(len(dataset))]
        builder = megatron.IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), np.uint16)
        for row in found[-len(dataset) :]:
            builder.add_document(np.array(row), [len(row)])
        builder.finalize(str(tmp_path / "theirs.idx"))
        assert (tmp_path / "theirs.idx").read_bytes() == (tmp_path / shard.index).read_bytes()
    assert flat(found) == flat(rows) and (size or found == rows)


@pytest.mark.programs
@pytest.mark.skipif(
    "LLM_C" not in os.environ, reason="needs a C compiler, and llm.c's source folder in $LLM_C"
)
def test_llm_c_reads_its_shards(tokenizer, corpus, rows, tmp_path):
    write_shards(tokenizer, corpus, tmp_path, layout="llm.c", shard_size=len(flat(rows)) - 5)
    size = len(flat(rows)) // 2
    (tmp_path / "main.c").write_text(PRINT_BATCHES)
    subprocess.run(["cc", "-O3", "-I", os.environ["LLM_C"], "main.c", "-lm"], cwd=tmp_path, check=True)
    batches = (size - 1) // 100
    printed = subprocess.check_output(["./a.out", "train_*.bin", str(batches + 1)], cwd=tmp_path)
    ids = flat(rows)
    assert [*map(int, printed.split())] == [len(ids), *ids[: batches * 100], *ids[size : size + 100]]


@pytest.mark.programs
@pytest.mark.skipif("MODDED_NANOGPT" not in os.environ, reason="needs its source folder in $MODDED_NANOGPT")
def test_modded_nanogpt_reads_every_document(tokenizer, corpus, rows, tmp_path):
    """Its script trains when it is imported, so only the loader's definitions are run, and on the CPU."""
    torch = pytest.importorskip("torch")
    source = Path(os.environ["MODDED_NANOGPT"], "train_gpt.py").read_text("utf-8")
    source = source.replace("pin_memory=True", "pin_memory=False").replace('device="cuda"', 'device="cpu"')
    wanted = {"_load_data_shard", "Shard", "distributed_data_generator", "next_multiple_of_n"}
    definitions = [node for node in ast.parse(source).body if getattr(node, "name", None) in wanted]
    names = {"torch": torch, "Tensor": torch.Tensor, "dist": torch.distributed, "Path": Path, "glob": glob}
    names |= {"threading": threading, "math": math, "get_bigram_hash": torch.clone}
    exec(compile(ast.Module(definitions, []), "train_gpt.py", "exec"), names)

    options = {"layout": "llm.c", "document_marks": "start", "validation": 0.1}
    manifest = write_shards(tokenizer, corpus, tmp_path, **options)
    names |= {"BOS_ID": manifest.bos_id, "TRAIN_MAX_NUM_DOCS": {}}
    documents = [[BOS, *row[:-1]] for row in rows]
    size = len(flat(documents[:15]))
    train = names["distributed_data_generator"](str(tmp_path / "train_*.bin"), size, 10**6)
    assert next(train)[0].tolist() == flat(documents[:15])
    assert next(train)[0][0] == BOS  # from the second file
    val = names["distributed_data_generator"](str(tmp_path / "val*.bin"), 500, -1, align_to_bos=False)
    assert next(val)[0].tolist() == flat(documents[-manifest.splits["val"].documents :])[:500]
