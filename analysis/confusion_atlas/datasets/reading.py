"""One reading of a torch Dataset or DataLoader, in a fixed order and through a loader of our own."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.utils import data as torch_data

from confusion_atlas.datasets.batched import BatchedSamples, KeptBatches, main_input
from confusion_atlas.datasets.samplers import Drawn, drawn_by, with_shares, world_size
from confusion_atlas.datasets.samples import FILE, ROW, SOURCE, Inputs, each_tensor
from confusion_atlas.datasets.unpacking import LABEL_KEYS, Unpacker
from confusion_atlas.importers.metadata import as_details
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError

BATCH_SIZE = 64
TRIAL_SAMPLES, TRIALS = 16, 4
"""The first samples are read several times. Where they differ, they are augmented."""
MOST_STREAMED = 2_000_000
_WORKER_OPTIONS = ("num_workers", "worker_init_fn", "multiprocessing_context", "prefetch_factor", "timeout")
_UNNAMED = "\0"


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
        if isinstance(self.source, torch_data.DataLoader):
            return self.source
        indexed = isinstance(self.source, Sized) and hasattr(self.source, "__getitem__")
        if not indexed and not isinstance(self.source, torch_data.IterableDataset):
            raise AtlasError(
                f"The data is a {type(self.source).__name__}. Give a path, a torch Dataset or a DataLoader."
            )
        return torch_data.DataLoader(self.source, BATCH_SIZE)

    def drawn(self) -> Drawn | None:
        """``None`` for a stream."""
        loader = self.loader()
        return None if isinstance(loader.dataset, torch_data.IterableDataset) else drawn_by(loader)


@dataclass(frozen=True)
class Reading:
    """``content`` fingerprints the first samples, and ``first_batch`` the first batch. Both are empty if they vary.

    ``extremes`` has each channel's lowest and highest value. ``share`` is the part of the split that was read,
    and ``size`` the number of all its samples: infinite for a stream that was not read to its end.
    """

    samples: BatchedSamples
    content: str
    first_batch: str
    augmented: bool
    extremes: torch.Tensor | None
    held_bytes: int
    share: float
    notes: list[str]
    size: float


@dataclass(frozen=True)
class _Collator:
    """Gives the user's batch, and what else its items say. The user's collator may drop that."""

    collate: Callable[[Any], Any]

    def __call__(self, items: Any) -> tuple[Any, list[dict[str, Any]]]:
        said = [_scalars(item) for item in items] if isinstance(items, list) else []
        return self.collate(items), said


def _scalars(item: Any) -> dict[str, Any]:
    if isinstance(item, tuple | list):
        texts = [part for part in item[:8] if isinstance(part, str)]
        return {_UNNAMED: texts[0]} if len(texts) == 1 else {}
    entries = item.items() if isinstance(item, Mapping) else ()
    plain = ((name, value.item() if getattr(value, "shape", None) == () else value) for name, value in entries)
    return {str(name): value for name, value in plain if isinstance(value, str | int | float)}


class Reader:
    """``shares`` names the place where other ranks post their samples."""

    def __init__(self, feed: Feed, split: str, model: nn.Module, most: int | None, shares: str = "") -> None:
        self.feed, self.split, self.model, self.most = feed, split, model, most
        self.given, drawn = feed.loader(), feed.drawn()
        self.drawn = drawn and with_shares(f"{shares}/{split}", drawn)
        self.share = 1.0
        if self.drawn and most is not None and most < len(keys := self.drawn.keys):
            chosen = np.sort(np.random.default_rng(0).choice(len(keys), most, replace=False))
            self.drawn, self.share = replace(self.drawn, keys=[keys[at] for at in chosen]), most / len(keys)

    def read(self, keep_bytes: float, collate: Callable[[Any], Any] | None = None) -> Reading:
        size = self.drawn.batch_size if self.drawn else None
        collate = collate or self.given.collate_fn
        try:
            return self._read(keep_bytes, collate, size)
        except RuntimeError:
            # Samples of several shapes come one at a time, or from a batch sampler that sorts them by shape.
            if size is None or (size > 1 and type(self.given.batch_sampler) is torch_data.BatchSampler):
                raise
            return self._read(keep_bytes, collate, 1, trial=1)

    def _batches(self, collate: Callable[[Any], Any], keys: list[Any] | None) -> Iterator[tuple[Any, list[Any]]]:
        given = self.given
        options = {name: getattr(given, name) for name in _WORKER_OPTIONS}
        if keys is None:
            options["batch_size"] = given.batch_size
        else:
            options |= {"batch_size": None, "sampler": keys} if given.batch_sampler is None else {"batch_sampler": keys}
        generator = torch.Generator().manual_seed(0)
        loader = torch_data.DataLoader(given.dataset, collate_fn=_Collator(collate), generator=generator, **options)
        return ((self.feed.transfer(batch), said) for batch, said in loader)

    def _read(
        self, keep_bytes: float, collate: Callable[[Any], Any], size: int | None, trial: int = TRIAL_SAMPLES
    ) -> Reading:
        unpack, keys, trials = Unpacker(self.model), None, []
        if self.drawn is not None:
            keys = self.drawn.keys
            trials = [keys[:trial] if size else key for key in keys[:1]] * max(TRIALS, self.given.num_workers + 1)
            keys = [keys[at : at + size] for at in range(0, len(keys), size)] if size else keys
        batches = self._batches(collate, None if keys is None else [*trials, *keys])
        looks = {_look(unpack(batch)[0]) for batch, _ in itertools.islice(batches, len(trials))}

        # A stream may come in another order next time, so it is always kept.
        kept, notes = KeptBatches(keep_bytes, spill=keys is None), []
        labels, said, texts, extremes, first, count = [], [], [], [], "", 0
        for batch, own in batches:
            inputs, batch_labels = unpack(batch)
            if len(main := main_input(inputs)) != len(batch_labels):
                raise AtlasError(
                    f"A batch has {len(main)} inputs and {len(batch_labels)} labels. Put its samples first."
                )
            first, count = first or _look(inputs), count + len(batch_labels)
            labels.append(batch_labels)
            said += own if len(own) == len(batch_labels) else [{}] * len(batch_labels)
            texts += self.feed.decode(inputs) or [""] * len(batch_labels)
            if main.ndim == 4 and main.shape[1] in (1, 3):
                extremes.append(torch.stack([main.amin((0, 2, 3)), main.amax((0, 2, 3))]).detach().float().cpu())
            if not kept.full:
                kept.add(inputs)
            if keys is None and (kept.full or count >= (self.most or MOST_STREAMED)):
                notes += [f"Only the first {count:,} samples of the {self.split} stream are used."] * (not self.most)
                break
        if not labels:
            raise AtlasError(f"The {self.split} data is empty.")
        if world_size() > 1 and not (self.drawn and self.drawn.of_all_ranks):
            notes.append(f"The {self.split} data is what the first rank's loader gives. Other ranks may have more.")

        def again() -> Iterator[Inputs]:
            return (each_tensor(unpack(batch)[0], torch.Tensor.cpu) for batch, _ in self._batches(collate, keys))

        rows = self.drawn.keys if self.drawn and len(self.drawn.keys) == count else None
        used = [*LABEL_KEYS, "label_ids", *(inputs if isinstance(inputs, Mapping) else ())]
        details = self._details(pd.DataFrame(said).drop(columns=used, errors="ignore"), rows, bool(extremes))
        if "text" not in details and any(texts):
            details["text"] = pd.array(texts, dtype="string")
        ids = [_made_id(self.given.dataset, self.split, row) for row in rows or range(count)]
        source = again if kept.full and keys is not None else kept
        steady = len(looks) == 1
        return Reading(
            BatchedSamples(ids, np.concatenate(labels), source, np.ones(count, bool), details),
            content=looks.pop() if steady else "",
            first_batch=first if steady else "",
            augmented=unpack.blended or (bool(trials) and not steady),
            extremes=torch.stack(torch.cat(extremes).aminmax(dim=0)) if extremes else None,
            held_bytes=kept.held,
            share=self.share,
            notes=notes + unpack.notes,
            size=math.inf if keys is None and count >= (self.most or math.inf) else round(count / self.share),
        )

    def _details(self, said: pd.DataFrame, rows: list[Any] | None, images: bool) -> pd.DataFrame:
        if _UNNAMED in said:  # the one text in a tuple is the sample's own if it seldom repeats
            own = said.pop(_UNNAMED)
            said = said.assign(**{"file" if images else "text": own}) if own.nunique() > len(own) / 2 else said
        numbered = rows is not None and isinstance(rows[0], int)
        if self.feed.table is not None and numbered:
            table = self.feed.table.iloc[rows].reset_index(drop=True)
            said = said.drop(columns=table.columns, errors="ignore").join(table)
        details = as_details(said).assign(**{SOURCE: self.split, ROW: rows if numbered else np.arange(len(said))})
        if rows is not None and _file_of(self.given.dataset, rows[0]):
            details[FILE] = [_file_of(self.given.dataset, row) for row in rows]
            details["id"] = details["id"] if "id" in details else details[FILE].map(_file_id)
        return details


def _look(inputs: Inputs) -> str:
    return digest(main_input(inputs).detach().cpu().float().numpy())


def _is_folder(dataset: object) -> bool:
    return any(kind.__name__ == "DatasetFolder" for kind in type(dataset).__mro__)


def _file_of(dataset: Any, row: Any) -> Path | None:
    while isinstance(dataset, torch_data.Subset):
        dataset, row = dataset.dataset, dataset.indices[row]
    return Path(dataset.samples[row][0]) if _is_folder(dataset) and not isinstance(row, tuple | str) else None


def _file_id(file: Path) -> str:
    """From the split's folder on: a run is shared, and holds no path of this machine."""
    return "/".join(file.parts[-3:])


def _made_id(dataset: Any, split: str, row: Any) -> str:
    file = _file_of(dataset, row) if _is_folder(dataset) else None
    return _file_id(file) if file else f"{split}/{row}"
