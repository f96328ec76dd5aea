"""Keeping a loader's batches, so that it need not be read again for each epoch."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch

from confusion_atlas.datasets.samples import Inputs, each_tensor
from confusion_atlas.runs.home import home

MOST_SPILLED_BYTES = 20 * 10**9
"""The same bound as the cache of decoded images has by default."""


class KeptBatches:
    """Copies of batches, in memory up to ``memory_bytes``. Calling it gives them again.

    Beyond that they go to files if they ``spill``, and otherwise none is kept. They are copied because a worker's
    own batch lies in shared memory, where each would hold a file descriptor.
    """

    def __init__(self, memory_bytes: float, spill: bool) -> None:
        self.held_bytes = 0
        self.is_full = False
        self._memory_bytes = memory_bytes
        self._spill = spill
        self._batches: list[Inputs | Path] = []
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._disk_bytes_left = 0.0

    def add(self, inputs: Inputs) -> None:
        """Keep a copy of the batch, unless there is no more room."""
        if self.is_full:
            return
        inputs = each_tensor(inputs, lambda tensor: tensor.detach().to("cpu", copy=True))
        tensors = inputs.values() if isinstance(inputs, Mapping) else [inputs]
        size = sum(tensor.nbytes for tensor in tensors)
        if self.held_bytes + size <= self._memory_bytes:
            self._batches.append(inputs)
            self.held_bytes += size
        elif self._spill:
            self._write(inputs, size)
        else:
            self._batches.clear()
            self.held_bytes = 0
            self.is_full = True

    def _write(self, inputs: Inputs, size: int) -> None:
        if self._folder is None:
            self._folder = tempfile.TemporaryDirectory(dir=home("features"))
            self._disk_bytes_left = min(MOST_SPILLED_BYTES, shutil.disk_usage(self._folder.name).free / 2)
        file = Path(self._folder.name, f"{len(self._batches)}.pt")
        torch.save(inputs, file)
        self._batches.append(file)
        self._disk_bytes_left -= size
        self.is_full = self._disk_bytes_left < size

    def __call__(self) -> Iterator[Inputs]:
        for batch in self._batches:
            yield torch.load(batch, weights_only=True) if isinstance(batch, Path) else batch
