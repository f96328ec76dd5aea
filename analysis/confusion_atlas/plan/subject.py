"""The model that a plan is for, measured by one metric."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from confusion_atlas.causes.methods.fit import Fit
from confusion_atlas.causes.readings import fit_of
from confusion_atlas.plan.results import METRIC_NAMES
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.frames import Confusions, Frame, FrameKey
from confusion_atlas.views.stakes import Metric, sample_weights

MOST_NAMED = 3
"""So many classes or pairs are named in a step, to keep it to a few lines."""
MISTAKES = {"tab": "samples", "outcome": "wrong"}
"""The view of the misclassified samples."""


@dataclass(frozen=True, eq=False)
class Subject:
    """The frame that is meant in ``run``: the model's last output on the held-out split, where it has one."""

    run: RunFolder
    metric: Metric

    @cached_property
    def key(self) -> FrameKey:
        return self.run.find()

    @cached_property
    def frame(self) -> Frame:
        return self.run.frame(self.key)

    @property
    def cells(self) -> Confusions:
        return self.frame.confusions

    @property
    def fit(self) -> Fit | None:
        return fit_of(self.run, self.key)

    @cached_property
    def weights(self) -> np.ndarray:
        """For each class, the share of the metric that one of its held-out samples decides."""
        return sample_weights(self.cells, self.metric)

    @cached_property
    def error(self) -> float:
        """One less the metric."""
        return float(self.weights @ (self.cells.support - self.cells.correct))

    @property
    def measure(self) -> str:
        """The metric's name, as the title of a picture."""
        return METRIC_NAMES[self.metric].capitalize()

    def accuracy(self, cells: Confusions) -> float:
        """The metric in another frame of the held-out split."""
        return float(sample_weights(cells, self.metric) @ cells.correct)


def named(names: list[str]) -> str:
    """The first few names, and how many more there are."""
    if len(names) > MOST_NAMED:
        return f"{', '.join(names[:MOST_NAMED])} and {len(names) - MOST_NAMED:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
