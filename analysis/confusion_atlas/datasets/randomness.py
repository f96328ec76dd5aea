"""Drawing random numbers without changing those that the user's training will draw."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import ModuleType

import numpy as np
import torch

_DEEPEST_LEVEL = 12
"""Enough for a generator within a transform, a list of those, a dataset, a Subset, a loader and a dict of loaders."""
_LONGEST_LIST = 64
"""A longer list is data, not transforms, and walking it would cost as much as reading it."""


@contextmanager
def private_randomness(*loaders: object, seed: int = 0) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python, and put their states back afterwards.

    Those that the datasets, transforms and collators of ``loaders`` hold for themselves are put back too.
    """
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus), ExitStack() as on_exit:
        on_exit.callback(random.setstate, random.getstate())
        on_exit.callback(np.random.set_state, np.random.get_state())
        for part in parts_of(*loaders):
            if restore := _restorer(part):
                on_exit.callback(restore)
        torch.default_generator.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        yield


def _restorer(part: object) -> Callable[[], object] | None:
    """A function that gives a generator its present state back. ``None`` for anything that is no generator."""
    if isinstance(part, torch.Generator | np.random.RandomState):
        return partial(part.set_state, part.get_state())  # type: ignore[arg-type]
    if isinstance(part, np.random.Generator):
        return partial(setattr, part.bit_generator, "state", part.bit_generator.state)
    if isinstance(part, random.Random) and not isinstance(part, random.SystemRandom):
        return partial(part.setstate, part.getstate())
    return None


def parts_of(*owners: object) -> list[object]:
    """The objects, and those that they hold in attributes and short lists, each once."""
    parts: dict[int, object] = {}
    level = list(owners)
    for _ in range(_DEEPEST_LEVEL):
        unseen = {id(part): part for part in level if id(part) not in parts}
        parts |= unseen
        level = [child for part in unseen.values() for child in _children(part)]
    return list(parts.values())


def _children(owner: object) -> list[object]:
    if isinstance(owner, type | ModuleType):
        return []
    if not isinstance(owner, list | tuple | dict):
        return list(getattr(owner, "__dict__", {}).values())
    if len(owner) > _LONGEST_LIST:
        return []
    return list(owner.values() if isinstance(owner, dict) else owner)
