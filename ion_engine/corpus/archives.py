"""Zip and tar archives, read member by member. Nothing is unpacked under its own name."""

import io
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import PurePosixPath
from typing import IO, Any

from ion_engine.corpus.opening import (
    Unreadable,
    buffered,
    explained,
    kind_of,
    refuse_pointer,
    suffixes_of,
    unpacked,
)

MAX_MEMBERS = 10_000_000
MAX_DEPTH = 3
MAX_EXPANSION = 1000
FREE_BYTES = 2**28  # any archive may unpack to this much
_ZIP_TAIL_BYTES = 2**17  # the last records, and a comment of up to 64 KB

Skip = Callable[[str], None]
Member = tuple[str, int, io.BufferedReader]


def is_zip(name: str) -> bool:
    """Only the name tells, as .docx and .epub files are zip archives too."""
    return suffixes_of(name)[0][-1:] == ["zip"]


def is_archive(name: str, stream: io.BufferedReader) -> bool:
    """`stream` is decompressed. A tar archive may be called just x.xz, or come from a pipe."""
    marked = stream.peek()[257:263] in (b"ustar\0", b"ustar ")
    return marked or is_zip(name) or suffixes_of(name)[0][-1:] == ["tar"]


class Archive:
    """One pass through the archive called `name`, and those in it. `size` is its bytes as stored."""

    def __init__(self, name: str, size: int, skip: Skip) -> None:
        self._name, self._skip = name, skip
        self._allowed = max(size * MAX_EXPANSION, FREE_BYTES)
        self._bytes = self._members = 0

    def members(self, stream: io.BufferedReader, path: str | None) -> Iterator[Member]:
        """Each file's name, size and decompressed bytes, which last until the next is asked for.

        `path` is where the archive can be opened as it is, if anywhere, which spares copying a zip archive.
        """
        return self._within(self._name, buffered(stream, self._name, count=self._count), path, 1)

    def _within(self, name: str, stream: io.BufferedReader, path: str | None, depth: int) -> Iterator[Member]:
        if depth > MAX_DEPTH:
            raise Unreadable(f"Cannot read {name}: archives are nested more than {MAX_DEPTH} deep.")
        entries = self._zip(name, stream, path) if is_zip(name) else self._tar(name, stream)
        with closing(entries):
            for inner, size, content in entries:
                steps = PurePosixPath(inner.lstrip("/")).parts
                member = " ".join("/".join([name, *steps]).splitlines())  # an error is one line
                if any(step == "__MACOSX" or (step.startswith(".") and step != "..") for step in steps):
                    self._skip(f"{member}: it is hidden.")
                elif isinstance(content, str):
                    self._skip(f"{member}: {content}.")
                else:
                    data = unpacked(content, member, count=self._count)
                    if kind_of(member)[0] == "text" and is_archive(member, data):
                        refuse_pointer(data, member)
                        yield from self._within(member, data, None, depth + 1)
                    else:
                        yield member, size, data

    def _count(self, size: int) -> None:
        self._bytes += size
        self._expect(0)

    def _expect(self, size: int) -> None:
        if self._bytes + size > self._allowed:
            raise Unreadable(
                f"Cannot read {self._name}: it unpacks to over {MAX_EXPANSION:,} times its size. "
                "If that is right, unpack it first."
            )

    def _enter(self, members: int) -> None:
        self._members += members
        if self._members > MAX_MEMBERS:
            raise Unreadable(f"Cannot read {self._name}: it has over {MAX_MEMBERS:,} members.")

    def _zip(self, name: str, stream: IO[bytes], path: str | None) -> Any:
        """In the order of a directory: each file's name, its size, and its stream or why to skip it."""
        with explained(name), ExitStack() as stack:
            if path is None:  # the list of members is at the end
                shutil.copyfileobj(stream, copy := stack.enter_context(tempfile.TemporaryFile()))
            file = stack.enter_context(open(path, "rb")) if path else copy
            archive = stack.enter_context(zipfile.ZipFile(file))
            if (listed := len(archive.infolist())) != (stated := _stated_members(file, listed)):
                raise EOFError(f"its directory lists {listed:,} of {stated:,} members")
            self._enter(len(archive.infolist()))
            self._expect(sum(entry.file_size for entry in archive.infolist()))
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename.split("/")):
                if entry.flag_bits & 1:
                    yield entry.filename, 0, "it is encrypted"
                elif entry.external_attr >> 28 == 0o12:
                    yield entry.filename, 0, "it is a link"
                else:
                    try:
                        content = archive.open(entry)
                    except NotImplementedError:
                        raise Unreadable(
                            f"Cannot read {name}: Python lacks its compression method. Unpack it first."
                        ) from None
                    with content:  # opening a folder's entry shows that damage has not made it one
                        yield from [(entry.filename, entry.file_size, content)] * (not entry.is_dir())

    def _tar(self, name: str, stream: IO[bytes]) -> Any:
        """As `_zip`, but in the order stored, since a compressed archive cannot seek."""
        with (
            explained(name),
            tarfile.open(fileobj=stream, mode="r|", tarinfo=_strict_header(), ignore_zeros=True) as archive,
        ):
            while entry := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # or it would remember them all
                self._enter(1)
                self._expect(entry.size)
                if entry.isfile():
                    yield entry.name, entry.size, archive.extractfile(entry)
                elif not entry.isdir():
                    yield entry.name, 0, "it is not a regular file"


def _stated_members(file: IO[bytes], listed: int) -> int:
    """The count in a zip archive's last record. `zipfile` ignores it, and one wrong length hides members."""
    file.seek(max(file.seek(0, io.SEEK_END) - _ZIP_TAIL_BYTES, 0))
    tail = file.read()
    end = tail.rfind(b"PK\5\6")
    stated = int.from_bytes(tail[end + 10 : end + 12], "little")
    if stated == 0xFFFF and (end := tail.rfind(b"PK\6\6", 0, end)) >= 0:
        return int.from_bytes(tail[end + 32 : end + 40], "little")
    return listed if stated == listed % 2**16 else stated  # without Zip64, some writers let the count wrap


def _strict_header() -> type[tarfile.TarInfo]:
    """`tarfile` takes a damaged or missing header for the archive's end. Only blocks of zeros are that."""
    ended = False

    class Header(tarfile.TarInfo):
        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
            nonlocal ended
            try:
                header = super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                kind = type(error).__name__
                ended = kind == "EOFHeaderError" or (ended and kind == "EmptyHeaderError")
                if ended:
                    raise
                raise EOFError(error) from None
            ended = False
            return header

    return Header
