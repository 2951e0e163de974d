"""manifest.json, whose presence says that the shards beside it are complete."""

import codecs
import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import orjson
from msgspec import Meta, Struct, convert, to_builtins

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import write_atomically
from ion_engine.runtime.inputs import SHARD_NAME
from ion_engine.shards.layouts import DOCUMENT_MARKS, LAYOUTS, MAX_INT32, Marks
from ion_engine.tokenizer.tokenizer import Tokenizer

MANIFEST = "manifest.json"
SPLITS = ("train", "val")
MAX_MANIFEST_BYTES = 2**26
_FORMAT = "ion-shards"
_VERSION = 3

_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_FileName = Annotated[str, Meta(pattern=rf"^{SHARD_NAME.pattern}\Z")]


class Shard(Struct, omit_defaults=True):
    """A file of ids, and the names of the files that go with it."""

    file: _FileName
    split: Annotated[str, Meta(pattern=r"^(train|val)\Z")]
    tokens: _Count
    index: _FileName | None = None
    mask: _FileName | None = None
    ends: _FileName | None = None

    @property
    def files(self) -> list[str]:
        return [name for name in (self.file, self.index, self.mask, self.ends) if name]


@dataclass(frozen=True)
class SplitTotals:
    tokens: _Count
    documents: _Count
    text_bytes: _Count


class Manifest(Struct):
    """In the order of the file's keys. The list of `shards` is last, as it may be long."""

    dtype: str
    vocab_size: Annotated[int, Meta(le=MAX_INT32)]
    eos_id: _Count
    tokenizer_sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
    documents: _Count
    text_bytes: _Count
    tokens: _Count
    layout: str
    document_marks: str
    bos_id: _Count
    splits: dict[str, SplitTotals]
    shards: Annotated[list[Shard], Meta(min_length=1)]

    @property
    def marks(self) -> Marks:
        return Marks(self.document_marks, self.bos_id, self.eos_id)

    @property
    def files(self) -> list[str]:
        return [name for shard in self.shards for name in shard.files]

    def header(self, shard: Shard) -> bytes:
        return LAYOUTS[self.layout].header(self.dtype, shard.tokens)

    def save(self, directory: Path) -> None:
        document = {"format": _FORMAT, "version": _VERSION} | to_builtins(self)
        write_atomically(
            directory / MANIFEST,
            orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE),
        )

    @staticmethod
    def load(directory: Path) -> "Manifest":
        path = directory / MANIFEST
        try:
            if path.stat().st_size > MAX_MANIFEST_BYTES or not path.is_file():
                raise ValueError("it is not a small file")
            document = orjson.loads(path.read_bytes().removeprefix(codecs.BOM_UTF8))
            manifest = convert(_upgraded(document), Manifest)
            _check_agreement(manifest)
        except OSError as error:
            raise IonError(f"Cannot read {path}: {error.strerror}.") from error
        except ValueError as error:
            is_json = not isinstance(error, orjson.JSONDecodeError)
            cause = str(error).replace("`$.", "`") if is_json else "it is not valid JSON"
            raise IonError(f"{path} is not a manifest of shards that ion can read: {cause}.") from None
        return manifest


def _upgraded(document: Any) -> dict[str, Any]:
    """The document of any release, with the keys that its version left unsaid."""
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f"its `format` is not {_FORMAT}")
    if (version := document.get("version", 0)) not in range(1, _VERSION + 1):
        raise ValueError(f"its version, {version!r:.20}, needs another release of ion")
    if version < 2:
        document["layout"] = "bin"
    if version < 3:
        document |= {"document_marks": "end", "bos_id": document.get("eos_id"), "splits": {}}
    return document


def _check_agreement(manifest: Manifest) -> None:
    shards, layout = manifest.shards, LAYOUTS.get(manifest.layout)
    if layout is None or manifest.document_marks not in DOCUMENT_MARKS:
        raise ValueError("its `layout` or `document_marks` is unknown")
    if manifest.dtype != layout.dtype_for(manifest.vocab_size):
        raise ValueError("its `dtype` does not go with its `vocab_size`")
    if max(manifest.bos_id, manifest.eos_id) >= manifest.vocab_size:
        raise ValueError("its `bos_id` or `eos_id` is not in the vocabulary")
    if layout.has_header and max(shard.tokens for shard in shards) > MAX_INT32:
        raise ValueError("a shard has more `tokens` than its header can say")
    if len(set(manifest.files)) < len(manifest.files):
        raise ValueError("it lists a file twice")
    if (listed := sum(shard.tokens for shard in shards)) != manifest.tokens:
        raise ValueError(f"its shards hold {listed:,} tokens, but `tokens` is {manifest.tokens:,}")
    if shards != sorted(shards, key=lambda shard: shard.file):
        raise ValueError("its shards are out of order")
    if len({len(shard.files) for shard in shards}) > 1:
        raise ValueError("a shard lacks its `index`, `mask` or `ends`")


def fingerprint(tokenizer: BaseTokenizer) -> str:
    """The SHA-256 of the file that the tokenizer saves."""
    if isinstance(tokenizer, Tokenizer):
        return hashlib.sha256(tokenizer.to_bytes()).hexdigest()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tokenizer.json")
        tokenizer.save(path)
        return hashlib.sha256(path.read_bytes()).hexdigest()
