"""Spreading calls of one function over an existing Ray cluster."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from confusion_atlas.values.errors import AtlasError, import_extra

MOST_RETRIES = 5
"""How often a task is run again after its node was lost. One that kills each node must not go on for ever."""

MOST_CPUS = 8
"""For one task, so that a large node works on several at once."""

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
        use_gpus = device != "cpu" and any(node.get("GPU") for node in nodes)
        if device.startswith("cuda") and not use_gpus:
            raise AtlasError(f"The Ray cluster at {address} has no GPU. Use --device cpu.")
        cpus = _cpus_per_task(nodes, use_gpus)
        remote = ray.remote(num_cpus=cpus, num_gpus=int(use_gpus), max_retries=MOST_RETRIES, max_calls=0)(_call_in)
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


def _cpus_per_task(nodes: list[dict[str, float]], use_gpus: bool) -> int:
    """As many as the smallest usable node has, or has for each of its GPUs."""
    if use_gpus:
        offered = [node.get("CPU", 0) // node["GPU"] for node in nodes if node.get("GPU")]
    else:
        offered = [node.get("CPU", 0) for node in nodes]
    return int(min([MOST_CPUS] + [cpus for cpus in offered if cpus]))


def _call_in(folder: Path, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    """The result of the call in the user's folder, where relative paths and imports mean what they meant to them."""
    os.chdir(folder)
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    return function(*arguments)
