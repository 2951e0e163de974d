"""The folder from which a `tiktoken.Encoding` is made."""

from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ion_engine.interface.pretrained import write_object
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.output import Result
from ion_engine.tokenizer.formats.v2.stock import pattern
from ion_engine.tokenizer.tokenizer import Tokenizer
from ion_engine.tokenizer.verification import verify

if TYPE_CHECKING:
    import tiktoken

RANKS_FILE = "tokenizer.tiktoken"
ENCODING_FILE = "encoding.json"
RESULT = Result("tiktoken export", (ENCODING_FILE, RANKS_FILE))


def write(tokenizer: Tokenizer, draft: Path, texts: Iterable[str], job: Job) -> int:
    arguments = arguments_of(tokenizer)
    _, checked = verified_encoding(tokenizer, arguments, texts, job)
    lines = (b"%b %d\n" % (b64encode(piece), id) for piece, id in arguments.pop("mergeable_ranks").items())
    (draft / RANKS_FILE).write_bytes(b"".join(lines))
    write_object(draft / ENCODING_FILE, arguments)
    return checked


def verified_encoding(
    tokenizer: Tokenizer, arguments: dict[str, Any], texts: Iterable[str], job: Job
) -> tuple["tiktoken.Encoding", int]:
    """The encoding, and the number of texts on which it agreed with `tokenizer`."""
    import tiktoken

    try:
        encoding = tiktoken.Encoding(**arguments)
    except ValueError as error:
        raise IonError(f"Nothing was exported: tiktoken cannot load the result: {error}.") from error
    return encoding, verify("tiktoken", tokenizer, encoding.encode_ordinary, encoding.decode, texts, job)


def arguments_of(tokenizer: Tokenizer) -> dict[str, Any]:
    """Those of `tiktoken.Encoding`."""
    return {
        "name": "ion",
        "pat_str": pattern(tokenizer.vocabulary),
        "special_tokens": tokenizer.special_tokens,
        "mergeable_ranks": {piece: id for id, piece in enumerate(tokenizer.vocabulary.pieces) if piece},
    }
