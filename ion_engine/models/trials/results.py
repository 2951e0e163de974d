"""What a trial reports, as it goes and at its end."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, variance
from typing import Any, Literal

from ion_engine.models.trials.budget import TrialBudget
from ion_engine.models.trials.cuts import AFTER_SENTENCE, LINE_START
from ion_engine.runtime.events import Event

ION = "ion"
CONFIDENCE = 0.95
MAX_EXTRA_BITS = 1.0  # at a line start or after a sentence, where real prompts end
_SIZE_TOLERANCE = 1.1

Verdict = Literal["better", "worse", "too close to tell", "unsafe at cuts"]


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
class TokenizerResult:
    """One tokenizer's models. `flops` and `tokens` are what each of them was trained on."""

    name: str
    flops: float
    bits_per_byte: float  # the mean of `by_seed`
    by_seed: Sequence[float]
    by_source: Mapping[str, float]  # bits per byte on each source of a mix
    extra_bits: Mapping[str, float]  # for each kind of cut; see `cuts.extra_bits`
    bytes_per_token: float
    vocab_size: int
    parameters: int
    flops_per_byte: float  # to generate one byte
    tokens: int
    passes: float  # over the training text; above 1, a model saw some passages twice
    folder: str  # where its first model is kept, inside a trial's `output`
    curve: Sequence[tuple[float, float]]  # FLOPs so far, and bits per byte on the latest training batches

    @property
    def unsafe_cuts(self) -> list[str]:
        return [cut for cut in (LINE_START, AFTER_SENTENCE) if self.extra_bits.get(cut, 0) > MAX_EXTRA_BITS]

    def warnings(self) -> Iterator[str]:
        if cuts := ", ".join(self.unsafe_cuts):
            yield f"{self.name}'s models go wrong in a stock server at these cuts: {cuts}."
        if self.passes > 1:
            yield f"The text was too short, so {self.name}'s models read it {self.passes:.2f} times."
        if self.tokens < 5 * self.vocab_size:
            yield (
                f"{self.name}'s models read only {self.tokens:,} tokens, too few to learn a "
                f"vocabulary of {self.vocab_size:,}."
            )


@dataclass(frozen=True)
class TrialReport:
    """ion's result comes first."""

    results: Sequence[TokenizerResult]
    budget: TrialBudget
    rate: float
    composed: bool
    training_bytes: int
    scored_bytes: int
    rival_at_half: float | None = None  # the bits per byte of `rival`'s first seed, with half the budget

    @property
    def rival(self) -> TokenizerResult | None:
        """The best of the other tokenizers. One that is safe at cuts comes before any that is not."""
        return min(self.results[1:], key=lambda one: (bool(one.unsafe_cuts), one.bits_per_byte), default=None)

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
    def worth(self) -> float | None:
        """0.12 if ion's bits per byte are those of `rival` with 12% more training.

        Each doubling of the training is taken to gain what the last one did. That holds only nearby, so the
        result is kept from -0.5 to 1.
        """
        if not (self.rival and self.rival_at_half):
            return None
        gain = self.rival_at_half - self.rival.by_seed[0]
        if gain <= 0:
            return None
        doublings = (self.rival.bits_per_byte - self.results[0].bits_per_byte) / gain
        return 2 ** max(-1, min(1, doublings)) - 1

    @property
    def verdict(self) -> Verdict:
        """It is "unsafe at cuts" if the one with fewer bits per byte fails where prompts end."""
        if self.rival and min(self.rival, self.results[0], key=lambda one: one.bits_per_byte).unsafe_cuts:
            return "unsafe at cuts"
        if self.change is None or self.margin is None or abs(self.change) <= self.margin:
            return "too close to tell"
        return "better" if self.change < 0 else "worse"

    @property
    def notes(self) -> list[str]:
        """What a reader must know to trust the comparison."""
        notes = [note for result in self.results for note in result.warnings()]
        sizes = [result.vocab_size for result in self.results]
        if max(sizes) > _SIZE_TOLERANCE * min(sizes):
            notes.append("The vocabularies differ in size, and a model with a larger one reads fewer tokens.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        derived = {name: getattr(self, name) for name in ("notes", "change", "margin", "worth", "verdict")}
        return asdict(self) | derived | {"rival": self.rival and self.rival.name}
