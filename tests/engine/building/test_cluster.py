"""A real scheduler and two worker processes on 127.0.0.1."""

import json
import logging
import socket
import sys
from functools import partial

import pytest

from ion_engine import Corpus, IonError, build
from ion_engine.building.cluster import build_on_cluster
from ion_engine.building.settings import Settings
from ion_engine.corpus import parts
from ion_engine.runtime import dask_client, executors
from ion_engine.runtime.events import Counted, Job, SelectionProgress
from ion_engine.shards.writing import write_shards
from tests.engine.shards.folders import contents
from tests.engine.support.conversations import chatting, turns
from tests.engine.support.fatal_part import FatalPart

distributed = pytest.importorskip("distributed", reason="needs the `cluster` extra")


@pytest.fixture(scope="module")
def address():
    # A worker that is killed comes back, so every test starts with two.
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    ) as workers:
        yield workers.scheduler_address


@pytest.fixture
def corpus(prose, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 8000)
    (tmp_path / "a.txt").write_text("".join(prose[:20]))
    (tmp_path / "b.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in prose[20:]))
    return Corpus([tmp_path / "a.txt", tmp_path / "b.jsonl"])


@pytest.fixture
def fatal_corpus(corpus, tmp_path):
    """The corpus, but the first worker to read its fourth part is killed, and the client may read none."""
    cut = corpus.parts()
    assert len(cut) > 6
    fatal = Corpus(corpus.sources)
    fatal.parts = partial(list, FatalPart.wrap(cut, 3, tmp_path / "killed"))
    yield fatal
    assert (tmp_path / "killed").exists()


def test_a_build_survives_a_killed_worker_and_is_identical(address, corpus, fatal_corpus):
    here, there = [], []
    expected = build(corpus, max_vocab=600, progress=here.append)
    built = build_on_cluster(fatal_corpus, Settings(max_vocab=600), address, Job(there.append))
    assert built.to_bytes() == expected.to_bytes()
    for kind in (Counted, SelectionProgress):
        found = [[event for event in events if isinstance(event, kind)] for events in (here, there)]
        assert found[0] == found[1] != []


def test_shards_survive_a_killed_worker_and_are_identical(address, tokenizer, corpus, fatal_corpus, tmp_path):
    write_shards(tokenizer, corpus, tmp_path / "here", validation=0.1, shard_size=4000)
    write_shards(
        tokenizer, fatal_corpus, tmp_path / "there", validation=0.1, shard_size=4000, cluster=address
    )
    here, there = contents(tmp_path / "here"), contents(tmp_path / "there")
    assert here == there and len(here) > 3


def test_a_cluster_keeps_the_roles_the_template_and_the_options(address, corpus, tmp_path):
    tokenizer = chatting()
    tokenizer.eos_token = "<|im_end|>"
    with open(tmp_path / "b.jsonl", "a") as file:
        file.write(json.dumps({"messages": turns("Hi", "Hello")}) + '\n{"text": "a<pad>"}\n')
    options = {"layout": "megatron", "allow_special": True, "validation": 0.3, "validation_by": "document"}
    for name, cluster in (("here", None), ("there", address)):
        write_shards(tokenizer, corpus, tmp_path / name, cluster=cluster, **options)
    assert contents(tmp_path / "here") == contents(tmp_path / "there")
    assert {"val.idx", "train.mask"} < set(contents(tmp_path / "there"))


def test_a_workers_error_reaches_the_user(address, corpus, tmp_path):
    with open(tmp_path / "b.jsonl", "a") as file:
        file.write("{oops\n")
    with pytest.raises(IonError, match=r"b\.jsonl, line 21: this is not valid JSON"):
        build_on_cluster(corpus, Settings(), address, Job())


@pytest.mark.parametrize("listening", [False, True])
def test_an_unreachable_scheduler_is_one_line(monkeypatch, listening):
    monkeypatch.setattr(dask_client, "CONNECT_SECONDS", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        with (
            pytest.raises(IonError, match="Cannot reach a Dask scheduler"),
            executors.executor(f"tcp://127.0.0.1:{port.getsockname()[1]}"),
        ):
            pass


@pytest.mark.parametrize("address", ["", "Local", "127.0.0.1", "http://127.0.0.1:8787"])
def test_a_malformed_address_is_refused_at_once(address):
    with pytest.raises(IonError, match="an address such as"), executors.executor(address):
        pass


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(IonError, match=r"pip install.*\[cluster\]"), executors.executor("local"):
        pass
