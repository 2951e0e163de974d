"""Help for a model that is trained from scratch. It needs the `train` extra.

Both functions take a `transformers` model, or `(table, head)`: the input embeddings and the output layer of
any torch model. Neither adds a parameter to the model, so its checkpoints stay stock ones.
So does the optimizer's state: nanochat's chat stage, which does not compose, loads that of the base.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed, nn
from torch.nn.functional import embedding_bag, rms_norm

from ion_engine.runtime.errors import IonError

__all__ = ["compose_embeddings", "start_at_frequencies"]

Parts = dict[tuple[str, str], float]  # each part's kind and text, and its weight


class _Shares(NamedTuple):
    """How much a token takes of the step of its own row, and of the steps of its parts' rows."""

    own: float
    parts: float


_INPUT_SHARES, _OUTPUT_SHARES, _TIED_SHARES = _Shares(0.3, 0.45), _Shares(0.4, 1.2), _Shares(1.0, 1.0)
_EDGE_LETTERS = 4
_ROW_MULTIPLE = 64  # nanochat's distributed optimizer gives each process an equal share of a matrix's rows
_split_words = re.compile(r" ?\w+| ?[^\w\s]+|\s+").findall


@torch.no_grad()
def start_at_frequencies(model: Any, ids: Any, *, forward: Callable[[Tensor], Any] | None = None) -> None:
    """Make a new model predict each token as often as it occurs in `ids`, a sample of the training ids.

    Most models have no output bias to hold that. So every input row gets one shared vector, which makes all
    last hidden states point partly one way, and the output rows hold the bias along that direction.

    With `(table, head)`, the states are measured by calling `forward` on some ids. Without it they are taken
    to be the normalised input rows, as in a new nanochat model. In a distributed run, every process must
    make this call, and all get the first one's result.
    """
    table, head = _layers(model)
    inputs, outputs = _weight(table), _weight(head)
    ids = torch.tensor(ids.tolist() if hasattr(ids, "tolist") else ids, device=outputs.device).flatten()
    if not len(ids) or ids.min() < 0 or ids.max() >= len(outputs):
        raise IonError(f"start_at_frequencies takes some ids from 0 to {len(outputs) - 1:,}.")
    counts = torch.bincount(ids, minlength=len(outputs)) + 1.0
    bias = counts.log() - counts.log() @ counts / counts.sum()
    if getattr(head, "bias", None) is not None:
        changed = [head.bias.copy_(bias)]
    elif not inputs.any():
        raise IonError("The input embeddings are all zero: initialise the model before start_at_frequencies.")
    else:
        inputs += inputs.std() * torch.randn_like(inputs[0]).sign()
        rows = ids[torch.randint(len(ids), (16, 16))]
        if not isinstance(model, Sequence):
            states = _unwrapped(model).base_model(rows)[0]
        elif forward:
            states = _input_of(head, lambda: _unwrapped(forward)(rows))
        else:
            states = rms_norm(inputs[rows].float(), inputs.shape[1:])
        mean = states.float().flatten(0, -2).mean(0)
        changed = [inputs, outputs.add_((bias[:, None] * mean / (mean @ mean)).to(outputs))]
    if distributed.is_available() and distributed.is_initialized():
        for tensor in changed:
            distributed.broadcast(tensor, 0)


def compose_embeddings(model: Any, tokenizer: Any, optimizer: Any) -> None:
    """Make `optimizer` train each token's row as a sum: its own, and rows for its words and letters.

    What ` of the` learns then also reaches ` of`, ` in the` and ` The`. `optimizer` may be a list of them.
    Call it before the first step, and before loading the optimizer's state. If training then goes on in a
    way that would leave the rows uncomposed, its first steps raise an error.
    """
    inputs, outputs = map(_weight, _layers(model))
    size = len(tokenizer) if hasattr(tokenizer, "__len__") else tokenizer.get_vocab_size()  # nanochat's
    if size > (rows := min(len(inputs), len(outputs))):
        raise IonError(f"The tokenizer has {size:,} tokens, but the model only {rows:,}.")
    texts = [tokenizer.decode([id]) for id in range(size)]
    # What comes after a token depends most on how it ends, and what it comes after on how it starts.
    starts, ends = ([_parts_of(text, edge) for text in texts] for edge in ("start", "end"))
    if inputs is outputs:
        pairs = zip(starts, ends, strict=True)
        both = [{part: max(a.get(part, 0), b.get(part, 0)) for part in a | b} for a, b in pairs]
        tables = [(inputs, both, _TIED_SHARES)]
    else:
        tables = [(inputs, ends, _INPUT_SHARES), (outputs, starts, _OUTPUT_SHARES)]
    optimizers = optimizer if isinstance(optimizer, Sequence) else [optimizer]
    compositions = [_Composition(*each, optimizers) for each in tables]
    for composition in compositions:  # only now, so that a refusal changes nothing
        composition.attach()


def _unwrapped(model: Any) -> Any:
    """The model inside `torch.compile` and `DistributedDataParallel`."""
    if isinstance(model, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return _unwrapped(model.module)
    return _unwrapped(model._orig_mod) if hasattr(model, "_orig_mod") else model


def _layers(model: Any) -> tuple[Any, Any]:
    if isinstance(model, Sequence) and len(model) == 2:
        return _unwrapped(model[0]), _unwrapped(model[1])
    if not hasattr(model := _unwrapped(model), "get_output_embeddings"):
        raise IonError(
            "Pass a `transformers` model, or (table, head): a model's embeddings and output layer."
        )
    return model.get_input_embeddings(), model.get_output_embeddings()


def _weight(layer: Any) -> Tensor:
    weight = getattr(layer, "weight", layer)
    if not isinstance(weight, Tensor) or not weight.is_leaf or weight.ndim != 2:
        raise IonError(
            "The table and the head must each be a layer, or its weight, with a row for each token."
        )
    if weight.is_meta or hasattr(weight, "device_mesh") or getattr(layer, "sparse", False):
        raise IonError(
            "The embeddings must be whole, dense tables: not sharded, sparse or on the meta device."
        )
    return weight


def _input_of(head: Any, run: Callable[[], Any]) -> Tensor:
    seen: list[Tensor] = []
    if isinstance(head, nn.Module):
        with head.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0])):
            run()
    if not seen:
        raise IonError("`forward` did not call the head, so its input cannot be measured.")
    return seen[0]


def _parts_of(text: str, edge: str) -> Parts:
    """A token's words, runs of three letters, starts and ends. Those at `edge` weigh most."""
    words, lower = _split_words(text) or [""], text.lower()
    parts = {("word", word.strip().lower()): 0.6 for word in words}
    parts |= {("letters", lower[at : at + 3]): 0.15 for at in range(len(lower) - 2)}
    start, end = (1.0, 0.15) if edge == "start" else (0.15, 1.0)
    for count in range(1, len(words) + 1):
        parts |= {("start", "".join(words[:count])): start, ("end", "".join(words[-count:])): end}
    for count in range(1, _EDGE_LETTERS + 1):
        parts |= {("start", text[:count]): start, ("end", text[-count:]): end}
    word = words[0 if edge == "start" else -1]
    shape = re.sub("[0-9]+", "0", re.sub("[A-Z]+", "A", re.sub("[a-z]+", "a", word)))  # " Paris" is " Aa"
    parts |= {(f"{edge} word", word.strip().lower()): 1.5, (f"{edge} shape", shape): 1.0}
    parts["word count", str(min(len(words), 3))] = 0.5
    if edge == "start":  # a first word's suffix tells its part of speech
        parts |= {("suffix", word[-2:]): 0.5, ("suffix", word[-3:]): 0.5}
    return parts


class _Composition:
    """Gives the optimizer a row for each part that several of a table's tokens have.

    Those rows hold only their latest step, which is added to their tokens' rows at once.
    """

    def __init__(
        self, table: Tensor, parts: Sequence[Parts], shares: _Shares, optimizers: Sequence[Any]
    ) -> None:
        self.table, self.own_share = table, shares.own
        self.optimizer, self.group = _trainer_of(table, optimizers)
        holders = defaultdict(list)
        for id, weights in enumerate(parts):
            for part, weight in weights.items():
                holders[part].append((id, weight))
        shared = [holders[part] for part in sorted(holders) if len(holders[part]) > 1]
        if not shared:
            raise IonError("No two of the tokenizer's tokens share a word or a letter.")
        tokens, rows = torch.tensor([(id, row) for row, each in enumerate(shared) for id, _ in each]).T
        values = torch.tensor([weight for each in shared for _, weight in each], dtype=torch.float32)
        values *= shares.parts * torch.bincount(tokens, values * values)[tokens].rsqrt()
        self.step = nn.Parameter(table.new_zeros(len(shared) + -len(shared) % _ROW_MULTIPLE, table.shape[1]))
        self.to_tokens = _SparseMatrix(tokens, rows, values, len(table))
        self.to_parts = _SparseMatrix(rows, tokens, values, len(self.step))
        self.remainder: Tensor | float = 0.0
        self.first_rows: Tensor | None = None

    def attach(self) -> None:
        self.step.is_parts_of = self.table
        parameters = self.optimizer.param_groups[self.group]["params"]
        self.place, self.key = len(parameters), f"ion_parts.{self.group}.{len(parameters)}"
        parameters.append(self.step)
        # A group may hold both tables. The parts that were appended last must be taken out first.
        self.optimizer.register_state_dict_post_hook(self._set_aside, prepend=True)
        self.optimizer.register_load_state_dict_pre_hook(self._put_back)
        self.optimizer.register_step_pre_hook(self._gather)
        self.optimizer.register_step_post_hook(self._apply)
        self.watch = self.table.register_post_accumulate_grad_hook(self._check)

    def _set_aside(self, _: Any, saved: dict[str, Any]) -> None:
        """Move the parts' state to a key of its own, which an optimizer that does not compose ignores."""
        id = saved["param_groups"][self.group]["params"].pop(self.place)
        saved[self.key] = saved["state"].pop(id, {})

    def _put_back(self, _: Any, saved: dict[str, Any]) -> None:
        """`saved` is a shallow copy of the caller's. If it has no state for the parts, they start afresh."""
        saved["param_groups"] = deepcopy(saved["param_groups"])
        ids = saved["param_groups"][self.group]["params"]
        if len(ids) == self.place:  # earlier releases left the parts in the group
            ids.append(self.key)
            saved["state"] = saved["state"] | {self.key: saved.get(self.key, {})}

    @torch.no_grad()
    def _gather(self, *_: Any) -> None:
        self.before = self.table.to(torch.float32, copy=True)
        self.step.data = self.step.data.to(self.table)  # the model may have been moved or cast since
        self.step.grad = None if self.table.grad is None else self.to_parts(self.table.grad).to(self.table)

    @torch.no_grad()
    def _apply(self, *_: Any) -> None:
        if self.watch and self.step.any():
            self.watch.remove()
            self.watch = self.first_rows = None
        exact = self.before.lerp_(self.table.float(), self.own_share).add_(self.to_tokens(self.step))
        if self.table.dtype.itemsize >= 4:
            self.table.copy_(exact)
        else:  # a small step is lost in rounding to bfloat16, so it is carried over to the next
            self.remainder = exact.add_(self.remainder) - self.table.copy_(exact)
        del self.before
        self.step.zero_()
        self.step.grad = None

    def _check(self, table: Tensor) -> None:
        """Runs after each backward pass until the parts have taken a step. The table may not move before."""
        if self.first_rows is None:
            self.first_rows = table.detach().clone()
        elif not torch.equal(self.first_rows, table.detach().to(self.first_rows)):
            raise IonError(
                "The embeddings are being trained without their parts. Pass compose_embeddings the optimizer "
                "that takes the steps, and call its `step()` with no closure."
            )


def _trainer_of(table: Tensor, optimizers: Sequence[Any]) -> tuple[Any, int]:
    """The optimizer that trains `table`, and the number of its group."""
    for optimizer in optimizers:
        optimizer = getattr(optimizer, "optimizer", optimizer)  # inside Accelerate's wrapper
        if not isinstance(optimizer, torch.optim.Optimizer):
            raise IonError(f"compose_embeddings takes torch optimizers, not a {type(optimizer).__name__}.")
        for number, group in enumerate(optimizer.param_groups):
            if any(getattr(each, "is_parts_of", None) is table for each in group["params"]):
                raise IonError("This optimizer composes the embeddings already.")
            if table.requires_grad and any(each is table for each in group["params"]):
                return optimizer, number
    raise IonError(
        "The optimizer does not train both of the model's embeddings. If there are two, pass both."
    )


class _SparseMatrix:
    """Calling it multiplies it with a dense matrix, in float32."""

    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor, height: int) -> None:
        order = torch.argsort(rows, stable=True)
        self.entries = [columns[order], torch.searchsorted(rows[order], torch.arange(height)), values[order]]

    def __call__(self, dense: Tensor) -> Tensor:
        columns, starts, values = self.entries = [each.to(dense.device) for each in self.entries]
        return embedding_bag(columns, dense.detach().float(), starts, mode="sum", per_sample_weights=values)
