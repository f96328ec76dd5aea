"""Any torch Dataset or DataLoader, read in a fixed order."""

import inspect
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.utils import data as torch_data

from confusion_atlas.datasets.catalogue import CARVED_NOTE
from confusion_atlas.datasets.images import as_image, thumbnail
from confusion_atlas.datasets.samples import Data, Inputs, to_device
from confusion_atlas.datasets.splits import hold_out
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing

LABEL_KEYS = ("label", "labels", "target", "targets", "y")
INPUT_KEYS = ("image", "images", "img", "pixel_values", "input", "inputs", "x", "input_ids")
BATCH_SIZE = 64
KEEP_BYTES = 2**30

Batches = Callable[[], Iterable[Inputs]]


@contextmanager
def private_randomness(seed: int = 0) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python, and put their states back afterwards."""
    python, numpy = random.getstate(), np.random.get_state()
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus):
            torch.default_generator.manual_seed(seed)
            random.seed(seed)
            np.random.seed(seed)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


@dataclass
class BatchedSamples:
    """Samples that come ready batched. ``kept`` marks those of ``source`` that belong to this split."""

    ids: list[str]
    labels: np.ndarray
    source: Batches
    kept: np.ndarray
    details: pd.DataFrame = field(default_factory=pd.DataFrame)

    def take(self, rows: np.ndarray) -> "BatchedSamples":
        kept = np.zeros_like(self.kept)
        kept[np.flatnonzero(self.kept)[rows]] = True
        details = self.details.reindex(rows).reset_index(drop=True)
        return BatchedSamples([self.ids[row] for row in rows], self.labels[rows], self.source, kept, details)

    def batches(self, size: int, device: torch.device) -> Iterator[Inputs]:
        start = 0
        for inputs in self.source():
            kept = torch.from_numpy(self.kept[start : start + len(_main(inputs))])
            start += len(kept)
            if kept.any():
                part = {name: v[kept] for name, v in inputs.items()} if isinstance(inputs, Mapping) else inputs[kept]
                yield to_device(part, device)

    def thumbnails(self, rows: np.ndarray) -> list[bytes] | None:
        wanted, jpegs, row = set(rows.tolist()), {}, itertools.count()
        for images in map(_main, self.batches(BATCH_SIZE, torch.device("cpu"))):
            if images.ndim != 4 or images.shape[1] not in (1, 3):
                return None
            for image, at in zip(images.float(), row, strict=False):
                if at in wanted:
                    # The normalisation is unknown, so each image is stretched over the whole range.
                    scaled = (image - image.min()) / (image.max() - image.min()).clamp(min=1e-9)
                    jpegs[at] = thumbnail(as_image((255 * scaled).byte().permute(1, 2, 0).numpy()))
        return [jpegs[at] for at in rows]


def paired(classes: list[str], train: BatchedSamples, val: BatchedSamples | None, content: str) -> Data:
    notes = []
    if val is None:
        kept, held = hold_out(train.labels, seed=2)
        train, val, notes = train.take(kept), train.take(held), [CARVED_NOTE]
    return Data(classes, train, val, digest(content, train.ids, train.labels, val.ids, val.labels), notes=notes)


def prepare_loaders(
    train: object, val: object | None, model: nn.Module, classes: list[str] | None, max_samples: int | None
) -> Data:
    """Read each split once, for its labels. The user's loaders and their generators are left untouched."""
    with private_randomness():
        train_samples, content = _read(train, "train", model, max_samples)
        val_samples, more = (None, "") if val is None else _read(val, "val", model, max_samples)
    highest = max(int(part.labels.max()) for part in (train_samples, val_samples) if part is not None)
    names = classes or _class_names(train) or [str(label) for label in range(highest + 1)]
    if val is not None and (other := _class_names(val)) and other != (_class_names(train) or other):
        raise AtlasError(
            "The training and validation datasets list different classes, so their labels disagree. "
            "Pass the path of the image folder instead, and labels are matched by name."
        )
    if highest >= len(names):
        raise AtlasError(f"The data has the label {highest}, but there are only {len(names)} class names.")
    data = paired(names, train_samples, val_samples, content + more)
    data.own_ids = not data.train.ids[0].startswith("train/") or not data.train.ids[0][6:].isdecimal()
    return data


def _class_names(source: Any) -> list[str] | None:
    if hasattr(source, "classes"):
        return [str(name) for name in source.classes]
    return _class_names(source.dataset) if hasattr(source, "dataset") else None


def _main(inputs: Inputs) -> torch.Tensor:
    return next(iter(inputs.values())) if isinstance(inputs, Mapping) else inputs


def _in_order(source: Any, most: int | None) -> tuple[torch_data.DataLoader[Any], list[int] | None]:
    """A loader of our own over the same samples, and their indices where the dataset has any."""
    given = source if isinstance(source, torch_data.DataLoader) else None
    dataset = source if given is None else given.dataset
    options: dict[str, Any] = {"batch_size": BATCH_SIZE}
    if given is not None:
        size = given.batch_size or (None if given.batch_sampler is None else BATCH_SIZE)
        options = {"batch_size": size, "collate_fn": given.collate_fn, "num_workers": given.num_workers}
    if isinstance(dataset, torch_data.IterableDataset):
        return torch_data.DataLoader(dataset, **options), None
    if not isinstance(dataset, Sized) or not hasattr(dataset, "__getitem__"):
        raise AtlasError(f"The data is a {type(source).__name__}. Give a path, a torch Dataset or a DataLoader.")
    sampler = getattr(getattr(given, "batch_sampler", None), "sampler", None)
    chosen = sampler if isinstance(sampler, list | range) else getattr(sampler, "indices", range(len(dataset)))
    indices = sorted({int(index) for index in chosen})
    if most is not None and most < len(indices):
        indices = sorted(np.random.default_rng(0).choice(indices, most, replace=False).tolist())
    return torch_data.DataLoader(dataset, sampler=indices, **options), indices  # type: ignore[arg-type]


def _read(source: object, split: str, model: nn.Module, most: int | None) -> tuple[BatchedSamples, str]:
    loader, indices = _in_order(source, most)
    stored: list[Inputs] = []
    labels, size, count = [], 0, 0
    for batch in loader:
        inputs, batch_labels = _unpack(batch, model)
        labels.append(batch_labels)
        count += len(batch_labels)
        size += sum(part.nbytes for part in (inputs.values() if isinstance(inputs, Mapping) else [inputs]))
        # A stream may come in another order next time, so it is always kept.
        stored = [*stored, inputs] if size <= KEEP_BYTES or indices is None else []
        if indices is None and most is not None and count >= most:
            break
    if not labels:
        raise AtlasError(f"The {split} data is empty.")

    def again() -> Iterator[Inputs]:
        return (_unpack(batch, model)[0] for batch in loader)

    ids = [_sample_id(loader.dataset, split, at) for at in indices or range(count)]
    samples = BatchedSamples(ids, np.concatenate(labels), stored.__iter__ if stored else again, np.ones(count, bool))
    # Augmented inputs differ from one reading to the next, and then cannot identify the data.
    looks = {digest(_main(next(again())).cpu().float().numpy()) for _ in range(2 if indices else 0)}
    return samples, looks.pop() if len(looks) == 1 else ""


def _sample_id(dataset: Any, split: str, index: int) -> str:
    """An ImageFolder's file, from the split's folder on: a run is shared, and holds no path of this machine."""
    if not any(kind.__name__ == "DatasetFolder" for kind in type(dataset).__mro__):
        return f"{split}/{index}"
    return "/".join(Path(dataset.samples[index][0]).parts[-3:])


def _unpack(batch: Any, model: nn.Module) -> tuple[Inputs, np.ndarray]:
    if isinstance(batch, Mapping):
        key = next((key for key in LABEL_KEYS if key in batch), None)
        if key is None:
            raise AtlasError(
                f"A batch has the keys {listing(batch)}, and no label. Name it one of: {listing(LABEL_KEYS)}."
            )
        inputs, labels = {name: value for name, value in batch.items() if name != key}, batch[key]
    elif isinstance(batch, tuple | list) and len(batch) >= 2:
        inputs, labels = batch[:2]
    else:
        raise AtlasError("A batch holds no labels. The dataset must give (input, label) pairs or dicts.")
    labels = np.asarray(labels.cpu() if isinstance(labels, torch.Tensor) else labels)
    labels = labels.argmax(1) if labels.ndim == 2 and labels.shape[1] > 1 else labels.ravel()
    if labels.dtype.kind not in "iubf" or (labels < 0).any() or (labels % 1 != 0).any():
        raise AtlasError(f"Labels must be class indices from 0, but a batch has: {listing(np.unique(labels), 4)}.")
    return _arguments(inputs, model) if isinstance(inputs, Mapping) else inputs, labels.astype(np.int64)


def _arguments(batch: Mapping[str, Any], model: nn.Module) -> Inputs:
    """The entries that the model's ``forward`` names, or else the one that is plainly the input."""
    tensors = {name: value for name, value in batch.items() if isinstance(value, torch.Tensor)}
    if named := {name: tensors[name] for name in inspect.signature(model.forward).parameters if name in tensors}:
        return named
    key = next(iter(tensors)) if len(tensors) == 1 else next((key for key in INPUT_KEYS if key in tensors), None)
    if key is None:
        raise AtlasError(
            f"It is unclear which of {listing(batch)} is the input. Name it as the model's forward() does."
        )
    return tensors[key]
