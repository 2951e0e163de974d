"""Training and scoring a model for each tokenizer and seed. A finished one is not trained again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress, pairwise, product
from pathlib import Path
from statistics import fmean
from typing import TypedDict

import numpy as np
import orjson
import torch

from ion_engine.interface.base import BaseTokenizer
from ion_engine.models.checkpoints import Checkpoint
from ion_engine.models.scoring import start_id
from ion_engine.models.trials.budget import TrialBudget
from ion_engine.models.trials.cuts import extra_bits
from ion_engine.models.trials.learner import Learner
from ion_engine.models.trials.passages import Passages
from ion_engine.models.trials.results import Learning, Scored, TokenizerResult
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import Job
from ion_engine.runtime.files import write_atomically
from ion_engine.runtime.text import batched, byte_size

_CURVE_POINTS = 16  # each needs a step, and a run at half the budget may have only half of MIN_STEPS
_RECENT_STEPS = 20


@dataclass(eq=False)
class Prepared:
    """A tokenizer with the passages of a trial. In its ids, each passage follows `separator`."""

    name: str
    folder: str
    tokenizer: BaseTokenizer
    passages: Passages
    job: Job

    def __post_init__(self) -> None:
        self.size, self.separator = len(self.tokenizer), start_id(self.tokenizer)
        self.test = self.tokenizer.encode_batch(self.passages.test)
        if list(map(self.tokenizer.decode, self.test)) != self.passages.test:
            raise IonError(
                f"{self.name} does not give the text back exactly, so its bits per byte cannot be compared: "
                "a trial needs lossless tokenizers."
            )
        self.bytes_per_token = byte_size(self.passages.test) / sum(map(len, self.test))

    @cached_property
    def training_ids(self) -> np.ndarray:
        parts = []
        for texts in batched(self.passages.train, 2**20):
            self.job.check()
            rows = [np.append(self.separator, ids) for ids in self.tokenizer.encode_batch(texts)]
            parts.append(np.concatenate(rows, dtype=np.int32))
        return np.concatenate(parts)


class _Run(TypedDict):
    bits_per_byte: float
    by_source: dict[str, float]
    extra_bits: dict[str, float]
    passes: float
    curve: list[float]


@dataclass(frozen=True)
class Experiment:
    """`work` takes checkpoints and scores. Each tokenizer's first model goes into a folder under `keep`.

    `runs` is how many models the whole trial trains.
    """

    budget: TrialBudget
    seeds: int
    rate: float
    composed: bool
    work: Path
    keep: Path | None
    job: Job
    device: torch.device
    runs: int

    def results(self, prepared: Sequence[Prepared]) -> list[TokenizerResult]:
        runs: dict[Prepared, list[_Run]] = {each: [] for each in prepared}
        for number, (seed, each) in enumerate(product(range(self.seeds), prepared), 1):
            runs[each].append(self._recorded(each, each.name, seed, number))
        return [self._result(each, runs[each]) for each in prepared]

    def at_half_budget(self, each: Prepared) -> float:
        """The bits per byte of the first seed's model, trained for half as many steps."""
        work = self.work / "half"
        work.mkdir(exist_ok=True)
        half = replace(self, budget=replace(self.budget, flops=self.budget.flops / 2), work=work, keep=None)
        return half._recorded(each, f"{each.name}, half budget", 0, self.runs)["bits_per_byte"]

    def _recorded(self, each: Prepared, name: str, seed: int, number: int) -> _Run:
        record = self.work / f"{each.folder}.{seed}.json"
        if not record.exists():
            try:
                run = self._run(each, seed, partial(Learning, name, seed, number, self.runs))
            except torch.OutOfMemoryError:
                raise IonError("The model does not fit on the GPU: lower ", Setting("width"), ".") from None
            write_atomically(record, orjson.dumps(run))
        run = orjson.loads(record.read_bytes())
        self.job.emit(Scored(name, seed, number, self.runs, run["bits_per_byte"]))
        return run

    def _run(self, each: Prepared, seed: int, learning: Callable[..., Learning]) -> _Run:
        steps = self.budget.steps(each.size)
        ids = each.training_ids
        windows = (len(ids) - 1) // self.budget.context
        passes = steps * self.budget.batch / windows
        bytes_per_token = byte_size(each.passages.train) / len(ids)
        composing = each.tokenizer if self.composed else None
        learner = Learner(each.size, self.budget, self.device, seed, self.rate, composing)
        checkpoint = Checkpoint(self.work / f"{each.folder}.{seed}.pt", self.job)
        checkpoint.restore(learner.load)
        learner.compile_for(self.budget.flops * self.runs)

        def per_byte(losses: Sequence[float]) -> float:
            return fmean(losses) / math.log(2) / bytes_per_token

        for _ in learner.train(ids, steps, seed, checkpoint):
            if not math.isfinite(recent := per_byte(learner.losses[-_RECENT_STEPS:])):
                raise IonError(f"{each.name}'s model diverged: lower ", Setting("rate"), ".")
            self.job.emit(learning(len(learner.losses) / steps, recent))

        bits = partial(learner.bits, separator=each.separator, job=self.job)
        _, texts, sources = each.passages
        total, by_source = 0.0, {}
        for name in dict.fromkeys(sources):
            chosen = [source == name for source in sources]
            total += (cost := bits(list(compress(each.test, chosen))))
            by_source[name] = cost / byte_size(compress(texts, chosen))
        extra = extra_bits(bits, each.tokenizer, texts)
        if self.keep and not seed:
            folder = self.keep / each.folder
            folder.mkdir(exist_ok=True)
            each.tokenizer.write_pretrained(folder)
            learner.model.save_pretrained(folder, each.separator)
        checkpoint.path.unlink(missing_ok=True)
        edges = (point * steps // _CURVE_POINTS for point in range(_CURVE_POINTS + 1))
        curve = [per_byte(learner.losses[start:end]) for start, end in pairwise(edges)]
        return _Run(
            bits_per_byte=total / byte_size(texts),
            by_source=by_source,
            extra_bits=extra,
            passes=passes,
            curve=curve,
        )

    def _result(self, each: Prepared, runs: Sequence[_Run]) -> TokenizerResult:
        model, tokens = self.budget.model, self.budget.tokens(each.size)
        flops, scores = tokens * model.flops_per_token(each.size), [run["bits_per_byte"] for run in runs]
        curve = map(fmean, zip(*(run["curve"] for run in runs), strict=True))
        return TokenizerResult(
            name=each.name,
            flops=float(flops),
            bits_per_byte=fmean(scores),
            by_seed=scores,
            by_source=_means([run["by_source"] for run in runs]),
            extra_bits=_means([run["extra_bits"] for run in runs]),
            bytes_per_token=each.bytes_per_token,
            vocab_size=each.size,
            parameters=model.block_parameters + model.embedding_parameters(each.size),
            flops_per_byte=model.flops_per_token(each.size) / 3 / each.bytes_per_token,  # no backward pass
            tokens=tokens,
            passes=max(run["passes"] for run in runs),
            folder=each.folder,
            curve=[(flops * point / _CURVE_POINTS, bits) for point, bits in enumerate(curve, 1)],
        )


def _means(seeds: Sequence[dict[str, float]]) -> dict[str, float]:
    """A corpus that is no mix is one source with no name, which is left out."""
    return {name: fmean(each[name] for each in seeds) for name in seeds[0] if name}
