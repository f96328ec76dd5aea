"""Which samples of its dataset a loader gives, over all its epochs and on all ranks."""

import copy
import itertools
import json
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import distributed
from torch.utils import data as torch_data

from confusion_atlas.datasets.randomness import parts_of, private_randomness
from confusion_atlas.values.errors import AtlasError

MOST_PASSES = 64
QUIET_PASSES = 3
"""A sampler that draws at random is iterated until that many passes in a row have brought nothing new."""
_RANK_NAMES = (("rank", "num_replicas"), ("rank", "world_size"), ("process_index", "num_processes"))


@dataclass(frozen=True)
class Drawn:
    """``keys`` index the dataset, each once. ``batch_size`` is ``None`` where a key gives a whole batch."""

    keys: list[Any]
    batch_size: int | None
    of_all_ranks: bool = True


def drawn_by(loader: torch_data.DataLoader[Any]) -> Drawn:
    """A copy of the sampler is iterated, so that the training's own goes on as it would have."""
    batches = loader.batch_sampler
    regular = batches is None or type(batches) is torch_data.BatchSampler
    sampler: Any = loader.sampler if batches is None else batches.sampler if regular else batches  # type: ignore[attr-defined]
    size = getattr(batches, "batch_size", None) if regular else None
    if type(sampler) is torch_data.WeightedRandomSampler:  # its rarest samples may take any number of passes
        return Drawn(sampler.weights.nonzero()[:, 0].tolist(), size)
    sampler, length = _copied(sampler, loader.dataset), len(loader.dataset)  # type: ignore[arg-type]
    ranks = _ranks(sampler)
    seen: dict[Any, None] = {}
    quiet = 0
    with private_randomness():
        for epoch in range(MOST_PASSES):
            before = len(seen)
            for item in _one_epoch(sampler, epoch, ranks, length):
                item = item.tolist() if isinstance(item, np.ndarray | np.generic | torch.Tensor) else item
                if isinstance(item, list) or not regular:
                    item = [key.item() if hasattr(key, "item") else key for key in item]
                    size = max(size or 0, len(item))
                seen |= dict.fromkeys(item) if isinstance(item, list) else {item: None}
            quiet = quiet + 1 if len(seen) == before else 0
            # A key such as (index, resolution) is another in each epoch, for the same sample.
            if len(seen) >= length or quiet == QUIET_PASSES or isinstance(next(iter(seen), 0), tuple):
                break
    return Drawn(sorted(seen), size, bool(ranks) or len(seen) >= length or world_size() == 1)


def _copied(sampler: Any, dataset: object) -> Any:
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


def _ranks(sampler: Any) -> list[tuple[Any, str, int]]:
    """The parts of a sampler that pick one rank's share, each with the name of its rank and the number of ranks."""
    found = []
    while hasattr(sampler, "__dict__"):
        own = vars(sampler)
        found += [(sampler, rank, own[of]) for rank, of in _RANK_NAMES if rank in own and (own.get(of) or 0) > 1][:1]
        sampler = own.get("batch_sampler", own.get("sampler"))
    return found


def _one_epoch(sampler: Iterable[Any], epoch: int, ranks: list[tuple[Any, str, int]], length: int) -> Iterator[Any]:
    for rank in range(max((count for *_, count in ranks), default=1)):
        for part, name, count in ranks:
            setattr(part, name, rank % count)
        for part in (sampler, getattr(sampler, "sampler", None)):
            if epoch and hasattr(part, "set_epoch"):
                part.set_epoch(epoch)  # type: ignore[union-attr]
        yield from itertools.islice(sampler, 4 * length)  # some never end


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def is_first_rank() -> bool:
    return world_size() == 1 or distributed.get_rank() == 0


def post_share(name: str, drawn: Drawn) -> None:
    """Leave this rank's samples in the group's store. A collective would hang where only one rank records."""
    if not drawn.of_all_ranks:
        distributed.distributed_c10d._get_default_store().set(
            f"{name}/{distributed.get_rank()}", json.dumps(drawn.keys)
        )


def with_shares(name: str, drawn: Drawn) -> Drawn:
    """The first rank's samples with those that the others have posted."""
    if drawn.of_all_ranks:
        return drawn
    store, names = distributed.distributed_c10d._get_default_store(), [f"{name}/{at}" for at in range(1, world_size())]
    if not store.check(names):
        return drawn
    shares = (tuple(key) if isinstance(key, list) else key for name in names for key in json.loads(store.get(name)))
    return Drawn(sorted({*drawn.keys, *shares}), drawn.batch_size)
