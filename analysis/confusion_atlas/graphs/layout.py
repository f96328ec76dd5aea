"""A force-directed layout in two levels: a disc per community, and the classes within each disc.

One unit is the least distance between two classes. Given the positions of a neighbouring frame, the
forces start from those and are held back, so that a class moves only as far as the change demands.
"""

import numpy as np
import scipy
from scipy import sparse

STRETCH = np.array([1.45, 1.0])  # labels are wide and so are screens
GAP = 0.55
GRAVITY = np.array([0.35, 1.0])
MOST_LOOSE_CLASSES = 500
"""More classes without an edge are set in a lattice, since nothing draws them anywhere."""


def lay_out(
    adjacency: sparse.csr_matrix, community: np.ndarray, start: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Positions of shape (classes, 2), carried on from ``start`` where there is one."""
    random = np.random.default_rng(seed)
    _, disc, sizes = np.unique(community, return_inverse=True, return_counts=True)
    radii = 0.6 * np.sqrt(sizes) - 0.35
    member = sparse.csr_matrix((np.ones(len(disc)), (np.arange(len(disc)), disc)))
    links = (adjacency + adjacency.T).tocsr()
    springs = _springs(links, disc)
    jitter = random.normal(0, 1e-3, (len(disc), 2))

    if start is None:
        centres = _place_discs(member.T @ links @ member, radii + 0.5 + GAP, random)
        points = centres[disc] + 400 * jitter * radii[disc, None]
        placed = np.ones(len(disc), bool)
        if (loose := community < 0).sum() > MOST_LOOSE_CLASSES:
            points[loose], placed = centres[disc[loose]] + _lattice(int(loose.sum())), ~loose
        if placed.any():
            own = disc[placed]
            points[placed] = _place_classes(points[placed], centres[own], radii[own], springs[placed][:, placed], None)
        return (points - _middle(points)) * STRETCH

    start = start / STRETCH
    homes = np.array([_medoid(start[disc == index]) for index in range(len(sizes))])
    centres = _move_discs(homes + jitter[: len(sizes)], radii + 0.5 + GAP)
    points = _place_classes(start + jitter, centres[disc], radii[disc], springs, start)
    return (points - 0.6 * _middle(points)) * STRETCH


def _lattice(count: int) -> np.ndarray:
    """That many points of a hexagonal lattice around 0. They need a little less room than their disc has."""
    steps = np.arange(-int(np.sqrt(count)), int(np.sqrt(count)) + 1)
    points = np.stack(np.meshgrid(steps, steps), 2).reshape(-1, 2) @ (1.1 * np.array([[1, 0], [0.5, 0.75**0.5]]))
    return points[np.argsort(np.hypot(*points.T), kind="stable")[:count]]


def _middle(points: np.ndarray) -> np.ndarray:
    return (points.min(0) + points.max(0)) / 2


def _medoid(points: np.ndarray) -> np.ndarray:
    """The middle of where most of the points lie, which a few newcomers from afar do not shift."""
    centre = np.median(points, axis=0)
    for _ in range(3):
        distance = np.linalg.norm(points - centre, axis=1)
        centre = points[distance <= max(0.65 * np.sqrt(len(points)), distance.min())].mean(0)
    return centre


def _springs(links: sparse.csr_matrix, disc: np.ndarray) -> sparse.csr_matrix:
    """Rows that sum to 1: whom each class is drawn to. Strong edges within its community count most."""
    edges = links.tocoo()
    pull = edges.data**2 * np.where(disc[edges.row] == disc[edges.col], 1.0, 0.06)
    pull /= np.bincount(edges.row, pull, len(disc))[edges.row]
    loose = sparse.diags((np.bincount(edges.row, minlength=len(disc)) == 0).astype(float))
    return (sparse.csr_matrix((pull, (edges.row, edges.col)), shape=links.shape) + loose).tocsr()


def _push_apart(points: np.ndarray, radii: np.ndarray) -> float:
    """Move overlapping circles apart in place, the smaller one further. Returns the worst overlap found."""
    first, second = scipy.spatial.cKDTree(points).query_pairs(2 * radii.max(), output_type="ndarray").T
    offset = points[first] - points[second]
    distance = np.hypot(offset[:, 0], offset[:, 1]) + 1e-9
    overlap = np.maximum(radii[first] + radii[second] - distance, 0)
    share = radii[second] ** 2 / (radii[first] ** 2 + radii[second] ** 2)
    for axis in (0, 1):
        push = offset[:, axis] * overlap / distance
        points[:, axis] += np.bincount(first, push * share, len(points))
        points[:, axis] -= np.bincount(second, push * (1 - share), len(points))
    return float(overlap.max(initial=0))


def _separate(points: np.ndarray, radii: np.ndarray, tolerance: float) -> np.ndarray:
    for _ in range(300):
        if _push_apart(points, radii) < tolerance:
            break
    return points


def _place_discs(flows: sparse.csr_matrix, radii: np.ndarray, random: np.random.Generator) -> np.ndarray:
    springs = _springs((flows - sparse.diags(flows.diagonal())).tocsr(), np.zeros(len(radii)))
    centres = random.normal(0, np.linalg.norm(radii), (len(radii), 2))
    # Discs grow from small, so that they can still pass each other on the way to their neighbours.
    for growth in np.linspace(0.3, 1, 120):
        centres += 0.25 * (1.02 - growth) * (springs @ centres - centres) - 0.04 * GRAVITY * centres
        _push_apart(centres, radii * growth)
    return _separate(centres, radii, 0.05)


def _move_discs(homes: np.ndarray, radii: np.ndarray) -> np.ndarray:
    centres = homes.copy()
    reach = np.linalg.norm(radii) * np.array([1.25, 0.95]) - 0.9 * radii[:, None]
    for _ in range(40):
        # Only a disc that has drifted out of the picture's oval is drawn back in.
        beyond = np.maximum(np.linalg.norm(centres / np.maximum(reach, 0.1), axis=1, keepdims=True), 1)
        centres += 0.1 * (homes - centres) + 0.5 * (centres / beyond - centres)
        _push_apart(centres, radii)
    return _separate(centres, radii, 0.05)


def _place_classes(
    points: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    springs: sparse.csr_matrix,
    start: np.ndarray | None,
) -> np.ndarray:
    half = np.full(len(points), 0.5)
    settled = None if start is None else np.linalg.norm(start - centres, axis=1, keepdims=True) < radii[:, None] + 0.6
    for heat in np.linspace(0.3, 0, 60 if start is None else 25):
        pull = springs @ points - points
        pull /= np.maximum(np.linalg.norm(pull, axis=1, keepdims=True), 1)
        points += heat * (pull if settled is None else np.where(settled, 0.15 * pull + start - points, pull))
        offset = points - centres
        points = centres + offset / np.maximum(np.linalg.norm(offset, axis=1) / radii, 1)[:, None]
        _push_apart(points, half)
    return _separate(points, half, 0.04)
