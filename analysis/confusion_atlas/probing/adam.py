"""The GRAPHIC paper's probe: Adam on flattened activations, with early stopping. Rows are streamed in batches."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from confusion_atlas.probing.solver import Probe, chunks

STAGE_RATES = (1e-4, 2e-4, 6e-4, 1e-3)
"""The paper's learning rates for a ResNet's four stages."""
SLOW_DOWN_AFTER = 4
SLOW_DOWN_FACTOR = 0.1**0.5
"""As in the paper, the rate is multiplied by the factor after each ``SLOW_DOWN_AFTER`` epochs without gain."""
STOPPING_SHARE = 0.1
"""Early stopping watches this share of the fitting rows, so that it never sees a split that is reported."""


@dataclass(frozen=True)
class AdamSettings:
    """The defaults are the paper's for a ResNet. ``patience`` is the number of epochs without gain that ends a fit."""

    rate: float
    batch_size: int = 2000
    weight_decay: float = 0.0
    most_epochs: int = 110
    patience: int = 5


OF_CLASS_TOKENS = AdamSettings(rate=0.01, batch_size=400, most_epochs=200, patience=15)
"""The paper's settings for a vision transformer."""


def rate_at(depth: float) -> float:
    """The learning rate for a layer at a depth from 0 to 1, interpolated between those of the four stages."""
    return float(np.interp(depth, np.linspace(0, 1, len(STAGE_RATES)), STAGE_RATES))


def fit_adam(
    features: torch.Tensor,
    true: torch.Tensor,
    predicted: torch.Tensor,
    lam: float,
    classes: int,
    settings: AdamSettings,
    seed: int,
) -> Probe:
    """The probe of the epoch with the least loss on the stopping rows, which are the last of the shuffled rows.

    ``features`` is (samples, width). The target is λ·onehot(``true``) + (1−λ)·onehot(``predicted``).
    """
    device = true.device
    generator = torch.Generator().manual_seed(seed)
    samples, width = features.shape
    start = (2 * torch.rand(width + 1, classes, generator=generator) - 1) / width**0.5  # as nn.Linear starts
    weights = start.to(device).requires_grad_()
    optimiser = torch.optim.Adam([weights], settings.rate, weight_decay=settings.weight_decay)
    training_count = samples - max(1, int(samples * STOPPING_SHARE))
    stopping_rows = torch.arange(training_count, samples)

    def summed_loss(rows: torch.Tensor, backward: bool) -> torch.Tensor:
        total = torch.zeros((), device=device)
        for part, chunk in chunks(features, device, rows=rows):
            chunk_rows = rows[part].to(device)
            with torch.set_grad_enabled(backward):
                logits = torch.addmm(weights[-1], chunk, weights[:-1])
                true_loss = lam * cross_entropy(logits, true[chunk_rows], reduction="sum")
                predicted_loss = (1 - lam) * cross_entropy(logits, predicted[chunk_rows], reduction="sum")
                loss = true_loss + predicted_loss
                if backward:
                    (loss / len(rows)).backward()
            total += loss.detach()
        return total

    losses: list[float] = []
    best_weights = weights.detach().clone()
    epochs_without_gain = 0
    while len(losses) < settings.most_epochs and epochs_without_gain < settings.patience:
        for batch in torch.randperm(training_count, generator=generator).split(settings.batch_size):
            optimiser.zero_grad()
            summed_loss(batch, backward=True)
            optimiser.step()
        loss = float(summed_loss(stopping_rows, backward=False)) / len(stopping_rows)
        if loss < min(losses, default=np.inf):
            best_weights = weights.detach().clone()
            epochs_without_gain = 0
        else:
            epochs_without_gain += 1
            if epochs_without_gain % SLOW_DOWN_AFTER == 0:
                optimiser.param_groups[0]["lr"] *= SLOW_DOWN_FACTOR
        losses.append(round(loss, 5))
    stopped_early = epochs_without_gain >= settings.patience
    all_classes = torch.arange(classes, device=device)
    return Probe(best_weights, all_classes, settings.weight_decay, stopped_early, tuple(losses))
