"""What test_hub.py runs in the client's process."""

import logging
import os
import pickle
import time
from unittest import mock

from ion_engine import Corpus
from tests.engine.corpus.hub_server import COMMIT


def start(endpoint, home, offline=False):
    for name in ("HF_DATASETS_OFFLINE", "HF_TOKEN"):
        os.environ.pop(name, None)
    os.environ.update(
        HF_ENDPOINT=endpoint,
        HF_HOME=home,
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_UPDATE_DOWNLOAD_COUNTS="0",
        HF_HUB_OFFLINE=str(int(offline)),
        no_proxy="127.0.0.1",
    )
    mock.patch("time.sleep").start()  # the pauses between retries


def read(source, **options):
    notices = []
    texts = list(Corpus(source, progress=notices.append, **options))
    return texts, [notice.message for notice in notices]


def read_from(endpoint, source):
    with mock.patch("huggingface_hub.constants.ENDPOINT", endpoint):
        return read(source)


def read_impatiently(source):
    with (
        mock.patch("ion_engine.corpus.hub.TIMEOUT_SECONDS", 0.1),
        mock.patch("huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT", 0),
    ):
        return read(source)


def pauses_in(source):
    time.sleep.reset_mock()
    return read(source)[0], [call.args[0] for call in time.sleep.call_args_list]


def settings():
    import datasets
    import huggingface_hub

    modules = (datasets.config, huggingface_hub.constants)
    values = [
        {name: repr(value) for name, value in vars(module).items() if name.isupper()} for module in modules
    ]
    levels = [logging.getLogger(name).level for name in ("datasets", "huggingface_hub")]
    return values, levels, datasets.are_progress_bars_disabled()


def fill_cache():
    from datasets import load_dataset
    from huggingface_hub import snapshot_download

    load_dataset("org/many", "small", revision=COMMIT)  # with no revision it would ask a second host
    snapshot_download("org/parquet", repo_type="dataset")
    snapshot_download("org/folders", repo_type="dataset", allow_patterns="en/*")


def read_parts(source, **options):
    return [list(pickle.loads(pickle.dumps(part))) for part in Corpus(source, **options).parts()]


def save(folder, **splits):
    from datasets import Dataset, DatasetDict

    DatasetDict({name: Dataset.from_dict({"text": texts}) for name, texts in splits.items()}).save_to_disk(
        folder
    )
