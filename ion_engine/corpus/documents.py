"""Files that wrap their text in something else: Common Crawl's WET files and Jupyter notebooks."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, TextIO

from ion_engine.corpus.lines import MAX_RECORD_LENGTH
from ion_engine.corpus.opening import Unreadable, explained
from ion_engine.runtime.errors import IonError, Setting

_RECORDS_BEFORE_A_PAGE = 100
_EMBEDDED_FILE = re.compile(r"data:[\w/.+-]{1,100};base64,[\w+/=]+", re.ASCII)


def pages(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """The text that a crawler took from each page. `stream` is decompressed."""
    from warcio.archiveiterator import WARCIterator

    archive = WARCIterator(stream, no_record_parse=True)
    archive.INC_RECORD = ""  # its own warning, which it would print
    found, others = 0, 0
    with explained(name):
        for record in archive:
            if record.length is None or not 0 <= record.length <= MAX_RECORD_LENGTH:
                raise EOFError(f"record {found + others + 1:,} has no length, or is over the limit")
            data = record.raw_stream.read()
            archive.read_to_end()
            if len(data) != record.length or archive.err_count:
                raise EOFError(f"record {found + others + 1:,} is not as long as it says")
            if record.rec_type == "conversion":
                found += 1
                yield _decoded(data, f"{name}, page {found:,}", encoding)
            elif (others := others + 1) > _RECORDS_BEFORE_A_PAGE and not found:
                break
    if others > 1 and not found:  # the first record describes the file
        raise IonError(f"{name} holds a crawl's raw responses, not their text. Give the crawl's WET file.")


def _decoded(data: bytes, place: str, encoding: str | None) -> str:
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeError:
        problem = f"{place} is not {encoding or 'UTF-8'} text. Name its encoding with "
        raise Unreadable(problem, Setting("encoding"), ".") from None


def notebook(file: TextIO, name: str) -> str:
    """One document of what its author wrote: the cells, without their outputs and embedded pictures."""
    if len(text := file.read(MAX_RECORD_LENGTH)) == MAX_RECORD_LENGTH:
        raise IonError(f"{name} is longer than the limit of {MAX_RECORD_LENGTH // 2**20} MB.")
    try:
        top = json.loads(text)
        sheets = top.get("worksheets", [top])  # as before version 4 of the format
        sources = [_source(cell) for sheet in sheets for cell in sheet["cells"]]
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        raise IonError(f"{name} is damaged, or is no Jupyter notebook.") from None
    return "\n\n".join(source.strip("\n") for source in sources if source.strip())


def _source(cell: dict[str, Any]) -> str:
    return _EMBEDDED_FILE.sub("", "".join(cell.get("source") or cell.get("input") or ""))
