"""The tokens, to search, filter, sort and remove."""

from __future__ import annotations

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input

from ion_engine.evaluation.describing import NEEDS_A_LOOK, Catalogue
from ion_tui.app.jobs import task
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.token_page import TokenPage
from ion_tui.app.widgets.form import Choice, Field, TextInput, titled
from ion_tui.app.widgets.token_table import TokenTable
from ion_tui.display.highlight import DARK
from ion_tui.display.wording import GLOSSARY

_FILTERS = ("all", NEEDS_A_LOOK, *DARK)
_ORDERS = ("tokens saved", "worst first", "uses", "length", "id")


class VocabularyScreen(TokenPage):
    NEEDS_TOKENIZER = True
    FIRST_FOCUS = "TokenTable"
    BINDINGS: ClassVar = [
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
        yield self.summary

    def sync(self) -> None:
        if self.is_new(self.current.tokenizer, self.session.corpus):
            self._list_tokens()

    @task
    async def _list_tokens(self) -> None:
        """The names show at once, and their uses when they have been counted."""
        tokenizer, excerpt, source = (
            self.current.tokenizer,
            self.current.explorer.excerpt,
            self.session.corpus,
        )
        table, count = self.query_one(TokenTable), self.catalogue_of(tokenizer)
        cursor = table.cursor  # which stays, so that one can go on after a removal
        self.jobs.cancel("find")
        self._catalogue = None
        table.show(None, ())
        self.summary.say(
            "Counting uses…"
            if source
            else "To see how often each token is used, press 1 and choose a corpus."
        )
        self._catalogue = await self.jobs.run("catalogue", lambda _: Catalogue(tokenizer))
        self._find(cursor)
        if source:
            self._catalogue = await self.jobs.run("catalogue", count)
            self._find(cursor)
            where = source.name if excerpt.texts and excerpt.whole else f"up to 8 MB of {source.name}"
            self.summary.say(f"Counted on {where}. Saves: how much longer that would be without the token.")

    @on(Input.Changed)
    @on(Choice.Changed)
    def _filtered(self) -> None:
        kind, order = self.query(Choice)
        if (self._kind == NEEDS_A_LOOK) != (kind.value == NEEDS_A_LOOK):
            order.value = "worst first" if kind.value == NEEDS_A_LOOK else _ORDERS[0]
        self._kind = kind.value
        self._find(0)

    @task
    async def _find(self, cursor: int) -> None:
        catalogue, table, query = self._catalogue, self.query_one(TokenTable), self.query_one(Input).value
        kind, order = (choice.value for choice in self.query(Choice))
        if catalogue:
            ids = await self.jobs.run(
                "find", lambda _: catalogue.find(query, None if kind == "all" else kind, order)
            )
            table.show(catalogue, ids, cursor)
            table.border_title = f"{len(ids):,} of {len(catalogue.names):,} tokens"
            explained = kind if kind in GLOSSARY else "fallback"
            table.border_subtitle = " · ".join(f"{word}: {GLOSSARY[word]}" for word in ("##", explained))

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
