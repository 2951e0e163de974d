"""CSV and TSV files: finding the header and the dialect, and reading the rows."""

import csv
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple, TextIO

from ion_engine.corpus.fields import Fields
from ion_engine.corpus.lines import MAX_RECORD_LENGTH, BadRecord, lines_of

DELIMITERS = {"csv": ",", "tsv": "\t"}  # the usual ones
_HEADER_SEARCH_LINES = 20
_START_LENGTH = 2**20  # the dialect is told from this much text

Rows = Iterator[tuple[list[str], int, str]]  # a row's cells (none if it is blank), its line and its raw text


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
    """The raw text through the header, the options of `csv.reader`, each column to read, and the rows."""

    heading: str
    dialect: dict[str, Any]
    columns: dict[str, int]
    rows: Rows


def open_table(file: TextIO, fields: Fields, format: str) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_LENGTH))
    lines = lines_of(file)
    start, length = [], 0
    while length < _START_LENGTH and (line := next(lines, "")):
        start.append(line)
        length += len(line)
    is_whole = length < _START_LENGTH
    if is_whole and not any(map(str.strip, start)):
        return Table("".join(start), {}, {}, iter(()))
    end, delimiter, names = _find_header(start, fields, DELIMITERS[format])
    columns = {name: names.index(name) for name in fields.columns(names)}
    body = start[end:]
    plain = delimiter == "\t" and not _is_quoted(body, whole=is_whole)
    quoting: Any = csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL
    # Under a header typed as `id, text`, the space belongs to the delimiter, and may come before a quote.
    spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
    dialect = {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": spaced, "strict": True}
    # Nothing says which cell a short row lacks, so it is accepted only if the text is the first column.
    named = max(index for index, name in enumerate(names, 1) if name.strip())
    least = named if any(columns.values()) else 1
    rows = _rows(chain(body, lines), dialect, end + 1, least, len(names))
    return Table("".join(start[:end]), dialect, columns, rows)


def _rows(lines: Iterator[str], dialect: dict[str, Any], line: int, least: int, width: int) -> Rows:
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
            if not any(map(str.strip, row)):
                row = []
            elif len(row) < least or any(row[width:]):
                raise BadRecord(line, f"the row has {len(row)} cells but the header has {width}")
            yield row, line, "".join(taken)
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        raise BadRecord(line, f"the row is malformed ({error})") from None


def _are_rows(lines: list[str], width: int) -> bool:
    """Whether each line could be a tab-separated row. One that starts with a tab is only indented."""
    return all(line.count("\t") == width - 1 and line[0] != "\t" for line in lines if line.strip())
