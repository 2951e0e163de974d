"""What a trial reports, as it goes and at its end."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, variance
from typing import Any, Literal

from ion_engine.runtime.events import Event
from ion_engine.trials.budget import Budget

ION = "ion"
CONFIDENCE = 0.95

Verdict = Literal["better", "worse", "too close to tell"]


@dataclass(frozen=True)
class Sampled(Event):
    """The corpus has been read, and this much of it taken."""

    training_bytes: int
    scored_bytes: int


@dataclass(frozen=True)
class Preparing(Event):
    """The tokenizer `name` is being built, or is `done`."""

    name: str
    done: bool = False


@dataclass(frozen=True)
class Learning(Event):
    """Model `run` of `runs`, counted from 1, is training. `bits_per_byte` is on its recent batches."""

    name: str
    seed: int
    run: int
    runs: int
    fraction: float
    bits_per_byte: float


@dataclass(frozen=True)
class Scored(Event):
    """Model `run` of `runs` has been scored on the held-out text."""

    name: str
    seed: int
    run: int
    runs: int
    bits_per_byte: float


@dataclass(frozen=True)
class Result:
    """One tokenizer's models. `flops` and `tokens` are what each of them was trained on."""

    name: str
    flops: float
    bits_per_byte: float  # the mean of `by_seed`
    by_seed: Sequence[float]
    extra_bits: Mapping[str, float]  # for each kind of cut; see `cuts.extra_bits`
    bytes_per_token: float
    vocab_size: int
    parameters: int
    flops_per_byte: float  # to generate one byte
    tokens: int
    passes: float  # over the training text; above 1, a model saw some passages twice
    folder: str  # where its first model is kept, inside a trial's `output`
    curve: Sequence[tuple[float, float]]  # FLOPs so far, and bits per byte on the latest training batches


@dataclass(frozen=True)
class Report:
    """ion's result comes first. `notes` say what a reader must know to trust the comparison."""

    results: Sequence[Result]
    budget: Budget
    rate: float
    composed: bool
    training_bytes: int
    scored_bytes: int
    notes: Sequence[str] = ()

    @property
    def rival(self) -> Result | None:
        """The best of the other tokenizers."""
        return min(self.results[1:], key=lambda result: result.bits_per_byte, default=None)

    @property
    def change(self) -> float | None:
        """-0.02 if ion takes 2% fewer bits per byte than `rival`."""
        return self.results[0].bits_per_byte / self.rival.bits_per_byte - 1 if self.rival else None

    @property
    def margin(self) -> float | None:
        """How large `change` can be by chance, from Student's t-test. One seed cannot tell."""
        seeds = len(self.results[0].by_seed)
        if self.rival is None or seeds < 2:
            return None
        from scipy.special import stdtrit

        pooled = fmean(variance(result.by_seed) for result in (self.results[0], self.rival))
        quantile = float(stdtrit(2 * seeds - 2, (1 + CONFIDENCE) / 2))
        return quantile * (2 * pooled / seeds) ** 0.5 / self.rival.bits_per_byte

    @property
    def verdict(self) -> Verdict:
        if self.change is None or self.margin is None or abs(self.change) <= self.margin:
            return "too close to tell"
        return "better" if self.change < 0 else "worse"

    def to_dict(self) -> dict[str, Any]:
        comparison = {"rival": self.rival and self.rival.name, "change": self.change, "margin": self.margin}
        return asdict(self) | comparison | {"verdict": self.verdict}
