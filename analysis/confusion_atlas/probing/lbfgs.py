"""Preconditioned L-BFGS whose line search is written without branches, so a GPU never waits for the host."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch

HISTORY = 12
"""The number of steps that are remembered. Nocedal and Wright (Numerical Optimization) advise 3 to 20."""
SUFFICIENT_DECREASE = 1e-4
"""The usual constant of Armijo's condition, as in the same book."""
ACCELERATOR_CHECK_EVERY = 8
"""Testing for convergence makes the host wait for an accelerator, so there it is done only every so many passes."""

Objective = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]
"""Gives the loss at a point, and its gradient."""


@dataclass(frozen=True)
class Minimum:
    """``losses`` has the loss after each pass, which is one call of the objective."""

    point: torch.Tensor
    converged: bool
    losses: tuple[float, ...]


class _Secant(NamedTuple):
    """A step s, the gradient's change y over it, y preconditioned, and 1 / sᵀy, which is 0 for a useless pair."""

    move: torch.Tensor
    gradient_change: torch.Tensor
    preconditioned_change: torch.Tensor
    inverse_curvature: torch.Tensor


def minimise(
    objective: Objective,
    precondition: Callable[[torch.Tensor], torch.Tensor],
    point: torch.Tensor,
    tolerance: float,
    max_passes: int,
) -> Minimum:
    """The point at which a further step is predicted to lower the loss by less than ``tolerance``, twice in a row.

    The search starts at ``point``. ``precondition`` applies an estimate of the inverse Hessian.
    """
    loss, gradient = objective(point)
    preconditioned = precondition(gradient)
    history: deque[_Secant] = deque(maxlen=HISTORY)
    step_size = torch.ones_like(loss)
    scale = torch.full_like(loss, 0.5)  # of the preconditioner: cautious, until the first step has measured it
    previous_gain = torch.full_like(loss, torch.inf)
    losses = [loss]
    converged = False
    check_every = 1 if point.device.type == "cpu" else ACCELERATOR_CHECK_EVERY
    for passes in range(1, max_passes):
        direction = -_apply_inverse_hessian(gradient, preconditioned, scale, history)
        predicted_gain = -_dot(gradient, direction) / 2
        if passes % check_every == 0 and torch.maximum(predicted_gain, previous_gain) < tolerance:
            converged = True
            break
        previous_gain = predicted_gain

        move = step_size * direction
        new_point = point + move
        new_loss, new_gradient = objective(new_point)
        new_preconditioned = precondition(new_gradient)

        # A step that overshot still tells the curvature along it.
        gradient_change = new_gradient - gradient
        preconditioned_change = new_preconditioned - preconditioned
        curvature = _dot(move, gradient_change)
        usable = curvature > 1e-20
        history.append(_Secant(move, gradient_change, preconditioned_change, torch.where(usable, 1 / curvature, 0)))
        scale = torch.where(usable, curvature / _dot(gradient_change, preconditioned_change), scale)

        accepted = new_loss <= loss - SUFFICIENT_DECREASE * step_size * predicted_gain
        point = torch.where(accepted, new_point, point)
        loss = torch.where(accepted, new_loss, loss)
        gradient = torch.where(accepted, new_gradient, gradient)
        preconditioned = torch.where(accepted, new_preconditioned, preconditioned)
        step_size = torch.where(accepted, (2 * step_size).clamp(max=1), step_size / 2)
        losses.append(loss)
    return Minimum(point, converged, tuple(round(value, 5) for value in torch.stack(losses).tolist()))


def _apply_inverse_hessian(
    gradient: torch.Tensor, preconditioned: torch.Tensor, scale: torch.Tensor, history: deque[_Secant]
) -> torch.Tensor:
    """The estimated inverse Hessian times the gradient, by the two-loop recursion.

    The preconditioner is linear, so its stored results spare applying it again.
    """
    gradient = gradient.clone()
    preconditioned = preconditioned.clone()
    alphas = []
    for secant in reversed(history):
        alpha = secant.inverse_curvature * _dot(secant.move, gradient)
        gradient.addcmul_(secant.gradient_change, alpha, value=-1)
        preconditioned.addcmul_(secant.preconditioned_change, alpha, value=-1)
        alphas.append(alpha)
    result = scale * preconditioned
    for secant, alpha in zip(history, reversed(alphas), strict=True):
        beta = secant.inverse_curvature * _dot(secant.gradient_change, result)
        result.addcmul_(secant.move, alpha - beta)
    return result


def _dot(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    return first.flatten() @ second.flatten()
