"""The lists that a person goes through, each in a fixed order."""

from dataclasses import dataclass

import numpy as np

from confusion_atlas.results.leaks import conflicting, crossing
from confusion_atlas.results.roster import roster_of
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.values.audits import Audit, ListName


@dataclass(frozen=True, eq=False)
class ReviewList:
    """A row for each entry. ``suggested`` is another class or -1, and ``other`` a duplicate or -1."""

    samples: np.ndarray
    suggested: np.ndarray
    other: np.ndarray
    score: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "ReviewList":
        return ReviewList(self.samples[rows], self.suggested[rows], self.other[rows], self.score[rows])


def review_lists(run: RunFolder, audit: Audit) -> dict[ListName, ReviewList]:
    """Of a leak, the entry is the training copy, so that dropping it leaves the held-out split as it is.

    Of a conflict, it is the sample whose label is likelier to be wrong.
    """
    roster, listed, strange = roster_of(run), audit.listed, audit.outliers

    def of_pairs(chosen: np.ndarray, priority: np.ndarray) -> ReviewList:
        pairs = audit.pairs[chosen]
        own, other = np.where(priority[pairs[:, :1]] > priority[pairs[:, 1:]], pairs, pairs[:, ::-1]).T
        suggested = np.where(roster.labels[own] == roster.labels[other], -1, roster.labels[other])
        return ReviewList(own, suggested, other, audit.similarity[chosen])

    return {
        "labels": ReviewList(listed, audit.suggested[listed], np.full(len(listed), -1), audit.p_wrong[listed]),
        "leaks": of_pairs(crossing(run, audit), roster.training),
        "conflicts": of_pairs(conflicting(run, audit), audit.p_wrong),
        "outliers": ReviewList(strange, np.full(len(strange), -1), np.full(len(strange), -1), audit.remoteness),
    }
