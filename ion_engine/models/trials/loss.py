"""The output layer and its loss, which take most of a small model's time.

`plain_loss` defines it. On a CPU, two others compute the same several times as fast: `blockwise_loss` in
float32, and `tabulated_loss` where the processor has bfloat16.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ion_engine.models.loading import has_bfloat16, mixed_precision
from ion_engine.models.trials.decoder import LOGIT_CAP, capped
from ion_engine.runtime.compiled.kernels import kernel

_LANES = 128
_BLOCK_LOGITS = 2**19  # as many as stay in a processor's cache
_FEWEST_ROWS = 64  # with fewer, a matrix product is slow


def plain_loss(states: Tensor, head: Tensor, targets: Tensor) -> Tensor:
    """The mean cross-entropy of the capped logits, in nats."""
    with mixed_precision(states.device):
        return cross_entropy(capped(states @ head.T), targets)


def _look_up_table() -> np.ndarray:
    """A table from the bits of a bfloat16 logit z to two bfloat16 numbers in one uint32.

    The high half is exp(capped(z)), and the low half is the derivative of that.
    """
    logits = capped(torch.arange(2**16).to(torch.int16).view(torch.bfloat16))
    slopes = logits.exp() * (1 - (logits / LOGIT_CAP) ** 2)
    return torch.stack([slopes, logits.exp()], 1).bfloat16().view(torch.uint32).flatten().numpy()


_TABLE = _look_up_table()


@kernel
def _exponentiate(logits: np.ndarray, table: np.ndarray, sums: np.ndarray, entries: np.ndarray) -> None:
    """Replace each logit z by the derivative of exp(capped(z)), and add that power to its row of `sums`.

    A row has one partial sum for each lane, so that the additions are vectorised. `entries` is scratch.
    """
    for at in range(len(logits)):
        totals = sums[at]
        for start in range(0, logits.shape[1], len(entries)):
            part = logits[at, start : start + len(entries)]
            for lane in range(len(part)):
                entries[lane] = table[part[lane]]
            for lane in range(len(part)):
                totals[lane] += np.uint32(entries[lane] & 0xFFFF0000).view(np.float32)
                part[lane] = entries[lane]


class _Loss(torch.autograd.Function):
    """A loss whose forward pass saves its gradients, summed over the rows."""

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, Tensor, None]:
        to_states, to_head = context.saved_tensors
        return to_states * (outer / len(to_states)), to_head * (outer / len(to_states)), None


class _BlockwiseLoss(_Loss):
    """`plain_loss` in float32 on a CPU, on so few rows at a time that their logits stay in the cache.

    `capped(z)` is `2 * LOGIT_CAP * sigmoid(2 * z / LOGIT_CAP)` less a constant, and a sigmoid is quicker.
    """

    @staticmethod
    def forward(context: Any, states: Tensor, head: Tensor, targets: Tensor) -> Tensor:
        to_states, to_head, total = torch.empty_like(states), torch.zeros_like(head), states.new_zeros(())
        step = max(_FEWEST_ROWS, _BLOCK_LOGITS // len(head))
        scratch = states.new_empty(2, step, len(head))
        for rows, wanted, to_rows in zip(
            *(each.split(step) for each in (states, targets, to_states)), strict=True
        ):
            sigmoids, powers = scratch[:, : len(rows)]
            torch.mm(rows * (2 / LOGIT_CAP), head.T, out=sigmoids).sigmoid_()
            sums = torch.mul(sigmoids, 2 * LOGIT_CAP, out=powers).exp_().sum(1, keepdim=True)
            total += (sums.log() - 2 * LOGIT_CAP * sigmoids.gather(1, wanted[:, None])).sum()
            # A logit's gradient is this, times the slope of `capped`, over its row's sum.
            powers.scatter_add_(1, wanted[:, None], -sums)
            powers.mul_(sigmoids.addcmul_(sigmoids, sigmoids, value=-1))  # a quarter of that slope
            torch.mm(powers, head, out=to_rows).mul_(4 / sums)
            to_head.addmm_(powers.T, rows * (4 / sums))
        context.save_for_backward(to_states, to_head)
        return total / len(states)


class _TabulatedLoss(_Loss):
    """`plain_loss` in bfloat16 on a CPU, with one pass over the logits in place of a dozen."""

    @staticmethod
    def forward(context: Any, states: Tensor, head: Tensor, targets: Tensor) -> Tensor:
        short_head = head.bfloat16()
        logits = states.bfloat16() @ short_head.T
        right = capped(logits.gather(1, targets[:, None]))
        lanes = torch.zeros(len(states), _LANES)
        _exponentiate(logits.view(torch.uint16).numpy(), _TABLE, lanes.numpy(), np.empty(_LANES, np.uint32))
        sums, slopes = lanes.sum(1, keepdim=True), 1 - (right / LOGIT_CAP) ** 2
        # A logit's gradient is what `logits` now holds over its row's sum, less `slopes` at the target.
        to_head = ((states / sums).bfloat16().T.contiguous() @ logits).T.float().contiguous()
        context.save_for_backward(
            (logits @ short_head) / sums - slopes * head[targets],
            to_head.index_add_(0, targets, -slopes * states),
        )
        return (sums.log() - right).mean()


blockwise_loss, tabulated_loss = _BlockwiseLoss.apply, _TabulatedLoss.apply


def fastest_loss(device: torch.device) -> Any:
    if device.type != "cpu":
        return plain_loss
    return tabulated_loss if has_bfloat16(device) else blockwise_loss
