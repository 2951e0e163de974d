"""A build as it happens, drawn from the engine's events."""

from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content

from ion_engine.runtime.events import Phrase
from ion_tui.app.keys import TOKEN_KEYS
from ion_tui.app.screens.token_page import TokenPage
from ion_tui.app.widgets.chart import SPINNER, STOPPED, Chart, draw_stages
from ion_tui.app.widgets.form import Action, Menu, titled
from ion_tui.app.widgets.token_table import column
from ion_tui.display.build_log import BuildLog
from ion_tui.display.charts import line_chart
from ion_tui.display.progress import Step
from ion_tui.display.text import visible

_REDRAW_SECONDS = 0.1
_NO_ROUNDS_YET = "Rounds of selection by savings appear here, once the phrases have been found."
_NO_ROUNDS = "Take needed keeps every word and phrase, so there is nothing to choose."


def _stages(log: BuildLog) -> list[Step]:
    """Those that have begun, as their events tell, and those that are still to come."""
    layers = log.settings.max_phrase_layers
    planned = {"Reading": log.corpus}
    for number in range(1, layers + 1):
        planned[f"Layer {number}/{layers}"] = f"phrases of up to {2**number} words"
    if not log.settings.take_needed:
        planned["Selection"] = "keeps the tokens that save most"
    return [log.steps.get(name, Step(name, log.state == "done", detail)) for name, detail in planned.items()]


class Phrases(Menu):
    BINDINGS: ClassVar = [*TOKEN_KEYS]


def _row(phrase: Phrase, width: int) -> Content:
    text = column(visible(phrase.text.strip(" ")), max(12, width - 14), "$phrase")
    return Content.assemble(text, f"{phrase.frequency:>8,}", (f"{phrase.score:>6.2f}", "$muted"))


class DiscoveryScreen(TokenPage):
    BUTTONS: ClassVar = {"proceed": "Build"}
    FIRST_FOCUS = "#proceed"
    BINDINGS: ClassVar = [
        Binding("escape", "cancel", "Cancel the build"),
        Binding("b", "app.build", "Build"),
    ]

    _ticks = 0

    def body(self) -> ComposeResult:
        yield titled(Chart("Nothing has been built yet.", id="stages"), "Progress")
        with Horizontal(id="findings"):
            yield titled(Phrases(), "Best phrases, count and NPMI")
            yield titled(Chart(_NO_ROUNDS_YET, id="curve"), "Tokens per word, by round")

    def on_mount(self) -> None:
        self.query_one(Phrases).border_subtitle = "NPMI 1: words never seen apart"
        self.set_interval(_REDRAW_SECONDS, self._tick)

    def _tick(self) -> None:
        if self.is_active and self.session.log and self.may_cancel():
            self._ticks += self.app.animation_level != "none"
            self._draw(self.session.log)

    def sync(self) -> None:
        log, button = self.session.log, self.query_one("#proceed", Action)
        if log is None:
            self.summary.say(f"Corpus: {self.session.source.name}")
            return
        button.rename({"done": "Try it", "running": "Building…"}.get(log.state, "Back to settings"))
        button.set_class(log.state == "running", "waiting")
        self.query_one("#curve", Chart).placeholder = (
            _NO_ROUNDS if log.settings.take_needed else _NO_ROUNDS_YET
        )
        if log.state == "failed":
            self.summary.complain(log.outcome)
        else:
            outcome = log.outcome or f"Building from {log.corpus}. Escape cancels."
            self.summary.say(Content.assemble(outcome, (f" {log.needs_a_look}", "$warning")))
        self._draw(log)
        self._select()

    @on(Phrases.OptionHighlighted)
    def _select(self) -> None:
        log, current, row = self.session.log, self.session.current, self.query_one(Phrases).highlighted
        if log and current and log.state == "done" and row is not None:
            text, vocabulary = log.best_phrases()[row].text, current.tokenizer.get_vocab()
            id = vocabulary.get(text.lstrip(" "), vocabulary.get(f"##{text}"))
            self.select(current.tokenizer, id, "This phrase was found, but it is not a token.")
        else:
            self.select(None, None, "Once the build is done, select a phrase to see where it is used.")

    def on_resize(self) -> None:
        self.call_after_refresh(self.catch_up)

    def _draw(self, log: BuildLog) -> None:
        mark = SPINNER[self._ticks // 2 % len(SPINNER)] if log.state == "running" else STOPPED
        stages = self.query_one("#stages", Chart)
        stages.border_subtitle = (
            "compiling, on the first run only"
            if log.compiling
            else "each layer lets phrases grow twice as long"
        )
        steps = _stages(log)
        waiting = [step.name for step in steps[1:] if not (step.fraction or step.name in log.steps)]
        stages.styles.height = len(steps) + 2
        stages.show(lambda width, _: draw_stages(steps, width, mark, waiting))
        phrases = self.query_one(Phrases)
        width = phrases.size.width - 1  # beside the scroll bar
        if self.is_new(id(log), width, len(log.rounds), *log.layers.values()):  # too slow for each tick
            points = [(event.round, event.tokens_per_word) for event in log.rounds]
            phrases.show([_row(phrase, width) for phrase in log.best_phrases()])
            self.query_one("#curve", Chart).show(partial(line_chart, {"": points}) if points else None)

    def may_cancel(self) -> bool:
        return self.jobs.running("build")

    def command(self) -> str:
        log = self.session.log
        removal = "" if self.may_cancel() else super().command()
        return removal or (self.session.build_command(log.settings) if log else "")

    async def action_cancel(self) -> None:
        self.session.cancel_build()

    async def action_proceed(self) -> None:
        if self.session.log is None:
            await self.app.action_build()
        elif self.session.log.state != "running":
            await self.app.action_go("preview" if self.session.log.state == "done" else "settings")
