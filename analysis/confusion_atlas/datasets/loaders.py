"""Torch Datasets and DataLoaders as a dataset. The user's loaders and their generators are left untouched."""

from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.utils import data as torch_data

from confusion_atlas.datasets.batched import BatchedSamples, chained
from confusion_atlas.datasets.pairing import paired
from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.datasets.reading import Feed, Reader, Reading
from confusion_atlas.datasets.samples import Data
from confusion_atlas.datasets.unpacking import IGNORE_INDEX
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FITTING

KEEP_BYTES = 2**31
"""The memory for kept batches. It holds all of CIFAR as floats, which is 0.74 GB, with room to spare."""
_LARGEST_NORMALISED = 32
"""Normalised pixels lie within a few standard deviations of 0, so images with larger values are on a scale to 255."""

AUGMENTED_NOTE = (
    "The {split} samples are augmented at random, so their accuracy reads low and their images may be distorted. "
    "A loader over the same samples without augmentation avoids that."
)
COLLATED_NOTE = "The training samples were collated as those of validation."


def feeds_of(train: Any, val: Any) -> dict[str, Feed]:
    """Each split's feed, train first. A list of loaders gives ``val``, ``val2`` and so on, and a dict its own names."""
    if _are_several(train):
        if len(train) > 1:
            raise AtlasError("There are several training loaders. Give one that covers the training samples as data.")
        (train,) = train.values() if isinstance(train, Mapping) else train
    sources = {"train": train}
    for name, source in _held_out_sources(val).items():
        sources[f"{name} loader" if name in ("train", FITTING) else str(name)] = source
    return {name: source if isinstance(source, Feed) else Feed(source) for name, source in sources.items()}


def _held_out_sources(val: Any) -> Mapping[Any, Any]:
    if val is None or (isinstance(val, list | dict) and not val):
        return {}
    if not _are_several(val):
        return {"val": val}
    if isinstance(val, Mapping):
        return val
    return {"val" if number == 1 else f"val{number}": source for number, source in enumerate(val, 1)}


def _are_several(given: object) -> bool:
    """Whether it is a list or a dict of loaders. A list may as well be a dataset, whose items are tuples or dicts."""
    if not isinstance(given, Mapping | list | tuple):
        return False
    first = next(iter(given.values() if isinstance(given, Mapping) else given), None)
    if isinstance(first, Feed | torch_data.DataLoader | torch_data.Dataset):
        return True
    is_hugging_face_dataset = hasattr(first, "column_names")
    return is_hugging_face_dataset or (isinstance(given, Mapping) and isinstance(first, list))


def prepare_loaders(
    train: object,
    val: object | None,
    model: nn.Module,
    classes: list[str] | None,
    max_samples: int | None,
    keep_bytes: float = KEEP_BYTES,
    shares: str = "",
) -> Data:
    """The dataset of those loaders, each read once for its labels. Batches are kept as far as ``keep_bytes`` goes."""
    feeds = feeds_of(train, val)
    with private_randomness(train, val):
        readers = {split: Reader(feed, split, model, max_samples, shares) for split, feed in feeds.items()}
        readings = _read_all(readers, keep_bytes)

    def list_all() -> pd.DataFrame:
        with private_randomness(train, val):
            return pd.concat([reading.list_all() for reading in readings.values()], ignore_index=True)

    datasets_classes = _common_classes(list(feeds.values()))
    span = _black_and_white(list(readings.values()))
    parts = [replace(reading.samples, span=span) for reading in readings.values()]
    parts, classes = _with_classes(parts, classes or datasets_classes)
    parts, notes = _without_ignored(parts)
    notes += [note for reading in readings.values() for note in reading.notes]
    notes += [AUGMENTED_NOTE.format(split=split) for split, reading in readings.items() if reading.augmented]

    held_out = chained(parts[1:]) if len(parts) > 1 else None
    content = "".join(reading.content for reading in readings.values())
    data = paired(classes, parts[0], held_out, content, list_all)
    share = readings["train"].share
    datasets = {split: reader.loader.dataset for split, reader in readers.items()}
    return replace(
        data,
        notes=list(dict.fromkeys(data.notes + notes)),
        train_counts=None if share == 1 else np.bincount(data.train.labels, minlength=len(classes)) / share,
        sizes=tuple(reading.size for reading in readings.values()),
        held_bytes=sum(reading.held_bytes for reading in readings.values()),
        datasets={
            split: (id(dataset), len(dataset)) for split, dataset in datasets.items() if isinstance(dataset, Sized)
        },
    )


def _read_all(readers: dict[str, Reader], keep_bytes: float) -> dict[str, Reading]:
    """Each split's reading, train first. The held-out splits have the first claim on ``keep_bytes``."""
    held_out_readers = {split: reader for split, reader in readers.items() if split != "train"}
    held_out = {}
    for split, reader in held_out_readers.items():
        held_out[split] = reader.read(keep_bytes)
        keep_bytes -= held_out[split].held_bytes
    first_held_out = next(iter(held_out_readers.values()), None)
    return {"train": _read_training(readers["train"], first_held_out, keep_bytes), **held_out}


def _read_training(train: Reader, val: Reader | None, keep_bytes: float) -> Reading:
    """The training samples without mixup, which is done in the collation: the validation loader's does without it."""
    if val is None or val.loader.collate_fn is train.loader.collate_fn:
        return train.read(keep_bytes)

    def read_as_validation() -> Reading | None:
        with suppress(Exception):  # the user's collation may fail in any way on items that it was not made for
            reading = train.read(keep_bytes, val.loader.collate_fn)
            return replace(reading, notes=[*reading.notes, COLLATED_NOTE])
        return None

    try:
        as_trained = train.read(keep_bytes)
    except AtlasError:  # as where each sample has two labels and a weight
        plain = read_as_validation()
        if plain is None:
            raise
        return plain
    plain = read_as_validation() if as_trained.augmented else None
    return plain if plain is not None and _on_one_scale(plain, as_trained) else as_trained


def _on_one_scale(plain: Reading, mixed: Reading) -> bool:
    """False where the training's collation also scales the images, which the validation's dataset does itself."""
    if plain.extremes is None or mixed.extremes is None:
        return plain.extremes is None and mixed.extremes is None
    lowest, highest = mixed.extremes.aminmax()
    shift = max(abs(plain.extremes.min() - lowest), abs(plain.extremes.max() - highest))
    # Mixing moves the extremes a little, and scaling moves them by much of their distance.
    return bool(shift <= (highest - lowest) / 4)


def _black_and_white(readings: list[Reading]) -> torch.Tensor | None:
    """Their values, shaped (2, channels), by one rule for all images: 0 and 1, 0 and 255, or else the extremes."""
    readings = [reading for reading in readings if not reading.augmented] or readings
    extremes = [reading.extremes for reading in readings if reading.extremes is not None]
    if len(extremes) < len(readings):
        return None
    black, white = torch.cat(extremes).aminmax(dim=0)
    if black.min() >= 0 and white.max() <= 1:
        return torch.stack([torch.zeros_like(black), torch.ones_like(white)])
    if black.min() >= 0 and _LARGEST_NORMALISED < white.max() <= 255:
        return torch.stack([torch.zeros_like(black), torch.full_like(white, 255)])
    return torch.stack([black, torch.maximum(white, black + 1e-6)])  # their difference is a divisor


def _with_classes(parts: list[BatchedSamples], names: list[str] | None) -> tuple[list[BatchedSamples], list[str]]:
    """The samples with labels of ±1 made 0 and 1, and the classes: the ``names``, or else the labels' numbers."""
    labels = np.concatenate([part.labels for part in parts])
    are_signs = set(np.unique(labels).tolist()) - {IGNORE_INDEX} == {-1, 1}
    if are_signs and (not names or len(names) == 2):
        parts = [replace(part, labels=np.where(part.labels == -1, 0, part.labels)) for part in parts]
        names = names or ["-1", "1"]
    names = names or [str(label) for label in range(labels.max() + 1)]
    if labels.max() >= len(names):
        raise AtlasError(f"The data has the label {labels.max()}, but there are only {len(names)} class names.")
    return parts, names


def _without_ignored(parts: list[BatchedSamples]) -> tuple[list[BatchedSamples], list[str]]:
    """The samples whose labels are not negative, and a note that counts the others."""
    ignored = np.concatenate([part.labels[part.labels < 0] for part in parts])
    if not len(ignored):
        return parts, []
    if any(part.labels.max() < 0 for part in parts):
        raise AtlasError(f"Every sample of a split has the label {ignored[0]}, which means that it is to be ignored.")
    labels = " or ".join(map(str, np.unique(ignored)))
    note = f"Left out: {len(ignored):,} of the samples, whose label {labels} means that they are to be ignored."
    return [part.take(np.flatnonzero(part.labels >= 0)) for part in parts], [note]


def _common_classes(feeds: Sequence[Feed]) -> list[str] | None:
    """The ``classes`` of the datasets that list any, which must agree."""
    class_lists = list(filter(None, (_class_names(feed.source) for feed in feeds)))
    if any(names != class_lists[0] for names in class_lists):
        raise AtlasError(
            "The training and validation datasets list different classes, so their labels disagree. "
            "Pass the path of the image folder instead, and labels are matched by name."
        )
    return class_lists[0] if class_lists else None


def _class_names(source: Any) -> list[str] | None:
    """The ``classes`` of a dataset, or of the one within a loader or a Subset."""
    if hasattr(source, "classes"):
        return [str(name) for name in source.classes]
    return _class_names(source.dataset) if hasattr(source, "dataset") else None
