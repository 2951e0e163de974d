"""The folder from which nanochat loads its tokenizer."""

import pickle
import struct
import zipfile
from collections.abc import Iterable
from pathlib import Path

from ion_engine.export import tiktoken_files
from ion_engine.interface.pretrained import ION_FILE
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import Job
from ion_engine.runtime.output import Result
from ion_engine.tokenizer.formats.names import is_reserved
from ion_engine.tokenizer.tokenizer import Tokenizer

ENCODING_FILE = "tokenizer.pkl"
LENGTHS_FILE = "token_bytes.pt"
RESULT = Result("nanochat export", (ENCODING_FILE, LENGTHS_FILE, ION_FILE))
START = "<|bos|>"
SPECIAL_TOKENS = (
    START,
    *(
        f"<|{role}_{edge}|>"
        for role in ("user", "assistant", "python", "output")
        for edge in ("start", "end")
    ),
)


def write(tokenizer: Tokenizer, draft: Path, texts: Iterable[str], job: Job) -> int:
    tokenizer = _with_special_tokens(tokenizer)
    ranks = {piece: id for id, piece in enumerate(tokenizer.vocabulary.pieces) if piece}
    encoding = tiktoken_files.encoding_of(tiktoken_files.arguments(tokenizer), ranks)
    checked = tiktoken_files.check(tokenizer, encoding, texts, job)
    (draft / ENCODING_FILE).write_bytes(pickle.dumps(encoding, protocol=4))
    _save_tensor(draft / LENGTHS_FILE, list(map(len, tokenizer.vocabulary.pieces)))
    tokenizer.save(draft / ION_FILE)
    return checked


def _with_special_tokens(tokenizer: Tokenizer) -> Tokenizer:
    missing = [name for name in SPECIAL_TOKENS if name not in tokenizer.special_tokens]
    free = sum(map(is_reserved, tokenizer.special_tokens))
    if free < len(missing):
        raise IonError(
            f"nanochat needs {len(missing)} reserved ids for its special tokens, and this tokenizer has "
            f"{free} free: build it again with ",
            Setting("reserve", len(missing)),
            ".",
        )
    return tokenizer.with_special_tokens(missing)


def _save_tensor(path: Path, values: list[int]) -> None:
    """Write what `torch.save` would for a row of int32, so that an export needs no torch."""

    def text(string: str) -> bytes:
        return pickle.BINUNICODE + struct.pack("<I", len(string)) + string.encode()

    def number(value: int) -> bytes:
        return pickle.BININT + struct.pack("<i", value)

    def group(*items: bytes) -> bytes:
        return pickle.MARK + b"".join(items) + pickle.TUPLE

    size = number(len(values))
    storage = group(text("storage"), b"ctorch\nIntStorage\n", text("0"), text("cpu"), size) + pickle.BINPERSID
    no_hooks = b"ccollections\nOrderedDict\n" + group() + pickle.REDUCE
    # _rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks)
    arguments = group(storage, number(0), group(size), group(number(1)), pickle.NEWFALSE, no_hooks)
    members = {
        "data.pkl": b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n" + arguments + pickle.REDUCE + pickle.STOP,
        "byteorder": b"little",
        "data/0": struct.pack(f"<{len(values)}i", *values),
        "version": b"3\n",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), data)
