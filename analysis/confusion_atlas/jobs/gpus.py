"""Which of the machine's GPUs a process means by ``cuda:N``. Found without torch, which clients never import."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache


@cache
def _installed_uuids() -> list[str]:
    """The UUID of each GPU, in the order in which ``nvidia-smi`` numbers them. Empty without that program."""
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True, check=False)
    return re.findall(r"^GPU .*UUID: ([^)]+)", listed.stdout, re.MULTILINE)


def visible_gpus(environment: Mapping[str, str | None]) -> dict[str, str]:
    """The machine-wide name of each GPU that a process with this environment sees, by its name in that process.

    ``CUDA_VISIBLE_DEVICES=2,3`` gives ``{"cuda:0": "cuda:2", "cuda:1": "cuda:3"}``. An entry of that variable is a
    GPU's number, a prefix of its UUID, or a MIG instance (a partition of a GPU). As in CUDA, the first invalid entry
    ends the list.
    """
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    entries = _installed_uuids() if visible is None else visible.split(",")
    gpus: dict[str, str] = {}
    for position, entry in enumerate(entries):
        name = _machine_name(entry.strip())
        if name is None:
            break
        gpus[f"cuda:{position}"] = name
    return gpus


def _machine_name(entry: str) -> str | None:
    """The machine-wide name for an entry of ``CUDA_VISIBLE_DEVICES``. ``None`` if it matches no GPU, or several."""
    uuids = _installed_uuids()
    if uuids and entry.startswith("MIG-"):
        return f"cuda:{entry.replace('/', '-')}"
    numbers = [
        number
        for number, uuid in enumerate(uuids)
        if entry == str(number) or (entry.startswith("GPU-") and uuid.startswith(entry))
    ]
    return f"cuda:{numbers[0]}" if len(numbers) == 1 else None
