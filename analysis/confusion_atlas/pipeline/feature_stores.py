"""Where a checkpoint's features are held: on the accelerator, in memory, or in a file when over budget."""

import mmap
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch

from confusion_atlas.pipeline.free_memory import free_memory
from confusion_atlas.runs.home import home
from confusion_atlas.values.errors import AtlasError

OVERHEAD_BYTES = 1.5e9
"""torch itself, a batch's activations and the solver's state, for a small model."""


@dataclass(frozen=True)
class Budget:
    """Where the features are held. ``features`` is their size in bytes, and ``memory`` the job's expected peak."""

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
    unused = free + torch.cuda.memory_reserved(index)
    reachable = min(unused, total * torch.cuda.get_per_process_memory_fraction(index))
    return size < (reachable - torch.cuda.memory_allocated(index)) / 2


def plan_budget(
    rows: int, widths: Sequence[int], dtype: torch.dtype, device: torch.device, memory_gb: float | None
) -> Budget:
    """The fastest place that holds layers of these widths. Refuses a job that fits nowhere."""
    feature_bytes = rows * sum(widths) * dtype.itemsize
    if fits_on(device, feature_bytes):
        return Budget("device", feature_bytes, OVERHEAD_BYTES)
    allowed = memory_gb * 1e9 if memory_gb else OVERHEAD_BYTES + free_memory() / 2
    if OVERHEAD_BYTES + feature_bytes <= allowed:
        return Budget("memory", feature_bytes, OVERHEAD_BYTES + feature_bytes)
    needed = OVERHEAD_BYTES
    if dtype == torch.float32:  # the solver still wants one whole layer in memory at a time, which Adam does not
        needed += rows * max(widths) * dtype.itemsize
    if needed > allowed:
        raise AtlasError(
            f"Probing {rows:,} samples needs {needed / 1e9:.1f} GB of memory, and the budget is "
            f"{allowed / 1e9:.1f} GB. Raise --memory-gb, or use fewer samples with --max-samples."
        )
    folder = home("features")
    free = shutil.disk_usage(folder).free
    if feature_bytes > free:
        raise AtlasError(
            f"The features need {feature_bytes / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. "
            "Probe fewer layers, set --max-samples, or point CONFUSION_ATLAS_HOME at a larger disk."
        )
    return Budget("disk", feature_bytes, needed)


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
        """Store a batch's (rows, width) values in these rows."""
        self.values[rows.to(self.values.device)] = values.to(self.values)
        self.release()

    def release(self) -> None:
        """Hand the file's pages back to the operating system. Their content stays."""
        if self._mapped is not None and hasattr(mmap, "MADV_DONTNEED"):
            self._mapped.madvise(mmap.MADV_DONTNEED)
