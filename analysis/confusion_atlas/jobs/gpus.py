"""Which of the machine's GPUs a process means by ``cuda:N``. Found without torch, which clients never import."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache


@cache
def _installed_uuids() -> list[str]:
    """The UUID of each GPU, in the order of their numbers."""
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True, check=False)
    return re.findall(r"^GPU .*UUID: ([^)]+)", listed.stdout, re.MULTILINE)


def visible_gpus(environment: Mapping[str, str | None]) -> dict[str, str]:
    """From the name of each GPU in a process with that environment, to its name on the whole machine.

    ``CUDA_VISIBLE_DEVICES`` lists numbers, beginnings of UUIDs or MIG instances, and ends at one that names nothing.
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
    """The GPU that an entry of ``CUDA_VISIBLE_DEVICES`` means, or ``None`` unless it means exactly one."""
    uuids = _installed_uuids()
    if uuids and entry.startswith("MIG-"):
        return f"cuda:{entry.replace('/', '-')}"
    numbers = [
        number
        for number, uuid in enumerate(uuids)
        if entry == str(number) or (entry.startswith("GPU-") and uuid.startswith(entry))
    ]
    return f"cuda:{numbers[0]}" if len(numbers) == 1 else None
