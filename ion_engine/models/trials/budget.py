"""The model and the batch that suit a budget of FLOPs."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ion_engine.runtime.errors import IonError, Setting

if TYPE_CHECKING:
    from ion_engine.evaluation.advice import Model

DEFAULT_FLOPS = 1e12  # for each model
DEFAULT_SEEDS = 3
MAX_SEEDS = 100
MAX_FLOPS = 1e21
# With less training than these, a model has learnt little more than the tokens' frequencies.
MIN_FLOPS = 1e10
MIN_STEPS = 34  # rounding to whole steps then leaves the FLOPs of two models within 3%
WIDTH_MULTIPLE = 32

_ENOUGH_STEPS = 64


@dataclass(frozen=True)
class TrialBudget:
    """What every model of a trial has in common. Its heads are 32 wide, or 64 if it is wide enough."""

    flops: float
    width: int
    depth: int
    context: int
    batch: int  # rows of `context` tokens

    @classmethod
    def of(cls, flops: float, width: int | None = None, depth: int | None = None) -> "TrialBudget":
        """Width 64 and 2 layers at 5e11 FLOPs, and width 512 and 10 layers at 2e16.

        >>> TrialBudget.of(3e12)
        TrialBudget(flops=3000000000000.0, width=96, depth=3, context=128, batch=8)
        """
        if width is None:
            width = 64 * (flops / 5e11) ** 0.195
            multiple = WIDTH_MULTIPLE if width < 256 else 128
            width = max(round(width / multiple), 1) * multiple
        depth = depth or max(2, round(width / 56 + 1))
        context = 128 if width < 256 else 512
        tokens = 1024 * 2 ** min(5, max(0, math.floor(0.4 * math.log2(flops / 2e12))))
        return cls(flops, width, depth, context, tokens // context)

    def fitting(self, size: int) -> "TrialBudget":
        """This budget with its batch halved, until a model with `size` tokens gets enough steps."""
        if self.steps(size) < _ENOUGH_STEPS and self.batch > 1:
            return replace(self, batch=self.batch // 2).fitting(size)
        return self

    @property
    def heads(self) -> int:
        return self.width // (64 if self.width >= 256 and not self.width % 64 else WIDTH_MULTIPLE)

    @property
    def vocab_size(self) -> int:
        """The size at which tokenizers are built, unless one is asked for."""
        return min(2 ** round(math.log2(64 * self.width)), 32_768)

    @property
    def model(self) -> "Model":
        from ion_engine.evaluation.advice import Model  # not above, where it would slow every `--help`

        return Model(self.width, self.depth, self.context)

    @property
    def batch_tokens(self) -> int:
        return self.batch * self.context

    def steps(self, size: int) -> int:
        return round(self.flops / self.model.flops_per_token(size) / self.batch_tokens)

    def tokens(self, size: int) -> int:
        return self.steps(size) * self.batch_tokens


def check_options(
    flops: float | None, time: float | None, seeds: int, width: int | None, depth: int | None, rate: float
) -> None:
    if flops is not None and time is not None:
        raise IonError(Setting("flops"), " and ", Setting("time"), " both set the budget: give one.")
    if flops is not None and not MIN_FLOPS <= flops <= MAX_FLOPS:
        cause = "too small to mean anything" if flops < MIN_FLOPS else "out of range"
        raise IonError(
            f"A budget of {scientific(flops)} FLOPs is {cause}: set ",
            Setting("flops"),
            f" from {scientific(MIN_FLOPS)} to {scientific(MAX_FLOPS)}, such as 3e11.",
        )
    if time is not None and not 0 < time < math.inf:
        raise IonError(Setting("time"), " must be above zero.")
    if not isinstance(seeds, int) or not 1 <= seeds <= MAX_SEEDS:
        raise IonError(Setting("seeds"), f" must be from 1 to {MAX_SEEDS}.")
    if width is not None and (not 0 < width <= 8192 or width % WIDTH_MULTIPLE):
        raise IonError(Setting("width"), f" must be a multiple of {WIDTH_MULTIPLE}, up to 8,192.")
    if depth is not None and not 1 <= depth <= 128:
        raise IonError(Setting("depth"), " must be from 1 to 128.")
    if not 0 < rate <= 100:
        raise IonError(Setting("rate"), " must be above 0 and at most 100.")


def scientific(flops: float) -> str:
    """A number of FLOPs as a user would type it, to two digits.

    >>> scientific(3e11), scientific(1.26e12)
    ('3e11', '1.3e12')
    """
    return f"{flops:.2g}".replace("e+0", "e").replace("e+", "e")
