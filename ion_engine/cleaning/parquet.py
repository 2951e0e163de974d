"""Parquet files, in which only the columns that hold the text are made anew."""

from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from ion_engine.cleaning.splicing import texts_in
from ion_engine.cleaning.workers import Items
from ion_engine.corpus.fields import Fields
from ion_engine.corpus.lines import BadRecord
from ion_engine.corpus.parquet import open_parquet
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.text import batched

_ROWS = 4096


class _Text(str):
    """A string in a row, and the `value` to write in its place."""

    value: str | bytes


def items(path: str, fields: Fields, encoding: str | None) -> Items:
    """First the schema. Then each batch's texts, followed by its table and the rows that hold them."""
    import pyarrow

    def marked(value: Any) -> Any:
        if isinstance(value, str | bytes):
            with suppress(UnicodeError):  # such as a picture beside the text
                text = _Text(value if isinstance(value, str) else value.decode(encoding or "utf-8"))
                text.value = value
                return text
        return value

    number = 0
    try:
        with open_parquet(path) as file:
            names = file.schema_arrow.names
            if not (columns := fields.among(names)):
                raise IonError(f"{path}: ", fields.missing(names), ".")
            yield "", file.schema_arrow
            for table in map(pyarrow.table, file.iter_batches(_ROWS, use_threads=False)):
                rows = _map_leaves(marked, table.select(columns).to_pylist())
                for row in rows:
                    number += 1
                    yield from ((str(text), text) for text in texts_in(row, fields, number))
                yield "", (table, rows)
    except BadRecord as bad:
        raise IonError(f"{path}, row {number}: ", bad.problem, ".") from None


def write(file: IO[bytes], cleaned: Items) -> None:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    _, schema = next(cleaned)
    with ParquetWriter(file, schema) as writer:
        for text, kept in cleaned:
            if not isinstance(kept, _Text):
                table, rows = kept
                rows = _map_leaves(lambda leaf: leaf.value if isinstance(leaf, _Text) else leaf, rows)
                for name in rows[0] if rows else ():
                    column = schema.field(name)
                    values = pyarrow.array([row[name] for row in rows], column.type)
                    table = table.set_column(schema.get_field_index(name), column, values)
                writer.write_table(table)
            elif text != kept:
                kept.value = text


def write_texts(file: IO[bytes], cleaned: Items, field: str) -> None:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    schema = pyarrow.schema({field: "string"})
    with ParquetWriter(file, schema) as writer:
        for texts in batched((text for text, _ in cleaned), _ROWS, lambda _: 1):
            writer.write_table(pyarrow.table([texts], schema=schema))


def _map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _map_leaves(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_leaves(change, item) for item in value]
    return change(value)
