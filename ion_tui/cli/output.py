"""Where a command's stream of results goes."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from xopen import xopen

from ion_engine.corpus.opening import kind_of
from ion_engine.files import atomic_write, check_output


def is_stdout(path: str | None) -> bool:
    return path in (None, "-")


@contextmanager
def open_output(path: str | None, inputs: Iterable[str] = ()) -> Iterator[IO[bytes]]:
    """Standard output, or a file that appears when the block ends well, compressed as its suffix says."""
    if path is None or is_stdout(path):
        yield sys.stdout.buffer
        return
    check_output(path, inputs, compresses=True)
    with atomic_write(path) as file:
        if compression := kind_of(path)[1]:
            with xopen(file, "wb", threads=0, format=compression) as compressed:
                yield compressed
        else:
            yield file
