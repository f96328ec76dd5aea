"""Cross-validated linear discriminants. All folds together cost three passes over the features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

FOLDS = 10
SHRINKAGE = 0.01
SHRINKAGE_PER_FEATURE = 2.0
_CHUNK_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class Block:
    """One layer's principal components at one epoch: (samples, width) ``codes``, to be multiplied by ``scale``."""

    codes: np.ndarray
    scale: np.ndarray

    def values(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.multiply(self.codes[rows], self.scale, dtype=np.float32)

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.codes[rows], self.scale)


def chunks(blocks: Sequence[Block], rows: np.ndarray, width: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of the ``rows`` at a time, with all their features. ``width`` is that of a result for each row."""
    step = max(_CHUNK_VALUES // max(width, sum(len(block.scale) for block in blocks)), 64)
    for part in (rows[start : start + step] for start in range(0, len(rows), step)):
        yield part, np.hstack([block.values(part) for block in blocks])


def cross_validated(
    blocks: Sequence[Block], labels: np.ndarray, classes: int, trusted: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some rows at a time, with their (rows, classes) logits from a fit to the other ``trusted`` rows."""
    by_class = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    folds = [np.sort(by_class[fold::FOLDS]) for fold in range(min(FOLDS, len(labels)))]
    width = sum(len(block.scale) for block in blocks)
    moments, total = np.zeros((len(folds), width, width)), np.zeros((classes, width))
    for moment, rows in zip(moments, folds, strict=True):
        for part, values in chunks(blocks, rows[trusted[rows]]):
            moment += values.T @ values
            total += class_sums(values, labels[part], classes)
    whole, sizes = moments.sum(0), np.bincount(labels, trusted, classes)
    least_ridge = max(1e-4 * np.trace(whole) / width / len(labels), 1e-12)
    for moment, rows in zip(moments, folds, strict=True):
        counts = np.maximum(sizes - np.bincount(labels[rows], trusted[rows], classes), 1e-3)
        own = sum(class_sums(values, labels[part], classes) for part, values in chunks(blocks, rows[trusted[rows]]))
        means = (total - own) / counts[:, None]
        within = (whole - moment - (means.T * counts) @ means) / counts.sum()
        ridge = (SHRINKAGE + SHRINKAGE_PER_FEATURE * width / counts.sum()) * np.trace(within) / width
        within[np.diag_indices(width)] += max(ridge, least_ridge)
        weights = linalg.cho_solve(linalg.cho_factor(within), means.T)
        bias = np.log(counts) - np.einsum("ij,ji->i", means, weights) / 2
        for part, values in chunks(blocks, rows, classes):
            yield part, values @ weights.astype(np.float32) + bias.astype(np.float32)


def class_sums(values: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    members = (np.ones(len(labels), np.float32), (labels, np.arange(len(labels))))
    return sparse.csr_array(members, shape=(classes, len(labels))) @ values
