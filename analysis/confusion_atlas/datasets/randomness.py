"""Drawing random numbers without changing those that the user's training will draw."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import ModuleType

import numpy as np
import torch

_DEEPEST, _LONGEST = 12, 64


@contextmanager
def private_randomness(*loaders: object, seed: int = 0) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python, and put their states back afterwards.

    Those that the datasets, transforms and collators of ``loaders`` hold for themselves are put back too.
    """
    python, numpy = random.getstate(), np.random.get_state()
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus), ExitStack() as stack:
            for restore in filter(None, map(_restorer, parts_of(*loaders))):
                stack.callback(restore)
            torch.default_generator.manual_seed(seed)
            random.seed(seed)
            np.random.seed(seed)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def _restorer(value: object) -> Callable[[], object] | None:
    if isinstance(value, torch.Generator | np.random.RandomState):
        return partial(value.set_state, value.get_state())  # type: ignore[arg-type]
    if isinstance(value, np.random.Generator):
        return partial(setattr, value.bit_generator, "state", value.bit_generator.state)
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return partial(value.setstate, value.getstate())
    return None


def parts_of(*owners: object) -> list[object]:
    """The objects, and those that they hold in attributes and short lists. A long list is data."""
    found: dict[int, object] = {}
    level = list(owners)
    for _ in range(_DEEPEST):
        fresh = {id(part): part for part in level if id(part) not in found}
        found |= fresh
        level = [held for part in fresh.values() for held in _held(part)]
    return list(found.values())


def _held(owner: object) -> list[object]:
    if isinstance(owner, list | tuple | dict):
        return list(owner.values() if isinstance(owner, dict) else owner) if len(owner) <= _LONGEST else []
    return [] if isinstance(owner, type | ModuleType) else list(getattr(owner, "__dict__", {}).values())
