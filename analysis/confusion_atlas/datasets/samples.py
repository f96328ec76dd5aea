"""What every kind of dataset is turned into: labelled samples that come in a fixed order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch

Inputs = torch.Tensor | Mapping[str, torch.Tensor]


class Samples(Protocol):
    """One split. ``batches`` yields the samples in the order of ``ids`` and ``labels``."""

    ids: list[str]
    labels: np.ndarray

    def batches(self, size: int, device: torch.device) -> Iterator[Inputs]: ...

    def previews(self, rows: np.ndarray) -> list[bytes] | list[str] | None:
        """A JPEG thumbnail or the text of each row, where the samples have either."""


@dataclass
class Data:
    """A dataset that is ready for the model."""

    classes: list[str]
    train: Samples
    val: Samples
    fingerprint: str
    preprocessing: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def to_device(inputs: Inputs, device: torch.device) -> Inputs:
    """Move a batch, through pinned memory where the copy can then overlap with compute."""
    if isinstance(inputs, Mapping):
        return {name: _move(value, device) for name, value in inputs.items()}
    return _move(inputs, device)


def _move(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    if device.type == "cuda" and tensor.device.type == "cpu":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
