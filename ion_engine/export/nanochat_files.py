"""The folder from which nanochat loads its tokenizer."""

import pickle
import struct
import zipfile
from collections import OrderedDict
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
    encoding, checked = tiktoken_files.verified_encoding(
        tokenizer, tiktoken_files.arguments_of(tokenizer), texts, job
    )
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

    def plain(*items: object) -> bytes:
        """The items' pickles, without the opcodes that start and stop one."""
        return b"".join(pickle.dumps(item, protocol=2)[2:-1] for item in items)

    size = len(values)
    storage = (
        pickle.MARK + plain("storage") + b"ctorch\nIntStorage\n" + plain("0", "cpu", size) + pickle.TUPLE
    )
    # _rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks)
    arguments = (
        pickle.MARK
        + storage
        + pickle.BINPERSID
        + plain(0, (size,), (1,), False, OrderedDict())
        + pickle.TUPLE
    )
    members = {
        "data.pkl": b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n" + arguments + pickle.REDUCE + pickle.STOP,
        "byteorder": b"little",
        "data/0": struct.pack(f"<{size}i", *values),
        "version": b"3\n",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), data)
