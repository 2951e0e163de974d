"""Muon, for a decoder's blocks. torch's own takes one matrix at a time, which is slow when they are small."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ion_engine.models.loading import has_bfloat16


class Muon(torch.optim.Optimizer):
    """Momentum, with each matrix's step made orthogonal. The matrices of a group have one shape.

    A group's `parts` is how many matrices each of its parameters holds: 3 for queries, keys and values.
    """

    def __init__(self, groups: Iterable[dict], lr: float) -> None:
        super().__init__(groups, {"lr": lr, "momentum": 0.95, "parts": 1})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            weights, momentum = group["params"], group["momentum"]
            gradients = torch.stack([weight.grad for weight in weights])
            average = self.state[weights[0]].setdefault("average", torch.zeros_like(gradients))
            nesterov = gradients.lerp_(average.lerp_(gradients, 1 - momentum), momentum)
            matrices = nesterov.unflatten(1, (group["parts"], -1)).flatten(0, 1)
            rows, columns = matrices.shape[1:]
            steps = _orthogonal(matrices.mT).mT if rows > columns else _orthogonal(matrices)
            for weight, step in zip(weights, steps.reshape(nesterov.shape), strict=True):
                weight.sub_(step, alpha=group["lr"] * max(1, rows / columns) ** 0.5)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring the singular values of wide matrices near 1."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    matrices = (matrices.bfloat16() if has_bfloat16(matrices.device) else matrices).contiguous()
    for _ in range(5):
        square = matrices @ matrices.mT
        polynomial = torch.baddbmm(square, square, square, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices
