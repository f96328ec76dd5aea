"""Muon (Jordan et al. 2024) for convolutions, which torch's own Muon does not take, and Adam for the rest."""

from collections.abc import Iterable

import torch

MOMENTUM = 0.8
ADAM_SHARE_OF_RATE = 0.15


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """A few Newton–Schulz steps bring every singular value near 1."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


class Muon(torch.optim.Adam):
    """Filters keep a mean norm of 1, so each convolution must be followed by a normalisation."""

    def __init__(self, weights: Iterable[torch.Tensor], rate: float) -> None:
        super().__init__(weights, rate)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        rate = group["lr"]
        for weight in group["params"]:
            if weight.ndim == 4:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                self.state[weight].setdefault("step", torch.zeros(()))  # Adam expects it when it loads a state
                velocity.mul_(MOMENTUM).add_(weight.grad)
                update = _orthogonalised(weight.grad.add(velocity, alpha=MOMENTUM).flatten(1))
                weight.mul_(len(weight) ** 0.5 / weight.norm()).sub_(update.view(weight.shape), alpha=rate)
                weight.grad = None
        group["lr"] = rate * ADAM_SHARE_OF_RATE
        super().step()
        group["lr"] = rate
