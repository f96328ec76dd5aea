"""Choosing the device."""

import warnings
from contextlib import suppress

import torch

from confusion_atlas.values.errors import AtlasError, AtlasWarning

ON_THE_CPU = "This runs on the CPU, because torch cannot use the GPU: {}"
_NO_CUDA = (RuntimeError, AssertionError)


def pick_device(name: str) -> torch.device:
    """The named device, which must work. ``auto`` is CUDA where that works, and otherwise the CPU."""
    if name == "auto":
        if not torch.cuda.is_available():
            return torch.device("cpu")
        if obstacle := _obstacle_to("cuda"):
            warnings.warn(ON_THE_CPU.format(obstacle), AtlasWarning, stacklevel=2)
            return torch.device("cpu")
        return torch.device("cuda")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise AtlasError(f"There is no device {name}: torch sees {torch.cuda.device_count()} GPUs. Use --device cpu.")
    if device.type == "cuda" and (obstacle := _obstacle_to(name)):
        raise AtlasError(f"torch cannot use {name}: {obstacle} Install one that suits the GPU, or use --device cpu.")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise AtlasError("There is no device mps on this machine. Use --device cpu.")
    return device


def take_gpu(name: str) -> str | None:
    """Why that GPU cannot be used, or ``None``. It becomes torch's current one, and so the one that ``auto`` tries."""
    with suppress(*_NO_CUDA, AttributeError):  # the last is from a torch that was built without CUDA
        torch.cuda.set_device(name)
    return _obstacle_to(name)


def _obstacle_to(gpu: str) -> str | None:
    """torch's own words for why it cannot compute there. A card that is too old or too new shows only in a kernel."""
    try:
        torch.ones(1, device=gpu).add(1).cpu()
    except _NO_CUDA as error:
        return str(error).strip().partition("\n")[0].rstrip(".") + "."
    return None
