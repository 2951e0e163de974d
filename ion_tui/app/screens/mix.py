"""Combining sources by weight, with each one's share of the text."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich import filesize
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Button, Input

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.preferences import shortened
from ion_tui.app.saving import ask_where
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.chart import Chart, meter
from ion_tui.app.widgets.form import Action, Form, Note, titled
from ion_tui.app.widgets.option_field import OptionField
from ion_tui.display.kinds import WEIGHT
from ion_tui.display.options import Option
from ion_tui.display.source import Source
from ion_tui.display.text import visible

if TYPE_CHECKING:
    from ion_engine.corpus import Share

_HOW = "Weights set the shares. A source that is too small for its share is repeated."
_WEIGHT = Option("weight", "Weight", _HOW, WEIGHT)
_MAX_REPEATS = Option(
    "max_repeats",
    "Max repeats",
    "The most times that one source is read. To keep the shares, less of the larger sources is then read.",
    WEIGHT,
    "no limit",
)


class Row(Horizontal):
    def __init__(self, source: Source, weight: float = 1, title: str = "") -> None:
        self.source, self.title = source, title
        self.box, self.bar = OptionField(_WEIGHT.but(default=f"{weight:g}")), Chart()
        super().__init__(Note(visible(title) or source.name), self.box, self.bar, Action("Remove", "remove"))

    def show(self, share: float, measured: Share | None = None) -> None:
        detail = ""
        if measured is not None:
            detail = f"{filesize.decimal(measured.bytes)}, read {float(f'{measured.repeats:.3g}'):,g}×"
        self.bar.show(
            lambda width, _: Content.assemble(
                meter(share, width - 30, "$phrase"), (f"{share:>7.1%}", "bold"), (f"  {detail}", "$muted")
            )
        )


class MixScreen(Page):
    NAME = "mix"
    BUTTONS: ClassVar = {"add": "Add a source…", "use": "Use this mix…"}
    FIRST_FOCUS = "#add"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("plus,f5", "add", "Add", tooltip="Add a source"),
        *FORM_KEYS,
    ]

    def body(self) -> ComposeResult:
        with titled(Form(id="sources"), "Sources"):
            yield Note(f"{'source':<20}{'weight':<9}share of the mix", id="heading")
        yield OptionField(_MAX_REPEATS)

    def sync(self) -> None:
        if self.is_new(self.session.source):
            self.call_later(self._load, self.session.source)

    async def _load(self, source: Source) -> None:
        from ion_engine.corpus.mix_file import read_tables

        rows, max_repeats = [Row(source)], None
        if source.mix:
            try:
                tables, max_repeats = read_tables(source.paths[0])
            except IonError as error:
                tables = []
                self.app.warn(error)
            rows = [_row_of(table) for table in tables]
        self.query_one("#max_repeats", Input).value = str(max_repeats or "")
        await self.query(Row).remove()
        await self.query_one("#sources").mount_all(rows)

    def _typed(self) -> tuple[dict[Row, float], float | None]:
        weights = {row: row.box.value or 0 for row in self.query(Row)}
        return weights, self.fields["max_repeats"].value

    @on(Input.Changed)
    def _measure(self) -> None:
        self.app.jobs.cancel(self.job)
        try:
            weights, max_repeats = self._typed()
        except IonError as error:
            self.summary.complain(error)
            return
        for row, weight in weights.items():
            row.show(weight / (sum(weights.values()) or 1))
        self.summary.say(_HOW)
        used = {row: weight for row, weight in weights.items() if weight}

        def work(job: Job) -> list[Share]:
            from ion_engine.corpus import Mix

            sources = [(row.source.open(job.progress), weight) for row, weight in used.items()]
            return Mix(sources, max_repeats=max_repeats).shares()

        def done(shares: list[Share]) -> None:
            for row, share in zip(used, shares, strict=True):
                row.show(share.share, share)

        if len(used) > 1:
            self.app.jobs.start(self.job, work, done, failed=self.summary.complain, live=True)

    def action_add(self) -> None:
        async def chosen(source: Source) -> None:
            if source.mix:
                self.summary.complain("A mix cannot contain another mix.")
                return
            await self.query_one("#sources").mount(row := Row(source))
            row.box.control.focus()

        self.ask(PickSource("Add a source", None), chosen)

    @on(Button.Pressed, "Row #remove")
    async def _remove(self, event: Button.Pressed) -> None:
        await event.button.query_ancestor(Row).remove()
        self._measure()

    def action_use(self) -> None:
        weights, max_repeats = self._typed()
        if not any(weights.values()):
            raise IonError("Add a source, and give it a weight above 0.")
        self.session.sources_read += [row.source for row in weights]
        tables = [_table_of(row, weight) for row, weight in weights.items()]
        own = self.session.source if self.session.source.mix else None

        def work(path: Path, job: Job, force: bool) -> None:
            from ion_engine.corpus.mix_file import write_mix

            write_mix(path, tables, max_repeats)

        def done(path: Path, _: None) -> None:
            self.session.source = Source((shortened(path),), mix=True)
            self.session.forget_measurements()  # the file's name may be the same as before
            self.app.call_later(self.app.action_go, "settings")

        explanation = "The file for the mix. Commands read it with --mix."
        suggestion, sources = own.paths[0] if own else "mix.toml", [row.source for row in weights]
        if self.is_active:
            ask_where(self.app, "Save the mix", explanation, suggestion, work, done, inputs=sources)


def _row_of(table: dict[str, Any]) -> Row:
    paths, weight, title = tuple(table.pop("path")), table.pop("weight"), table.pop("name")
    return Row(Source(paths, table), weight, title)


def _table_of(row: Row, weight: float) -> dict[str, Any]:
    options = {name: value for name, value in row.source.options.items() if value is not None}
    return {
        "path": row.source.paths,
        "weight": weight,
        "name": row.title or row.source.name,
        **options,
    }
