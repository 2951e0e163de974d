"""The table of sources, with a look at each before anything long starts. Two or more make a mix."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich import filesize
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input

from ion_engine import corpus
from ion_engine.corpus.mix_file import read_tables, write_mix
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_tui.app import preferences
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.jobs import reported, task
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.saving import ask_where
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.chart import meter
from ion_tui.app.widgets.form import Action, Menu, Note, titled
from ion_tui.app.widgets.option_field import OptionField
from ion_tui.app.widgets.source_form import SourceForm
from ion_tui.app.widgets.token_table import column
from ion_tui.display.kinds import WEIGHT
from ion_tui.display.messages import with_labels
from ion_tui.display.options import Option
from ion_tui.display.source import Source
from ion_tui.display.text import visible

if TYPE_CHECKING:
    from ion_engine.corpus import Share

_LINES = 50
_NESTED = "A mix cannot contain another mix."
_WEIGHT = Option(
    "weight",
    "Weight",
    "Weights set the shares. A source that is too small for its share is repeated.",
    WEIGHT,
    1,
)
_MAX_REPEATS = Option(
    "max_repeats",
    "Max repeats",
    "The most times that one source is read. To keep the shares, less of the larger sources is then read.",
    WEIGHT,
    "no limit",
)


@dataclass(eq=False)
class Row:
    source: Source
    weight: float = 1
    title: str = ""

    @classmethod
    def of(cls, table: dict[str, Any]) -> Row:
        """From a mix file's table."""
        paths, weight, title = tuple(table.pop("path")), table.pop("weight"), table.pop("name")
        return cls(Source(paths, table), weight, title)

    @property
    def table(self) -> dict[str, Any]:
        name = self.title or self.source.name
        return {"path": self.source.paths, "weight": self.weight, "name": name, **self.source.options}

    def draw(self, total_weight: float, measured: Share | None) -> Content:
        share = measured.share if measured else self.weight / total_weight
        name = column(visible(self.title) or self.source.name, 23)
        read = (
            f"  {filesize.decimal(measured.bytes)}, read {float(f'{measured.repeats:.3g}'):,g}×"
            if measured
            else ""
        )
        return Content.assemble(
            name, f"{self.weight:>6g}  ", meter(share, 12, "$phrase"), f"{share:>7.1%}", read
        )


class CorpusScreen(Page):
    BUTTONS: ClassVar = {"add": "Add a source…", "proceed": "Continue"}
    FIRST_FOCUS = "Tabs"
    BINDINGS: ClassVar = [
        Binding("enter", "proceed", "Continue"),
        Binding("plus,f5", "add", "Add a source", tooltip="Add a source, which makes a mix"),
        Binding("minus", "drop", "Drop", tooltip="Drop this source from the mix"),
        *FORM_KEYS,
    ]

    rows: list[Row] = []  # noqa: RUF012 (`_load` replaces it)
    row: Row
    """The one that the form edits."""
    _known: Source | None = None  # the session's source, as the page last saw or set it
    _loaded: object = None  # the mix that `_known` holds
    _peeked: Source | None = None
    _readable = False

    def body(self) -> ComposeResult:
        with titled(Vertical(id="sources"), "Sources, their weights and their shares"):
            yield Menu()
            yield Horizontal(
                OptionField(_WEIGHT),
                OptionField(_MAX_REPEATS),
                Action("Drop", "drop"),
                Action("Save…", "save_mix"),
                id="mixing",
            )
        yield titled(SourceForm(Source()), "The selected source")
        yield titled(Note(id="lines"), "First lines")

    def sync(self) -> None:
        if self.session.source != self._known:
            self._load(self.session.source)

    def _load(self, source: Source) -> None:
        self._known, self.rows, max_repeats = source, [Row(source)], None
        if source.mix and os.path.isfile(os.path.expanduser(source.paths[0])):
            with suppress(IonError):  # the look at its first lines tells what is wrong with it
                tables, max_repeats = read_tables(source.paths[0])
                self.rows = list(map(Row.of, tables)) if tables[1:] else self.rows
        self.fields["max_repeats"].show(max_repeats)
        self._loaded = self._mix()
        self._edit(0)

    def _mix(self) -> tuple[list[dict[str, Any]], float | None]:
        return [row.table for row in self.rows], self.fields["max_repeats"].value

    def _edit(self, index: int) -> None:
        self.row = self.rows[index]
        self.fields["weight"].show(f"{self.row.weight:g}")
        self.query_one(SourceForm).show(self.row.source)
        self._choose()

    @on(Menu.OptionHighlighted)
    def _highlighted(self) -> None:
        if self.rows[index := self.query_one(Menu).highlighted or 0] is not self.row:
            self._edit(index)

    @on(Menu.OptionSelected)
    def _selected(self) -> None:
        self.focus_next()

    @on(Input.Changed, "#mixing Input")
    def _weigh(self) -> None:
        self.set_class(self.may_drop(), "mixed").refresh_bindings()
        with reported(self.summary.complain):
            self.row.weight = self.fields["weight"].value or 0
            self._show_shares(self.fields["max_repeats"].value)

    @task
    async def _show_shares(self, max_repeats: float | None) -> None:
        """Draw the table, and then again with the sources' real sizes."""
        used = [(row.source, row.weight) for row in self.rows if row.weight]

        def work(job: Job) -> list[Share]:
            sources = [(source.open(job.progress), weight) for source, weight in used]
            return corpus.Mix(sources, max_repeats=max_repeats).shares()

        self.jobs.cancel("shares")
        self._draw([])
        if len(used) > 1 and self._readable:
            self._draw(await self.jobs.run("shares", work, live=True))

    def _draw(self, shares: list[Share]) -> None:
        menu, total, measured = self.query_one(Menu), sum(row.weight for row in self.rows) or 1, iter(shares)
        menu.set_options(row.draw(total, next(measured, None) if row.weight else None) for row in self.rows)
        menu.highlighted = self.rows.index(self.row)

    def on_source_form_changed(self) -> None:
        if self._known is not None:
            self._choose()

    def _choose(self, *, insist: bool = False) -> bool:
        """Take the form's source, and look at it if that is quick or the user insists."""
        form, lines, alone = self.query_one(SourceForm), self.query_one("#lines", Note), len(self.rows) == 1
        try:
            source = form.source
            if source.mix and not alone:
                raise IonError(_NESTED)
        except IonError as error:
            self._reset()
            (lines.complain if insist else lines.say)(with_labels(error))
            return False
        # A folder is not walked unasked: "/" is on the way to every absolute path.
        is_there = os.path.exists if source == self.row.source else os.path.isfile
        if source != self.row.source:
            self.row.source, self.row.title = source, ""
        if alone and (insist or source != self.session.source):  # merely seeing the sample does not choose it
            is_new_mix = source.mix and source != self._known
            self.session.chosen_source = self._known = source
            if is_new_mix:
                self.call_later(self._load, source)
        if source != self._peeked or (insist and not self._readable):
            self._reset()
            if (
                insist
                or form.kind == "sample"
                or all(is_there(os.path.expanduser(path)) for path in source.paths)
            ):
                self._peeked = source
                self._peek(source, lines)
            else:
                lines.say("Press Enter to read its first lines.")
        self._weigh()
        return True

    def _reset(self) -> None:
        self.jobs.cancel("peek")
        self._peeked, self._readable = None, False
        self.summary.say("")

    @task
    async def _peek(self, source: Source, lines: Note) -> None:
        if source is not self._peeked:  # the next key came first
            return
        lines.say("Reading the first lines…")
        with reported(lines.complain):
            peek = await self.jobs.run("peek", lambda job: source.open(job.progress).peek(_LINES))
            self._readable = True
            numbered = enumerate(map(visible, peek.lines), 1)
            rows = (Content.assemble((f"{number:>2} ", "$muted"), line) for number, line in numbered)
            lines.say(Content("\n").join(rows))
            size = "size unknown until it is read" if peek.size is None else filesize.decimal(peek.size)
            self.summary.say(Content.assemble(("✓ ", "$success"), (size, "bold"), f"  {source.name}"))
            self._weigh()

    def _commit(self) -> None:
        """A mix is a file, so it is written when the user leaves the page, and not at each key."""
        if len(self.rows) > 1 and self._mix() != self._loaded:
            self.session.chosen_source = self._known = preferences.keep_mix(*self._mix())
            self._loaded = self._mix()
            self.app.session_changed()

    def on_screen_suspend(self) -> None:
        try:
            self._commit()
        except IonError as error:
            self.app.complain(IonError("The mix was not changed. ", error))

    @task
    async def action_add(self) -> None:
        source = await self.app.ask(PickSource("Add a source"))
        if source.mix or self.row.source.mix:
            raise IonError(_NESTED)
        self.rows.append(Row(source))
        self._edit(-1)
        self.call_after_refresh(self.fields["weight"].control.focus)

    def may_drop(self) -> bool:
        return len(self.rows) > 1

    def action_drop(self) -> None:
        self.rows.remove(self.row)
        self._loaded = None
        self._edit(0)

    @task
    async def action_save_mix(self) -> None:
        mix, sources = self._mix(), [row.source for row in self.rows]
        explanation = "The file for the mix. Commands read it with --mix."

        def work(path: Path, *_: object) -> None:
            write_mix(path, *mix)

        path, _ = await ask_where(self.app, "Save the mix", explanation, "mix.toml", work, inputs=sources)
        self.session.chosen_source = self._known = Source((preferences.shortened(path),), mix=True)
        self.app.tell(f"Wrote {path}")

    async def action_proceed(self) -> None:
        if self._choose(insist=True) and (self._readable or self.query_one(SourceForm).kind == "sample"):
            preferences.add_to_history(*self.row.source.paths)
            self._commit()
            await self.app.action_go("settings")
