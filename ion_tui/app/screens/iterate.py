"""Giving one of ion's own tokenizers more tokens, for new text."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Grid

from ion_engine.evaluation.sizes import Explorer
from ion_engine.runtime.events import Job
from ion_tui.app import preferences
from ion_tui.app.jobs import listeners
from ion_tui.app.screens.job_page import JobPage, Parts
from ion_tui.app.screens.page import Obstacle
from ion_tui.app.session import Current
from ion_tui.app.widgets.before_after import before_and_after
from ion_tui.app.widgets.option_field import OptionField
from ion_tui.app.widgets.source_form import SourceForm
from ion_tui.display.charts import COLOURS
from ion_tui.display.highlight import label
from ion_tui.display.job_options import ITERATE
from ion_tui.display.wording import saving

if TYPE_CHECKING:
    from ion_engine.building.iterating import Iteration

_EXAMPLES = 100


def _describe(result: Iteration, *example: Text) -> Parts:
    tokenizer, before, after = result.tokenizer, result.tokens_before, result.tokens_after
    text = "text that was set aside" if result.held_out else "the new text (too small to set any aside)"
    if result.replaced:
        news = f"{len(result.replaced):,} ids changed meaning. Saving lists them beside the file.", COLOURS[2]
        tokens = [f"{label(change.old)} → {label(change.new)}" for change in result.replaced[:_EXAMPLES]]
    else:
        news = f"{result.added:,} tokens added; old ids are kept.", ""
        added = range(tokenizer.vocab_size - result.added, tokenizer.vocab_size)
        tokens = [label(tokenizer.decode(id)) for id in added[:_EXAMPLES]]
    figures = f"{before:,} → {after:,} tokens ({saving(after, before)})"
    yield Text.assemble((figures, f"bold {COLOURS[0]}"), f" on {text}. ", news)
    yield from (*example, Text(" · ".join(tokens), "dim"))


class IterateScreen(JobPage):
    NAME = "iterate"
    NEEDS_TOKENIZER = True
    FIRST_FOCUS = "#path"
    FORM_TITLE = "The new text"
    INTRODUCTION = "Adds the tokens that shorten the new text most. Every existing id keeps its meaning."
    BUTTONS: ClassVar = {"undo": "Undo", "save": "Save…", "run": "Add tokens"}

    def form(self) -> ComposeResult:
        yield SourceForm(None)
        yield Grid(OptionField(ITERATE["add"].but(example="10% more")), OptionField(ITERATE["replace"]))

    def obstacle(self) -> Obstacle | None:
        current = self.session.current
        if current is None or current.explorer.resizable:
            return super().obstacle()
        return f"{current.name} was not built by ion.", {"extend": "Extend a published model"}

    def sync(self) -> None:
        result = self.current.iteration
        self.query_one("#undo").disabled = self.session.before_iterating is None
        self.query_one("#save").disabled = not (result and self.session.unsaved)
        if self.is_new(self.current.explorer):
            self.app.jobs.cancel(self.job)
            self.show_report(_describe(result) if result else [self.introduction()])

    def action_run(self) -> None:
        session, current, dark = self.session, self.current, self.app.current_theme.dark
        # Until a result is saved, another try starts afresh, so that the list of changed ids is complete.
        start = session.before_iterating or current
        source, exclude = self.query_one(SourceForm).source, session.settings.exclude
        options = {name: self.fields[name].value for name in ("add", "replace")}
        session.sources_read.append(source)

        def work(job: Job, force: bool) -> tuple[Iteration, Explorer, Text]:
            from ion_engine.building.iterating import iterate

            texts = source.open(job.progress)
            result = iterate(start.tokenizer, texts, exclude=exclude, **options, **listeners(job))
            return (
                result,
                Explorer(result.tokenizer),
                before_and_after(start.tokenizer, result.tokenizer, texts, dark),
            )

        def report(outcome: tuple[Iteration, Explorer, Text]) -> Parts:
            result, explorer, example = outcome
            if self.current.tokenizer is not current.tokenizer:
                return ["The tokenizer changed while this ran. Try again."]
            preferences.add_to_history(*source.paths)
            origin = f"{start.name}, with tokens for {source.name}"
            session.adopt_iteration(
                Current(result.tokenizer, start.name, explorer.size, explorer, source, result, origin)
            )
            self.is_new(explorer)  # or `sync` would replace this report, if the user has left the page
            return _describe(result, example)

        self.run_job(work, report)

    def action_undo(self) -> None:
        self.session.undo_iteration()
