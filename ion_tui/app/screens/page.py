"""What every page shares."""

from typing import Any, ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Button, Checkbox, Input

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event
from ion_tui.app.base import BaseApp
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.jobs import task
from ion_tui.app.keys import COPY
from ion_tui.app.navigation import DESTINATIONS, HOME
from ion_tui.app.session import Current
from ion_tui.app.widgets.form import Choice, Note, button_row
from ion_tui.app.widgets.key_bar import KeyBar
from ion_tui.app.widgets.option_field import OptionField, about, fields_in
from ion_tui.app.widgets.top_bar import TopBar
from ion_tui.display.options import Table
from ion_tui.display.progress import step_of
from ion_tui.display.source import Source, shell_command
from ion_tui.display.text import visible

SAVE_FIRST = "  (save first)"  # stands after a command, and is not copied
_WIDE, _TALL = 120, 32

# Why a page has nothing to show, and the label of each action that would mend that.
Obstacle = tuple[str, dict[str, str]]


class Page(Screen[None]):
    """A subclass composes its `body`, and brings it up to date with the session in `sync`.

    A button's id names an action of the page, another page, or an action of the app.
    An action may raise `IonError`, which then shows in the summary line. A method `may_drop` says when the
    action `drop` is on offer, by its key and by its button alike.
    """

    NEEDS_TOKENIZER: ClassVar[bool] = False
    NEEDS_CORPUS: ClassVar[bool] = False
    FIRST_FOCUS: ClassVar[str]
    BUTTONS: ClassVar[dict[str, str]] = {}  # beside the summary line; Enter in a text box presses the last
    ABOUT: ClassVar[dict[str, str]] = {}  # what the control of each id does, if it is no option
    BINDINGS: ClassVar = [COPY]
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (_WIDE, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (_TALL, "-tall")]  # noqa: RUF012

    app: BaseApp
    _composed = False
    _command_line = ""
    control = ""
    """The id of the control that was last used. It can decide which command the page shows."""
    _subject: object = None
    _obstacle: Obstacle | None = None

    def __init__(self) -> None:
        # Textual would add these only after the first layout, and then style every widget a second time.
        width, height = self.app.size
        super().__init__(
            classes=f"{'-wide' if width >= _WIDE else '-narrow'} {'-tall' if height >= _TALL else '-short'}"
        )
        self._styled_for = self.app.theme
        self.page_name = type(self).__module__.rpartition(".")[2]
        self.session, self.jobs = self.app.session, self.app.jobs
        self._top_bar, self._command = TopBar(DESTINATIONS[self.page_name]), Note(id="command")
        self.summary = Note(id="summary")

    @property
    def current(self) -> Current:
        """The open tokenizer, on a page that needs one."""
        assert self.session.current is not None
        return self.session.current

    @property
    def busy(self) -> bool:
        """Whether the job runs that has the page's name, and that Escape cancels."""
        return self.jobs.running(self.page_name)

    def complain(self, message: object) -> None:
        (self.summary if self.summary.is_attached else self.app).complain(message)

    @property
    def fields(self) -> dict[str, OptionField]:
        return fields_in(self)

    def is_new(self, *subject: object) -> bool:
        """Whether what the page's result depends on has changed since the last call."""
        earlier, self._subject = self._subject, subject
        return earlier != subject

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def beside_body(self) -> ComposeResult:
        return ()

    def sync(self) -> None:
        """Called when the page is shown, and whenever the session changes while it is."""

    def command(self) -> str:
        """The command that does in a shell what the page would do now, if there is one."""
        return ""

    def with_tokenizer(self, name: str, rows: Table, *arguments: str, **options: Any) -> str:
        """A command that reads the open tokenizer."""
        line = shell_command(name, rows, *arguments, "-t", self.session.file_of(self.current), **options)
        return line + SAVE_FIRST * self.session.unsaved

    @on(Input.Changed)
    @on(Checkbox.Changed)
    @on(Choice.Changed)
    def refresh_controls(self) -> None:
        """Bring the command, the buttons and the keys up to date."""
        if not self._composed or self._obstacle:
            return
        try:
            self._command_line = self.command()
        except IonError:  # a field is empty or half typed
            self._command_line = ""
        self._command.display = bool(self._command_line)
        self._command.say(Content.assemble(("$ ", "$primary"), visible(self._command_line)))
        for name in self.BUTTONS:
            self.query_one(f"#{name}").disabled = not self.check_action(name, ())
        self.refresh_bindings()

    def may_copy(self) -> object:
        return self._command_line and not self._obstacle

    def action_copy(self) -> None:
        self.app.copy(self._command_line.removesuffix(SAVE_FIRST))

    def compose(self) -> ComposeResult:
        yield self._top_bar
        with Vertical(id="body"):
            yield from self.beside_body()
            yield from self.body()
            yield self._command
            if self.BUTTONS:
                yield button_row(self.BUTTONS, self.summary)
        yield KeyBar()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # Textual would style every widget again at each visit, which is most of the cost of changing pages.
        event.refresh_styles, self._styled_for = self._styled_for != self.app.theme, self.app.theme
        self._composed = True
        self.catch_up()

    def on_screen_suspend(self) -> None:
        # Or the next visit would start in that box, which would take the keys that lead on.
        if self not in self.app.screen_stack and isinstance(self.focused, Input):
            self.set_focus(None)

    def obstacle(self) -> Obstacle | None:
        current = self.session.current
        if self.NEEDS_TOKENIZER and current is None:
            if self.jobs.running("build", "open"):
                return "Waiting for the tokenizer…", {}
            return "There is no tokenizer yet.", {"open": "Open one…", "corpus": "Build one"}
        if self.NEEDS_CORPUS and current and not self.session.corpus:
            why = f"This page needs a corpus, and ion does not know which one {current.name} was built from."
            return why, {"choose_corpus": "Choose a corpus…"}
        return None

    def check_obstacle(self) -> None:
        """A job has started or stopped, which the page may have been waiting for."""
        self._top_bar.refresh()
        if self._obstacle:
            self.call_later(self.catch_up)

    def catch_up(self) -> None:
        if not self._composed:
            return
        self.refresh_bindings()
        if (obstacle := self.obstacle()) != self._obstacle:
            self._show_obstacle(obstacle)
        if obstacle is None:
            self.sync()
            self.refresh_controls()
            if self.focused is None:
                self.set_focus(next((one for one in self.query(self.FIRST_FOCUS) if one.focusable), None))

    def _show_obstacle(self, obstacle: Obstacle | None) -> None:
        self._obstacle = obstacle
        self.set_focus(None)
        self.query(".obstacle").remove()
        self.query_one("#body").display = obstacle is None
        if obstacle:
            why, labels = obstacle
            self.call_next(
                self.mount(Vertical(Note(why), button_row(labels), classes="obstacle"), before="#body")
            )
            self.call_next(self.focus_next, ".obstacle .-primary")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self._obstacle and not hasattr(Page, f"action_{action}"):  # which hides the page's own keys too
            return False
        return bool(getattr(self, f"may_{action}", lambda: True)())

    def heard(self, event: Event) -> None:
        if step := step_of(event):
            self.summary.say(f"{step.name}: {step.detail}. Escape cancels.")

    def on_descendant_focus(self) -> None:
        if self.BUTTONS and self.focused:
            if not isinstance(self.focused, VerticalScroll):  # where a job's result takes the focus
                self.use_control(self.focused.id)
            if not self.busy:
                self.explain()

    def use_control(self, id: str | None) -> None:
        self.control = id or ""
        self.refresh_controls()

    def explain(self) -> None:
        """Say what the control that has the focus does."""
        self.summary.hint(self.ABOUT.get(str(self.focused and self.focused.id)) or about(self.focused))

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        name = str(event.button.id)
        self.use_control(name)
        if hasattr(self, f"action_{name}"):
            await self.run_action(name)
        else:
            await self.app.run_action(f"go({name!r})" if name in DESTINATIONS else name)

    async def on_input_submitted(self) -> None:
        if self.BUTTONS:
            await self.run_action(list(self.BUTTONS)[-1])

    async def action_back(self) -> None:
        if self.busy:
            self.jobs.cancel(self.page_name)
            self.cancelled()
        elif isinstance(self.focused, Input):
            self.focus_next("Slider, Stage, TokenTable, Action.-primary")
        else:
            await self.app.action_go(HOME.name)

    def cancelled(self) -> None:
        self.summary.say("Cancelled.")

    async def choose_corpus(self) -> None:
        self.session.chosen_source = await self.app.ask(PickSource("Choose a corpus"))
        self.catch_up()

    action_choose_corpus = task(choose_corpus)

    async def choose_test_text(self, own_label: str) -> Source:
        """Set the `test_source` that the Compare pages share. The button with `own_label` clears it."""
        session, note = self.session, "Text that no tokenizer was built from gives the fairest figures."
        shortcut = (own_label, session.corpus) if session.corpus else None
        source = await self.app.ask(PickSource("Text to measure on", session.test_source, note, shortcut))
        session.test_source = None if source == session.corpus else source
        self.catch_up()
        return source
