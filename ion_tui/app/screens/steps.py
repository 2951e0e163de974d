"""Playing, a step at a time, how each kind of tokenizer splits a sentence."""

from __future__ import annotations

from itertools import islice
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input, Tab, Tabs

from ion_engine.interface.base import Step
from ion_engine.runtime.events import Job
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.chart import Chart, meter
from ion_tui.app.widgets.form import Action, Field, Note, TextInput, titled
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
_EXAMPLES = {
    False: "In the United States, it was one of the most unlikely ideas.",
    True: "talk talks talked talking walk walks walked walking",
}
_MAX_CHARACTERS = 200
_MAX_STEPS = 1000
_STEP_SECONDS = 1.1
_STEPPING = Binding.Group("Step", compact=True)


def _tile(text: Content, focused: bool, boxed: bool) -> list[Content]:
    if boxed:
        top, side, bottom, line = ("┏┓", "┃", "┗┛", "━") if focused else ("╭╮", "│", "╰╯", "─")
        colour, rule = "$primary" if focused else "$muted", line * text.cell_length
        middle = Content.assemble((side, colour), text.stylize("bold $primary" * focused), (side, colour))
        return [Content.styled(rule.join(top), colour), middle, Content.styled(rule.join(bottom), colour)]
    colour, style = ("$primary", "bold reverse $primary") if focused else ("$tile", "on $tile")
    return [Content.assemble(("▐", colour), text.stylize(style), ("▌", colour))]


def _draw_pieces(step: Step, width: int, height: int) -> Content:
    """The pieces as tiles, in boxes if there is room, on as many rows as fit round the one in focus."""
    rows: list[list[tuple[Content, bool]]] = [[]]
    used = focus_row = 0
    for index, piece in enumerate(step.pieces):
        text = Content(visible(piece).replace(" ", "·")).truncate(width - 2, ellipsis=True)
        if used + text.cell_length + 2 > width:
            rows.append([])
            used = 0
        rows[-1].append((text, index == step.focus))
        used += text.cell_length + 2
        focus_row = len(rows) - 1 if index == step.focus else focus_row
    first = max(0, min(focus_row - height // 2, len(rows) - height))
    boxed = 3 * len(rows) <= height
    return Content("\n").join(
        Content().join(line)
        for row in rows[first : first + height]
        for line in zip(*(_tile(text, focused, boxed) for text, focused in row), strict=True)
    )


class Stage(Chart, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "screen.step_back", "Step back", group=_STEPPING),
        Binding("right,l", "screen.step_on", "Step on", group=_STEPPING),
        Binding("home", f"screen.step(-{_MAX_STEPS})", "First step", show=False),
        Binding("end", f"screen.step({_MAX_STEPS})", "Last step", show=False),
    ]


class StepsScreen(Page):
    NAME = "steps"
    FIRST_FOCUS = "Stage"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,p", "play", "Play/pause"),
        Binding("x", "next_method", "Method", tooltip="Show the next kind of tokenizer"),
        *FORM_KEYS,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.position = 0
        self.playing = False
        self._method = "ion"
        self._texts = dict(_EXAMPLES)

    def body(self) -> ComposeResult:
        yield Tabs(*(Tab(title, id=method) for method, (title, _) in _METHODS.items()))
        yield Field("Text", TextInput(self._texts[False], max_length=_MAX_CHARACTERS, select_on_focus=False))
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
        self._method = str(event.tab.id)
        with self.prevent(Input.Changed):
            self.query_one(Input).value = self._texts[self._method == LEARNING]
        self.sync()

    @on(Input.Changed)
    def _edited(self, event: Input.Changed) -> None:
        self._texts[self._method == LEARNING] = event.value
        self.sync()

    @on(Input.Submitted)
    def _submitted(self) -> None:
        self.query_one(Stage).focus()
        self.action_play()

    def sync(self) -> None:
        session, method = self.session, self._method
        text, baselines, current = self._texts[method == LEARNING], session.baselines, session.current
        ours = current.tokenizer if current and current.explorer.resizable and method == "ion" else None
        if not self.is_new(method, text, ours, baselines):
            return

        def work(job: Job) -> list[Step]:
            from ion_engine.families import learn_merges

            steps = (
                learn_merges(text)
                if method == LEARNING
                else (ours or baselines.trained(method, None, job)).steps(text)
            )
            return list(islice(steps, _MAX_STEPS))

        title, idea = _METHODS[method]
        theatre, explanation = self.query_one("#theatre"), self.query_one("#explanation", Note)
        theatre.border_title = Content(f"{title}: {idea}")
        origin = f"a small tokenizer, trained on the start of {session.corpus.name}"
        theatre.border_subtitle = Content("" if ours or method == LEARNING else origin)
        self._load([])
        explanation.say(f"Getting {title} ready…")
        self.app.jobs.start("steps", work, self._load, failed=explanation.complain)

    def _load(self, steps: list[Step]) -> None:
        self.steps, self.position, self.playing = steps, 0, False
        self._draw()

    def _draw(self) -> None:
        steps, position = self.steps, self.position
        stage, bar = self.query_one(Stage), self.query_one("#position", Chart)
        self.query_one("#play", Action).label = "Pause" if self.playing else "Play"
        if not steps:
            for chart in (stage, bar):
                chart.show(None)
            self.query_one("#explanation", Note).say("Type some text above.")
            return
        step = steps[position]
        count = f"  step {position + 1} of {len(steps)} · {counted(len(step.pieces), 'piece')}"
        stage.show(lambda width, height: _draw_pieces(step, width, height))
        share = position / max(1, len(steps) - 1)
        bar.show(
            lambda width, _: meter(share, width - len(count), "$primary") + Content.styled(count, "$muted")
        )
        self.query_one("#explanation", Note).say(step.explanation)

    def _move(self, steps: int) -> None:
        self.position = max(0, min(self.position + steps, len(self.steps) - 1))
        self.playing &= self.position < len(self.steps) - 1
        self._draw()

    def _play_on(self) -> None:
        if self.playing and self.is_active:
            self._move(1)

    def action_step(self, steps: int) -> None:
        if self.steps:
            self.playing = False
            self._move(steps)

    def action_step_back(self) -> None:
        self.action_step(-1)

    def action_step_on(self) -> None:
        self.action_step(1)

    def action_play(self) -> None:
        if self.steps:
            self.playing = not self.playing
            self._clock.reset()
            at_end = self.position == len(self.steps) - 1
            self._move(-_MAX_STEPS if at_end else int(self.playing))

    def action_next_method(self) -> None:
        self.query_one(Tabs).action_next_tab()
