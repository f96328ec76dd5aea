"""Cross-validated perceptrons with one hidden layer, which learn from probabilities in the place of labels.

They are written in NumPy, since scikit-learn's take only labels, and torch cannot share a process with faiss on macOS.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from confusion_atlas.audit.methods.discriminant import Block, chunks

FOLDS = 3
HIDDEN = 256
PASSES = 4
MOST_FITTED = 100_000
BATCHES_OF_A_PASS = 160
RATE = 0.004
DECAY = 0.1
MOMENTA = (0.9, 0.99)


def cross_validated(blocks: Sequence[Block], candidates: np.ndarray, targets: np.ndarray, classes: int) -> np.ndarray:
    """The logits of each sample's ``candidates``, by a fit to the other folds. ``targets`` are their probabilities."""
    random, found = np.random.default_rng(0), np.empty(candidates.shape, np.float32)
    order = random.permutation(len(candidates))
    spread = max(float(np.hstack([block.values(order[:2000]) for block in blocks]).std()), 1e-6)
    blocks = [Block(block.codes, block.scale / spread) for block in blocks]
    for fold in range(FOLDS):
        fitted = np.delete(order, np.s_[fold::FOLDS])[:MOST_FITTED]
        passes = np.concatenate([random.permutation(fitted) for _ in range(PASSES)])
        batches = np.array_split(passes, PASSES * min(BATCHES_OF_A_PASS, len(fitted)))
        network = _Network(sum(len(block.scale) for block in blocks), classes, random)
        for rate, rows in zip(
            np.interp(range(len(batches)), [-1, len(batches) / 4, len(batches)], [0, RATE, 0]), batches, strict=True
        ):
            wanted = np.zeros((len(rows), classes), np.float32)
            np.put_along_axis(wanted, candidates[rows], targets[rows], 1)
            network.learn(np.hstack([block.values(rows) for block in blocks]), wanted, float(rate))
        for rows, values in chunks(blocks, order[fold::FOLDS], classes):
            found[rows] = np.take_along_axis(network(values)[1], candidates[rows], 1)
    return found


class _Network:
    """Its ``parts`` are each layer's weights and bias. It learns by AdamW."""

    def __init__(self, width: int, classes: int, random: np.random.Generator) -> None:
        self.parts = []
        for inputs, outputs in ((width, HIDDEN), (HIDDEN, classes)):
            self.parts += [random.standard_normal((inputs, outputs), np.float32) / (3 * inputs) ** 0.5]
            self.parts += [np.zeros(outputs, np.float32)]
        self.moments, self.steps = [np.zeros((2, *part.shape), np.float32) for part in self.parts], 0

    def __call__(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The hidden layer, and the logits."""
        hidden = np.maximum(values @ self.parts[0] + self.parts[1], 0)
        return hidden, hidden @ self.parts[2] + self.parts[3]

    def learn(self, values: np.ndarray, wanted: np.ndarray, rate: float) -> None:
        hidden, logits = self(values)
        outer = softmax(logits, 1) - wanted
        inner = outer @ self.parts[2].T * (hidden > 0)
        gradients = values.T @ inner, inner.sum(0), hidden.T @ outer, outer.sum(0)
        self.steps += 1
        unbiased = (1 - MOMENTA[1] ** self.steps) ** 0.5 / (1 - MOMENTA[0] ** self.steps)
        for part, (mean, square), gradient in zip(self.parts, self.moments, gradients, strict=True):
            mean += (1 - MOMENTA[0]) * (gradient - mean)
            square += (1 - MOMENTA[1]) * (gradient**2 - square)
            part -= rate * (unbiased * mean / (np.sqrt(square) + 1e-6) + DECAY * part)
