"""Training a case's network, as it is and after each action. Every result is kept in the work folder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn

from trainings.cases import Case, Planted
from trainings.datasets import COMPONENTS, Sources, load

BATCH = 100
SEEDS = (0, 1)


def network(case: Case, classes: int) -> nn.Sequential:
    """Three stages: two hidden ones, whose outputs the run keeps, and a linear head."""
    dropout = nn.Dropout(0.25 if case.drops_out else 0)
    if case.dataset == "cifar100":
        first = nn.Sequential(
            *(nn.Conv2d(48, 16, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU()),
            *(nn.Conv2d(16, 32, 2, 2, bias=False), nn.BatchNorm2d(32), nn.ReLU()),
            *(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32 * 2 * 2, case.width), nn.ReLU()),
        )
    else:
        first = nn.Sequential(nn.Linear(COMPONENTS, case.width), nn.ReLU())
    second = nn.Sequential(dropout, nn.Linear(case.width, case.width), nn.ReLU())
    return nn.Sequential(first, second, nn.Linear(case.width, classes)).to(memory_format=torch.channels_last)


def checkpoints(planted: Planted, action: str, seed: int, sources: Sources) -> Iterator[tuple[int, nn.Sequential]]:
    """The step and the network after a quarter, a half and all of the training. Only train_longer adds steps."""
    case = planted.case
    samples = planted.training(action)
    inputs = load(case.dataset, sources).inputs(samples.rows, samples.in_slice)
    labels = torch.from_numpy(samples.labels)
    steps = 2 * case.steps if action == "train_longer" else case.steps
    torch.manual_seed(seed)
    model = network(case, planted.classes)
    optimiser = torch.optim.AdamW(model.parameters(), case.rate, weight_decay=0.05, fused=True)
    order = torch.cat([torch.randperm(len(labels)) for _ in range(steps * BATCH // len(labels) + 1)])
    for step, rows in enumerate(order.split(BATCH)[:steps], 1):
        if case.decays:
            optimiser.param_groups[0]["lr"] = case.rate * (1 + np.cos(np.pi * (step - 1) / steps)) / 2
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
        optimiser.step()
        if step in (steps // 4, steps // 2, steps):
            yield step, model.eval()
            model.train()


@torch.no_grad()
def _outputs(model: nn.Sequential, inputs: torch.Tensor) -> dict[str, np.ndarray]:
    first = torch.cat([model[0](batch) for batch in inputs.split(500)])
    second = model[1](first)
    return {"first": first.half().numpy(), "second": second.half().numpy(), "logits": model[2](second).half().numpy()}


def trained(planted: Planted, action: str, seed: int, sources: Sources) -> Path:
    """A file with the predictions for the test samples. For the case itself it has all that a run needs, too."""
    case = planted.case
    kept = sources.work / "trainings" / f"{case.name}-{action}{planted.scope}-{seed}.npz"
    if kept.exists():
        return kept
    dataset = load(case.dataset, sources)
    is_recorded = action == "none" and seed == SEEDS[0]
    arrays = {}
    for step, model in checkpoints(planted, action, seed, sources):
        if is_recorded:
            seen = [dataset.inputs(part.rows, part.in_slice) for part in (planted.training(), planted.validation)]
            arrays |= {f"{step}.{name}": values for name, values in _outputs(model, torch.cat(seen)).items()}
    on_test = _outputs(model.eval(), dataset.inputs(planted.test.rows, planted.test.in_slice))
    arrays["predicted"] = on_test["logits"].argmax(1)
    if is_recorded:
        arrays |= {f"test.{name}": values for name, values in on_test.items()}
    kept.parent.mkdir(parents=True, exist_ok=True)
    np.savez(unfinished := kept.with_suffix(".part.npz"), **arrays)
    return unfinished.rename(kept)
