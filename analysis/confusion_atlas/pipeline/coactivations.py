"""Correlating neurons on the GPU, where there is one. On a CPU, ranking them takes longer than a GPU's whole pass."""

from collections.abc import Mapping

import numpy as np
import torch

from confusion_atlas.pipeline.feature_stores import fits_on
from confusion_atlas.probing.coactivation import LEVELS, LOWEST_KEPT, Coactivation, correlate

_BLOCK = 1024  # neurons that are ranked or multiplied at once, which bounds the memory
_WORKING_COPIES = 12  # of one block, while it is ranked


def correlate_on(device: torch.device, activations: Mapping[str, np.ndarray]) -> Coactivation:
    """What ``correlate`` gives, but for rounding."""
    layers = {name: values.shape[1] for name, values in activations.items()}
    neuron_count = sum(layers.values())
    sample_count = len(next(iter(activations.values())))
    needed_bytes = torch.float32.itemsize * sample_count * (neuron_count + _WORKING_COPIES * _BLOCK)
    if not fits_on(device, needed_bytes):
        return correlate(activations)
    ranked_blocks = []
    for values in activations.values():
        for block in torch.from_numpy(values).split(_BLOCK, dim=1):
            ranked_blocks.append(_unit_ranks(block.to(device).T.contiguous()))
    ranks = torch.cat(ranked_blocks)
    del ranked_blocks
    upper_triangle = []
    for start in range(0, neuron_count, _BLOCK):
        correlations = ranks[start : start + _BLOCK] @ ranks[start:].T
        levels = torch.where(correlations >= LOWEST_KEPT, correlations * LEVELS, 0).round().byte()
        above_diagonal = torch.ones_like(levels, dtype=torch.bool).triu(1)
        upper_triangle.append(levels[above_diagonal].cpu())
    return Coactivation(layers, torch.cat(upper_triangle).numpy())


def _unit_ranks(neurons: torch.Tensor) -> torch.Tensor:
    """The ranks in each row of (neurons, samples), centred and of length 1. Equal values share their mean rank."""
    ordered = neurons.sort(1).values
    smaller = torch.searchsorted(ordered, neurons, out_int32=True)
    smaller_or_equal = torch.searchsorted(ordered, neurons, right=True, out_int32=True)
    centred = (smaller + smaller_or_equal - neurons.shape[1]).float()
    return centred / centred.norm(dim=1, keepdim=True).clamp(min=1e-9)
