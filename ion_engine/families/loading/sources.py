"""One way to open any tokenizer."""

import codecs
import os
import re
from pathlib import Path
from typing import Any

import orjson

from ion_engine.interface import pretrained
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import CancelCheck, Job
from ion_engine.runtime.files import StrPath

MAX_FILE_BYTES = 2**30

_HUB_NAME = re.compile(r"(?:https://huggingface\.co/)?(\w[\w.-]*(?:/\w[\w.-]*)?)/?", re.ASCII)
_FILE_SUFFIXES = (".json", ".jsonl", ".txt", ".model", ".gz", ".bin")


def load(source: StrPath | bytes, *, cancel: CancelCheck | None = None) -> BaseTokenizer:
    """An ion or Hugging Face tokenizer.json (a path or its bytes), a folder, a vocab.json or a Hub name."""
    if isinstance(source, bytes):
        return _from_bytes(source, "The tokenizer")
    name = os.fspath(source)
    path = Path(os.path.expanduser(name))
    try:
        if name and path.exists():
            tokenizer = _from_folder(path) if path.is_dir() else _from_file(path)
            if path.name in (pretrained.TOKENIZER_FILE, "vocab.json") and tokenizer.is_published:
                tokenizer = _configured(tokenizer, pretrained.read_config(path.parent))
        elif isinstance(source, str) and (model := _hub_name(name)):
            from ion_engine.families.loading.hub import download

            tokenizer = _from_folder(download(model, Job(cancel=cancel)))
        else:
            raise IonError(f"There is no tokenizer at {name!r}. `ion tokenize` builds one.")
    except OSError as error:
        raise IonError(f"Cannot read {name}: {error.strerror or error}.") from error
    tokenizer.name = name
    return tokenizer


def folder_of(source: str) -> Path | None:
    """The folder on this machine from which `load(source)` read."""
    path = Path(os.path.expanduser(source))
    if os.path.exists(path):
        return path if path.is_dir() else path.parent
    from ion_engine.families.loading.hub import cached

    return cached(model) if (model := _hub_name(source)) else None


def _hub_name(name: str) -> str | None:
    """The model that `name` may be. What looks like a mistyped path is not looked up."""
    match = _HUB_NAME.fullmatch(name)
    local = name.lower().endswith(_FILE_SUFFIXES) or os.path.isdir(os.path.dirname(name))
    return match[1] if match and not local else None


def _from_folder(folder: Path) -> BaseTokenizer:
    config = pretrained.read_config(folder)
    file = folder / pretrained.TOKENIZER_FILE
    if config.get("tokenizer_class") == "BPETokenizer" or not file.is_file():
        file = folder / "vocab.json"
    if not file.is_file():
        file = folder / pretrained.ION_FILE  # as in an export for nanochat
    if not file.is_file():
        raise IonError(f"{folder} holds no tokenizer.json, nor a vocab.json with its merges.txt.")
    if isinstance(stamp := config.get("ion"), dict) and file.name == pretrained.TOKENIZER_FILE:
        from ion_engine.families.loading.exports import open_export

        return _configured(open_export(folder, stamp), config)
    return _configured(_from_file(file), config)


def _configured(tokenizer: BaseTokenizer, config: dict[str, Any]) -> BaseTokenizer:
    if tokenizer.is_published:
        from ion_engine.families.loading.published import with_config

        return with_config(tokenizer, config)
    pretrained.configure(tokenizer, config)
    return tokenizer


def _from_file(path: Path) -> BaseTokenizer:
    if path.name == "vocab.json" and path.with_name("merges.txt").exists():
        from ion_engine.families.loading.published import from_vocabulary_files

        return from_vocabulary_files(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise IonError(f"{path} is too large to be a tokenizer: the limit is {MAX_FILE_BYTES >> 30} GB.")
    return _from_bytes(path.read_bytes(), str(path))


def _from_bytes(data: bytes, name: str) -> BaseTokenizer:
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        document = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise IonError(f"{name} is not a tokenizer.json: it is not valid JSON ({error}).") from error
    keys = document if isinstance(document, dict) else {}
    if keys.get("tokenizer_class") == "SuperBPETokenizer":
        from ion_engine.families.superbpe import SuperBPETokenizer

        return SuperBPETokenizer(data, name, "superbpe")
    if isinstance(keys.get("model"), dict):
        from ion_engine.families.fast import fast_tokenizer

        return fast_tokenizer(data, document, name)
    try:
        if keys.get("tokenizer_class") == "BPETokenizer" and "vocab" in keys:
            from ion_engine.families import BPETokenizer

            return BPETokenizer.from_saved(document)
        if "token_classes" in keys or isinstance(keys.get("vocab"), dict) or "vocab_size" in keys:
            from ion_engine.tokenizer.tokenizer import Tokenizer

            return Tokenizer.from_bytes(data)
    except IonError as error:
        raise IonError(f"{name}: {error}") from error
    raise IonError(f"{name} is neither an ion nor a Hugging Face tokenizer.json.")
