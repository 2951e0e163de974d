"""The format of a file whose name does not give one, from its first bytes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ion_engine.corpus.fields import BadField, Fields
from ion_engine.corpus.messages import is_messages
from ion_engine.corpus.opening import HEAD_BYTES, Format, codec_for, kind_of, suffix_of
from ion_engine.corpus.parts import Options

_RECORDS_TRIED = 5
_WARC = re.compile(rb"WARC/\d\.\d+\r?\n[\w-]+:")
_OPENS_A_RECORD = re.compile(r'(\[\s*)?\{\s*"')
_NEXT_RECORD = re.compile(r"[\s,\[]*(?=\{)")
_DEFAULT_FIELD = re.compile(r'"(text|messages|conversations?)"\s*:', re.IGNORECASE)


def needs_detection(name: str, options: Options) -> bool:
    """A `.txt` file is plain text, unless the user names a field."""
    return kind_of(name)[0] == "text" and (suffix_of(name) != "txt" or bool(options.text_field))


def format_of(name: str, head: bytes, options: Options) -> Format:
    """`head` is the start of the file, decompressed.

    JSON with no suffix, such as WikiExtractor's `wiki_00`, is read as records if they have text in a default
    field, or if the user names a field.
    """
    if not needs_detection(name, options):
        return kind_of(name)[0]
    if _WARC.match(head):
        return "warc"
    if head.startswith(b"PAR1") and b"\0" in head:
        return "parquet"
    has_field = bool(options.text_field)
    if options.document_separator:
        return "text"
    text = head[:HEAD_BYTES].decode(codec_for(options.encoding), "ignore").lstrip()
    first_line = re.split("[\r\n]", text, maxsplit=1)[0]
    if not _OPENS_A_RECORD.match(text):
        return _table_format(first_line, options.fields) if has_field else "text"
    records = [*islice(_records(text), _RECORDS_TRIED)]
    is_cut = not records and len(head) >= HEAD_BYTES  # the first record is longer than the head
    if not (has_field or any(map(_has_text, records)) or (is_cut and _DEFAULT_FIELD.search(text))):
        return "text"
    is_one_line = first_line.rstrip().endswith("}") or first_line == text
    return "jsonl" if text[0] == "{" and is_one_line else "json"


def _table_format(header: str, fields: Fields) -> Format:
    cells = [cell.strip('\r" ') for cell in re.split("[,;\t|]", header)]
    is_header = len(cells) > 1 and fields.among(cells) and not any(" " in cell for cell in cells)
    if not is_header:
        return "text"
    return "tsv" if "\t" in header else "csv"


def _records(text: str) -> Iterator[Any]:
    """The objects at the start of JSON Lines or of an array."""
    end = 0
    with suppress(ValueError, RecursionError):
        while opening := _NEXT_RECORD.match(text, end):
            record, end = json.JSONDecoder().raw_decode(text, opening.end())
            yield record


def _has_text(record: Any) -> bool:
    try:
        return bool(Fields().text_of(record))
    except BadField:
        return is_messages(record.get("messages"))  # then reading will say what is wrong with them
