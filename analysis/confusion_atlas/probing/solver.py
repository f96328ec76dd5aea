"""Softmax regression with an L2 penalty, solved to a tolerance.

The objective is mean cross-entropy + ½·penalty·‖W‖² on standardised features, with the target
λ·onehot(true) + (1−λ)·onehot(predicted). Rows are visited in chunks, so the features may lie on disk.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch

from confusion_atlas.probing.lbfgs import minimise

TOLERANCE = 1e-4
MOST_PASSES = 300
PENALTY_PER_FEATURE = 0.08
COVARIANCE_ROWS_PER_FEATURE = 12
CHUNK_VALUES = {"cpu": 2**20}
ACCELERATOR_CHUNK_VALUES = 2**27
# These four change how soon the solver arrives, not where. They were tuned on CIFAR-100 features.
CURVATURE = 0.15
MEAN_SHIFT = 0.6
START_SHRINKAGE = 8.0
START_SCALE = 0.35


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

    def _class_sums(self, labels: torch.Tensor, classes: int) -> torch.Tensor:
        """(features + 1, classes): each class's share of the mean of the features, and of the samples."""
        sums = torch.zeros(classes, self.features.shape[1], device=self.device)
        for rows, chunk in chunks(self.features, self.device):
            sums.index_add_(0, labels[rows], chunk)
        return torch.cat([sums.T, torch.bincount(labels, minlength=classes)[None]]) / len(labels)

    @cached_property
    def _true_sums(self) -> torch.Tensor:
        return self._class_sums(self.true, int(self.true.max()) + 1)

    @cached_property
    def _within_class(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Eigenvalues and eigenvectors of the covariance within classes, estimated from the first rows."""
        width = self.features.shape[1]
        sample = self.features[: max(4096, COVARIANCE_ROWS_PER_FEATURE * width)]
        means = (self._true_sums[:-1] / self._true_sums[-1].clamp(min=1e-12)).T.contiguous()
        covariance = torch.zeros(width, width, device=self.device)
        for rows, chunk in chunks(sample, self.device):
            centred = chunk - means[self.true[: len(sample)][rows]]
            covariance.addmm_(centred.T, centred)
        where = "cpu" if self.device.type == "mps" else self.device
        values, vectors = torch.linalg.eigh(
            (covariance / len(sample) + 1e-4 * torch.eye(width, device=self.device)).to(where)
        )
        return values.clamp(min=1e-4).to(self.device), vectors.to(self.device)

    def fit(self, lam: float, predicted: torch.Tensor | None, classes: int, tolerance: float = TOLERANCE) -> Probe:
        target = torch.zeros(self.features.shape[1] + 1, classes, device=self.device)
        target[:, : self._true_sums.shape[1]] = lam * self._true_sums
        if lam < 1:
            assert predicted is not None
            target += (1 - lam) * self._class_sums(predicted, classes)
        # The optimal bias of a class with no example is minus infinity, so it is left out.
        present = target[-1].nonzero().flatten()
        target = target[:, present].contiguous()
        shares, means = target[-1], target[:-1] / target[-1]
        values, vectors = self._within_class
        stiffness = CURVATURE * shares * values[:, None] + self.penalty

        def precondition(gradient: torch.Tensor) -> torch.Tensor:
            """Inverts each class's block of the Hessian, as if its uncertain samples lay around its mean."""
            weights = vectors @ (vectors.T @ (gradient[:-1] - MEAN_SHIFT * means * gradient[-1]) / stiffness)
            return torch.cat(
                [weights, (gradient[-1] / (CURVATURE * shares) - MEAN_SHIFT * (means * weights).sum(0))[None]]
            )

        # Linear discriminant analysis, shrunk by the penalty, is a close first guess.
        guess = (
            vectors @ (vectors.T @ means / (values[:, None] + START_SHRINKAGE * self.penalty / shares)) * START_SCALE
        )
        start = torch.cat([guess, (shares.log() - (means * guess).sum(0) / 2)[None]])
        found = minimise(lambda weights: self._loss(weights, target), precondition, start, tolerance, MOST_PASSES)
        return Probe(found.point, present, self.penalty, found.converged, found.losses)

    def _loss(self, weights: torch.Tensor, target: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The labels enter only through ``target``, their product with the features."""
        partition, gradient = torch.zeros((), device=self.device), torch.zeros_like(weights)
        for _, chunk in chunks(self.features, self.device, weights.shape[1]):
            scores = torch.addmm(weights[-1], chunk, weights[:-1])
            top = scores.amax(1, keepdim=True)
            # The floor keeps the product below clear of denormal numbers, which are a hundred times slower.
            total = scores.sub_(top).clamp_(min=-40).exp_().sum(1, keepdim=True)
            partition += (top + total.log()).sum()
            gradient[:-1].addmm_(chunk.T, scores.div_(total))
            gradient[-1] += scores.sum(0)
        gradient = gradient / len(self.features) - target
        gradient[:-1] += self.penalty * weights[:-1]
        loss = (
            partition / len(self.features) - (weights * target).sum() + self.penalty / 2 * weights[:-1].square().sum()
        )
        return loss, gradient
