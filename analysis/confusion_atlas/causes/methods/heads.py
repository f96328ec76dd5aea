"""Heads that are refitted to the stored features of a pair and the classes nearest to it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.audit.results import LISTED
from confusion_atlas.causes.methods.pair import Pair

if TYPE_CHECKING:
    from sklearn.linear_model import LogisticRegression

CLASSES = 8
FOLDS = 3
PENALTY_PER_FEATURE = 0.08
"""As for the probes."""


@dataclass(frozen=True, eq=False)
class Head:
    """``raised`` is a class, and what is added to its logit."""

    model: "LogisticRegression"
    block: Block
    raised: tuple[int, float] = (-1, 0)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The class that it gives each."""
        return self.model.classes_[self._logits(rows).argmax(1)]

    def odds(self, rows: np.ndarray, of: int) -> np.ndarray:
        logits, own = self._logits(rows), self.model.classes_ == of
        return logits[:, own].ravel() - logsumexp(logits[:, ~own], 1)

    def _logits(self, rows: np.ndarray) -> np.ndarray:
        logits = self.model.decision_function(self.block.values(rows))
        if logits.ndim == 1:
            logits = np.column_stack([np.zeros(len(rows)), logits])
        return logits + self.raised[1] * (self.model.classes_ == self.raised[0])


@dataclass(frozen=True, eq=False)
class Heads:
    """Each is fitted to training samples alone, and all but ``on`` to the deepest layer."""

    pair: Pair
    _by_layer: dict[str, Head] = field(default_factory=dict)

    @cached_property
    def classes(self) -> np.ndarray:
        """The pair, and those that it is most confused with."""
        pair, rates = self.pair, self.pair.facts.confusions.adjacency
        both = [pair.true, pair.predicted]
        ties = np.asarray((rates + rates.T)[both].sum(0)).ravel()
        ties[both] = np.inf
        return np.argsort(-ties, kind="stable")[:CLASSES]

    @cached_property
    def trained(self) -> np.ndarray:
        return np.concatenate([self.pair.facts.trained_on(each) for each in self.classes])

    @cached_property
    def tested(self) -> np.ndarray:
        return np.concatenate([self.pair.facts.tested_on(each) for each in self.classes])

    @cached_property
    def suspects(self) -> np.ndarray:
        """Which of ``trained`` have the label of one of the pair, and probably belong to the other."""
        facts, both, rows = self.pair.facts, (self.pair.true, self.pair.predicted), self.trained
        return (facts.p_wrong[rows] > LISTED) & np.isin(facts.labels[rows], both) & np.isin(facts.suggested[rows], both)

    @cached_property
    def plain(self) -> Head:
        return self._fit()

    @cached_property
    def merged(self) -> Head:
        return self._fit(merge=True)

    @cached_property
    def cleaned(self) -> Head:
        return self._fit(kept=~self.suspects)

    @cached_property
    def balanced(self) -> Head:
        """A head fits a handful of samples better than it will fit new ones, and so still slights their class.
        Cross-validation measures by how much, and the boundary is moved half as far, to lie midway again."""
        head, true = self._fit(balance=True), self.pair.true
        own, optimism = np.flatnonzero(self.pair.facts.labels[self.trained] == true), []
        for fold in (own[at::FOLDS] for at in range(min(FOLDS, len(own)))):
            blind = self._fit(~np.isin(np.arange(len(self.trained)), fold), balance=True)
            optimism += [*head.odds(self.trained[fold], true) - blind.odds(self.trained[fold], true)]
        return replace(head, raised=(true, float(np.mean(optimism)) / 2))

    def on(self, layer: str) -> Head:
        if layer not in self._by_layer:
            self._by_layer[layer] = self._fit(layer=layer)
        return self._by_layer[layer]

    def as_one(self, classes: np.ndarray) -> np.ndarray:
        return np.where(classes == self.pair.true, self.pair.predicted, classes)

    def _fit(
        self,
        kept: np.ndarray | slice = slice(None),
        merge: bool = False,
        balance: bool = False,
        layer: str | None = None,
    ) -> Head:
        facts = self.pair.facts
        block, rows = facts.layers[layer or list(facts.layers)[-1]], self.trained[kept]
        values, labels, size = block.values(rows), facts.labels[rows], len(facts.names)
        # Of a large class only a part is read, which stands for all of it.
        read = np.bincount(facts.labels[self.trained], minlength=size)
        weights = np.bincount(facts.labels[facts.training], minlength=size) / read.clip(1)
        weights /= weights[labels].mean()
        if balance:
            # Raising a small class changes little once the head fits it, so the others are lowered to it.
            sizes = np.bincount(labels, minlength=size)
            weights = np.minimum(read[self.pair.true] / sizes.clip(1), np.maximum(read / sizes.clip(1), 1))
        from sklearn.linear_model import LogisticRegression  # seconds to import, and viewers never need it

        model = LogisticRegression(
            C=1 / max(PENALTY_PER_FEATURE * float(values.var(0).sum()), 1e-6), tol=1e-3, max_iter=300
        )
        model.fit(values, self.as_one(labels) if merge else labels, weights[labels])
        return Head(model, block)
