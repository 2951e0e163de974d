"""JSON and CSV files, copied character for character but for the texts that are cleaned.

Parsing and writing a record anew would change its other fields: 1e400 into Infinity, or "007" into 007.
Each text comes with what stands before it in the file, and with a function that spells its cleaned form.
"""

import csv
import json
import json.scanner
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO, Any, TextIO

from ion_engine.cleaning.workers import Items
from ion_engine.corpus.fields import BadField, Fields
from ion_engine.corpus.json_records import json_line_records, json_records
from ion_engine.corpus.lines import BadRecord
from ion_engine.corpus.opening import STDIN, Format, name_of, open_text
from ion_engine.corpus.tables import DELIMITERS, open_table
from ion_engine.runtime.errors import Setting

_as_json = json.JSONEncoder(ensure_ascii=False).encode
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


def items(path: str, format: Format, fields: Fields, encoding: str | None) -> Items:
    piped = path == STDIN  # which has no name to say whether it holds an array or lines
    try:
        with open_text(path, encoding, newline="") as file:
            if format in DELIMITERS:
                yield from _table_items(file, fields, format)
            else:
                yield from _json_items(file, fields, by_line=format == "jsonl" and not piped, as_lines=piped)
    except BadRecord as bad:
        raise bad.in_file(name_of(path)) from None


def new_records(texts: Iterable[str], format: Format, field: str) -> Items:
    """A file whose records have only this one field."""
    delimiter = DELIMITERS.get(format)

    def record(text: str) -> str:
        # In a table, an empty cell that is not quoted would be a blank line.
        return (_cell(delimiter, True, text) or '""') if delimiter else _as_json({field: text})

    if format == "json":
        before = "[\n"
        for text in texts:
            yield text, (before, record)
            before = ",\n"
        yield _copied("\n]\n" if before == ",\n" else "[]\n")
        return
    if delimiter:
        yield _copied(record(field) + "\n")
    for text in texts:
        yield text, ("", lambda cleaned: record(cleaned) + "\n")


def write(file: IO[bytes], cleaned: Items) -> None:
    for text, (before, spell) in cleaned:
        # This is how JSON spells a lone surrogate.
        file.write((before + spell(text)).encode("utf-8", "backslashreplace"))


def _copied(raw: str) -> tuple[str, Any]:
    """An item that has no text, and is written as `raw`."""
    return "", (raw, str)


def _replaced(before: str, text: str, raw: str, spell: Callable[[str], str]) -> tuple[str, Any]:
    """An item whose text keeps its `raw` spelling unless cleaning changes it."""
    return str(text), (before, lambda cleaned: raw if cleaned == text else spell(cleaned))


def texts_in(record: Any, fields: Fields, line: int) -> list[Any]:
    """The very strings that hold the record's text."""
    try:
        found = fields.found(record) if isinstance(record, dict) else [("", record)]
        if all(isinstance(value, str) for _, value in found):
            return [value for _, value in found]
        fields.text_of(record)  # refuses what is no conversation either
    except BadField as problem:
        raise BadRecord(line, problem) from None
    example = Setting("text_field", f"{found[0][0] or 'messages'}.content")
    raise BadRecord(line, "this is a conversation. Name the part to clean, as in ", example)


class _String(str):
    """Its `place` is its start and end in a JSON file, or its column in a table."""

    place: Any

    def at(self, place: Any) -> "_String":
        self.place = place
        return self


class _Object(dict[str, Any]):
    place: tuple[int, int]


class _JsonFile:
    """Keeps what a reader reads of a file until it is taken, and tells where each string and object was."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._held = ""  # the file from `_start` to `end`
        self._start = self.end = self.taken = 0
        decoder: Any = json.JSONDecoder(object_pairs_hook=_Object)
        decoder.parse_string, decoder.parse_object = self._string, self._object
        decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
        self.decoder = decoder

    def read(self, size: int) -> str:
        return self._keep(self._file.read(size))

    def readline(self, size: int) -> str:
        return self._keep(self._file.readline(size))

    def _keep(self, more: str) -> str:
        self._held, self._start = self._held[self.taken - self._start :] + more, self.taken
        self.end += len(more)
        return more

    def take(self, end: int) -> str:
        start, self.taken = self.taken, end
        return self._held[start - self._start : end - self._start]

    def _string(self, text: str, start: int, strict: bool) -> tuple[_String, int]:
        value, end = json.decoder.scanstring(text, start, strict)  # type: ignore[attr-defined]
        return _String(value).at(self._place(text, start, end)), end

    def _object(self, position: tuple[str, int], *options: Any) -> tuple[_Object, int]:
        value, end = json.decoder.JSONObject(position, *options)  # type: ignore[attr-defined]
        value.place = self._place(*position, end)
        return value, end

    def _place(self, text: str, start: int, end: int) -> tuple[int, int]:
        offset = self.end - len(text)  # what is being parsed always ends where reading has got to
        return offset + start - 1, offset + end


def _json_items(file: TextIO, fields: Fields, *, by_line: bool, as_lines: bool) -> Items:
    """`by_line` reads JSON Lines. `as_lines` keeps only the records, and puts each on a line."""
    source: Any = _JsonFile(file)
    if by_line:
        found = json_line_records(source, source.decoder.decode)
    else:
        found = json_records(source, fields, source.decoder)

    def take(end: int) -> str:
        return _LINE_BREAK.sub("", source.take(end)) if as_lines else str(source.take(end))

    for record, line in found:
        try:
            texts = {text.place: text for text in texts_in(record, fields, line)}
            start, end = record.place if as_lines else getattr(record, "place", (0, 0))
        except (AttributeError, RecursionError):  # the reader made this record without the decoder
            raise BadRecord(line, "the record is nested too deeply to be cleaned here") from None
        if as_lines:
            source.take(start)
        for (first, last), text in sorted(texts.items()):
            yield _replaced(take(first), text, take(last), _as_json)
        if end >= source.taken:
            yield _copied(take(end) + "\n" if as_lines else take(end))
    if not as_lines:
        yield _copied(take(source.end))


def _table_items(file: TextIO, fields: Fields, format: Format) -> Items:
    heading, dialect, columns, rows = open_table(file, fields, format)
    yield _copied(heading)
    for row, line, raw in rows:
        cells = {name: _String(row[index]).at(index) for name, index in columns.items() if row}
        wanted = {text.place for text in texts_in(cells, fields, line)} if row else set()
        quotes = dialect["quoting"] != csv.QUOTE_NONE
        start = written = 0
        for index, cell in enumerate(row):
            while dialect["skipinitialspace"] and raw.startswith(" ", start):
                start += 1
            is_quoted = quotes and raw.startswith('"', start)
            end = start + len(_quoted(cell) if is_quoted else cell)
            if len(row) == 1:  # which may hold bare delimiters
                end = len(raw.rstrip("\r\n"))
            if index in wanted:
                spell = _quoted if is_quoted else partial(_cell, dialect["delimiter"], quotes)
                yield _replaced(raw[written:start], cell, raw[start:end], spell)
                written = end
            start = end + 1
        yield _copied(raw[written:])


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _cell(delimiter: str, quotes: bool, text: str) -> str:
    if not quotes:
        return text.replace("\n", " ")  # cleaning makes one of U+2028, and it would end the row
    return _quoted(text) if any(mark in text for mark in (delimiter, '"', "\n")) else text
