"""The advice on a vocabulary size, which the Settings and Advice pages share."""

from collections.abc import Callable
from dataclasses import replace

from ion_engine.building.settings import Settings
from ion_engine.evaluation.advice import Advice, Model, Surveyed, advise, sizes_to_try, survey
from ion_engine.runtime.events import Event, Job
from ion_tui.app.jobs import Jobs
from ion_tui.display.kinds import parse_count
from ion_tui.display.source import Source

JOB = "advise"


class Sizing:
    """The slow survey depends on the corpus and the settings. The advice then follows `model` at once."""

    def __init__(self, jobs: Jobs, changed: Callable[[], None]) -> None:
        self._jobs, self._changed = jobs, changed
        self._subject: object = None
        self._source, self._settings = Source(), Settings()
        self.model = Model()
        self.parameters = ""
        """What both pages show as the model's size. It is empty if the shape was given instead."""
        self.training_bytes: int | None = None
        self.surveyed: tuple[Surveyed, ...] = ()
        self.finished = False
        self.problem = ""

    def follow(self, source: Source, settings: Settings) -> None:
        """Advise on these from now on, and forget a survey of any others."""
        self._source, self._settings = source, settings
        if self._subject != (subject := (source, replace(settings, max_vocab=10**6, take_needed=False))):
            self._subject = subject
            self.forget()

    def forget(self) -> None:
        self.surveyed, self.finished, self.problem = (), False, ""
        self._jobs.cancel(JOB)

    def set_parameters(self, typed: str) -> None:
        """Take a model of a usual shape with that many parameters, or the default one if none are typed."""
        self.parameters, tied = typed, self.model.tied
        shape = Model.with_parameters(parse_count(typed), tied=tied) if typed.strip() else Model()
        self.model = replace(shape, context=self.model.context, tied=tied)

    @property
    def is_idle(self) -> bool:
        return not (self.finished or self.running)

    @property
    def _own_size(self) -> int | None:
        return None if self._settings.take_needed else self._settings.max_vocab

    @property
    def running(self) -> bool:
        return self._jobs.running(JOB)

    def run(self) -> None:
        source, settings, sizes = self._source, self._settings, sizes_to_try(self._settings, self._own_size)

        def work(job: Job) -> None:
            survey(source.open(job.progress), settings, sizes, job)

        def heard(event: Event) -> None:
            if isinstance(event, Surveyed):
                self.surveyed += (event,)
                self._changed()

        def ended(problem: str | None) -> None:
            self.finished, self.problem = problem is None, problem or ""
            self._changed()

        self.forget()
        self._jobs.start(JOB, work, ended, event=heard, failed=ended)
        self._changed()

    def advice(self) -> Advice | None:
        """From the sizes that have been tried so far."""
        if not self.surveyed:
            return None
        advice = advise(self.surveyed, self.model, self.training_bytes, self._own_size)
        self.model = advice.model  # a count of parameters gets the shape that fits the advised size
        return advice
