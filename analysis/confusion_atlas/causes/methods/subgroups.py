"""A part of a class in which its errors gather, found in the features and confirmed on samples that did not suggest it.

The samples nearest a boundary hold the errors of any pair. They are the tail of one lump, though, and as common in
training as elsewhere. A subgroup must be a lump of its own, or be lacking in training.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from confusion_atlas.causes.methods.gathering import chance_of_gathering, excess, rates_chart
from confusion_atlas.causes.methods.lacking import Densities
from confusion_atlas.causes.methods.mixture import Members, fit_subgroup
from confusion_atlas.causes.methods.pair import NEEDS_FEATURES, Pair, Support, Untestable
from confusion_atlas.causes.methods.traits import traits
from confusion_atlas.causes.results import Explanation
from confusion_atlas.graphs.significance import LEVEL

FOLDS = 5
COMPONENTS = 100
LUMP_COMPONENTS = 24
FEWEST_SAMPLES = 20
FEWEST_TRAINING = 10
FEWEST_MEMBERS = 4
LEAST_AGREEMENT = 0.6
DEPENDENCE = 1.5
EXAMPLES = 8


@dataclass(frozen=True, eq=False)
class Candidate:
    """For each of a search's rows: whether it is ``inside``, by a fit that has not seen it, and its ``odds`` by the fit
    to all. ``p`` is the chance of what sets it apart from a mere tail, which ``evidence`` says in words."""

    inside: np.ndarray
    odds: np.ndarray
    p: float
    evidence: str


class Search:
    """Among ``rows``: a class's ``tested`` samples, and then its training ones."""

    def __init__(self, pair: Pair) -> None:
        self.pair, self.rows = pair, np.concatenate([pair.own, pair.facts.trained_on(pair.true)])
        self.tested = np.arange(len(self.rows)) < len(pair.own)
        self.mistaken = np.concatenate([pair.mistaken, np.zeros(len(self.rows) - len(pair.own), bool)])
        order = np.lexsort((np.random.default_rng(0).random(len(self.rows)), self.mistaken, self.tested))
        self.folds = [order[fold::FOLDS] for fold in range(FOLDS)]

    @cached_property
    def components(self) -> np.ndarray:
        """The class's own principal components, the widest last."""
        values = np.hstack([block.values(self.rows) for block in self.pair.facts.searched])
        values -= values.mean(0)
        width = values.shape[1]
        axes = scipy.linalg.eigh(values.T @ values, subset_by_index=[max(width - COMPONENTS, 0), width - 1])[1]
        return (values @ axes).astype(float)

    def lacking(self) -> Candidate:
        """A held-out sample weighs up to twice as much where the model is wrong about it."""
        pair, facts, tested = self.pair, self.pair.facts, self.tested
        weights, inside = np.ones(len(tested)), np.empty(len(tested), bool)
        right = facts.scores.own if facts.scores else (facts.predicted == facts.labels)[facts.tested]
        weights[tested] = 2 - right[pair.own - facts.tested.start]
        densities = Densities.of(self.components, tested, weights)
        for own in self.folds:
            inside[own] = densities.lack(~np.isin(np.arange(len(tested)), own))[own] > 0
        return Candidate(
            inside,
            densities.lack(np.ones(len(tested), bool)),
            _tempered(_chance_of_lack(inside, tested, facts.familiarity)),
            f"Only {inside[~tested].mean():.0%} of the class's training samples are like it.",
        )

    def lump(self) -> Candidate:
        members = Members(self.components[:, -LUMP_COMPONENTS:], self.tested, self.mistaken)
        place, inside = np.empty(len(self.rows)), np.empty(len(self.rows), bool)
        for own in self.folds:
            found = fit_subgroup(members.without(own))
            place[own], inside[own] = found.place(members.values[own]), found.odds(members.values[own]) > 0
        odds, p = fit_subgroup(members).odds(members.values), _tempered(_chance_of_gap(place))
        return Candidate(inside, odds, p, "It forms a cluster of its own in the features.")

    def candidates(self) -> list[Candidate]:
        return [self.lacking(), self.lump()] if (~self.tested).sum() >= FEWEST_TRAINING else [self.lump()]

    def holds_the_errors(self, found: Candidate) -> bool:
        """And whether it is much the same part, whichever samples it is found on."""
        inside, whole, mistaken = found.inside[self.tested], found.odds[self.tested] > 0, self.pair.mistaken
        return bool(
            min(inside.sum(), (~inside).sum()) >= FEWEST_MEMBERS
            and 2 * (inside & whole).sum() >= LEAST_AGREEMENT * (inside.sum() + whole.sum())
            and _tempered(chance_of_gathering(inside, mistaken)) <= LEVEL
        )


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
    search = Search(pair)
    candidates = search.candidates()
    if not (holding := list(filter(search.holds_the_errors, candidates))):
        return None
    found, tested = min(holding, key=lambda each: each.p), search.tested
    inside = found.inside[tested]
    held = f"It holds {inside[mistaken].mean():.0%} of these errors, counted on samples that were not used to find it."
    rows, clearest = pair.own - facts.tested.start, np.argsort(-found.odds[tested], kind="stable")
    rest = clearest[~inside[clearest]]
    explanation = Explanation(
        cause="subgroup",
        text=(
            f"A part of {first}, {inside.mean():.0%} of it, is taken for {other} {mistaken[inside].mean():.0%} of the "
            f"time, against {mistaken[~inside].mean():.0%} for the rest."
        ),
        evidence=f"{held} {found.evidence}",
        traits=" ".join(traits(facts, search.rows, found.inside, tested)),
        advice=f"Cover that part of {first} in training, or see whether it belongs to the class.",
        chart=rates_chart(pair, "the subgroup", inside),
        inside=rows[clearest[inside[clearest]]].tolist(),
        outside=rows[rest[np.unique(np.linspace(len(rest) // 4, len(rest) - 1, EXAMPLES).astype(int))]].tolist(),
    )
    return Support(found.p * len(candidates), excess(inside, mistaken), explanation)
