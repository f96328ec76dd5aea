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
    """A number that describes a frame. ``score`` computes it, and gives ``None`` where it is undefined.

    One that is ``by_grouping`` stands for a metric of each of the run's groupings, named in ``grouping``.
    ``resampled`` has the suffixes of its further columns, such as ``chance`` for ``modularity_chance``.
    ``from_zero`` says whether a figure's scale starts at zero.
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
        """Its columns in the ``metrics`` table, with their types."""
        resampled = {f"{self.name}_{suffix}": "float" for suffix in self.resampled}
        return {self.name: self.dtype, **resampled}


def _mean_of_defined(values: np.ndarray) -> float | None:
    return float(np.nanmean(values)) if np.isfinite(values).any() else None


def _accuracy(scored: Scored) -> float | None:
    cells = scored.cells
    if not cells.counted or not len(cells.count):
        return None
    return float(cells.correct.sum() / cells.count.sum())


def _balanced_accuracy(scored: Scored) -> float | None:
    _, recall, _ = class_scores(scored.cells)
    return _mean_of_defined(recall)


def _modularity(scored: Scored) -> float | None:
    return modularity(scored.cells.adjacency, scored.community)


def _community_count(scored: Scored) -> int | None:
    return len(set(scored.community[scored.community >= 0])) or None


def _sparsity(scored: Scored) -> float:
    """The share of the matrix's cells that are zero."""
    return 1 - len(scored.cells.count) / scored.cells.classes**2


def _assortativity(scored: Scored) -> float | None:
    return assortativity(scored.cells.adjacency, scored.groups)


def _agreement(scored: Scored) -> float | None:
    return agreement(scored.community, scored.groups)


def _macro_f1(scored: Scored) -> float | None:
    _, _, f1 = class_scores(scored.cells)
    return _mean_of_defined(f1)


def _calibration_error(scored: Scored) -> float | None:
    frame = scored.frame
    if frame.confidence is None or frame.true is None:
        return None
    return calibration_error(frame.confidence, np.asarray(frame.predicted == frame.true))


METRICS = (
    Metric("accuracy", "Accuracy", _accuracy),
    Metric("balanced_accuracy", "Balanced accuracy", _balanced_accuracy),
    Metric("modularity", "Modularity", _modularity, resampled=("chance", "p")),
    Metric("communities", "Communities", _community_count, dtype="Int64"),
    Metric("sparsity", "Sparsity", _sparsity, from_zero=False),
    Metric("assortativity", "Assortativity", _assortativity, by_grouping=True, resampled=("chance",)),
    Metric("ami", "Agreement", _agreement, by_grouping=True),
    Metric("macro_f1", "Macro-F1", _macro_f1),
    Metric("calibration_error", "Calibration error", _calibration_error),
)


def metrics_of(groupings: Groupings) -> dict[str, Metric]:
    """The metrics of a run with those groupings, by name."""
    metrics = {}
    for metric in METRICS:
        if not metric.by_grouping:
            metrics[metric.name] = metric
            continue
        for grouping in groupings:
            name = f"{metric.name}_{grouping}"
            metrics[name] = replace(metric, name=name, title=f"{metric.title}: {grouping}", grouping=grouping)
    return metrics


def frame_metrics(frame: Frame, community: np.ndarray, groupings: Groupings, skipped: Collection[str] = ()) -> Metrics:
    """The value of every metric but those ``skipped``, without the columns that need resampling."""
    values = {}
    for name, metric in metrics_of(groupings).items():
        if name not in skipped:
            groups = [] if metric.grouping is None else groupings[metric.grouping]
            values[name] = metric.score(Scored(frame, community, group_codes(groups)))
    return values
