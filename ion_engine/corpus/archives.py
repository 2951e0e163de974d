"""Zip and tar archives, read member by member. Nothing is unpacked under its own name."""

import io
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import PurePosixPath
from typing import IO, Any

from ion_engine.corpus.opening import (
    Notify,
    Unreadable,
    buffered,
    explained,
    kind_of,
    refuse_pointer,
    seekable,
    suffix_of,
    unpacked,
)

MAX_MEMBERS = 10_000_000
MAX_DEPTH = 3
MAX_EXPANSION = 1000
FREE_BYTES = 2**28  # any archive may unpack to this much
_ZIP_TAIL_BYTES = 2**17  # the last records, and a comment of up to 64 KB

Member = tuple[str, int, io.BufferedReader]


def is_archive(name: str, stream: io.BufferedReader) -> bool:
    """`stream` is decompressed. A tar archive may be called just x.xz, or come from a pipe.

    For zip only the name tells, as .docx and .epub files are zip archives too.
    """
    return stream.peek()[257:263] in (b"ustar\0", b"ustar ") or suffix_of(name) in ("zip", "tar")


class Archive:
    """One pass through the archive called `name`, and those in it. `size` is its bytes as stored."""

    def __init__(self, name: str, size: int, skip: Notify) -> None:
        self._name, self._skip = name, skip
        self._allowed = max(size * MAX_EXPANSION, FREE_BYTES)
        self._bytes = self._members = 0

    def members(self, stream: io.BufferedReader, path: str) -> Iterator[Member]:
        """Each file's name, size and decompressed bytes, which last until the next is asked for.

        `path` is where the archive is stored, if anywhere, which spares copying a zip archive.
        """
        return self._within(self._name, buffered(stream, self._name, count=self._count), path, 1)

    def _within(self, name: str, stream: io.BufferedReader, path: str, depth: int) -> Iterator[Member]:
        if depth > MAX_DEPTH:
            raise Unreadable(f"Cannot read {name}: archives are nested more than {MAX_DEPTH} deep.")
        entries = self._zip(name, stream, path) if suffix_of(name) == "zip" else self._tar(name, stream)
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
                        yield from self._within(member, data, "", depth + 1)
                    else:
                        yield member, size, data

    def _count(self, size: int) -> None:
        self._bytes += size
        self._admit(0, 0)

    def _admit(self, members: int, size: int) -> None:
        """Check the limits before `members` more, which claim to hold `size` bytes, are unpacked."""
        self._members += members
        if self._members > MAX_MEMBERS:
            raise Unreadable(f"Cannot read {self._name}: it has over {MAX_MEMBERS:,} members.")
        if self._bytes + size > self._allowed:
            raise Unreadable(
                f"Cannot read {self._name}: it unpacks to over {MAX_EXPANSION:,} times its size. "
                "If that is right, unpack it first."
            )

    def _zip(self, name: str, stream: IO[bytes], path: str) -> Any:
        """In the order of a directory: each file's name, its size, and its stream or why to skip it."""
        with explained(name), seekable(stream, path) as file, zipfile.ZipFile(file) as archive:
            entries = sorted(archive.infolist(), key=lambda entry: entry.filename.split("/"))
            _check_count(file, len(entries))
            self._admit(len(entries), sum(entry.file_size for entry in entries))
            for entry in entries:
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
                        if not entry.is_dir():
                            yield entry.filename, entry.file_size, content

    def _tar(self, name: str, stream: IO[bytes]) -> Any:
        """As `_zip`, but in the order stored, since a compressed archive cannot seek."""
        with (
            explained(name),
            tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictHeader, ignore_zeros=True) as archive,
        ):
            while entry := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # or it would remember them all
                self._admit(1, entry.size)
                if entry.isfile():
                    yield entry.name, entry.size, archive.extractfile(entry)
                elif not entry.isdir():
                    yield entry.name, 0, "it is not a regular file"


def _check_count(file: IO[bytes], listed: int) -> None:
    """A zip archive's last record counts the members. `zipfile` ignores it, so a wrong length hides some."""
    file.seek(max(file.seek(0, io.SEEK_END) - _ZIP_TAIL_BYTES, 0))
    tail = file.read()
    end = tail.rfind(b"PK\5\6")
    stated = int.from_bytes(tail[end + 10 : end + 12], "little")
    if stated == 0xFFFF and (end := tail.rfind(b"PK\6\6", 0, end)) >= 0:
        stated = int.from_bytes(tail[end + 32 : end + 40], "little")
    if stated not in (listed, listed % 2**16):  # without Zip64, some writers let the count wrap
        raise EOFError(f"its directory lists {listed:,} of {stated:,} members")


class _StrictHeader(tarfile.TarInfo):
    """`tarfile` takes a damaged or missing header for the archive's end. Only blocks of zeros are that."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Any:
        after_zeros, archive.after_zeros = getattr(archive, "after_zeros", False), False
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            kind = type(error).__name__
            archive.after_zeros = kind == "EOFHeaderError" or (after_zeros and kind == "EmptyHeaderError")
            if archive.after_zeros:
                raise
            raise EOFError(error) from None
