"""The app: its pages, and the keys and commands that work on all of them."""

import gc
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from textual import events
from textual.app import SystemCommand
from textual.filter import LineFilter
from textual.screen import Screen

from ion_engine.building.settings import Settings
from ion_engine.runtime.events import Job
from ion_tui.app import preferences, theme
from ion_tui.app.base import BaseApp
from ion_tui.app.dialogs.choosers import PickTokenizer
from ion_tui.app.dialogs.help import HelpScreen
from ion_tui.app.jobs import task
from ion_tui.app.keys import KEYS, PAGE_CHARACTERS, PLACE_KEYS, TAB_KEYS
from ion_tui.app.navigation import DESTINATIONS, HOME, PLACE_OF
from ion_tui.app.saving import save, save_before_quitting
from ion_tui.app.screens.page import Page
from ion_tui.app.session import Current
from ion_tui.app.widgets.paths import PathInput
from ion_tui.app.widgets.safety import ControlCharacterFilter
from ion_tui.display.source import Source

_SECONDS_TO_STOP = 0.5


class IonApp(BaseApp, inherit_bindings=False):
    TITLE = "ion"
    CSS_PATH = "app.tcss"
    # Not modes: the first visit to each of those parses all the style sheets again, twice.
    SCREENS: ClassVar[dict[str, Callable[[], Screen]]] = {
        name: destination.screen for name, destination in DESTINATIONS.items()
    }
    BINDINGS: ClassVar = [*KEYS, *TAB_KEYS, *PLACE_KEYS]

    def __init__(
        self,
        tokenizer_path: str | None = None,
        source: Source | None = None,
        settings: Settings | None = None,
        output: str | None = None,
    ) -> None:
        self._filter = ControlCharacterFilter()
        super().__init__()
        self.session.chosen_source = source
        self.session.settings = settings or self.session.settings
        self.session.output = output or self.session.output
        self._first_tokenizer, self._given = tokenizer_path, (source, settings, output)
        for ours in (theme.DARK, theme.LIGHT):
            self.register_theme(ours)
        self.theme = name if (name := preferences.theme()) in self.available_themes else theme.DARK.name

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return theme.class_colours(dark=self.current_theme.dark)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._filter]

    def on_mount(self) -> None:
        self.push_screen(HOME.name)
        self.theme_changed_signal.subscribe(self, self._theme_changed)
        if self._first_tokenizer is not None:
            self.action_open(self._first_tokenizer, *self._given)
        elif self.session.chosen_source:
            self.call_later(self.action_go, "corpus")

    @task
    async def on_ready(self) -> None:
        await self.jobs.run("preload", _preload)

    def on_unmount(self) -> None:
        self.jobs.close(patience=0)

    def _theme_changed(self, _: Any) -> None:
        if self.theme != theme.DARK.name or preferences.theme() in self.available_themes:
            preferences.remember_theme(self.theme)
        self.session_changed()

    @property
    def _page(self) -> Page | None:
        """The page on show, behind any dialog. There is none at the very start."""
        return next((screen for screen in self.screen_stack if isinstance(screen, Page)), None)

    def session_changed(self) -> None:
        if page := self._page:
            page.catch_up()

    def jobs_changed(self) -> None:
        if page := self._page:
            page.check_obstacle()

    @property
    def destination(self) -> str:
        return self._page.page_name if self._page else HOME.name

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown | events.Paste) and not event.is_forwarded:
            browsing = (
                isinstance(event, events.Key)
                and event.character in PAGE_CHARACTERS
                and not self.in_dialog
                and "1" in self.active_bindings
            )
            if browsing != self.browsing:
                self.browsing = browsing
                self.refresh_bindings()
        await super().on_event(event)

    @property
    def _siblings(self) -> list[str]:
        """The pages of the place on show."""
        return [name for name, place in PLACE_OF.items() if place is PLACE_OF.get(self.destination)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        current = self.session.current
        return {
            "command_palette": not self.in_dialog,  # there it could open no page
            "save": current is not None,
            "undo": bool(current and current.previous),
            "turn": len(self._siblings) > 1,
        }.get(action, True)

    async def action_turn(self, pages: int) -> None:
        names = self._siblings
        await self.action_go(names[(names.index(self.destination) + pages) % len(names)])

    def action_undo(self) -> None:
        self.session.undo()
        self.tell("Undone.")

    def action_tab(self) -> None:
        if not (isinstance(self.focused, PathInput) and self.focused.complete()):
            self.action_focus_next()

    @task
    async def action_open(self, path: str | None = None, *given: Any) -> None:
        """This drops nothing: the current build stays in the list."""
        files = dict.fromkeys(map(preferences.shortened, preferences.recent()), "")
        chosen = path or await self.ask(
            PickTokenizer("Open a tokenizer", self.session.earlier_builds() | files)
        )
        if isinstance(chosen, Current):
            self.session.restore(chosen)
        else:
            await self.session.open(chosen, *given)
        if self.destination == HOME.name:
            self.browsing = True  # nothing has been typed yet, so the keys 1 to 6 lead on from the text box
            await self.action_go("preview")

    @task
    async def action_save(self) -> None:
        await save(self)

    @task
    async def action_quit(self) -> None:  # type: ignore[override]
        if not any(screen.id == "quitting" for screen in self.screen_stack):
            await save_before_quitting(self)
            self.exit()

    def action_help(self) -> None:
        if isinstance(self.screen, HelpScreen):
            self.screen.action_answer()
        else:
            self.push_screen(HelpScreen(self.screen))

    def action_toggle_dark(self) -> None:
        self.theme = (theme.LIGHT if self.current_theme.dark else theme.DARK).name

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        if isinstance(screen, Page):
            yield SystemCommand("Build now", f"Build from {self.session.source.name}", self.action_build)
            yield SystemCommand("Open", "Open a tokenizer, or return to an earlier build", self.action_open)
            if self.session.current is not None:
                yield SystemCommand("Save", "Save the tokenizer", self.action_save)
            for name, place in PLACE_OF.items():
                page = DESTINATIONS[name]  # the palette searches only a command's title
                title = f"{place.title} › {page.title}" + f" ({page.topics})" * bool(page.topics)
                yield SystemCommand(title, page.purpose, partial(self.action_go, name))
        yield SystemCommand("Help", "Show the keys and the commands", self.action_help)
        yield SystemCommand("Light or dark", "Switch between ion's two themes", self.action_toggle_dark)
        yield SystemCommand("Theme", "Choose among all the themes", self.action_change_theme)
        yield SystemCommand("Quit", "Leave ion", self.action_quit)


def _preload(job: Job) -> None:
    """Import, while the user reads the first screen, what would otherwise delay a key."""
    # The Hugging Face libraries' bars share a lock between processes. Making it starts a helper process on
    # macOS, which fails while Textual holds stderr.
    import_module("tqdm").tqdm.set_lock(threading.RLock())
    screens = (f"ion_tui.app.screens.{name}" for name in DESTINATIONS)
    # The first kernel makes Numba load SciPy's BLAS, which holds the interpreter for a tenth of a second.
    for module in (*screens, "plotext", "numba", "scipy.linalg"):
        job.check()
        import_module(module)


def run(*arguments: Any) -> int:
    """Run `IonApp(*arguments)` until the user quits, and return the exit status."""
    # Each time the interface wakes, it waits this long for a computing thread to release the interpreter.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(200_000, 20, 100)  # a full collection would stop it for a tenth of a second
    app = IonApp(*arguments)
    app.run()
    status = app.return_code or 0
    if status and app.session.current is not None and app.session.unsaved:  # the interface itself failed
        rescued = Path(tempfile.mkdtemp(prefix="ion-"), "tokenizer.json")
        app.session.current.tokenizer.save(rescued)
        print(f"The unsaved tokenizer is in {rescued}", file=sys.stderr)
    if not app.jobs.close(patience=_SECONDS_TO_STOP):
        # The terminal is restored. An ordinary exit would wait for the engine's pools of threads.
        sys.stdout.flush()
        os._exit(status)
    gc.freeze()  # or the interpreter would sweep the whole heap on its way out
    return status
