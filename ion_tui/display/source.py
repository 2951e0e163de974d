"""A choice of corpus, and the commands that would read it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Progress
from ion_engine.runtime.inputs import files_at
from ion_tui.display.job_options import command_line
from ion_tui.display.options import Table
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

    def arguments(self, flag: str = "") -> list[str]:
        """The words that give this source to a command, with `flag` before each path if it takes one."""
        flag = "--mix" if self.mix else flag
        paths = [word for path in self.paths for word in (flag, _not_a_flag(path)) if word]
        return paths + command_line(dict(self.options))


def shell_command(name: str, rows: Table, *arguments: str, **options: Any) -> str:
    """The command `name`, whose table is `rows`. Options that would change nothing are left out.

    >>> from ion_tui.display.job_options import EXPORT
    >>> shell_command("export", EXPORT, to="gguf", inexact=False, output="my file.gguf")
    "ion export --to gguf --output 'my file.gguf'"
    """
    given = {
        key: value
        for key, value in options.items()
        if value not in (None, rows[key].usual) and (value is not False or "/" in rows[key].flags)
    }
    return shlex.join(["ion", name, *arguments, *command_line(given, rows)])


def _not_a_flag(path: str) -> str:
    return f"./{path}" if path.startswith("-") and path != "-" else path
