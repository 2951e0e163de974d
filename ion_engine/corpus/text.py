"""A UTF-8 text file as batches: the documents that `pieces` or `separated` give, cut at other places."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain

from ion_engine.corpus import batches
from ion_engine.corpus.batches import Batch, as_column, check_utf8
from ion_engine.corpus.pieces import separated

_LINE_BYTES = 2**16  # a block ends with a line, unless the line goes on for longer than this
_NOT_SPACE = r"[^\t-\r\x1c-\x1f\x85\p{Z}]"  # as `str.strip` sees it
_UNFINISHED = re.compile(rb"(\r|[\xc0-\xff][\x80-\xbf]*)?\Z")  # perhaps half of a CRLF or of a character


def blocks(stream: io.BufferedReader, verbatim: bool) -> Iterator[bytes]:
    """The stream's text, checked to be UTF-8. Unless `verbatim`, its line ends become LF."""
    held = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    while block := held + (more := stream.read(batches.BATCH_BYTES) + stream.readline(_LINE_BYTES)):
        end = _UNFINISHED.search(block, len(block) - 4).start() if more else len(block)  # type: ignore[union-attr]
        block, held = block[:end], block[end:]
        check_utf8(block)
        if not verbatim and b"\r" in block:
            from pyarrow.compute import replace_substring

            replaced = replace_substring(as_column(block), "\r\n", "\n")
            block = replaced[0].as_buffer().to_pybytes().replace(b"\r", b"\n")
        if block:
            yield block


def documents(blocks: Iterator[bytes], separator: str) -> Iterator[str | Batch]:
    """The texts between separators, which must not be able to overlap as `---` does in `-----`.

    `separated` reads the last document, and all from the first that is longer than a few blocks.
    """
    from pyarrow import compute

    # A regex is found in half the time of a plain pattern.
    held, pattern = b"", "".join(rf"\x{{{ord(character):x}}}" for character in separator)
    while len(held) < 4 * batches.BATCH_BYTES and (block := next(blocks, b"")):
        texts = compute.split_pattern_regex(as_column(held + block), pattern).values
        texts, held = compute.utf8_trim(texts[:-1], "\n"), texts[-1].as_py().encode()
        if (is_kept := compute.match_substring_regex(texts, _NOT_SPACE)).false_count:
            texts = texts.filter(is_kept)
        yield from [batch] if (batch := Batch.of_column(texts)) else texts.to_pylist()
    rest = map(bytes.decode, filter(None, chain([held], blocks)))
    yield from separated(lambda _: next(rest, ""), separator)
