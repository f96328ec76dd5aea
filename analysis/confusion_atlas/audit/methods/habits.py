"""Habits: a large part of one class that is given one other label.

A model learns such a mistake as an overlap of the two classes. But along the line between them an overlap fades,
while a habit holds its rate among the clearest samples.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import expit

FEWEST_SAMPLES = 8
LEAST_RATE = 0.1
LEAST_GAINS = (5.0, 1.0)
"""In log-likelihood, over an overlap: to find a habit in the largest source, and to find it again in another."""
STRAYS = (0.03, 0.2)
"""The least and the most rate that an overlap may keep however clear the samples are."""
STRAYS_BY_SLOPE = 0.4
"""Of two classes that overlap broadly, the wider one reaches even the other's far end."""
NEIGHBOURS = 5
MOST_HUDDLING = 1.6
"""The odds of the other label among the suspects' neighbours, over those among the neighbours of the class's rest."""


@dataclass(frozen=True, eq=False)
class Habit:
    """The ``rows`` share a label and a source, and each is of the class ``true`` with its ``probability``."""

    true: int
    rows: np.ndarray
    probability: np.ndarray


def find_habits(candidates: np.ndarray, logits: np.ndarray, sources: np.ndarray) -> Iterator[Habit]:
    """``candidates`` is (samples, a few) classes with the label first, and ``logits`` are theirs, out of fold.

    What a held-out split alone shows is more likely a part of a class that the training lacked, and is passed over.
    """
    labels, favourite = candidates[:, 0], candidates[np.arange(len(logits)), logits.argmax(1)]
    by_size = np.argsort(-np.bincount(sources), kind="stable")
    largest, classes = sources == by_size[0], candidates.max() + 1
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=classes))[:-1])
    missed = np.column_stack([favourite, labels])[largest & (favourite != labels)]
    pairs, counts = np.unique(missed, axis=0, return_counts=True)
    sizes = np.bincount(labels[largest], minlength=classes)[pairs[:, 0]]
    for true, given in pairs[counts >= np.maximum(FEWEST_SAMPLES, LEAST_RATE / 2 * sizes)].tolist():
        both = np.concatenate([members[true], members[given]])
        both = both[np.isin(favourite[both], (true, given))]
        for rank, source in enumerate(by_size):
            rows = both[sources[both] == source]
            leaning = np.subtract(*(_logit_of(each, candidates[rows], logits[rows]) for each in (true, given)))
            if (found := _mislabelled(leaning, labels[rows] == given, LEAST_GAINS[rank > 0])) is not None:
                yield Habit(true, rows[labels[rows] == given], found)
            elif rank == 0:
                break


def is_scattered(habit: Habit, labels: np.ndarray, sources: np.ndarray, neighbours: np.ndarray) -> bool:
    """A habit's samples lie among the rest of their class. Ones that huddle are a corner of the class that they are
    labelled as, which a line misplaces."""
    given, source = labels[habit.rows[0]], sources[habit.rows[0]]

    def odds_around(rows: np.ndarray) -> float:
        around = labels[neighbours[rows]]
        of_pair = np.isin(around, (given, habit.true))
        nearest = around[of_pair & (of_pair.cumsum(1) <= NEIGHBOURS)]
        return (np.sum(nearest == given) + 1) / (np.sum(nearest != given) + 1)

    rest = np.flatnonzero((labels == habit.true) & (sources == source))
    return bool(odds_around(habit.rows[habit.probability > 0.5]) <= MOST_HUDDLING * odds_around(rest))


def _logit_of(index: int, candidates: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """A class that is no candidate has at most the lowest logit of those that are."""
    return np.where(candidates == index, logits, logits.min(1, keepdims=True)).max(1)


def _mislabelled(leaning: np.ndarray, other: np.ndarray, least_gain: float) -> np.ndarray | None:
    """For each sample with the ``other`` label, the probability that it is of the class that ``leaning`` points to."""
    if min(other.sum(), (~other).sum()) < FEWEST_SAMPLES:
        return None
    along = (leaning - leaning.mean()).astype(float) / (leaning.std() + 1e-9)

    def chances(slope: float, shift: float, rate: float, back: float) -> tuple[np.ndarray, np.ndarray]:
        """Of having the other label wrongly, and rightly."""
        inside = expit(slope * along + shift)
        return inside * rate, (1 - inside) * (1 - back)

    def loss(parameters: np.ndarray) -> float:
        chance = np.add(*chances(*parameters))
        return -np.log(np.where(other, chance, 1 - chance)).sum()

    def best(slope: float, most: float) -> OptimizeResult:
        return minimize(loss, [slope, 0, most / 2, 0.01], bounds=[(0, 12), (-12, 12), (1e-3, most), (1e-3, 0.5)])

    holding = best(4, 0.6)
    fading = best(1, np.clip(STRAYS_BY_SLOPE / max(holding.x[0], 1), *STRAYS))
    if fading.fun - holding.fun < least_gain or holding.x[2] < LEAST_RATE:
        return None
    wrong, right = chances(*holding.x)
    return (wrong / (wrong + right))[other]
