"""One text, split by two to four tokenizers, and their counts on a whole corpus."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static
from textual.widgets.option_list import Option

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.events import Job
from ion_tui.app.dialogs.choosers import PickTokenizer
from ion_tui.app.jobs import listeners
from ion_tui.app.screens.text_page import TextPage
from ion_tui.app.session import CURRENT, Selection
from ion_tui.app.widgets.editor import Editor
from ion_tui.app.widgets.form import Menu, Note, titled
from ion_tui.app.widgets.token_view import Tiles, TokenBrowser, TokenView
from ion_tui.display.job_options import BENCHMARK, COMPARE
from ion_tui.display.source import shell_command
from ion_tui.display.text import elided, visible
from ion_tui.display.wording import counted, losses, saving

if TYPE_CHECKING:
    from ion_engine.evaluation import Comparison
    from ion_engine.evaluation.splits import Tally

_MIN_PANES, _MAX_PANES = 2, 4
_PASSAGES = 8
_SEEN = ": they were built from it, so they do better here"


class Pane(Vertical):
    def __init__(self, number: int) -> None:
        super().__init__(classes="panel")
        self.tokenizer: BaseTokenizer | None = None
        self.tally: Tally | None = None
        self.title = ""
        self.asked: object = None
        self.view = TokenBrowser()
        self.score = Note()
        self.job = f"compare {number}"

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
    BUTTONS: ClassVar = {"change": "Change…", "drop": "Drop", "add": "Add…", "count": "Count a corpus…"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("plus,f5", "add", "Add", tooltip="Add a tokenizer"),
        Binding("c", "change", "Change", tooltip="Change this pane's tokenizer"),
        Binding("minus", "drop", "Drop", tooltip="Drop this pane"),
        Binding(
            "r,f8", "count", "Corpus", tooltip="Count their tokens on a whole corpus, or hide the counts"
        ),
    ]

    comparison: Comparison | None = None
    _chosen = -1  # the pane that last had the focus
    _passages: list[str]

    def body(self) -> ComposeResult:
        yield titled(Editor(), "Text")
        with Vertical(id="counted"):
            yield titled(VerticalScroll(Static(), id="totals"), "")
            yield titled(Menu(), "The passages where each does best. Enter shows one")
        yield Grid(*map(Pane, range(_MAX_PANES)), id="panes")

    @property
    def _shown(self) -> list[Selection]:
        return self.session.compared[:_MAX_PANES]

    @property
    def panes(self) -> list[Pane]:
        return list(self.query(Pane))[: len(self._shown)]

    def sync(self) -> None:
        session, count = self.session, len(self._shown)
        if self.is_new(session.text_to_measure, [session.plan(one)[0] for one in self._shown]):
            self.comparison = None
            self.app.jobs.cancel(self.job)
            self.remove_class("counting")
            self.summary.say("Colour marks differences.")
        self.query_one("#panes").set_classes(f"of-{count}")
        for name in ("add", "drop"):
            self.query_one(f"#{name}").disabled = not self.check_action(name, ())
        for number, pane in enumerate(self.query(Pane)):
            pane.display = number < count
        for pane, selection in zip(self.panes, self._shown, strict=True):
            self._obtain(pane, selection)
        super().sync()

    def command(self) -> str:
        """A kind such as bpe is trained here, and of the commands only `ion benchmark` does that."""
        session, source = self.session, self.session.text_to_measure
        if source is None:
            return ""
        builds = [session.current if one == CURRENT else one.build for one in self._shown]
        if all(build or one.kind == "saved" for one, build in zip(self._shown, builds, strict=True)):
            names = (
                session.file_of(build) if build else one.name
                for one, build in zip(self._shown, builds, strict=True)
            )
            return shell_command("compare", COMPARE, *names, *source.arguments("-c"))
        size = session.current.tokenizer.vocab_size if session.current else session.settings.max_vocab
        words = session.tested(session.corpus)
        return shell_command("benchmark", BENCHMARK, *words, max_vocab=size, against=session.against)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        own = {"add": len(self._shown) < _MAX_PANES, "drop": len(self._shown) > _MIN_PANES}
        return own.get(action, super().check_action(action, parameters))

    def _obtain(self, pane: Pane, selection: Selection) -> None:
        asked, work = self.session.plan(selection)
        if pane.asked == asked:
            return

        def obtained(tokenizer: BaseTokenizer) -> None:
            pane.tokenizer = tokenizer
            pane.on_resize()
            self._split(pane)

        pane.asked, pane.tokenizer, pane.tally = asked, None, None
        pane.title = self.session.title_of(selection)
        pane.on_resize()
        pane.view.show(None)
        trains = selection.kind == "family"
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
            if pane.view.has_focus:
                pane.view.point(pane.view.cursor or 0, reveal=False)
            self._score()
            self._mark_differences(text)

        self.app.jobs.start(f"{pane.job} split", work, show, failed=pane.score.complain, live=True)

    def _score(self) -> None:
        first, *_ = panes = self.panes
        name = visible(Path(first.title).name)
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
        if isinstance(view := self.focused, TokenBrowser):
            view.point(view.cursor or 0, reveal=False)

    @on(TokenBrowser.Pointed)
    def _pointed(self, event: TokenBrowser.Pointed) -> None:
        for number, pane in enumerate(self.panes):
            if pane.view is event.view:
                self._chosen = number if pane.view.has_focus else self._chosen
                self.select(pane.tokenizer, pane.view.token.id if pane.view.token else None)

    def _choose(self, place: int) -> None:
        from ion_engine.families import FAMILIES

        def chosen(selection: Selection) -> None:
            self.session.compared[place : place + 1] = [selection]
            self.catch_up()

        trained = {Selection("family", name): description for name, description in FAMILIES.items()}
        offered = {CURRENT: "Your current tokenizer", **self.session.earlier_builds(), **trained}
        self.ask(
            PickTokenizer("Choose a tokenizer. Kinds such as bpe are trained on your corpus", offered), chosen
        )

    def action_add(self) -> None:
        self._choose(len(self._shown))

    def action_change(self) -> None:
        self._choose(self._chosen % len(self._shown))

    def action_drop(self) -> None:
        del self.session.compared[self._chosen % len(self._shown)]
        self._chosen = -1
        self.catch_up()

    def action_count(self) -> None:
        if self.has_class("counting"):
            self.remove_class("counting")
        else:
            self.ask_for_test_text("Use the training corpus", self._count)

    def _count(self) -> None:
        session, source = self.session, self.session.text_to_measure
        assert source is not None
        plans, names = [session.plan(one)[1] for one in self._shown], [pane.title for pane in self.panes]
        seen = session.test_source is None and any(one.kind != "saved" for one in self._shown)

        def work(job: Job) -> Comparison:
            from ion_engine.evaluation import compare

            tokenizers, texts = [obtain(job) for obtain in plans], source.open(job.progress)
            return self.comparison or compare(tokenizers, texts, top=_PASSAGES, **listeners(job))

        def done(comparison: Comparison) -> None:
            from ion_tui.display.reports import fewest_tokens, passage_line, source_table

            self.comparison, self._passages = comparison, []
            totals, listed, rows = self.query_one("#totals"), self.query_one(Menu), []
            named = list(zip(comparison.entries, names, strict=True))
            results = [replace(entry.result, name=name) for entry, name in named if entry.result]
            totals.query_one(Static).update(source_table(results))
            totals.border_title = Content(f"On {source.name}" + _SEEN * seen)
            totals.border_subtitle = Content.styled(fewest_tokens(results), "bold $phrase")
            for index, (entry, name) in enumerate(named):
                title = visible(name) + ("" if entry.wins else ": best on no passage")
                rows.append(Option(Content.styled(title, "bold"), disabled=True))
                rows += [Option(Content.from_rich_text(passage_line(one, index))) for one in entry.wins]
                self._passages += ["", *(one.text for one in entry.wins)]
            listed.set_options(rows).action_first()
            self.add_class("counting")
            self.summary.say("")
            self.call_after_refresh(listed.focus)

        self.summary.say("Counting… Escape cancels.")
        self.app.jobs.start(self.job, work, done, event=self.heard, failed=self.summary.complain)

    @on(Menu.OptionSelected)
    def _show_passage(self, event: Menu.OptionSelected) -> None:
        self.query_one(Editor).offer(self._passages[event.option_index])
        if self.has_class("-short"):  # where the counts hide the panes
            self.remove_class("counting")
