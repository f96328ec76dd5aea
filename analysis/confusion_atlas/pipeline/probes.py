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
    """``predicted`` is the model's class for each row of ``targets``, where it has one."""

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
        """Both splits' frames for each wanted λ and seed. ``features`` are overwritten."""
        targets, rows = self.targets, self.targets.fitting
        true = torch.from_numpy(targets.labels[:rows]).to(self.device)
        predicted = true if self.predicted is None else self.predicted[:rows].to(self.device)
        if fits_on(self.device, features.nbytes):
            features = features.to(self.device)
        if adam is None:
            finite = standardise(features, rows)
        else:
            finite = all(part.isfinite().all() for _, part in chunks(features, features.device))
        if not finite:
            raise Diverged(layer)

        def fit(solver: Solver, predicted: torch.Tensor, lam: float, seed: int) -> Probe:
            if adam is None:
                return solver.fit(lam, predicted, len(targets.classes))
            return fit_adam(solver.features, solver.true, predicted, lam, len(targets.classes), adam, seed)

        solver = Solver(features[:rows], true, choose_penalty(rows, features.shape[1]))
        order = torch.from_numpy(np.random.default_rng(SHUFFLE_SEED).permutation(rows)).to(self.device)
        shuffled = Solver(solver.features, true[order], solver.penalty)
        frames = []
        for lam, seed in wanted:
            probe = fit(solver, predicted, lam, seed)
            blind = fit(shuffled, predicted[order], lam, seed) if control else None
            for split, part in targets.splits.items():
                hits = None if blind is None else blind.predict(features[part])[0].cpu().numpy() == targets.labels[part]
                report = _report(probe, pooling, None if hits is None else float(hits.mean()))
                key = FrameKey(self.epoch, layer, lam, split, seed)
                frames.append(self.frame(key, *probe.predict(features[part]), report))
        return frames

    def frame(
        self,
        key: FrameKey,
        predicted: torch.Tensor,
        confidence: torch.Tensor | None,
        probe: ProbeReport | None = None,
    ) -> Frame:
        taken_for: np.ndarray = predicted.cpu().numpy()
        true = self.targets.labels[self.targets.splits[key.split]]
        confusions = Confusions.of(len(self.targets.classes), true, taken_for)
        return Frame(key, confusions, taken_for, None if confidence is None else confidence.cpu().numpy(), probe)


def _report(probe: Probe, pooling: str, control: float | None) -> ProbeReport:
    return ProbeReport(len(probe.weights) - 1, pooling, probe.penalty, probe.converged, probe.losses, control)
