"""What is to be done with a model, and what came of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ion_engine.building.extending.extension import Extension
from ion_engine.building.extending.folder import TUNED_MODEL, UNTUNED_MODEL, refuse_base
from ion_engine.models.tuning.budget import TuningBudget
from ion_engine.models.tuning.report import ExtensionReport
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import Tuning
from ion_engine.runtime.output import Result, check_folder

WEIGHTS = ("rows", "lora", "all")


@dataclass(frozen=True)
class ExtendedModel:
    """Bits per byte on `scored_bytes` of held-out text, what the model grew by, and its report if tuned."""

    base: float
    untuned: float
    tuned: float | None
    scored_bytes: int
    tuning: Tuning | None
    parameters_before: int
    parameters_after: int
    report: ExtensionReport | None


class Extended(NamedTuple):
    """`model` is None if only the tokenizer was written."""

    extension: Extension
    model: ExtendedModel | None


@dataclass(frozen=True)
class ModelPlan:
    """What to do with the model at `source`. With no `budget`, it is not tuned."""

    source: str
    directory: Path
    budget: TuningBudget | None
    weights: str | None
    adapt: bool
    keep_tied: bool
    force: bool
    inputs: tuple[str, ...]
    device: str | None
    resume: bool = False

    def __post_init__(self) -> None:
        if self.weights and self.weights not in WEIGHTS:
            raise IonError(Setting("weights"), f" is rows, lora or all, not {self.weights!r:.40}.")
        refuse_base(self.directory, self.source)
        check_folder(self.directory, self.result, inputs=self.inputs, force=self.force)

    @property
    def result(self) -> Result:
        return TUNED_MODEL if self.budget else UNTUNED_MODEL
