"""The ways of training a reference network.

``graphic`` and ``effvit`` follow the GRAPHIC paper's two trainings. The other recipes' settings are this project's
own, and the figures in docs/reproduction.md come from trainings with them.
"""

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

# The defaults of PyTorch's ReduceLROnPlateau.
PLATEAU_PATIENCE = 10
PLATEAU_THRESHOLD = 1e-4

GROWING_SHARE = 0.25
"""Images that grow have their full size after this share of the steps, so most of the training sees them whole."""
FIRST_SIDE = 32
"""The size that they start from in EffVit."""


def one_cycle(share_done: float, losses: Sequence[float]) -> float:
    """A factor that rises from 0.04 to 1 over the first 15% of the steps, and then falls linearly to 0."""
    return np.interp(share_done, [0, 0.15, 1], [0.04, 1, 0]).item()


def cosine(share_done: float, losses: Sequence[float]) -> float:
    """A factor that falls from 1 to 0 along half a cosine."""
    return (1 + math.cos(math.pi * share_done)) / 2


def plateau(share_done: float, losses: Sequence[float]) -> float:
    """The factor of PyTorch's ``ReduceLROnPlateau``. It is worked out from the losses, so there is no state to save."""
    factor = 1.0
    best_loss = math.inf
    epochs_without_gain = 0
    for loss in losses:
        if loss < best_loss * (1 - PLATEAU_THRESHOLD):
            best_loss = loss
            epochs_without_gain = 0
        else:
            epochs_without_gain += 1
        if epochs_without_gain > PLATEAU_PATIENCE:
            factor /= 10
            epochs_without_gain = 0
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

    def side(self, full_side: int, share_done: float) -> int:
        """The images' side at that point. Growing ones start at no more than half of it, and grow by quarters of it."""
        if not self.grows or share_done >= GROWING_SHARE:
            return full_side
        first_side = min(FIRST_SIDE, full_side // 2)
        side = np.interp(share_done, [0, GROWING_SHARE], [first_side, full_side])
        quarters = int(side * 4 / full_side)
        return max(first_side, quarters * full_side // 4)


_ADAMW = partial(torch.optim.AdamW, weight_decay=0.05)
_NESTEROV = partial(torch.optim.SGD, momentum=0.9, weight_decay=5e-4, nesterov=True)
_GRAPHIC_ADAM = partial(torch.optim.Adam, weight_decay=4e-5)
_EFFVIT = Recipe(_ADAMW, rate=0.001, batch_size=64, schedule=cosine, augment=deit)
RECIPES = {
    "muon": Recipe(Muon, rate=0.07, batch_size=256, label_smoothing=0.2),
    "sgd": Recipe(_NESTEROV, rate=0.2, batch_size=128),
    "adamw": Recipe(_ADAMW, rate=0.003, batch_size=128),
    "graphic": Recipe(_GRAPHIC_ADAM, rate=0.003, batch_size=1024, schedule=plateau, label_smoothing=0),
    "effvit": _EFFVIT,
    "effvit-growing": replace(_EFFVIT, grows=True),
}


def default_recipe(network: str) -> str:
    """The name of the recipe that a network is trained by where none is chosen."""
    return {"vit": "adamw", "effvit": "effvit", "convnet": "muon"}.get(network, "sgd")
