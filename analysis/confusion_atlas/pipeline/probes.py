"""From one layer's features to its frames."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from confusion_atlas.pipeline.feature_stores import fits_on
from confusion_atlas.pipeline.targets import Targets
from confusion_atlas.probing.adam import AdamSettings, fit_adam
from confusion_atlas.probing.float32 import full_float32
from confusion_atlas.probing.solver import Probe, Solver, choose_penalty, chunks, standardise
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import Confusions, Frame, FrameKey, ProbeReport

SHUFFLE_SEED = 3


class Diverged(AtlasError):
    def __init__(self, layer: str) -> None:
        super().__init__(f"{layer} gives NaN or infinite values. The training had probably diverged.")


@dataclass(frozen=True)
class Fitter:
    """Fits the probes of one epoch. ``predicted`` is the model's class for each row of ``targets``, if it has one."""

    targets: Targets
    epoch: int
    predicted: torch.Tensor | None
    device: torch.device

    @full_float32()
    def frames(
        self,
        layer: str,
        pooling: str,
        features: torch.Tensor,
        wanted: Iterable[tuple[float, int]],
        adam: AdamSettings | None = None,
        control: bool = False,
    ) -> list[Frame]:
        """Each split's frame for each wanted λ and seed. The (rows, width) ``features`` are overwritten.

        With ``control``, each probe is fitted to shuffled labels as well, and its report has that one's accuracy.
        """
        fitting_count = self.targets.fitting
        true = torch.from_numpy(self.targets.labels[:fitting_count]).to(self.device)
        predicted = true if self.predicted is None else self.predicted[:fitting_count].to(self.device)
        if features.device.type == "cpu" and fits_on(self.device, features.nbytes):
            features = _copied_to(self.device, features)
        if adam is None:
            is_finite = standardise(features, fitting_count)
        else:
            is_finite = all(chunk.isfinite().all() for _, chunk in chunks(features, features.device))
        if not is_finite:
            raise Diverged(layer)

        def fit(solver: Solver, predicted: torch.Tensor, lam: float, seed: int) -> Probe:
            class_count = len(self.targets.classes)
            if adam is None:
                return solver.fit(lam, predicted, class_count)
            return fit_adam(solver.features, solver.true, predicted, lam, class_count, adam, seed)

        solver = Solver(features[:fitting_count], true, choose_penalty(fitting_count, features.shape[1]))
        shuffle = torch.from_numpy(np.random.default_rng(SHUFFLE_SEED).permutation(fitting_count)).to(self.device)
        control_solver = Solver(solver.features, true[shuffle], solver.penalty)
        frames = []
        for lam, seed in wanted:
            probe = fit(solver, predicted, lam, seed)
            control_probe = fit(control_solver, predicted[shuffle], lam, seed) if control else None
            for split, rows in self.targets.splits.items():
                key = FrameKey(self.epoch, layer, lam, split, seed)
                frames.append(self._frame(key, features[rows], pooling, probe, control_probe))
        return frames

    def _frame(
        self, key: FrameKey, features: torch.Tensor, pooling: str, probe: Probe, control_probe: Probe | None
    ) -> Frame:
        true = self.targets.labels[self.targets.splits[key.split]]
        control_accuracy = None
        if control_probe is not None:
            control_predicted, _ = control_probe.predict(features)
            control_accuracy = float(np.mean(control_predicted.cpu().numpy() == true))
        width = len(probe.weights) - 1  # the last row is the bias
        report = ProbeReport(width, pooling, probe.penalty, probe.converged, probe.losses, control_accuracy)
        predicted, confidence = (values.cpu().numpy() for values in probe.predict(features))
        confusions = Confusions.of(len(self.targets.classes), true, predicted)
        return Frame(key, confusions, predicted, confidence, report)


def _copied_to(device: torch.device, features: torch.Tensor) -> torch.Tensor:
    """A copy that is made in chunks, since the features may lie on disk."""
    copy = torch.empty(features.shape, dtype=features.dtype, device=device)
    for rows, chunk in chunks(features, device):
        copy[rows] = chunk
    return copy
