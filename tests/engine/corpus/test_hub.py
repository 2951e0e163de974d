"""The real `datasets` client against a loopback server.

The client reads its endpoint as it is imported, so it runs in a process of its own.
"""

import multiprocessing
import socket
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

import pytest

from ion_engine import IonError
from ion_engine.corpus.names import HubName, hub_name
from ion_engine.corpus.parts import Options
from tests.engine.corpus import hub_client
from tests.engine.corpus.hub_server import CHAT, Hub


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """The server's address, and the client's home."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}", str(tmp_path_factory.mktemp("hub"))
    server.shutdown()
    server.server_close()


@contextmanager
def started(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), hub_client.start, arguments) as pool:
        yield lambda function, *values, **options: pool.submit(function, *values, **options).result()


@pytest.fixture(scope="module")
def client(hub):
    with started(*hub) as call:
        settings = call(hub_client.settings)
        yield call
        assert call(hub_client.settings) == settings, "reading changed a setting that other code shares"


def numbered(*labels):
    return [f"{label} {index}" for label in labels for index in range(3)]


@pytest.mark.parametrize("source", ["wikitext", "https://huggingface.co/datasets/wikitext"])
def test_wikitext_gets_a_default_configuration_which_is_announced(client, source):
    texts, notices = client(hub_client.read, source)
    assert texts == numbered("wikitext-2-raw-v1 train")
    assert "hf_config='wikitext-2-raw-v1'" in notices[0]


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        ("org/plain", {}, numbered("first", "second")),
        ("org/plain", {"max_samples": 4}, numbered("first", "second")[:4]),
        ("org/many", {"hf_config": "large", "hf_split": "test"}, numbered("large test")),
        ("https://huggingface.co/datasets/org/many/viewer/small/test?row=1", {}, numbered("small test")),
        ("org/stories", {"hf_text_field": "body"}, numbered("story")),
        ("org/parquet", {}, numbered("first", "second")),
        ("org/table", {}, numbered("cell")),
        ("org/sparse", {}, numbered("some")),
        ("org/plain@v1", {}, numbered("old")),
        ("https://huggingface.co/datasets/org/plain/tree/v1", {}, numbered("old")),
        ("https://huggingface.co/datasets/org/folders/tree/main/en", {}, numbered("en")),
        ("https://huggingface.co/datasets/org/many/tree/main/large", {}, numbered("large train")),
        ("https://huggingface.co/datasets/org/folders/blob/main/de/a%5B1%5D.jsonl", {}, numbered("de")),
        ("org/plain", {"hf_split": "train[:4]"}, numbered("first", "second")[:4]),
        ("org/parquet", {"hf_split": "train[50%:-1]"}, numbered("second")[:2]),
        (
            "org/many",
            {"hf_config": "small", "hf_split": "test[-1:]+train"},
            ["small test 2", *numbered("small train")],
        ),
    ],
)
def test_a_data_set_streams(client, source, options, expected):
    assert client(hub_client.read, source, **options)[0] == expected


@pytest.mark.parametrize("source", ["org/chat-parquet", "org/chat-json"])
def test_conversations_are_recognised(client, source):
    assert client(hub_client.read, source)[0][0].messages == CHAT


def test_only_the_column_that_is_read_is_fetched(client):
    Hub.sent.clear()
    client(hub_client.read, "org/parquet")
    assert 0 < Hub.sent["org/parquet"] < 500_000  # less than one of its six pictures


def test_a_process_that_stops_inside_a_parquet_file_ends_well(hub):
    program = f"from {hub_client.__name__} import *; start(*{hub}); "
    program += "rows = iter(Corpus('org/parquet')); print(next(rows))"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stdout) == (0, "first 0\n") and "Traceback" not in ended.stderr


def test_a_busy_hub_is_given_the_time_that_it_asks_for(client):
    texts, pauses = client(hub_client.pauses_in, "org/busy")
    assert texts == numbered("busy") and pauses == pytest.approx([40, 70], abs=1)


def test_a_slow_hub_is_called_slow(client):
    with pytest.raises(IonError, match="too slow to reply"):
        client(hub_client.read_impatiently, "org/slow")


def test_offline_mode_reads_the_cache(client, hub):
    client(hub_client.fill_cache)
    Hub.asked.clear()
    with started(*hub, True) as offline:
        assert offline(hub_client.read, "org/many", hf_split="test")[0] == numbered("small test")
        assert offline(hub_client.read, "org/parquet")[0] == numbered("first", "second")
        for source, options in [("org/plain", {}), ("org/many@v1", {}), ("org/many", {"hf_config": "large"})]:
            with pytest.raises(IonError, match=r"Offline mode is on.*not in the cache"):
                offline(hub_client.read, source, **options)
        with pytest.raises(IonError, match=r"only some files of org/folders: en/a\.jsonl\.gz\. To") as caught:
            offline(hub_client.read, "org/folders")
        assert offline(hub_client.read, str(caught.value).rpartition(": ")[2])[0] == numbered("en")
    assert not Hub.asked


def test_each_file_of_a_data_set_is_a_part(client):
    assert client(hub_client.read_parts, "org/plain") == [numbered("first"), numbered("second")]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("org/many", {}, "needs a configuration. Choose with hf_config: small, large"),
        ("org/many", {"hf_config": "huge"}, "no configuration 'huge'.*small, large"),
        ("org/many", {"hf_config": "small", "hf_split": "dev"}, "no split 'dev'.*train, test"),
        ("org/stories", {}, "only 'id', 'body'. Choose with hf_text_field"),
        ("org/plain", {"hf_text_field": "id"}, "holds a value of type int"),
        ("org/gated", {}, "gated: accept its terms.*hf auth login"),
        ("org/absent", {}, "no file, directory or data set org/absent. Check the spelling"),
        ("org/flaky", {}, "Reading the data set org/flaky failed"),
        ("org/parquet", {"text_field": "body"}, "only 'text', 'picture'. Choose with hf_text_field"),
        ("org/plain@v9", {}, "org/plain has no such revision"),
        ("org/login", {}, r"refuses your login.*\(401\).*hf auth login"),
        ("org/limited", {}, r"limiting your requests.*\(429\). Try again in 3,600 s"),
        ("org/down", {}, r"a fault of its own \(503\)"),
    ],
)
def test_failures_say_what_to_do_in_one_line(client, source, options, message):
    with pytest.raises(IonError, match=message) as caught:
        client(hub_client.read, source, **options)
    assert "\n" not in str(caught.value)


def test_an_unreachable_hub_says_what_to_do(client):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(IonError, match=r"cannot be reached.*Check the connection"):
            client(hub_client.read_from, f"http://127.0.0.1:{closed.getsockname()[1]}", "org/plain")


def test_saved_folders_are_read(client, tmp_path):
    folder = str(tmp_path / "saved")
    client(hub_client.save, folder, train=["a", "", "b"], test=["c"])
    assert client(hub_client.read, folder)[0] == client(hub_client.read, f"{folder}/train")[0] == ["a", "b"]
    assert client(hub_client.read_parts, folder, hf_split="test") == [["c"]]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("https://huggingface.co/datasets/HuggingFaceFW/fineweb/", HubName("HuggingFaceFW/fineweb")),
        ("hf.co/datasets/org/name-2.5/tree/v1", HubName("org/name-2.5", "v1")),
        ("hf://datasets/org/name", HubName("org/name")),
        ("org/name@refs/pr/1", HubName("org/name", "refs/pr/1")),
        (
            "hf.co/datasets/a/b/tree/refs%2Fconvert%2Fparquet/c/d/",
            HubName("a/b", "refs/convert/parquet", path="c/d"),
        ),
        (
            "https://huggingface.co/datasets/wikitext/viewer/a/b",
            HubName("Salesforce/wikitext", None, "a", "b"),
        ),
    ],
)
def test_addresses(source, name):
    assert hub_name(source, Options()) == name


@pytest.mark.parametrize(
    "address", ["https://example.org/datasets/a/b", "https://huggingface.co/datasets/a/b/discussions/1"]
)
def test_other_addresses_are_refused(address):
    with pytest.raises(IonError, match="is not a data set's page"):
        hub_name(address, Options())
