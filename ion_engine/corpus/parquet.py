"""Parquet files, and the rows of any Arrow table."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from ion_engine.corpus import batches
from ion_engine.corpus.batches import Batch
from ion_engine.corpus.chat_records import CHAT_FIELDS
from ion_engine.corpus.fields import BadField, Fields
from ion_engine.corpus.messages import MEDIA_KEYS
from ion_engine.corpus.opening import open_binary, seekable
from ion_engine.corpus.values import Decoded, folded
from ion_engine.runtime.errors import IonError, Setting

_MOST_ROWS = 1024
_MESSAGES = re.compile(r"\b(role|from):|json|map<", re.IGNORECASE)  # an Arrow type that may hold messages


@contextmanager
def open_parquet(path: str) -> Iterator[Any]:
    with open_binary(path) as stream, seekable(stream, path) as file, parsed(file, path) as table:
        yield table


@contextmanager
def parsed(file: IO[bytes], name: str, read_bytes: int = 2**20) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        yield ParquetFile(file, buffer_size=read_bytes, pre_buffer=False)
    except (pyarrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        raise IonError(f"Cannot read {name} as Parquet: {reason}.") from error


def texts_of(
    file: IO[bytes],
    name: str,
    fields: Fields,
    encoding: str | None,
    row_groups: range | None = None,
    read_bytes: int = 2**20,
) -> Iterator[str | Batch]:
    row = 0
    try:
        with parsed(file, name, read_bytes) as table:
            schema, groups = table.schema_arrow, row_groups or range(table.num_row_groups)
            columns = columns_of(schema, fields)
            row = 1 + sum(table.metadata.row_group(index).num_rows for index in range(groups.start))
            for group in groups:
                for batch in table.iter_batches(_rows_at_once(table, group), [group], columns, False):
                    for item in texts_in(batch, schema.names, fields, encoding):
                        yield item
                        row += len(item.ends) if isinstance(item, Batch) else 1
    except BadField as problem:
        place = f"{name}, row {row}" if row else name
        raise IonError(f"{place}: ", problem, ".") from None


def _rows_at_once(table: Any, group: int) -> int:
    """As many as fill a batch, up to a limit: a text that repeats is stored once, and so looks small."""
    stored = table.metadata.row_group(group)
    return min(stored.num_rows * batches.BATCH_BYTES // (stored.total_byte_size + 1) + 1, _MOST_ROWS)


def columns_of(schema: Any, fields: Fields) -> list[str]:
    """The columns to read. Those of bytes, such as pictures, are read only if they are asked for."""
    kinds = {column.name: str(column.type) for column in schema}
    columns = fields.columns(schema.names, [name for name, kind in kinds.items() if _MESSAGES.search(kind)])
    if not columns:
        raise fields.missing(schema.names)
    asked = fields.among(schema.names)
    return [
        name
        for name in columns
        if name in asked or folded(name) in CHAT_FIELDS or "binary" not in kinds[name]
    ]


def texts_in(batch: Any, names: Sequence[str], fields: Fields, encoding: str | None) -> batches.Contents:
    """The text of each row of an Arrow batch. `names` are all the table's columns, read or not."""
    if batch.schema.names == [fields.plain_key] and str(batch.schema.types[0]) in ("string", "large_string"):
        batch.validate(full=True)
        whole = Batch.of_column(batch.column(0))
        return [whole] if whole else [text or "" for text in batch.column(0).to_pylist()]
    kinds = {column.name: column.type for column in batch.schema if _holds_json(column.type)}
    media = {name: True for name in names if name in MEDIA_KEYS}  # too large to read, but not to be ignored

    def text_of(row: dict[str, Any]) -> str:
        for name, kind in kinds.items():
            decoded = _decoded(row[name], kind)
            # `datasets` stores the text "42" as the number, since it is valid JSON.
            row[name] = row[name] if isinstance(decoded, int | float) else decoded
        try:
            return fields.text_of(_as_json(media | row, encoding or "utf-8"), padded=True)
        except UnicodeError:
            problem = f"the binary column is not {encoding or 'UTF-8'} text. Name its encoding with "
            raise BadField(problem, Setting("encoding")) from None

    return map(text_of, batch.to_pylist())


def _is_json(kind: Any) -> bool:
    return getattr(kind, "extension_name", None) == "arrow.json"


def _holds_json(kind: Any) -> bool:
    return _is_json(kind) or any(_holds_json(kind.field(index).type) for index in range(kind.num_fields))


def _decoded(value: Any, kind: Any) -> Any:
    """The value of an Arrow type, with each string of JSON type in it parsed."""
    if value is None or not _holds_json(kind):
        return value
    if _is_json(kind):
        try:
            return json.loads(value, object_pairs_hook=Decoded)
        except (ValueError, RecursionError):
            raise BadField("a column of JSON type holds what is not valid JSON") from None
    if isinstance(value, list):
        return [_decoded(item, kind.field(0).type) for item in value]
    if isinstance(value, tuple):  # an entry of a map
        return value[0], _decoded(value[1], kind[1].type)
    return {name: _decoded(item, kind[name].type) for name, item in value.items()}


def _as_json(value: Any, encoding: str) -> Any:
    """Older writers store text as binary, and Arrow gives a map as a list of pairs."""
    if type(value) is dict:
        return {key: item if type(item) is str else _as_json(item, encoding) for key, item in value.items()}
    if isinstance(value, list):
        if value and isinstance(value[0], tuple):
            return {str(_as_json(key, encoding)): _as_json(item, encoding) for key, item in value}
        return [_as_json(item, encoding) for item in value]
    return value.decode(encoding) if isinstance(value, bytes) else value
