"""Softmax regression with an L2 penalty, solved to a tolerance.

The objective is mean cross-entropy + ½·penalty·‖W‖² on standardised features, with the target
λ·onehot(true) + (1−λ)·onehot(predicted). Rows are visited in chunks, so the features may lie on disk.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch

from confusion_atlas.probing import curvature
from confusion_atlas.probing.lbfgs import Minimum, Objective, minimise
from confusion_atlas.probing.paging import release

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
WARM_UP_BATCHES = 20
WARM_UP_STEP_SIZE = 0.02
BETWEEN_CLASS_WEIGHT = 0.5
PASSES_PER_MEASUREMENT = 16

# Measuring the curvature takes about three passes, and saves half of them where there are this many rows and weights.
MIN_MEASURED_ROWS_PER_CLASS = 100
MIN_MEASURED_PRODUCTS = 2**29
MAX_MEASURED_VALUES = 2**26
"""The measurement holds its rows' features and probabilities at once, each in at most 256 MiB."""
MEASURED_TOLERANCE_FACTOR = 4
"""A guessed curvature understates what is left to gain. With this factor, both ways end at the same loss."""

ALL_ROWS = slice(None)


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
        objective = partial(self._loss_and_gradient, self.features, moments)

        def moments_of(rows: slice) -> torch.Tensor:
            return self._target_moments(lam, predicted, classes, rows)[:, present]

        if self._gains_from_measuring(classes):
            guessed = curvature.guessed(self._mixed_spectrum, priors, means, self.penalty)
            start = self._warm_up(curvature.centred(start), curvature.among_centred(guessed), moments_of)
            minimum = self._minimise_with_measured_curvature(objective, start, tolerance * MEASURED_TOLERANCE_FACTOR)
        else:
            guessed = curvature.guessed(self._within_class_spectrum, priors, means, self.penalty)
            minimum = minimise(objective, guessed, start, tolerance, MAX_PASSES)
        return Probe(minimum.point, present, self.penalty, minimum.converged, minimum.losses)

    def _target_moments(
        self, lam: float, predicted: torch.Tensor | None, classes: int, rows: slice = ALL_ROWS
    ) -> torch.Tensor:
        """The moments of the target that mixes the true and the predicted labels, over those rows."""
        moments = torch.zeros(self.features.shape[1] + 1, classes, device=self.device)
        if lam > 0:
            if rows == ALL_ROWS:
                true_moments = self._true_moments
            else:
                true_moments = _label_moments(self.features[rows], self.true[rows], classes)
            moments[:, : true_moments.shape[1]] = lam * true_moments
        if lam < 1:
            assert predicted is not None
            moments += (1 - lam) * _label_moments(self.features[rows], predicted[rows], classes)
        return moments

    def _loss_and_gradient(
        self, features: torch.Tensor, moments: torch.Tensor, weights: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The objective on these rows, and its gradient.

        The mean cross-entropy is the mean log-sum-exp of the logits, less the weights' product with the target's
        moments. Its gradient is the moments of the probabilities, less the target's.
        """
        slopes = weights[:-1].T.contiguous()
        bias = weights[-1, :, None]
        log_sum_exp = torch.zeros((), device=self.device)
        feature_sums = torch.zeros_like(slopes)
        probability_sums = torch.zeros_like(bias)
        for _, chunk in chunks(features, self.device, weights.shape[1]):
            # Shaped (classes, rows), which makes the two products a fifth faster on a CPU. All else is done in place.
            logits = torch.addmm(bias, slopes, chunk.T)
            largest = logits.amax(0)
            # The floor keeps the product below clear of denormal numbers, which are a hundred times slower.
            exponentials = logits.sub_(largest).clamp_(min=-40).exp_()
            totals = exponentials.sum(0)
            probabilities = exponentials.mul_(totals.reciprocal())
            log_sum_exp += (largest + totals.log()).sum()
            feature_sums.addmm_(probabilities, chunk)
            probability_sums += probabilities.sum(1, keepdim=True)
        cross_entropy = log_sum_exp / len(features) - (weights * moments).sum()
        loss = cross_entropy + self.penalty / 2 * weights[:-1].square().sum()
        gradient = torch.cat([feature_sums.T, probability_sums.T]) / len(features) - moments
        gradient[:-1] += self.penalty * weights[:-1]
        return loss, gradient

    def _discriminant_weights(self, priors: torch.Tensor, means: torch.Tensor) -> torch.Tensor:
        """The weights of linear discriminant analysis, shrunk by the penalty, which are a close first guess."""
        variances, axes = self._within_class_spectrum
        shrunk_variances = variances[:, None] + START_SHRINKAGE * self.penalty / priors
        slopes = axes @ (axes.T @ means / shrunk_variances) * START_SCALE
        bias = priors.log() - (means * slopes).sum(0) / 2
        return torch.cat([slopes, bias[None]])

    def _gains_from_measuring(self, classes: int) -> bool:
        """Whether measuring the curvature saves time. An accelerator's passes are too quick for that."""
        rows, width = self.features.shape
        measured_rows = min(rows, MAX_MEASURED_VALUES // max(width, classes))
        return (
            self.device.type == "cpu"
            and rows * width * classes >= MIN_MEASURED_PRODUCTS
            and measured_rows >= MIN_MEASURED_ROWS_PER_CLASS * classes
        )

    def _warm_up(
        self, start: torch.Tensor, precondition: curvature.Preconditioner, moments_of: Callable[[slice], torch.Tensor]
    ) -> torch.Tensor:
        """The weights after one pass of small steps on batches, which gets as far as five steps on all the rows.

        The first batch is kept out. If the loss has not fallen there, the result is ``start``.
        """
        size = math.ceil(len(self.features) / WARM_UP_BATCHES)
        held_out, *batches = [slice(first, first + size) for first in range(0, len(self.features), size)]
        weights = start
        for batch in batches:
            _, gradient = self._loss_and_gradient(self.features[batch], moments_of(batch), weights)
            weights = weights - WARM_UP_STEP_SIZE * precondition(gradient)
        held_out_moments = moments_of(held_out)
        loss_before, _ = self._loss_and_gradient(self.features[held_out], held_out_moments, start)
        loss_after, _ = self._loss_and_gradient(self.features[held_out], held_out_moments, weights)
        return weights if loss_after < loss_before else start

    def _minimise_with_measured_curvature(self, objective: Objective, start: torch.Tensor, tolerance: float) -> Minimum:
        """The minimum. Where one measurement does not last to the end, another is taken, for twice as many passes."""
        minimum = Minimum(start, converged=False, losses=())
        passes = PASSES_PER_MEASUREMENT
        while not minimum.converged and len(minimum.losses) < MAX_PASSES:
            measured = curvature.measured(self._mixed_spectrum, *self._measured_rows, minimum.point, self.penalty)
            passes = min(passes, MAX_PASSES - len(minimum.losses))
            further = minimise(objective, curvature.among_centred(measured), minimum.point, tolerance, passes)
            minimum = replace(further, losses=minimum.losses + further.losses)
            passes *= 2
        return minimum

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

    @cached_property
    def _mixed_spectrum(self) -> curvature.Spectrum:
        """With a part of the covariance between classes, since a class's uncertain samples come from others too."""
        priors = self._true_moments[-1]
        between_classes = (self._class_means.T * priors) @ self._class_means
        return curvature.spectrum_of(self._within_class_covariance + BETWEEN_CLASS_WEIGHT * between_classes)

    @cached_property
    def _measured_rows(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The rows that the curvature is measured on, and the same along the leading axes."""
        classes, width = self._class_means.shape
        features = self.features[: MAX_MEASURED_VALUES // max(width, classes)]
        return features, features @ self._mixed_spectrum.vectors[:, -curvature.LEADING_AXES :]


def _label_moments(features: torch.Tensor, labels: torch.Tensor, classes: int) -> torch.Tensor:
    """(features + 1, classes): each class's sum of the features, and its count, over the number of all samples."""
    sums = torch.zeros(classes, features.shape[1], device=labels.device)
    for rows, chunk in chunks(features, labels.device):
        sums.index_add_(0, labels[rows], chunk)
    counts = torch.bincount(labels, minlength=classes)
    return torch.cat([sums.T, counts[None]]) / len(labels)
