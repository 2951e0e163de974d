"""Choosing the corpus, with a look at it before anything long starts."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, ClassVar

from rich import filesize
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from ion_engine.runtime.errors import IonError
from ion_tui.app import preferences
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.form import Note, titled
from ion_tui.app.widgets.source_form import SourceForm
from ion_tui.display.messages import with_labels
from ion_tui.display.source import Source
from ion_tui.display.text import visible

if TYPE_CHECKING:
    from ion_engine.corpus import Peek

_LINES = 50


class CorpusScreen(Page):
    NAME = "corpus"
    BUTTONS: ClassVar = {"mix": "Mix in more", "clean": "Clean it", "proceed": "Continue"}
    FIRST_FOCUS = "Tabs"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "proceed", "Continue"), *FORM_KEYS]

    _known: Source | None = None  # the session's source, as the form last saw or set it
    _peeked: Source | None = None
    _readable = False

    def body(self) -> ComposeResult:
        yield titled(SourceForm(self.session.source), "Source")
        yield titled(Note(id="lines"), "First lines")

    def sync(self) -> None:
        if self.session.source != self._known:
            self.query_one(SourceForm).show(self.session.source)
            self._choose()

    def on_source_form_changed(self) -> None:
        self._choose()

    def _choose(self, *, insist: bool = False) -> bool:
        """Take the form's source, and look at it if that is quick or the user insists."""
        form, lines = self.query_one(SourceForm), self.query_one("#lines", Note)
        try:
            source = form.source
        except IonError as error:
            self._reset()
            (lines.complain if insist else lines.say)(with_labels(error))
            return False
        if insist:
            self.session.source = source
        if source == self._peeked and (self._readable or self.app.jobs.running("peek")):
            return True
        # A folder is not walked unasked: "/" is on the way to every absolute path.
        is_there = os.path.exists if source == self.session.source else os.path.isfile
        local = all(is_there(os.path.expanduser(path)) for path in source.paths)
        if source != self.session.source:  # merely seeing the sample here does not choose it
            self.session.source = source
        self._reset()
        if insist or local or form.kind == "sample":
            self._peeked = source
            lines.say("Reading the first lines…")
            self.app.jobs.start(
                "peek", lambda job: source.open(job.progress).peek(_LINES), self._show, failed=lines.complain
            )
        else:
            lines.say("Press Enter to read its first lines.")
        return True

    def _reset(self) -> None:
        self.app.jobs.cancel("peek")
        self._known, self._peeked, self._readable = self.session.source, None, False
        self.summary.say("")

    def _show(self, peek: Peek) -> None:
        source, self._readable = self.session.source, True
        numbered = (
            Content.assemble((f"{number:>2} ", "$muted"), visible(line))
            for number, line in enumerate(peek.lines, 1)
        )
        self.query_one("#lines", Note).say(Content("\n").join(numbered))
        size = "size unknown until it is read" if peek.size is None else filesize.decimal(peek.size)
        summary = Content.assemble(("✓ ", "$success"), (size, "bold"), f"  {source.name}")
        self.summary.say(summary)

    async def action_proceed(self) -> None:
        if self._choose(insist=True) and (self._readable or self.query_one(SourceForm).kind == "sample"):
            preferences.add_to_history(*self.session.source.paths)
            await self.app.action_go("settings")
