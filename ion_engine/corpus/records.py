"""Files of records: JSON Lines, JSON, CSV and TSV."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple, TextIO, cast

import numpy as np

from ion_engine.corpus import batches
from ion_engine.corpus.batches import Batch, check_utf8
from ion_engine.corpus.chat_records import CONVERSATION_FIELDS
from ion_engine.corpus.fields import BadField, Fields
from ion_engine.corpus.messages import is_messages
from ion_engine.corpus.opening import Format
from ion_engine.corpus.values import EXACT_JSON, parsed
from ion_engine.runtime.errors import IonError, Message, Setting

MAX_RECORD_LENGTH = 2**28
_READ_LENGTH = 2**20
_HEADER_SEARCH_LINES = 20
_FIELD_SEARCH_RECORDS = 1000
_ARRAY = re.compile(r"\s*\[\s*(?:\{|$)")
_SPACE = re.compile(r"[\s\ufeff]*")


class BadRecord(Exception):
    """What is wrong at a line. The caller, who knows the file and where reading began, words the error."""

    def __init__(self, line: int, *problem: object) -> None:
        self.line, self.problem = line, Message(*problem)

    def in_file(self, name: str, lines_before: int = 0) -> IonError:
        return IonError(f"{name}, line {self.line + lines_before}: ", self.problem, ".")


def _too_long(line: int) -> BadRecord:
    return BadRecord(line, f"a record is longer than the limit of {MAX_RECORD_LENGTH // 2**20} MB")


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_LENGTH), ""), 1):
        if len(line) == MAX_RECORD_LENGTH:
            raise _too_long(number)
        yield line


def _not_json(error: Exception, line: int) -> BadRecord:
    reason = "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
    return BadRecord(line, f"this is not valid JSON ({str(reason).removesuffix(' at')})")


def json_line_records(
    file: TextIO, loads: Callable[[str], Any] = EXACT_JSON.decode, first_line: int = 1
) -> Iterator[tuple[Any, int]]:
    """Each record and its line."""
    for number, line in enumerate(_lines(file), first_line):
        if line.isspace():
            continue
        if number == 1 and _ARRAY.match(line) and not is_messages(parsed(line)):
            raise BadRecord(1, "this is a JSON array, not JSON Lines. End the file's name in .json")
        try:
            record = loads(line.lstrip("\ufeff"))  # files that were joined keep their byte-order marks
        except (ValueError, RecursionError) as error:
            raise _not_json(error, number) from None
        yield record, number


def _plain_records(block: bytes, fields: Fields) -> Batch | None:
    """The texts of some JSON Lines, if each line is one object with plain text in `fields.plain_key`."""
    import pyarrow
    from pyarrow.json import ParseOptions, ReadOptions, read_json

    # pyarrow refuses a value in a column of type null, so a record that has messages too is left alone.
    others = dict.fromkeys(() if fields.paths else CONVERSATION_FIELDS, pyarrow.null())
    parsing = ParseOptions(pyarrow.schema({fields.plain_key: pyarrow.string(), **others}), False, "ignore")
    try:
        check_utf8(block)
        table = read_json(pyarrow.BufferReader(block), ReadOptions(False, len(block) + 1), parsing)
    except (pyarrow.ArrowException, UnicodeError):
        return None
    # It accepts two records on a line, and one on two lines. No record has `}`, a line break and `{` inside.
    data = np.frombuffer(block, np.uint8)
    breaks = np.flatnonzero(data[:-1] == ord("\n"))
    before, after = data[breaks - 1 - (data[breaks - 1] == ord("\r"))], data[breaks + 1]
    if len(table) != len(breaks) + 1 or (before != ord("}")).any() or (after != ord("{")).any():
        return None
    return Batch.of_column(table.column(0).chunk(0))


def _utf8_blocks(stream: io.BufferedReader, fields: Fields) -> Iterator[str | Batch]:
    """JSON Lines in blocks. One with a blank line, a chat or a mistake is read line by line."""
    line = 1
    while block := stream.read(batches.BATCH_BYTES):
        size = len(block)
        block += stream.readline(MAX_RECORD_LENGTH)
        if len(block) - size == MAX_RECORD_LENGTH:
            raise _too_long(line + block.count(b"\n", 0, -1))
        # A small file is not worth loading pyarrow for, and a huge record not worth parsing twice.
        is_usual = (len(block) > size or line > 1) and len(block) < 4 * batches.BATCH_BYTES
        if is_usual and (batch := _plain_records(block, fields)):
            yield batch
            line += len(batch.ends)
        else:
            lines = io.TextIOWrapper(io.BytesIO(block), "utf-8-sig")
            yield from _texts(json_line_records(lines, first_line=line), fields)
            line += block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")


class _JsonStream:
    """JSON values one at a time, so that an array larger than memory can be read."""

    def __init__(self, read: Callable[[int], str], decoder: json.JSONDecoder) -> None:
        self._read, self._text, self._position = read, "", 0
        self._decode = decoder.raw_decode
        self.line = 1

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        held = len(self._text) - self._position
        if held >= MAX_RECORD_LENGTH:
            raise _too_long(self.line)
        if more := self._read(max(held, _READ_LENGTH)):  # doubling keeps the retries linear
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)

    def next_character(self) -> str:
        """The next character that is not white space, left unread; or "" at the end."""
        while True:
            self._move_to(_SPACE.match(self._text, self._position).end())  # type: ignore[union-attr]
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def take(self, character: str) -> bool:
        if found := self.next_character() == character:
            self._position += 1
        return found

    def value(self) -> tuple[Any, int]:
        """The next value and the line on which it starts."""
        self.next_character()
        line = self.line
        while True:
            try:
                value, end = self._decode(self._text, self._position)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16
                if not (cut_short and self._read_more()):
                    self._move_to(error.pos)
                    raise _not_json(error, self.line) from None
            except (ValueError, RecursionError) as error:
                raise _not_json(error, line) from None
            else:
                self._move_to(end)
                return value, line

    def items(self) -> Iterator[tuple[Any, int]]:
        """The values of the array whose opening bracket was just taken."""
        while not self.take("]"):
            yield self.value()
            if not self.take(",") and self.next_character() != "]":
                raise BadRecord(self.line, "this is not valid JSON (Expecting ',' or ']')")


def json_records(
    file: TextIO, fields: Fields, decoder: json.JSONDecoder = EXACT_JSON
) -> Iterator[tuple[Any, int]]:
    """Each record and its line: from an array, an object that wraps one, or records one after another."""
    stream = _JsonStream(file.read, decoder)
    first = True
    while stream.next_character():
        if stream.take("["):
            yield from stream.items()
        else:
            value, line = stream.value()
            alone = first and not stream.next_character()
            for record in _unwrapped(value, fields, line) if alone else [value]:
                yield record, line
        first = False


def _unwrapped(value: Any, fields: Fields, line: int) -> list[Any]:
    """The records of a whole file such as `{"data": [{"text": …}, …]}` or `{"text": […]}`."""
    if not isinstance(value, dict):
        return [value]
    tables = {
        name: item
        for name, item in value.items()
        if isinstance(item, list) and item and isinstance(item[0], dict) and not is_messages(item)
    }
    names = fields.among(value)
    if not names:
        if any(
            is_messages(item.get("messages") if isinstance(item, dict) else item) for item in value.values()
        ):
            return [value]  # one chat record, whose lists are its tools and the like
        holding = [table for table in tables.values() if fields.columns(table[0])] or [*tables.values()]
        return holding[0] if len(holding) == 1 else [value]
    name, items = names[0], value[names[0]]
    if isinstance(items, list) and not is_messages(items) and len(fields.paths) < 2:
        if name in tables and not fields.paths:  # as in {"conversations": [{"messages": …}, …]}
            return items
        rest = "".join(fields.paths)[len(name) + 1 :]
        if not rest.partition(".")[0].isdecimal():
            return [{name: item} for item in items] if rest else items
    for other, table in tables.items() if not fields.paths else ():
        if inner := fields.among(table[0]):
            raise BadRecord(
                line,
                f"both the object and the records in its {other!r} have text. Choose with ",
                Setting(fields.setting, f"{other}.{inner[0]}"),
                " or ",
                Setting(fields.setting, name),
            )
    return [value]


def _find_header(lines: list[str], fields: Fields, usual: str) -> tuple[int, str, list[str]]:
    """The first row that names the fields: how many lines lie up to its end, its delimiter and its cells."""
    likely: list[str] = []
    for index in range(min(len(lines), _HEADER_SEARCH_LINES)):
        splits = []
        for mark in (usual, *",;\t|"):
            reader = csv.reader(lines[index : index + _HEADER_SEARCH_LINES], delimiter=mark)
            try:
                splits.append((next(reader, []), mark, index + reader.line_num))
            except csv.Error as error:
                raise BadRecord(index + 1, f"the row is malformed ({error})") from None
        splits.sort(key=lambda split: -len(split[0]))
        for cells, delimiter, end in splits:
            # Only titles may stand above a header, and they fill fewer cells. If a full row stands above,
            # this is a row of data that happens to hold the field's name.
            above = csv.reader(lines[:index], delimiter=delimiter)
            if fields.columns(cells) and all(sum(map(bool, row)) < max(len(cells), 2) for row in above):
                return end, delimiter, cells
        likely = likely or [cell for cell in splits[0][0] if cell]
    raise BadRecord(1, fields.missing(likely))


def _is_quoted(lines: list[str], *, whole: bool) -> bool:
    """Whether tab-separated lines quote cells as spreadsheets do, rather than hold quotes as plain text."""
    try:
        list(csv.reader(lines, delimiter="\t", strict=True))
    except csv.Error as error:
        return not whole and "end of data" in str(error)
    return True


class Table(NamedTuple):
    """The options of `csv.reader`, each column to read, and each row that is not blank with its line."""

    dialect: dict[str, Any]
    columns: dict[str, int]
    rows: Iterator[tuple[list[str], int]]


def open_table(file: TextIO, fields: Fields, usual_delimiter: str) -> Table | None:
    """The table in a CSV or TSV file, or `None` if the file is blank."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_LENGTH))
    lines = _lines(file)
    start, length = [], 0
    while length < _READ_LENGTH and (line := next(lines, "")):
        start.append(line)
        length += len(line)
    if not any(map(str.strip, start)):
        return None
    end, delimiter, names = _find_header(start, fields, usual_delimiter)
    columns = {name: names.index(name) for name in fields.columns(names)}
    body = start[end:]
    plain = delimiter == "\t" and not _is_quoted(body, whole=length < _READ_LENGTH)
    quoting: Any = csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL
    # Under a header typed as `id, text`, the space belongs to the delimiter, and may come before a quote.
    spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
    dialect = {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": spaced, "strict": True}
    # Nothing says which cell a short row lacks, so it is accepted only if the text is the first column.
    named = max(index for index, name in enumerate(names, 1) if name.strip())
    least = named if any(columns.values()) else 1
    return Table(dialect, columns, _rows(chain(body, lines), dialect, end + 1, least, len(names)))


def _rows(
    lines: Iterator[str], dialect: dict[str, Any], line: int, least: int, width: int
) -> Iterator[tuple[list[str], int]]:
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for each in lines:
            taken.append(each)
            yield each

    try:
        for cells in csv.reader(taking(), **dialect):
            # In a table of one column a comma is text: a spreadsheet set to semicolons does not quote it.
            row = [dialect["delimiter"].join(cells)] if width == 1 else cells
            if len(taken) > 1 and width > 1 and dialect["delimiter"] == "\t" and _are_rows(taken, width):
                raise BadRecord(
                    line,
                    f"a quote opens here and closes on line {line + len(taken) - 1}, yet each of these lines "
                    "is a whole row. Quote the cells as a spreadsheet does, or save the table as JSON Lines",
                )
            if any(map(str.strip, row)):
                if len(row) < least or any(row[width:]):
                    raise BadRecord(line, f"the row has {len(row)} cells but the header has {width}")
                yield row, line
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        raise BadRecord(line, f"the row is malformed ({error})") from None


def _are_rows(lines: list[str], width: int) -> bool:
    """Whether each line could be a tab-separated row. One that starts with a tab is only indented."""
    return all(line.count("\t") == width - 1 and line[0] != "\t" for line in lines if line.strip())


def _padded(found: Iterator[tuple[Any, int]], fields: Fields, at_start: bool) -> Iterator[tuple[Any, int]]:
    """The records, with null for each field that they lack.

    A field that none of the first records has is probably mistyped. It stays absent, which is an error.
    """
    first: list[tuple[Any, int]] = []
    unseen = set(fields.paths or ["text"]) if at_start else set()
    while unseen and len(first) < _FIELD_SEARCH_RECORDS and (item := next(found, None)):
        first.append(item)
        unseen &= set(fields.absent(item[0]))
    for record, line in chain(first, found):
        absent = [path for path in fields.absent(record) if path not in unseen]
        yield {**record, **dict.fromkeys(absent)} if absent else record, line


def read_texts(file: TextIO, format: Format, fields: Fields, at_start: bool = True) -> Iterator[str | Batch]:
    """The text of each record in JSON Lines, JSON, CSV or TSV."""
    found: Iterator[tuple[Any, int]] = iter(())
    if format == "jsonl" and file.encoding == "utf-8-sig" and fields.plain_key and not fields.ignored:
        return _utf8_blocks(cast(io.BufferedReader, file.buffer), fields)
    if format in ("jsonl", "json"):
        found = json_records(file, fields) if format == "json" else json_line_records(file)
        found = _padded(found, fields, at_start) if fields.sparse else found
    elif table := open_table(file, fields, "\t" if format == "tsv" else ","):
        _, columns, rows = table
        found = (({name: row[index] for name, index in columns.items()}, line) for row, line in rows)
    return _texts(found, fields)


def _texts(found: Iterator[tuple[Any, int]], fields: Fields) -> Iterator[str]:
    for record, line in found:
        try:
            yield fields.text_of(record)
        except BadField as problem:
            raise BadRecord(line, problem) from None
