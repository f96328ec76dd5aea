"""One reading of a torch Dataset or DataLoader, in a fixed order and through a loader of our own."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.utils import data as torch_data

from confusion_atlas.datasets.batched import BatchedSamples, main_input
from confusion_atlas.datasets.item_details import Collator, Scalars, item_columns, made_ids, sample_details
from confusion_atlas.datasets.kept_batches import KeptBatches
from confusion_atlas.datasets.pairing import Listing, listed
from confusion_atlas.datasets.samplers import Drawn, drawn_by, with_shares, world_size
from confusion_atlas.datasets.samples import Inputs, each_tensor
from confusion_atlas.datasets.unpacking import LABEL_KEYS, Unpacker
from confusion_atlas.importers.metadata import id_column
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError

BATCH_SIZE = 64
"""For a Dataset that comes without a loader. It changes no result."""
TRIAL_SAMPLES = 16
"""The first samples are the dataset's fingerprint, so stored runs can be extended only while this number stays."""
TRIALS = 4
"""They are read this often, and are augmented if they differ. With so many, a flip of even one is seldom missed."""
MOST_STREAMED = 2_000_000
"""A stream may never end. This is more than ImageNet's training split."""
_WORKER_OPTIONS = ("num_workers", "worker_init_fn", "multiprocessing_context", "prefetch_factor", "timeout")

Collate = Callable[[Any], Any]


@dataclass(frozen=True)
class Feed:
    """A Dataset or DataLoader, with what a framework adds to it.

    ``transfer`` is what a batch goes through on its way to the model. ``table`` has further columns, row for row
    with the dataset, and ``decode`` gives a batch's texts where there is no column of them.
    """

    source: Any
    transfer: Callable[[Any], Any] = lambda batch: batch
    table: pd.DataFrame | None = None
    decode: Callable[[Inputs], list[str] | None] = lambda inputs: None

    def loader(self) -> torch_data.DataLoader[Any]:
        """The user's loader, or a plain one over the Dataset."""
        if isinstance(self.source, torch_data.DataLoader):
            return self.source
        is_indexed = isinstance(self.source, Sized) and hasattr(self.source, "__getitem__")
        if not is_indexed and not isinstance(self.source, torch_data.IterableDataset):
            raise AtlasError(
                f"The data is a {type(self.source).__name__}. Give a path, a torch Dataset or a DataLoader."
            )
        return torch_data.DataLoader(self.source, BATCH_SIZE)

    def drawn(self) -> Drawn | None:
        """The samples that the loader draws, or ``None`` for a stream."""
        loader = self.loader()
        return None if isinstance(loader.dataset, torch_data.IterableDataset) else drawn_by(loader)


@dataclass(frozen=True)
class Reading:
    """The samples of one loader, and what was learnt while they were read."""

    samples: BatchedSamples
    list_all: Listing
    content: str
    """A digest of the first samples. It is empty for a stream, and where they vary."""
    augmented: bool
    extremes: torch.Tensor | None
    """Of images, the lowest and the highest value of each channel, shaped (2, channels)."""
    held_bytes: int
    share: float
    """The part of the loader's samples that was read."""
    size: float
    """The number of all its samples, which is infinite for a stream that ``max_samples`` cut."""
    notes: list[str]


class _Collected:
    """All but the inputs of the batches that were read so far."""

    def __init__(self) -> None:
        self.labels: list[np.ndarray] = []
        self.scalars: list[Scalars] = []
        self._extremes: list[torch.Tensor] = []
        self._input_names: list[str] = []

    def __len__(self) -> int:
        return len(self.scalars)

    def add(self, inputs: Inputs, labels: np.ndarray, scalars: list[Scalars]) -> None:
        tensor = main_input(inputs)
        if len(tensor) != len(labels):
            raise AtlasError(f"A batch has {len(tensor)} inputs and {len(labels)} labels. Put its samples first.")
        self.labels.append(labels)
        self.scalars += scalars if len(scalars) == len(labels) else [{}] * len(labels)
        self._input_names = list(inputs) if isinstance(inputs, Mapping) else []
        are_images = tensor.ndim == 4 and tensor.shape[1] in (1, 3)
        if are_images:
            extremes = torch.stack([tensor.amin((0, 2, 3)), tensor.amax((0, 2, 3))])
            self._extremes.append(extremes.detach().float().cpu())

    def extremes(self) -> torch.Tensor | None:
        """Of images, the lowest and the highest value of each channel."""
        return torch.stack(torch.cat(self._extremes).aminmax(dim=0)) if self._extremes else None

    def columns(self) -> pd.DataFrame:
        """The items' single values that are neither labels nor inputs."""
        columns = item_columns(self.scalars, are_images=bool(self._extremes))
        return columns.drop(columns=[*LABEL_KEYS, "label_ids", *self._input_names], errors="ignore")


class Reader:
    """Reads up to ``max_samples`` of one feed. ``shares`` names the place where other ranks post their samples."""

    def __init__(self, feed: Feed, split: str, model: nn.Module, max_samples: int | None, shares: str = "") -> None:
        self.loader = feed.loader()
        self._feed = feed
        self._split = split
        self._model = model
        self._max_samples = max_samples
        drawn = feed.drawn()
        self._drawn = None if drawn is None else with_shares(f"{shares}/{split}", drawn)
        self._keys = None if self._drawn is None else _at_most(self._drawn.keys, max_samples)
        """The keys to read, or ``None`` for a stream."""

    def read(self, keep_bytes: float, collate: Collate | None = None) -> Reading:
        """The samples, whose batches are kept if they fit in ``keep_bytes``. ``collate`` replaces the loader's own."""
        collate = collate or self.loader.collate_fn
        batch_size = self._drawn.batch_size if self._drawn else None
        try:
            return self._read(keep_bytes, collate, batch_size, TRIAL_SAMPLES)
        except RuntimeError:
            # Samples of several shapes come one at a time, or from a batch sampler that sorts them by shape.
            if batch_size is None or (batch_size > 1 and type(self.loader.batch_sampler) is torch_data.BatchSampler):
                raise
            return self._read(keep_bytes, collate, batch_size=1, trial_samples=1)

    def _read(self, keep_bytes: float, collate: Collate, batch_size: int | None, trial_samples: int) -> Reading:
        unpack = Unpacker(self._model)
        requests = _requests(self._keys, batch_size)
        trials = self._trial_requests(batch_size, trial_samples)
        # One loader serves the trials and the reading, so that its workers start only once.
        batches = self._batches(collate, None if requests is None else trials + requests)
        trial_digests = {_digest_of(unpack(batch)[0]) for batch, _ in itertools.islice(batches, len(trials))}

        is_stream = requests is None
        kept = KeptBatches(keep_bytes, spill=is_stream)  # a stream may come in another order next time
        collected = _Collected()
        texts = []
        is_stopped = False
        for batch, scalars in batches:
            inputs, labels = unpack(batch)
            collected.add(inputs, labels, scalars)
            texts += self._feed.decode(inputs) or [""] * len(labels)
            kept.add(inputs)
            is_stopped = is_stream and (kept.is_full or len(collected) >= (self._max_samples or MOST_STREAMED))
            if is_stopped:
                break
        count = len(collected)
        if not count:
            raise AtlasError(f"The {self._split} data is empty.")

        def read_again() -> Iterator[Inputs]:
            for batch, _ in self._batches(collate, requests):
                yield each_tensor(unpack(batch)[0], torch.Tensor.cpu)

        columns = collected.columns()
        ids, details = self._ids_and_details(columns, self._keys)
        if "text" not in details and any(texts):
            details["text"] = pd.array(texts, dtype="string")
        source = read_again if kept.is_full and not is_stream else kept

        share = len(self._keys) / len(self._drawn.keys) if self._keys and self._drawn else 1.0
        is_cut_stream = is_stream and count >= (self._max_samples or math.inf)
        list_all: Listing = partial(listed, self._split, ids, details)
        if share < 1 or is_cut_stream:
            keys_name_samples = len(self._keys or ()) == count and id_column(columns.columns) is None
            list_all = self._list_keys if keys_name_samples else partial(self._list_items, collate, batch_size)
        return Reading(
            samples=BatchedSamples(ids, np.concatenate(collected.labels), source, np.ones(count, bool), details),
            list_all=list_all,
            content=next(iter(trial_digests)) if len(trial_digests) == 1 else "",
            augmented=unpack.blended or len(trial_digests) > 1,
            extremes=collected.extremes(),
            held_bytes=kept.held_bytes,
            share=share,
            size=math.inf if is_cut_stream else round(count / share),
            notes=self._coverage_notes(count, is_stopped) + unpack.notes,
        )

    def _trial_requests(self, batch_size: int | None, trial_samples: int) -> list[Any]:
        """The same request for the first samples several times, so often that some worker gets it twice."""
        if not self._keys:
            return []
        request = self._keys[:trial_samples] if batch_size else self._keys[0]
        return [request] * max(TRIALS, self.loader.num_workers + 1)

    def _batches(self, collate: Collate, requests: list[Any] | None) -> Iterator[tuple[Any, list[Scalars]]]:
        """A batch for each request, or all those of a stream, each with its items' single values."""
        options = {name: getattr(self.loader, name) for name in _WORKER_OPTIONS}
        if requests is None:
            options["batch_size"] = self.loader.batch_size
        elif self.loader.batch_sampler is None:
            options |= {"batch_size": None, "sampler": requests}
        else:
            options["batch_sampler"] = requests
        generator = torch.Generator().manual_seed(0)
        loader = torch_data.DataLoader(
            self.loader.dataset, collate_fn=Collator(collate), generator=generator, **options
        )
        return ((self._feed.transfer(batch), scalars) for batch, scalars in loader)

    def _ids_and_details(self, columns: pd.DataFrame, keys: list[Any] | None) -> tuple[list[str], pd.DataFrame]:
        """The made ids and the details of the samples that those ``keys`` gave, which have those ``columns``."""
        if keys is not None and len(keys) != len(columns):  # a key gave several samples
            keys = None
        ids = made_ids(self.loader.dataset, self._split, keys or range(len(columns)))
        return ids, sample_details(columns, self.loader.dataset, keys, self._feed.table, self._split)

    def _coverage_notes(self, count: int, is_stopped: bool) -> list[str]:
        """A note for each reason, other than ``max_samples``, why the split may have more samples than were read."""
        notes = []
        if is_stopped and not self._max_samples:
            notes.append(f"Only the first {count:,} samples of the {self._split} stream are used.")
        if world_size() > 1 and not (self._drawn and self._drawn.of_all_ranks):
            notes.append(f"The {self._split} data is what the first rank's loader gives. Other ranks may have more.")
        return notes

    def _list_keys(self) -> pd.DataFrame:
        """Every sample that the loader draws, without reading any."""
        assert self._drawn is not None
        no_columns = pd.DataFrame(index=range(len(self._drawn.keys)))
        return listed(self._split, *self._ids_and_details(no_columns, self._drawn.keys))

    def _list_items(self, collate: Collate, batch_size: int | None) -> pd.DataFrame:
        """Every sample that the loader gives, by reading them all, as it takes where the items hold their ids."""
        keys = self._drawn.keys if self._drawn else None
        unpack = Unpacker(self._model)
        collected = _Collected()
        for batch, scalars in self._batches(collate, _requests(keys, batch_size)):
            collected.add(*unpack(batch), scalars)
            if keys is None and len(collected) >= MOST_STREAMED:
                break
        return listed(self._split, *self._ids_and_details(collected.columns(), keys))


def _at_most(keys: list[Any], limit: int | None) -> list[Any]:
    """A seeded choice of the keys, in their order. Their labels are not known yet, so it is not stratified."""
    if limit is None or limit >= len(keys):
        return keys
    chosen = np.sort(np.random.default_rng(0).choice(len(keys), limit, replace=False))
    return [keys[index] for index in chosen]


def _requests(keys: list[Any] | None, batch_size: int | None) -> list[Any] | None:
    """What a loader is asked for, batch by batch: lists of keys, or single keys where each gives a whole batch."""
    if keys is None or not batch_size:
        return keys
    return [keys[start : start + batch_size] for start in range(0, len(keys), batch_size)]


def _digest_of(inputs: Inputs) -> str:
    return digest(main_input(inputs).detach().cpu().float().numpy())
