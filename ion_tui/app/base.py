"""What pages and dialogs may ask of the app. They cannot import `IonApp`, since it imports them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from textual.app import App
from textual.screen import ModalScreen

from ion_engine.runtime.errors import IonError
from ion_tui.app.jobs import Jobs, explain
from ion_tui.app.session import Session
from ion_tui.display.messages import with_labels


class BaseApp(App[None], inherit_bindings=False):
    browsing = False
    """Whether the last key changed the page. The next such key then does too, even from a text box."""

    def __init__(self) -> None:
        super().__init__()
        self.jobs = Jobs(partial(self.call_later, self._guarded), self.warn, self.tell, self.jobs_changed)
        self.session = Session(self.jobs, self.session_changed, self.warn)

    def session_changed(self) -> None:
        """Bring the page on show up to date."""

    def jobs_changed(self) -> None:
        """Say in the top bar which jobs are running."""

    def _guarded(self, callback: Callable[[], None]) -> None:
        """A fault in showing a result must not cost the user an unsaved build."""
        try:
            callback()
        except Exception as error:
            self.warn(explain(error))

    async def run_action(self, *args: Any, **options: Any) -> bool:  # type: ignore[override]
        """An action refuses bad input by raising `IonError`, which shows in the page's summary line."""
        try:
            return await super().run_action(*args, **options)
        except IonError as error:
            summary: Any = self.screen.query_one_optional("#summary")
            (summary.complain if summary else self.warn)(error)
            return True

    def tell(self, message: str) -> None:
        self.notify(with_labels(message), markup=False)

    def warn(self, message: object) -> None:
        self.notify(with_labels(message), severity="error", timeout=10, markup=False)

    def copy(self, text: str) -> None:
        self.copy_to_clipboard(text)
        self.tell("Copied, if your terminal allows it.")

    @property
    def in_dialog(self) -> bool:
        return isinstance(self.screen, ModalScreen)

    async def action_go(self, name: str) -> None:
        if not self.in_dialog:
            await self.switch_screen(name)

    async def action_build(self) -> None:
        if self.session.settings_problem:
            self.warn(self.session.settings_problem)
            await self.action_go("settings")
        elif self.session.lacks_corpus:
            await self.action_go("settings")  # which asks for one
        else:
            self.session.build()
            await self.action_go("discovery")
