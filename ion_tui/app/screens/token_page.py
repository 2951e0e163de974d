"""What the pages share on which a token can be selected: a pane of its details, and its removal."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

import ion_engine
from ion_engine.evaluation.sizes import EXCERPT_CHARACTERS
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import beginning
from ion_tui.app.jobs import reported, task
from ion_tui.app.keys import TOKEN_KEYS
from ion_tui.app.screens.page import SAVE_FIRST, Page
from ion_tui.app.session import Current
from ion_tui.app.widgets.form import titled
from ion_tui.display.highlight import label
from ion_tui.display.job_options import ITERATE
from ion_tui.display.messages import with_labels
from ion_tui.display.source import shell_command
from ion_tui.display.wording import counted

if TYPE_CHECKING:
    from ion_engine.evaluation.describing import Catalogue

_KEPT_CATALOGUES = 4  # as many tokenizers as stand side by side
_NO_TOKEN = "No token is selected."
_measuring = threading.Lock()


class TokenPane(VerticalScroll):
    BINDINGS: ClassVar = [
        Binding("escape", "screen.inspect", "Close", show=False),
        Binding("j", "scroll_down", "Down", show=False),
        Binding("k", "scroll_up", "Up", show=False),
        *TOKEN_KEYS,
    ]

    def allow_focus(self) -> bool:
        """Enter leads here, and Tab passes by."""
        return self.screen.has_class("inspecting")


class TokenPage(Page):
    """A subclass calls `select`. In a wide window the pane stands beside the page, and else opens over it."""

    selected: tuple[BaseTokenizer, int] | None = None
    _list: Widget | None = None  # where the focus returns to

    def __init__(self) -> None:
        super().__init__()
        self._details = Static(Text(_NO_TOKEN, "dim"), id="token")
        self._pane = titled(TokenPane(self._details), "The selected token")

    def beside_body(self) -> ComposeResult:
        yield self._pane

    def _sample(self) -> Callable[[Job], tuple[list[str], int]]:
        """The job that gets the text on which tokens are counted, and the whole corpus's size if known."""
        current, source = self.session.current, self.session.corpus or self.session.source
        if current and current.explorer.excerpt.texts and not current.tokenizer.chat_template:
            excerpt = current.explorer.excerpt  # which has lost the roles of any conversations
            return lambda _: (excerpt.texts, 0 if excerpt.whole else excerpt.corpus_bytes)
        return lambda job: (beginning(source.open(job.progress), EXCERPT_CHARACTERS), 0)

    def catalogue_of(self, tokenizer: BaseTokenizer) -> Callable[[Job], Catalogue]:
        """The job that counts a tokenizer's tokens on the corpus, once for all the pages."""
        kept, corpus, sample = self.session.catalogues, self.session.corpus, self._sample()

        def work(job: Job) -> Catalogue:
            from ion_engine.evaluation.describing import Catalogue

            with _measuring:
                for counted_on, catalogue in kept:
                    if catalogue.tokenizer is tokenizer and counted_on == corpus:
                        return catalogue
                catalogue = Catalogue(tokenizer)
                if corpus:
                    texts, corpus_bytes = sample(job.silent)
                    catalogue.measure(texts, job, corpus_bytes)
                kept[:] = [*kept, (corpus, catalogue)][-_KEPT_CATALOGUES:]
                return catalogue

        return work

    def select(self, tokenizer: BaseTokenizer | None, id: int | None, why: str = _NO_TOKEN) -> None:
        self.selected = None if tokenizer is None or id is None else (tokenizer, id)
        self.refresh_bindings()
        if self.selected:
            self._describe_token()
        else:
            self.jobs.cancel(f"{self.page_name} token")
            self._say(why)

    def on_resize(self) -> None:
        self.call_after_refresh(self._describe_token)

    def _say(self, message: object) -> None:
        self._details.update(Text(with_labels(message), "dim"))

    @task
    async def _describe_token(self) -> None:
        if not (self.selected and self._pane.display):  # counting takes a second or two
            return
        (tokenizer, id), dark = self.selected, self.app.current_theme.dark
        catalogue = self.catalogue_of(tokenizer)

        def work(job: Job) -> Group:
            from ion_tui.display.stats import token_report

            return Group(*token_report(catalogue(job).detail(id), dark=dark))

        if not any(one.tokenizer is tokenizer for _, one in self.session.catalogues):
            self._say("Counting the tokens' uses in the corpus…")
        with reported(self._say):
            self._details.update(await self.jobs.run(f"{self.page_name} token", work, live=True))

    def action_inspect(self) -> None:
        opening = not self._pane.has_focus
        self.set_class(opening, "inspecting")
        if opening:
            self._list = self.focused
            self._pane.scroll_home(animate=False)
            self.call_after_refresh(self._describe_token)
        self.call_after_refresh(self.set_focus, self._pane if opening else self._list)

    def on_descendant_blur(self) -> None:
        if self.focused not in (self._pane, None):
            self.remove_class("inspecting")

    def command(self) -> str:
        current, corpus = self.session.current, self.session.corpus
        if not (current and current.removed and corpus):
            return ""
        first = current.before_removals
        words = *corpus.arguments(), "-t", self.session.file_of(first)
        line = shell_command("iterate", ITERATE, *words, remove=current.removed, output="corrected.json")
        return line + SAVE_FIRST * (first.tokenizer not in self.session.files)

    def may_remove_token(self) -> object:
        return self.selected and self.session.ours and self.selected[0] is self.current.tokenizer

    @task
    async def action_remove_token(self) -> None:
        if self.jobs.running("remove") or not self.selected:
            return
        current, id = self.current, self.selected[1]
        if not self.session.corpus:
            self.app.tell("Another token takes the place of a removed one, and that needs a corpus.")
            await self.choose_corpus()
        first = current.before_removals  # so that no token that was removed comes back
        catalogue, sample = self.catalogue_of(current.tokenizer), self._sample()

        def work(job: Job) -> Current:
            removed = (*current.removed, catalogue(job).text(id))
            result = ion_engine.iterate(
                first.tokenizer, sample(job)[0], remove=removed, quick=True, cancel=job.cancel
            )
            return replace(
                current,
                tokenizer=result.tokenizer,
                size=result.tokenizer.vocab_size,
                explorer=current.explorer.at(result.tokenizer),
                iteration=result,
                origin=f"{first.origin}, less {counted(len(removed), 'removed token')}",
                previous=current,
                removed=removed,
            )

        result = await self.jobs.run("remove", work)
        if self.session.current is current:
            if self._pane.has_focus:
                self.action_inspect()
            self.session.adopt(result)
            self.app.tell(
                f"Removed “{label(result.removed[-1])}” and any token that holds it. "
                f"So far, {counted(len(result.changes), 'id')} changed meaning. Press u to undo."
            )
