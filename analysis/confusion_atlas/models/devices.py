"""Choosing the device."""

import torch

from confusion_atlas.values.errors import AtlasError


def pick_device(name: str) -> torch.device:
    """The named device, which must exist. ``auto`` is CUDA where there is one, and otherwise the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise AtlasError(f"There is no device {name}: torch sees {torch.cuda.device_count()} GPUs. Use --device cpu.")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise AtlasError("There is no device mps on this machine. Use --device cpu.")
    return device
