"""How labels go wrong, fitted to the labels themselves, and from it each sample's true class.

A sample's true class c has the probability q(c), a softmax of weighted opinions. Against being labelled c, its odds
of another label y are those of a slip, which depend on the two classes alone, plus those of a misjudgement, which
grow with √q(y). Expectation maximisation fits the weights and the odds.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from confusion_atlas.audit.methods.anchors import Clearest

FEWEST_ROUNDS = 8
MOST_ROUNDS = 40
SETTLED = 0.003
"""The relative change in the number of wrong labels at which the fit ends."""
FITTING_SAMPLES = 20_000
LEAST_SLIPS = 0.7
"""Of the anchored odds. Without a floor, a model that has learnt the noise explains it all away."""
MOST_MISJUDGEMENT = 12.0
"""Times the anchored odds, so that labels which are right on clear samples are trusted on hard ones too."""
MISJUDGEMENT_PRIOR = 1.0
CLARITY = 12
"""Slips are counted with the weight max(q) to this power, or a model's favourite mistakes would count as slips."""
MISJUDGEMENT_CLARITY = 30
"""Where the model is in doubt, a misjudgement cannot be told from its error, and is taken for one."""
CLASS_PRIOR = 10.0
PAIR_PRIORS = (1.0, 4.0, 16.0, 64.0, 1024.0)


@dataclass(frozen=True, eq=False)
class Opinions:
    """``candidates`` is (samples, a few) classes, with the given label first.

    Beyond the first ``named`` columns they are drawn at random, and each stands for ``counts`` classes.
    ``logits`` is (samples, candidates, opinions), and must not have learnt a sample's own label.
    Each of the ``sources``, such as a split, has its own share of wrong labels.
    """

    classes: int
    candidates: np.ndarray
    named: int
    counts: np.ndarray
    logits: np.ndarray
    sources: np.ndarray


@dataclass(frozen=True, eq=False)
class Posterior:
    """Each candidate's probability of being the true class, ``before`` and ``after`` the label is seen.

    ``anchored`` is the share of the clearest samples that have another label.
    """

    before: np.ndarray
    after: np.ndarray
    anchored: float


def true_classes(opinions: Opinions, slips_only: bool = False) -> Posterior:
    fit, wrong = _Fit(opinions, slips_only), 0.0
    for done in range(1, MOST_ROUNDS + 1):
        posterior = fit.improve()
        before, wrong = wrong, posterior.after[:, 1:].sum()
        if done >= FEWEST_ROUNDS and abs(wrong - before) <= SETTLED * (wrong + 10):
            break
    return posterior


class _Fit:
    """A sample's own label is left out of its class's and its pair's odds, which it would otherwise confirm."""

    def __init__(self, opinions: Opinions, slips_only: bool) -> None:
        self.opinions, candidates = opinions, opinions.candidates
        pairs = candidates[:, 1:].astype(np.int64) * opinions.classes + candidates[:, :1]
        self.pairs = np.unique(pairs, return_inverse=True)[1]
        self.some = np.random.default_rng(0).permutation(len(candidates))[:FITTING_SAMPLES]
        self.slips = np.full(opinions.sources.max() + 1, 0.05)
        self.misjudgement = np.full(len(self.slips), 0.0 if slips_only else 2.0)
        self.of_class = np.ones(candidates.shape)
        self.towards = np.full(pairs.shape, 1 / (opinions.classes - 1))
        self.weights = np.full(opinions.logits.shape[2], 0.5 / opinions.logits.shape[2])
        self.weights = self._likeliest(np.where(np.arange(candidates.shape[1]), 0.1 / opinions.classes, 1))

    def improve(self) -> Posterior:
        opinions, sources = self.opinions, self.opinions.sources
        q = softmax(opinions.logits @ self.weights + np.log(opinions.counts), 1)
        clearest = Clearest(q / opinions.counts, opinions.candidates)
        anchored, rates = clearest.rates(sources)
        anchors, most = rates / (1 - rates), clearest.most_odds(sources, opinions.classes)
        slipping = np.maximum(self.slips, LEAST_SLIPS * anchors)[sources, None] * self.of_class
        slipping = np.minimum(slipping, most[sources[:, None], opinions.candidates])
        likeness = np.sqrt(q / opinions.counts)
        doubt = max((likeness @ opinions.counts - likeness.max(1)).mean(), 1)
        likeness *= (self.misjudgement * anchors / doubt)[sources, None]
        misjudging = (likeness @ opinions.counts)[:, None] - likeness
        total, slip = 1 + slipping + misjudging, slipping[:, 1:] * self.towards
        odds = np.hstack([np.ones((len(q), 1)), slip + likeness[:, :1] + 1e-30])
        after = q * odds / total
        after /= after.sum(1, keepdims=True)

        slipped, exposure = after[:, 1:] * slip / odds[:, 1:], after / total
        clear = q.max(1, keepdims=True) ** MISJUDGEMENT_CLARITY
        misjudged, due = (self._by_source(clear * own) for own in (after[:, 1:] - slipped, exposure * misjudging))
        step = (misjudged.clip(0) + MISJUDGEMENT_PRIOR) / (due + MISJUDGEMENT_PRIOR * self.misjudgement + 1e-9)
        most_misjudgement = MOST_MISJUDGEMENT * clearest.certainty(sources)
        self.misjudgement = np.minimum(self.misjudgement * step, most_misjudgement)
        clear = q.max(1, keepdims=True) ** CLARITY
        slipped, exposure = slipped * clear, exposure * clear
        self.slips = (self._by_source(slipped) + anchors) / (self._by_source(exposure * self.of_class) + 1)
        counted = _of_others(opinions.candidates, slipped)
        due = _of_others(opinions.candidates, exposure * self.slips[sources, None])
        self.of_class = (counted + CLASS_PRIOR) / (due + CLASS_PRIOR)
        self.of_class /= (self.of_class * after).sum() / len(q)

        # Slips may go anywhere, or each class's to a few others. The labels say which.
        some, in_pair, others = self.some, _of_others(self.pairs, slipped), opinions.classes - 1
        chance = q[some] / total[some]
        otherwise = chance[:, 0] + chance[:, 1:].sum(1) * likeness[some, 0] + 1e-30
        reach = chance[:, 1:] * slipping[some, 1:]

        def shares(prior: float, rows: np.ndarray | slice) -> np.ndarray:
            return (in_pair[rows] + prior / others) / (counted[rows, 1:] + prior)

        fits = [np.log(otherwise + (reach * shares(prior, some)).sum(1)) @ clear[some, 0] for prior in PAIR_PRIORS]
        self.towards = shares(PAIR_PRIORS[np.argmax(fits)], slice(None))
        # The odds follow the weights in turn, and whole steps would swing.
        self.weights = (self.weights + self._likeliest(odds[some] / total[some])) / 2
        return Posterior(q, after, anchored)

    def _by_source(self, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(self.opinions.sources, amounts.sum(1))

    def _likeliest(self, likelihood: np.ndarray) -> np.ndarray:
        """The opinions' weights that make the labels likeliest. ``likelihood`` is theirs under each candidate."""
        logits, offset = self.opinions.logits[self.some], np.log(self.opinions.counts)
        flat = logits.reshape(-1, len(self.weights)).astype(float)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            q = softmax((flat @ weights).reshape(logits.shape[:2]) + offset, 1)
            joint = q * likelihood
            chance = joint.sum(1, keepdims=True)
            return -np.log(chance).mean(), (q - joint / chance).ravel() @ flat / len(q)

        bounds = [(0, 6)] * len(self.weights)
        return minimize(loss, self.weights, jac=True, bounds=bounds, options={"maxiter": 8}).x


def _of_others(keys: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """For each key, the total of all other samples' amounts, which belong to the last columns of ``keys``."""
    last = slice(-amounts.shape[1], None)
    totals = np.bincount(keys[:, last].ravel(), amounts.ravel(), keys.max() + 1)[keys]
    totals[:, last] -= amounts
    return totals.clip(0)
