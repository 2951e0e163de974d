"""A page that runs one job: a form, then the job's progress, then its report."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Input, Static

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Job
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.navigation import PLACE_OF
from ion_tui.app.saving import confirm_replacing, write_asking
from ion_tui.app.screens.page import SAVE_FIRST, Page
from ion_tui.app.widgets.chart import Chart, Stage, draw_stages
from ion_tui.app.widgets.form import Action, Field, Note, titled
from ion_tui.app.widgets.option_field import values_in
from ion_tui.display.charts import COLOURS
from ion_tui.display.messages import with_labels
from ion_tui.display.options import Table
from ion_tui.display.progress import step_of
from ion_tui.display.source import Source, shell_command

Parts = Iterable[RenderableType]

_STAGES = 4  # the latest, while a job runs


class JobPage(Page):
    """A subclass lists its fields in `form`. Its `action_run` reads `options` and calls `run_job`."""

    FORM_TITLE: ClassVar[str] = "Options"
    INTRODUCTION: ClassVar[str] = "Nothing has been written yet."
    STOPPED: ClassVar[str] = "Cancelled."
    BINDINGS: ClassVar[list[BindingType]] = [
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
        self.stages: dict[str, Stage] = {}
        self._parts: list[RenderableType] = []
        self._notices: dict[str, None] = {}
        self._report, self._progress = (
            Static(self.introduction(), id="report"),
            Chart("Starting…", id="stages"),
        )
        self._outcome = titled(VerticalScroll(self._progress, self._report, id="outcome"), "Result")

    def form(self) -> ComposeResult:
        return ()

    def beside_result(self) -> ComposeResult:
        return ()

    def introduction(self) -> Text:
        return Text.assemble((self.INTRODUCTION, "dim"))

    def body(self) -> ComposeResult:
        if form := list(self.form()):
            yield titled(Vertical(*form, id="choices"), self.FORM_TITLE)
        yield Horizontal(self._outcome, *self.beside_result(), id="findings")

    def options(self) -> dict[str, Any]:
        """The form's values, as the engine's keyword arguments."""
        return values_in(self)

    def required(self, name: str) -> Any:
        if (value := self.fields[name].value) is None:
            raise IonError(f"Fill in “{self.fields[name].option.label}”.")
        return value

    def with_tokenizer(self, name: str, rows: Table, *arguments: str, **options: Any) -> str:
        """A command that reads the open tokenizer."""
        line = shell_command(name, rows, *arguments, "-t", self.session.file_of(self.current), **options)
        return line + SAVE_FIRST * self.session.unsaved

    def corpus_field(self) -> Field:
        """For a job whose corpus need not be the session's. Its button sets `chosen_source`."""
        return Field("Corpus", Note(id="corpus"), Action("Choose…", "change"), id="corpus_field")

    def action_change(self, then_run: bool = False) -> None:
        def chosen(source: Source) -> None:
            self.chosen_source = source
            self.session.sources_read.append(source)
            self.catch_up()
            if then_run:
                self.call_later(self.run_action, "run")

        self.ask(PickSource("Choose a corpus", self.chosen_source), chosen)

    def run_job(
        self,
        work: Callable[[Job, bool], Any],
        report: Callable[[Any], Parts],
        replaces: str | None = None,
        *,
        keep: bool = False,
    ) -> None:
        """Run `work(job, force)`, and show `report(result)`. It asks first if `replaces` holds something.

        With `keep`, the last result stays below the new one.
        """

        def start() -> None:
            if not keep:
                self.forget()
            self.started()
            write_asking(
                self.app, self.job, work, done, failed, event=self.heard, notice=self._notices.setdefault
            )

        def done(result: Any) -> None:
            self._ended(list(report(result)))

        def failed(message: str) -> None:
            self._ended([Text(f"✗ {with_labels(message)}", COLOURS[4])])

        if self.is_active and not self.app.jobs.running(self.job):
            confirm_replacing(self.app, replaces, start)

    def forget(self) -> None:
        self.code, self._parts = "", []
        self.show_so_far(())

    def started(self) -> None:
        self.stages.clear()
        self._notices.clear()
        self._progress.styles.height = 1
        self._progress.show(None)
        self._outcome.border_title = "Progress"
        self._outcome.focus().scroll_home(animate=False)
        self.set_classes(self.classes - {"reported", "has-code"} | {"busy"})
        self.summary.say("Escape cancels.")
        self.refresh_bindings()

    def heard(self, event: Event) -> None:
        if step := step_of(event):
            self.stages[step.name] = step.name, step.fraction or 0, step.detail
            latest = list(self.stages.values())[-_STAGES:]
            self._progress.styles.height = len(latest)
            self._progress.show(lambda width, _: draw_stages(latest, width))

    def cancelled(self) -> None:
        self._ended([Text(self.STOPPED)])

    def _ended(self, parts: Parts) -> None:
        notices = (Text(with_labels(notice), COLOURS[2]) for notice in self._notices)
        code: Parts = ["", Text("To load it:", "dim"), Text(self.code, COLOURS[5])] if self.code else []
        parts = [*parts, *notices]
        self.show_report([*parts, *self._parts, *code])
        self._parts = self._parts or ["", *parts]
        if not self.is_active:
            self.app.tell(f"The job under {PLACE_OF[self.NAME].title} ({PLACE_OF[self.NAME].key}) has ended.")

    def show_so_far(self, parts: Parts) -> None:
        """What stands under the progress while the job runs."""
        self._report.update(Group(*parts))

    def show_report(self, parts: Parts) -> None:
        self.show_so_far(parts)
        self._outcome.border_title = "Result"
        self.set_classes(self.classes - {"busy"} | {"reported"})
        self.set_class(bool(self.code), "has-code")
        self.summary.say("")
        self.refresh_bindings()

    def clear(self) -> None:
        """Drop a report that no longer applies."""
        if not self.app.jobs.running(self.job):
            self.forget()
            self.show_report([self.introduction()])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return super().check_action(action, parameters) and (action != "copy_code" or bool(self.code))

    def action_copy_code(self) -> None:
        self.app.copy(self.code)

    def action_scroll_result(self, pages: int) -> None:
        self._outcome.scroll_relative(y=pages * (self._outcome.size.height - 1), animate=False)


class ComparingPage(JobPage):
    """A job whose field `against` lists the tokenizers that the Compare pages share."""

    def sync(self) -> None:
        if not self.fields["against"].control.has_focus:
            self.fields["against"].show(self.session.against)

    @on(Input.Changed, "#against")
    def _share(self, event: Input.Changed) -> None:
        with suppress(IonError):
            if event.input.has_focus and (names := self.fields["against"].value):
                self.session.against = names
