"""Spreading calls of one function over an existing Ray cluster."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from confusion_atlas.values.errors import AtlasError, import_extra

MOST_RETRIES = 5
MOST_CPUS = 8

Result = TypeVar("Result")


def spread(
    address: str, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], device: str
) -> Iterator[tuple[int, Result | Exception]]:
    """Each task's index and result, as they arrive. A task whose node is lost is run again elsewhere."""
    ray = import_extra("ray")
    try:
        ray.init(address, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise AtlasError(f"There is no Ray cluster at {address}. Start one with `ray start --head`.") from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = device != "cpu" and any(node.get("GPU") for node in nodes)
        if device.startswith("cuda") and not gpus:
            raise AtlasError(f"The Ray cluster at {address} has no GPU. Use --device cpu.")
        shares = [
            node.get("CPU", 0) // (node.get("GPU", 1) if gpus else 1) for node in nodes if not gpus or node.get("GPU")
        ]
        cpus = int(min([MOST_CPUS, *filter(None, shares)]))
        remote = ray.remote(num_cpus=cpus, num_gpus=int(gpus), max_retries=MOST_RETRIES, max_calls=0)(_call_in)
        pending = {remote.remote(Path.cwd(), function, task): index for index, task in enumerate(tasks)}
        while pending:
            (finished,), _ = ray.wait(list(pending))
            try:
                result = ray.get(finished)
            except ray.exceptions.RayError as error:
                result = getattr(error, "cause", error)
            yield pending.pop(finished), result
    finally:
        ray.shutdown()


def _call_in(folder: Path, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    """Relative paths and imports mean on the node what they meant to the user."""
    os.chdir(folder)
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    return function(*arguments)
