"""The advice on a vocabulary size, which the Settings and Advice pages share."""

from collections.abc import Callable
from dataclasses import replace

from ion_engine.building.settings import Settings
from ion_engine.evaluation.advice import Advice, Model, Surveyed, advise, sizes_to_try, survey
from ion_engine.runtime.events import Event, Job
from ion_tui.app.jobs import Jobs
from ion_tui.display.source import Source

JOB = "advise"


class Sizing:
    """The slow survey depends on the corpus and the settings. The advice then follows `model` at once."""

    def __init__(self, jobs: Jobs, changed: Callable[[], None]) -> None:
        self._jobs, self._changed = jobs, changed
        self._subject: object = None
        self.model = Model()
        self.parameters = ""
        """What both pages show as the model's size. It is empty if the shape was given instead."""
        self.training_bytes: int | None = None
        self.surveyed: tuple[Surveyed, ...] = ()
        self.finished = False
        self.problem = ""

    def follow(self, source: Source, settings: Settings) -> None:
        """Forget a survey of another corpus, or with other settings than these."""
        if self._subject != (subject := (source, replace(settings, max_vocab=10**6, take_needed=False))):
            self._subject = subject
            self.forget()

    def forget(self) -> None:
        self.surveyed, self.finished, self.problem = (), False, ""
        self._jobs.cancel(JOB)

    def model_of(self, parameters: int | None) -> Model:
        """A model of a usual shape with that many parameters, or the default one."""
        shape = Model() if parameters is None else Model.with_parameters(parameters, tied=self.model.tied)
        return replace(shape, context=self.model.context, tied=self.model.tied)

    @property
    def running(self) -> bool:
        return self._jobs.running(JOB)

    def run(self, source: Source, settings: Settings) -> None:
        sizes = sizes_to_try(settings, _own_size(settings))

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

    def advice(self, settings: Settings) -> Advice | None:
        """From the sizes that have been tried so far."""
        if not self.surveyed:
            return None
        advice = advise(self.surveyed, self.model, self.training_bytes, _own_size(settings))
        self.model = advice.model  # a count of parameters gets the shape that fits the advised size
        return advice


def _own_size(settings: Settings) -> int | None:
    return None if settings.take_needed else settings.max_vocab
