"""What pages and dialogs may ask of the app. They cannot import `IonApp`, since it imports them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from textual.app import App
from textual.screen import ModalScreen, Screen

from ion_engine.runtime.errors import Cancelled, IonError
from ion_tui.app.jobs import Jobs, reported, task
from ion_tui.app.session import Session
from ion_tui.display.messages import with_labels


class BaseApp(App[None], inherit_bindings=False):
    browsing = False
    """Whether the last key changed the page. The next such key then does too, even from a text box."""

    def __init__(self) -> None:
        super().__init__()
        self.jobs = Jobs(partial(self.call_later, self._guarded), self.tell, self.jobs_changed)
        self.session = Session(self.jobs, self.session_changed)

    def jobs_changed(self) -> None:
        """Say in the top bar which jobs are running."""

    def session_changed(self) -> None:
        """Bring the page on show up to date."""

    def _guarded(self, callback: Callable[[], None]) -> None:
        with reported(self.complain):
            callback()

    async def run_action(self, *args: Any, **options: Any) -> bool:  # type: ignore[override]
        """An action refuses bad input by raising `IonError`."""
        try:
            return await super().run_action(*args, **options)
        except IonError as error:
            getattr(self.screen, "complain", self.complain)(error)
            return True

    def tell(self, message: str) -> None:
        self.notify(with_labels(message), markup=False)

    def complain(self, message: object) -> None:
        self.notify(with_labels(message), severity="error", timeout=10, markup=False)

    def copy(self, text: str) -> None:
        self.copy_to_clipboard(text)
        self.tell("Copied, if your terminal allows it.")

    @property
    def in_dialog(self) -> bool:
        return isinstance(self.screen, ModalScreen)

    async def ask(self, dialog: Screen[Any]) -> Any:
        """The answer to a dialog that opens over a page. Cancelling it ends the task that asked."""
        if self.in_dialog:  # a doubled key press arrives after the dialog has opened
            raise Cancelled
        if (answer := await self.push_screen(dialog, wait_for_dismiss=True)) is None:
            raise Cancelled
        return answer

    async def action_go(self, name: str) -> None:
        if not self.in_dialog:
            await self.switch_screen(name)

    async def action_build(self) -> None:
        if self.session.settings_problem:
            self.complain(self.session.settings_problem)
        if self.session.settings_problem or not self.session.corpus:
            await self.action_go("settings")
        else:
            self._build()
            await self.action_go("discovery")

    @task
    async def _build(self) -> None:
        await self.session.build()
