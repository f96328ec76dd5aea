"""Preconditioned L-BFGS whose line search is written without branches, so a GPU never waits for the host."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import torch

HISTORY = 12
SUFFICIENT_DECREASE = 1e-4
ACCELERATOR_CHECK_EVERY = 8

Objective = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


@dataclass(frozen=True)
class Minimum:
    point: torch.Tensor
    converged: bool
    losses: tuple[float, ...]


def _dot(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    return first.flatten() @ second.flatten()


def minimise(
    objective: Objective,
    precondition: Callable[[torch.Tensor], torch.Tensor],
    point: torch.Tensor,
    tolerance: float,
    most_passes: int,
) -> Minimum:
    """Stop when a further step is predicted to lower the loss by less than ``tolerance``, twice in a row.

    ``objective`` gives the loss and its gradient; ``precondition`` applies an estimate of the inverse Hessian.
    """
    loss, gradient = objective(point)
    scaled = precondition(gradient)
    history: deque[tuple[torch.Tensor, ...]] = deque(maxlen=HISTORY)
    step, scale, last_gain = (
        torch.ones_like(loss),
        torch.full_like(loss, 0.5),
        torch.full_like(loss, torch.inf),
    )
    losses, converged = [loss], False
    check_every = 1 if point.device.type == "cpu" else ACCELERATOR_CHECK_EVERY
    for done in range(1, most_passes):
        direction = -_inverse_hessian(gradient, scaled, scale, history)
        gain = -_dot(gradient, direction) / 2
        if done % check_every == 0 and (converged := bool(torch.maximum(gain, last_gain) < tolerance)):
            break
        last_gain = gain
        new_loss, new_gradient = objective(point + step * direction)
        new_scaled = precondition(new_gradient)
        # A step that overshot still tells the curvature along it.
        moved, change, scaled_change = step * direction, new_gradient - gradient, new_scaled - scaled
        curvature = _dot(moved, change)
        usable = curvature > 1e-20
        history.append((moved, change, scaled_change, torch.where(usable, 1 / curvature, 0)))
        scale = torch.where(usable, curvature / _dot(change, scaled_change), scale)

        accepted = new_loss <= loss - SUFFICIENT_DECREASE * step * gain
        point = torch.where(accepted, point + moved, point)
        loss = torch.where(accepted, new_loss, loss)
        gradient, scaled = (
            torch.where(accepted, new_gradient, gradient),
            torch.where(accepted, new_scaled, scaled),
        )
        step = torch.where(accepted, (2 * step).clamp(max=1), step / 2)
        losses.append(loss)
    return Minimum(point, converged, tuple(round(value, 5) for value in torch.stack(losses).tolist()))


def _inverse_hessian(
    gradient: torch.Tensor,
    scaled: torch.Tensor,
    scale: torch.Tensor,
    history: deque[tuple[torch.Tensor, ...]],
) -> torch.Tensor:
    """The two-loop recursion. The preconditioner is linear, so its stored images spare applying it again."""
    gradient, scaled, weights = gradient.clone(), scaled.clone(), []
    for moved, change, scaled_change, inverse_curvature in reversed(history):
        weights.append(inverse_curvature * _dot(moved, gradient))
        gradient.addcmul_(change, weights[-1], value=-1)
        scaled.addcmul_(scaled_change, weights[-1], value=-1)
    result = scale * scaled
    for (moved, change, _, inverse_curvature), weight in zip(history, reversed(weights), strict=True):
        result.addcmul_(moved, weight - inverse_curvature * _dot(change, result))
    return result
