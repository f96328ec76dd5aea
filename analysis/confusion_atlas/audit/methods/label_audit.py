"""The probability that each label is wrong, from features and outputs that have not memorised it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from confusion_atlas.audit.methods import perceptron
from confusion_atlas.audit.methods.confident_joint import confident_disagreements
from confusion_atlas.audit.methods.discriminant import Block, cross_validated
from confusion_atlas.audit.methods.habits import Habit, find_habits, is_scattered
from confusion_atlas.audit.methods.label_noise import Opinions, true_classes
from confusion_atlas.values.scores import Scores

RIVALS = 7
STAND_INS = 2
VOTE_PRIOR = 0.02
LEAST_PROBABILITY = 1e-8
MISSED_BELOW = 0.6
FEWEST_FOR_A_PERCEPTRON = 5000
PERCEPTRON_BLOCKS = 3


@dataclass(frozen=True, eq=False)
class Evidence:
    """It takes ``blocks`` of features, or the ``outputs`` of some epochs. ``neighbours`` is (samples, a few) rows."""

    classes: int
    labels: np.ndarray
    sources: np.ndarray
    blocks: Sequence[Block] = ()
    outputs: Sequence[Scores] = ()
    neighbours: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Verdicts:
    """``suggested`` is each sample's likeliest other class, with its ``confidence``.

    ``support`` is the probability of the given label, by the evidence alone.
    ``agreement`` is the share of the labels that the evidence alone arrives at, and ``anchored`` the share of the
    clearest samples where it does not. ``disagreements`` counts the samples that are confidently of another class.
    """

    p_wrong: np.ndarray
    suggested: np.ndarray
    confidence: np.ndarray
    support: np.ndarray
    agreement: float
    anchored: float
    disagreements: int


def audit_labels(evidence: Evidence) -> Verdicts:
    """A probe partly learns wrong labels that are systematic, so it is fitted again without the suspects."""
    if not evidence.blocks:
        return _judged(_opinions(evidence, None))
    candidates, logits = probed = _probed(evidence, np.ones(len(evidence.labels), bool))
    habits = list(find_habits(candidates[:, : 1 + RIVALS], logits[:, : 1 + RIVALS], evidence.sources))
    if evidence.neighbours is not None:
        habits = [own for own in habits if is_scattered(own, evidence.labels, evidence.sources, evidence.neighbours)]
    trusted = _with_habits(_judged(_opinions(evidence, probed), slips_only=True), habits).p_wrong <= 0.5
    opinions = _opinions(evidence, _probed(evidence, trusted))
    if len(trusted) >= FEWEST_FOR_A_PERCEPTRON:
        blocks, targets = evidence.blocks[-PERCEPTRON_BLOCKS:], true_classes(opinions).after
        further = perceptron.cross_validated(blocks, opinions.candidates, targets, evidence.classes)
        opinions = replace(opinions, logits=np.dstack([opinions.logits, further]))
    return _with_habits(_judged(opinions), habits)


def _with_habits(verdicts: Verdicts, habits: Sequence[Habit]) -> Verdicts:
    """A habit knows only two classes, so it speaks only where the verdicts have missed much of it."""
    p_wrong, suggested, confidence = verdicts.p_wrong.copy(), verdicts.suggested.copy(), verdicts.confidence.copy()
    for habit in habits:
        seen = verdicts.p_wrong[habit.rows] @ (verdicts.suggested[habit.rows] == habit.true)
        if seen < MISSED_BELOW * habit.probability.sum():
            higher = habit.probability > p_wrong[habit.rows]
            rows = habit.rows[higher]
            p_wrong[rows] = confidence[rows] = habit.probability[higher]
            suggested[rows] = habit.true
    support = np.where(p_wrong > verdicts.p_wrong, np.minimum(verdicts.support, 1 - p_wrong), verdicts.support)
    return replace(verdicts, p_wrong=p_wrong, suggested=suggested, confidence=confidence, support=support)


def _opinions(evidence: Evidence, probed: tuple[np.ndarray, np.ndarray] | None) -> Opinions:
    classes, labels, outputs, opinions = evidence.classes, evidence.labels, evidence.outputs, []
    if probed is not None:
        named, candidates = min(1 + RIVALS, classes), probed[0]
        opinions.append(probed[1])
    else:
        top = outputs[-1].top
        rivals = np.take_along_axis(top, np.argsort(top == labels[:, None], axis=1, kind="stable"), 1)[:, :-1]
        named, candidates = top.shape[1], _with_stand_ins(np.column_stack([labels, rivals]), classes)
    if outputs:
        opinions.append(np.mean([_log_probabilities(scores, candidates, classes) for scores in outputs], 0))
    if evidence.neighbours is not None:
        opinions.append(_votes(labels[evidence.neighbours], candidates))
    counts = np.ones(candidates.shape[1])
    counts[named:] = (classes - named) / max(len(counts) - named, 1)
    return Opinions(classes, candidates, named, counts, np.stack(opinions, 2), evidence.sources)


def _judged(opinions: Opinions, slips_only: bool = False) -> Verdicts:
    found, named = true_classes(opinions, slips_only), opinions.named
    suggested = opinions.candidates[np.arange(len(found.after)), 1 + found.after[:, 1:named].argmax(1)]
    agreement = float(np.mean(found.before[:, :named].argmax(1) == 0))
    p_wrong, confidence = found.after[:, 1:].sum(1), found.after[:, 1:named].max(1)
    disagreements = confident_disagreements(found.before[:, :named], opinions.candidates[:, :named], opinions.classes)
    return Verdicts(p_wrong, suggested, confidence, found.before[:, 0], agreement, found.anchored, disagreements)


def _probed(evidence: Evidence, trusted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's candidates and their logits. The output's two favourites are among them."""
    named = min(1 + RIVALS, evidence.classes)
    labels, shape = evidence.labels, (len(trusted), min(named + STAND_INS, evidence.classes))
    candidates, found = np.empty(shape, np.int32), np.empty(shape, np.float32)
    for rows, logits in cross_validated(evidence.blocks, labels, evidence.classes, trusted):
        cost = -logits
        for scores in evidence.outputs[-1:]:
            np.put_along_axis(cost, scores.top[rows, :2], -np.inf, 1)
        cost[np.arange(len(rows)), labels[rows]] = np.inf
        rivals = np.argpartition(cost, named - 2, axis=1)[:, : named - 1]
        candidates[rows] = _with_stand_ins(np.column_stack([labels[rows], rivals]), evidence.classes)
        found[rows] = np.take_along_axis(logits, candidates[rows], 1)
    return candidates, found


def _with_stand_ins(candidates: np.ndarray, classes: int) -> np.ndarray:
    """With a few of the other classes, drawn at random, to stand for them all. Memory thus follows the samples."""
    random = np.random.default_rng(0)
    for _ in range(min(STAND_INS, classes - candidates.shape[1])):
        drawn = random.integers(classes - candidates.shape[1], size=len(candidates))
        for taken in np.sort(candidates, 1).T:
            drawn += drawn >= taken
        candidates = np.column_stack([candidates, drawn])
    return candidates


def _log_probabilities(scores: Scores, candidates: np.ndarray, classes: int) -> np.ndarray:
    """The classes beyond the stored top share what is left. A forest's zeros are only below its smallest step."""
    rest = (1 - scores.probability.sum(1)) / max(classes - scores.top.shape[1], 1)
    found = np.repeat(np.minimum(rest, scores.probability[:, -1])[:, None], candidates.shape[1], 1)
    for top, probability in zip(scores.top.T, scores.probability.T, strict=True):
        np.copyto(found, probability[:, None], where=candidates == top[:, None])
    found[:, 0] = scores.own
    floor = min(scores.probability[scores.probability > 0].min(initial=1) / 2, 0.1 / classes)
    return np.log(np.maximum(found, max(floor, LEAST_PROBABILITY)))


def _votes(around: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The log of each candidate's share of the neighbours' labels. The nearest count most."""
    weights = np.arange(1, around.shape[1] + 1, dtype=np.float32) ** -0.5
    shares = np.stack([(around == column[:, None]) @ weights for column in candidates.T], 1) / weights.sum()
    return np.log(shares + VOTE_PRIOR)
