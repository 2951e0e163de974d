"""Distilling the base into its extended model, within a budget."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ion_engine.building.extending.extension import Extension
from ion_engine.models.bits_per_byte import Row
from ion_engine.models.loading import Model, memory_of
from ion_engine.models.tuning.batches import length_of, steps_of
from ion_engine.models.tuning.budget import TuningBudget
from ion_engine.models.tuning.distilling import Distiller
from ion_engine.models.tuning.embeddings import Head
from ion_engine.models.tuning.row_descent import RowDescent
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job, Notice, Tuning
from ion_engine.runtime.files import atomic_write

MAX_PASSES = 4  # over the corpus: more would learn it by heart
WARM_UP_STEPS = 5
RATES = {"lora": 3e-4, "all": 5e-5}  # Adam's
LORA_RANK = 16
CHECKPOINT_SECONDS = 30
_LOGITS = 2**27  # computed at once in 16 GB. The loss holds about six arrays of them, in float32.
_WIDEST = 64  # with a vocabulary under this many times the width, the layers take more memory than the logits


@dataclass(frozen=True)
class Recipe:
    """`weights` are those that learn beside the new rows: "rows" for none, "lora" or "all".

    `seed` orders the examples.
    """

    budget: TuningBudget
    weights: str
    adapt: bool = False
    seed: int = 0


def tune(
    student: Model,
    teacher: Model,
    extension: Extension,
    own_replies: Sequence[str],
    head: Head,
    recipe: Recipe,
    checkpoint: Path,
    job: Job,
) -> Tuning:
    """Train `student` in place, until the budget is spent or it has read the corpus `MAX_PASSES` times.

    The rates rise for a few steps, then fall evenly to zero. It goes on from `checkpoint` if that exists.
    """
    steps = steps_of(student, extension, own_replies, recipe.seed)
    distiller = Distiller(teacher, extension.parts, recipe.adapt)
    if recipe.weights != "all":
        _share_frozen(student, teacher)
    with (
        _fastest_attention(student),
        _Learner(student, extension, head, recipe.weights).learning() as learner,
    ):
        step, seconds, tokens, loss, passes = 0, 0.0, 0, 0.0, 0.0
        if checkpoint.exists():
            step, seconds, tokens, loss = learner.restore(checkpoint)
            job.emit(Notice(f"Resuming after {tokens:,} tokens of tuning."))
            for _ in range(step):
                job.check()
                _, passes = next(steps)
        due = seconds + CHECKPOINT_SECONDS
        while True:
            done = min(1, max(recipe.budget.used(seconds, tokens), passes / MAX_PASSES))
            if seconds >= due or done == 1 or (job.cancel and job.cancel()):
                started = time.perf_counter()
                learner.save(checkpoint, (step, seconds, tokens, loss))
                due = seconds + max(CHECKPOINT_SECONDS, 20 * (time.perf_counter() - started))
            job.emit(status := Tuning(done, seconds, tokens, loss))
            if done == 1:
                break
            started = time.perf_counter()
            rows, passes = next(steps)
            step += 1
            latest = learner.step(distiller, rows, min(1, step / WARM_UP_STEPS) * (1 - done))
            loss += (latest - loss) / min(step, 20)
            tokens += sum(map(length_of, rows))
            seconds += time.perf_counter() - started
    if recipe.budget.used(seconds, tokens) < 1:
        job.emit(Notice(f"Tuning ended early, having read the corpus {MAX_PASSES} times."))
    return status


class _Learner:
    """The new rows under `RowDescent`, and LoRA's weights or all the others under Adam."""

    def __init__(self, model: Model, extension: Extension, head: Head, weights: str) -> None:
        self.model, self.kind = model, weights
        self.rows = RowDescent(model, extension.parts, head, keep_old=weights == "rows")
        self.adapted = _with_lora(model) if weights == "lora" else None
        if weights == "all":
            model.requires_grad_()
        self.others = [weight for weight in model.parameters() if weight.requires_grad]
        self.adam = torch.optim.Adam(self.others, betas=(0.9, 0.99), fused=True) if self.others else None
        self.weights = [
            self.rows.inputs,
            self.rows.outputs,
            self.rows.squares,
            self.rows.moments,
            *self.others,
        ]
        self.at_once = int(_LOGITS * memory_of(model.device) / 16e9) // max(
            len(extension.tokenizer), _WIDEST * model.config.get_text_config().hidden_size
        )

    @contextmanager
    def learning(self) -> Iterator["_Learner"]:
        """At the end of the block, the model is an ordinary one again, with all that was learnt."""
        with self.rows.standing_in(), _without_casts(self.model) if self.adapted else nullcontext():
            yield self
        if self.adapted:
            self.adapted.merge_and_unload(
                safe_merge=True
            )  # into copies, as the teacher may share the weights
        self.model.requires_grad_(False)

    def step(self, distiller: Distiller, rows: list[Row], scale: float) -> float:
        scored, total = sum(len(row.scored) for row in rows), 0.0
        together = max(1, self.at_once // max(map(length_of, rows)))
        for at in range(0, len(rows), together):
            loss = distiller.loss(self.model, rows[at : at + together]) / scored
            if not loss.isfinite():
                raise IonError("Tuning stopped, as the model's loss is no longer a number.")
            loss.backward()
            total += loss.item()
        self.rows.step(scale)
        if self.adam:
            torch.nn.utils.clip_grad_norm_(self.others, 1)
            self.adam.param_groups[0]["lr"] = scale * RATES[self.kind]
            self.adam.step()
            self.adam.zero_grad()
        return total

    def save(self, path: Path, counts: tuple[Any, ...]) -> None:
        state = {"counts": counts, "weights": self.weights, "adam": self.adam and self.adam.state_dict()}
        with atomic_write(path) as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # torch's own, which hides the failed write behind it
                raise error.__context__ or error from None

    def restore(self, path: Path) -> tuple[Any, ...]:
        try:
            state = torch.load(path, "cpu", weights_only=True)
            for weight, saved in zip(self.weights, state["weights"], strict=True):
                weight.data.copy_(saved)
            if self.adam:
                self.adam.load_state_dict(state["adam"])
            return state["counts"]
        except Exception as error:
            raise IonError(f"{path} is damaged: delete it to tune from the start.") from error


def _with_lora(model: Model) -> Any:
    """Put an adapter on each linear layer of `model` but its head."""
    import warnings

    from peft import LoraConfig, LoraModel

    settings = LoraConfig(r=LORA_RANK, lora_alpha=LORA_RANK, target_modules="all-linear")
    with torch.random.fork_rng([]), warnings.catch_warnings():
        torch.manual_seed(0)
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # which peft sets by itself for GPT-2's layers
        adapted = LoraModel(model, settings, "default")
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    return adapted


def _without_casts(model: Model) -> AbstractContextManager[Any]:
    """peft would copy each adapter's input to float32, only for mixed precision to copy it back."""
    from peft.helpers import disable_input_dtype_casting

    return disable_input_dtype_casting(model)


def _share_frozen(student: Model, teacher: Model) -> None:
    """Keep one copy of each weight that is the same in both and does not learn."""
    tables = student.get_input_embeddings().weight, student.get_output_embeddings().weight
    originals = dict(teacher.named_parameters())
    for name, weight in student.named_parameters():
        if (
            all(weight is not table for table in tables)
            and name in originals
            and weight.equal(originals[name])
        ):
            weight.data = originals[name].data


@contextmanager
def _fastest_attention(model: Model) -> Iterator[None]:
    """On a CPU, fused attention has a slow backward pass: a step takes a third less time without it."""
    usual = model.config._attn_implementation
    model.set_attn_implementation("eager" if model.device.type == "cpu" else usual)
    yield
    model.set_attn_implementation(usual)
