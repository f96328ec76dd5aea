"""Spearman correlations between neurons, and the graph of those above a threshold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy
from scipy import sparse

LOWEST_KEPT = 0.1
"""The lowest threshold that a taxonomy accepts. Weaker correlations are stored as zeros, which compress well."""
LEVELS = 255
"""A correlation is stored in one byte."""
_BLOCK = 1024
"""Neurons are ranked and correlated so many at a time, which bounds the memory."""


@dataclass(frozen=True, eq=False)
class Coactivation:
    """``layers`` gives each layer's number of neurons; the last layer is the output.

    ``correlation`` is the upper triangle, row by row, as bytes: ρ × 255, and 0 below ``LOWEST_KEPT``.
    """

    layers: dict[str, int]
    correlation: np.ndarray

    def __post_init__(self) -> None:
        if self.correlation.shape != (self.neurons * (self.neurons - 1) // 2,):
            raise ValueError("the correlations do not match the number of neurons")

    @property
    def neurons(self) -> int:
        return sum(self.layers.values())

    @property
    def outputs(self) -> np.ndarray:
        """The indices of the output neurons, in the order of the classes."""
        classes = list(self.layers.values())[-1]
        return np.arange(self.neurons - classes, self.neurons)

    def row(self, neuron: int) -> np.ndarray:
        """The neuron's correlation with every neuron, and 0 with itself."""
        return self._row_levels(neuron) / LEVELS

    def _row_levels(self, neuron: int) -> np.ndarray:
        size = self.neurons
        earlier = np.arange(neuron)
        with_earlier = self.correlation[_row_start(earlier, size) + neuron - earlier - 1]
        with_later = self.correlation[_row_start(neuron, size) : _row_start(neuron + 1, size)]
        return np.concatenate([with_earlier, np.zeros(1, np.uint8), with_later])

    def graph(self, threshold: float) -> sparse.csr_matrix:
        """The symmetric matrix of the correlations above ``threshold``.

        Its arrays are filled in place, because a large network has 10⁸ edges.
        """
        lowest_level = int(threshold * LEVELS) + 1
        entries = 2 * int(np.count_nonzero(self.correlation >= lowest_level))
        index_type = np.int32 if entries < 2**31 else np.int64
        row_starts = np.zeros(self.neurons + 1, index_type)
        columns = np.empty(entries, index_type)
        weights = np.empty(entries, np.float32)
        for neuron in range(self.neurons):
            levels = self._row_levels(neuron)
            neighbours = np.flatnonzero(levels >= lowest_level)
            row_starts[neuron + 1] = row_starts[neuron] + len(neighbours)
            row = slice(row_starts[neuron], row_starts[neuron + 1])
            columns[row] = neighbours
            weights[row] = levels[neighbours] / LEVELS
        return sparse.csr_matrix((weights, columns, row_starts), shape=(self.neurons, self.neurons))


def _row_start(row: np.ndarray | int, size: int) -> np.ndarray | int:
    """Where a row begins in the flattened upper triangle, without the diagonal, of a square matrix of that size."""
    return row * (2 * size - row - 1) // 2


def correlate(activations: Mapping[str, np.ndarray]) -> Coactivation:
    """Spearman's ρ of all pairs of neurons, from each layer's (samples, neurons). A constant neuron's is 0."""
    layers = {name: values.shape[1] for name, values in activations.items()}
    ranks = _unit_ranks(list(activations.values()))
    size = len(ranks)
    correlation = np.empty(size * (size - 1) // 2, np.uint8)
    for start in range(0, size, _BLOCK):
        block = ranks[start : start + _BLOCK] @ ranks[start:].T
        block[~(block >= LOWEST_KEPT)] = 0  # written so that NaN goes too
        levels = np.rint(block * LEVELS).astype(np.uint8)
        for offset, row in enumerate(levels):
            neuron = start + offset
            correlation[_row_start(neuron, size) : _row_start(neuron + 1, size)] = row[offset + 1 :]
    return Coactivation(layers, correlation)


def _unit_ranks(layers: list[np.ndarray]) -> np.ndarray:
    """(neurons, samples): each neuron's ranks, centred and of length 1, so that two rows' product is their ρ."""
    neurons = sum(values.shape[1] for values in layers)
    ranks = np.empty((neurons, len(layers[0])), np.float32)
    filled = 0
    for values in layers:
        for start in range(0, values.shape[1], _BLOCK):
            block = scipy.stats.rankdata(np.ascontiguousarray(values[:, start : start + _BLOCK].T), axis=1)
            block -= block.mean(1, keepdims=True)
            lengths = np.linalg.norm(block, axis=1, keepdims=True)
            ranks[filled : filled + len(block)] = block / np.maximum(lengths, 1e-9)
            filled += len(block)
    return ranks
