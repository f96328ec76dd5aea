"""Two frames, of one run or of two, matched by class name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from confusion_atlas.graphs.comparison import Changes, changes, renumbered
from confusion_atlas.graphs.metrics import agreement
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import FrameKey

Side = Sequence[tuple[ViewedRun, FrameKey]]
"""A frame, followed by the same frame of further training seeds."""


@dataclass(frozen=True)
class Comparison:
    """``classes`` are those that every run has. ``ours`` and ``theirs`` index them in each side's first run."""

    classes: list[str]
    ours: np.ndarray
    theirs: np.ndarray
    changes: Changes
    agreement: float | None

    def table(self) -> pd.DataFrame:
        names, found = np.array(self.classes, dtype=object), self.changes
        rates = {"before": found.before, "after": found.after, "change": found.after - found.before}
        return pd.DataFrame({"true": names[found.true], "predicted": names[found.predicted], **rates, "q": found.q})


def compare(ours: Side, theirs: Side) -> Comparison:
    """The changes lead from ``theirs`` to ``ours``."""
    (run, key), (other, other_key) = ours[0], theirs[0]
    everywhere = set.intersection(*(set(each.classes) for each, _ in [*ours, *theirs]))
    shared = [name for name in run.classes if name in everywhere]
    if len(shared) < 2:
        raise AtlasError(
            f"The runs share {len(shared)} class names, too few to compare. "
            f"One has {listing(run.classes, 3)}; the other has {listing(other.classes, 3)}."
        )
    index = pd.Index(shared)
    before, after = (
        [renumbered(each.confusions(at), index.get_indexer(each.classes), len(shared)) for each, at in side]
        for side in (theirs, ours)
    )
    here, there = (pd.Index(each.classes).get_indexer(shared) for each in (run, other))
    overlap = agreement(run.views[key].community[here], other.views[other_key].community[there])
    return Comparison(shared, here, there, changes(before, after, len(shared)), overlap)


def counterpart(run: ViewedRun, key: FrameKey) -> FrameKey:
    """The frame of ``run`` that is most like ``key``."""
    run.find()
    return max(
        run.records,
        key=lambda own: (
            own.layer == key.layer,
            own.split == key.split,
            own.lam == key.lam,
            -abs(own.epoch - key.epoch),
            run.refinement(own),
        ),
    )
