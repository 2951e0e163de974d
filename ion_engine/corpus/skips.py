"""Telling the user which files of a directory or an archive are skipped, and stopping if data would be."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ion_engine.corpus.layout import Kind, Layout, Skipped
from ion_engine.corpus.opening import NotDownloaded, Notify, kind_of
from ion_engine.runtime.errors import IonError, Message

_SKIPS_NAMED = 10


class NothingToRead(IonError):
    """Every file of a directory or an archive was skipped, as those of images.zip are."""


class Skips:
    """Names the first files that are skipped in `place`, and counts the rest."""

    def __init__(self, place: str, notify: Notify) -> None:
        self._place, self._notify = place, notify
        self._count, self._last, self._unread_data = 0, "", ""
        self._kinds_read: set[Kind] = set()

    def announce(self, layout: Layout) -> None:
        for notice in layout.notices():
            self._notify(notice)
            self._last = notice

    def add(self, *parts: object) -> None:
        # A name comes from an archive's maker, and may hold a line break.
        one_line = (
            re.sub(r"[\r\n]+", " ", part) if isinstance(part, str) else part for part in Message(*parts).parts
        )
        self._count, self._last = self._count + 1, Message("Skipped ", *one_line)
        if self._count <= _SKIPS_NAMED:
            self._notify(self._last)

    @contextmanager
    def trying(self, path: str, kind: Kind, is_needed: bool, *fatal: type[IonError]) -> Iterator[None]:
        """Skip the file if the block cannot read it, unless it is needed or the error is one of `fatal`."""
        try:
            yield
            self._kinds_read.add(kind)
        except Skipped as reason:
            self.add(f"{path}: it is {reason}.")
        except IonError as error:
            is_missing = isinstance(error, NotDownloaded) and kind != "other"
            if is_missing or isinstance(error, fatal) or (is_needed and not isinstance(error, NothingToRead)):
                raise
            self.add("" if str(error).startswith((f"{path}, ", f"{path}: ")) else "a file: ", error)
            if kind != "about" and (kind != "other" or kind_of(path)[0] == "json"):
                self._unread_data = self._last

    def finish(self) -> None:
        if self._count > _SKIPS_NAMED:
            self._notify(f"Skipped {self._count - _SKIPS_NAMED:,} more in {self._place}.")
        if self._kinds_read == {"about"} and self._unread_data:
            raise IonError(
                f"{self._place} holds no data that ion can read, only files about it. ", self._unread_data
            )
        if self._last and not self._kinds_read:
            raise NothingToRead(f"{self._place} holds no file that ion can read. ", self._last)
