"""Which of the machine's GPUs a process means by ``cuda:N``. Found without torch, which clients never import."""

import re
import subprocess
from collections.abc import Mapping
from functools import cache

LISTING_SECONDS = 20
"""nvidia-smi takes seconds where it has to wake the driver, and never returns where that has hung."""


@cache
def _installed() -> dict[str, str]:
    """Each GPU's model by its UUID, in the order of the PCI bus. Empty unless ``nvidia-smi`` answers."""
    try:
        listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True, timeout=LISTING_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return {uuid: model for model, uuid in re.findall(r"^GPU \d+: (.*) \(UUID: ([^)]+)", listed.stdout, re.MULTILINE)}


def visible_gpus(environment: Mapping[str, str | None]) -> dict[str, str]:
    """The machine-wide name of each GPU that a process with this environment sees, by its name in that process.

    ``CUDA_VISIBLE_DEVICES=2`` gives ``{"cuda:0": "cuda:GPU-b3…"}``. An entry of that variable is a GPU's number, a
    prefix of its UUID, or a MIG instance (a partition of a GPU). As in CUDA, the first invalid entry ends the list.
    """
    numbered = _in_cuda_order(environment.get("CUDA_DEVICE_ORDER"))
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    entries = list(numbered) if visible is None else visible.split(",")
    gpus: dict[str, str] = {}
    for position, entry in enumerate(map(str.strip, entries)):
        name = numbered.get(entry) or _with_uuid(entry)
        if name is None:
            break
        gpus[f"cuda:{position}"] = f"cuda:{name}"
    return gpus


def _in_cuda_order(order: str | None) -> dict[str, str]:
    """Each GPU's UUID by the number that CUDA gives it.

    By default CUDA puts the fastest first, by a rule that it does not publish. Where the models differ, a number then
    tells no UUID, and the GPU is named by its place in that order.
    """
    installed = _installed()
    follows_the_bus = order == "PCI_BUS_ID" or len(set(installed.values())) == 1
    return {str(number): uuid if follows_the_bus else f"fastest-{number}" for number, uuid in enumerate(installed)}


def _with_uuid(prefix: str) -> str | None:
    """The GPU or the MIG instance whose UUID starts so. ``None`` if no GPU matches, or several do."""
    if _installed() and prefix.startswith("MIG-"):
        return prefix.replace("/", "-")
    matches = [uuid for uuid in _installed() if prefix.startswith("GPU-") and uuid.startswith(prefix)]
    return matches[0] if len(matches) == 1 else None
