"""What every kind of dataset is turned into: labelled samples that come in a fixed order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd
import torch

Inputs = torch.Tensor | Mapping[str, torch.Tensor]

SOURCE, ROW, FILE = PRIVATE = "_source", "_row", "_file"
"""The details of a loader's sample that no run stores: its loader's split, its index in that dataset, and its file."""


class Samples(Protocol):
    """One split. ``batches`` yields the samples in the order of ``ids`` and ``labels``.

    ``details`` has what else is known of each, under the names that a run stores: text, size and metadata.
    """

    ids: list[str]
    labels: np.ndarray
    details: pd.DataFrame

    def batches(self, size: int, device: torch.device) -> Iterator[Inputs]: ...

    def thumbnails(self, rows: np.ndarray) -> Iterator[bytes | None]:
        """A JPEG of each of the ascending ``rows``, made as it is asked for. Nothing unless the samples are images."""


@dataclass
class Data:
    """A dataset that is ready for the model.

    ``own_ids`` is false where the ids are made from row numbers. ``train_counts`` has each class's training
    samples where ``train`` is only a part of them. ``dropped`` has the split of each id that a corrected label table
    took out. ``confirmed`` has the positions of the samples that it keeps or relabels. Of loaders, ``held_bytes`` is
    the memory that their kept batches take, and ``datasets`` has each one's dataset as its identity and length.

    ``sizes`` has the samples of each loader or folder before ``max_samples``, train first. A stream's may be infinite.
    """

    classes: list[str]
    train: Samples
    val: Samples
    fingerprint: str
    preprocessing: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    own_ids: bool = False
    train_counts: np.ndarray | None = None
    sizes: tuple[float, ...] = ()
    dropped: dict[str, str] = field(default_factory=dict)
    held_bytes: int = 0
    datasets: dict[str, tuple[int, int]] = field(default_factory=dict)
    confirmed: list[int] = field(default_factory=list)

    @property
    def held_out(self) -> dict[str, int]:
        """The splits that ``val`` is made of, in order, with their sizes."""
        if SOURCE not in self.val.details:
            return {"val": len(self.val.ids)}
        sources = self.val.details[SOURCE].replace("train", "val")
        return {name: int((sources == name).sum()) for name in sources.unique()}


def each_tensor(inputs: Inputs, change: Callable[[torch.Tensor], torch.Tensor]) -> Inputs:
    return {name: change(value) for name, value in inputs.items()} if isinstance(inputs, Mapping) else change(inputs)


def to_device(inputs: Inputs, device: torch.device) -> Inputs:
    """Move a batch, through pinned memory where the copy can then overlap with compute."""
    return each_tensor(inputs, lambda values: moved(values, device))


def moved(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    if device.type == "cuda" and tensor.device.type == "cpu":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
