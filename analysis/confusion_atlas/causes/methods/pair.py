"""What the tests of a cause are given, and what they return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.causes.results import Bar, Explanation, Remedy
from confusion_atlas.graphs.significance import at_least, wilson
from confusion_atlas.values.frames import Confusions
from confusion_atlas.values.scores import LEAST_PROBABILITY, Scores
from confusion_atlas.views.slicing import Slices

MOST_TRAINING = 1000
MOST_TESTED = 20_000
FEWEST_TRAINING = 2


class Untestable(Exception):
    """The run lacks what a test needs. The message completes "It needs"."""


NEEDS_FEATURES = "stored features"


@dataclass(frozen=True, eq=False)
class Facts:
    """Arrays have a row for each of a run's samples. The examined frame is that of the rows in ``tested``.

    ``predicted`` is its class for those, and ``probes`` has that of each layer's probe of the true labels, by depth.
    ``layers`` are the features of its epoch, by depth. ``searched`` are those in which subgroups are sought: a probe on
    them errs ``familiarity`` times as often on held-out samples as on training ones.
    ``slices`` and ``scores`` are of the tested rows alone. ``p_wrong`` is NaN for the labels that were not audited.
    ``metadata_columns`` are the slices' columns that the user gave. The others are measured.
    """

    names: Sequence[str]
    labels: np.ndarray
    training: np.ndarray
    tested: slice
    predicted: np.ndarray
    slices: Slices
    p_wrong: np.ndarray
    suggested: np.ndarray
    texts: pd.Series
    train_counts: np.ndarray | None = None
    scores: Scores | None = None
    probes: Mapping[str, np.ndarray] = field(default_factory=dict)
    layers: Mapping[str, Block] = field(default_factory=dict)
    searched: Sequence[Block] = ()
    familiarity: float = 1
    metadata_columns: Sequence[str] = ()

    @cached_property
    def confusions(self) -> Confusions:
        return Confusions.of(len(self.names), self.labels[self.tested], self.predicted[self.tested])

    def trained_on(self, label: int) -> np.ndarray:
        rows = np.flatnonzero(self.training & (self.labels == label))
        return _at_most(rows[(rows < self.tested.start) | (rows >= self.tested.stop)], MOST_TRAINING)

    def tested_on(self, label: int) -> np.ndarray:
        return _at_most(self.tested.start + np.flatnonzero(self.labels[self.tested] == label), MOST_TESTED)


def _at_most(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


@dataclass(frozen=True, eq=False)
class Pair:
    """The confusion of ``true`` for ``predicted``."""

    facts: Facts
    true: int
    predicted: int

    @property
    def names(self) -> tuple[str, str]:
        return self.facts.names[self.true], self.facts.names[self.predicted]

    @cached_property
    def own(self) -> np.ndarray:
        """The tested samples of ``true``."""
        return self.facts.tested_on(self.true)

    @cached_property
    def mistaken(self) -> np.ndarray:
        """Which of ``own`` are taken for ``predicted``."""
        return self.facts.predicted[self.own] == self.predicted

    @cached_property
    def leaning(self) -> np.ndarray | None:
        """For each of ``own``, the model's log-odds of ``predicted`` against ``true``, or else a bound on them."""
        if self.facts.scores is None:
            return None
        scores = self.facts.scores.take(self.own - self.facts.tested.start)
        other = np.fmax(scores.probability_of(self.predicted), scores.probability[:, -1])
        return np.log(other.clip(LEAST_PROBABILITY)) - np.log(scores.own.clip(LEAST_PROBABILITY))

    @cached_property
    def tested(self) -> np.ndarray:
        """``own``, and then the tested samples of ``predicted``."""
        return np.concatenate([self.own, self.facts.tested_on(self.predicted)])

    @cached_property
    def trained(self) -> np.ndarray:
        return np.concatenate([self.facts.trained_on(self.true), self.facts.trained_on(self.predicted)])

    def require_features(self) -> None:
        if not self.facts.layers:
            raise Untestable(NEEDS_FEATURES)
        if (
            min(np.sum(self.facts.labels[self.trained] == each) for each in (self.true, self.predicted))
            < FEWEST_TRAINING
        ):
            raise Untestable("training samples of both classes")


@dataclass(frozen=True, eq=False)
class Support:
    """``p`` is the chance of such evidence without the cause. ``explained`` is from 0 to 1 for each of the errors.

    ``remedy`` is costly, so it is called only if the cause stands. One that ``yields`` is the last to be credited.
    """

    p: float
    explained: np.ndarray
    explanation: Explanation
    remedy: Callable[[], Remedy] | None = None
    yields: bool = False


def share_bar(label: str, among: np.ndarray, marked: bool = False) -> Bar:
    low, high = wilson(float(among.sum()), len(among))
    return Bar(label=label, value=among.sum() / max(len(among), 1), low=float(low), high=float(high), marked=marked)


def mended(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For each sample, its part in the errors that were made ``before`` and not ``after``, less the new ones."""
    fixed = before & ~after
    return fixed * max(1 - (after & ~before).sum() / max(fixed.sum(), 1), 0)


def sign_test(fixed: np.ndarray, broken: np.ndarray) -> float:
    """McNemar's exact test that more samples are fixed than broken."""
    return float(at_least(fixed.sum(), fixed.sum() + broken.sum(), 0.5))
