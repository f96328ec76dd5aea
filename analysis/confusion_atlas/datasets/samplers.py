"""Which samples of its dataset a loader gives, over all its epochs and on all ranks."""

import copy
import itertools
import json
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import distributed
from torch.utils import data as torch_data

from confusion_atlas.datasets.randomness import parts_of, private_randomness
from confusion_atlas.values.errors import AtlasError

QUIET_PASSES = 3
"""A sampler that draws at random is iterated until that many passes in a row have brought nothing new."""
MOST_PASSES = 64
"""This bounds the time for a sampler whose rarest samples keep turning up."""
MOST_DRAWS_PER_SAMPLE = 4
"""Some samplers never end, so a pass stops at that many times the dataset's length."""
_RANK_ATTRIBUTES = (("rank", "num_replicas"), ("rank", "world_size"), ("process_index", "num_processes"))
"""What samplers call their rank and the number of ranks."""


@dataclass(frozen=True)
class Drawn:
    """``keys`` index the dataset, each once. ``batch_size`` is ``None`` where a key gives a whole batch."""

    keys: list[Any]
    batch_size: int | None
    of_all_ranks: bool = True


class _Sharding(NamedTuple):
    """A sampler that picks one rank's share, with the name of its attribute for the rank."""

    sampler: Any
    rank_attribute: str
    ranks: int


def drawn_by(loader: torch_data.DataLoader[Any]) -> Drawn:
    """The samples that the loader draws. A copy of its sampler is iterated, so that the training's is untouched."""
    batch_sampler: Any = loader.batch_sampler
    sampler: Any = loader.sampler
    batch_size = None
    gives_batches = False
    if type(batch_sampler) is torch_data.BatchSampler:
        sampler = batch_sampler.sampler
        batch_size = batch_sampler.batch_size
    elif batch_sampler is not None:
        sampler = batch_sampler
        gives_batches = True
    if type(sampler) is torch_data.WeightedRandomSampler:  # its rarest samples may take any number of passes
        return Drawn(sampler.weights.nonzero()[:, 0].tolist(), batch_size)

    length = len(loader.dataset)  # type: ignore[arg-type]
    sampler = _copied(sampler, loader.dataset)
    shardings = _shardings(sampler)
    keys: set[Any] = set()
    quiet_passes = 0
    with private_randomness():
        for epoch in range(MOST_PASSES):
            count_before = len(keys)
            for item in map(_plain, _one_epoch(sampler, epoch, shardings, length)):
                if gives_batches or isinstance(item, list):
                    batch = [_plain(key) for key in item]
                    batch_size = max(batch_size or 0, len(batch))
                    keys.update(batch)
                else:
                    keys.add(item)
            quiet_passes = quiet_passes + 1 if len(keys) == count_before else 0
            # A key such as (index, resolution) is another in each epoch, for the same sample.
            keys_vary = isinstance(next(iter(keys), None), tuple)
            if len(keys) >= length or quiet_passes == QUIET_PASSES or keys_vary:
                break
    of_all_ranks = bool(shardings) or len(keys) >= length or world_size() == 1
    return Drawn(sorted(keys), batch_size, of_all_ranks)


def _plain(item: Any) -> Any:
    """An array or a tensor as Python's own numbers and lists."""
    return item.tolist() if isinstance(item, np.ndarray | np.generic | torch.Tensor) else item


def _copied(sampler: Any, dataset: object) -> Any:
    """A deep copy of the sampler that shares the dataset, which may be huge."""
    if isinstance(sampler, Iterator) and not hasattr(sampler, "__len__"):
        raise AtlasError("The loader's sampler is an iterator, which gives its samples only once. Give it as a list.")
    shared = {id(part): part for part in parts_of(dataset) if part is dataset or isinstance(part, torch_data.Dataset)}
    try:
        return copy.deepcopy(sampler, shared)
    except (TypeError, RuntimeError, pickle.PicklingError) as error:
        raise AtlasError(
            f"The loader's {type(sampler).__name__} cannot be copied ({error}), and using it would change the "
            "training. Give its samples as torch.utils.data.Subset(dataset, indices)."
        ) from error


def _shardings(sampler: Any) -> list[_Sharding]:
    """Those of the sampler and the samplers within it that pick one rank's share."""
    shardings = []
    while hasattr(sampler, "__dict__"):
        attributes = vars(sampler)
        for rank_attribute, count_attribute in _RANK_ATTRIBUTES:
            ranks = attributes.get(count_attribute) or 0
            if rank_attribute in attributes and ranks > 1:
                shardings.append(_Sharding(sampler, rank_attribute, ranks))
                break
        sampler = attributes.get("batch_sampler", attributes.get("sampler"))
    return shardings


def _one_epoch(sampler: Iterable[Any], epoch: int, shardings: list[_Sharding], length: int) -> Iterator[Any]:
    """What the sampler gives in that epoch, on each rank in turn."""
    for rank in range(max((sharding.ranks for sharding in shardings), default=1)):
        for sharding in shardings:
            setattr(sharding.sampler, sharding.rank_attribute, rank % sharding.ranks)
        for part in (sampler, getattr(sampler, "sampler", None)):
            if epoch and hasattr(part, "set_epoch"):
                part.set_epoch(epoch)  # type: ignore[union-attr]
        yield from itertools.islice(sampler, MOST_DRAWS_PER_SAMPLE * length)


def world_size() -> int:
    """The number of ranks, which is 1 outside a distributed training."""
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def is_first_rank() -> bool:
    return world_size() == 1 or distributed.get_rank() == 0


def post_share(name: str, drawn: Drawn) -> None:
    """Leave this rank's samples in the group's store. A collective would hang where only one rank records."""
    if not drawn.of_all_ranks:
        store = distributed.distributed_c10d._get_default_store()
        store.set(f"{name}/{distributed.get_rank()}", json.dumps(drawn.keys))


def with_shares(name: str, drawn: Drawn) -> Drawn:
    """The first rank's samples, with those of the others if they have all posted theirs."""
    if drawn.of_all_ranks:
        return drawn
    store = distributed.distributed_c10d._get_default_store()
    posts = [f"{name}/{rank}" for rank in range(1, world_size())]
    if not store.check(posts):
        return drawn
    keys = set(drawn.keys)
    for post in posts:
        keys.update(tuple(key) if isinstance(key, list) else key for key in json.loads(store.get(post)))
    return Drawn(sorted(keys), drawn.batch_size)
