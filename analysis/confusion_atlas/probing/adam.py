"""The GRAPHIC paper's probe: Adam on flattened activations, with early stopping. Rows are streamed in batches."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from confusion_atlas.probing.solver import Probe, chunks

STAGE_RATES = (1e-4, 2e-4, 6e-4, 1e-3)
SLOW_DOWN_AFTER = 4
STOPPING_SHARE = 0.1


@dataclass(frozen=True)
class AdamSettings:
    rate: float
    batch_size: int = 2000
    weight_decay: float = 0.0
    most_epochs: int = 110
    patience: int = 5


OF_CLASS_TOKENS = AdamSettings(0.01, 400, most_epochs=200, patience=15)


def rate_at(depth: float) -> float:
    """The paper's rates for ResNet's four stages, spread over depths from 0 to 1."""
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
    """The last tenth of the shuffled rows decides when to slow down and to stop. The best weights are kept."""
    device, random = true.device, torch.Generator().manual_seed(seed)
    start = (2 * torch.rand(features.shape[1] + 1, classes, generator=random) - 1) / features.shape[1] ** 0.5
    weights = start.to(device).requires_grad_()
    optimiser = torch.optim.Adam([weights], settings.rate, weight_decay=settings.weight_decay)
    fitting = len(features) - max(1, int(len(features) * STOPPING_SHARE))

    def summed_loss(rows: torch.Tensor, backward: bool) -> torch.Tensor:
        total = torch.zeros((), device=device)
        for part, values in chunks(features, device, rows=rows):
            with torch.set_grad_enabled(backward):
                scores, at = torch.addmm(weights[-1], values, weights[:-1]), rows[part].to(device)
                loss = lam * cross_entropy(scores, true[at], reduction="sum")
                loss = loss + (1 - lam) * cross_entropy(scores, predicted[at], reduction="sum")
                if backward:
                    (loss / len(rows)).backward()
            total += loss.detach()
        return total

    losses: list[float] = []
    best, stale = weights.detach().clone(), 0
    while len(losses) < settings.most_epochs and stale < settings.patience:
        for rows in torch.randperm(fitting, generator=random).split(settings.batch_size):
            optimiser.zero_grad()
            summed_loss(rows, backward=True)
            optimiser.step()
        loss = float(summed_loss(torch.arange(fitting, len(features)), backward=False)) / (len(features) - fitting)
        stale = 0 if loss < min(losses, default=np.inf) else stale + 1
        losses.append(round(loss, 5))
        if stale == 0:
            best = weights.detach().clone()
        elif stale % SLOW_DOWN_AFTER == 0:
            optimiser.param_groups[0]["lr"] *= 0.1**0.5
    stopped = stale >= settings.patience
    return Probe(best, torch.arange(classes, device=device), settings.weight_decay, stopped, tuple(losses))
