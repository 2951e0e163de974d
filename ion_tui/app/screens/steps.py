"""Playing, a step at a time, how each kind of tokenizer splits a sentence."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input, Tab, Tabs

from ion_engine import families
from ion_engine.interface.base import Step
from ion_engine.runtime.events import Job
from ion_tui.app.jobs import reported, task
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.chart import Chart, meter
from ion_tui.app.widgets.form import Action, Field, Note, TextInput, titled
from ion_tui.display.source import Source
from ion_tui.display.text import visible
from ion_tui.display.wording import counted

LEARNING = "learning"
_METHODS = {
    "ion": ("ion", "takes the longest token that matches"),
    "bpe": ("BPE", "merges pairs in the order it learnt them"),
    "wordpiece": ("WordPiece", "takes the longest piece, within each word"),
    "unigram": ("Unigram", "takes the most probable split"),
    "word": ("Words", "one token for each word; the rest are unknown"),
    "character": ("Characters", "one token for each character"),
    LEARNING: ("BPE learning", "joins the commonest pair, again and again"),
}
_SENTENCE = "In the United States, it was one of the most unlikely ideas."
_TO_LEARN_FROM = "talk talks talked talking walk walks walked walking"
_MAX_CHARACTERS = 200
_MAX_STEPS = 1000
_STEP_SECONDS = 1.1
_STEPPING = Binding.Group("Step", compact=True)


def _box(text: Content, focused: bool) -> list[Content]:
    top, side, bottom, line = ("┏┓", "┃", "┗┛", "━") if focused else ("╭╮", "│", "╰╯", "─")
    colour, rule = "$primary" if focused else "$muted", line * text.cell_length
    middle = Content.assemble((side, colour), text.stylize("bold $primary" * focused), (side, colour))
    return [Content.styled(rule.join(top), colour), middle, Content.styled(rule.join(bottom), colour)]


def _draw_pieces(step: Step, width: int, height: int) -> Content:
    """The pieces in boxes, on as many rows as fit round the one in focus."""
    rows: list[list[list[Content]]] = [[]]
    used = focus_row = 0
    for index, piece in enumerate(step.pieces):
        text = Content(visible(piece).replace(" ", "·")).truncate(width - 2, ellipsis=True)
        if used + text.cell_length + 2 > width:
            rows.append([])
            used = 0
        rows[-1].append(_box(text, index == step.focus))
        used += text.cell_length + 2
        focus_row = len(rows) - 1 if index == step.focus else focus_row
    room = height // 3
    first = max(0, min(focus_row - room // 2, len(rows) - room))
    return Content("\n").join(
        Content().join(line) for row in rows[first : first + room] for line in zip(*row, strict=True)
    )


class Stage(Chart, can_focus=True):
    BINDINGS: ClassVar = [
        Binding("left,h", "screen.step_back", "Step back", group=_STEPPING),
        Binding("right,l", "screen.step_on", "Step on", group=_STEPPING),
        Binding("home", f"screen.step(-{_MAX_STEPS})", "First step", show=False),
        Binding("end", f"screen.step({_MAX_STEPS})", "Last step", show=False),
    ]


class StepsScreen(Page):
    FIRST_FOCUS = "Stage"
    BINDINGS: ClassVar = [
        Binding("space,p", "play", "Play/pause"),
        Binding("x", "next_method", "Method", tooltip="Show the next kind of tokenizer"),
        *FORM_KEYS,
    ]

    steps: Sequence[Step] = ()
    position = 0
    playing = False

    def body(self) -> ComposeResult:
        yield Tabs(*(Tab(title, id=method) for method, (title, _) in _METHODS.items()))
        yield Field("Text", TextInput(_SENTENCE, max_length=_MAX_CHARACTERS, select_on_focus=False))
        with titled(Vertical(id="theatre"), ""):
            yield Stage()
            yield Note(id="explanation")
            with Horizontal(id="transport"):
                yield Action("◀ Back", "step_back")
                yield Action("Play", "play", primary=True)
                yield Action("Next ▶", "step_on")
                yield Chart(id="position")

    def on_mount(self) -> None:
        self._clock = self.set_interval(_STEP_SECONDS, self._play_on)

    @on(Tabs.TabActivated)
    def _choose_method(self, event: Tabs.TabActivated) -> None:
        if (box := self.query_one(Input)).value in (_SENTENCE, _TO_LEARN_FROM):
            box.value = _TO_LEARN_FROM if event.tab.id == LEARNING else _SENTENCE
        self.sync()

    @on(Input.Submitted)
    def _submitted(self) -> None:
        self.query_one(Stage).focus()
        self.action_play()

    @on(Input.Changed)
    @task
    async def sync(self) -> None:
        session, method, text = (
            self.session,
            self.query_one(Tabs).active or "ion",
            self.query_one(Input).value,
        )
        ours, baselines = (
            session.ours.tokenizer if session.ours and method == "ion" else None,
            session.baselines,
        )
        if not self.is_new(method, text, ours, baselines):
            return

        def work(job: Job) -> list[Step]:
            split = (
                families.learn_merges
                if method == LEARNING
                else (ours or baselines.trained(method, None, job)).steps
            )
            return list(islice(split(text), _MAX_STEPS))

        title, idea = _METHODS[method]
        theatre, explanation = self.query_one("#theatre"), self.query_one("#explanation", Note)
        theatre.border_title = Content(f"{title}: {idea}")
        origin = f"a small tokenizer, trained on the start of {(session.corpus or Source()).name}"
        theatre.border_subtitle = Content("" if ours or method == LEARNING else origin)
        self.steps = ()
        self._go_to(0)
        explanation.say(f"Getting {title} ready…")
        with reported(explanation.complain):
            self.steps = await self.jobs.run("steps", work)
            self._go_to(0)

    def _go_to(self, position: int) -> None:
        last = len(self.steps) - 1
        self.position = position = max(0, min(position, last))
        self.playing &= position < last
        self.query_one("#play", Action).label = "Pause" if self.playing else "Play"
        explanation = self.query_one("#explanation", Note)
        stage, bar = self.query(Chart)
        if self.steps:
            step, share = self.steps[position], position / max(1, last)
            count = f"  step {position + 1} of {last + 1} · {counted(len(step.pieces), 'piece')}"
            stage.show(partial(_draw_pieces, step))
            bar.show(
                lambda width, _: (
                    meter(share, width - len(count), "$primary") + Content.styled(count, "$muted")
                )
            )
            explanation.say(step.explanation)
        else:
            stage.show(None)
            bar.show(None)
            explanation.say("Type some text above.")

    def _play_on(self) -> None:
        if self.playing and self.is_active:
            self._go_to(self.position + 1)

    def action_step(self, steps: int) -> None:
        if self.steps:
            self.playing = False
            self._go_to(self.position + steps)

    def action_step_back(self) -> None:
        self.action_step(-1)

    def action_step_on(self) -> None:
        self.action_step(1)

    def action_play(self) -> None:
        if self.steps:
            self.playing = not self.playing
            self._clock.reset()
            at_end = self.position == len(self.steps) - 1
            self._go_to(0 if at_end else self.position + self.playing)

    def action_next_method(self) -> None:
        self.query_one(Tabs).action_next_tab()
