"""Where a checkpoint's features are held: on the accelerator, in memory, or in a file when over budget."""

import mmap
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import psutil
import torch

from confusion_atlas.runs.home import home
from confusion_atlas.values.errors import AtlasError

OVERHEAD_BYTES = 1.5e9
"""torch itself, a batch's activations and the solver's state, for a small model."""


@dataclass(frozen=True)
class Budget:
    """``features`` is their size in bytes, and ``memory`` what the job is expected to need at its peak."""

    place: Literal["device", "memory", "disk"]
    features: int
    memory: float


def fits_on(device: torch.device, size: int) -> bool:
    """Whether that many bytes take less than half of what this process can still have of a CUDA device."""
    if device.type != "cuda":
        return False
    index = torch.cuda.current_device() if device.index is None else device.index
    free, total = torch.cuda.mem_get_info(index)
    # The driver counts torch's cache as used, and after one checkpoint that holds what the features took.
    reachable = min(free + torch.cuda.memory_reserved(index), total * torch.cuda.get_per_process_memory_fraction(index))
    return size < (reachable - torch.cuda.memory_allocated(index)) / 2


def plan_budget(
    rows: int, widths: Sequence[int], dtype: torch.dtype, device: torch.device, memory_gb: float | None
) -> Budget:
    """Refuses a job that cannot fit. On disk, the solver still wants one float32 layer in memory at a time."""
    total = rows * sum(widths) * dtype.itemsize
    if fits_on(device, total):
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
