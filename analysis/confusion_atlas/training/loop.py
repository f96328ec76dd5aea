"""SGD with a one-cycle schedule, random crops and flips."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import nn

from confusion_atlas.datasets.images import ImageSamples

BATCH_SIZE = 128
PEAK_RATE = 0.2
WEIGHT_DECAY = 5e-4
LABEL_SMOOTHING = 0.1


def train_epochs(
    model: nn.Module,
    images: ImageSamples,
    epochs: int,
    order_seed: int,
    device: torch.device,
    progress: Callable[[float], None] = lambda share: None,
) -> Iterator[tuple[int, float]]:
    """Train ``model``, yielding the epoch's number and its mean loss after each."""
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    labels = torch.from_numpy(images.labels).to(device)
    steps = math.ceil(len(labels) / BATCH_SIZE)
    optimiser = torch.optim.SGD(model.parameters(), PEAK_RATE, 0.9, weight_decay=WEIGHT_DECAY, nesterov=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, PEAK_RATE, epochs * steps + 1, pct_start=0.25, anneal_strategy="linear", cycle_momentum=False
    )
    for epoch in range(1, epochs + 1):
        random = np.random.default_rng([order_seed, epoch])
        total = torch.zeros((), device=device)
        model.train()
        for step, rows in enumerate(np.array_split(random.permutation(len(labels)), steps)):
            inputs = _augmented(images.inputs(rows, device), random)
            loss = nn.functional.cross_entropy(model(inputs), labels[rows], label_smoothing=LABEL_SMOOTHING)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total += loss.detach()
            progress((epoch - 1 + step / steps) / epochs)
        yield epoch, float(total) / steps


def _augmented(batch: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    count, _, height, width = batch.shape
    margin = max(1, height // 16)
    padded = nn.functional.pad(batch, [margin] * 4, mode="reflect").permute(0, 2, 3, 1)
    top, left = random.integers(0, 2 * margin + 1, (2, count, 1))
    across = np.where(random.random((count, 1)) < 0.5, np.arange(width), np.arange(width)[::-1])
    picked = padded[np.arange(count)[:, None, None], (top + np.arange(height))[:, :, None], (left + across)[:, None]]
    return picked.permute(0, 3, 1, 2)
