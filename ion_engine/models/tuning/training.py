"""Distilling the base into its extended model, within a budget."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from ion_engine.models.checkpoints import Checkpoint
from ion_engine.models.loading import Model, memory_of
from ion_engine.models.scoring import Row, length_of
from ion_engine.models.tuning.batches import MAX_PASSES
from ion_engine.models.tuning.budget import TuningBudget
from ion_engine.models.tuning.distilling import Distiller
from ion_engine.models.tuning.row_descent import RowDescent
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job, Notice, Tuning

WARM_UP_STEPS = 5
RATES = {"lora": 3e-4, "all": 5e-5}  # Adam's
# A task has few phrases, each of which is in most steps, so there Adam trains the input rows too.
TASK_ROW_RATE = 0.1  # as a share of the size of their values
TASK_SPEED_UP = 4  # of `RATES`
BETAS = 0.8, 0.95  # the first gradients are far larger than later ones, so Adam must soon forget them
LORA_RANK = 32
_LOGITS = 2**27  # computed at once in 16 GB. The loss holds about six arrays of them, in float32.
_WIDEST = 64  # with a vocabulary under this many times the width, the layers take more memory than the logits


@contextmanager
def learning(rows: RowDescent, distiller: Distiller, weights: str) -> Iterator["Learner"]:
    """Make the model of `rows` trainable. Afterwards it is an ordinary one again, with all that was learnt.

    `weights` are those that learn beside the new rows: "rows" for none, "lora" or "all".
    """
    model = rows.model
    if weights == "all":
        model.requires_grad_()
    if model.device.type == "cpu":
        # Fused attention has a slow backward pass there: a step is a third shorter without.
        model.set_attn_implementation("eager")
    with rows.standing_in(), _with_lora(model) if weights == "lora" else nullcontext():
        yield Learner(rows, distiller, RATES.get(weights, 0))


class Learner:
    """The new rows under `RowDescent`, and any other weights that learn under Adam, at `rate`."""

    def __init__(self, rows: RowDescent, distiller: Distiller, rate: float) -> None:
        self.model, self.rows, self.distiller = rows.model, rows, distiller
        self.others = [weight for weight in self.model.parameters() if weight.requires_grad]
        groups = [{"params": self.others, "peak": rate}]
        if distiller.reading_only:
            groups[0]["peak"] = TASK_SPEED_UP * rate
            groups.append({"params": [rows.inputs], "peak": TASK_ROW_RATE * rows.inputs.std().item()})
        self.adam = torch.optim.Adam(groups, betas=BETAS, fused=True)
        self.weights = [rows.inputs, rows.outputs, rows.squares, rows.moments, *self.others]
        size, width = self.model.get_output_embeddings().weight.shape
        self.at_once = int(_LOGITS * memory_of(self.model.device) / 16e9) // max(size, _WIDEST * width)
        self.counts = 0, 0.0, 0, 0.0  # the steps, seconds and tokens so far, and the recent loss

    def tune(
        self, steps: Iterator[tuple[list[Row], float]], budget: TuningBudget, checkpoint: Checkpoint, job: Job
    ) -> Tuning:
        """Train until the budget is spent, or the corpus has been read `MAX_PASSES` times.

        The rates rise for a few steps, then fall evenly to zero.
        """
        checkpoint.restore(self._load)
        (step, seconds, tokens, loss), passes = self.counts, 0.0
        if step:
            job.emit(Notice(f"Resuming after {tokens:,} tokens of tuning."))
        for _ in range(step):
            job.check()
            _, passes = next(steps)
        while True:
            done = min(1, max(budget.used(seconds, tokens), passes / MAX_PASSES))
            if done == 1 or checkpoint.is_due:
                checkpoint.save((step, seconds, tokens, loss), self.weights, self.adam.state_dict())
            job.emit(status := Tuning(done, seconds, tokens, loss))
            if done == 1:
                break
            started = time.perf_counter()
            rows, passes = next(steps)
            step += 1
            latest = self._step(rows, min(1, step / WARM_UP_STEPS) * (1 - done))
            loss += (latest - loss) / min(step, 20)
            tokens += sum(map(length_of, rows))
            seconds += time.perf_counter() - started
        if budget.used(seconds, tokens) < 1:
            job.emit(Notice(f"Tuning ended early, having read the corpus {MAX_PASSES} times."))
        return status

    def _step(self, rows: list[Row], scale: float) -> float:
        scored, total = sum(len(row.scored) for row in rows), 0.0
        together = max(1, self.at_once // max(map(length_of, rows)))
        for at in range(0, len(rows), together):
            loss = self.distiller.loss(self.model, rows[at : at + together]) / scored
            if not loss.isfinite():
                raise IonError("Tuning stopped, as the model's loss is no longer a number.")
            loss.backward()
            total += loss.item()
        if not self.distiller.reading_only:
            self.rows.step(scale)
        self.rows.states.clear()
        for group in self.adam.param_groups:
            torch.nn.utils.clip_grad_norm_(group["params"], 1)
            group["lr"] = scale * group["peak"]
        self.adam.step()
        self.adam.zero_grad()
        return total

    def _load(self, counts: Any, weights: list[torch.Tensor], adam: dict[str, Any]) -> None:
        self.counts = counts
        for weight, saved in zip(self.weights, weights, strict=True):
            weight.data.copy_(saved)
        self.adam.load_state_dict(adam)


@contextmanager
def _with_lora(model: Model) -> Iterator[None]:
    """Inside the block, each linear layer but the head has an adapter in float32. It is then merged."""
    from peft import LoraConfig, get_peft_model
    from peft.helpers import disable_input_dtype_casting

    settings = LoraConfig(r=LORA_RANK, lora_alpha=LORA_RANK, target_modules="all-linear")
    with torch.random.fork_rng([]), warnings.catch_warnings():
        torch.manual_seed(0)
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # which peft sets by itself for GPT-2's layers
        adapted: Any = get_peft_model(model, settings)
    # peft would copy each adapter's input to float32, only for mixed precision to copy it back.
    with disable_input_dtype_casting(model):
        yield
    adapted.merge_and_unload(safe_merge=True)
