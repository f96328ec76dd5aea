"""Correlating neurons on the GPU, where there is one. On a CPU, ranking them takes longer than a GPU's whole pass."""

from collections.abc import Mapping

import numpy as np
import torch

from confusion_atlas.pipeline.feature_stores import fits_on
from confusion_atlas.probing.coactivation import LEVELS, LOWEST_KEPT, Coactivation, correlate

_BLOCK = 1024
_WORKING_COPIES = 12  # of one block, while it is ranked


def correlate_on(device: torch.device, activations: Mapping[str, np.ndarray]) -> Coactivation:
    """What ``correlate`` gives, but for rounding."""
    layers = {name: values.shape[1] for name, values in activations.items()}
    size, samples = sum(layers.values()), len(next(iter(activations.values())))
    if not fits_on(device, 4 * samples * (size + _WORKING_COPIES * _BLOCK)):
        return correlate(activations)
    blocks = (block for values in activations.values() for block in torch.from_numpy(values).split(_BLOCK, 1))
    ranks = torch.cat([_unit_ranks(block.to(device).T.contiguous()) for block in blocks])
    rows = []
    for start in range(0, size, _BLOCK):
        block = ranks[start : start + _BLOCK] @ ranks[start:].T
        levels = torch.where(block >= LOWEST_KEPT, block * LEVELS, 0).round().byte()
        rows.append(levels[torch.ones_like(levels, dtype=torch.bool).triu(1)].cpu())
    return Coactivation(layers, torch.cat(rows).numpy())


def _unit_ranks(neurons: torch.Tensor) -> torch.Tensor:
    """Each row's ranks, centred and of length 1. Equal values share their mean rank."""
    ordered = neurons.sort(1).values
    below, not_above = (torch.searchsorted(ordered, neurons, right=right, out_int32=True) for right in (False, True))
    centred = (below + not_above - neurons.shape[1]).float()
    return centred / centred.norm(dim=1, keepdim=True).clamp(min=1e-9)
