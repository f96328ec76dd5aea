"""What is probably still wrong, given what people have decided so far."""

from dataclasses import dataclass

import numpy as np

from confusion_atlas.audit.methods.review_estimate import sharpened
from confusion_atlas.audit.results import Audit
from confusion_atlas.runs.decisions import KEPT, RELABELLED, UNDECIDED
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples


@dataclass(frozen=True)
class Estimate:
    """``wrong`` labels are expected among the undecided samples. ``waiting`` of those are listed, with ``precision``.

    ``covered`` labels were audited, of the dataset's ``samples``.
    """

    wrong: float
    listed: int
    waiting: int
    precision: float | None
    covered: int
    samples: int


def estimate(run: RunFolder, audit: Audit, outcome: np.ndarray) -> Estimate:
    """``outcome`` is each sample's. A dropped or disputed sample says nothing about its label."""
    judged = np.flatnonzero((outcome == KEPT) | (outcome == RELABELLED))
    p_wrong = sharpened(audit.p_wrong, judged, outcome[judged] == RELABELLED)
    p_wrong = np.where(outcome == UNDECIDED, p_wrong, np.nan)
    listed = audit.listed
    waiting = p_wrong[listed][outcome[listed] == UNDECIDED]
    index = index_samples(run)
    unseen = 0 if run.train_counts is None else max(int(run.train_counts.sum() - index.training.sum()), 0)
    return Estimate(
        wrong=float(np.nansum(p_wrong)),
        listed=len(listed),
        waiting=len(waiting),
        precision=float(waiting.mean()) if len(waiting) else None,
        covered=int(audit.judged.sum()),
        samples=len(index) + unseen,
    )
