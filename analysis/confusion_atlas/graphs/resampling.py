"""What chance alone gives a frame's scores, and how firmly each class belongs to its community."""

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

FIRST_SHUFFLES = 3
FIRST_TOLERANCE = 2e-3
"""It halves the time, and lowers the shuffles' modularity by about as much as itself."""
FEWEST_SHUFFLES = 5
MOST_SHUFFLES = 20
MOST_SHUFFLED_ERRORS = 1_000_000
RANDOM_GROUPINGS = 30
BOOTSTRAPS = 20
BOOTSTRAP_SEEDS = 2
PLAINLY_REAL = 12
"""A value of Student's t."""
BEST_OF_TEN = 1.539
"""How many standard deviations the highest of ten normal draws lies above their mean, on average."""
MANY_CLASSES = 2000
"""Beyond this, seeds and shuffles differ only in modularity's third decimal, and each takes a second."""


@dataclass(frozen=True)
class Chance:
    """The mean and standard deviation of a score under chance."""

    mean: float
    spread: float


@dataclass(frozen=True)
class Structure:
    """``p`` is the probability that shuffled errors reach the frame's modularity."""

    chance: Chance
    p: float

    def is_real(self, level: float = LEVEL) -> bool:
        return self.p <= level


def shuffled(confusions: Confusions, random: np.random.Generator) -> Confusions:
    """The predicted labels shuffled among the misclassified samples, which stay misclassified."""
    errors = confusions.errors
    scale = min(1, MOST_SHUFFLED_ERRORS / confusions.count[errors].sum())
    count = confusions.count if scale == 1 else random.poisson(confusions.count * scale)
    true = np.repeat(confusions.true[errors], count[errors])
    predicted = random.permutation(np.repeat(confusions.predicted[errors], count[errors]))
    for _ in range(20):
        right = np.flatnonzero(true == predicted)
        if not len(right):
            break
        pool = np.union1d(right, random.integers(0, len(true), 2 * len(right)))
        predicted[pool] = random.permutation(predicted[pool])
    diagonal = confusions.true[~errors]
    counts = np.concatenate([np.ones(len(true), np.int64), count[~errors]])
    return Confusions.of(confusions.classes, np.append(true, diagonal), np.append(predicted, diagonal), counts)


def structure_of(confusions: Confusions, observed: float, detection: Detection = DEFAULT_DETECTION) -> Structure:
    """Unless a first look is plain, each shuffle is searched as hard as the real graph, until the answer is."""
    if detection == DEFAULT_DETECTION:
        structure, t = _against(_first_look(confusions), observed)
        if t >= PLAINLY_REAL:
            return structure
    random, scores = np.random.default_rng(0), []
    for done in range(1, MOST_SHUFFLES + 1):
        adjacency = shuffled(confusions, random).adjacency
        scores.append(modularity(adjacency, find_communities(adjacency, detection)) or 0.0)
        if done >= FEWEST_SHUFFLES and not 1.5 < _against(scores, observed)[1] < PLAINLY_REAL:
            break
    return _against(scores, observed)[0]


def _first_look(confusions: Confusions) -> list[float]:
    """What the best of ten seeds would reach on each shuffle, estimated from the spread between two."""
    random, seeds = np.random.default_rng(0), 2 if confusions.classes <= MANY_CLASSES else 1
    graphs = [shuffled(confusions, random).adjacency.tocoo() for _ in range(FIRST_SHUFFLES)]
    if not all(graph.nnz for graph in graphs):
        return [1.0] * FIRST_SHUFFLES  # which nothing plainly beats
    found = zip(graphs, searches(graphs, DEFAULT_DETECTION.resolution, seeds, FIRST_TOLERANCE), strict=True)
    scores = np.array([[modularity(graph, labels) for labels in own] for graph, own in found])
    return (scores.mean(1) + BEST_OF_TEN * np.sqrt(scores.var(1, ddof=1).mean() if seeds > 1 else 0)).tolist()


def _against(scores: list[float], observed: float) -> tuple[Structure, float]:
    """With Student's t for one further draw from the null, which is what the frame would be."""
    chance = Chance(float(np.mean(scores)), float(np.std(scores, ddof=1)))
    t = (observed - chance.mean) / (max(chance.spread, 1e-3) * np.sqrt(1 + 1 / len(scores)))
    return Structure(chance, float(scipy.special.stdtr(len(scores) - 1, -t))), t


def assortativity_chances(confusions: Confusions, groupings: Groupings) -> dict[str, Chance]:
    """From random groups of the same sizes."""
    random, chances = np.random.default_rng(0), {}
    edges = confusions.adjacency.tocoo()
    for name, groups in groupings.items():
        codes = group_codes(groups)
        drawn = (assortativity(edges, random.permutation(codes)) for _ in range(RANDOM_GROUPINGS))
        if scores := [score for score in drawn if score is not None]:
            chances[name] = Chance(float(np.mean(scores)), float(np.std(scores)))
    return chances


def stability(confusions: Confusions, community: np.ndarray, detection: Detection = DEFAULT_DETECTION) -> np.ndarray:
    """The share of bootstrap resamples in which a class is where most of its community is. NaN without one."""
    random, size = np.random.default_rng(0), confusions.classes
    _, own = np.unique(community, return_inverse=True)
    stays = np.zeros(size)
    graphs = [
        Confusions.of(size, confusions.true, confusions.predicted, random.poisson(confusions.count)).adjacency
        for _ in range(BOOTSTRAPS)
    ]
    for found in communities_of_each(graphs, detection, BOOTSTRAP_SEEDS if size <= MANY_CLASSES else 1):
        placed = found >= 0
        if placed.any():
            shared = sparse.csr_matrix((np.ones(placed.sum()), (own[placed], found[placed])), (own.max() + 1, size))
            stays += placed & (found == np.asarray(shared.argmax(1)).ravel()[own])
    return np.where(community >= 0, stays / BOOTSTRAPS, np.nan)
