"""From what a user asks for, in FLOPs or in time, to a budget that the tokenizers and the text allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ion_engine.models.trials.budget import (
    DEFAULT_FLOPS,
    MAX_FLOPS,
    MIN_FLOPS,
    MIN_STEPS,
    TrialBudget,
    scientific,
)
from ion_engine.models.trials.entries import Entry
from ion_engine.models.trials.passages import building_characters
from ion_engine.runtime.errors import IonError, Setting

_BYTES_PER_TOKEN = 6  # more than nearly any tokenizer reaches at a trial's sizes
_BYTES_PER_SECOND = {"cpu": 500_000, "other": 5_000_000}  # more than a model reads in training
_TRAINING_SHARE = 0.65  # of a trial's time; the rest builds tokenizers, encodes and scores


@dataclass(frozen=True)
class Planner:
    """`max_vocab`, `width` and `depth` are None where the budget decides them."""

    entries: Sequence[Entry]
    seeds: int
    max_vocab: int | None
    width: int | None
    depth: int | None
    half_run: bool = False

    @property
    def runs(self) -> float:
        """The whole trial's compute, in budgets."""
        return len(self.entries) * self.seeds + self.half_run / 2

    def sizes(self, budget: TrialBudget) -> list[int]:
        """Each tokenizer's size. A family is trained at ion's."""
        ours = self.entries[0].size_or(self.max_vocab or budget.vocab_size)
        return [entry.size_or(ours) for entry in self.entries]

    def budget(self, flops: float) -> TrialBudget:
        budget = TrialBudget.of(flops, self.width, self.depth)
        return budget.fitting(max(self.sizes(budget)))

    def is_enough(self, budget: TrialBudget) -> bool:
        return budget.flops >= MIN_FLOPS and budget.steps(max(self.sizes(budget))) >= MIN_STEPS

    def least_flops(self, above: float = MIN_FLOPS) -> float:
        flops = float(scientific(max(above, MIN_FLOPS)))
        while not self.is_enough(self.budget(flops)) and flops < MAX_FLOPS:
            flops = float(scientific(flops * 1.2))
        return flops

    def for_flops(self, flops: float) -> TrialBudget:
        if not self.is_enough(budget := self.budget(flops)):
            raise IonError(
                f"A budget of {scientific(flops)} FLOPs is too small to mean anything for this model with "
                f"{max(self.sizes(budget)):,} tokens: set ",
                Setting("flops"),
                f" to at least {scientific(self.least_flops(flops))}.",
            )
        return budget

    def for_time(self, seconds: float, device: Any) -> TrialBudget:
        """A wider model computes faster, so the speed is measured again at the width that results."""
        from ion_engine.models.trials.learner import flops_per_second

        budget = self.budget(DEFAULT_FLOPS)
        for may_compile in (False, True):
            total = budget.flops * self.runs if may_compile else 0
            speed = (
                flops_per_second(self.sizes(budget)[0], budget, device, total) * _TRAINING_SHARE / self.runs
            )
            budget = self.budget(float(scientific(min(max(speed * seconds, MIN_FLOPS / 2), MAX_FLOPS))))
        if not self.is_enough(budget):
            raise IonError(
                "That time is too short to mean anything on this machine: add at least "
                f"{self.least_flops(budget.flops) / speed - seconds + 1:,.0f} s to ",
                Setting("time"),
                ".",
            )
        return budget

    def within(self, budget: TrialBudget, text_bytes: int) -> TrialBudget:
        """The same budget, or a lower one if a model might otherwise read some text twice."""
        while self._bytes_read(budget) > text_bytes:
            lower = self.budget(float(scientific(budget.flops / 1.15)))
            if not self.is_enough(lower):
                break
            budget = lower
        return budget

    def _bytes_read(self, budget: TrialBudget) -> int:
        return budget.tokens(min(self.sizes(budget))) * _BYTES_PER_TOKEN

    def characters(self, flops: float | None, seconds: float | None, on_cpu: bool) -> int:
        """How much text to take. No measured speed comes into it, so a resumed trial takes the same."""
        budget = self.budget(flops or DEFAULT_FLOPS)
        read = self._bytes_read(budget)
        if seconds is not None:
            read = round(seconds / self.runs * _BYTES_PER_SECOND["cpu" if on_cpu else "other"])
        return max(read, building_characters(self.sizes(budget)[0]))
