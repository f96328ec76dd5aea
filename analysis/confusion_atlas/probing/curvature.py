"""Estimates of the inverse Hessian of softmax regression, which precondition its solver.

Weights and gradients are (features + 1, classes), with the bias last. Both estimates keep only each class's own block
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
LEADING_AXES = 128
"""The blocks are measured along so many principal axes."""
SAMPLED_ROWS_PER_CLASS = 1500
SHRINKAGE = 0.1
"""Of each measured block, towards the covariance that all classes share."""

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


def measured(
    spectrum: Spectrum, features: torch.Tensor, leading: torch.Tensor, weights: torch.Tensor, penalty: float
) -> Preconditioner:
    """A preconditioner from each class's block as it is at ``weights``.

    ``leading`` is (rows, axes): the ``features`` along the spectrum's largest axes. Only there are the blocks measured,
    since along the others the penalty dominates.
    """
    values, vectors = spectrum
    rows, axes = leading.shape
    probabilities = torch.addmm(weights[-1, :, None], weights[:-1].T, features.T).softmax(0)
    uncertainty = probabilities.addcmul_(probabilities, probabilities, value=-1).clamp_(min=1e-7)  # p − p², in place
    bias_curvature = uncertainty.mean(1)
    centres = (uncertainty @ features).T / uncertainty.sum(1)
    shared_curvature = bias_curvature * values[:, None]
    minor_curvature = shared_curvature[:-axes] + penalty

    blocks = _weighted_scatters(leading, uncertainty, centres.T @ vectors[:, -axes:])
    blocks.mul_((1 - SHRINKAGE) / rows)
    blocks.diagonal(dim1=1, dim2=2).add_(SHRINKAGE * shared_curvature[-axes:].T + penalty)
    inverse_blocks = torch.cholesky_inverse(torch.linalg.cholesky(blocks)).contiguous()

    def precondition(gradient: torch.Tensor) -> torch.Tensor:
        along_axes = vectors.T @ (gradient[:-1] - centres * gradient[-1])
        minor_step = along_axes[:-axes] / minor_curvature
        leading_step = torch.bmm(along_axes[-axes:].T.contiguous()[:, None], inverse_blocks)[:, 0].T
        step = vectors @ torch.cat([minor_step, leading_step])
        bias_step = gradient[-1] / bias_curvature - (centres * step).sum(0)
        return torch.cat([step, bias_step[None]])

    return precondition


def _weighted_scatters(points: torch.Tensor, weights: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    """(classes, axes, axes): for each class, an estimate of Σ weight · (point − centre)(point − centre)ᵀ.

    ``points`` is (rows, axes), ``weights`` (classes, rows) and ``centres`` (classes, axes). Priority sampling
    (Duffield et al. 2007) takes the heaviest rows, and a few that stand for the rest.
    """
    rows, axes = points.shape
    uniform = torch.rand(rows, generator=torch.Generator().manual_seed(0)).clamp_(min=1e-6)
    scatters = torch.empty(len(weights), axes, axes)
    for scatter, class_weights, centre in zip(scatters, weights, centres, strict=True):
        priorities, sampled = (class_weights / uniform).topk(min(SAMPLED_ROWS_PER_CLASS, rows), sorted=False)
        sample_weights = class_weights[sampled].clamp_(min=priorities.min())
        sample = points.index_select(0, sampled).sub_(centre)
        sample.mul_(sample_weights.sqrt_()[:, None])
        torch.mm(sample.T, sample, out=scatter)
    return scatters


def centred(weights: torch.Tensor) -> torch.Tensor:
    """The weights less their mean over the classes, which changes no probability.

    The blocks do not know that, and would be slow to remove that mean.
    """
    return weights - weights.mean(1, keepdim=True)


def among_centred(precondition: Preconditioner) -> Preconditioner:
    """The preconditioner, confined to weights whose mean over the classes is zero."""
    return lambda gradient: centred(precondition(centred(gradient)))
