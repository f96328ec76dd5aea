"""Where a checkpoint's features are held: on the accelerator, in memory, or in a file when over budget."""

import mmap
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import psutil
import torch

from confusion_atlas.store.home import home
from confusion_atlas.values.errors import AtlasError

OVERHEAD_BYTES = 1.5e9
"""torch itself, a batch's activations and the solver's state, for a small model."""


@dataclass(frozen=True)
class Budget:
    """``features`` is their size in bytes, and ``memory`` what the job is expected to need at its peak."""

    place: Literal["device", "memory", "disk"]
    features: int
    memory: float


def plan_budget(
    rows: int, widths: Sequence[int], dtype: torch.dtype, device: torch.device, memory_gb: float | None
) -> Budget:
    """Refuses a job that cannot fit. On disk, the solver still wants one float32 layer in memory at a time."""
    total = rows * sum(widths) * dtype.itemsize
    if device.type == "cuda" and total < torch.cuda.mem_get_info(device)[0] / 2:
        return Budget("device", total, OVERHEAD_BYTES)
    allowed = memory_gb * 1e9 if memory_gb else OVERHEAD_BYTES + psutil.virtual_memory().available / 2
    if OVERHEAD_BYTES + total <= allowed:
        return Budget("memory", total, OVERHEAD_BYTES + total)
    least = OVERHEAD_BYTES + (rows * max(widths) * 4 if dtype == torch.float32 else 0)
    if least > allowed:
        raise AtlasError(
            f"Probing {rows:,} samples needs {least / 1e9:.1f} GB of memory, and the budget is "
            f"{allowed / 1e9:.1f} GB. Raise --memory-gb, or use fewer samples with --max-samples."
        )
    if total > (free := shutil.disk_usage(home("features")).free):
        raise AtlasError(
            f"The features need {total / 1e9:.1f} GB in {home('features')}, which has {free / 1e9:.1f} GB free. "
            "Probe fewer layers, set --max-samples, or point CONFUSION_ATLAS_HOME at a larger disk."
        )
    return Budget("disk", total, least)


class FeatureStore:
    """One layer's (rows, width) matrix. Its file has no name, so it goes when the process does."""

    def __init__(self, rows: int, width: int, dtype: torch.dtype, budget: Budget, device: torch.device) -> None:
        self._mapped = None
        if budget.place != "disk":
            self.values = torch.empty(rows, width, dtype=dtype, device=device if budget.place == "device" else "cpu")
            return
        with tempfile.TemporaryFile(dir=home("features")) as file:
            file.truncate(rows * width * dtype.itemsize)
            self._mapped = mmap.mmap(file.fileno(), 0)
        self.values = torch.frombuffer(self._mapped, dtype=dtype).view(rows, width)

    def put(self, rows: torch.Tensor, values: torch.Tensor) -> None:
        self.values[rows.to(self.values.device)] = values.to(self.values)
        self.release()

    def release(self) -> None:
        """Hand the file's pages back to the operating system. Their content stays."""
        if self._mapped is not None and hasattr(mmap, "MADV_DONTNEED"):
            self._mapped.madvise(mmap.MADV_DONTNEED)
