"""Which size suits a model and the corpus."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Checkbox, Input, Static

from ion_engine.evaluation.advice import Advice, Model
from ion_engine.runtime.errors import IonError
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.chart import Chart
from ion_tui.app.widgets.form import Note, titled
from ion_tui.app.widgets.option_field import fields
from ion_tui.display.advice import footnote, table
from ion_tui.display.charts import line_chart, short_count
from ion_tui.display.job_options import ADVISE
from ion_tui.display.wording import counted

_SHAPE = ("width", "depth", "context")
_INTRODUCTION = (
    "Give the model's size in parameters, or its width and depth. Training text is the amount that you will "
    "train it on. If you leave that empty, it is the size of this corpus.\n\n"
    "Run builds a tokenizer at each size. After that, the figures follow the model as you type."
)


class AdviseScreen(Page):
    NAME = "advise"
    BUTTONS: ClassVar = {"use": "Use this size", "run": "Run"}
    NEEDS_CORPUS = True
    FIRST_FOCUS = "#run"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "Run", tooltip="Try the sizes on the corpus"),
        *FORM_KEYS,
    ]

    advice: Advice | None = None
    _shown: Model | None = None
    _parameters = ""

    def body(self) -> ComposeResult:
        form = fields(ADVISE, "parameters", *_SHAPE, "training_text", "tied")
        yield titled(Grid(*form, id="model"), "The model that you will train")
        with Horizontal(id="findings"):
            with titled(VerticalScroll(id="sizes"), "Estimates for each vocabulary size"):
                yield Note(id="reason")
                yield Static(id="table")
                yield Note(id="caveats")
            yield titled(Chart("no result yet", id="compute"), "Training cost by size, in MFLOPs per byte")

    def sync(self) -> None:
        session, state = self.session, self.session.sizing
        state.follow(session.source, session.settings)
        advice = state.advice()
        if state.parameters != self._parameters:
            self._parameters = state.parameters
            self.fields["parameters"].show(state.parameters)
        if state.model != self._shown:
            self._shown = state.model
            for name in _SHAPE:
                self.fields[name].show(getattr(state.model, name))
        if state.problem:
            self.summary.complain(state.problem)
        elif state.running:
            self.summary.say(f"{counted(len(state.surveyed), 'size')} tried so far. Escape cancels.")
        else:
            self.summary.say(f"Corpus: {session.source.name}")
        self._show(advice, state.finished)
        if self.advice is not None and self.focused is self.query_one("#run"):
            self.query_one("#use").focus()

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        if not self.session.sizing.is_idle:
            event.prevent_default()  # which would try the sizes again

    def action_run(self) -> None:
        self.session.sizing.run()

    @on(Input.Changed)
    @on(Checkbox.Changed)
    def _edited(self, event: Input.Changed | Checkbox.Changed) -> None:
        state, form = self.session.sizing, self.fields
        try:
            if event.control.id == "parameters":
                self._parameters = str(event.value)
                state.set_parameters(self._parameters)
            else:
                shape = {name: form[name].value or 0 for name in _SHAPE}
                model = Model(**shape, tied=form["tied"].value)
                if (model.width, model.depth) == (state.model.width, state.model.depth):
                    model = replace(model, budget=state.model.budget)
                else:
                    state.parameters = ""
                state.model = self._shown = model
            state.training_bytes = form["training_text"].value
        except IonError as error:
            self._show(None, finished=False)
            self.query_one("#reason", Note).complain(error)
        else:
            self.sync()

    def _show(self, advice: Advice | None, finished: bool) -> None:
        reason, caveats = self.query_one("#reason", Note), self.query_one("#caveats", Note)
        figures, chart = self.query_one("#table", Static), self.query_one(Chart)
        self.advice = advice if finished else None
        self.query_one("#use").disabled = self.advice is None
        size = self.advice.recommended if self.advice else self.session.settings.max_vocab
        total = f"{short_count(self.session.sizing.model.parameters(size))} parameters with {size:,} tokens"
        self.query_one("#model").border_subtitle = total
        if advice is None:
            reason.say(Content.styled(_INTRODUCTION, "$muted"))
            figures.update("")
            caveats.say("")
            chart.show(None)
            return
        figures.update(table(advice if finished else replace(advice, recommended=0)))
        reason.say(
            Content.styled(advice.reason, "bold") if finished else "Larger sizes are still to be tried."
        )
        warnings = ((f"{warning}\n", "$warning") for warning in advice.warnings if finished)
        caveats.say(Content.assemble(*warnings, (footnote(advice), "$muted")))
        points = [(one.size, one.flops_per_byte / 1e6) for one in advice.estimates]
        chart.show(lambda width, height: line_chart({"": points}, width=width, height=height, log_x=True))

    async def action_use(self) -> None:
        if self.advice is not None:
            self.session.set_size(self.advice.recommended)
            await self.app.action_go("settings")
