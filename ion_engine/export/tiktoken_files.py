"""The folder from which a `tiktoken.Encoding` is made."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ion_engine.export.verification import verify
from ion_engine.interface.pretrained import read_object, write_object
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.output import Result
from ion_engine.tokenizer.formats.v2.stock import pattern
from ion_engine.tokenizer.tokenizer import Tokenizer

if TYPE_CHECKING:
    import tiktoken

RANKS_FILE = "tokenizer.tiktoken"
ENCODING_FILE = "encoding.json"


def _released(folder: Path) -> list[str]:
    saved = read_object(folder / ENCODING_FILE)
    return [ENCODING_FILE, RANKS_FILE] if saved.get("name") == "ion" and "pat_str" in saved else []


RESULT = Result("tiktoken export", (ENCODING_FILE, RANKS_FILE), released=_released)


def write(tokenizer: Tokenizer, draft: Path, texts: Iterable[str], job: Job) -> int:
    pieces = enumerate(tokenizer.vocabulary.pieces)
    (draft / RANKS_FILE).write_bytes(b"".join(b"%b %d\n" % (b64encode(p), id) for id, p in pieces if p))
    write_object(draft / ENCODING_FILE, arguments(tokenizer))
    job.check()
    return check(tokenizer, read(draft), texts, job)


def read(directory: Path) -> "tiktoken.Encoding":
    # Not `load_tiktoken_bpe`, which keeps a copy of each file for ever, by its path.
    lines = map(bytes.split, (directory / RANKS_FILE).read_bytes().splitlines())
    return encoding_of(read_object(directory / ENCODING_FILE), {b64decode(p): int(id) for p, id in lines})


def arguments(tokenizer: Tokenizer) -> dict[str, Any]:
    """Those of `tiktoken.Encoding`, except its ranks."""
    return {
        "name": "ion",
        "pat_str": pattern(tokenizer.vocabulary),
        "special_tokens": tokenizer.special_tokens,
    }


def encoding_of(options: dict[str, Any], ranks: dict[bytes, int]) -> "tiktoken.Encoding":
    import tiktoken

    try:
        return tiktoken.Encoding(**options, mergeable_ranks=ranks)
    except ValueError as error:
        raise IonError(f"Nothing was exported: tiktoken cannot load the result: {error}.") from error


def check(tokenizer: Tokenizer, encoding: "tiktoken.Encoding", texts: Iterable[str], job: Job) -> int:
    return verify("tiktoken", tokenizer, encoding.encode_ordinary, encoding.decode, texts, job)
