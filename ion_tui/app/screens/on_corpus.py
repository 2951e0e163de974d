"""The compared tokenizers on a whole corpus, and the passages where each does best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from ion_engine.runtime.events import Job
from ion_tui.app.jobs import listeners
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.form import titled
from ion_tui.display.text import visible

if TYPE_CHECKING:
    from ion_engine.evaluation import Comparison

_PASSAGES = 8
_SEEN = "They were built from this text, so they do better on it than on new text."


class OnCorpusScreen(Page):
    NAME = "on_corpus"
    BUTTONS: ClassVar = {"text": "Choose the text…", "run": "Run"}
    FIRST_FOCUS = "#text"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "run", "Run", tooltip="Measure on this text")]

    comparison: Comparison | None = None

    def body(self) -> ComposeResult:
        with titled(VerticalScroll(id="totals"), ""):
            yield Static(markup=False)
        passages = titled(OptionList(), "The passages where each does best")
        passages.border_subtitle = "enter shows a passage side by side"
        yield passages

    def sync(self) -> None:
        session = self.session
        source = session.text_to_measure
        if not self.is_new(source, [session.plan(one)[0] for one in session.compared]):
            return
        self.comparison = None
        self.app.jobs.cancel(self.job)
        totals = self.query_one("#totals")
        totals.border_title = Content(f"On {source.name}" if source else "Figures")
        totals.border_subtitle = ""
        names = ", ".join(visible(session.title_of(one)) for one in session.compared)
        self.query_one("#totals Static", Static).update(
            f"Run counts the tokens that each needs: {names}. Choose them on Side by side."
        )
        self.query_one(OptionList).clear_options()
        self.summary.say("")

    def action_text(self) -> None:
        self.ask_for_test_text("Use the training corpus", self.action_run)

    def action_run(self) -> None:
        session, source = self.session, self.session.text_to_measure
        if source is None:
            self.action_text()
            return
        selections = list(session.compared)
        plans, names = [session.plan(one)[1] for one in selections], list(map(session.title_of, selections))
        seen = session.test_source is None and any(one.kind != "saved" for one in selections)

        def work(job: Job) -> Comparison:
            from ion_engine.evaluation import compare

            tokenizers, texts = [obtain(job) for obtain in plans], source.open(job.progress)
            return compare(tokenizers, texts, top=_PASSAGES, **listeners(job))

        def done(comparison: Comparison) -> None:
            self._show(comparison, names)
            self.summary.say(Content.styled(_SEEN * seen, "$warning"))

        self.summary.say("Measuring… Escape cancels.")
        self.app.jobs.start(self.job, work, done, event=self.heard, failed=self.summary.complain)

    def _show(self, comparison: Comparison, names: Sequence[str]) -> None:
        from ion_tui.display.reports import fewest_tokens, passage_line, source_table

        self.comparison, self._passages = comparison, []
        named = list(zip(comparison.entries, names, strict=True))
        results = [replace(entry.result, name=name) for entry, name in named if entry.result]
        self.query_one("#totals Static", Static).update(source_table(results))
        self.query_one("#totals").border_subtitle = Content.styled(fewest_tokens(results), "bold $phrase")
        options = []
        for index, (entry, name) in enumerate(named):
            title = visible(name) + ("" if entry.wins else ": best on no passage")
            options.append(Option(Text(title, "bold"), disabled=True))
            options += [Option(Content.from_rich_text(passage_line(one, index))) for one in entry.wins]
            self._passages += ["", *(one.text for one in entry.wins)]
        listed = self.query_one(OptionList)
        listed.set_options(options)
        listed.action_first()
        listed.focus()

    @on(OptionList.OptionSelected)
    async def _show_passage(self, event: OptionList.OptionSelected) -> None:
        self.session.text = self._passages[event.option_index]
        await self.app.action_go("compare")
