"""A part of a class that holds its errors, found in the features and confirmed on samples that did not suggest it.

The samples nearest a boundary hold the errors of any pair. They are the tail of one lump, though, and as common in
training as elsewhere. A subgroup must be a lump of its own, or be lacking in training.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from confusion_atlas.diagnosis.causes.gathering import excess, rates_chart
from confusion_atlas.diagnosis.causes.mixture import Members, fit_subgroup
from confusion_atlas.diagnosis.causes.pair import NEEDS_FEATURES, Pair, Support, Untestable
from confusion_atlas.diagnosis.causes.traits import traits
from confusion_atlas.values.causes import Explanation

FOLDS = 5
COMPONENTS = 24
FEWEST_SAMPLES = 20
FEWEST_MEMBERS = 4
LEAST_AGREEMENT = 0.6
DEPENDENCE = 1.5
EXAMPLES = 8


@dataclass(frozen=True, eq=False)
class Candidate:
    """For a class's tested samples and then its training ones, which are ``rows``.

    ``place`` is 0 at the centre of the rest and 1 at the subgroup's, and ``inside`` says who belongs to it. Both are
    by a fit that has not seen the sample. ``odds`` are by the fit to all.
    """

    rows: np.ndarray
    members: Members
    place: np.ndarray
    inside: np.ndarray
    odds: np.ndarray


def members_of(pair: Pair) -> tuple[np.ndarray, Members]:
    rows = np.concatenate([pair.own, pair.facts.trained_on(pair.true)])
    values = np.hstack([block.values(rows) for block in pair.facts.searched])
    values -= values.mean(0)
    tested = np.arange(len(rows)) < len(pair.own)
    axes = scipy.linalg.eigh(
        values.T @ values, subset_by_index=[max(values.shape[1] - COMPONENTS, 0), values.shape[1] - 1]
    )[1]
    mistaken = np.concatenate([pair.mistaken, np.zeros(len(rows) - len(pair.own), bool)])
    return rows, Members((values @ axes).astype(float), tested, mistaken)


def find_subgroup(pair: Pair) -> Candidate:
    rows, members = members_of(pair)
    order = np.lexsort((np.random.default_rng(0).random(len(rows)), members.mistaken, members.tested))
    place, inside = np.empty(len(rows)), np.empty(len(rows), bool)
    for fold in range(FOLDS):
        own = order[fold::FOLDS]
        found = fit_subgroup(members.without(own))
        place[own], inside[own] = found.place(members.values[own]), found.odds(members.values[own]) > 0
    return Candidate(rows, members, place, inside, fit_subgroup(members).odds(members.values))


def _tempered(p: float) -> float:
    """Each fold is judged by a fit to the others, so their evidence is not independent."""
    return float(scipy.special.ndtr(scipy.special.ndtri(np.clip(p, 1e-300, 1 - 1e-12)) / np.sqrt(DEPENDENCE)))


def _chance_of_lack(inside: np.ndarray, tested: np.ndarray, familiarity: float) -> float:
    """That so many members are held-out samples, if training only made them ``familiarity`` times as rare."""
    odds = scipy.stats.nchypergeom_fisher(len(inside), tested.sum(), inside.sum(), familiarity)
    return float(odds.sf((inside & tested).sum() - 1))


def _chance_of_gap(place: np.ndarray) -> float:
    """In one lump (a log-concave density), a stretch holds at least the geometric mean of those on either side."""
    rest, between, own = np.histogram(place, [-0.25, 0.25, 0.75, 1.25])[0] + 0.5
    return float(scipy.special.ndtr(np.log(between**2 / (rest * own)) / np.sqrt(1 / rest + 4 / between + 1 / own)))


def subgroup(pair: Pair) -> Support | None:
    facts, mistaken, (first, other) = pair.facts, pair.mistaken, pair.names
    if not facts.searched:
        raise Untestable(NEEDS_FEATURES)
    if len(pair.own) < FEWEST_SAMPLES:
        raise Untestable(f"{FEWEST_SAMPLES} held-out samples of {first}")
    found = find_subgroup(pair)
    tested, whole = found.members.tested, found.odds > 0
    inside = found.inside[tested]
    agreement = 2 * (inside & whole[tested]).sum() / max(inside.sum() + whole[tested].sum(), 1)
    if (
        min(inside.sum(), (~inside).sum()) < FEWEST_MEMBERS
        or agreement < LEAST_AGREEMENT
        or inside[mistaken].mean() < 0.5
    ):
        return None
    gathered = scipy.stats.hypergeom.sf((inside & mistaken).sum() - 1, len(inside), mistaken.sum(), inside.sum())
    lacking = 1.0 if tested.all() else _tempered(_chance_of_lack(found.inside, tested, facts.familiarity))
    apart = _tempered(_chance_of_gap(found.place))
    evidence = [
        f"It holds {inside[mistaken].mean():.0%} of these errors, counted on samples that were not used to find it."
    ]
    if lacking <= 0.05:
        evidence.append(f"Only {found.inside[~tested].mean():.0%} of the class's training samples are like it.")
    if apart <= 0.05:
        evidence.append("It forms a cluster of its own in the features.")
    rows, clearest = pair.own - facts.tested.start, np.argsort(-found.odds[tested], kind="stable")
    rest = clearest[~inside[clearest]]
    explanation = Explanation(
        cause="subgroup",
        text=(
            f"A part of {first}, {inside.mean():.0%} of it, is taken for {other} {mistaken[inside].mean():.0%} of the "
            f"time, against {mistaken[~inside].mean():.0%} for the rest."
        ),
        evidence=" ".join(evidence),
        traits=" ".join(traits(facts, found.rows, found.inside, tested)),
        advice=f"Cover that part of {first} in training, or see whether it belongs to the class.",
        chart=rates_chart(pair, "the subgroup", inside),
        inside=rows[clearest[inside[clearest]]].tolist(),
        outside=rows[rest[np.unique(np.linspace(len(rest) // 4, len(rest) - 1, EXAMPLES).astype(int))]].tolist(),
    )
    return Support(max(_tempered(gathered), 2 * min(lacking, apart)), excess(inside, mistaken), explanation)
