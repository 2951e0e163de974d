"""The text of each record in JSON Lines, JSON, CSV or TSV."""

import io
from collections.abc import Iterator
from itertools import chain
from typing import Any, TextIO, cast

import numpy as np

from ion_engine.corpus import batches
from ion_engine.corpus.batches import Batch, check_utf8
from ion_engine.corpus.chat_records import CONVERSATION_FIELDS
from ion_engine.corpus.fields import BadField, Fields
from ion_engine.corpus.json_records import json_line_records, json_records
from ion_engine.corpus.lines import MAX_RECORD_LENGTH, BadRecord, too_long
from ion_engine.corpus.opening import Format
from ion_engine.corpus.tables import open_table

_FIELD_SEARCH_RECORDS = 1000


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
            raise too_long(line + block.count(b"\n", 0, -1))
        # A small file is not worth loading pyarrow for, and a huge record not worth parsing twice.
        is_usual = (len(block) > size or line > 1) and len(block) < 4 * batches.BATCH_BYTES
        if is_usual and (batch := _plain_records(block, fields)):
            yield batch
            line += len(batch.ends)
        else:
            lines = io.TextIOWrapper(io.BytesIO(block), "utf-8-sig")
            yield from _texts(json_line_records(lines, first_line=line), fields)
            line += block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")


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
    if format == "jsonl" and file.encoding == "utf-8-sig" and fields.plain_key and not fields.ignored:
        return _utf8_blocks(cast(io.BufferedReader, file.buffer), fields)
    if format in ("jsonl", "json"):
        found = json_records(file, fields) if format == "json" else json_line_records(file)
        found = _padded(found, fields, at_start) if fields.sparse else found
    else:
        _, _, columns, rows = open_table(file, fields, format)
        found = (({name: row[at] for name, at in columns.items()}, line) for row, line, _ in rows if row)
    return _texts(found, fields)


def _texts(found: Iterator[tuple[Any, int]], fields: Fields) -> Iterator[str]:
    for record, line in found:
        try:
            yield fields.text_of(record)
        except BadField as problem:
            raise BadRecord(line, problem) from None
