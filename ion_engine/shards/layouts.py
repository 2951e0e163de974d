"""How each trainer wants its ids laid out, and its documents marked."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError, Setting

DOCUMENT_MARKS = ("end", "start", "both")
DTYPES: dict[str, np.dtype] = {"uint16": np.dtype("<u2"), "uint32": np.dtype("<u4"), "int32": np.dtype("<i4")}
ENDS_DTYPE = np.dtype("<i8")
MAX_INT32 = 2**31 - 1
_LLM_C_HEADERS = {"uint16": (20240520, 1), "uint32": (20240801, 7)}  # GPT-2's and Llama 3's
_LLM_C_HEADER_BYTES = 1024
_MEGATRON_TYPES = {"uint16": 8, "int32": 4}


@dataclass(frozen=True)
class Marks:
    """`kind` is one of `DOCUMENT_MARKS`, and says which of the two ids are written."""

    kind: str
    bos_id: int
    eos_id: int

    @classmethod
    def of(cls, tokenizer: BaseTokenizer, kind: str | None) -> "Marks":
        """By default, documents have a start token only if the tokenizer adds one to a prompt."""
        bos_id, eos_id = tokenizer.document_start_id, tokenizer.document_end_id
        if bos_id is None or eos_id is None:
            raise IonError(f"{tokenizer.name} has no end-of-text token to put between documents.")
        if kind is None:
            kind = "both" if tokenizer("")["input_ids"][:1] == [bos_id] else "end"
        if kind not in DOCUMENT_MARKS:
            raise IonError(Setting("document_marks"), f" takes {', '.join(DOCUMENT_MARKS)}, not {kind!r}.")
        return cls(kind, bos_id, eos_id)

    @property
    def start(self) -> int | None:
        return None if self.kind == "end" else self.bos_id

    @property
    def end(self) -> int | None:
        return None if self.kind == "start" else self.eos_id


@dataclass(frozen=True)
class Layout:
    """`wide` is the type for more than 65,536 tokens, and `max_size` the most ids in one file.

    With `even_files`, a split's files have the same size to within one id, and training has at least two.
    """

    wide: str = "uint32"
    has_header: bool = False
    has_index: bool = False
    max_size: int = 2**62
    even_files: bool = False

    def dtype_for(self, vocab_size: int) -> str:
        return "uint16" if vocab_size <= 2**16 else self.wide

    def header(self, dtype: str, tokens: int) -> bytes:
        if not self.has_header:
            return b""
        return struct.pack("<3i", *_LLM_C_HEADERS[dtype], tokens).ljust(_LLM_C_HEADER_BYTES, b"\0")


LAYOUTS = {
    "bin": Layout(),
    # llm.c keeps a byte offset in an int, and aborts on a file that is shorter than a batch.
    # modded-nanogpt loads its second training file before the first step.
    "llm.c": Layout(has_header=True, max_size=10**9, even_files=True),
    "megatron": Layout(wide="int32", has_index=True),
}


def megatron_index(dtype: str, ends: np.ndarray, tokens: int) -> Iterator[bytes]:
    """An .idx with a sequence for each document, or several if its length would not fit an int32."""
    edges = np.union1d(ends, [0, tokens]).astype(np.int64)  # the last document may go on in the next file
    too_long = np.flatnonzero(np.diff(edges) > MAX_INT32)
    inner = [np.arange(edges[index], edges[index + 1], MAX_INT32) for index in too_long]
    cuts = np.unique(np.concatenate([edges, *inner]))
    yield struct.pack("<9sQBQQ", b"MMIDIDX", 1, _MEGATRON_TYPES[dtype], len(cuts) - 1, len(edges))
    yield np.diff(cuts).astype("<i4").tobytes()
    yield (cuts[:-1] * DTYPES[dtype].itemsize).astype("<i8").tobytes()
    yield np.searchsorted(cuts, edges).astype("<i8").tobytes()
