"""Files and archives as parts: whole files, and ranges of large ones."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
from typing import Any

from ion_engine.corpus import archives, documents, parquet, parts, records
from ion_engine.corpus.detection import format_of, needs_detection
from ion_engine.corpus.layout import Entry, Kind, Layout, kind_in_folder
from ion_engine.corpus.opening import (
    Format,
    NotDownloaded,
    Unreadable,
    as_text,
    codec_for,
    is_compressed,
    kind_of,
    name_of,
    open_binary,
    open_text,
    refuse_pointer,
)
from ion_engine.corpus.parts import Options, Part, Section
from ion_engine.corpus.pieces import pieces, separated
from ion_engine.runtime.errors import IonError, Message
from ion_engine.runtime.text import to_bytes

Notify = Callable[[str], None]

READ_ONLY = {"warc": "a web archive", "notebook": "a notebook"}
_SKIPS_NAMED = 10
_BYTES_LISTED, _MEMBERS_LISTED = 2**22, 10_000
_TYPICAL_COMPRESSION = 3
_SCAN_BYTES = 2**16
# A line break, and then the first byte of a UTF-8 character that cannot be white space or a byte-order mark.
_LINE_START = re.compile(rb"\n[!-~\xc3-\xe0\xe4-\xed]")


@dataclass(frozen=True)
class File(Part):
    """A file or an archive; or its Parquet row groups in `span`; or about the bytes in `span`.

    `notify` hears of the members that are skipped. It stays behind when the part goes to another process.
    """

    path: str
    name: str
    format: Format
    options: Options
    span: tuple[int, int] | None = None
    notify: Notify | None = field(default=None, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "notify": None}

    def around_start(self, length: int) -> tuple[str, str] | None:
        if self.format != "text" or self.options.document_separator or not (self.span and self.span[0]):
            return None

        def read(start: int, end: int) -> str:
            with open_binary(self.path, (max(start, 0), end)) as stream:
                return io.TextIOWrapper(
                    stream, "utf-8-sig", "ignore", "" if self.options.verbatim else None
                ).read()

        at, size = self._aligned(*self.span)[0], 4 * (length + 1)
        return read(at - size, at)[-length:], read(at, at + size)[:length]

    def __iter__(self) -> Iterator[str]:
        for section in self.sections():
            yield from section.texts

    def sections(self) -> Iterator[Section]:
        if self.format == "parquet" and self.stamp:
            yield Section(self.options.kept(self._read_parquet(None)))
            return
        span = self.span and self._aligned(*self.span)
        with open_binary(self.path, span) as stream:
            if span is None and archives.is_archive(self.name, stream):
                yield from self._members(stream)
            else:
                yield (self if self.stamp or self.format != "text" else self._detected(stream))._section(
                    stream, span
                )

    def _detected(self, stream: io.BufferedReader) -> "File":
        """A pipe or an archive's member, whose first bytes can be seen only now."""
        return replace(self, format=format_of(self.name, stream.peek(), self.options))

    def _section(self, stream: io.BufferedReader, span: tuple[int, int] | None = None) -> Section:
        if self.format == "parquet":
            texts = self._read_parquet(stream)
        elif self.format == "warc":
            texts = documents.pages(stream, self.name, self.options.encoding)
        elif self.format == "notebook":
            texts = self._read_notebook(stream)
        else:
            texts = self._read_lines(stream, span)
        if self.format != "text":
            return Section(self.options.kept(texts))
        return Section(texts, "documents" if self.options.document_separator else "lines")

    def _contents(
        self, stream: io.BufferedReader, skip: Notify
    ) -> Iterator[tuple[str, Entry, io.BufferedReader]]:
        """Each member's path inside the archive, its kind and size, and its bytes."""
        stored = os.path.getsize(self.path) if self.stamp else sys.maxsize
        seekable = self.path if self.stamp and not is_compressed(self.path) else None
        for name, size, content in archives.Archive(self.name, stored, skip).members(stream, seekable):
            kind = kind_in_folder(name, content.peek, self.options)
            yield name[len(self.name) + 1 :], Entry(kind, size), content

    def layout(self) -> Layout:
        """An archive's. A tar archive has no list of its members, so only its start is looked at."""
        entries: dict[str, Entry] = {}
        left, is_complete = sys.maxsize if archives.is_zip(self.name) else _BYTES_LISTED, False
        if self.stamp:  # a pipe cannot be read twice
            with suppress(IonError), open_binary(self.path) as stream:  # reading will report any damage
                for name, entry, _ in self._contents(stream, lambda reason: None):
                    entries[name], left = entry, left - entry.size
                    if left < 0 or len(entries) == _MEMBERS_LISTED:
                        break
                else:
                    is_complete = True
        return Layout(self.name, entries, self.options.hf_split, is_complete=is_complete)

    def _members(self, stream: io.BufferedReader) -> Iterator[Section]:
        layout, skips = self.layout(), Skips(self.name, self.notify)
        skips.announce(layout)
        for inner, (kind, _), content in self._contents(stream, skips.add):
            name = f"{self.name}/{inner}"
            if reason := layout.reason_to_leave(inner, kind):
                if inner not in layout.entries:
                    skips.add(f"{name}: ", reason, ".")
                continue
            try:
                refuse_pointer(content, name)
                texts, counted = replace(self, path=name, name=name)._detected(content)._section(content)
                first = list(islice(texts, 1))
            except IonError as error:
                skips.add_error(name, kind, error, isinstance(error, Unreadable) or layout.needs(inner, kind))
                continue
            original, texts = layout.original_of(inner, kind, chain(first, texts))
            if original:
                skips.add(f"{name}: it is a copy of {original}.")
            else:
                skips.kinds_read.add(kind)
                yield Section(texts, counted)
        skips.finish()

    def _read_parquet(self, stream: io.BufferedReader | None) -> Iterator[str]:
        return parquet.read_parquet(self.path, self.options.fields, self.span, self.options.encoding, stream)

    def _read_notebook(self, stream: io.BufferedReader) -> Iterator[str]:
        with as_text(stream, self.name, self.options.encoding, None) as file:
            yield from documents.notebook(file, self.name)

    def _read_lines(self, stream: io.BufferedReader, span: tuple[int, int] | None) -> Iterator[str]:
        start, separator = span[0] if span else 0, self.options.document_separator
        newline = "" if self.options.verbatim and self.format == "text" and not separator else None
        try:
            with as_text(stream, self.name, self.options.encoding, newline, span) as file:
                if self.format != "text":
                    yield from records.read_texts(file, self.format, self.options.fields, at_start=start == 0)
                elif separator:
                    yield from separated(file.read, separator)
                else:
                    yield from pieces(file.read, continues=start > 0)
        except records.BadRecord as bad:
            raise bad.in_file(self.name, self._lines_before(start)) from None

    def _aligned(self, start: int, end: int) -> tuple[int, int]:
        """Each offset moves on to a line or a separator, so neighbouring ranges agree on where they meet."""
        first = start and self._boundary(start, end)
        return (first, self._boundary(end, os.path.getsize(self.path))) if first < end else (end, end)

    def _boundary(self, position: int, limit: int) -> int:
        pattern, overlap = _LINE_START, 1
        if self.format == "text" and (separator := self.options.document_separator):
            mark = to_bytes(separator)
            pattern, overlap = re.compile(b"(?s)." + re.escape(mark)), len(mark)
        with open(self.path, "rb") as file:
            for offset in range(position, limit, _SCAN_BYTES):
                file.seek(offset - 1)
                if match := pattern.search(file.read(_SCAN_BYTES + overlap)):
                    return min(offset + match.start(), limit)
        return limit

    def _lines_before(self, position: int) -> int:
        if position == 0:
            return 0
        with open_text(self.path, self.options.encoding, span=(0, position)) as file:
            return sum(piece.count("\n") for piece in pieces(file.read))


def whole_file(path: str, options: Options, notify: Notify | None = None) -> File:
    format, compression = kind_of(path)
    if not os.path.isfile(path):  # a pipe has no suffix to tell its format
        format = "json" if format == "text" and options.text_field else format
        return File(0, "", path, name_of(path), format, options, notify=notify)
    if needs_detection(path, options):
        with open_binary(path) as stream:
            format = format_of(path, stream.peek(), options)
    status = os.stat(path)
    size = status.st_size * (_TYPICAL_COMPRESSION if compression or archives.is_zip(path) else 1)
    stamp = f"{os.path.abspath(path)} {status.st_size} {status.st_mtime_ns}"
    return File(size, stamp, path, path, format, options, notify=notify)


def is_archive(path: str) -> bool:
    with open_binary(path) as stream:
        return archives.is_archive(path, stream)


def divide(file: File) -> list[File]:
    """The file in parts of about `PART_BYTES`, if it can be read from the middle."""
    if file.size <= parts.PART_BYTES:
        return [file]
    if file.format == "parquet":
        return _divide_parquet(file)
    by_lines = file.format in ("text", "jsonl") and codec_for(file.options.encoding) == "utf-8-sig"
    if not by_lines or is_compressed(file.path) or is_archive(file.path):
        return [file]
    if file.format == "text" and not _is_found_from_anywhere(file.options.document_separator or ""):
        return [file]
    count = -(-file.size // parts.PART_BYTES)
    edges = [file.size * index // count for index in range(count + 1)]
    return [replace(file, size=end - start, span=(start, end)) for start, end in pairwise(edges)]


def _is_found_from_anywhere(separator: str) -> bool:
    """Whether a search that starts in the middle of a file finds the same separators as one from its start.

    It does not for `---`, which matches `-----` in three places, or for a line break, which may be CRLF.
    """
    overlaps = any(separator.startswith(separator[start:]) for start in range(1, len(separator)))
    return not overlaps and "\n" not in separator


def _divide_parquet(file: File) -> list[File]:
    if kind_of(file.path)[1]:
        return [file]
    with parquet.open_parquet(file.path) as table:
        sizes = [table.metadata.row_group(index).total_byte_size for index in range(table.num_row_groups)]
    return [replace(file, size=sum(sizes[start:end]), span=(start, end)) for start, end in parts.runs(sizes)]


class NothingToRead(IonError):
    """Every file of a directory or an archive was skipped, as those of images.zip are."""


class Skips:
    """Names the first files that are skipped in a directory or an archive, and counts the rest."""

    def __init__(self, place: str, notify: Notify | None) -> None:
        self._place, self._notify = place, notify or (lambda message: None)
        self._count, self._last, self._unread_data = 0, "", ""
        self.kinds_read: set[Kind] = set()

    def announce(self, layout: Layout) -> None:
        for notice in layout.notices():
            self._notify(notice)
            self._last = notice

    def add(self, *parts: object) -> None:
        # A name comes from an archive's maker, and may hold a line break.
        one_line = (
            re.sub(r"[\r\n]+", " ", part) if isinstance(part, str) else part for part in Message(*parts).parts
        )
        self._count, self._last = self._count + 1, Message("Skipped ", *one_line)
        if self._count <= _SKIPS_NAMED:
            self._notify(self._last)

    def add_error(self, name: str, kind: Kind, error: IonError, is_needed: bool) -> None:
        if is_needed or (isinstance(error, NotDownloaded) and kind != "other"):
            raise error
        self.add("" if str(error).startswith((f"{name}, ", f"{name}: ")) else "a file: ", error)
        if kind != "about" and (kind != "other" or kind_of(name)[0] == "json"):
            self._unread_data = self._last

    def finish(self) -> None:
        if self._count > _SKIPS_NAMED:
            self._notify(f"Skipped {self._count - _SKIPS_NAMED:,} more in {self._place}.")
        if self.kinds_read == {"about"} and self._unread_data:
            raise IonError(
                f"{self._place} holds no data that ion can read, only files about it. ", self._unread_data
            )
        if self._last and not self.kinds_read:
            raise NothingToRead(f"{self._place} holds no file that ion can read. ", self._last)
