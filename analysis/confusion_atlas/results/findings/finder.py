"""How a kind of finding is declared."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from confusion_atlas.graphs.findings import Finding
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.frames import OUTPUT, FrameKey

Cost = Literal["quick", "search", "resampling"]
"""Quick findings are computed by whoever asks. The others wait for a worker.

Resampling is what findings about communities need, and a run with few classes goes without those.
"""


@dataclass(frozen=True)
class Survey:
    """What a finder looks at. ``level`` is its significance level."""

    run: ViewedRun
    level: float

    @cached_property
    def main(self) -> FrameKey:
        """The frame closest to the model's own last predictions."""
        return self.run.outcome()

    @cached_property
    def probed(self) -> list[FrameKey]:
        """The last epoch's probed layers, by depth."""
        keys = (self.run.find()._replace(layer=layer) for layer in self.run.layers if layer != OUTPUT)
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


FINDERS: list[Finder] = []


def finder(
    most: int = 3,
    cost: Cost = "quick",
    version: int = 1,
    reads: Callable[[ViewedRun], object] = lambda run: None,
    **titles: str,
) -> Callable[[Find], Find]:
    def declare(find: Find) -> Find:
        FINDERS.append(Finder(find, titles, most, cost, version, reads))
        return find

    return declare
