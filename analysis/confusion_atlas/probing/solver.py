"""Softmax regression with an L2 penalty, solved to a tolerance.

The objective is mean cross-entropy + ½·penalty·‖W‖² on standardised features, with the target
λ·onehot(true) + (1−λ)·onehot(predicted). Rows are visited in chunks, so the features may lie on disk.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import torch

from confusion_atlas.probing import curvature
from confusion_atlas.probing.lbfgs import minimise
from confusion_atlas.probing.paging import release
from confusion_atlas.probing.products import inner_products

TOLERANCE = 1e-4
"""In the loss. At this, the tests find the accuracy within 0.3 points of scikit-learn's solution."""
MAX_PASSES = 300
"""About ten times what a probe on CIFAR-100 takes. One that needs more is reported as not converged."""
PENALTY_PER_FEATURE = 0.08
"""For 500 features of CIFAR-100's 40,000 fitting samples, this gives a penalty of 10⁻³."""
MIN_RELATIVE_DEVIATION = 1e-5
"""A dead channel varies by float32's rounding alone, which must not be blown up into a feature."""

CPU_CHUNK_VALUES = 2**20
"""4 MiB of float32, which stay in the processor's cache between the two products of a pass."""
ACCELERATOR_CHUNK_VALUES = 2**27
"""512 MiB, since there each further chunk costs kernel launches."""
MIN_CHUNK_ROWS = 1024
MAX_WIDE_CHUNK_VALUES = 2**25
"""Each chunk reads all the weights, so a wide layer's still gets ``MIN_CHUNK_ROWS``, within 128 MiB."""

# These change how soon the solver arrives, not where. They were tuned on CIFAR-100 features.
MIN_COVARIANCE_ROWS = 4096
COVARIANCE_ROWS_PER_FEATURE = 12
START_SHRINKAGE = 8.0
START_SCALE = 0.35


def choose_penalty(samples: int, features: int) -> float:
    """A penalty that grows with the room for overfitting. It depends on sizes alone, so every epoch gets the same."""
    return PENALTY_PER_FEATURE * features / samples


def chunks(
    features: torch.Tensor, device: torch.device, classes: int = 0, rows: torch.Tensor | None = None
) -> Iterator[tuple[slice, torch.Tensor]]:
    """All rows, or the given ones, as float32 chunks on the device. Each comes with its place among those rows.

    A chunk suits the device's cache, and so do its scores for that many ``classes``.
    """
    width = features.shape[1]
    values = CPU_CHUNK_VALUES if device.type == "cpu" else ACCELERATOR_CHUNK_VALUES
    fewest_rows = min(MIN_CHUNK_ROWS, MAX_WIDE_CHUNK_VALUES // width + 1)
    size = max(fewest_rows, values // max(width, classes))
    for start in range(0, len(features if rows is None else rows), size):
        part = slice(start, start + size)
        chunk = features[part if rows is None else rows[part]]
        # CUDA has read the source when such a copy returns. MPS reads it later, when a temporary may be gone.
        yield part, chunk.to(device, torch.float32, non_blocking=device.type == "cuda")
        release(features)


def standardise(features: torch.Tensor, fitting_rows: int) -> bool:
    """Scale all rows in place by the statistics of the first ``fitting_rows``. False if any value is not finite."""
    device = features.device
    fitting = features[:fitting_rows]
    rough_mean = fitting[:MIN_CHUNK_ROWS].mean(0)  # sums of squares around it lose nothing to cancellation
    sums, sums_of_squares = torch.zeros(2, features.shape[1], device=device)
    for _, chunk in chunks(fitting, device):
        centred = chunk - rough_mean
        sums += centred.sum(0)
        sums_of_squares += centred.square_().sum(0)
    mean_offset = sums / fitting_rows
    mean = rough_mean + mean_offset
    deviation = (sums_of_squares / fitting_rows - mean_offset**2).clamp(min=0).sqrt()
    factor = inverse_deviation(mean, deviation)

    sum_of_everything = mean.sum() + deviation.sum()
    for _, chunk in chunks(features, device):
        chunk.sub_(mean).mul_(factor)
        sum_of_everything += chunk.sum()
    return bool(sum_of_everything.isfinite())


def inverse_deviation(mean: torch.Tensor, deviation: torch.Tensor) -> torch.Tensor:
    """The factor that standardises each feature: 1 / ``deviation``, or 0 for one that is constant."""
    return torch.where(deviation > MIN_RELATIVE_DEVIATION * mean.abs(), 1 / deviation, 0)


@dataclass(frozen=True)
class Probe:
    """A fitted probe, which predicts none but its ``classes``.

    ``weights`` is (features + 1, len(classes)), with the bias last. ``losses`` has the loss after each pass.
    """

    weights: torch.Tensor
    classes: torch.Tensor
    penalty: float
    converged: bool
    losses: tuple[float, ...]

    def predict(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each row's class, and the probability given to it."""
        columns = []
        confidences = []
        for _, chunk in chunks(features, self.weights.device, len(self.classes)):
            probabilities = torch.addmm(self.weights[-1], chunk, self.weights[:-1]).softmax(1)
            confidence, column = probabilities.max(1)
            columns.append(column)
            confidences.append(confidence)
        return self.classes[torch.cat(columns)], torch.cat(confidences)


class Solver:
    """Fits probes on one layer's standardised, shuffled (samples, features), sharing work among the λ.

    The labels enter the loss only through their *moments*, shaped (features + 1, classes): the mean over the samples
    of each feature, and last of a constant 1, times the sample's target for each class.
    """

    def __init__(self, features: torch.Tensor, true: torch.Tensor, penalty: float) -> None:
        self.features = features
        self.true = true
        self.penalty = penalty
        self.device = true.device

    def fit(self, lam: float, predicted: torch.Tensor | None, classes: int, tolerance: float = TOLERANCE) -> Probe:
        """The probe for that λ. ``predicted`` has the model's class for each row, and is not needed at λ = 1."""
        moments = self._target_moments(lam, predicted, classes)
        # The optimal bias of a class with no example is minus infinity, so it is left out.
        present = moments[-1].nonzero().flatten()
        moments = moments[:, present].contiguous()
        priors = moments[-1]
        means = moments[:-1] / priors
        start = self._discriminant_weights(priors, means)
        objective = partial(self._loss_and_gradient, moments)
        precondition = curvature.guessed(self._within_class_spectrum, priors, means, self.penalty)
        minimum = minimise(objective, precondition, start, tolerance, MAX_PASSES)
        return Probe(minimum.point, present, self.penalty, minimum.converged, minimum.losses)

    def _target_moments(self, lam: float, predicted: torch.Tensor | None, classes: int) -> torch.Tensor:
        """The moments of the target that mixes the true and the predicted labels."""
        moments = torch.zeros(self.features.shape[1] + 1, classes, device=self.device)
        if lam > 0:
            moments[:, : self._true_moments.shape[1]] = lam * self._true_moments
        if lam < 1:
            assert predicted is not None
            moments += (1 - lam) * _label_moments(self.features, predicted, classes)
        return moments

    def _loss_and_gradient(self, moments: torch.Tensor, weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The objective and its gradient.

        The mean cross-entropy is the mean log-sum-exp of the logits, less the weights' product with the target's
        moments. Its gradient is the moments of the probabilities, less the target's.
        """
        slopes = weights[:-1].T.contiguous()
        bias = weights[-1, :, None]
        log_sum_exp = torch.zeros((), device=self.device)
        feature_sums = torch.zeros_like(slopes)
        probability_sums = torch.zeros_like(bias)
        for _, chunk in chunks(self.features, self.device, weights.shape[1]):
            # Shaped (classes, rows), which makes the two products a fifth faster on a CPU. All else is done in place.
            logits = inner_products(slopes, chunk).add_(bias)
            largest = logits.amax(0)
            # The floor keeps the product below clear of denormal numbers, which are a hundred times slower.
            exponentials = logits.sub_(largest).clamp_(min=-40).exp_()
            totals = exponentials.sum(0)
            probabilities = exponentials.mul_(totals.reciprocal())
            log_sum_exp += (largest + totals.log()).sum()
            feature_sums += inner_products(probabilities, chunk.T)
            probability_sums += probabilities.sum(1, keepdim=True)
        cross_entropy = log_sum_exp / len(self.features) - (weights * moments).sum()
        loss = cross_entropy + self.penalty / 2 * weights[:-1].square().sum()
        gradient = torch.cat([feature_sums.T, probability_sums.T]) / len(self.features) - moments
        gradient[:-1] += self.penalty * weights[:-1]
        return loss, gradient

    def _discriminant_weights(self, priors: torch.Tensor, means: torch.Tensor) -> torch.Tensor:
        """The weights of linear discriminant analysis, shrunk by the penalty, which are a close first guess."""
        variances, axes = self._within_class_spectrum
        shrunk_variances = variances[:, None] + START_SHRINKAGE * self.penalty / priors
        slopes = axes @ (axes.T @ means / shrunk_variances) * START_SCALE
        bias = priors.log() - (means * slopes).sum(0) / 2
        return torch.cat([slopes, bias[None]])

    @cached_property
    def _true_moments(self) -> torch.Tensor:
        return _label_moments(self.features, self.true, int(self.true.max()) + 1)

    @cached_property
    def _class_means(self) -> torch.Tensor:
        """(classes, features), and 0 for a class without a sample."""
        priors = self._true_moments[-1]
        return (self._true_moments[:-1] / priors.clamp(min=1e-12)).T.contiguous()

    @cached_property
    def _within_class_covariance(self) -> torch.Tensor:
        """(features, features), estimated from the first rows."""
        width = self.features.shape[1]
        sample = self.features[: max(MIN_COVARIANCE_ROWS, COVARIANCE_ROWS_PER_FEATURE * width)]
        labels = self.true[: len(sample)]
        scatter = torch.zeros(width, width, device=self.device)
        for rows, chunk in chunks(sample, self.device):
            centred = chunk - self._class_means[labels[rows]]
            scatter.addmm_(centred.T, centred)
        return scatter / len(sample)

    @cached_property
    def _within_class_spectrum(self) -> curvature.Spectrum:
        return curvature.spectrum_of(self._within_class_covariance)


def _label_moments(features: torch.Tensor, labels: torch.Tensor, classes: int) -> torch.Tensor:
    """(features + 1, classes): each class's sum of the features, and its count, over the number of all samples."""
    sums = torch.zeros(classes, features.shape[1], device=labels.device)
    for rows, chunk in chunks(features, labels.device):
        sums.index_add_(0, labels[rows], chunk)
    counts = torch.bincount(labels, minlength=classes)
    return torch.cat([sums.T, counts[None]]) / len(labels)
