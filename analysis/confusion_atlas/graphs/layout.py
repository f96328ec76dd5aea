"""A force-directed layout in two levels: a disc per community, and the classes within each disc.

One unit is the least distance between two classes. Given the positions of a neighbouring frame, the
forces start from those and are held back, so that a class moves only as far as the change demands.

The strengths of the forces and the numbers of steps shape only the picture, and enter no score.
``benchmarks/movement.py`` measures how far the classes move between frames.
"""

import numpy as np
import scipy
from scipy import sparse

STRETCH = np.array([1.45, 1.0])
"""The finished layout is scaled by this along x and y, since labels are wide and so are screens."""
CLASS_RADIUS = 0.5
DISC_MARGIN = 0.55
"""The empty ring around a disc's outermost classes, which sets communities visibly apart."""
GRAVITY = np.array([0.35, 1.0])
"""The pull on a disc towards the middle, along x and y. It is weaker along x, so the discs fill a wide oval."""
MAX_ISOLATED_CLASSES = 500
"""More classes without an edge are set in a lattice, since nothing draws them anywhere."""


def lay_out(
    adjacency: sparse.csr_matrix, community: np.ndarray, start: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Positions of shape (classes, 2), carried on from ``start`` where there is one."""
    random = np.random.default_rng(seed)
    _, disc, sizes = np.unique(community, return_inverse=True, return_counts=True)
    radii = 0.6 * np.sqrt(sizes) - 0.35  # a disc's area grows with its number of classes
    outer_radii = radii + CLASS_RADIUS + DISC_MARGIN
    links = (adjacency + adjacency.T).tocsr()
    springs = _springs(links, disc)
    jitter = random.normal(0, 1e-3, (len(disc), 2))  # points that coincide have no direction in which to part

    if start is None:
        centres = _place_discs(_links_between_discs(links, disc), outer_radii, random)
        points = _fill_discs(centres[disc], radii[disc], springs, jitter, isolated=community < 0)
        return (points - _middle(points)) * STRETCH

    start = start / STRETCH
    former_centres = np.array([_densest_centre(start[disc == index]) for index in range(len(sizes))])
    centres = _move_discs(former_centres + jitter[: len(sizes)], outer_radii)
    points = _place_classes(start + jitter, centres[disc], radii[disc], springs, start)
    # Centring in full would shift every class whenever one at the rim moves.
    return (points - 0.6 * _middle(points)) * STRETCH


def _springs(links: sparse.csr_matrix, disc: np.ndarray) -> sparse.csr_matrix:
    """Rows that sum to 1: what each node is drawn to. Strong edges within its disc count most.

    ``springs @ points`` is then where each node is pulled. A node without an edge is drawn to itself.
    """
    edges = links.tocoo()
    same_disc = disc[edges.row] == disc[edges.col]
    pull = edges.data**2 * np.where(same_disc, 1.0, 0.06)
    pull /= np.bincount(edges.row, pull, len(disc))[edges.row]
    to_neighbours = sparse.csr_matrix((pull, (edges.row, edges.col)), shape=links.shape)
    isolated = np.bincount(edges.row, minlength=len(disc)) == 0
    return (to_neighbours + sparse.diags(isolated.astype(float))).tocsr()


def _links_between_discs(links: sparse.csr_matrix, disc: np.ndarray) -> sparse.csr_matrix:
    """The total weight between each two discs, shaped (discs, discs), with a zero diagonal."""
    membership = sparse.csr_matrix((np.ones(len(disc)), (np.arange(len(disc)), disc)))
    totals = membership.T @ links @ membership
    return (totals - sparse.diags(totals.diagonal())).tocsr()


def _place_discs(links: sparse.csr_matrix, radii: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The discs' centres, from a random start: linked discs lie close, and none overlap."""
    springs = _springs(links, np.zeros(len(radii)))
    centres = random.normal(0, np.linalg.norm(radii), (len(radii), 2))
    # Discs grow from small, so that they can still pass each other on the way to their neighbours.
    for growth in np.linspace(0.3, 1, 120):
        attraction = 0.25 * (1.02 - growth) * (springs @ centres - centres)
        gravity = 0.04 * GRAVITY * centres
        centres += attraction - gravity
        _push_apart(centres, radii * growth)
    return _separate(centres, radii, tolerance=0.05)


def _move_discs(former_centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The discs' centres, as near to where they were as they can be without overlapping."""
    centres = former_centres.copy()
    # Only a disc that has drifted out of the picture's oval is drawn back in.
    oval_axes = np.linalg.norm(radii) * np.array([1.25, 0.95]) - 0.9 * radii[:, None]
    oval_axes = np.maximum(oval_axes, 0.1)
    for _ in range(40):
        overshoot = np.maximum(np.linalg.norm(centres / oval_axes, axis=1, keepdims=True), 1)
        towards_former = 0.1 * (former_centres - centres)
        towards_oval = 0.5 * (centres / overshoot - centres)
        centres += towards_former + towards_oval
        _push_apart(centres, radii)
    return _separate(centres, radii, tolerance=0.05)


def _fill_discs(
    centres: np.ndarray, radii: np.ndarray, springs: sparse.csr_matrix, jitter: np.ndarray, isolated: np.ndarray
) -> np.ndarray:
    """The classes' positions, from a random start. ``centres`` and ``radii`` are those of each class's disc."""
    points = centres + 400 * jitter * radii[:, None]  # a standard deviation of 0.4 radii
    free = np.ones(len(points), bool)
    if isolated.sum() > MAX_ISOLATED_CLASSES:
        points[isolated] = centres[isolated] + _lattice(int(isolated.sum()))
        free = ~isolated
    if free.any():
        points[free] = _place_classes(points[free], centres[free], radii[free], springs[free][:, free], start=None)
    return points


def _place_classes(
    points: np.ndarray, centres: np.ndarray, radii: np.ndarray, springs: sparse.csr_matrix, start: np.ndarray | None
) -> np.ndarray:
    """The ``points`` after the springs have pulled at them, each kept within its disc and clear of the others.

    A class whose ``start`` already lies in its disc is held near there.
    """
    class_radii = np.full(len(points), CLASS_RADIUS)
    steps = 60
    if start is not None:
        steps = 25
        held = np.linalg.norm(start - centres, axis=1, keepdims=True) < radii[:, None] + 0.6
    for step_size in np.linspace(0.3, 0, steps):
        pull = springs @ points - points
        pull /= np.maximum(np.linalg.norm(pull, axis=1, keepdims=True), 1)
        if start is not None:
            pull = np.where(held, 0.15 * pull + start - points, pull)
        points += step_size * pull
        offset = points - centres
        overshoot = np.maximum(np.linalg.norm(offset, axis=1) / radii, 1)
        points = centres + offset / overshoot[:, None]
        _push_apart(points, class_radii)
    return _separate(points, class_radii, tolerance=0.04)


def _separate(points: np.ndarray, radii: np.ndarray, tolerance: float) -> np.ndarray:
    """The ``points``, pushed apart in place until no overlap reaches ``tolerance``, or for 300 rounds."""
    for _ in range(300):
        if _push_apart(points, radii) < tolerance:
            break
    return points


def _push_apart(points: np.ndarray, radii: np.ndarray) -> float:
    """Move overlapping circles apart in place, the smaller one further. Returns the worst overlap found."""
    close_pairs = scipy.spatial.cKDTree(points).query_pairs(2 * radii.max(), output_type="ndarray")
    first, second = close_pairs.T
    offset = points[first] - points[second]
    distance = np.hypot(offset[:, 0], offset[:, 1]) + 1e-9
    overlap = np.maximum(radii[first] + radii[second] - distance, 0)
    share_of_first = radii[second] ** 2 / (radii[first] ** 2 + radii[second] ** 2)
    for axis in (0, 1):
        push = offset[:, axis] * overlap / distance
        points[:, axis] += np.bincount(first, push * share_of_first, len(points))
        points[:, axis] -= np.bincount(second, push * (1 - share_of_first), len(points))
    return float(overlap.max(initial=0))


def _lattice(count: int) -> np.ndarray:
    """That many points of a hexagonal lattice around 0. They need a little less room than their disc has."""
    reach = int(np.sqrt(count))
    steps = np.arange(-reach, reach + 1)
    square_grid = np.stack(np.meshgrid(steps, steps), 2).reshape(-1, 2)
    hexagonal_basis = 1.1 * np.array([[1, 0], [0.5, 0.75**0.5]])
    points = square_grid @ hexagonal_basis
    nearest_first = np.argsort(np.hypot(*points.T), kind="stable")
    return points[nearest_first[:count]]


def _middle(points: np.ndarray) -> np.ndarray:
    """The centre of the points' bounding box."""
    return (points.min(0) + points.max(0)) / 2


def _densest_centre(points: np.ndarray) -> np.ndarray:
    """The middle of where most of the points lie, which a few newcomers from afar do not shift (mean shift)."""
    bandwidth = 0.65 * np.sqrt(len(points))  # a little over the radius of a disc of that many classes
    centre = np.median(points, axis=0)
    for _ in range(3):
        distance = np.linalg.norm(points - centre, axis=1)
        centre = points[distance <= max(bandwidth, distance.min())].mean(0)
    return centre
