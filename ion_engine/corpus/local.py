"""Files and archives as parts: whole files, and ranges of large ones."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise, repeat
from typing import Any

from ion_engine.corpus import archives, batches, documents, parquet, parts, records, text
from ion_engine.corpus.batches import Batch, Contents, texts_in
from ion_engine.corpus.detection import format_of, needs_detection
from ion_engine.corpus.layout import Entry, Layout, kind_in_folder
from ion_engine.corpus.lines import BadRecord
from ion_engine.corpus.opening import (
    Format,
    Notify,
    Unreadable,
    as_text,
    can_seek,
    codec_for,
    explained,
    ignore,
    kind_of,
    name_of,
    open_binary,
    refuse_pointer,
    seekable,
    suffix_of,
)
from ion_engine.corpus.parts import Options, Part, Section
from ion_engine.corpus.pieces import pieces, separated
from ion_engine.corpus.skips import Skips
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.text import to_bytes

READ_ONLY = {"warc": "a web archive", "notebook": "a notebook"}
_BYTES_LISTED, _MEMBERS_LISTED = 2**22, 10_000
_TYPICAL_COMPRESSION = 3
_SCAN_BYTES = 2**16
# A line break, and then the first byte of a UTF-8 character that cannot be white space or a byte-order mark.
_LINE_START = re.compile(rb"\n[!-~\xc3-\xe0\xe4-\xed]")


@dataclass(frozen=True)
class File(Part):
    """A file or an archive; or its Parquet `row_groups`; or about the bytes in `span`.

    `notify` hears of the members that are skipped. It stays behind when the part goes to another process.
    """

    path: str
    name: str
    format: Format
    options: Options
    span: tuple[int, int] | None = None
    row_groups: range | None = None
    notify: Notify = field(default=ignore, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "notify": ignore}

    def around_start(self, length: int) -> tuple[str, str] | None:
        if self.format != "text" or self.options.document_separator or not (self.span and self.span[0]):
            return None

        def read(start: int, end: int) -> str:
            with open_binary(self.path, (max(start, 0), end)) as stream:
                return io.TextIOWrapper(
                    stream, "utf-8-sig", "ignore", "" if self.options.verbatim else None
                ).read()

        (at, end), size = self._aligned(*self.span), 4 * (length + 1)
        if at == end:  # no line starts in this range
            return "", ""
        return read(at - size, at)[-length:], read(at, at + size)[:length]

    def __iter__(self) -> Iterator[str]:
        return texts_in(self.contents(same_pieces=True))

    def contents(self, *, same_pieces: bool = False) -> Contents:
        # Small files are left as strings, so that many of them share a batch.
        as_bytes = not same_pieces and self.size >= batches.BATCH_BYTES and _has_plain_bytes(self.options)
        return chain.from_iterable(section.texts for section in self.sections(as_bytes))

    def sections(self, as_bytes: bool = False) -> Iterator[Section]:
        span = self.span and self._aligned(*self.span)
        with open_binary(self.path, span) as stream:
            if span:
                yield self._section(stream, self.format, span[0], as_bytes)
            elif archives.is_archive(self.name, stream):
                yield from self._members(stream)
            elif self.stamp or self.format != "text":
                yield self._section(stream, self.format, 0, as_bytes)
            else:  # a pipe's first bytes can be seen only now
                yield self._section(stream, format_of(self.name, stream.peek(), self.options))

    def _section(
        self, stream: io.BufferedReader, format: Format, start: int = 0, as_bytes: bool = False
    ) -> Section:
        """`stream` begins at the offset `start` in the file."""
        texts = self._read(stream, format, start, as_bytes)
        if format != "text":
            return Section(self.options.kept(texts))
        return Section(texts, "documents" if self.options.document_separator else "lines")

    def _read(self, stream: io.BufferedReader, format: Format, start: int, as_bytes: bool) -> Contents:
        name, options, separator = self.name, self.options, self.options.document_separator
        if format == "warc":
            yield from documents.pages(stream, name, options.encoding)
        elif format == "parquet":
            with explained(name), seekable(stream, self.path) as stored:
                yield from parquet.texts_of(stored, name, options.fields, options.encoding, self.row_groups)
        else:
            newline = "" if options.verbatim and format == "text" and not separator else None
            with as_text(stream, name, options.encoding, newline, at_start=start == 0) as file:
                if format == "notebook":
                    yield documents.notebook(file, name)
                elif format == "text" and as_bytes:
                    blocks = text.blocks(stream, verbatim=newline == "")
                    if separator:
                        yield from text.documents(blocks, separator)
                    else:
                        yield from map(Batch.piece, blocks, chain([start > 0], repeat(True)))
                elif format == "text":
                    yield from (
                        separated(file.read, separator)
                        if separator
                        else pieces(file.read, continues=start > 0)
                    )
                else:
                    try:
                        yield from records.read_texts(file, format, options.fields, at_start=start == 0)
                    except BadRecord as bad:
                        raise bad.in_file(name, self._lines_before(start)) from None

    def _contents(
        self, stream: io.BufferedReader, skip: Notify
    ) -> Iterator[tuple[str, Entry, io.BufferedReader]]:
        """Each member's path inside the archive, its kind and size, and its bytes."""
        stored = os.path.getsize(self.path) if self.stamp else sys.maxsize
        for name, size, content in archives.Archive(self.name, stored, skip).members(stream, self.path):
            kind = kind_in_folder(name, content.peek, self.options)
            yield name[len(self.name) + 1 :], Entry(kind, size), content

    def layout(self) -> Layout:
        """An archive's. A tar archive has no list of its members, so only its start is looked at."""
        entries: dict[str, Entry] = {}
        left, is_complete = sys.maxsize if suffix_of(self.name) == "zip" else _BYTES_LISTED, False
        if self.stamp:  # a pipe cannot be read twice
            with suppress(IonError), open_binary(self.path) as stream:  # reading will report any damage
                for name, entry, _ in self._contents(stream, ignore):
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
            with skips.trying(name, kind, layout.needs(inner, kind), Unreadable):
                refuse_pointer(content, name)
                member = replace(self, path="", name=name)
                texts, counted = member._section(content, format_of(name, content.peek(), self.options))
                yield Section(layout.unless_copy(inner, kind, texts_in(texts)), counted)
        skips.finish()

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
        with open_binary(self.path, (0, position)) as stream:
            return sum(1 for _ in io.TextIOWrapper(stream, "latin-1"))


def whole_file(path: str, options: Options, notify: Notify = ignore) -> File:
    format, compression = kind_of(path)
    if not os.path.isfile(path):  # a pipe has no suffix to tell its format
        format = "json" if format == "text" and options.text_field else format
        return File(0, "", path, name_of(path), format, options, notify=notify)
    if needs_detection(path, options):
        with open_binary(path) as stream:
            format = format_of(path, stream.peek(), options)
    status = os.stat(path)
    size = status.st_size * (_TYPICAL_COMPRESSION if compression or suffix_of(path) == "zip" else 1)
    stamp = f"{os.path.abspath(path)} {status.st_size} {status.st_mtime_ns}"
    return File(size, stamp, path, path, format, options, notify=notify)


def is_archive(path: str) -> bool:
    with open_binary(path) as stream:
        return archives.is_archive(path, stream)


def divide(file: File) -> list[File]:
    """The file in parts of about `PART_BYTES`, if it can be read from the middle."""
    if file.size <= parts.PART_BYTES or not can_seek(file.path) or is_archive(file.path):
        return [file]
    if file.format == "parquet":
        with parquet.open_parquet(file.path) as table:
            sizes = [table.metadata.row_group(index).total_byte_size for index in range(table.num_row_groups)]
        return [
            replace(file, size=sum(sizes[start:end]), row_groups=range(start, end))
            for start, end in parts.runs(sizes)
        ]
    is_utf8_json = file.format == "jsonl" and codec_for(file.options.encoding) == "utf-8-sig"
    if not (is_utf8_json or (file.format == "text" and _has_plain_bytes(file.options))):
        return [file]
    count = -(-file.size // parts.PART_BYTES)
    edges = [file.size * index // count for index in range(count + 1)]
    return [replace(file, size=end - start, span=(start, end)) for start, end in pairwise(edges)]


def _has_plain_bytes(options: Options) -> bool:
    """Whether text is UTF-8, and a search from its middle finds the same separators as one from its start.

    It does not for `---`, which matches `-----` in three places, or for a line break, which may be CRLF.
    """
    separator = options.document_separator or ""
    overlaps = any(separator.startswith(separator[start:]) for start in range(1, len(separator)))
    return codec_for(options.encoding) == "utf-8-sig" and not overlaps and "\n" not in separator
