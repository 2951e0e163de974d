"""A choice of corpus, and the command that would build from it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from ion_engine.building.settings import Settings
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Progress
from ion_engine.runtime.inputs import files_at
from ion_tui.display.job_options import changed_options, command_line
from ion_tui.display.text import visible

if TYPE_CHECKING:
    from ion_engine.corpus import Corpus

SAMPLE = "sample"


@dataclass(frozen=True)
class Source:
    """`options` are keyword arguments of `Corpus`. If `mix`, the one path is a mix's file."""

    paths: tuple[str, ...] = (SAMPLE,)
    options: Mapping[str, Any] = field(default_factory=dict)
    mix: bool = False
    _listeners: list[Progress] = field(default_factory=list, init=False, repr=False, compare=False)

    def open(self, progress: Progress | None = None) -> Corpus:
        """The same corpus each time, since a pipe opens only once. Notices go to the latest `progress`."""
        if progress is not None:
            self._listeners[:] = [progress]
        if self.mix:  # read afresh, as the user may have edited its weights since
            from ion_engine.corpus import Mix

            return Mix.from_file(self.paths[0], progress=self._pass_on)
        return self._corpus

    @cached_property
    def _corpus(self) -> Corpus:
        from ion_engine.corpus import Corpus

        return Corpus(self.paths, progress=self._pass_on, **self.options)

    @property
    def sources(self) -> tuple[str, ...]:
        return self.paths

    def files(self) -> Iterator[str]:
        """What no write may replace. A source that has gone since it was chosen must not prevent saving."""
        try:
            yield from self.open().files()
        except IonError:
            yield from (file for path in self.paths for file in files_at(path))

    def _pass_on(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)

    @property
    def name(self) -> str:
        first = visible(PurePath(self.paths[0]).name or self.paths[0])
        return first if len(self.paths) == 1 else f"{first} and {len(self.paths) - 1} more"

    def tokenize_command(self, settings: Settings, output: str) -> str:
        words = [
            "ion",
            "tokenize",
            *["--mix"] * self.mix,
            *map(_not_a_flag, self.paths),
            "-o",
            _not_a_flag(output),
        ]
        return shlex.join(words + command_line({**self.options, **changed_options(settings)}))


def _not_a_flag(path: str) -> str:
    return f"./{path}" if path.startswith("-") and path != "-" else path
