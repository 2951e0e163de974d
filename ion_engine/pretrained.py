"""Folders in the Hugging Face layout: tokenizer.json, and tokenizer_config.json for the preferences."""

from __future__ import annotations

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from ion_engine.errors import IonError
from ion_engine.files import StrPath, explained
from ion_engine.roles import ROLES

if TYPE_CHECKING:
    from ion_engine.base import BaseTokenizer

TOKENIZER_FILE = "tokenizer.json"
CONFIG_FILE = "tokenizer_config.json"
ION_FILE = "ion.json"
PREFERENCES = (*ROLES, "padding_side", "truncation_side", "model_max_length")

# `transformers` writes a huge `model_max_length` to say that there is none.
_NO_LIMIT = 10**18


def save(tokenizer: BaseTokenizer, directory: StrPath) -> None:
    with atomic_folder(directory) as draft:
        tokenizer.save(draft / TOKENIZER_FILE)
        write_config(draft, config_of(tokenizer))


def config_of(tokenizer: BaseTokenizer) -> dict[str, Any]:
    """A tokenizer_config.json with which `transformers` treats text as `tokenizer` does."""
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": False,
        "split_special_tokens": True,
        "model_input_names": list(tokenizer.model_input_names),
    }
    chosen = {name: getattr(tokenizer, name) for name in PREFERENCES}
    return config | {name: value for name, value in chosen.items() if value is not None}


def write_config(directory: Path, config: Mapping[str, Any]) -> None:
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    (directory / CONFIG_FILE).write_bytes(orjson.dumps(config, option=options))


def read_config(directory: StrPath) -> dict[str, Any]:
    """The folder's tokenizer_config.json, which is optional."""
    path = Path(directory, CONFIG_FILE)
    try:
        config = orjson.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise IonError(f"Cannot read {path}: {error}.") from error
    if not isinstance(config, dict):
        raise IonError(f"Cannot read {path}: it is not a JSON object.")
    return config


def configure(tokenizer: BaseTokenizer, config: Mapping[str, Any]) -> None:
    """Give `tokenizer` the preferences of a tokenizer_config.json."""
    for role in ROLES:
        token = config.get(role)
        token = token.get("content") if isinstance(token, dict) else token
        if isinstance(token, str):
            setattr(tokenizer, role, token)
    for name in ("padding_side", "truncation_side"):
        if name in config:
            setattr(tokenizer, name, config[name])
    limit = config.get("model_max_length")
    if isinstance(limit, int | float) and limit < _NO_LIMIT:
        tokenizer.model_max_length = int(limit)


def stamp(exported: bytes) -> dict[str, Any]:
    """The entry of the config that ties an export's ion.json to the tokenizer.json beside it."""
    return {"version": 1, "tokenizer_sha256": hashlib.sha256(exported).hexdigest()}


def tokenizer_file(directory: StrPath) -> Path:
    """The file to load: an export's ion.json, unless its tokenizer.json has been changed since."""
    own, stock = Path(directory, ION_FILE), Path(directory, TOKENIZER_FILE)
    if own.is_file() and stock.is_file() and read_config(directory).get("ion") == stamp(stock.read_bytes()):
        return own
    return stock


@contextmanager
def atomic_folder(directory: StrPath) -> Iterator[Path]:
    """An empty folder whose files move into `directory` only if the block ends without an error.

    A new `directory` appears whole. One that exists, such as a model's, keeps its other files.
    """
    with explained(directory):
        target = Path(directory).resolve()
        if target.exists() and not target.is_dir():
            raise OSError("it is a file, and a folder is needed")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = (target if target.exists() else target.parent) / f".ion-{uuid.uuid4().hex}.tmp"
        draft.mkdir()
        try:
            yield draft
            for file in draft.iterdir():
                with open(file, "rb+") as written:
                    os.fsync(written.fileno())
            if target.exists():
                for file in sorted(draft.iterdir()):
                    os.replace(file, target / file.name)
            else:
                draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
