"""What test_hub.py runs in the client's process."""

import os
import pickle
from unittest import mock

from ion_engine import Corpus


def start(endpoint, home):
    for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_TOKEN"):
        os.environ.pop(name, None)
    os.environ.update(
        HF_ENDPOINT=endpoint,
        HF_HOME=home,
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_UPDATE_DOWNLOAD_COUNTS="0",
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


def read_parts(source, **options):
    return [list(pickle.loads(pickle.dumps(part))) for part in Corpus(source, **options).parts()]


def save(folder, **splits):
    from datasets import Dataset, DatasetDict

    DatasetDict({name: Dataset.from_dict({"text": texts}) for name, texts in splits.items()}).save_to_disk(
        folder
    )
