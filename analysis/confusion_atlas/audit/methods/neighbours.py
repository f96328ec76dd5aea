"""Each sample's nearest neighbours by the cosine of their features."""

from collections.abc import Sequence

import numpy as np

from confusion_atlas.audit.methods.discriminant import Block

NEIGHBOURS = 20
SEARCHED_WIDTHS = (96, 32)
EXACT_SAMPLES = 20_000
LINKS = 16
BUILDING_BREADTH = 32
SEARCHING_BREADTH = 32


def unit(points: np.ndarray) -> np.ndarray:
    """The rows scaled to length 1, in place."""
    points /= np.maximum(np.sqrt(np.einsum("ij,ij->i", points, points)), 1e-12)[:, None]
    return points


def search_space(layers: Sequence[Block]) -> np.ndarray:
    """The first components of the deepest two of one epoch's layers."""
    widths = SEARCHED_WIDTHS if len(layers) > 1 else [sum(SEARCHED_WIDTHS)]
    parts = zip(reversed(layers), widths, strict=False)
    return unit(np.hstack([Block(block.codes[:, :width], block.scale[:width]).values() for block, width in parts]))


def nearest(points: np.ndarray, exact_samples: int = EXACT_SAMPLES) -> np.ndarray:
    """(samples, neighbours) other rows, nearest first. Beyond ``exact_samples`` the search is approximate."""
    wanted = min(NEIGHBOURS + 1, len(points))
    if len(points) <= exact_samples:
        from sklearn.neighbors import NearestNeighbors  # seconds to import, and viewers never need it

        rows = NearestNeighbors(n_neighbors=wanted, algorithm="brute").fit(points).kneighbors(points, None, False)
    else:
        rows = _approximate(points, wanted)
    # Among exact copies a sample need not come first, nor at all.
    others = np.argsort(rows == np.arange(len(rows))[:, None], axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(rows, others, 1).astype(np.int32)


def _approximate(points: np.ndarray, wanted: int) -> np.ndarray:
    import faiss  # its OpenMP cannot share a process with torch's on macOS, so only large audits load it

    index = faiss.IndexHNSWSQ(points.shape[1], faiss.ScalarQuantizer.QT_fp16, LINKS)  # type: ignore[arg-type]
    index.hnsw.efConstruction, index.hnsw.efSearch = BUILDING_BREADTH, SEARCHING_BREADTH
    index.add(points)
    rows = index.search(points, wanted)[1]
    # Where the search found too few, any other sample fills the place.
    return np.where(rows < 0, np.arange(1, len(rows) + 1)[:, None] % len(rows), rows)
