"""Giving one of ion's own tokenizers more tokens, for new text."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar
from weakref import WeakKeyDictionary

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Input

from ion_engine.evaluation.sizes import Explorer
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_tui.app import preferences
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.page import Obstacle, Page
from ion_tui.app.session import Current
from ion_tui.app.widgets.before_after import before_and_after
from ion_tui.app.widgets.form import Action, Note, NumberInput, Toggle, field, titled
from ion_tui.app.widgets.source_form import ABOUT_SOURCE, SourceForm
from ion_tui.display.highlight import label
from ion_tui.display.options import parse_count
from ion_tui.display.wording import saving

if TYPE_CHECKING:
    from ion_engine.building.iterating import Iteration

_EXAMPLES = 100
_INTRODUCTION = "Adds the tokens that shorten the new text most. Every existing id keeps its meaning."


def _describe(result: Iteration, example: Text | None) -> list[Content]:
    tokenizer, before, after = result.tokenizer, result.tokens_before, result.tokens_after
    text = "text that was set aside" if result.held_out else "the new text (too small to set any aside)"
    if result.replaced:
        news = f"{len(result.replaced):,} ids changed meaning. Saving lists them beside the file.", "$warning"
        tokens = [f"{label(change.old)} → {label(change.new)}" for change in result.replaced[:_EXAMPLES]]
    else:
        news = f"{result.added:,} tokens added; old ids are kept.", ""
        added = range(tokenizer.vocab_size - result.added, tokenizer.vocab_size)
        tokens = [label(tokenizer.decode(id)) for id in added[:_EXAMPLES]]
    figures = f"{before:,} → {after:,} tokens ({saving(after, before)})"
    parts = [Content.assemble((figures, "bold $phrase"), f" on {text}. ", news)]
    if example is not None:
        parts.append(Content.from_rich_text(example))
    return [*parts, Content(" · ").join(tokens).stylize("$muted")]


class IterateScreen(Page):
    NAME = "iterate"
    NEEDS_TOKENIZER = True
    FIRST_FOCUS = "#path"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "iterate", "Add tokens"), *FORM_KEYS]
    ABOUT: ClassVar[dict[str, str]] = {
        **ABOUT_SOURCE,
        "add": "How many tokens to add. By default, a tenth of the vocabulary.",
        "replace": "New tokens take the ids of those that the new text uses least. "
        "A trained model must then relearn those ids.",
    }

    _shown: object = None

    def __init__(self) -> None:
        super().__init__()
        self._examples: WeakKeyDictionary[BaseTokenizer, Text] = WeakKeyDictionary()

    def body(self) -> ComposeResult:
        with titled(Vertical(id="how"), "The new text"):
            yield SourceForm(None)
            with Grid():
                yield field(NumberInput(placeholder="10% more", id="add"))
                yield Toggle("Replace", hint="keep the size as it is", id="replace")
        with titled(VerticalScroll(id="outcome"), "Result"):
            yield Note()
        with Horizontal(classes="buttons"):
            yield Note(id="summary")
            yield Action("Undo", "undo")
            yield Action("Save…", "save")
            yield Action("Add tokens", "iterate", primary=True)

    def obstacle(self) -> Obstacle | None:
        current = self.session.current
        if current is None or current.explorer.resizable:
            return super().obstacle()
        return f"{current.name} was not built by ion.", {"extend": "Extend a published model"}

    async def action_extend(self) -> None:
        await self.app.action_go("extend")

    def sync(self) -> None:
        current, outcome = self.session.current, self.query_one("#outcome Note", Note)
        assert current is not None
        result = current.iteration
        self.query_one("#undo").disabled = self.session.before_iterating is None
        self.query_one("#save").disabled = not (result and self.session.unsaved)
        if self._shown is not current.explorer:
            self._shown = current.explorer
            self.app.jobs.cancel(self.job)
            self.summary.say("")
            if result is None:
                outcome.say(Content.styled(_INTRODUCTION, "$muted"))
            else:
                parts = _describe(result, self._examples.get(result.tokenizer))
                outcome.say(Content("\n\n" if self.has_class("-tall") else "\n").join(parts))

    @on(Input.Submitted)
    def action_iterate(self) -> None:
        session, current = self.session, self.session.current
        # Until a result is saved, another try starts afresh, so that the list of changed ids is complete.
        start = session.before_iterating or current
        assert current is not None and start is not None
        try:
            source = self.query_one(SourceForm).source
            add = self.query_one("#add", NumberInput).parsed(parse_count)
        except IonError as error:
            self.summary.complain(error)
            return
        session.sources_read.append(source)
        replace, dark = self.query_one("#replace", Toggle).value, self.app.current_theme.dark
        exclude = session.settings.exclude

        def work(job: Job) -> tuple[Current, Text]:
            from ion_engine.building.iterating import iterate

            texts, base = source.open(job.progress), start.tokenizer
            result = iterate(
                base,
                texts,
                add=add,
                replace=replace,
                exclude=exclude,
                progress=job.progress,
                cancel=job.cancel,
            )
            explorer, origin = Explorer(result.tokenizer), f"{start.name}, with tokens for {source.name}"
            adapted = Current(result.tokenizer, start.name, explorer.size, explorer, source, result, origin)
            return adapted, before_and_after(base, result.tokenizer, texts, dark)

        def done(outcome: tuple[Current, Text]) -> None:
            result, example = outcome
            if session.current and session.current.tokenizer is current.tokenizer:
                self._examples[result.tokenizer] = example
                preferences.add_to_history(*source.paths)
                session.adopt_iteration(result)
                self.set_focus(self.query_one("#outcome"))
            else:
                self.summary.say("The tokenizer changed while this ran. Try again.")

        self.start(work, done, f"Reading {source.name}")

    def action_undo(self) -> None:
        self.session.undo_iteration()

    async def action_save(self) -> None:
        await self.app.run_action("save")
