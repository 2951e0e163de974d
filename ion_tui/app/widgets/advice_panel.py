"""Which vocabulary size suits a model and the corpus."""

from dataclasses import dataclass, replace

from textual import on
from textual.app import ComposeResult
from textual.containers import Grid, Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Checkbox, Input, Static

from ion_engine.building.settings import Settings
from ion_engine.evaluation.advice import Advice, Model, Surveyed, advise, sizes_to_try, survey
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Job
from ion_tui.app.base import BaseApp
from ion_tui.app.widgets.chart import Chart
from ion_tui.app.widgets.form import Action, Note
from ion_tui.app.widgets.option_field import OptionField, fields, values_in
from ion_tui.display.advice import footnote, table
from ion_tui.display.charts import line_chart, short_count
from ion_tui.display.job_options import ADVISE
from ion_tui.display.source import Source

_JOB = "settings"  # the page's own name, so that Escape cancels it
_INVITATION = "Not sure? Give your model's size, and Advise marks a size on the slider."
_PARAMETERS = (
    "Your model's parameter count, such as 100M. Press Enter for advice. A width or depth overrides it."
)


class Estimates(Horizontal, can_focus=True):
    """It takes the focus so that the arrow keys scroll the form to it."""


class AdvicePanel(Vertical):
    """The slow survey depends on the corpus and the settings. The advice then follows each key."""

    @dataclass
    class Advised(Message):
        size: int | None

    app: BaseApp
    advice: Advice | None = None
    _source, _settings = Source(), Settings()
    _subject: object = None
    _surveyed: tuple[Surveyed, ...] = ()

    def compose(self) -> ComposeResult:
        yield OptionField(ADVISE["parameters"].but(help=_PARAMETERS), Action("Advise", "advise"))
        yield Note(id="advice")
        shape = (OptionField(ADVISE[name].but(example="the usual")) for name in ("width", "depth"))
        yield Grid(*shape, *fields(ADVISE, "context", "training_text", "tied"), id="shape")
        with Estimates(id="estimates"):
            yield Vertical(Static(id="table"), Note(id="caveats"))
            yield Chart(id="compute")

    def follow(self, source: Source, settings: Settings) -> None:
        """Advise on these from now on, and forget a survey of any others."""
        self._source, self._settings = source, settings
        if self._subject != (subject := (source, replace(settings, max_vocab=10**6, take_needed=False))):
            self._subject = subject
            self.forget()

    def forget(self) -> None:
        self._surveyed = ()
        self.app.jobs.cancel(_JOB)
        self._show()

    @property
    def _own_size(self) -> int | None:
        return None if self._settings.take_needed else self._settings.max_vocab

    def survey(self) -> None:
        source, settings, sizes = self._source, self._settings, sizes_to_try(self._settings, self._own_size)

        def work(job: Job) -> None:
            survey(source.open(job.progress), settings, sizes, job)

        def heard(event: Event) -> None:
            if isinstance(event, Surveyed):
                self._surveyed += (event,)
                self._show()

        def failed(message: str) -> None:
            self.forget()
            self.query_one("#advice", Note).complain(message)

        if not (self._surveyed or self.app.jobs.running(_JOB)):
            self.app.jobs.start(_JOB, work, lambda _: self._show(), event=heard, failed=failed)
            self._show()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()  # or the page would build
        self.survey()

    def _advice(self) -> Advice | None:
        shape = values_in(self)
        count, training_text = shape.pop("parameters", None), shape.pop("training_text", None)
        by_count = count is not None and not shape.keys() & {"width", "depth"}
        model = Model.with_parameters(count, **shape) if by_count else Model(**shape)
        return advise(self._surveyed, model, training_text, self._own_size) if self._surveyed else None

    @on(Input.Changed)
    @on(Checkbox.Changed)
    def _show(self) -> None:
        note, running = self.query_one("#advice", Note), self.app.jobs.running(_JOB)
        trying = f"Trying sizes on the corpus: {len(self._surveyed)} so far. Escape cancels."
        note.say(trying if running else Content.styled(_INVITATION, "$muted"))
        try:
            advice = self._advice()
        except IonError as error:
            advice = None
            note.complain(error)
        self.advice = None if running else advice
        size = self.advice.recommended if self.advice else None
        self.post_message(self.Advised(size))
        self.query_one("#advise", Action).rename(f"Use {size:,}" if size else "Advise")
        self.set_class(bool(self._surveyed), "surveyed")
        self.query_one("#estimates").display = advice is not None
        if advice is None:
            return
        if size:
            effect = f" With {size:,} the model has {short_count(advice.model.parameters(size))} parameters."
            note.say(Content.assemble(("◆ ", "$success"), advice.reason, (effect, "$muted")))
        self.query_one("#table", Static).update(table(replace(advice, recommended=size or 0)))
        warnings = ((f"{warning}\n", "$warning") for warning in advice.warnings if size)
        self.query_one("#caveats", Note).say(Content.assemble(*warnings, (footnote(advice), "$muted")))
        costs = {"": [(one.size, one.flops_per_byte / 1e6) for one in advice.estimates]}
        title = "Training cost by size, in MFLOPs per byte"
        self.query_one(Chart).show(
            lambda width, height: line_chart(costs, width=width, height=height, title=title, log_x=True)
        )
