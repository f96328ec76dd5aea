"""Recognising a community in another frame, so that it keeps its identity and its colour."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy import sparse

from confusion_atlas.graphs.communities import NO_COMMUNITY

COLOURS = 14
LEAST_OVERLAP = 0.2


@dataclass(frozen=True)
class Reference:
    """A frame whose communities are known already, and how much its word counts."""

    community: np.ndarray
    colours: dict[int, int]
    weight: float


def identify(found: np.ndarray, references: Sequence[Reference], fresh: Iterator[int]) -> np.ndarray:
    """Renumber ``found`` with the ids of the references' communities that it overlaps, or ``fresh`` ones."""
    count = found.max() + 1
    known = np.array(sorted({id_ for reference in references for id_ in reference.colours}), dtype=np.int64)
    score = np.zeros((count, len(known)))
    for reference in references:
        score += reference.weight * _jaccard(found, reference.community, known)
    ids = {
        row: int(known[col])
        for row, col in zip(*scipy.optimize.linear_sum_assignment(-score), strict=True)
        if score[row, col]
    }
    renumbered = [ids[row] if row in ids else next(fresh) for row in range(count)]
    return np.array([*renumbered, NO_COMMUNITY])[found]


def _jaccard(found: np.ndarray, other: np.ndarray, known: np.ndarray) -> np.ndarray:
    column = np.searchsorted(known, other)
    both = (found >= 0) & (other >= 0)
    shape = (found.max() + 1, len(known))
    shared = sparse.coo_matrix((np.ones(both.sum()), (found[both], column[both])), shape=shape).toarray()
    sizes = np.bincount(found[found >= 0])[:, None] + np.bincount(column[other >= 0], minlength=len(known))
    overlap = shared / (sizes - shared)
    return np.where(overlap >= LEAST_OVERLAP, overlap, 0)


def paint(community: np.ndarray, painted: dict[int, int], references: Sequence[Reference]) -> dict[int, int]:
    """A palette slot for each community: its own from ``painted``, or else the one least in use nearby."""
    ids = [id_ for id_, _ in Counter(community[community >= 0].tolist()).most_common()]
    colours = {id_: painted[id_] for id_ in ids if id_ in painted}
    nearby = Counter(colour for reference in references for colour in reference.colours.values())
    here = Counter(colours.values())
    for id_ in ids:
        if id_ not in colours:
            colours[id_] = min(range(COLOURS), key=lambda colour: (here[colour], nearby[colour]))
            here[colours[id_]] += 1
    return colours
