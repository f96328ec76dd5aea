"""Estimates of the inverse Hessian of softmax regression, which precondition its solver.

Weights and gradients are (features + 1, classes), with the bias last.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch

# These change how soon the solver arrives, not where. They were tuned on CIFAR-100 features.
CURVATURE = 0.15
MEAN_SHIFT = 0.6
LEADING_AXES = 128
ROWS_OF_A_CLASS = 1500
SHARED_PART = 0.1

Preconditioner = Callable[[torch.Tensor], torch.Tensor]


class Spectrum(NamedTuple):
    """A covariance's eigenvalues, the largest last, and its eigenvectors as columns."""

    values: torch.Tensor
    vectors: torch.Tensor


def spectrum_of(covariance: torch.Tensor) -> Spectrum:
    device = covariance.device
    padded = covariance + 1e-4 * torch.eye(len(covariance), device=device)
    values, vectors = torch.linalg.eigh(padded.to("cpu" if device.type == "mps" else device))
    return Spectrum(values.clamp(min=1e-4).to(device), vectors.to(device))


def guessed(spectrum: Spectrum, shares: torch.Tensor, means: torch.Tensor, penalty: float) -> Preconditioner:
    """Inverts each class's block of the Hessian, as if its uncertain samples lay around its mean."""
    values, vectors = spectrum
    stiffness = CURVATURE * shares * values[:, None] + penalty

    def precondition(gradient: torch.Tensor) -> torch.Tensor:
        weights = vectors @ (vectors.T @ (gradient[:-1] - MEAN_SHIFT * means * gradient[-1]) / stiffness)
        return torch.cat([weights, (gradient[-1] / (CURVATURE * shares) - MEAN_SHIFT * (means * weights).sum(0))[None]])

    return precondition


def measured(
    spectrum: Spectrum, features: torch.Tensor, leading: torch.Tensor, weights: torch.Tensor, penalty: float
) -> Preconditioner:
    """Inverts each class's block as it is at ``weights``. Along all but the leading axes the penalty rules anyway.

    ``leading`` has the ``features`` along the last axes of the spectrum.
    """
    (values, vectors), (rows, axes) = spectrum, leading.shape
    doubt = torch.addmm(weights[-1, :, None], weights[:-1].T, features.T).softmax(0)
    doubt = doubt.addcmul_(doubt, doubt, value=-1).clamp_(min=1e-7)
    curvature, centres = doubt.mean(1), (doubt @ features).T / doubt.sum(1)
    # Priority sampling (Duffield et al. 2007): the most doubtful rows, and a few that stand for the rest.
    luck = torch.rand(rows, generator=torch.Generator().manual_seed(0)).clamp_(min=1e-6)
    blocks = torch.empty(len(doubt), axes, axes)
    for block, own, centre in zip(blocks, doubt, centres.T @ vectors[:, -axes:], strict=True):
        priority, taken = (own / luck).topk(min(ROWS_OF_A_CLASS, rows), sorted=False)
        sample = (
            leading.index_select(0, taken).sub_(centre).mul_(own[taken].clamp_(min=priority.min()).sqrt_()[:, None])
        )
        torch.mm(sample.T, sample, out=block)
    shared = curvature * values[:, None]
    blocks.mul_((1 - SHARED_PART) / rows).diagonal(dim1=1, dim2=2).add_(SHARED_PART * shared[-axes:].T + penalty)
    inverses, stiffness = torch.cholesky_inverse(torch.linalg.cholesky(blocks)).contiguous(), shared + penalty

    def precondition(gradient: torch.Tensor) -> torch.Tensor:
        turned = vectors.T @ (gradient[:-1] - centres * gradient[-1])
        rest, first = turned[:-axes] / stiffness[:-axes], torch.bmm(turned[-axes:].T.contiguous()[:, None], inverses)
        step = vectors @ torch.cat([rest, first[:, 0].T])
        return torch.cat([step, (gradient[-1] / curvature - (centres * step).sum(0))[None]])

    return precondition


def centred(weights: torch.Tensor) -> torch.Tensor:
    """What all classes share changes no probability. The blocks do not know that, and would be slow to remove it."""
    return weights - weights.mean(1, keepdim=True)


def among_centred(precondition: Preconditioner) -> Preconditioner:
    return lambda gradient: centred(precondition(centred(gradient)))
