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

TOLERANCE = 1e-4
MOST_PASSES = 300
PENALTY_PER_FEATURE = 0.08
COVARIANCE_ROWS_PER_FEATURE = 12
CHUNK_VALUES = {"cpu": 2**20}
ACCELERATOR_CHUNK_VALUES = 2**27
# These change how soon the solver arrives, not where. They were tuned on CIFAR-100 features.
START_SHRINKAGE = 8.0
START_SCALE = 0.35
FIRST_STEPS = 20
FIRST_STEP_SIZE = 0.02
BETWEEN_CLASSES = 0.5
PASSES_OF_A_MEASUREMENT = 16
# Measuring the curvature takes about three passes, and saves half of them where there are this many rows and weights.
FEWEST_MEASURED_ROWS_OF_A_CLASS = 100
FEWEST_MEASURED_PRODUCTS = 2**29
MOST_MEASURED_VALUES = 2**26
MEASURED_TOLERANCE = 4
"""A guessed curvature understates what is left to gain. With this factor, both ways end at the same loss."""


def choose_penalty(samples: int, features: int) -> float:
    """Grows with the room for overfitting. It depends on sizes alone, so every epoch gets the same."""
    return PENALTY_PER_FEATURE * features / samples


def chunks(
    features: torch.Tensor, device: torch.device, width: int = 0, rows: torch.Tensor | None = None
) -> Iterator[tuple[slice, torch.Tensor]]:
    """All rows, or the given ones, in float32 pieces that suit the device's cache."""
    values = CHUNK_VALUES.get(device.type, ACCELERATOR_CHUNK_VALUES)
    size = max(min(1024, 2**25 // features.shape[1] + 1), values // max(features.shape[1], width))
    for start in range(0, len(features if rows is None else rows), size):
        part = slice(start, start + size)
        piece = features[part if rows is None else rows[part]]
        # CUDA has read the source when such a copy returns. MPS reads it later, when a temporary may be gone.
        yield part, piece.to(device, torch.float32, non_blocking=device.type == "cuda")


def standardise(features: torch.Tensor, fitting_rows: int) -> bool:
    """Scale all rows in place by the statistics of the first ``fitting_rows``. False if any is not finite."""
    fitting, device = features[:fitting_rows], features.device
    rough = fitting[:1024].mean(0)
    total, squares = torch.zeros(2, features.shape[1], device=device)
    for _, chunk in chunks(fitting, device):
        centred = chunk - rough
        total += centred.sum(0)
        squares += centred.square_().sum(0)
    mean = rough + total / fitting_rows
    spread = (squares / fitting_rows - (total / fitting_rows) ** 2).clamp(min=0).sqrt()
    # A dead channel varies by rounding alone, which must not be blown up into a feature.
    factor = torch.where(spread > 1e-5 * mean.abs(), 1 / spread, 0)
    check = mean.sum() + spread.sum()
    for _, chunk in chunks(features, device):
        check += chunk.sub_(mean).mul_(factor).sum()
    return bool(check.isfinite())


@dataclass(frozen=True)
class Probe:
    """``weights`` is (features + 1, len(classes)), with the bias last. Other classes are never predicted."""

    weights: torch.Tensor
    classes: torch.Tensor
    penalty: float
    converged: bool
    losses: tuple[float, ...]

    def predict(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each row's class, and the probability given to it."""
        best = [
            torch.addmm(self.weights[-1], chunk, self.weights[:-1]).softmax(1).max(1)
            for _, chunk in chunks(features, self.weights.device, len(self.classes))
        ]
        return self.classes[torch.cat([part.indices for part in best])], torch.cat([part.values for part in best])


class Solver:
    """Fits probes on one layer's standardised, shuffled (samples, features), sharing work among the λ."""

    def __init__(self, features: torch.Tensor, true: torch.Tensor, penalty: float) -> None:
        self.features, self.true, self.penalty, self.device = features, true, penalty, true.device

    @cached_property
    def _true_sums(self) -> torch.Tensor:
        return _class_sums(self.features, self.true, int(self.true.max()) + 1)

    @cached_property
    def _true_means(self) -> torch.Tensor:
        return (self._true_sums[:-1] / self._true_sums[-1].clamp(min=1e-12)).T.contiguous()

    @cached_property
    def _covariance(self) -> torch.Tensor:
        """Within classes, estimated from the first rows."""
        width = self.features.shape[1]
        sample = self.features[: max(4096, COVARIANCE_ROWS_PER_FEATURE * width)]
        covariance = torch.zeros(width, width, device=self.device)
        for rows, chunk in chunks(sample, self.device):
            centred = chunk - self._true_means[self.true[: len(sample)][rows]]
            covariance.addmm_(centred.T, centred)
        return covariance / len(sample)

    @cached_property
    def _within_class(self) -> curvature.Spectrum:
        return curvature.spectrum_of(self._covariance)

    @cached_property
    def _among_rivals(self) -> curvature.Spectrum:
        """The samples that a class is in doubt about come from other classes too."""
        between = (self._true_means.T * self._true_sums[-1]) @ self._true_means
        return curvature.spectrum_of(self._covariance + BETWEEN_CLASSES * between)

    @cached_property
    def _measured(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The rows that the curvature is measured on, and the same along the leading axes."""
        features = self.features[: MOST_MEASURED_VALUES // max(self.features.shape[1], len(self._true_means))]
        return features, features @ self._among_rivals.vectors[:, -curvature.LEADING_AXES :]

    def _gains_from_measuring(self, classes: int) -> bool:
        """An accelerator's passes are too quick for that."""
        rows, width = self.features.shape
        return (
            self.device.type == "cpu"
            and rows * width * classes >= FEWEST_MEASURED_PRODUCTS
            and min(rows, MOST_MEASURED_VALUES // max(width, classes)) >= FEWEST_MEASURED_ROWS_OF_A_CLASS * classes
        )

    def _target(self, lam: float, predicted: torch.Tensor | None, classes: int, rows: slice | None) -> torch.Tensor:
        """The labels enter the loss only through this, their product with the features. ``None`` is all rows."""
        part = rows or slice(None)
        target = torch.zeros(self.features.shape[1] + 1, classes, device=self.device)
        if lam > 0:
            true = _class_sums(self.features[rows], self.true[rows], classes) if rows else self._true_sums
            target[:, : true.shape[1]] = lam * true
        if lam < 1:
            assert predicted is not None
            target += (1 - lam) * _class_sums(self.features[part], predicted[part], classes)
        return target

    def fit(self, lam: float, predicted: torch.Tensor | None, classes: int, tolerance: float = TOLERANCE) -> Probe:
        target = self._target(lam, predicted, classes, None)
        # The optimal bias of a class with no example is minus infinity, so it is left out.
        present = target[-1].nonzero().flatten()
        target = target[:, present].contiguous()
        shares, means = target[-1], target[:-1] / target[-1]
        values, vectors = self._within_class
        # Linear discriminant analysis, shrunk by the penalty, is a close first guess.
        guess = (
            vectors @ (vectors.T @ means / (values[:, None] + START_SHRINKAGE * self.penalty / shares)) * START_SCALE
        )
        start = torch.cat([guess, (shares.log() - (means * guess).sum(0) / 2)[None]])
        loss = partial(self._loss, self.features, target)
        if self._gains_from_measuring(classes):
            rough = curvature.among_centred(curvature.guessed(self._among_rivals, shares, means, self.penalty))
            start = self._first_steps(
                curvature.centred(start), rough, lambda rows: self._target(lam, predicted, classes, rows)[:, present]
            )
            found = self._minimise_measuring(loss, start, tolerance * MEASURED_TOLERANCE)
        else:
            precondition = curvature.guessed(self._within_class, shares, means, self.penalty)
            found = minimise(loss, precondition, start, tolerance, MOST_PASSES)
        return Probe(found.point, present, self.penalty, found.converged, found.losses)

    def _first_steps(
        self, start: torch.Tensor, precondition: curvature.Preconditioner, target_of: Callable[[slice], torch.Tensor]
    ) -> torch.Tensor:
        """One pass of small steps, each on a part of the rows, gets as far as five whole ones. If not, it is undone."""
        size, weights = math.ceil(len(self.features) / FIRST_STEPS), start
        trial, *parts = (slice(at, at + size) for at in range(0, len(self.features), size))
        for rows in parts:
            gradient = self._loss(self.features[rows], target_of(rows), weights)[1]
            weights = weights - FIRST_STEP_SIZE * precondition(gradient)
        before, after = (self._loss(self.features[trial], target_of(trial), own)[0] for own in (start, weights))
        return weights if after < before else start

    def _minimise_measuring(self, loss: Objective, start: torch.Tensor, tolerance: float) -> Minimum:
        """Where one measurement of the curvature does not last to the end, another is taken, for twice as long."""
        found, passes = Minimum(start, False, ()), PASSES_OF_A_MEASUREMENT
        while not found.converged and (left := MOST_PASSES - len(found.losses)) > 0:
            blocks = curvature.measured(self._among_rivals, *self._measured, found.point, self.penalty)
            further = minimise(loss, curvature.among_centred(blocks), found.point, tolerance, min(passes, left))
            found, passes = replace(further, losses=found.losses + further.losses), 2 * passes
        return found

    def _loss(
        self, features: torch.Tensor, target: torch.Tensor, weights: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """With its gradient. Scores are (classes, rows), which makes the two products a fifth faster on a CPU."""
        slopes, bias = weights[:-1].T.contiguous(), weights[-1, :, None]
        partition, sums, counts = torch.zeros((), device=self.device), torch.zeros_like(slopes), torch.zeros_like(bias)
        for _, chunk in chunks(features, self.device, weights.shape[1]):
            scores = torch.addmm(bias, slopes, chunk.T)
            top = scores.amax(0)
            # The floor keeps the product below clear of denormal numbers, which are a hundred times slower.
            total = scores.sub_(top).clamp_(min=-40).exp_().sum(0)
            partition += (top + total.log()).sum()
            sums.addmm_(scores.mul_(total.reciprocal()), chunk)
            counts += scores.sum(1, keepdim=True)
        gradient = torch.cat([sums.T, counts.T]) / len(features) - target
        gradient[:-1] += self.penalty * weights[:-1]
        loss = partition / len(features) - (weights * target).sum() + self.penalty / 2 * weights[:-1].square().sum()
        return loss, gradient


def _class_sums(features: torch.Tensor, labels: torch.Tensor, classes: int) -> torch.Tensor:
    """(features + 1, classes): each class's share of the mean of the features, and of the samples."""
    sums = torch.zeros(classes, features.shape[1], device=labels.device)
    for rows, chunk in chunks(features, labels.device):
        sums.index_add_(0, labels[rows], chunk)
    return torch.cat([sums.T, torch.bincount(labels, minlength=classes)[None]]) / len(labels)
