"""What chance alone gives a frame's scores, and how firmly each class belongs to its community.

Every result is seeded. The numbers of draws weigh precision against waiting: each is a search for communities.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import sparse

from confusion_atlas.graphs.communities import DEFAULT_DETECTION, Detection, communities_of_each, find_communities
from confusion_atlas.graphs.louvain import searches
from confusion_atlas.graphs.metrics import assortativity, group_codes, modularity
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.values.frames import Confusions
from confusion_atlas.values.names import Groupings

QUICK_SHUFFLES = 3
"""Few will do, since they decide only a frame that is far above chance."""
QUICK_TOLERANCE = 2e-3
"""It halves the time, and lowers the shuffles' modularity by about as much as itself."""
EXPECTED_BEST_OF_TEN = 1.539
"""How many standard deviations the highest of ten normal draws lies above their mean, on average."""
MIN_SHUFFLES = 5
MAX_SHUFFLES = 20
T_CLEARLY_CHANCE = 1.5
"""Shuffling stops at or below this value of Student's t. With five shuffles, it is a p of 0.10."""
T_CLEARLY_REAL = 12
"""Shuffling stops at or above this value of Student's t. Even with three shuffles, it is a p of 0.003."""
MIN_SPREAD = 1e-3
"""A few shuffles that happen to agree have not shown that modularity varies by less than its third decimal."""
MAX_SHUFFLED_ERRORS = 1_000_000
"""A shuffle holds each error in memory, so a frame with more is thinned to about this many."""
RANDOM_GROUPINGS = 30
BOOTSTRAPS = 20
"""Stability then comes in steps of 5%."""
MANY_CLASSES = 2000
"""Beyond this, seeds and shuffles differ only in modularity's third decimal, and each takes a second."""


@dataclass(frozen=True)
class Chance:
    """The mean and standard deviation of a score under chance."""

    mean: float
    spread: float


@dataclass(frozen=True)
class Structure:
    """The test of a frame's communities. ``p`` is the probability that shuffled errors reach its modularity."""

    chance: Chance
    p: float

    def is_real(self, level: float = LEVEL) -> bool:
        return self.p <= level


def structure_of(confusions: Confusions, observed: float, detection: Detection = DEFAULT_DETECTION) -> Structure:
    """The ``observed`` modularity, tested against that of shuffled errors.

    A quick estimate settles a frame that is far above chance. Otherwise each shuffle is searched as hard as the
    real graph was, since a weaker search would favour the real graph, until the answer is clear.
    """
    if detection == DEFAULT_DETECTION:
        estimates = _quick_null_modularities(confusions)
        if estimates is not None and _t_statistic(observed, estimates) >= T_CLEARLY_REAL:
            return _tested(observed, estimates)

    random = np.random.default_rng(0)
    null: list[float] = []
    while len(null) < MAX_SHUFFLES:
        adjacency = shuffled(confusions, random).adjacency
        null.append(modularity(adjacency, find_communities(adjacency, detection)) or 0.0)
        if len(null) >= MIN_SHUFFLES and not T_CLEARLY_CHANCE < _t_statistic(observed, null) < T_CLEARLY_REAL:
            break
    return _tested(observed, null)


def shuffled(confusions: Confusions, random: np.random.Generator) -> Confusions:
    """The confusions after shuffling the predicted labels among the misclassified samples."""
    errors = confusions.errors
    count = confusions.count
    error_total = count[errors].sum()
    if error_total > MAX_SHUFFLED_ERRORS:
        count = random.poisson(count * (MAX_SHUFFLED_ERRORS / error_total))
    true = np.repeat(confusions.true[errors], count[errors])
    predicted = random.permutation(np.repeat(confusions.predicted[errors], count[errors]))

    # A sample that drew its own label is shuffled again with a few others, so that it stays misclassified.
    # Where one class makes or draws most errors, that may be impossible, so the attempts are limited.
    for _ in range(20):
        now_correct = np.flatnonzero(true == predicted)
        if not len(now_correct):
            break
        partners = random.integers(0, len(true), 2 * len(now_correct))
        pool = np.union1d(now_correct, partners)
        predicted[pool] = random.permutation(predicted[pool])

    diagonal = confusions.true[~errors]
    counts = np.concatenate([np.ones(len(true), np.int64), count[~errors]])
    return Confusions.of(confusions.classes, np.append(true, diagonal), np.append(predicted, diagonal), counts)


def _resampling_seeds(confusions: Confusions) -> int:
    """How many Louvain seeds a quickly searched resample gets."""
    return 2 if confusions.classes <= MANY_CLASSES else 1


def _quick_null_modularities(confusions: Confusions) -> list[float] | None:
    """What the best of ten seeds would reach on each of a few shuffles, estimated from the spread between two.

    ``None`` if a shuffle leaves no edge to search.
    """
    random = np.random.default_rng(0)
    graphs = [shuffled(confusions, random).adjacency.tocoo() for _ in range(QUICK_SHUFFLES)]
    if not all(graph.nnz for graph in graphs):
        return None
    seeds = _resampling_seeds(confusions)
    partitions = searches(graphs, DEFAULT_DETECTION.resolution, seeds, QUICK_TOLERANCE)
    by_shuffle = []
    for graph, of_seeds in zip(graphs, partitions, strict=True):
        by_shuffle.append([modularity(graph, community) for community in of_seeds])
    scores = np.array(by_shuffle)
    spread_between_seeds = np.sqrt(scores.var(1, ddof=1).mean()) if seeds > 1 else 0.0
    return (scores.mean(1) + EXPECTED_BEST_OF_TEN * spread_between_seeds).tolist()


def _t_statistic(observed: float, null: list[float]) -> float:
    """Student's t for one further draw from the ``null``, which is what the frame would be without structure."""
    spread = max(float(np.std(null, ddof=1)), MIN_SPREAD)
    return (observed - float(np.mean(null))) / (spread * np.sqrt(1 + 1 / len(null)))


def _tested(observed: float, null: list[float]) -> Structure:
    chance = Chance(float(np.mean(null)), float(np.std(null, ddof=1)))
    p = scipy.special.stdtr(len(null) - 1, -_t_statistic(observed, null))
    return Structure(chance, float(p))


def assortativity_chances(confusions: Confusions, groupings: Groupings) -> dict[str, Chance]:
    """For each grouping, the assortativity of random groups of the same sizes, where that is defined."""
    random = np.random.default_rng(0)
    edges = confusions.adjacency.tocoo()
    chances = {}
    for name, groups in groupings.items():
        codes = group_codes(groups)
        drawn = [assortativity(edges, random.permutation(codes)) for _ in range(RANDOM_GROUPINGS)]
        defined = [score for score in drawn if score is not None]
        if defined:
            chances[name] = Chance(float(np.mean(defined)), float(np.std(defined)))
    return chances


def stability(confusions: Confusions, community: np.ndarray, detection: Detection = DEFAULT_DETECTION) -> np.ndarray:
    """For each class, the share of Poisson bootstraps in which it stays with most of its community.

    A class that has no community has NaN.
    """
    random = np.random.default_rng(0)
    graphs = []
    for _ in range(BOOTSTRAPS):
        count = random.poisson(confusions.count)
        graphs.append(Confusions.of(confusions.classes, confusions.true, confusions.predicted, count).adjacency)

    ids, original = np.unique(community, return_inverse=True)
    times_stayed = np.zeros(confusions.classes)
    for resampled in communities_of_each(graphs, detection, _resampling_seeds(confusions)):
        placed = resampled >= 0
        if not placed.any():
            continue
        overlap = sparse.csr_matrix(
            (np.ones(placed.sum()), (original[placed], resampled[placed])), shape=(len(ids), confusions.classes)
        )
        successor = np.asarray(overlap.argmax(1)).ravel()  # where most of each original community has gone
        times_stayed += placed & (resampled == successor[original])
    return np.where(community >= 0, times_stayed / BOOTSTRAPS, np.nan)
