"""Training and scoring a model for each tokenizer and seed. A finished one is not trained again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TypedDict

import orjson
import torch

from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import Job
from ion_engine.runtime.files import atomic_write
from ion_engine.trials.budget import Budget
from ion_engine.trials.cuts import extra_bits
from ion_engine.trials.entries import Prepared
from ion_engine.trials.learner import Learner
from ion_engine.trials.results import Learning, Result, Scored

_CURVE_POINTS = 16
_RECENT_STEPS = 20


class _Run(TypedDict):
    bits_per_byte: float
    extra_bits: dict[str, float]
    passes: float
    curve: list[float]


@dataclass(frozen=True)
class Experiment:
    """`work` takes checkpoints and scores. Each tokenizer's first model goes into a folder under `keep`."""

    budget: Budget
    seeds: int
    rate: float
    composed: bool
    work: Path
    keep: Path | None
    job: Job

    def results(self, prepared: Sequence[Prepared]) -> list[Result]:
        if self.keep:
            for each in prepared:
                (self.keep / each.folder).mkdir(exist_ok=True)
                each.tokenizer.write_pretrained(self.keep / each.folder)
        order = [(seed, each) for seed in range(self.seeds) for each in prepared]
        runs: dict[Prepared, list[_Run]] = {each: [] for each in prepared}
        for number, (seed, each) in enumerate(order, 1):
            record = self.work / f"{each.folder}.{seed}.json"
            if not record.exists():
                learning = partial(Learning, each.name, seed, number, len(order))
                try:
                    run = self._run(each, seed, len(order), learning)
                except torch.OutOfMemoryError:
                    raise IonError(
                        "The model does not fit on the GPU: lower ", Setting("width"), "."
                    ) from None
                with atomic_write(record) as file:
                    file.write(orjson.dumps(run))
            runs[each].append(run := orjson.loads(record.read_bytes()))
            self.job.emit(Scored(each.name, seed, number, len(order), run["bits_per_byte"]))
        return [self._result(each, runs[each]) for each in prepared]

    def _run(self, each: Prepared, seed: int, runs: int, learning: Callable[..., Learning]) -> _Run:
        steps = self.budget.steps(each.size)
        ids = each.training_ids(self.job)
        windows = (len(ids) - 1) // self.budget.context
        passes, bytes_per_token = steps * self.budget.batch / windows, each.training_bytes / len(ids)
        learner = Learner(each.size, self.budget, seed, self.rate, each.tokenizer if self.composed else None)
        learner.resume(checkpoint := self.work / f"{each.folder}.{seed}.pt")
        learner.compile_for(self.budget.flops * runs)

        def per_byte(losses: Sequence[float]) -> float:
            return fmean(losses) / math.log(2) / bytes_per_token

        def stepped() -> None:
            if not math.isfinite(recent := per_byte(learner.losses[-_RECENT_STEPS:])):
                raise IonError(f"{each.name}'s model diverged: lower ", Setting("rate"), ".")
            self.job.emit(learning(len(learner.losses) / steps, recent))

        learner.train(ids, steps, seed, checkpoint, stepped)
        bits = partial(learner.bits, separator=each.separator, job=self.job)
        score, extra = bits(each.test) / each.scored_bytes, extra_bits(bits, each.tokenizer, each.test_texts)
        if self.keep and not seed:
            learner.model.save_pretrained(self.keep / each.folder, each.separator)
        checkpoint.unlink(missing_ok=True)
        curve = [
            per_byte(learner.losses[point * steps // _CURVE_POINTS : (point + 1) * steps // _CURVE_POINTS])
            for point in range(_CURVE_POINTS)
        ]
        return _Run(bits_per_byte=score, extra_bits=extra, passes=passes, curve=curve)

    def _result(self, each: Prepared, runs: Sequence[_Run]) -> Result:
        model, tokens = self.budget.model, self.budget.tokens(each.size)
        flops, scores = tokens * model.flops_per_token(each.size), [run["bits_per_byte"] for run in runs]
        curve = map(fmean, zip(*(run["curve"] for run in runs), strict=True))
        return Result(
            name=each.name,
            flops=float(flops),
            bits_per_byte=fmean(scores),
            by_seed=scores,
            extra_bits={
                kind: fmean(run["extra_bits"][kind] for run in runs) for kind in runs[0]["extra_bits"]
            },
            bytes_per_token=each.bytes_per_token,
            vocab_size=each.size,
            parameters=model.block_parameters + model.embedding_parameters(each.size),
            flops_per_byte=model.flops_per_token(each.size) / 3 / each.bytes_per_token,  # no backward pass
            tokens=tokens,
            passes=max(run["passes"] for run in runs),
            folder=each.folder,
            curve=[(flops * point / _CURVE_POINTS, bits) for point, bits in enumerate(curve, 1)],
        )
