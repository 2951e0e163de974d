"""A page that runs one job: a form, then the job's progress, then its report."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Input, Static

from ion_engine.runtime.errors import Cancelled, IonError
from ion_engine.runtime.events import Event
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.jobs import task
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.navigation import PLACE_OF
from ion_tui.app.saving import confirm_replacing, write_asking
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.chart import Chart, draw_stages
from ion_tui.app.widgets.form import Action, Field, Note, titled
from ion_tui.app.widgets.option_field import values_in
from ion_tui.display.charts import COLOURS
from ion_tui.display.messages import with_labels
from ion_tui.display.progress import Step, step_of
from ion_tui.display.source import Source

Parts = Iterable[RenderableType]

STAGES_SHOWN = 4  # the latest, while a job runs


class JobPage(Page):
    """A subclass lists its fields in `form`. Its `action_run` awaits `run_job`, and calls `show_result`."""

    FORM_TITLE: ClassVar[str] = "Options"
    INTRODUCTION: ClassVar[str] = "Nothing has been written yet."
    STOPPED: ClassVar[str] = "Cancelled."
    BINDINGS: ClassVar = [
        Binding("enter", "run", "Run"),
        Binding("c", "copy_code", "Copy code", tooltip="Copy the code that loads the result"),
        Binding("pagedown", "scroll_result(1)", "Scroll the result down", show=False, priority=True),
        Binding("pageup", "scroll_result(-1)", "Scroll the result up", show=False, priority=True),
        *FORM_KEYS,
    ]

    code = ""
    """The lines that load what the job wrote."""
    chosen_source: Source | None = None

    def __init__(self) -> None:
        super().__init__()
        self.stages: dict[str, Step] = {}
        self._parts: list[RenderableType] = []
        self._notices: dict[str, None] = {}
        self._report = Static(self.introduction(), id="report")
        self._progress = Chart("Starting…", id="stages")
        self._outcome = titled(VerticalScroll(self._progress, self._report, id="outcome"), "Result")

    def form(self) -> ComposeResult:
        raise NotImplementedError

    def introduction(self) -> Text:
        return Text.assemble((self.INTRODUCTION, "dim"))

    def body(self) -> ComposeResult:
        yield titled(Vertical(*self.form(), id="choices"), self.FORM_TITLE)
        yield self._outcome

    def options(self) -> dict[str, Any]:
        """The form's values, as the engine's keyword arguments."""
        return values_in(self)

    def required(self, name: str) -> Any:
        if (value := self.fields[name].value) is None:
            raise IonError(f"Fill in “{self.fields[name].option.label}”.")
        return value

    def corpus_field(self) -> Field:
        """For a job whose corpus need not be the session's. Its button sets `chosen_source`."""
        return Field("Corpus", Note(id="corpus"), Action("Choose…", "change"), id="corpus_field")

    async def change_corpus(self) -> Source:
        source = self.chosen_source = await self.app.ask(PickSource("Choose a corpus", self.chosen_source))
        self.session.sources_read.append(source)
        self.catch_up()
        return source

    action_change = task(change_corpus)

    async def run_job(
        self, work: Callable[..., Any], replaces: str | None = None, *, keep: bool = False
    ) -> Any:
        """The result of `work(job, force)`. It asks first if `replaces` holds something.

        With `keep`, the last result stays below the new one.
        """
        if self.busy or not self.is_active:
            raise Cancelled
        if replaces:
            await confirm_replacing(self.app, replaces)
        if not keep:
            self.forget()
        self.stages.clear()
        self._notices.clear()
        self._progress.styles.height = 1
        self._progress.show(None)
        self._outcome.focus().scroll_home(animate=False)
        self._set_busy(True)
        return await write_asking(self.app, self.page_name, work, self.heard, self._notices.setdefault)

    def _set_busy(self, busy: bool) -> None:
        self._outcome.border_title = "Progress" if busy else "Result"
        self.set_class(busy, "busy").set_class(bool(self.code), "has-code")
        self.summary.say("Escape cancels." * busy)
        self.refresh_controls()

    def forget(self) -> None:
        self.code, self._parts = "", []
        self.show_so_far()

    def heard(self, event: Event) -> None:
        if step := step_of(event):
            self.stages[step.name] = step
            latest = list(self.stages.values())[-STAGES_SHOWN:]
            self._progress.styles.height = len(latest)
            self._progress.show(lambda width, _: draw_stages(latest, width))

    def cancelled(self) -> None:
        self.show_result(self.STOPPED)

    def complain(self, message: object) -> None:
        if self.has_class("busy") and not self.busy:  # the job itself failed
            self.show_result(Text(f"✗ {with_labels(message)}", COLOURS[4]))
        else:
            super().complain(message)

    def show_so_far(self, *parts: RenderableType) -> None:
        """What stands under the progress while the job runs."""
        self._report.update(Group(*parts))

    def show_result(self, *parts: RenderableType) -> None:
        result = [*parts, *(Text(with_labels(notice), COLOURS[2]) for notice in self._notices)]
        code: Parts = ["", Text("To load it:", "dim"), Text(self.code, COLOURS[5])] if self.code else []
        self.show_so_far(*result, *self._parts, *code)
        self._parts = self._parts or ["", *result]
        self._set_busy(False)
        if not self.is_active:
            self.app.tell(
                f"The job under {PLACE_OF[self.page_name].title} ({PLACE_OF[self.page_name].key}) has ended."
            )

    def clear(self) -> None:
        """Drop a report that no longer applies."""
        if not self.busy:
            self.forget()
            self.show_so_far(self.introduction())
            self._set_busy(False)

    def may_copy_code(self) -> object:
        return self.code

    def action_copy_code(self) -> None:
        self.app.copy(self.code)

    def action_scroll_result(self, pages: int) -> None:
        self._outcome.scroll_relative(y=pages * (self._outcome.size.height - 1), animate=False)


class ComparingPage(JobPage):
    """A job whose field `against` lists the tokenizers that the Compare pages share."""

    def sync(self) -> None:
        if not (field := self.fields["against"]).control.has_focus:
            field.show(self.session.against)

    @on(Input.Changed, "#against")
    def _share(self, event: Input.Changed) -> None:
        with suppress(IonError):
            if event.input.has_focus and (names := self.fields["against"].value):
                self.session.set_against(names)
