"""Giving a path: typed, with completion and a history, or picked from a listing."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.suggester import Suggester
from textual_fspicker import FileOpen, SelectDirectory
from textual_fspicker.parts import CurrentDirectory

from ion_tui.app import preferences
from ion_tui.app.keys import HELP
from ion_tui.app.widgets.form import TextInput

_MAX_ENTRIES = 20_000  # a folder is listed at each key, so a larger one gets no completion


def completed(typed: str) -> str:
    """`typed`, continued as a shell would, or else as the latest name in the history that starts with it."""
    if not typed or os.path.isfile(os.path.expanduser(typed)):
        return typed
    folder, start = os.path.split(typed)
    with suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder or ".")) as listing:
        entries = list(islice(listing, _MAX_ENTRIES))
        names = [one.name + os.sep * one.is_dir() for one in entries if one.name.startswith(start)]
        # Inside a folder nothing is offered until a letter is typed, since the folder itself may be meant.
        if not start or (names and len(entries) < _MAX_ENTRIES):
            return typed + os.path.commonprefix(names)[len(start) :] * bool(start)  # noqa: RUF071
    return next((name for name in preferences.history() if name.startswith(typed)), typed)


class _Completer(Suggester):
    async def get_suggestion(self, value: str) -> str:
        return completed(value)


class PathInput(TextInput):
    BINDINGS: ClassVar = [
        Binding("ctrl+r", "recall", "Recent", tooltip="Go through the paths that you gave before")
    ]

    def __init__(self, value: str = "", **options: Any) -> None:
        super().__init__(value, suggester=_Completer(use_cache=False, case_sensitive=True), **options)

    def take(self, path: str) -> None:
        self.value, self.cursor_position = path, len(path)
        self.focus()

    def complete(self) -> bool:
        """Accept the completion that is on show, and say whether there was one."""
        longer = completed(self.value)
        if longer == self.value or not (self.cursor_at_end and self.selection.is_empty):
            return False
        self.take(longer)
        return True

    def action_recall(self) -> None:
        if names := preferences.history():
            self.take(names[(names.index(self.value) + 1) % len(names) if self.value in names else 0])
        else:
            self.notify("No paths have been used yet.")


class _PickFile(FileOpen):
    BINDINGS: ClassVar = [HELP]

    def _header_area(self) -> ComposeResult:
        yield CurrentDirectory(markup=False)


class _PickFolder(SelectDirectory):
    BINDINGS: ClassVar = [HELP]

    def _input_bar(self) -> ComposeResult:
        yield CurrentDirectory(markup=False)


def browse(screen: Screen, chosen: Callable[[str], object], *, folder: bool = False) -> None:
    def picked(path: Path | None) -> None:
        if path is not None:
            screen.call_later(chosen, preferences.shortened(path))

    if screen.is_active:  # a doubled key press arrives after the picker has opened
        picker = (
            _PickFolder(title="Choose a folder", double_click_directories=False)
            if folder
            else _PickFile(title="Choose a file", double_click_directories=False, suggest_completions=False)
        )
        screen.app.push_screen(picker, picked)
