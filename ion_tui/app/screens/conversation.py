"""A conversation as the chat template writes it, with its special tokens and the part that is trained."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import TYPE_CHECKING, ClassVar

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from ion_engine.interface.base import Token
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.screens.page import Obstacle, Page
from ion_tui.app.widgets.form import titled
from ion_tui.display.highlight import highlight, token_style
from ion_tui.display.source import Source

if TYPE_CHECKING:
    from ion_engine.corpus import Conversation
    from ion_engine.interface.conversations import ChatToken

_MAX_CONVERSATIONS = 100
_MAX_TOKENS = 4000  # on show: the text is wrapped on the interface's thread
_EXAMPLE = [
    {"role": "system", "content": "You are a helpful assistant."},
    {"role": "user", "content": "What is the capital of the United States?"},
    {"role": "assistant", "content": "It is Washington, which is also one of the most visited cities."},
]
_TURNING = Binding.Group("Conversation", compact=True)


def first_conversations(texts: Iterable[str]) -> list[Conversation]:
    from ion_engine.corpus import Conversation

    return list(takewhile(lambda text: isinstance(text, Conversation), islice(texts, _MAX_CONVERSATIONS)))  # type: ignore[arg-type]


def _draw(text: str, tokens: Sequence[ChatToken], dark: bool) -> Text:
    """Underlining shows the trained part without colour, and on a special token too."""
    coloured = [Token(0, "", one.start, one.end, "special" if one.is_special else "phrase") for one in tokens]
    trained = {one.start for one in tokens if one.is_trained}
    plain = {one.start for one in tokens if not one.is_special} - trained
    return highlight(text[: tokens[-1].end], coloured, dark=dark, alike=plain, underlined=trained)


class ConversationScreen(Page):
    NAME = "conversation"
    BUTTONS: ClassVar = {"choose": "Choose a file…", "next": "Next"}
    NEEDS_TOKENIZER = True
    FIRST_FOCUS = "#next"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "previous", "Previous conversation", group=_TURNING, priority=True),
        Binding("right", "next", "Next conversation", group=_TURNING, priority=True),
        Binding("ctrl+o", "choose", "File", tooltip="Show the conversations of a file or a data set"),
    ]

    _index = 0
    _found: Sequence[Conversation] = ()
    _looked_at: Source | None = None

    def body(self) -> ComposeResult:
        with titled(VerticalScroll(id="rendered"), ""):
            yield Static()

    def obstacle(self) -> Obstacle | None:
        current = self.session.current
        if current is None or current.tokenizer.chat_template:
            return super().obstacle()
        why = f"{current.name} has no chat template, so it cannot mark who is speaking in a conversation."
        return why, {"build_chat": "Build a chat tokenizer"}

    async def action_build_chat(self) -> None:
        settings = self.session.settings
        try:
            self.session.settings = replace(settings, chat=settings.chat or "chatml")
        except IonError as error:
            self.app.warn(error)
        await self.app.action_go("settings")

    def sync(self) -> None:
        session = self.session
        if not session.lacks_corpus and not session.conversations and self._looked_at != session.corpus:
            self._looked_at = session.corpus
            self._read(session.corpus, insist=False)
        self._render_one()

    def _read(self, source: Source, *, insist: bool) -> None:
        def done(conversations: list[Conversation]) -> None:
            if conversations:
                self.session.conversations = conversations
                self._render_one()
            elif insist:
                self.summary.complain(f"{source.name} does not start with a conversation.")

        self.app.jobs.start(
            "read conversations",
            lambda job: first_conversations(source.open(job.progress)),
            done,
            failed=self.summary.complain,
        )

    def _render_one(self) -> None:
        current, found, dark = self.session.current, self.session.conversations, self.app.current_theme.dark
        if found is not self._found:
            self._found, self._index = found, 0
        self._index %= len(found) or 1
        chosen = found[self._index] if found else None
        if current is None or not self.is_new(current.tokenizer, id(chosen), dark):
            return
        panel, view = self.query_one("#rendered"), self.query_one("#rendered Static", Static)

        def work(job: Job) -> tuple[Text, int, int]:
            from ion_engine.corpus import Conversation
            from ion_engine.interface.conversations import ChatRenderer

            conversation = Conversation(_EXAMPLE) if chosen is None else chosen
            rendered, tokens = ChatRenderer.of(current.tokenizer).tokens(conversation)
            return (
                _draw(rendered.text, tokens[:_MAX_TOKENS], dark),
                len(tokens),
                sum(one.is_trained for one in tokens),
            )

        def done(result: tuple[Text, int, int]) -> None:
            text, count, trained = result
            view.update(text)
            shown = f" The first {_MAX_TOKENS:,} are shown." * (count > _MAX_TOKENS)
            learnt = f"It is trained to write the {trained:,} that are underlined."
            self.summary.say(f"The model reads {count:,} tokens. {learnt}{shown}")

        def failed(message: str) -> None:
            view.update("")
            self.summary.complain(message)

        total = "the first " * (len(found) == _MAX_CONVERSATIONS) + str(len(found))
        which = f"Conversation {self._index + 1} of {total}" if found else "An example"
        panel.border_title = f"{which}, as the chat template writes it"
        special, trained = (
            token_style("special", dark=dark),
            token_style("phrase", dark=dark) + Style(underline=True),
        )
        panel.border_subtitle = Text.assemble((" special token ", special), " ", (" trained ", trained))
        self.app.jobs.start("render conversation", work, done, failed=failed)

    def action_next(self) -> None:
        if self.session.conversations:
            self._index += 1
            self._render_one()
        else:
            self.action_choose()

    def action_previous(self) -> None:
        self._index -= 1
        self._render_one()

    def action_choose(self) -> None:
        self.ask(PickSource("Conversations to show", None), lambda source: self._read(source, insist=True))
