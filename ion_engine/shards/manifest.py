"""manifest.json, whose presence says that the shards beside it are complete."""

import codecs
import hashlib
import re
import tempfile
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import atomic_write
from ion_engine.runtime.inputs import SHARD_NAME
from ion_engine.shards.layouts import DTYPES, LAYOUTS, MAX_INT32
from ion_engine.shards.marks import DOCUMENT_MARKS, Marks
from ion_engine.tokenizer.tokenizer import VocabularyTokenizer

MANIFEST = "manifest.json"
SPLITS = ("train", "val")
MAX_MANIFEST_BYTES = 2**26
_FORMAT = "ion-shards"
_VERSION = 3


@dataclass(frozen=True)
class Shard:
    """A file of ids, and the names of the files that go with it."""

    file: str
    split: str
    tokens: int
    index: str | None = None
    mask: str | None = None
    ends: str | None = None

    @property
    def files(self) -> list[str]:
        return [name for name in (self.file, self.index, self.mask, self.ends) if name]


@dataclass(frozen=True)
class SplitTotals:
    tokens: int
    documents: int
    text_bytes: int


@dataclass(frozen=True)
class Manifest:
    """The defaults are for versions 1 and 2, which lack those keys."""

    dtype: str
    vocab_size: int
    eos_id: int
    tokenizer_sha256: str
    documents: int
    text_bytes: int
    tokens: int
    shards: list[Shard]
    layout: str = "bin"
    document_marks: str = "end"
    bos_id: int | None = None
    splits: dict[str, SplitTotals] = field(default_factory=dict)

    @property
    def marks(self) -> Marks:
        return Marks(self.document_marks, self.bos_id, self.eos_id)

    @property
    def files(self) -> list[str]:
        return [name for shard in self.shards for name in shard.files]

    def header(self, shard: Shard) -> bytes:
        return LAYOUTS[self.layout].header(self.dtype, shard.tokens)

    def sizes(self) -> dict[str, int]:
        """The bytes of each file whose size follows from its number of ids."""
        width = DTYPES[self.dtype].itemsize
        sizes = {shard.file: len(self.header(shard)) + shard.tokens * width for shard in self.shards}
        return sizes | {shard.mask: shard.tokens for shard in self.shards if shard.mask}

    def save(self, directory: Path) -> None:
        stored = asdict(self, dict_factory=lambda pairs: {key: v for key, v in pairs if v is not None})
        stored["shards"] = stored.pop("shards")  # last, as the list may be long
        with atomic_write(directory / MANIFEST) as file:
            document = {"format": _FORMAT, "version": _VERSION} | stored
            file.write(orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))

    @classmethod
    def load(cls, directory: Path) -> "Manifest":
        path = directory / MANIFEST
        try:
            if path.stat().st_size > MAX_MANIFEST_BYTES or not path.is_file():
                raise _Damaged("it is not a small file")
            return _parsed(orjson.loads(path.read_bytes().removeprefix(codecs.BOM_UTF8)))
        except OSError as error:
            raise IonError(f"Cannot read {path}: {error.strerror}.") from error
        except (orjson.JSONDecodeError, _Damaged) as error:
            cause = error if isinstance(error, _Damaged) else "it is not valid JSON"
            raise IonError(f"{path} is not a manifest of shards that ion can read: {cause}.") from None


class _Damaged(Exception):
    """What is wrong with a manifest."""


def _parsed(document: Any) -> Manifest:
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise _Damaged(f"its `format` is not {_FORMAT}")
    if not 1 <= (version := _number(document, "version")) <= _VERSION:
        raise _Damaged(f"its version, {version}, needs another release of ion")
    layout = _text(document, "layout", "|".join(map(re.escape, LAYOUTS))) if version > 1 else "bin"
    listed = document.get("shards")
    if not isinstance(listed, list) or not listed or not all(isinstance(each, dict) for each in listed):
        raise _Damaged("`shards` is not a list of shards")
    vocab_size = _number(document, "vocab_size", MAX_INT32)
    manifest = Manifest(
        _text(document, "dtype", LAYOUTS[layout].dtype_for(vocab_size)),
        vocab_size,
        _number(document, "eos_id", vocab_size - 1),
        _text(document, "tokenizer_sha256", "[0-9a-f]{64}"),
        _number(document, "documents"),
        _number(document, "text_bytes"),
        _number(document, "tokens"),
        shards=[_shard(each, MAX_INT32 if LAYOUTS[layout].has_header else 2**63) for each in listed],
        layout=layout,
    )
    if version >= 3:
        manifest = replace(
            manifest,
            document_marks=_text(document, "document_marks", "|".join(DOCUMENT_MARKS)),
            bos_id=_number(document, "bos_id", vocab_size - 1),
            splits=_splits(document.get("splits")),
        )
    _check_agreement(manifest)
    return manifest


def _splits(stored: Any) -> dict[str, SplitTotals]:
    if not isinstance(stored, dict) or not all(isinstance(each, dict) for each in stored.values()):
        raise _Damaged("`splits` is missing or wrong")
    keys = ("tokens", "documents", "text_bytes")
    return {name: SplitTotals(*(_number(each, key) for key in keys)) for name, each in stored.items()}


def _check_agreement(manifest: Manifest) -> None:
    shards = manifest.shards
    if len(set(manifest.files)) < len(manifest.files):
        raise _Damaged("it lists a file twice")
    if (listed := sum(shard.tokens for shard in shards)) != manifest.tokens:
        raise _Damaged(f"its shards hold {listed:,} tokens, but `tokens` is {manifest.tokens:,}")
    if shards != sorted(shards, key=lambda shard: shard.file):
        raise _Damaged("its shards are out of order")
    if len({len(shard.files) for shard in shards}) > 1:
        raise _Damaged("a shard lacks its `index`, `mask` or `ends`")


def _shard(fields: dict[str, Any], most_tokens: int) -> Shard:
    names = {
        key: _text(fields, key, SHARD_NAME.pattern) for key in ("index", "mask", "ends") if key in fields
    }
    file, split = _text(fields, "file", SHARD_NAME.pattern), _text(fields, "split", "|".join(SPLITS))
    return Shard(file, split, _number(fields, "tokens", most_tokens), **names)


def _number(fields: dict[str, Any], key: str, most: int = 2**63) -> int:
    if type(value := fields.get(key)) is not int or not 0 <= value <= most:
        raise _Damaged(f"`{key}` is missing or wrong")
    return value


def _text(fields: dict[str, Any], key: str, pattern: str) -> str:
    if not isinstance(value := fields.get(key), str) or not re.fullmatch(pattern, value):
        raise _Damaged(f"`{key}` is missing or wrong")
    return value


def fingerprint(tokenizer: BaseTokenizer) -> str:
    """The SHA-256 of the file that the tokenizer saves."""
    if isinstance(tokenizer, VocabularyTokenizer):
        return hashlib.sha256(tokenizer.to_bytes()).hexdigest()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tokenizer.json")
        tokenizer.save(path)
        return hashlib.sha256(path.read_bytes()).hexdigest()
