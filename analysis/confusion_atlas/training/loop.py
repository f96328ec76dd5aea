"""One network's optimisation, an epoch at a time."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from confusion_atlas.datasets.images import ImageSamples
from confusion_atlas.training.augmentation import as_tensor
from confusion_atlas.training.recipes import Recipe


class Loop:
    """Trains the model by a recipe. ``losses`` has the mean loss of each epoch so far.

    For each further classification layer of the model, ``levels`` has the group of every class, or -1 for none.
    """

    def __init__(
        self,
        model: nn.Module,
        images: ImageSamples,
        recipe: Recipe,
        epochs: int,
        levels: Sequence[np.ndarray] = (),
    ) -> None:
        self.model = model
        self.images = images
        self.recipe = recipe
        self.epochs = epochs
        self.steps_per_epoch = math.ceil(len(images.labels) / recipe.batch_size)
        self.layout = _fastest_layout(model)
        model.to(memory_format=self.layout)
        self.device = next(model.parameters()).device
        self.optimiser = recipe.optimiser(model.parameters(), recipe.rate)
        self.levels = [torch.from_numpy(groups).to(self.device) for groups in levels]
        self.losses: list[float] = []

    def epoch(self, epoch: int, order_seed: int, progress: Callable[[float], None]) -> float:
        """Train for the epoch of that number, counted from 1, and return its mean loss."""
        random = np.random.default_rng([order_seed, epoch])
        batches = np.array_split(random.permutation(len(self.images.labels)), self.steps_per_epoch)
        total_loss = torch.zeros((), device=self.device)
        self.model.train()
        for step, rows in enumerate(batches):
            share_done = (epoch - 1 + step / self.steps_per_epoch) / self.epochs
            total_loss += self._step(rows, share_done, random)
            progress(share_done)
        self.losses.append(float(total_loss) / self.steps_per_epoch)
        return self.losses[-1]

    def _step(self, rows: np.ndarray, share_done: float, random: np.random.Generator) -> torch.Tensor:
        """Update the weights on one batch, and return its loss."""
        self.optimiser.param_groups[0]["lr"] = self.recipe.rate * self.recipe.schedule(share_done, self.losses)
        batch = self.recipe.augment(self._inputs(rows, share_done), self.images.preprocessing, random)
        logits = self.model(batch.inputs.clone(memory_format=self.layout))
        labels = as_tensor(self.images.labels[rows], self.device)
        loss = self._loss(logits, labels)
        if batch.mixed:
            loss = loss.lerp(self._loss(logits, labels.flip(0)), batch.mixed)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.detach()

    def _inputs(self, rows: np.ndarray, share_done: float) -> torch.Tensor:
        """The images, at the size that the recipe has at this point of the training."""
        inputs = self.images.inputs(rows, self.device)
        sides = tuple(self.recipe.side(side, share_done) for side in inputs.shape[2:])
        return inputs if sides == inputs.shape[2:] else functional.interpolate(inputs, sides, mode="area")

    def _loss(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """The cross-entropy of the classes, plus the mean of those of the coarser levels."""
        loss = functional.cross_entropy(logits, labels, label_smoothing=self.recipe.label_smoothing)
        for layer, groups in zip(getattr(self.model, "levels", ()), self.levels, strict=True):
            logits = layer(logits)
            loss = loss + functional.cross_entropy(logits, groups[labels], ignore_index=-1) / len(self.levels)
        return loss


def _fastest_layout(model: nn.Module) -> torch.memory_format:
    """Channels-last, except with widths that are no multiple of 8, where its backward pass can crash on a CPU."""
    widths = [module.out_channels for module in model.modules() if isinstance(module, nn.Conv2d)]
    return torch.contiguous_format if any(width % 8 for width in widths) else torch.channels_last
