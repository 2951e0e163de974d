"""Noticing that a file changed while it was being read."""

import os
import stat
import time
from collections.abc import Iterable

from ion_engine.corpus import Corpus
from ion_engine.corpus.opening import STDIN, name_of
from ion_engine.runtime.errors import IonError

_PAUSE_PER_CHECK = 50  # so that watching a million files takes a fiftieth of the time


class InputChanged(IonError):
    """What has been encoded may be half of one version of a file and half of another."""


class InputWatch:
    """A block that ends in `InputChanged` if one of a corpus's files is not as it was at the start.

    That replaces any other error, such as the invalid JSON at the end of a file that was cut short.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        paths = texts.files() if isinstance(texts, Corpus) else ()
        self._states = {path: state for path in paths if (state := _state(path))}
        self._next_check = 0.0

    def __enter__(self) -> "InputWatch":
        return self

    def __exit__(self, *exception: object) -> None:
        self._check()

    def poll(self) -> None:
        """Check now and then, so that a long run stops early."""
        if (started := time.monotonic()) >= self._next_check:
            self._check()
            self._next_check = started + (time.monotonic() - started) * _PAUSE_PER_CHECK

    def _check(self) -> None:
        for path, state in self._states.items():
            if _state(path) != state:
                raise InputChanged(
                    f"{name_of(path)} was changed or removed while it was being read: start again."
                )


def _state(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(0 if path == STDIN else path)
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None
