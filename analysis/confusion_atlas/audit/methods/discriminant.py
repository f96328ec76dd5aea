"""Cross-validated linear discriminant analysis. All folds together cost two passes over the features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

FOLDS = 5
SHRINKAGE = 0.01
"""The ridge on the covariance, as a share of the mean variance, however many samples there are."""
SHRINKAGE_PER_FEATURE = 2.0
"""A further ridge, times the features per sample, since a covariance from few samples is mostly noise."""
_CHUNK_VALUES = 2**22
"""Rows are taken so many at a time that their features, or their results, take 16 MB."""


@dataclass(frozen=True, eq=False)
class Block:
    """One layer's principal components at one epoch: (samples, width) ``codes``, to be multiplied by ``scale``."""

    codes: np.ndarray
    scale: np.ndarray

    def values(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.multiply(self.codes[rows], self.scale, dtype=np.float32)

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.codes[rows], self.scale)


def row_chunks(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """The ``rows`` in parts that are small enough for ``width`` values a row."""
    step = max(_CHUNK_VALUES // width, 64)
    for start in range(0, len(rows), step):
        yield rows[start : start + step]


def chunks(blocks: Sequence[Block], rows: np.ndarray, width: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of the ``rows`` at a time, with all their features. ``width`` is that of a result for each row."""
    for part in row_chunks(rows, max(width, total_width(blocks))):
        yield part, np.hstack([block.values(part) for block in blocks])


def class_sums(values: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """The sum of each class's rows of ``values``, shaped (classes, features)."""
    members = (np.ones(len(labels), np.float32), (labels, np.arange(len(labels))))
    return sparse.csr_array(members, shape=(classes, len(labels))) @ values


class OutOfFoldDiscriminant:
    """A discriminant for each stratified fold, fitted to the other folds.

    scikit-learn's would hold all features as floats and pass over them once a fold. This one adds up each fold's
    moments once, and subtracts them from the total.
    """

    def __init__(self, blocks: Sequence[Block], labels: np.ndarray, classes: int) -> None:
        self.blocks = blocks
        self.classes = classes
        by_class = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
        self.fold = np.empty(len(labels), int)
        self.fold[by_class] = np.arange(len(labels)) % FOLDS

        width = total_width(blocks)
        counts = np.zeros((FOLDS, classes))
        sums = np.zeros((FOLDS, classes, width))
        products = np.zeros((FOLDS, width, width))
        for fold in range(FOLDS):
            for rows, values in chunks(blocks, np.flatnonzero(self.fold == fold)):
                counts[fold] += np.bincount(labels[rows], minlength=classes)
                sums[fold] += class_sums(values, labels[rows], classes)
                products[fold] += values.T @ values
        self.fits = [
            _fit(counts.sum(0) - counts[fold], sums.sum(0) - sums[fold], products.sum(0) - products[fold])
            for fold in range(FOLDS)
        ]

    def logits(self, rows: np.ndarray) -> np.ndarray:
        """Those samples' logits, shaped (rows, classes), each from the fit that did not see it."""
        values = np.hstack([block.values(rows) for block in self.blocks])
        logits = np.empty((len(rows), self.classes), np.float32)
        for fold, (weights, bias) in enumerate(self.fits):
            in_fold = self.fold[rows] == fold
            logits[in_fold] = values[in_fold] @ weights + bias
        return logits


def total_width(blocks: Sequence[Block]) -> int:
    """The number of features in all the blocks."""
    return sum(len(block.scale) for block in blocks)


def _fit(counts: np.ndarray, sums: np.ndarray, products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights (features, classes) and the bias, from each class's count and sum and the features' products."""
    counts = np.maximum(counts, 1e-3)  # a class without samples gets a tiny prior, and no infinite one
    samples = counts.sum()
    width = len(products)
    means = sums / counts[:, None]
    covariance = (products - (means.T * counts) @ means) / samples
    ridge = (SHRINKAGE + SHRINKAGE_PER_FEATURE * width / samples) * np.trace(covariance) / width
    rounding_error = max(1e-4 * np.trace(products) / width / samples, 1e-12)  # the products were summed in float32
    covariance[np.diag_indices(width)] += max(ridge, rounding_error)
    weights = linalg.cho_solve(linalg.cho_factor(covariance), means.T)
    bias = np.log(counts) - np.einsum("ij,ji->i", means, weights) / 2
    return weights.astype(np.float32), bias.astype(np.float32)
