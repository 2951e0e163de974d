"""The tokens, to search, filter and sort."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input

from ion_engine.evaluation.sizes import EXCERPT_CHARACTERS
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import beginning
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.form import Choice, Field, Note, TextInput, titled
from ion_tui.app.widgets.token_table import TokenTable
from ion_tui.display.highlight import DARK
from ion_tui.display.wording import GLOSSARY

if TYPE_CHECKING:
    from ion_engine.evaluation.describing import Catalogue

_CHOICES = {"class": ("all", *DARK), "order": ("tokens saved", "uses", "length", "id")}


class VocabularyScreen(Page):
    NAME = "vocabulary"
    NEEDS_TOKENIZER = True
    FIRST_FOCUS = "TokenTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "Search", tooltip="Search the tokens; #12 finds id 12"),
        Binding("f", "cycle('class')", "Filter", tooltip="Show the next class of tokens"),
        Binding("r", "cycle('order')", "Sort", tooltip="Sort in the next order"),
        *FORM_KEYS,
    ]

    _catalogue: Catalogue | None = None

    def body(self) -> ComposeResult:
        with Horizontal(id="filters"):
            yield Field("Search", TextInput(placeholder="text, or #id"), id="search")
            yield Field("Class", Choice(_CHOICES["class"], "all", id="class"))
            yield Field("Sort by", Choice(_CHOICES["order"], "tokens saved", id="order"))
        yield titled(TokenTable(), "Tokens")
        yield Note(id="summary")

    def sync(self) -> None:
        current, source, jobs = self.current, self.session.corpus, self.app.jobs
        unknown = self.session.lacks_corpus
        if not self.is_new(current.tokenizer, unknown or source):
            return
        self._catalogue = None
        summary, excerpt = self.summary, current.explorer.excerpt
        where = source.name if excerpt.texts and excerpt.whole else f"up to 8 MB of {source.name}"

        def list_tokens(job: Job) -> Catalogue:
            from ion_engine.evaluation.describing import Catalogue

            return Catalogue(current.tokenizer)

        def listed(catalogue: Catalogue) -> None:
            def measure(job: Job) -> None:
                catalogue.measure(
                    excerpt.texts or beginning(source.open(job.progress), EXCERPT_CHARACTERS), job
                )

            self._catalogue = catalogue
            self._find()
            if unknown:
                summary.say("To see how often each token is used, press 1 and choose a corpus.")
            else:
                jobs.start("catalogue", measure, measured, failed=summary.complain)

        def measured(_: None) -> None:
            summary.say(
                f"Counted on {where}. Parts: how many tokens would spell this one if it were removed. "
                "Saves: about how much longer the corpus would then be."
            )
            self._find()

        jobs.cancel("find")
        self.query_one(TokenTable).show(None, ())
        summary.say("" if unknown else f"Counting uses on {where}…")
        jobs.start("catalogue", list_tokens, listed, failed=summary.complain)

    @on(Input.Changed)
    @on(Choice.Changed)
    def _find(self) -> None:
        catalogue, table = self._catalogue, self.query_one(TokenTable)
        if catalogue is None:
            return
        query = self.query_one(Input).value
        kind, order = (self.query_one(f"#{name}", Choice).value for name in _CHOICES)

        def found(ids: Any) -> None:
            table.show(catalogue, ids)
            table.border_title = f"{len(ids):,} of {len(catalogue.names):,} tokens"
            explained = "fallback" if kind == "all" else kind
            table.border_subtitle = " · ".join(f"{word}: {GLOSSARY[word]}" for word in ("##", explained))

        self.app.jobs.start(
            "find", lambda _: catalogue.find(query, None if kind == "all" else kind, order), found
        )

    @on(Input.Submitted)
    def _to_table(self) -> None:
        self.query_one(TokenTable).focus()

    def action_search(self) -> None:
        self.query_one(Input).focus()

    def action_cycle(self, name: str) -> None:
        self.query_one(f"#{name}", Choice).action_step(1)
