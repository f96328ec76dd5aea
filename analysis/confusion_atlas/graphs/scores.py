"""Every metric of a frame, declared once. Stored views, the ``metrics`` table and the page all read these."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from confusion_atlas.graphs.metrics import (
    agreement,
    assortativity,
    calibration_error,
    class_scores,
    group_codes,
    modularity,
)
from confusion_atlas.values.frames import Confusions, Frame
from confusion_atlas.values.names import Groupings

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class Scored:
    """What a metric is computed from. ``groups`` are the codes of its grouping, if it has one."""

    frame: Frame
    community: np.ndarray
    groups: np.ndarray

    @property
    def cells(self) -> Confusions:
        return self.frame.confusions


@dataclass(frozen=True)
class Metric:
    """``score`` gives ``None`` where the metric is undefined. ``resampled`` names its further columns.

    One that is ``by_grouping`` stands for a metric of each of the run's groupings, named in ``grouping``.
    """

    name: str
    title: str
    score: Callable[[Scored], float | None]
    by_grouping: bool = False
    resampled: tuple[str, ...] = ()
    dtype: str = "float"
    from_zero: bool = True
    grouping: str | None = None

    @property
    def columns(self) -> dict[str, str]:
        """Those of the ``metrics`` table, with their types."""
        return {self.name: self.dtype, **{f"{self.name}_{end}": "float" for end in self.resampled}}


def _mean(values: np.ndarray) -> float | None:
    return float(np.nanmean(values)) if np.isfinite(values).any() else None


def _accuracy(of: Scored) -> float | None:
    return float(of.cells.correct.sum() / of.cells.count.sum()) if of.cells.counted and len(of.cells.count) else None


def _calibration_error(of: Scored) -> float | None:
    frame = of.frame
    if frame.confidence is None or frame.true is None:
        return None
    return calibration_error(frame.confidence, np.asarray(frame.predicted == frame.true))


METRICS = (
    Metric("accuracy", "Accuracy", _accuracy),
    Metric("balanced_accuracy", "Balanced accuracy", lambda of: _mean(class_scores(of.cells)[1])),
    Metric(
        "modularity", "Modularity", lambda of: modularity(of.cells.adjacency, of.community), resampled=("chance", "p")
    ),
    Metric("communities", "Communities", lambda of: len(set(of.community[of.community >= 0])) or None, dtype="Int64"),
    Metric("sparsity", "Sparsity", lambda of: 1 - len(of.cells.count) / of.cells.classes**2, from_zero=False),
    Metric(
        "assortativity",
        "Assortativity",
        lambda of: assortativity(of.cells.adjacency, of.groups),
        by_grouping=True,
        resampled=("chance",),
    ),
    Metric("ami", "Agreement", lambda of: agreement(of.community, of.groups), by_grouping=True),
    Metric("macro_f1", "Macro-F1", lambda of: _mean(class_scores(of.cells)[2])),
    Metric("calibration_error", "Calibration error", _calibration_error),
)


def metrics_of(groupings: Groupings) -> dict[str, Metric]:
    """A run's metrics by name."""
    found: list[Metric] = []
    for metric in METRICS:
        if metric.by_grouping:
            found += [
                replace(metric, name=f"{metric.name}_{name}", title=f"{metric.title}: {name}", grouping=name)
                for name in groupings
            ]
        else:
            found.append(metric)
    return {metric.name: metric for metric in found}


def frame_metrics(frame: Frame, community: np.ndarray, groupings: Groupings, skipped: Collection[str] = ()) -> Metrics:
    """Every score that needs no resampling."""
    return {
        name: metric.score(Scored(frame, community, group_codes(groupings.get(metric.grouping or "", ()))))
        for name, metric in metrics_of(groupings).items()
        if name not in skipped
    }
