"""What every kind of dataset is turned into: labelled samples that come in a fixed order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch

from confusion_atlas.runs.left_out import LeftOut

Inputs = torch.Tensor | Mapping[str, torch.Tensor]

SOURCE = "_source"
"""The column of ``Samples.details`` with the name of the split whose ``DataLoader`` gave the sample."""
ROW = "_row"
"""The column with the sample's index in its loader's dataset."""
FILE = "_file"
"""The column with the path of the image, for a sample from a loader."""
PRIVATE = (SOURCE, ROW, FILE)
"""The columns of ``Samples.details`` that are not written to a run."""

NOT_IN_USE = -1
"""The position of a sample that is in the dataset, but is not given to the model."""


class Samples(Protocol):
    """One split. ``details`` has what else is known of each sample, under the names that a run stores."""

    ids: list[str]
    labels: np.ndarray
    details: pd.DataFrame

    def take(self, rows: np.ndarray) -> Self:
        """The subset at the indices ``rows``, which must be ascending."""

    def batches(self, size: int, device: torch.device) -> Iterator[Inputs]:
        """The model's inputs in batches of ``size``, in the order of ``ids`` and ``labels``."""

    def thumbnails(self, rows: np.ndarray) -> Iterator[bytes | None]:
        """A JPEG for each of the ascending indices ``rows``, made lazily. Empty unless the samples are images."""


@dataclass(frozen=True)
class WholeDataset:
    """Every sample, including those that are unreadable, are to be ignored, or lie beyond ``max_samples``.

    ``samples`` has the columns ``id``, ``split`` and ``position``, and for loaders also ``SOURCE`` and ``ROW``. The id
    is the one that a run of the whole dataset shows. The position is that in the ``Data``, or ``NOT_IN_USE``.
    """

    samples: pd.DataFrame
    own_ids: bool
    """False where the ids are made from row numbers."""


@dataclass
class Data:
    """A dataset that is ready for the model.

    A sample's position is its index in ``train`` followed by ``val``. ``val`` holds all the held-out splits.
    """

    classes: list[str]
    train: Samples
    val: Samples
    fingerprint: str
    """A hash by which a run recognises its dataset."""
    list_whole: Callable[[], WholeDataset]
    """Lists every sample, in use or not. It is a function because it may have to read a loader to its end."""
    preprocessing: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    own_ids: bool = False
    """False where the ids are made from row numbers."""
    train_counts: np.ndarray | None = None
    """Each class's number of training samples, where ``train`` is only a part of them."""
    sizes: tuple[float, ...] = ()
    """The number of samples in each loader or folder before ``max_samples``, train first. A stream may have ``inf``."""
    left_out: list[LeftOut] = field(default_factory=list)
    """The samples that a corrected label table drops, and those that it labels but that are not in use."""
    confirmed: list[int] = field(default_factory=list)
    """The positions of the samples whose decision in that table is ``keep`` or ``relabel``."""
    held_bytes: int = 0
    """The memory that the kept batches of loaders take."""
    datasets: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each loader's split, the ``id()`` and the length of its Dataset."""

    @property
    def held_out(self) -> dict[str, int]:
        """The number of samples in each split that ``val`` is made of, in order."""
        if SOURCE not in self.val.details:
            return {"val": len(self.val.ids)}
        # Samples that were held out from the training loader count as val.
        sources = self.val.details[SOURCE].replace("train", "val")
        return {name: int((sources == name).sum()) for name in sources.unique()}


def positions_in(ids_in_use: list[str], ids: list[str]) -> list[int]:
    """The index of each of the ``ids`` in ``ids_in_use``, or ``NOT_IN_USE``."""
    positions = {id_: position for position, id_ in enumerate(ids_in_use)}
    return [positions.get(id_, NOT_IN_USE) for id_ in ids]


def each_tensor(inputs: Inputs, change: Callable[[torch.Tensor], torch.Tensor]) -> Inputs:
    """The inputs with the change applied to their tensor, or to each of their named tensors."""
    if isinstance(inputs, Mapping):
        return {name: change(tensor) for name, tensor in inputs.items()}
    return change(inputs)


def joined(batches: Sequence[Inputs]) -> Inputs | None:
    """One batch of all their samples, or ``None`` if those differ in shape."""
    named = [batch if isinstance(batch, Mapping) else {"": batch} for batch in batches]
    shapes = [{name: tensor.shape[1:] for name, tensor in batch.items()} for batch in named]
    if any(shape != shapes[0] for shape in shapes):
        return None
    tensors = {name: torch.cat([batch[name] for batch in named]) for name in named[0]}
    return tensors if isinstance(batches[0], Mapping) else tensors[""]


def to_device(inputs: Inputs, device: torch.device) -> Inputs:
    """The batch on that device."""
    return each_tensor(inputs, lambda tensor: moved(tensor, device))


def moved(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """The tensor on that device. It goes to a GPU through pinned memory, so that the copy overlaps with compute."""
    if device.type == "cuda" and tensor.device.type == "cpu":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
