"""Heads that are refitted to the stored features of a pair and the classes nearest to it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.causes.methods.pair import Pair

CLASSES = 8
"""The pair and its six nearest classes. A head over all classes would take as long as a probe, for each pair."""
FOLDS = 3
"""Each costs a fit, and only one number is estimated from them."""
PENALTY_PER_FEATURE = 0.08
"""As for the probes."""


@dataclass(frozen=True, eq=False)
class Head:
    """A softmax regression on ``block``. ``offsets`` is added to its logits."""

    model: LogisticRegression
    block: Block
    offsets: np.ndarray | float = 0

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The class that it gives each of the rows."""
        return self.model.classes_[self._logits(rows).argmax(1)]

    def log_odds(self, rows: np.ndarray, label: int) -> np.ndarray:
        """Each row's log-odds of that class against all others."""
        logits = self._logits(rows)
        is_label = self.model.classes_ == label
        return logits[:, is_label].ravel() - logsumexp(logits[:, ~is_label], 1)

    def _logits(self, rows: np.ndarray) -> np.ndarray:
        logits = self.model.decision_function(self.block.values(rows))
        if logits.ndim == 1:
            logits = np.column_stack([np.zeros(len(rows)), logits])
        return logits + self.offsets


@dataclass(frozen=True, eq=False)
class Heads:
    """The heads of one pair. Each is fitted to training samples alone, by default in the deepest layer."""

    pair: Pair

    @cached_property
    def classes(self) -> np.ndarray:
        """The pair, and the classes that it is most confused with."""
        both = list(self.pair.classes)
        rates = self.pair.facts.confusions.adjacency
        closeness = np.asarray((rates + rates.T)[both].sum(0)).ravel()
        closeness[both] = np.inf
        return np.argsort(-closeness, kind="stable")[:CLASSES]

    @cached_property
    def trained(self) -> np.ndarray:
        """The rows of those classes' training samples."""
        return np.concatenate([self.pair.facts.trained_on(label) for label in self.classes])

    @cached_property
    def tested(self) -> np.ndarray:
        """The rows of their tested samples."""
        return np.concatenate([self.pair.facts.tested_on(label) for label in self.classes])

    @cached_property
    def plain(self) -> Head:
        """The head that the others are compared with."""
        return self.fit(self.trained)

    @cached_property
    def balanced(self) -> Head:
        """A head that gives the other classes no more weight than the pair's true class.

        It fits a handful of samples better than it will fit new ones, and so still slights their class.
        Cross-validation measures by how much, and the boundary is moved half as far, to lie midway again.
        """
        true = self.pair.true
        of_true = self.pair.facts.trained_on(true)
        head = self.fit(self.trained, balance=True)
        optimism = []
        for first in range(min(FOLDS, len(of_true))):
            fold = of_true[first::FOLDS]
            without_fold = self.fit(self.trained[~np.isin(self.trained, fold)], balance=True)
            optimism += list(head.log_odds(fold, true) - without_fold.log_odds(fold, true))
        return replace(head, offsets=np.where(head.model.classes_ == true, np.mean(optimism) / 2, 0))

    def merge(self, classes: np.ndarray) -> np.ndarray:
        """The classes, with the pair as one."""
        return np.where(classes == self.pair.true, self.pair.predicted, classes)

    def fit(self, rows: np.ndarray, *, merge: bool = False, balance: bool = False, block: Block | None = None) -> Head:
        """A head fitted to some of the ``trained`` rows."""
        facts = self.pair.facts
        block = block or facts.deepest
        values = block.values(rows)
        labels = facts.labels[rows]
        penalty = max(PENALTY_PER_FEATURE * float(values.var(0).sum()), 1e-6)
        model = LogisticRegression(C=1 / penalty, tol=1e-3, max_iter=300)
        model.fit(values, self.merge(labels) if merge else labels, self._class_weights(labels, balance)[labels])
        return Head(model, block)

    def _class_weights(self, labels: np.ndarray, balance: bool) -> np.ndarray:
        facts = self.pair.facts
        classes = len(facts.names)
        read = np.bincount(facts.labels[self.trained], minlength=classes)
        if balance:
            # Raising a small class changes little once the head fits it, so the others are lowered to it.
            fitted = np.bincount(labels, minlength=classes).clip(1)
            return np.minimum(read[self.pair.true] / fitted, np.maximum(read / fitted, 1))
        # Of a large class only a part is read, which stands for all of it.
        weights = np.bincount(facts.labels[facts.training], minlength=classes) / read.clip(1)
        return weights / weights[labels].mean()
