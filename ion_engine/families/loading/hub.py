"""Downloading a model's tokenizer files from the Hugging Face Hub."""

import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import (
    constants,
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.utils import tqdm

from ion_engine.corpus.hub_failures import explained, is_absent_file, with_retries
from ion_engine.families.vocabulary_files import ADDED_FILE, MERGES_FILE, VOCAB_FILE
from ion_engine.interface.pretrained import CONFIG_FILE, ION_FILE, ROLES_FILE, TEMPLATE_FILE, TOKENIZER_FILE
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.executors import results


class _NoBar(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": True})


# Before 1.1 the client can hide its bars only for the whole process, which is not ours to decide.
_QUIET: dict[str, Any] = (
    {"tqdm_class": _NoBar} if "tqdm_class" in inspect.signature(hf_hub_download).parameters else {}
)


def cached(name: str) -> Path | None:
    """The folder that `download` last gave for `name`."""
    with suppress(errors.HFValidationError):
        for file in (TOKENIZER_FILE, VOCAB_FILE):
            if isinstance(found := try_to_load_from_cache(name, file), str):
                return Path(found).parent
    return None


def download(name: str, job: Job) -> Path:
    """The folder, in the Hub client's cache, with the tokenizer files of the model `name`."""
    outcome: Future[Path] = Future()

    def fetch() -> None:
        try:
            outcome.set_result(_download(name))
        except Exception as error:
            outcome.set_exception(error)

    # A daemon, so that a stalled connection holds up neither a cancellation nor the exit.
    threading.Thread(target=fetch, daemon=True).start()
    return results([outcome], job.check)[0]


def _download(name: str) -> Path:
    fetch = partial(_if_present, hf_hub_download, name, **_QUIET)
    with explained(name, f"{name} is not a file, and the Hub did not supply it", "model"):
        # This request fails at once, where a download would retry for minutes and then hide the cause.
        address, timeout = hf_hub_url(name, TOKENIZER_FILE), constants.HF_HUB_DOWNLOAD_TIMEOUT
        ask = partial(_if_present, get_hf_file_metadata, address, timeout=timeout)
        if folder := cached(name):
            try:
                ask()
            except Exception:
                return folder
        else:
            with_retries(ask)
        found = fetch(TOKENIZER_FILE) or (fetch(MERGES_FILE) and fetch(VOCAB_FILE))
        if not found:
            raise IonError(f"The Hub has no tokenizer.json, nor vocab.json and merges.txt, for {name}.")
        companion = ADDED_FILE if found.endswith(VOCAB_FILE) else ION_FILE
        for file in (CONFIG_FILE, ROLES_FILE, TEMPLATE_FILE, companion):
            fetch(file)
    return Path(found).parent


def _if_present(request: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """The reply, or `None` if the model lacks the file."""
    try:
        return request(*arguments, **options)
    except Exception as error:
        if not is_absent_file(error):
            raise
