"""One text, split by two to four tokenizers."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Vertical
from textual.content import Content

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.events import Job
from ion_tui.app.dialogs.choosers import PickTokenizer
from ion_tui.app.screens.text_page import TextPage
from ion_tui.app.session import CURRENT, Selection
from ion_tui.app.widgets.editor import Editor
from ion_tui.app.widgets.form import Note, titled
from ion_tui.app.widgets.token_view import Tiles, TokenView
from ion_tui.display.text import elided, visible
from ion_tui.display.wording import counted, losses, saving

if TYPE_CHECKING:
    from ion_engine.evaluation.splits import Tally

_MIN_PANES, _MAX_PANES = 2, 4


class Pane(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.change", "Change", tooltip="Change this pane's tokenizer"),
        Binding("x,delete", "screen.remove", "Remove", tooltip="Remove this pane"),
    ]

    def __init__(self, selection: Selection) -> None:
        super().__init__(classes="panel")
        self.selection = selection
        self.tokenizer: BaseTokenizer | None = None
        self.tally: Tally | None = None
        self.title = selection.name
        self.asked: object = None
        self.view = TokenView()
        self.score = Note()
        self.job = f"compare {id(self)}"

    def compose(self) -> ComposeResult:
        yield self.view
        yield self.score

    def on_resize(self) -> None:
        size = "" if self.tokenizer is None else f" · {self.tokenizer.vocab_size:,}"
        self.border_title = Content(
            visible(elided(self.title, max(8, self.size.width - 4 - len(size)))) + size
        )


class CompareScreen(TextPage):
    NAME = "compare"
    BUTTONS: ClassVar = {"change": "Change…", "remove": "Remove", "add": "Add…"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("plus,f5", "add", "Add", tooltip="Add a tokenizer"),
        Binding("f8", "app.go('on_corpus')", "", False, tooltip="Measure these tokenizers on a whole corpus"),
    ]

    _last: Pane | None = None

    def body(self) -> ComposeResult:
        yield titled(Editor(), "Text")
        yield Grid(*map(Pane, self.session.compared), id="panes")

    @property
    def panes(self) -> list[Pane]:
        return list(self.query(Pane))

    def sync(self) -> None:
        self.summary.say("Colour marks where the splits differ.")
        panes = self.panes
        self.session.compared[:] = [pane.selection for pane in panes]
        self.query_one("#panes").set_classes(f"of-{len(panes)}")
        self.query_one("#add").disabled = len(panes) >= _MAX_PANES
        self.query_one("#remove").disabled = len(panes) <= _MIN_PANES
        for pane in panes:
            self._obtain(pane)
        super().sync()

    def _obtain(self, pane: Pane) -> None:
        asked, work = self.session.plan(pane.selection)
        if pane.asked == asked:
            return

        def obtained(tokenizer: BaseTokenizer) -> None:
            pane.tokenizer = tokenizer
            pane.on_resize()
            self._split(pane)

        pane.asked, pane.tokenizer, pane.tally = asked, None, None
        pane.title = self.session.title_of(pane.selection)
        pane.on_resize()
        pane.view.show(None)
        trains = pane.selection.kind == "family"
        pane.score.say(f"Training on {self.session.corpus.name}…" if trains else "Loading…")
        self._score()
        self.app.jobs.cancel(f"{pane.job} split")
        self.app.jobs.start(pane.job, work, obtained, failed=pane.score.complain)

    def retokenize(self) -> None:
        for pane in self.panes:
            self._split(pane)

    def _split(self, pane: Pane) -> None:
        tokenizer, text, ids = pane.tokenizer, self.session.text, self.ids
        if tokenizer is None:
            return

        def work(job: Job) -> tuple[Tiles, Tally]:
            from ion_engine.evaluation.splits import tally

            tiles = Tiles(text, tokenizer.tokens(text), ids=ids)
            return tiles, tally(tokenizer, text, [token.id for token in tiles.tokens])

        def show(result: tuple[Tiles, Tally]) -> None:
            tiles, pane.tally = result
            pane.view.alike = frozenset()
            pane.view.show(tiles)
            self._score()
            self._mark_differences(text)

        self.app.jobs.start(f"{pane.job} split", work, show, failed=pane.score.complain, live=True)

    def _score(self) -> None:
        first, *_ = panes = self.panes
        name = visible(Path(first.selection.name).name)
        for pane in panes:
            if pane.tally is None:
                pane.border_subtitle = ""
                continue
            count, whole = pane.tally.tokens, pane.tally.exact and not pane.tally.unknown
            pane.border_subtitle = Content.styled(counted(count, "token"), "bold $foreground")
            verdict = "", ""
            if pane is not first and first.tally and first.tally.tokens and count:
                colour = "$phrase" if first.tally.tokens < count else "$warning"
                verdict = f"{name} needs {saving(first.tally.tokens, count)}", colour
            fidelity = ("decodes exactly", "$muted") if whole else (losses(pane.tally), "$warning")
            pane.score.say(Content.assemble(verdict, "\n", fidelity))

    def _mark_differences(self, text: str) -> None:
        shown = {pane.view: pane.view.tiles for pane in self.panes if pane.view.tiles}
        if len(shown) < _MIN_PANES or any(tiles.text != text for tiles in shown.values()):
            return

        def work(job: Job) -> list[frozenset[int]]:
            from ion_engine.evaluation.splits import split_alike

            return split_alike(text, [tiles.tokens for tiles in shown.values()])

        def show(starts: list[frozenset[int]]) -> None:
            for (view, tiles), alike in zip(shown.items(), starts, strict=True):
                if view.tiles is tiles:
                    view.alike = alike
                    view.refresh()

        self.app.jobs.start("compare differences", work, show, live=True)

    @on(TokenView.Scrolled)
    def _scroll_together(self, event: TokenView.Scrolled) -> None:
        for pane in self.panes:
            if pane.view is not event.view:
                pane.view.follow(event.view)

    def on_descendant_focus(self) -> None:
        self._last = next((pane for pane in self.panes if pane.view.has_focus), self._last)

    @property
    def _chosen(self) -> Pane:
        """The pane that last had the focus, or else the last one."""
        return self._last if self._last in self.panes and self._last else self.panes[-1]

    def _choose(self, pane: Pane | None) -> None:
        from ion_engine.families import FAMILIES

        async def chosen(selection: Selection) -> None:
            if pane is None:
                await self.query_one("#panes").mount(Pane(selection))
            else:
                pane.selection, pane.asked = selection, None
            self.sync()

        trained = {Selection("family", name): description for name, description in FAMILIES.items()}
        offered = {CURRENT: "Your current tokenizer", **self.session.earlier_builds(), **trained}
        self.ask(
            PickTokenizer("Choose a tokenizer. Kinds such as bpe are trained on your corpus", offered), chosen
        )

    def action_add(self) -> None:
        if len(self.panes) < _MAX_PANES:
            self._choose(None)
        else:
            self.app.tell("At most four fit. Change or remove one.")

    def action_change(self) -> None:
        self._choose(self._chosen)

    async def action_remove(self) -> None:
        if len(self.panes) > _MIN_PANES:
            pane = self._chosen
            self.app.jobs.cancel(pane.job, f"{pane.job} split")
            await pane.remove()
            self.sync()
