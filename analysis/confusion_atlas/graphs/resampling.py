"""What chance alone gives a frame's scores, and how firmly each class belongs to its community."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import sparse

from confusion_atlas.graphs.communities import DEFAULT_DETECTION, Detection, find_communities
from confusion_atlas.graphs.metrics import assortativity, group_codes, modularity
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.values.frames import Confusions
from confusion_atlas.values.names import Groupings

FEWEST_SHUFFLES = 5
MOST_SHUFFLES = 20
MOST_SHUFFLED_ERRORS = 1_000_000
RANDOM_GROUPINGS = 30
BOOTSTRAPS = 20
BOOTSTRAP_SEEDS = 2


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
    """Each shuffled graph is searched exactly as hard as the real one. Shuffling stops once the answer is plain."""
    random, scores = np.random.default_rng(0), []
    for done in range(1, MOST_SHUFFLES + 1):
        adjacency = shuffled(confusions, random).adjacency
        scores.append(modularity(adjacency, find_communities(adjacency, detection)) or 0.0)
        if done >= FEWEST_SHUFFLES:
            chance = Chance(float(np.mean(scores)), float(np.std(scores, ddof=1)))
            # Student's t for one further draw from the null, which is what the frame would be.
            t = (observed - chance.mean) / (max(chance.spread, 1e-3) * np.sqrt(1 + 1 / done))
            if not 1.5 < t < 12:
                break
    return Structure(chance, float(scipy.special.stdtr(len(scores) - 1, -t)))


def assortativity_chances(confusions: Confusions, groupings: Groupings) -> dict[str, Chance]:
    """From random groups of the same sizes."""
    random, chances = np.random.default_rng(0), {}
    for name, groups in groupings.items():
        codes = group_codes(groups)
        drawn = (assortativity(confusions.adjacency, random.permutation(codes)) for _ in range(RANDOM_GROUPINGS))
        if scores := [score for score in drawn if score is not None]:
            chances[name] = Chance(float(np.mean(scores)), float(np.std(scores)))
    return chances


def stability(confusions: Confusions, community: np.ndarray, detection: Detection = DEFAULT_DETECTION) -> np.ndarray:
    """The share of bootstrap resamples in which a class is where most of its community is. NaN without one."""
    random, size = np.random.default_rng(0), confusions.classes
    _, own = np.unique(community, return_inverse=True)
    stays = np.zeros(size)
    for _ in range(BOOTSTRAPS):
        again = Confusions.of(size, confusions.true, confusions.predicted, random.poisson(confusions.count))
        found = find_communities(again.adjacency, detection, seeds=BOOTSTRAP_SEEDS)
        placed = found >= 0
        if placed.any():
            shared = sparse.csr_matrix((np.ones(placed.sum()), (own[placed], found[placed])), (own.max() + 1, size))
            stays += placed & (found == np.asarray(shared.argmax(1)).ravel()[own])
    return np.where(community >= 0, stays / BOOTSTRAPS, np.nan)
