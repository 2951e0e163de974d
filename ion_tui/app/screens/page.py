"""What every page shares."""

from collections.abc import Callable
from typing import Any, ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Button, Checkbox, Input

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event
from ion_tui.app.base import BaseApp
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.keys import COPY
from ion_tui.app.navigation import DESTINATIONS, HOME
from ion_tui.app.session import Current, Session
from ion_tui.app.widgets.form import Action, Choice, Note, button_row
from ion_tui.app.widgets.key_bar import KeyBar
from ion_tui.app.widgets.option_field import OptionField, about, fields_in
from ion_tui.app.widgets.top_bar import TopBar
from ion_tui.display.progress import step_of
from ion_tui.display.source import Source
from ion_tui.display.text import visible

SAVE_FIRST = "  (save first)"  # stands after a command, and is not copied
_WIDE, _TALL = 120, 32

# Why a page has nothing to show, and the label of each action that would mend that.
Obstacle = tuple[str, dict[str, str]]


class Page(Screen[None]):
    """A subclass composes its `body`, and brings it up to date with the session in `sync`.

    A button's id names an action of the page, another page, or an action of the app.
    An action may raise `IonError`, which then shows in the summary line.
    """

    NAME: ClassVar[str]
    NEEDS_TOKENIZER: ClassVar[bool] = False
    NEEDS_CORPUS: ClassVar[bool] = False
    FIRST_FOCUS: ClassVar[str] = ""
    BUTTONS: ClassVar[dict[str, str]] = {}  # beside the summary line; Enter in a text box presses the last
    ABOUT: ClassVar[dict[str, str]] = {}  # what the control of each id does, if it is no option
    BINDINGS: ClassVar[list[BindingType]] = [COPY]
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (_WIDE, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (_TALL, "-tall")]  # noqa: RUF012

    app: BaseApp
    _composed = False
    _command_line = ""
    _subject: object = None
    _obstacle: Obstacle | None = None

    def __init__(self) -> None:
        # Textual would add these only after the first layout, and then style every widget a second time.
        width, height = self.app.size
        super().__init__(
            classes=f"{'-wide' if width >= _WIDE else '-narrow'} {'-tall' if height >= _TALL else '-short'}"
        )
        self._styled_for = self.app.theme
        self.top_bar, self._command = TopBar(DESTINATIONS[self.NAME]), Note(id="command")

    @property
    def session(self) -> Session:
        return self.app.session

    @property
    def current(self) -> Current:
        """The open tokenizer, on a page that needs one."""
        assert self.session.current is not None
        return self.session.current

    @property
    def summary(self) -> Note:
        return self.query_one("#summary", Note)

    @property
    def job(self) -> str:
        """The name of the job that Escape cancels here."""
        return self.NAME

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

    @on(Input.Changed)
    @on(Checkbox.Changed)
    @on(Choice.Changed)
    def show_command(self) -> None:
        try:
            self._command_line = self.command() if self._composed and self._obstacle is None else ""
        except IonError:  # a field is empty or half typed
            self._command_line = ""
        self._command.display = bool(self._command_line)
        self._command.say(Content.assemble(("$ ", "$primary"), visible(self._command_line)))
        self.refresh_bindings()

    def action_copy(self) -> None:
        self.app.copy(self._command_line.removesuffix(SAVE_FIRST))

    def compose(self) -> ComposeResult:
        yield self.top_bar
        with Vertical(id="body"):
            yield from self.beside_body()
            yield from self.body()
            yield self._command
            if self.BUTTONS:
                yield button_row(self.BUTTONS, Note(id="summary"))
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
            if self.app.jobs.running("build", "open"):
                return "Waiting for the tokenizer…", {}
            return "There is no tokenizer yet.", {"corpus": "Build one", "open": "Open one…"}
        if self.NEEDS_CORPUS and current is not None and self.session.lacks_corpus:
            why = f"This page needs a corpus, and ion does not know which one {current.name} was built from."
            return why, {"choose_corpus": "Choose a corpus…"}
        return None

    def catch_up(self) -> None:
        if not self._composed:
            return
        self.top_bar.refresh()
        if (obstacle := self.obstacle()) != self._obstacle:
            self._show_obstacle(obstacle)
        if obstacle is None:
            self.sync()
            self.show_command()
            if self.focused is None and self.FIRST_FOCUS:
                self.set_focus(next((one for one in self.query(self.FIRST_FOCUS) if one.focusable), None))

    def _show_obstacle(self, obstacle: Obstacle | None) -> None:
        self._obstacle = obstacle
        self.set_focus(None)
        self.query(".obstacle").remove()
        self.query_one("#body").display = obstacle is None
        if obstacle is not None:
            why, labels = obstacle
            buttons = [
                Action(label, id, primary=not place) for place, (id, label) in enumerate(labels.items())
            ]
            panel = Vertical(Note(why), Horizontal(*buttons, classes="buttons"), classes="obstacle")
            self.call_next(self.mount(panel, before="#body"))
            self.call_next(self.set_focus, buttons[0] if buttons else None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While an obstacle hides the page, the page's own keys do nothing."""
        if action == "copy":
            return self._obstacle is None and bool(self._command_line)
        return self._obstacle is None or hasattr(Page, f"action_{action}") or action in self._obstacle[1]

    def heard(self, event: Event) -> None:
        if step := step_of(event):
            self.summary.say(f"{step.name}: {step.detail}. Escape cancels.")

    def ask(self, dialog: Screen[Any], answered: Callable[[Any], Any]) -> None:
        """`answered` is not called if the dialog is cancelled."""
        if self.is_active:  # a doubled key press arrives after the dialog has opened
            self.app.push_screen(dialog, lambda answer: None if answer is None else answered(answer))

    def on_descendant_focus(self) -> None:
        if self.BUTTONS and not self.app.jobs.running(self.job):
            self.explain()

    def explain(self) -> None:
        """Say what the control that has the focus does."""
        self.summary.hint(self.ABOUT.get(str(self.focused and self.focused.id)) or about(self.focused))

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        name = str(event.button.id)
        if hasattr(self, f"action_{name}"):
            await self.run_action(name)
        else:
            await self.app.run_action(f"go({name!r})" if name in DESTINATIONS else name)

    async def on_input_submitted(self) -> None:
        if self.BUTTONS:
            await self.run_action(list(self.BUTTONS)[-1])

    async def action_back(self) -> None:
        if self.app.jobs.running(self.job):
            self.app.jobs.cancel(self.job)
            self.cancelled()
        elif isinstance(self.focused, Input):
            self.focus_next("Slider, Stage, TokenTable, Action.-primary")
        else:
            await self.app.action_go(HOME.name)

    def cancelled(self) -> None:
        self.summary.say("Cancelled.")

    def action_choose_corpus(self) -> None:
        def chosen(source: Source) -> None:
            self.session.source = source
            self.catch_up()

        self.ask(PickSource("Choose a corpus", None), chosen)

    def ask_for_test_text(self, own_label: str, then: Callable[[], object] | None = None) -> None:
        """Set the `test_source` that the Compare pages share. The button with `own_label` clears it."""
        session = self.session

        def chosen(source: Source) -> None:
            session.test_source = None if source == session.corpus and not session.lacks_corpus else source
            self.catch_up()
            if then is not None:
                then()

        note = "Text that no tokenizer was built from gives the fairest figures."
        shortcut = None if session.lacks_corpus else (own_label, session.corpus)
        self.ask(PickSource("Text to measure on", session.test_source, note, shortcut), chosen)
