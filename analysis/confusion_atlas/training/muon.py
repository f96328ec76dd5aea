"""Muon (Jordan et al. 2024) for convolutions, which torch's own Muon does not take, and Adam for the rest."""

from collections.abc import Iterable

import torch

# These three belong to the recipe: the figures in docs/reproduction.md come from trainings with them.
MOMENTUM = 0.8
ADAM_SHARE_OF_RATE = 0.15
NEWTON_SCHULZ_STEPS = 3

NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
"""Muon's own: a step takes each singular value s to a·s + b·s³ + c·s⁵."""


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """The matrix with its singular values brought near 1."""
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=a)
    return matrix


class Muon(torch.optim.Adam):
    """The optimiser. It keeps the filters' mean norm at 1, so each convolution must be followed by a normalisation."""

    def __init__(self, weights: Iterable[torch.Tensor], rate: float) -> None:
        super().__init__(weights, rate)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        rate = group["lr"]
        for weight in group["params"]:
            if weight.ndim == 4:
                self._update_filters(weight, rate)
                weight.grad = None  # so that Adam passes it over
        group["lr"] = rate * ADAM_SHARE_OF_RATE
        super().step()
        group["lr"] = rate

    def _update_filters(self, weight: torch.Tensor, rate: float) -> None:
        """Rescale the filters, and take a step along their orthogonalised Nesterov gradient."""
        assert weight.grad is not None
        state = self.state[weight]
        state.setdefault("step", torch.zeros(()))  # Adam expects it when it loads a state
        velocity = state.setdefault("velocity", torch.zeros_like(weight))
        velocity.mul_(MOMENTUM).add_(weight.grad)
        update = _orthogonalised(weight.grad.add(velocity, alpha=MOMENTUM).flatten(1))
        weight.mul_(len(weight) ** 0.5 / weight.norm())
        weight.sub_(update.view(weight.shape), alpha=rate)
