"""One model of a trial: its training, its checkpoints and its score."""

import math
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ion_engine.interface.base import BaseTokenizer
from ion_engine.models.checkpoints import Checkpoint
from ion_engine.models.loading import memory_of, mixed_precision
from ion_engine.models.scoring import Row, total_bits
from ion_engine.models.trials.budget import TrialBudget
from ion_engine.models.trials.decoder import Block, Decoder
from ion_engine.models.trials.loss import plain_loss, tabulated_loss
from ion_engine.models.trials.muon import Muon
from ion_engine.pretraining import compose_embeddings
from ion_engine.runtime.events import Job

# The learning rates of nanochat's base_train.py. The first two are for a width of 768.
TABLE_RATE, HEAD_RATE, BLOCK_RATE = 0.3, 0.008, 0.02
# Compiling takes half a minute, which pays off only in a trial of at least this many FLOPs in all.
COMPILE_FLOPS = {"cpu": 1e13, "cuda": 1e16}
# The memory that a backward pass needs for each logit, and for each element of a block's hidden state.
_BYTES_PER_LOGIT, _BYTES_PER_STATE = 16, 54


class Learner:
    """With `composing`, the embeddings are composed from the parts of that tokenizer's tokens."""

    def __init__(
        self,
        size: int,
        budget: TrialBudget,
        device: torch.device,
        seed: int,
        rate: float,
        composing: BaseTokenizer | None = None,
    ) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.model = model = Decoder(size, budget).to(device)
        scale = rate * (768 / budget.width) ** 0.5
        tables = [(model.table, TABLE_RATE), (model.head, HEAD_RATE)]
        groups = [{"params": [layer.weight], "lr": lr * scale} for layer, lr in tables]
        adam = torch.optim.Adam(groups, betas=(0.8, 0.95), eps=1e-10, fused=True)
        groups = [
            {"params": [getattr(block, name).weight for block in model.blocks], "parts": parts}
            for name, parts in (("attend", 3), ("attended", 1), ("up", 1), ("down", 1))
        ]
        self.optimizers = adam, Muon(groups, BLOCK_RATE * rate)
        self.saved_parts = (model, *self.optimizers)
        self.rates = [group["lr"] for group in self._groups()]
        if composing:
            compose_embeddings((model.table, model.head), composing, adam)
        self.loss = tabulated_loss if device.type == "cpu" else plain_loss
        self.rows_at_once = rows_at_once(size, budget, memory_of(device))
        self.losses: list[float] = []  # of each step so far, in nats

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def load(self, losses: list[float], *states: dict[str, Any]) -> None:
        """Call it before `compile_for`: composed embeddings may not be replaced after a backward pass."""
        self.losses = losses
        for part, state in zip(self.saved_parts, states, strict=True):
            part.load_state_dict(state)

    def compile_for(self, flops: float) -> None:
        """Use `torch.compile` if a trial of `flops` gains by it, and if it works on this machine."""
        kind = self.model.device.type
        compiler = os.environ.get("CXX", "g++") if kind == "cpu" else os.environ.get("CC", "gcc")
        if flops < COMPILE_FLOPS.get(kind, math.inf) or not shutil.which(compiler):
            return
        loss = self.loss
        self.model.run_block = torch.compile(Block.forward, dynamic=False)
        self.loss = torch.compile(loss) if loss is plain_loss else loss
        try:
            self._backward(torch.zeros(self.rows_at_once, self.model.budget.context + 1))
        except torch._dynamo.exc.TorchDynamoException:  # such as for lack of Python's headers
            del self.model.run_block
            self.loss = loss
        self.model.zero_grad()

    def _backward(self, rows: Tensor) -> Tensor:
        """Add the gradients of `rows`, and return their share of the batch's loss."""
        rows = rows.to(self.model.device, torch.long)
        with mixed_precision(self.model.device):
            states = self.model.states(rows[:, :-1])
        loss = self.loss(states.flatten(0, 1), self.model.head.weight, rows[:, 1:].flatten())
        loss = loss * (len(rows) / self.model.budget.batch)
        loss.backward()
        return loss.detach()

    def step(self, rows: Tensor, steps: int) -> None:
        """The rate is flat, and then falls to zero over the second half of `steps`."""
        done = len(self.losses)
        for group, rate in zip(self._groups(), self.rates, strict=True):
            group["lr"] = rate * min(1, 2 * (1 - done / steps))
        for group in self.optimizers[1].param_groups:
            group["momentum"] = 0.85 + 0.1 * min(1, done / 300)
        loss = sum(map(self._backward, rows.split(self.rows_at_once)))
        for optimizer in self.optimizers:
            optimizer.step()
        self.model.zero_grad()
        self.losses.append(float(loss))

    def train(self, ids: np.ndarray, steps: int, seed: int, checkpoint: Checkpoint) -> Iterator[None]:
        """Take each step on random windows of `ids`. One comes again only after all others have been read."""
        budget = self.model.budget
        windows = torch.from_numpy(ids).unfold(0, budget.context + 1, budget.context)
        order = np.random.default_rng(seed).permutation(len(windows))
        batches = np.resize(order, (steps, budget.batch))
        for batch in batches[len(self.losses) :]:
            self.step(windows[batch], steps)
            if checkpoint.is_due:
                checkpoint.save(self.losses, *(part.state_dict() for part in self.saved_parts))
            yield

    def bits(self, passages: Sequence[Iterable[int]], separator: int, job: Job) -> float:
        context = self.model.budget.context
        rows = [row for ids in passages for row in windows_of([separator, *map(int, ids)], context)]
        return total_bits(self.model, rows, job)


def rows_at_once(size: int, budget: TrialBudget, memory: float) -> int:
    """The batch, halved until one pass over it takes a quarter of `memory` at most, by estimate."""
    row_bytes = budget.context * (_BYTES_PER_LOGIT * size + _BYTES_PER_STATE * budget.width * budget.depth)
    rows = budget.batch
    while rows > 1 and rows * row_bytes > memory / 4:
        rows //= 2
    return rows


def windows_of(ids: list[int], context: int) -> Iterator[Row]:
    """Rows that score each id but the first, once. Each repeats a quarter of the row before it.

    Without that overlap, a tokenizer with longer tokens would gain by being cut off less often.
    """
    at = 1
    while at < len(ids):
        start = max(0, at - context // 4)
        yield Row(ids[start:at], ids[at : start + context + 1])
        at = start + context + 1


def flops_per_second(size: int, budget: TrialBudget, device: torch.device, trial_flops: float) -> float:
    """How fast this machine trains such a model, from a second of steps."""
    learner = Learner(size, budget, device, 0, 1)
    learner.compile_for(trial_flops)
    rows = torch.arange(budget.batch * (budget.context + 1)).view(budget.batch, -1) % size
    learner.step(rows, 10**9)
    start = time.perf_counter()
    while (seconds := time.perf_counter() - start) < 1:
        learner.step(rows, 10**9)
    return (len(learner.losses) - 1) * budget.batch_tokens * budget.model.flops_per_token(size) / seconds
