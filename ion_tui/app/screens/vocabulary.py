"""The tokens, to search, filter, sort and remove."""

from __future__ import annotations

from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input

from ion_engine.evaluation.describing import NEEDS_A_LOOK, Catalogue
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.token_page import TokenPage
from ion_tui.app.widgets.form import Choice, Field, Note, TextInput, titled
from ion_tui.app.widgets.token_table import TokenTable
from ion_tui.display.highlight import DARK
from ion_tui.display.wording import GLOSSARY

_FILTERS = ("all", NEEDS_A_LOOK, *DARK)
_ORDERS = ("tokens saved", "worst first", "uses", "length", "id")


class VocabularyScreen(TokenPage):
    NAME = "vocabulary"
    NEEDS_TOKENIZER = True
    FIRST_FOCUS = "TokenTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "Search", tooltip="Search the tokens; #12 finds id 12"),
        Binding("f", "cycle('class')", "Filter", tooltip="Show the tokens that need a look, or one class"),
        Binding("r", "cycle('order')", "Sort", tooltip="Sort in the next order"),
        *FORM_KEYS,
    ]

    _catalogue: Catalogue | None = None
    _kind = ""

    def body(self) -> ComposeResult:
        with Horizontal(id="filters"):
            yield Field("Search", TextInput(placeholder="text, or #id"), id="search")
            yield Field("Show", Choice(_FILTERS, id="class"))
            yield Field("Sort", Choice(_ORDERS, id="order"))
        yield titled(TokenTable(), "Tokens")
        yield Note(id="summary")

    def sync(self) -> None:
        current, source, jobs = self.current, self.session.corpus, self.app.jobs
        unknown = self.session.lacks_corpus
        if not self.is_new(current.tokenizer, unknown or source):
            return
        summary, excerpt, count = self.summary, current.explorer.excerpt, self.catalogue_of(current.tokenizer)
        where = source.name if excerpt.texts and excerpt.whole else f"up to 8 MB of {source.name}"
        cursor = self.query_one(TokenTable).cursor  # which stays, so that one can go on after a removal

        def show(catalogue: Catalogue) -> None:
            self._catalogue = catalogue
            self._find(cursor)
            if unknown:
                summary.say("To see how often each token is used, press 1 and choose a corpus.")
            elif catalogue.measurement:
                summary.say(f"Counted on {where}. Saves: how much longer that would be without the token.")
            else:
                jobs.start("catalogue", count, show, failed=summary.complain)

        jobs.cancel("find")
        self._catalogue = None
        self.query_one(TokenTable).show(None, ())
        summary.say("" if unknown else f"Counting uses on {where}…")
        jobs.start("catalogue", lambda _: Catalogue(current.tokenizer), show, failed=summary.complain)

    @on(Input.Changed)
    @on(Choice.Changed)
    def _filtered(self) -> None:
        kind, order = self.query(Choice)
        if (self._kind == NEEDS_A_LOOK) != (kind.value == NEEDS_A_LOOK):
            order.value = "worst first" if kind.value == NEEDS_A_LOOK else _ORDERS[0]
        self._kind = kind.value
        self._find(0)

    def _find(self, cursor: int) -> None:
        catalogue, table = self._catalogue, self.query_one(TokenTable)
        if catalogue is None:
            return
        query = self.query_one(Input).value
        kind, order = (choice.value for choice in self.query(Choice))

        def found(ids: Any) -> None:
            table.show(catalogue, ids, cursor)
            table.border_title = f"{len(ids):,} of {len(catalogue.names):,} tokens"
            explained = kind if kind in GLOSSARY else "fallback"
            table.border_subtitle = " · ".join(f"{word}: {GLOSSARY[word]}" for word in ("##", explained))

        self.app.jobs.start(
            "find", lambda _: catalogue.find(query, None if kind == "all" else kind, order), found
        )

    def on_token_table_moved(self) -> None:
        table, catalogue = self.query_one(TokenTable), self._catalogue
        self.select(
            catalogue.tokenizer if catalogue else None, table.ids[table.cursor] if table.ids else None
        )

    @on(Input.Submitted)
    def _to_table(self) -> None:
        self.query_one(TokenTable).focus()

    def action_search(self) -> None:
        self.query_one(Input).focus()

    def action_cycle(self, name: str) -> None:
        self.query_one(f"#{name}", Choice).action_step(1)
