"""Each sample's nearest neighbours by the cosine of their features."""

from collections.abc import Sequence

import numpy as np

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.audit.methods.inverted_index import approximate_neighbours

NEIGHBOURS = 20
SEARCHED_WIDTHS = (96, 32)
EXACT_SAMPLES = 20_000


def unit(points: np.ndarray) -> np.ndarray:
    """The rows scaled to length 1, in place."""
    points /= np.maximum(np.sqrt(np.einsum("ij,ij->i", points, points)), 1e-12)[:, None]
    return points


def search_space(layers: Sequence[Block]) -> np.ndarray:
    """The first components of the deepest two of one epoch's layers."""
    widths = SEARCHED_WIDTHS if len(layers) > 1 else [sum(SEARCHED_WIDTHS)]
    parts = zip(reversed(layers), widths, strict=False)
    return unit(np.hstack([Block(block.codes[:, :width], block.scale[:width]).values() for block, width in parts]))


def nearest(points: np.ndarray, rows: np.ndarray | None = None, exact_samples: int = EXACT_SAMPLES) -> np.ndarray:
    """The other rows that are nearest to each of ``rows``, or to every row: (rows, neighbours), nearest first.

    The search is approximate where it would compare more than ``exact_samples`` squared pairs.
    """
    queries = points if rows is None else points[rows]
    rows = np.arange(len(points)) if rows is None else rows
    wanted = min(NEIGHBOURS + 1, len(points))
    if len(rows) * len(points) <= exact_samples**2:
        from sklearn.neighbors import NearestNeighbors  # seconds to import, and viewers never need it

        search = NearestNeighbors(n_neighbors=wanted, algorithm="brute").fit(points)
        neighbours = search.kneighbors(queries, return_distance=False)
    else:
        neighbours = approximate_neighbours(points, queries, wanted)
        # Where the search found too few, any other sample fills the place.
        neighbours = np.where(neighbours < 0, (rows[:, None] + 1) % len(points), neighbours)
    # Among exact copies a sample need not come first, nor at all.
    others = np.argsort(neighbours == rows[:, None], axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(neighbours, others, 1).astype(np.int32)
