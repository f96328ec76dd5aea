"""One network's optimisation, an epoch at a time, with random crops and flips."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from confusion_atlas.datasets.images import ImageSamples
from confusion_atlas.datasets.samples import moved
from confusion_atlas.training.muon import Muon


@dataclass(frozen=True)
class Recipe:
    """With ``one_cycle`` the rate climbs to ``rate`` in the first 15% of the steps and then falls to zero."""

    optimiser: Callable[[Any, float], torch.optim.Optimizer]
    rate: float
    batch_size: int
    one_cycle: bool = True
    label_smoothing: float = 0.1


RECIPES = {
    "muon": Recipe(Muon, 0.07, 256, label_smoothing=0.2),
    "sgd": Recipe(lambda weights, rate: torch.optim.SGD(weights, rate, 0.9, 0, 5e-4, nesterov=True), 0.2, 128),
    "adamw": Recipe(lambda weights, rate: torch.optim.AdamW(weights, rate, weight_decay=0.05), 0.003, 128),
    "graphic": Recipe(torch.optim.Adam, 0.003, 1024, one_cycle=False, label_smoothing=0),
}


class Loop:
    """``levels`` maps each class to its group, for each further classification layer of the model."""

    def __init__(
        self,
        model: nn.Module,
        images: ImageSamples,
        recipe: Recipe,
        epochs: int,
        levels: Sequence[np.ndarray] = (),
    ) -> None:
        self.model, self.images, self.recipe = model, images, recipe
        # Channels-last is faster, but its backward pass can crash on a CPU in a layer of few channels.
        widths = [part.out_channels for part in model.modules() if isinstance(part, nn.Conv2d)]
        self.layout = torch.contiguous_format if any(width % 8 for width in widths) else torch.channels_last
        model.to(memory_format=self.layout)
        self.device = next(model.parameters()).device
        self.steps, self.epochs = math.ceil(len(images.labels) / recipe.batch_size), epochs
        self.optimiser = recipe.optimiser(model.parameters(), recipe.rate)
        self.levels = [torch.from_numpy(groups).to(self.device) for groups in levels]

    def epoch(self, epoch: int, order_seed: int, progress: Callable[[float], None]) -> float:
        """Train for the epoch of that number, counted from 1, and return its mean loss."""
        random = np.random.default_rng([order_seed, epoch])
        labels = self.images.labels
        total = torch.zeros((), device=self.device)
        self.model.train()
        for step, rows in enumerate(np.array_split(random.permutation(len(labels)), self.steps)):
            share = (epoch - 1 + step / self.steps) / self.epochs
            if self.recipe.one_cycle:
                self.optimiser.param_groups[0]["lr"] = (
                    self.recipe.rate * np.interp(share, [0, 0.15, 1], [0.04, 1, 0]).item()
                )
            inputs = _augmented(self.images.inputs(rows, self.device), random)
            loss = self._loss(inputs, _sent(labels[rows], self.device))
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            total += loss.detach()
            progress(share)
        return float(total) / self.steps

    def _loss(self, inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        scores = self.model(inputs.clone(memory_format=self.layout))
        loss = nn.functional.cross_entropy(scores, labels, label_smoothing=self.recipe.label_smoothing)
        for layer, groups in zip(getattr(self.model, "levels", ()), self.levels, strict=True):
            scores = layer(scores)
            loss = loss + nn.functional.cross_entropy(scores, groups[labels], ignore_index=-1) / len(self.levels)
        return loss


def _augmented(batch: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    count, _, height, width = batch.shape
    margin = max(1, height // 16)
    padded = nn.functional.pad(batch, [margin] * 4, mode="reflect").permute(0, 2, 3, 1)
    top, left = random.integers(0, 2 * margin + 1, (2, count, 1))
    across = np.where(random.random((count, 1)) < 0.5, np.arange(width), np.arange(width)[::-1])
    places = _sent(np.hstack([np.arange(count)[:, None], top + np.arange(height), left + across]), batch.device)
    images, rows, columns = places.split([1, height, width], 1)
    return padded[images[:, :, None], rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


def _sent(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """Indexing with the array itself would make the host wait until a GPU has finished the previous step."""
    return moved(torch.from_numpy(values), device)
