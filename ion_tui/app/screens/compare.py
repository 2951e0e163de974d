"""One text, split by two to four tokenizers, and their counts on a whole corpus."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Grid, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static
from textual.widgets.option_list import Option

import ion_engine
from ion_engine import evaluation, families
from ion_engine.evaluation.sizes import ION, Baselines
from ion_engine.evaluation.splits import split_alike
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_tui.app.dialogs.choosers import PickTokenizer
from ion_tui.app.jobs import listeners, reported, task
from ion_tui.app.screens.text_page import TextPage
from ion_tui.app.session import Selection, is_family
from ion_tui.app.widgets.editor import Editor
from ion_tui.app.widgets.form import Menu, Note, titled
from ion_tui.app.widgets.token_view import Tiles, TokenView
from ion_tui.display.job_options import BENCHMARK, COMPARE
from ion_tui.display.kinds import parse_count
from ion_tui.display.source import shell_command
from ion_tui.display.text import elided, visible
from ion_tui.display.wording import counted, losses, saving

if TYPE_CHECKING:
    from ion_engine.evaluation import Comparison

_MIN_PANES, _MAX_PANES = 2, 4
_PASSAGES = 8
_SEEN = ": they were built from it, so they do better here"


class Recipe(NamedTuple):
    """How a pane gets its tokenizer: it is `built` already, is trained at `size`, or else is loaded."""

    title: str
    built: BaseTokenizer | None = None
    size: int = 0
    baselines: Baselines | None = None
    waiting: bool = False

    def obtain(self, job: Job) -> BaseTokenizer:
        if self.waiting:
            raise IonError("Your tokenizer is not ready yet.")
        if not self.size:
            return self.built or ion_engine.load(self.title, cancel=job.cancel)
        if self.baselines is None:
            raise IonError(f"{self.title} needs a corpus to train on: choose one under Corpus.")
        family, _, own_size = self.title.lower().partition(":")  # as in bpe:8192
        return self.baselines.trained(family, parse_count(own_size) if own_size else self.size, job)


class Pane(Vertical):
    recipe = Recipe("")
    tokenizer: BaseTokenizer | None = None

    def __init__(self) -> None:
        self.view, self.score = TokenView(), Note()
        super().__init__(self.view, self.score, classes="panel")

    def on_resize(self) -> None:
        size = f" · {len(self.tokenizer):,}" if self.tokenizer else ""
        self.border_title = Content(
            visible(elided(self.recipe.title, max(8, self.size.width - 4 - len(size)))) + size
        )

    def show_score(self, first: Pane) -> None:
        """The count, beside that of the `first` pane."""
        tally, ours, verdict = self.view.tiles.tally, first.view.tiles.tally, ("", "")
        assert tally is not None
        self.border_subtitle = Content.styled(counted(tally.tokens, "token"), "bold $foreground")
        if self is not first and ours and ours.tokens and tally.tokens:
            colour = "$phrase" if ours.tokens < tally.tokens else "$warning"
            verdict = (
                f"{visible(Path(first.recipe.title).name)} needs {saving(ours.tokens, tally.tokens)}",
                colour,
            )
        fidelity = (
            ("decodes exactly", "$muted")
            if tally.exact and not tally.unknown
            else (losses(tally), "$warning")
        )
        self.score.say(Content.assemble(verdict, "\n", fidelity))


class CompareScreen(TextPage):
    BUTTONS: ClassVar = {"change": "Change…", "drop": "Drop", "add": "Add…", "count": "Count a corpus…"}
    BINDINGS: ClassVar = [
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
        yield Grid(*(Pane() for _ in range(_MAX_PANES)), id="panes")

    @property
    def _shown(self) -> list[Selection]:
        return self.session.compared[:_MAX_PANES]

    @property
    def panes(self) -> list[Pane]:
        return list(self.query(Pane))[: len(self._shown)]

    def _recipe(self, selection: Selection) -> Recipe:
        session = self.session
        if build := session.build_of(selection):
            is_published = selection == ION and not session.ours
            return Recipe(build.name if is_published else str(selection), build.tokenizer)
        if selection == ION or is_family(selection):  # until there is a build, ion is trained like the others
            waiting = selection == ION and self.jobs.running("build", "open")
            return Recipe(
                str(selection), None, session.size, session.baselines if session.corpus else None, waiting
            )
        return Recipe(str(selection))

    def sync(self) -> None:
        recipes = list(map(self._recipe, self._shown))
        if self.is_new(self.session.test_source or self.session.corpus, recipes):
            self.comparison = None
            self.jobs.cancel(self.page_name)
            self.remove_class("counting")
            self.summary.say("Colour marks differences.")
        self.query_one("#panes").set_classes(f"of-{len(recipes)}")
        for number, pane in enumerate(self.query(Pane)):
            pane.display = number < len(recipes)
            if pane.display and pane.recipe != recipes[number]:
                pane.recipe, pane.tokenizer = recipes[number], None
                self._obtain(pane)
        super().sync()

    def command(self) -> str:
        """A kind such as bpe is trained here, and of the commands only `ion benchmark` does that."""
        session = self.session
        if not (source := session.test_source or session.corpus):
            return ""
        if any(pane.recipe.size for pane in self.panes):
            words = session.tested(session.corpus or session.source)
            return shell_command(
                "benchmark", BENCHMARK, *words, max_vocab=session.size, against=session.against
            )
        names = (
            session.file_of(build) if (build := session.build_of(one)) else str(one) for one in self._shown
        )
        return shell_command("compare", COMPARE, *names, *source.arguments("-c"))

    @task
    async def _obtain(self, pane: Pane) -> None:
        corpus, pane.border_subtitle = self.session.corpus, ""
        pane.on_resize()
        pane.view.show(None)
        pane.score.say(f"Training on {corpus.name}…" if pane.recipe.size and corpus else "Loading…")
        with reported(pane.score.complain):
            pane.tokenizer = await self.jobs.run(f"pane {id(pane)}", pane.recipe.obtain)
            pane.on_resize()
            self.retokenize()

    @task
    async def retokenize(self) -> None:
        ready = {pane: pane.tokenizer for pane in self.panes if pane.tokenizer}
        text, ids = self.session.text, self.ids

        def work(job: Job) -> list[Tiles]:
            splits = [Tiles.of(tokenizer, text, ids) for tokenizer in ready.values()]
            if len(splits) > 1:
                for tiles, alike in zip(
                    splits, split_alike(text, [one.tokens for one in splits]), strict=True
                ):
                    tiles.alike = alike
            return splits

        for pane, tiles in zip(ready, await self.jobs.run("split", work, live=True), strict=True):
            if pane.tokenizer is tiles.tokenizer:
                pane.view.show(tiles)
                pane.show_score(self.panes[0])
        self.on_descendant_focus()

    @on(TokenView.Scrolled)
    def _scroll_together(self, event: TokenView.Scrolled) -> None:
        for pane in self.panes:
            if pane.view is not event.view:
                pane.view.follow(event.view)

    def on_descendant_focus(self) -> None:
        for number, pane in enumerate(self.panes):
            if pane.view is self.focused:
                self._chosen = number
                pane.view.point_again()

    @task
    async def _choose(self, place: int) -> None:
        offered = {ION: "Your current tokenizer"} | self.session.earlier_builds() | families.FAMILIES
        dialog = PickTokenizer("Choose a tokenizer. Kinds such as bpe are trained on your corpus", offered)
        self.session.compared[place : place + 1] = [await self.app.ask(dialog)]
        self.catch_up()

    def may_add(self) -> bool:
        return len(self._shown) < _MAX_PANES

    def action_add(self) -> None:
        self._choose(len(self._shown))

    def action_change(self) -> None:
        self._choose(self._chosen % len(self._shown))

    def may_drop(self) -> bool:
        return len(self._shown) > _MIN_PANES

    def action_drop(self) -> None:
        del self.session.compared[self._chosen % len(self._shown)]
        self._chosen = -1
        self.catch_up()

    @task
    async def action_count(self) -> None:
        if self.has_class("counting"):
            self.remove_class("counting")
            return
        source = await self.choose_test_text("Use the training corpus")
        recipes = [pane.recipe for pane in self.panes]

        def work(job: Job) -> Comparison:
            tokenizers = [recipe.obtain(job) for recipe in recipes]
            return evaluation.compare(tokenizers, source.open(job.progress), top=_PASSAGES, **listeners(job))

        self.summary.say("Counting… Escape cancels.")
        comparison = self.comparison = self.comparison or await self.jobs.run(
            self.page_name, work, self.heard
        )
        from ion_tui.display.reports import fewest_tokens, passage_line, source_table

        results, rows, self._passages = [], [], []
        for index, (entry, recipe) in enumerate(zip(comparison.entries, recipes, strict=True)):
            results += [replace(entry.result, name=recipe.title)] if entry.result else []
            title = visible(recipe.title) + ("" if entry.wins else ": best on no passage")
            rows.append(Option(Content.styled(title, "bold"), disabled=True))
            rows += [Option(Content.from_rich_text(passage_line(one, index))) for one in entry.wins]
            self._passages += ["", *(one.text for one in entry.wins)]
        seen = not self.session.test_source and any(recipe.built or recipe.size for recipe in recipes)
        totals, listed = self.query_one("#totals"), self.query_one(Menu)
        totals.query_one(Static).update(source_table(results))
        totals.border_title = Content(f"On {source.name}" + _SEEN * seen)
        totals.border_subtitle = Content.styled(fewest_tokens(results), "bold $phrase")
        listed.set_options(rows).action_first()
        self.add_class("counting")
        self.summary.say("")
        self.call_after_refresh(listed.focus)

    @on(Menu.OptionSelected)
    def _show_passage(self, event: Menu.OptionSelected) -> None:
        self.query_one(Editor).offer(self._passages[event.option_index])
        if self.has_class("-short"):  # where the counts hide the panes
            self.remove_class("counting")
