"""Spearman correlations between neurons, and the graph of those above a threshold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy
from scipy import sparse

LOWEST_KEPT = 0.1
LEVELS = 255
_BLOCK = 1024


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
        return np.arange(self.neurons - list(self.layers.values())[-1], self.neurons)

    def row(self, neuron: int) -> np.ndarray:
        """The neuron's correlation with every neuron, and 0 with itself."""
        return self._bytes(neuron) / LEVELS

    def _bytes(self, neuron: int) -> np.ndarray:
        size, earlier = self.neurons, np.arange(neuron)
        before = self.correlation[_row_start(earlier, size) + neuron - earlier - 1]
        after = self.correlation[_row_start(neuron, size) : _row_start(neuron + 1, size)]
        return np.concatenate([before, np.zeros(1, np.uint8), after])

    def graph(self, threshold: float) -> sparse.csr_matrix:
        """Symmetric, and weighted by ρ. It is filled in place: a large network has 10⁸ edges."""
        least = int(threshold * LEVELS) + 1
        total = 2 * int(np.count_nonzero(self.correlation >= least))
        kind = np.int32 if total < 2**31 else np.int64
        starts, neighbours = np.zeros(self.neurons + 1, kind), np.empty(total, kind)
        weights = np.empty(total, np.float32)
        for neuron in range(self.neurons):
            row = self._bytes(neuron)
            found = np.flatnonzero(row >= least)
            starts[neuron + 1] = starts[neuron] + len(found)
            part = slice(starts[neuron], starts[neuron + 1])
            neighbours[part], weights[part] = found, row[found] / LEVELS
        return sparse.csr_matrix((weights, neighbours, starts), shape=(self.neurons, self.neurons))


def _row_start(row: np.ndarray | int, size: int) -> np.ndarray | int:
    return row * (2 * size - row - 1) // 2


def correlate(activations: Mapping[str, np.ndarray]) -> Coactivation:
    """``activations`` are (samples, neurons) for each layer. A constant neuron correlates with none."""
    layers = {name: values.shape[1] for name, values in activations.items()}
    size, done = sum(layers.values()), 0
    ranks = np.empty((size, len(next(iter(activations.values())))), np.float32)
    for values in activations.values():
        for start in range(0, values.shape[1], _BLOCK):
            block = scipy.stats.rankdata(np.ascontiguousarray(values[:, start : start + _BLOCK].T), axis=1)
            block -= block.mean(1, keepdims=True)
            ranks[done : done + len(block)] = block / np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-9)
            done += len(block)
    correlation = np.empty(size * (size - 1) // 2, np.uint8)
    for start in range(0, size, _BLOCK):
        block = ranks[start : start + _BLOCK] @ ranks[start:].T
        block[~(block >= LOWEST_KEPT)] = 0
        for offset, row in enumerate(np.rint(block * LEVELS).astype(np.uint8)):
            neuron = start + offset
            correlation[_row_start(neuron, size) : _row_start(neuron + 1, size)] = row[offset + 1 :]
    return Coactivation(layers, correlation)
