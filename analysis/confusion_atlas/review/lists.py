"""The lists that a person goes through, each in a fixed order."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from confusion_atlas.audit import leaks
from confusion_atlas.audit.progress import spot_check_samples
from confusion_atlas.audit.results import Audit
from confusion_atlas.runs.decisions import decisions_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples

ListName = Literal["labels", "spot_check", "leaks", "overlaps", "conflicts", "outliers", "disputes"]
NONE = -1


@dataclass(frozen=True, eq=False)
class ReviewList:
    """A row for each entry. ``other`` is the sample's duplicate, and ``suggested`` a class; either may be ``NONE``.

    For a pair with two labels, the suggestion is the one that is likelier to be right. ``score`` is a label's rank,
    a pair's similarity or an outlier's remoteness.
    """

    samples: np.ndarray
    suggested: np.ndarray
    other: np.ndarray
    score: np.ndarray

    def __len__(self) -> int:
        return len(self.samples)

    def take(self, rows: np.ndarray | slice) -> "ReviewList":
        """The list of those entries."""
        return ReviewList(self.samples[rows], self.suggested[rows], self.other[rows], self.score[rows])


def review_lists(run: RunFolder, audit: Audit) -> dict[ListName, ReviewList]:
    """Every list. That of the labels is the whole ranking, so that a person can go on past the end of the queue.

    A disagreement stays in its list once it is settled, so that no entry changes its place.
    """
    disputed = np.array(list(decisions_of(run).ever_disputed), int)
    suggested = np.where(audit.judged[disputed], audit.suggested[disputed], NONE)
    return {**_audit_lists(run, audit), "disputes": _of_samples(disputed, suggested, np.full(len(disputed), np.nan))}


@lru_cache(maxsize=4)
def _audit_lists(run: RunFolder, audit: Audit) -> dict[ListName, ReviewList]:
    pairs = _of_pairs(run, audit)
    drawn = spot_check_samples(audit)
    return {
        "labels": _of_samples(audit.ranking, audit.suggested[audit.ranking], np.arange(1.0, len(audit.ranking) + 1)),
        "spot_check": _of_samples(drawn, audit.suggested[drawn], np.full(len(drawn), np.nan)),
        "leaks": pairs.take(leaks.leaking(run, audit)),
        "overlaps": pairs.take(leaks.overlapping(run, audit)),
        "conflicts": pairs.take(leaks.conflicting(run, audit)),
        "outliers": _of_samples(audit.outliers, np.full(len(audit.outliers), NONE), audit.remoteness),
    }


def _of_samples(samples: np.ndarray, suggested: np.ndarray, score: np.ndarray) -> ReviewList:
    return ReviewList(samples, suggested, np.full(len(samples), NONE), score)


def _of_pairs(run: RunFolder, audit: Audit) -> ReviewList:
    """Every duplicate pair, the same way round in every list: a leak's training copy first, else the more suspect."""
    index = index_samples(run)
    left, right = audit.pairs.T
    left_is_more_suspect = audit.p_wrong[left] > audit.p_wrong[right]
    left_first = np.where(leaks.leaking(run, audit), index.training[left], left_is_more_suspect)
    first, second = np.where(left_first[:, None], audit.pairs, audit.pairs[:, ::-1]).T
    likelier_label = index.labels[np.where(left_is_more_suspect, right, left)]
    return ReviewList(
        samples=first,
        suggested=np.where(leaks.conflicting(run, audit), likelier_label, NONE),
        other=second,
        score=audit.similarity,
    )
