import pytest

from ion_engine.corpus import batches, parts, pieces
from ion_engine.shards import cutting, encoding, placing
from tests.engine.shards.folders import corpus_of


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 12_000)
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 1000)
    monkeypatch.setattr(batches, "BATCH_BYTES", 4000)
    monkeypatch.setattr(cutting, "_PIECE_BYTES", 1000)
    monkeypatch.setattr(placing, "TASK_IDS", 3000)
    monkeypatch.setattr(encoding, "WARM_UP", 300)
    monkeypatch.setattr(cutting, "_LEAST_WINDOW", 20)


@pytest.fixture
def corpus(prose, tmp_path):
    return corpus_of(tmp_path / "corpus.jsonl", prose)
