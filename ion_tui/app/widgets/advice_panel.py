"""Which vocabulary size suits a model and the corpus."""

from collections.abc import Sequence
from dataclasses import replace

from rich.console import Group
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Grid, Vertical
from textual.content import Content
from textual.widgets import Checkbox, Input, Static

from ion_engine.evaluation.advice import Advice, Model, Surveyed, advise, sizes_to_try, survey
from ion_engine.runtime.errors import IonError
from ion_tui.app.base import BaseApp
from ion_tui.app.jobs import task
from ion_tui.app.widgets.form import Action, Note
from ion_tui.app.widgets.option_field import OptionField, fields, values_in
from ion_tui.app.widgets.slider import Slider
from ion_tui.display.advice import footnote, table
from ion_tui.display.charts import COLOURS, short_count
from ion_tui.display.job_options import ADVISE, changed_options
from ion_tui.display.source import shell_command

_JOB = "settings"  # the page's own name, so that Escape cancels it
_TRYING = "Trying sizes on the corpus… Escape cancels."
_INVITATION = "Not sure? Give your model's size, and Advise marks a size on the slider."
_PARAMETERS = (
    "Your model's parameter count, such as 100M. Press Enter for advice. A width or depth overrides it."
)


class Estimates(Static, can_focus=True):
    """It takes the focus so that the arrow keys scroll the form to it."""


class AdvicePanel(Vertical):
    """The slow survey depends on the corpus and the settings. The advice then follows each key."""

    app: BaseApp
    advice: Advice | None = None
    _surveyed: Sequence[Surveyed] = ()

    def compose(self) -> ComposeResult:
        yield OptionField(ADVISE["parameters"].but(help=_PARAMETERS), Action("Advise", "advise"))
        yield Note(id="advice")
        shape = (OptionField(ADVISE[name].but(example="the usual")) for name in ("width", "depth"))
        yield Grid(*shape, *fields(ADVISE, "context", "training_text", "tied"), id="shape")
        yield Estimates(id="estimates")

    def forget(self) -> None:
        self._surveyed = ()
        self.app.jobs.cancel(_JOB)
        self._show()

    @property
    def _own_size(self) -> int | None:
        settings = self.app.session.settings
        return None if settings.take_needed else settings.max_vocab

    def complain(self, message: object) -> None:
        self.forget()
        self.query_one("#advice", Note).complain(message)

    @task
    async def survey(self) -> None:
        source, settings = self.app.session.source, self.app.session.settings
        sizes = sizes_to_try(settings, self._own_size)
        if not (self._surveyed or self.app.jobs.running(_JOB)):
            self.call_later(self._show)  # which says that it runs
            self._surveyed = await self.app.jobs.run(
                _JOB, lambda job: survey(source.open(job.progress), settings, sizes, job)
            )
            self._show()

    def command(self) -> str:
        options = changed_options(replace(self.app.session.settings, take_needed=False)) | values_in(self)
        if options.keys() & {"width", "depth"}:  # which override it
            options["parameters"] = None
        return shell_command("advise", ADVISE, *self.app.session.source.arguments(), **options)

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
        note, self.advice = self.query_one("#advice", Note), None
        note.say(Content.styled(_TRYING if self.app.jobs.running(_JOB) else _INVITATION, "$muted"))
        try:
            self.advice = self._advice()
        except IonError as error:
            note.complain(error)
        size = self.advice.recommended if self.advice else None
        self.screen.query_one(Slider).advised = size
        self.query_one("#advise", Action).rename(f"Use {size:,}" if size else "Advise")
        self.set_class(bool(self._surveyed), "surveyed").set_class(bool(size), "advised")
        if advice := self.advice:
            total = short_count(advice.model.parameters(advice.recommended))
            effect = f" With {size:,} the model has {total} parameters."
            note.say(Content.assemble(("◆ ", "$success"), advice.reason, (effect, "$muted")))
            warnings = (Text(warning, COLOURS[2]) for warning in advice.warnings)
            self.query_one(Estimates).update(Group(table(advice), *warnings, Text(footnote(advice), "dim")))
