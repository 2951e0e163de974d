"""What the pages that tokenize the user's text share."""

from collections.abc import Callable
from typing import ClassVar

from textual import on
from textual.binding import Binding

from ion_engine.runtime.events import Job
from ion_engine.runtime.text import beginning
from ion_tui.app.conversations import as_typed, first_conversations
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.jobs import task
from ion_tui.app.screens.token_page import TokenPage
from ion_tui.app.widgets.editor import MAX_TEXT, Editor
from ion_tui.app.widgets.token_view import TokenView
from ion_tui.display.wording import EXAMPLE_TEXT


class TextPage(TokenPage):
    FIRST_FOCUS = "Editor"
    BINDINGS: ClassVar = [Binding("ctrl+t", "toggle_ids", "Ids", tooltip="Show or hide the tokens' ids")]
    ids = False
    retokenize: Callable[[], None]

    def sync(self) -> None:
        self.query_one(Editor).show(self.session.text, selected=self.session.text == EXAMPLE_TEXT)
        self.retokenize()

    def on_screen_suspend(self) -> None:
        # The next visit starts in the text box again. Elsewhere, typing a sentence would run commands.
        if self not in self.app.screen_stack:
            self.set_focus(None)

    @on(Editor.Edited)
    def _edited(self, event: Editor.Edited) -> None:
        self.session.text = event.text
        self.retokenize()

    def action_toggle_ids(self) -> None:
        self.ids = not self.ids
        self.retokenize()

    def on_token_view_pointed(self, event: TokenView.Pointed) -> None:
        span = event.view.span
        self.select(event.view.tiles.tokenizer, span.tokens[0].id if span and span.tokens else None)

    async def offer(self, read: Callable[[Job], list[str]]) -> None:
        """Put texts in the box, or the first of them if they are conversations."""
        texts = await self.jobs.run("read text", read)
        found = self.session.conversations = first_conversations(texts)
        self.query_one(Editor).offer(as_typed(found[0]) if found else "\n".join(texts))

    @task
    async def action_open_text(self) -> None:
        source = await self.app.ask(PickSource("Text to tokenize"))

        def read(job: Job) -> list[str]:
            texts = source.open(job.progress)
            return list(first_conversations(texts) or beginning(texts, MAX_TEXT + 1))

        await self.offer(read)
