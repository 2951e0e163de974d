"""Downloading a model's tokenizer files from the Hugging Face Hub."""

import inspect
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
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

from ion_engine.corpus.hub_failures import explained, with_retries
from ion_engine.families.vocabulary_files import ADDED_FILE, MERGES_FILE, VOCAB_FILE
from ion_engine.interface.pretrained import CONFIG_FILE, ION_FILE, ROLES_FILE, TEMPLATE_FILE, TOKENIZER_FILE
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job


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
    while not wait([outcome], timeout=0.05).done:
        job.check()
    return outcome.result()


def _download(name: str) -> Path:
    def fetch(file: str) -> Path | None:
        with _if_present():
            return Path(hf_hub_download(name, file, **_QUIET))
        return None

    with explained(name, f"{name} is not a file, and the Hub did not supply it"):
        try:
            _greet(name)
        except Exception:
            if folder := cached(name):
                return folder
            raise
        found = fetch(TOKENIZER_FILE) or (fetch(MERGES_FILE) and fetch(VOCAB_FILE))
        if not found:
            raise IonError(f"The Hub has no tokenizer.json, nor vocab.json and merges.txt, for {name}.")
        for file in (
            CONFIG_FILE,
            ROLES_FILE,
            TEMPLATE_FILE,
            ADDED_FILE if found.name == VOCAB_FILE else ION_FILE,
        ):
            fetch(file)
    return found.parent


@contextmanager
def _if_present() -> Iterator[None]:
    """Pass over a file that the model lacks. Mirrors say so with a bare 404, which the client wraps."""
    try:
        yield
    except (errors.RepositoryNotFoundError, errors.GatedRepoError):
        raise
    except Exception as error:
        responses = (getattr(each, "response", None) for each in (error, error.__cause__))
        if not any(getattr(response, "status_code", None) == 404 for response in responses):
            raise


def _greet(name: str) -> None:
    """One request that fails at once, where a download would retry for minutes and then hide the cause."""

    def ask() -> None:
        with _if_present():
            get_hf_file_metadata(hf_hub_url(name, TOKENIZER_FILE), timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)

    try:
        ask() if cached(name) else with_retries(ask)
    except errors.GatedRepoError as error:
        raise IonError(f"{name} is gated: accept its terms on the Hub, then run `hf auth login`.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise IonError(
            f"{name} is neither a file nor a model on the Hugging Face Hub. "
            "For a private model, run `hf auth login`."
        ) from error
