"""Reading a pipe more than once."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ion_engine.corpus.batches import texts_in
from ion_engine.corpus.local import File
from ion_engine.corpus.parts import Part, Section
from ion_engine.runtime.errors import IonError

MAX_KEPT_BYTES = 2**29


class Replay(Part):
    """A pipe's texts, copied to a nameless temporary file as they pass, up to `MAX_KEPT_BYTES`."""

    def __init__(self, file: File) -> None:
        super().__init__(size=0, stamp="")
        self._name = file.name
        self._unread = ((counted, text) for texts, counted in file.sections() for text in texts_in(texts))
        self._count = 0
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._copy.close)

    def __iter__(self) -> Iterator[str]:
        return (text for _, text in self._replay())

    def sections(self) -> Iterator[Section]:
        for counted, group in groupby(self._replay(), key=lambda item: item[0]):
            yield Section((text for _, text in group), counted)

    def _replay(self) -> Iterator[tuple[Any, str]]:
        count = position = 0
        while True:
            if count < self._count:
                if self._copy.closed:
                    raise IonError(f"This command reads {self._name} twice, but it is too large: use a file.")
                self._copy.seek(position)
                item = pickle.load(self._copy)
            elif (item := next(self._unread, None)) is None:
                return
            else:
                self._keep(item, position)
            count += 1
            position = 0 if self._copy.closed else self._copy.tell()
            yield item

    def _keep(self, item: tuple[Any, str], position: int) -> None:
        self._count += 1
        if position > MAX_KEPT_BYTES:
            self._copy.close()
        if not self._copy.closed:
            pickle.dump(item, self._copy)
