"""Opening users' files: formats by suffix, compression, encodings and the walk through a directory."""

import codecs
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, Literal, TextIO

from ion_engine.corpus.compression import compression_of, decompressed
from ion_engine.runtime.compression import compression_named
from ion_engine.runtime.errors import IonError, Message, Setting
from ion_engine.runtime.files import DRAFT_PREFIX, StrPath
from ion_engine.runtime.inputs import SHARD_NAME, is_own_output

Format = Literal["text", "jsonl", "json", "csv", "tsv", "parquet", "warc", "notebook"]
Notify = Callable[[str], None]

STDIN = "-"
FORMATS: dict[str, Format] = {
    "txt": "text",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "jsonlines": "jsonl",
    "json": "json",
    "csv": "csv",
    "tsv": "tsv",
    "parquet": "parquet",
    "warc": "warc",
    "wet": "warc",
    "ipynb": "notebook",
}
TAR_SUFFIXES = {"tgz": "gz", "tbz": "bz2", "tbz2": "bz2", "txz": "xz", "tzst": "zst"}
_OFFICE_SUFFIXES = (".xlsx", ".xls", ".ods", ".docx", ".doc", ".odt", ".pdf")
_PACKED_SUFFIXES = (".7z", ".rar", ".z", ".lz", ".lzo", ".sz", ".snappy", ".zip", ".tar")
_LFS_POINTER = re.compile(rb"(\xef\xbb\xbf)?version https://git-lfs\.github\.com/spec/v1\s+(ext-|oid )")
_BYTES_TESTED_FOR_TEXT = 4096
HEAD_BYTES = 2**16  # enough to tell any compression, archive or format by its start


class Unreadable(IonError):
    """A file's bytes could not be read. One that was read but is not text raises a plain `IonError`."""


class NotDownloaded(IonError):
    """The file is a Git LFS pointer."""


def ignore(message: str) -> None:
    """A `Notify` for when nobody listens."""


def refuse_pointer(stream: io.BufferedReader, name: str) -> None:
    if _LFS_POINTER.match(stream.peek()):
        raise NotDownloaded(
            f"{name} is only a Git LFS pointer. Run `git lfs pull` to download the file itself."
        )


def suffixes_of(path: StrPath) -> tuple[list[str], str | None]:
    """A name's suffixes but for a compression's, and that compression: (["tar"], "gz") for x.tgz."""
    suffixes = os.path.basename(path).lower().split(".")[1:]
    if suffixes and suffixes[-1] in TAR_SUFFIXES:
        return ["tar"], TAR_SUFFIXES[suffixes[-1]]
    compression = compression_named(path)
    return suffixes[:-1] if compression else suffixes, compression


def kind_of(path: StrPath) -> tuple[Format, str | None]:
    """The format and the compression that a file's name gives. An unknown suffix means text."""
    suffixes, compression = suffixes_of(path)
    before, last = ["", "", *suffixes][-2:]
    # An editor or a browser may add .txt to x.jsonl.
    return FORMATS.get(before if last == "txt" else last, "text"), compression


def suffix_of(path: StrPath) -> str:
    """The last suffix but for a compression's: "tar" for x.tar.gz, and "" if there is none."""
    return "".join(suffixes_of(path)[0][-1:])


def name_of(path: StrPath) -> str:
    return "standard input" if path == STDIN else os.fspath(path)


def codec_for(encoding: str | None) -> str:
    """The codec for an encoding's name. UTF-8, the default, drops a byte-order mark."""
    try:
        "".encode(encoding or "utf-8")
        name = codecs.lookup(encoding or "utf-8").name
    except (LookupError, ValueError):  # the codec `undefined` fails on any text
        raise IonError(
            "Unknown ", Setting("encoding"), f" {encoding!r:.40}. Examples: utf-8, utf-16, cp1252."
        ) from None
    return "utf-8-sig" if name == "utf-8" else name


class _Source(io.RawIOBase):
    def __init__(self, stream: Any, name: str, limit: int, count: Callable[[int], None] | None) -> None:
        self._stream, self._name, self._left, self._count = stream, name, limit, count
        self._least = HEAD_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer)[: self._left], 0
        with explained(self._name):
            # A pipe or a decompressor may give a few bytes at a time, and `peek` reads only once.
            while filled < min(self._least, len(view)) and (more := self._stream.readinto(view[filled:])):
                filled += more
        self._left, self._least = self._left - filled, 1
        if self._count:
            self._count(filled)
        return filled


def buffered(
    stream: Any, name: str, limit: int = sys.maxsize, count: Callable[[int], None] | None = None
) -> io.BufferedReader:
    """A stream's next `limit` bytes, with a failed read reported as the fault of the file called `name`.

    `count` is told the size of each read.
    """
    return io.BufferedReader(_Source(stream, name, limit, count), 2**18)


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except (IonError, MemoryError):
        raise
    except Exception as error:  # each decompressor has an error class of its own
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({first_line(error)})"
        raise Unreadable(f"Cannot read {name}: {reason}.") from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")[:200] or type(error).__name__


def _compression(head: bytes, path: StrPath) -> str | None:
    if not head or head.startswith(b"PAR1") or _LFS_POINTER.match(head):
        return None  # x.parquet.gz may be compressed only inside
    return compression_of(head) or suffixes_of(path)[1]


def unpacked(stream: Any, name: str, count: Callable[[int], None] | None = None) -> io.BufferedReader:
    """The stream of the file called `name`, decompressed as its start or else its suffix says."""
    stored = buffered(stream, name, count=count)
    if (compression := _compression(stored.peek(), name)) is None:
        return stored
    with explained(name):
        return buffered(decompressed(stored, compression), name, count=count)


@contextmanager
def open_binary(path: StrPath, span: tuple[int, int] | None = None) -> Iterator[io.BufferedReader]:
    """The bytes of a file or of `-`, decompressed; or the bytes from `span[0]` to `span[1]` as stored."""
    name = name_of(path)
    with explained(name):
        opened: Any = nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb")  # noqa: SIM115
    with opened as file:
        if span is None:
            refuse_pointer(stream := unpacked(file, name), name)
            yield stream
        else:
            file.seek(span[0])
            yield buffered(file, name, span[1] - span[0])


def can_seek(path: str) -> bool:
    """Whether it is a file that `open_binary` gives as it is stored, and so can be read from the middle."""
    if path == STDIN or not os.path.isfile(path):
        return False
    with explained(path), open(path, "rb") as file:
        return not _compression(file.read(HEAD_BYTES), path)


def seekable(stream: IO[bytes], path: str) -> IO[bytes]:
    """The bytes of `stream` in a file to close: the one at `path` if that holds them, or else a copy."""
    if can_seek(path):
        return open(path, "rb")
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    return copy


@contextmanager
def open_text(
    path: StrPath,
    encoding: str | None = None,
    newline: str | None = None,
) -> Iterator[TextIO]:
    """`open_binary` as text, with `newline` as in `open`. A binary or undecodable file is an `IonError`."""
    with open_binary(path) as binary, as_text(binary, name_of(path), encoding, newline) as text:
        yield text


@contextmanager
def as_text(
    binary: io.BufferedReader,
    name: str,
    encoding: str | None = None,
    newline: str | None = None,
    at_start: bool = True,
) -> Iterator[TextIO]:
    codec = codec_for(encoding)
    advice: str = Message("If it is text, name its encoding, as in ", Setting("encoding", "cp1252"), ".")
    if name.lower().endswith(_OFFICE_SUFFIXES):
        advice = "Save it as CSV or as plain text."
    elif name.lower().endswith(".arrow"):
        advice = "Give the folder that save_to_disk wrote, or save it as Parquet."
    elif name.lower().endswith(_PACKED_SUFFIXES) or binary.peek().startswith(b"PK\3\4"):
        advice = "Unpack it first."
    head = binary.peek()[:_BYTES_TESTED_FOR_TEXT]
    try:
        start = head.decode(codec, "ignore") if at_start else ""
        if start.count("\0") > 1 + len(start) // 100:  # a stray NUL does occur in real text
            if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise IonError(f"{name} starts like UTF-16 text: try ", Setting("encoding", "utf-16"), ".")
            raise IonError(f"{name} is a binary file. ", advice)
        yield io.TextIOWrapper(binary, codec, newline=newline)
    except UnicodeError as error:
        if isinstance(error, UnicodeEncodeError):
            raise
        raise IonError(f"{name} is not {encoding or 'UTF-8'} text. ", advice) from error


def is_saved(directory: StrPath) -> bool:
    """Whether `save_to_disk` of `datasets` wrote it."""

    def has(name: str) -> bool:
        return os.path.isfile(os.path.join(directory, name))

    return has("dataset_dict.json") or (has("state.json") and has("dataset_info.json"))


def walk(directory: StrPath, skip: Notify = ignore, *, saved: bool = False) -> Iterator[Path]:
    """The files at any depth, in the order of their names. `skip` is told of the rest, and why.

    If `saved`, a folder that holds a saved data set comes in place of its files.
    """
    visited: set[str] = set()
    pending = [Path(directory)]
    while pending:
        path = pending.pop()
        if visited and path.name.startswith("."):
            if not path.name.startswith(DRAFT_PREFIX):
                skip(f"{path}: it is hidden.")
        elif SHARD_NAME.fullmatch(path.name) and is_own_output(str(path)):
            # A shard's .mask file would be read as text.
            skip(f"{path}: it is one of ion's shards.")
        elif os.path.isfile(path):
            yield path
        elif not os.path.isdir(path):
            skip(f"{path}: it is not a regular file.")
        elif (real := os.path.realpath(path)) in visited:
            skip(f"{path}: it leads to a directory that is read already.")
        elif saved and is_saved(path):
            visited.add(real)
            yield path
        else:
            visited.add(real)
            try:
                pending += [path / name for name in sorted(os.listdir(path), reverse=True)]
            except OSError as error:
                skip(f"{path}: {str(error.strerror).lower()}.")
