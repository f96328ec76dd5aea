"""What every kind of dataset is turned into: labelled samples that come in a fixed order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd
import torch

Inputs = torch.Tensor | Mapping[str, torch.Tensor]


class Samples(Protocol):
    """One split. ``batches`` yields the samples in the order of ``ids`` and ``labels``.

    ``details`` has what else is known of each, under the names that a run stores: text, size and metadata.
    """

    ids: list[str]
    labels: np.ndarray
    details: pd.DataFrame

    def batches(self, size: int, device: torch.device) -> Iterator[Inputs]: ...

    def thumbnails(self, rows: np.ndarray) -> list[bytes] | None:
        """A JPEG of each row, where the samples are images."""


@dataclass
class Data:
    """A dataset that is ready for the model.

    ``own_ids`` is false where the ids are made from row numbers. ``train_counts`` has each class's training
    samples where ``train`` is only a part of them.
    """

    classes: list[str]
    train: Samples
    val: Samples
    fingerprint: str
    preprocessing: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    own_ids: bool = False
    train_counts: np.ndarray | None = None


def to_device(inputs: Inputs, device: torch.device) -> Inputs:
    """Move a batch, through pinned memory where the copy can then overlap with compute."""
    if isinstance(inputs, Mapping):
        return {name: moved(value, device) for name, value in inputs.items()}
    return moved(inputs, device)


def moved(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    if device.type == "cuda" and tensor.device.type == "cpu":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
