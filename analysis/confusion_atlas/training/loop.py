"""One network's optimisation, an epoch at a time."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn

from confusion_atlas.datasets.images import ImageSamples
from confusion_atlas.training.augmentation import sent
from confusion_atlas.training.recipes import Recipe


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
        self.losses: list[float] = []

    def epoch(self, epoch: int, order_seed: int, progress: Callable[[float], None]) -> float:
        """Train for the epoch of that number, counted from 1, and return its mean loss."""
        random = np.random.default_rng([order_seed, epoch])
        labels = self.images.labels
        total = torch.zeros((), device=self.device)
        self.model.train()
        for step, rows in enumerate(np.array_split(random.permutation(len(labels)), self.steps)):
            share = (epoch - 1 + step / self.steps) / self.epochs
            self.optimiser.param_groups[0]["lr"] = self.recipe.rate * self.recipe.schedule(share, self.losses)
            batch = self.recipe.augment(self._inputs(rows, share), self.images.preprocessing, random)
            scores, true = self.model(batch.inputs.clone(memory_format=self.layout)), sent(labels[rows], self.device)
            loss = self._loss(scores, true)
            if batch.mixed:
                loss = loss.lerp(self._loss(scores, true.flip(0)), batch.mixed)
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            total += loss.detach()
            progress(share)
        self.losses.append(float(total) / self.steps)
        return self.losses[-1]

    def _inputs(self, rows: np.ndarray, share: float) -> torch.Tensor:
        inputs = self.images.inputs(rows, self.device)
        sides = tuple(self.recipe.side(side, share) for side in inputs.shape[2:])
        return inputs if sides == inputs.shape[2:] else nn.functional.interpolate(inputs, sides, mode="area")

    def _loss(self, scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        loss = nn.functional.cross_entropy(scores, labels, label_smoothing=self.recipe.label_smoothing)
        for layer, groups in zip(getattr(self.model, "levels", ()), self.levels, strict=True):
            scores = layer(scores)
            loss = loss + nn.functional.cross_entropy(scores, groups[labels], ignore_index=-1) / len(self.levels)
        return loss
