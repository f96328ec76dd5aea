"""Which of the machine's GPUs a process means by ``cuda:N``. Found without torch, which clients never import."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache


@cache
def _installed() -> list[str]:
    """The UUID of each GPU, in the order of their numbers."""
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True, check=False)
    return re.findall(r"^GPU .*UUID: ([^)]+)", listed.stdout, re.MULTILINE)


def visible_gpus(environment: Mapping[str, str | None]) -> dict[str, str]:
    """From the name of each GPU in a process with that environment, to its name on the whole machine.

    ``CUDA_VISIBLE_DEVICES`` lists numbers, beginnings of UUIDs or MIG instances, and ends at one that names nothing.
    """
    installed, visible = _installed(), environment.get("CUDA_VISIBLE_DEVICES")
    found: dict[str, str] = {}
    for entry in installed if visible is None else map(str.strip, visible.split(",")):
        matches = [
            str(number)
            for number, uuid in enumerate(installed)
            if entry == str(number) or (entry.startswith("GPU-") and uuid.startswith(entry))
        ]
        if installed and entry.startswith("MIG-"):
            matches = [entry.replace("/", "-")]
        if len(matches) != 1:
            break
        found[f"cuda:{len(found)}"] = f"cuda:{matches[0]}"
    return found
