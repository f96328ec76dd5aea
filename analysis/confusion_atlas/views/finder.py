"""How a kind of finding is declared."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from confusion_atlas.values.frames import OUTPUT, FrameKey
from confusion_atlas.views.stakes import default_metric, sample_weights
from confusion_atlas.views.viewed_run import ViewedRun

Cost = Literal["quick", "search", "resampling"]
"""Quick findings are computed by whoever asks. The others wait for a worker.

Resampling is what findings about communities need, and a run with few classes goes without those.
"""


@dataclass(frozen=True)
class Finding:
    """``score`` is the share of the last model's accuracy that is at stake, and ranks findings of all kinds.

    It is 0 for a remark, such as one on a hidden layer or on the communities.
    The page opens its frame and selects its classes. ``view`` sets further fields of the page's state.
    """

    kind: str
    key: FrameKey
    score: float
    text: str
    true: int | None = None
    predicted: int | None = None
    view: dict[str, str] = field(default_factory=dict)
    cause: str | None = None


def as_remarks(findings: Iterable[Finding]) -> list[Finding]:
    """The findings with nothing at stake, in the order of the scores that they had."""
    return [replace(finding, score=0) for finding in sorted(findings, key=lambda finding: -finding.score)]


@dataclass(frozen=True)
class Survey:
    """What a finder looks at. ``level`` is its significance level."""

    run: ViewedRun
    level: float

    @cached_property
    def main(self) -> FrameKey:
        """The frame closest to the model's own last predictions."""
        return self.run.find()

    @cached_property
    def weights(self) -> np.ndarray:
        """For each class, the share of the accuracy that one of its samples in the main frame decides."""
        cells = self.run.confusions(self.main)
        return sample_weights(cells, default_metric(cells))

    @cached_property
    def probed(self) -> list[FrameKey]:
        """The last epoch's probed layers, by depth."""
        keys = (self.run.deepest_probe()._replace(layer=layer) for layer in self.run.layers if layer != OUTPUT)
        return [key for key in keys if key in self.run.records]


Find = Callable[[Survey], Iterable[Finding]]


@dataclass(frozen=True)
class Finder:
    """``titles`` names each kind that ``find`` yields. ``most`` of each are listed. Raise ``version`` with a change.

    Where the run lacks what it needs, ``find`` raises an ``AtlasError``, which the page shows beside the findings.
    ``reads`` fingerprints what it reads beyond the frames and samples, for the cache.
    """

    find: Find
    titles: dict[str, str]
    most: int
    cost: Cost
    version: int
    reads: Callable[[ViewedRun], object]


def finder(
    most: int = 3,
    cost: Cost = "quick",
    version: int = 1,
    reads: Callable[[ViewedRun], object] = lambda run: None,
    **titles: str,
) -> Callable[[Find], Finder]:
    """A decorator that turns a function into a ``Finder``. Each further keyword gives the title of a kind."""
    return lambda find: Finder(find, titles, most, cost, version, reads)
