"""Where a checkpoint's features are held: on the accelerator, in memory, or in a file when over budget."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch

from confusion_atlas.pipeline.free_memory import free_memory
from confusion_atlas.probing.paging import mapped_matrix, release
from confusion_atlas.runs.home import home
from confusion_atlas.values.errors import AtlasError

OVERHEAD_BYTES = 1.5e9
"""torch itself, a batch's activations and the solver's state, for a small model. It comes on top of the budget."""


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


def budget_bytes(memory_gb: float | None) -> float:
    """The memory that features and kept batches may take: what the user allows, or else half of what is free."""
    return free_memory() / 2 if memory_gb is None else memory_gb * 1e9


def plan_budget(
    rows: int, widths: Sequence[int], dtype: torch.dtype, device: torch.device, memory_gb: float | None
) -> Budget:
    """The fastest place that holds layers of these widths. Refuses a job that fits nowhere."""
    feature_bytes = rows * sum(widths) * dtype.itemsize
    if fits_on(device, feature_bytes):
        return Budget("device", feature_bytes, OVERHEAD_BYTES)
    if feature_bytes <= budget_bytes(memory_gb):
        return Budget("memory", feature_bytes, OVERHEAD_BYTES + feature_bytes)
    folder = home("features")
    free = shutil.disk_usage(folder).free
    if feature_bytes > free:
        raise AtlasError(
            f"The features need {feature_bytes / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. "
            "Probe fewer layers, set --max-samples, or point CONFUSION_ATLAS_HOME at a larger disk."
        )
    return Budget("disk", feature_bytes, OVERHEAD_BYTES)


class FeatureStore:
    """One layer's (rows, width) matrix. Its file has no name, so it goes when the process does."""

    def __init__(self, rows: int, width: int, dtype: torch.dtype, budget: Budget, device: torch.device) -> None:
        if budget.place == "disk":
            with tempfile.TemporaryFile(dir=home("features")) as file:
                self.values = mapped_matrix(file, rows, width, dtype)
        else:
            self.values = torch.empty(rows, width, dtype=dtype, device=device if budget.place == "device" else "cpu")

    def put(self, rows: torch.Tensor, values: torch.Tensor) -> None:
        """Store a batch's (rows, width) values in these rows."""
        self.values[rows.to(self.values.device)] = values.to(self.values)
        release(self.values)
