"""The output layer and its loss, which take most of a small model's time.

`plain_loss` defines it. On a CPU, `tabulated_loss` computes the same several times as fast.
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


class _TabulatedLoss(torch.autograd.Function):
    """`plain_loss` with its logits rounded to bfloat16, and one pass over them in place of a dozen.

    The forward pass computes the gradients too, summed over the rows.
    """

    @staticmethod
    def forward(context: Any, states: Tensor, head: Tensor, targets: Tensor) -> Tensor:
        fastest = torch.bfloat16 if has_bfloat16(states.device) else torch.float32  # for matrix products
        fast_head = head.to(fastest)
        logits = (states.to(fastest) @ fast_head.T).bfloat16()
        right = capped(logits.gather(1, targets[:, None]))
        lanes = torch.zeros(len(states), _LANES)
        _exponentiate(logits.view(torch.uint16).numpy(), _TABLE, lanes.numpy(), np.empty(_LANES, np.uint32))
        sums, slopes = lanes.sum(1, keepdim=True), 1 - (right / LOGIT_CAP) ** 2
        # A logit's gradient is what `logits` now holds over its row's sum, less `slopes` at the target.
        logits = logits.to(fastest)
        to_head = ((states / sums).to(fastest).T.contiguous() @ logits).T.float().contiguous()
        context.save_for_backward(
            (logits @ fast_head) / sums - slopes * head[targets],
            to_head.index_add_(0, targets, -slopes * states),
        )
        return (sums.log() - right).mean()

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, Tensor, None]:
        to_states, to_head = context.saved_tensors
        return to_states * (outer / len(to_states)), to_head * (outer / len(to_states)), None


tabulated_loss = _TabulatedLoss.apply
