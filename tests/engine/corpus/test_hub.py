"""The real `datasets` client against a loopback server.

The client reads its endpoint as it is imported, so it runs in a process of its own.
"""

import multiprocessing
import socket
import threading
from concurrent.futures import ProcessPoolExecutor
from http.server import ThreadingHTTPServer

import pytest

from ion_engine import IonError
from ion_engine.corpus.names import HubName, hub_name
from ion_engine.corpus.parts import Options
from tests.engine.corpus import hub_client
from tests.engine.corpus.hub_server import Hub


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    arguments = (f"http://127.0.0.1:{server.server_port}", str(tmp_path_factory.mktemp("hub")))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), hub_client.start, arguments) as pool:
        yield lambda function, *values, **options: pool.submit(function, *values, **options).result()
    server.shutdown()
    server.server_close()


def numbered(*labels):
    return [f"{label} {index}" for label in labels for index in range(3)]


@pytest.mark.parametrize("source", ["wikitext", "https://huggingface.co/datasets/wikitext"])
def test_wikitext_gets_a_default_configuration_which_is_announced(client, source):
    texts, notices = client(hub_client.read, source)
    assert texts == numbered("wikitext-2-raw-v1 train")
    assert "--hf-config wikitext-2-raw-v1" in notices[0]


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        ("org/plain", {}, numbered("first", "second")),
        ("org/plain", {"max_samples": 4}, numbered("first", "second")[:4]),
        ("org/many", {"hf_config": "large", "hf_split": "test"}, numbered("large test")),
        ("https://huggingface.co/datasets/org/many/viewer/small/test?row=1", {}, numbered("small test")),
        ("org/stories", {"hf_text_field": "body"}, numbered("story")),
    ],
)
def test_a_data_set_streams(client, source, options, expected):
    assert client(hub_client.read, source, **options)[0] == expected


def test_each_file_of_a_data_set_is_a_part(client):
    assert client(hub_client.read_parts, "org/plain") == [numbered("first"), numbered("second")]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("org/many", {}, "needs a configuration. Choose with --hf-config: small, large"),
        ("org/many", {"hf_config": "huge"}, "no configuration 'huge'.*small, large"),
        ("org/many", {"hf_config": "small", "hf_split": "dev"}, "no split 'dev'.*train, test"),
        ("org/stories", {}, "only 'id', 'body'. Choose with --hf-text-field"),
        ("org/plain", {"hf_text_field": "id"}, "holds a value of type int"),
        ("org/gated", {}, "gated: accept its terms.*hf auth login"),
        ("org/absent", {}, "no file, directory or data set org/absent. Check the spelling"),
        ("org/flaky", {}, "Reading the data set org/flaky failed"),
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
        (
            "https://huggingface.co/datasets/wikitext/viewer/a/b",
            HubName("Salesforce/wikitext", None, "a", "b"),
        ),
    ],
)
def test_addresses(source, name):
    assert hub_name(source, Options()) == name


@pytest.mark.parametrize(
    "address", ["https://example.org/datasets/a/b", "https://huggingface.co/datasets/a/b/blob/main/x.csv"]
)
def test_other_addresses_are_refused(address):
    with pytest.raises(IonError, match="is not a data set's page"):
        hub_name(address, Options())
