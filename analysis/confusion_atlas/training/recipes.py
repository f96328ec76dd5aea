"""The ways of training a reference network."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from confusion_atlas.training.augmentation import Augmented, deit, shifted
from confusion_atlas.training.muon import Muon
from confusion_atlas.values.preprocessing import Preprocessing

PLATEAU_EPOCHS = 10
GROWING_SHARE = 0.25
"""Images that grow have their full size after this share of the steps."""


def one_cycle(share: float, losses: Sequence[float]) -> float:
    return np.interp(share, [0, 0.15, 1], [0.04, 1, 0]).item()


def cosine(share: float, losses: Sequence[float]) -> float:
    return (1 + math.cos(math.pi * share)) / 2


def plateau(share: float, losses: Sequence[float]) -> float:
    """As PyTorch's ``ReduceLROnPlateau`` by default, but with no state to save."""
    factor, best, stale = 1.0, math.inf, 0
    for loss in losses:
        best, stale = (loss, 0) if loss < best * (1 - 1e-4) else (best, stale + 1)
        if stale > PLATEAU_EPOCHS:
            factor, stale = factor / 10, 0
    return factor


@dataclass(frozen=True)
class Recipe:
    """``schedule`` scales the rate, given the share of the steps that are done and the earlier epochs' losses."""

    optimiser: Callable[[Any, float], torch.optim.Optimizer]
    rate: float
    batch_size: int
    schedule: Callable[[float, Sequence[float]], float] = one_cycle
    label_smoothing: float = 0.1
    augment: Callable[[torch.Tensor, Preprocessing, np.random.Generator], Augmented] = shifted
    grows: bool = False

    def side(self, full: int, share: float) -> int:
        """Growing images start at 32 pixels, or at half their size if that is less. They grow by quarters of it."""
        if not self.grows or share >= GROWING_SHARE:
            return full
        first = min(32, full // 2)
        return max(first, int(np.interp(share, [0, GROWING_SHARE], [first, full]) * 4 / full) * full // 4)


_ADAMW = partial(torch.optim.AdamW, weight_decay=0.05)
_EFFVIT = Recipe(_ADAMW, 0.001, 64, cosine, augment=deit)
RECIPES = {
    "muon": Recipe(Muon, 0.07, 256, label_smoothing=0.2),
    "sgd": Recipe(partial(torch.optim.SGD, momentum=0.9, weight_decay=5e-4, nesterov=True), 0.2, 128),
    "adamw": Recipe(_ADAMW, 0.003, 128),
    "graphic": Recipe(partial(torch.optim.Adam, weight_decay=4e-5), 0.003, 1024, plateau, label_smoothing=0),
    "effvit": _EFFVIT,
    "effvit-growing": replace(_EFFVIT, grows=True),
}
OWN_RECIPES = {"vit": "adamw", "effvit": "effvit", "convnet": "muon"}
"""Every other network's is ``sgd``."""
