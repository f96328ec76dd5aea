"""An estimate of the inverse Hessian of softmax regression, which preconditions its solver.

Weights and gradients are (features + 1, classes), with the bias last. The estimate keeps only each class's own block
of the Hessian: the features' second moments, with each sample weighted by p·(1−p), where p is its probability of that
class. Taking the weighted mean out of the features parts the bias from the other weights.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch

# These change how soon the solver arrives, not where. They were tuned on CIFAR-100 features.
GUESSED_CURVATURE = 0.15
"""The mean of p·(1−p), as a multiple of the class's share of the samples."""
GUESSED_CENTRE = 0.6
"""The weighted mean of the features, as a multiple of the class's own mean."""

MIN_EIGENVALUE = 1e-4
"""Keeps a covariance invertible where features are constant or repeat each other."""

Preconditioner = Callable[[torch.Tensor], torch.Tensor]


class Spectrum(NamedTuple):
    """A covariance's eigenvalues, the largest last, and its eigenvectors as columns."""

    values: torch.Tensor
    vectors: torch.Tensor


def spectrum_of(covariance: torch.Tensor) -> Spectrum:
    device = covariance.device
    regularised = covariance + MIN_EIGENVALUE * torch.eye(len(covariance), device=device)
    if device.type == "mps":  # which has no eigendecomposition
        regularised = regularised.to("cpu")
    values, vectors = torch.linalg.eigh(regularised)
    return Spectrum(values.clamp(min=MIN_EIGENVALUE).to(device), vectors.to(device))


def guessed(spectrum: Spectrum, priors: torch.Tensor, means: torch.Tensor, penalty: float) -> Preconditioner:
    """A preconditioner that needs no pass over the data, as if each class's uncertain samples lay around its mean.

    ``priors`` is (classes,), and ``means`` is (features, classes).
    """
    values, vectors = spectrum
    bias_curvature = GUESSED_CURVATURE * priors
    axis_curvature = bias_curvature * values[:, None] + penalty

    def precondition(gradient: torch.Tensor) -> torch.Tensor:
        centred_gradient = gradient[:-1] - GUESSED_CENTRE * means * gradient[-1]
        step = vectors @ (vectors.T @ centred_gradient / axis_curvature)
        bias_step = gradient[-1] / bias_curvature - GUESSED_CENTRE * (means * step).sum(0)
        return torch.cat([step, bias_step[None]])

    return precondition
