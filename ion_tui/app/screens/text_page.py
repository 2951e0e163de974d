"""What the pages that tokenize the user's text share."""

from typing import ClassVar

from textual import on
from textual.binding import Binding, BindingType

from ion_engine.runtime.events import Job
from ion_engine.runtime.text import beginning
from ion_tui.app.conversations import as_typed, first_conversations
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.screens.token_page import TokenPage
from ion_tui.app.widgets.editor import MAX_TEXT, Editor
from ion_tui.display.source import Source
from ion_tui.display.wording import EXAMPLE_TEXT


class TextPage(TokenPage):
    FIRST_FOCUS = "Editor"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+t", "toggle_ids", "Ids", tooltip="Show or hide the tokens' ids")
    ]
    ids = False

    def sync(self) -> None:
        self.query_one(Editor).show(self.session.text, selected=self.session.text == EXAMPLE_TEXT)
        self.retokenize()

    def on_screen_suspend(self) -> None:
        # The next visit starts in the text box again. Elsewhere, typing a sentence would run commands.
        if self not in self.app.screen_stack:
            self.set_focus(None)

    def retokenize(self) -> None:
        raise NotImplementedError

    @on(Editor.Edited)
    def _edited(self, event: Editor.Edited) -> None:
        self.session.text = event.text
        self.retokenize()

    def action_toggle_ids(self) -> None:
        self.ids = not self.ids
        self.retokenize()

    def action_open_text(self) -> None:
        def picked(source: Source) -> None:
            def read(job: Job) -> list[str]:
                texts = source.open(job.progress)
                return list(first_conversations(texts) or beginning(texts, MAX_TEXT + 1))

            self.app.jobs.start("read text", read, show)

        def show(texts: list[str]) -> None:
            self.session.conversations = first_conversations(texts)
            self.query_one(Editor).offer(
                as_typed(self.session.conversations[0]) if self.session.conversations else "\n".join(texts)
            )

        self.ask(PickSource("Text to tokenize", None), picked)
