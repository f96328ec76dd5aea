"""What the test of a cause is given, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.causes.results import Explanation, Remedy
from confusion_atlas.values.frames import Confusions
from confusion_atlas.values.scores import Scores
from confusion_atlas.views.slicing import Slices

MOST_TRAINING = 1000
MOST_TESTED = 20_000
"""At most so many samples of a class are read, so that a pair takes no longer as the dataset grows."""
FEWEST_TRAINING = 2
"""Of each class, so that one is left when the other is held out in a fold."""
NEEDS_FEATURES = "stored features"


class Untestable(Exception):
    """The run lacks what a test needs. The message completes "It needs"."""


@dataclass(frozen=True, eq=False)
class Facts:
    """Arrays have a row for each of a run's samples. The examined frame is that of the rows in ``tested``.

    ``predicted`` is its class for those, and ``probes`` has that of each layer's probe of the true labels, by depth.
    ``layers`` are the features of its epoch, by depth. ``searched`` are those of the last epoch that has not memorised
    the training labels, and ``earliest`` is the first layer of the first epoch, which has learnt the least of them.
    ``slices`` and ``scores`` are of the tested rows alone. ``p_wrong`` is NaN for the labels that were not audited,
    and ``queue`` has the rows that the audit finds worth a look.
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
    earliest: Block | None = None
    queue: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    @cached_property
    def confusions(self) -> Confusions:
        return Confusions.of(len(self.names), self.labels[self.tested], self.predicted[self.tested])

    @property
    def deepest(self) -> Block:
        """The features that the model's head reads, or the nearest to them."""
        return list(self.layers.values())[-1]

    def trained_on(self, label: int) -> np.ndarray:
        """The rows of the class's training samples, apart from any that are tested."""
        rows = np.flatnonzero(self.training & (self.labels == label))
        is_tested = (rows >= self.tested.start) & (rows < self.tested.stop)
        return at_most(rows[~is_tested], MOST_TRAINING)

    def tested_on(self, label: int) -> np.ndarray:
        """The rows of the class's tested samples."""
        return at_most(self.tested.start + np.flatnonzero(self.labels[self.tested] == label), MOST_TESTED)


def at_most(rows: np.ndarray, most: int) -> np.ndarray:
    """The rows, or a random choice of that many of them, in order."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


@dataclass(frozen=True, eq=False)
class Pair:
    """The confusion of ``true`` for ``predicted``."""

    facts: Facts
    true: int
    predicted: int

    @property
    def classes(self) -> tuple[int, int]:
        return self.true, self.predicted

    @property
    def names(self) -> tuple[str, str]:
        return self.facts.names[self.true], self.facts.names[self.predicted]

    @cached_property
    def of_true(self) -> np.ndarray:
        """The rows of the tested samples of ``true``."""
        return self.facts.tested_on(self.true)

    @cached_property
    def mistaken(self) -> np.ndarray:
        """Which of ``of_true`` are taken for ``predicted``."""
        return self.facts.predicted[self.of_true] == self.predicted

    @cached_property
    def tested(self) -> np.ndarray:
        """``of_true``, and then the rows of the tested samples of ``predicted``."""
        return np.concatenate([self.of_true, self.facts.tested_on(self.predicted)])

    @cached_property
    def trained(self) -> np.ndarray:
        """The rows of both classes' training samples."""
        return np.concatenate([self.facts.trained_on(label) for label in self.classes])

    def is_second(self, rows: np.ndarray) -> np.ndarray:
        """Which of the rows have the label ``predicted``."""
        return self.facts.labels[rows] == self.predicted

    @property
    def lack_for_a_fit(self) -> str | None:
        """What is missing to fit a classifier of the two to the stored features."""
        if not self.facts.layers:
            return NEEDS_FEATURES
        sizes = np.bincount(self.is_second(self.trained), minlength=2)
        return "training samples of both classes" if sizes.min() < FEWEST_TRAINING else None

    def require_features(self) -> None:
        """Raise unless a classifier of the two can be fitted."""
        if lack := self.lack_for_a_fit:
            raise Untestable(lack)


@dataclass(frozen=True, eq=False)
class Support:
    """``p`` is the probability of such evidence without the cause. ``explained`` is from 0 to 1 for each error.

    ``remedy`` is costly, so it is called only if the cause stands. Where it shows no gain, ``advice_without_gain``
    replaces the explanation's advice. A cause that ``yields`` is the last to be credited with an error.
    """

    p: float
    explained: np.ndarray
    explanation: Explanation
    remedy: Callable[[], Remedy] | None = None
    advice_without_gain: str = ""
    yields: bool = False


def net_share_fixed(wrong_before: np.ndarray, wrong_after: np.ndarray) -> np.ndarray:
    """For each sample, 1 if a change puts it right, scaled down so that the sum is net of the errors that it adds."""
    fixed = wrong_before & ~wrong_after
    broken = wrong_after & ~wrong_before
    return fixed * max(1 - broken.sum() / max(fixed.sum(), 1), 0)
