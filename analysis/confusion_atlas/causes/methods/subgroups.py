"""The cause that a class's errors gather in a part of it that training lacks.

The samples nearest a boundary hold the errors of any pair, but they are as common in training as elsewhere. Each
sample's membership comes from a fit that has not seen it.
"""

from functools import lru_cache

import numpy as np
import scipy
from sklearn.linear_model import RidgeClassifier

from confusion_atlas.causes.methods.density_ratio import DensityRatio
from confusion_atlas.causes.methods.discriminant import stratified_folds
from confusion_atlas.causes.methods.pair import NEEDS_FEATURES, Facts, Pair, Support, Untestable, at_most
from confusion_atlas.causes.methods.slices import excess_errors, p_of_overlap, rates_chart, rates_in_words
from confusion_atlas.causes.methods.traits import traits
from confusion_atlas.causes.results import Explanation
from confusion_atlas.graphs.significance import LEVEL

COMPONENTS = 100
"""As for the density ratio's other constants."""
FEWEST_TESTED = 20
FEWEST_TRAINING = 10
FEWEST_MEMBERS = 4
"""With fewer, a fold would hold less than one member, or a density would rest on a handful of samples."""
LEAST_AGREEMENT = 0.6
"""The Dice coefficient between the members by the folds and those by the fit to all, for them to be one part."""
DEPENDENCE = 1.5
"""Each fold is judged by a fit to the others, so a test's variance is taken to be this many times the nominal."""
PROBED_SAMPLES = 4000
"""Of each side, for the measure of overfitting. Its error rates are then good to about a point."""
EXAMPLES = 8


def subgroup(pair: Pair) -> Support | None:
    """Support if a part of the class is rare in training and holds the errors."""
    facts = pair.facts
    first, second = pair.names
    if not facts.searched:
        raise Untestable(NEEDS_FEATURES)
    trained = facts.trained_on(pair.true)
    if len(pair.of_true) < FEWEST_TESTED or len(trained) < FEWEST_TRAINING:
        raise Untestable(f"{FEWEST_TESTED} held-out and {FEWEST_TRAINING} training samples of {first}")
    rows = np.concatenate([pair.of_true, trained])
    is_tested = np.arange(len(rows)) < len(pair.of_true)
    is_member, log_ratio = membership(pair, rows)
    inside = is_member[is_tested]
    if not _holds_the_errors(inside, log_ratio[is_tested] > 0, pair.mistaken):
        return None

    # The null hypothesis lets training make any part as much rarer as it makes the errors.
    by_overfitting = scipy.stats.nchypergeom_fisher(len(rows), is_tested.sum(), is_member.sum(), _error_ratio(facts))
    p = _allowing_for_dependence(by_overfitting.sf(inside.sum() - 1))

    clearest_first = np.argsort(-log_ratio[is_tested], kind="stable")
    members = clearest_first[inside[clearest_first]]
    others = clearest_first[~inside[clearest_first]]
    examples = others[np.unique(np.linspace(len(others) // 4, len(others) - 1, EXAMPLES).astype(int))]
    rows_of_split = pair.of_true - facts.tested.start
    within, outside = rates_in_words(pair, inside)
    explanation = Explanation(
        cause="subgroup",
        text=f"A part of {first} is taken for {second}: {within} samples, against {outside} for the rest.",
        evidence=(
            f"The part has {inside.mean():.0%} of the class's held-out samples and {is_member[~is_tested].mean():.0%} "
            "of its training ones. Each was assigned by a fit that had not seen it."
        ),
        traits=" ".join(traits(facts, rows, is_member, is_tested)),
        advice=(
            f"See whether that part belongs to {first}, and whether training has it under other labels, which would "
            "look the same. If neither explains it, cover it in training."
        ),
        chart=rates_chart(pair, "the subgroup", inside),
        inside=rows_of_split[members].tolist(),
        outside=rows_of_split[examples].tolist(),
    )
    return Support(p, excess_errors(inside, pair.mistaken), explanation)


def membership(pair: Pair, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which ``rows`` lie in the part that training lacks, by the other folds, and each one's log-ratio by all.

    ``rows`` are ``pair.of_true`` and then the class's training samples. A held-out sample weighs up to twice as much
    where the model is wrong about it.
    """
    facts = pair.facts
    is_tested = np.arange(len(rows)) < len(pair.of_true)
    values = np.hstack([block.values(rows) for block in facts.searched])
    values -= values.mean(0)
    width = values.shape[1]
    axes = scipy.linalg.eigh(values.T @ values, subset_by_index=[max(width - COMPONENTS, 0), width - 1])[1]
    of_label = facts.scores.own if facts.scores else (facts.predicted == facts.labels)[facts.tested]
    weights = np.ones(len(rows))
    weights[is_tested] = 2 - of_label[pair.of_true - facts.tested.start]
    densities = DensityRatio.of((values @ axes).astype(float), is_tested, weights)

    is_member = np.empty(len(rows), bool)
    for fold in stratified_folds(is_tested & (facts.predicted[rows] == pair.predicted), is_tested):
        known = ~np.isin(np.arange(len(rows)), fold)
        is_member[fold] = densities.log_ratio(known)[fold] > 0
    return is_member, densities.log_ratio(np.ones(len(rows), bool))


def _holds_the_errors(by_folds: np.ndarray, by_all: np.ndarray, mistaken: np.ndarray) -> bool:
    """Whether the errors gather among the members, and these are much the same whichever samples find them."""
    if min(by_folds.sum(), (~by_folds).sum()) < FEWEST_MEMBERS:
        return False
    agreement = 2 * (by_folds & by_all).sum() / (by_folds.sum() + by_all.sum())
    return bool(agreement >= LEAST_AGREEMENT and _allowing_for_dependence(p_of_overlap(by_folds, mistaken)) <= LEVEL)


def _allowing_for_dependence(p: float) -> float:
    z = scipy.special.ndtri(np.clip(p, 1e-300, 1 - 1e-12))
    return float(scipy.special.ndtr(z / np.sqrt(DEPENDENCE)))


@lru_cache(maxsize=1)
def _error_ratio(facts: Facts) -> float:
    """How many times as often a probe errs on held-out samples as on training ones that it was not fitted to.

    It is that of the worst searched layer, and at least 1.
    """
    training = at_most(np.flatnonzero(facts.training), 2 * PROBED_SAMPLES)
    fitted, unfitted = np.array_split(np.random.default_rng(0).permutation(training), 2)
    tested = at_most(np.arange(len(facts.labels))[facts.tested], PROBED_SAMPLES)
    ratios = [1.0]
    for block in facts.searched:
        probe = RidgeClassifier().fit(block.values(fitted).astype(float), facts.labels[fitted])
        on_tested = probe.predict(block.values(tested)) != facts.labels[tested]
        on_training = probe.predict(block.values(unfitted)) != facts.labels[unfitted]
        ratios.append(_smoothed_rate(on_tested) / _smoothed_rate(on_training))
    return max(ratios)


def _smoothed_rate(errors: np.ndarray) -> float:
    return float((errors.sum() + 1) / (len(errors) + 1))
