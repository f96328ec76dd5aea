"""Torch Datasets and DataLoaders as a dataset. The user's loaders and their generators are left untouched."""

from collections.abc import Mapping, Sized
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils import data as torch_data

from confusion_atlas.datasets.batched import BatchedSamples, chained, paired
from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.datasets.reading import Feed, Reader, Reading
from confusion_atlas.datasets.samples import Data
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FITTING

KEEP_BYTES = 2**31
AUGMENTED_NOTE = (
    "The {split} samples are augmented at random, so their accuracy reads low and their images may be distorted. "
    "A loader over the same samples without augmentation avoids that."
)


def feeds_of(train: Any, val: Any) -> dict[str, Feed]:
    """By split. A list of validation loaders gives ``val``, ``val2`` and so on, and a dict its own names."""
    if _are_several(train):
        if len(train) > 1:
            raise AtlasError("There are several training loaders. Give one that covers the training samples as data.")
        train = next(iter(train.values() if isinstance(train, Mapping) else train))
    named: Mapping[Any, object] = {} if val is None or (isinstance(val, list | dict) and not val) else {"val": val}
    if _are_several(val):
        numbered = {f"val{at + 1 if at else ''}": own for at, own in enumerate(val)}
        named = val if isinstance(val, Mapping) else numbered
    sources = {f"{name} loader" if name in ("train", FITTING) else str(name): own for name, own in named.items()}
    return {name: own if isinstance(own, Feed) else Feed(own) for name, own in {"train": train, **sources}.items()}


def _are_several(given: object) -> bool:
    """A list may as well be a dataset, whose items are tuples or dicts."""
    parts = given.values() if isinstance(given, Mapping) else given if isinstance(given, list | tuple) else ()
    first = next(iter(parts), None)
    loads = isinstance(first, Feed | torch_data.DataLoader | torch_data.Dataset) or hasattr(first, "column_names")
    return loads or (isinstance(given, Mapping) and isinstance(first, list))


def prepare_loaders(
    train: object,
    val: object | None,
    model: nn.Module,
    classes: list[str] | None,
    max_samples: int | None,
    keep_bytes: float = KEEP_BYTES,
    shares: str = "",
) -> Data:
    """Read each split once, for its labels. Its batches are kept if they fit in what is left of ``keep_bytes``."""
    feeds, held_out = feeds_of(train, val), {}
    with private_randomness(train, val):
        readers = {name: Reader(feed, name, model, max_samples, shares) for name, feed in feeds.items()}
        for name in list(feeds)[1:]:
            held_out[name] = readers[name].read(keep_bytes)
            keep_bytes -= held_out[name].held_bytes
        readings = {"train": _read_training(*list(readers.values())[:2], keep_bytes=keep_bytes), **held_out}

    listed = [names for feed in feeds.values() if (names := _class_names(feed.source))]
    if any(names != listed[0] for names in listed):
        raise AtlasError(
            "The training and validation datasets list different classes, so their labels disagree. "
            "Pass the path of the image folder instead, and labels are matched by name."
        )
    span = _span([reading for reading in readings.values() if not reading.augmented] or list(readings.values()))
    parts, names, notes = _labelled(
        [replace(reading.samples, span=span) for reading in readings.values()], classes or next(iter(listed), None)
    )
    notes += [note for reading in readings.values() for note in reading.notes]
    notes += [AUGMENTED_NOTE.format(split=name) for name, reading in readings.items() if reading.augmented]

    def data_by(contents: list[str]) -> Data:
        return paired(names, parts[0], chained(parts[1:]) if held_out else None, "".join(contents))

    data = data_by([reading.content for reading in readings.values()])
    share, datasets = readings["train"].share, {name: reader.given.dataset for name, reader in readers.items()}
    return replace(
        data,
        notes=list(dict.fromkeys(data.notes + notes)),
        train_counts=None if share == 1 else np.bincount(data.train.labels, minlength=len(names)) / share,
        sizes=tuple(own.size for own in readings.values()),
        held_bytes=sum(reading.held_bytes for reading in readings.values()),
        datasets={name: (id(own), len(own)) for name, own in datasets.items() if isinstance(own, Sized)},
    )


def _read_training(train: Reader, val: Reader | None = None, *, keep_bytes: float) -> Reading:
    """Mixup is done in the collation, and the validation loader's does without it."""
    if val is None or val.given.collate_fn is train.given.collate_fn:
        return train.read(keep_bytes)
    try:
        own: Reading | AtlasError = train.read(keep_bytes)
    except AtlasError as error:  # as where each sample has two labels and a weight
        own = error
    if isinstance(own, AtlasError) or own.augmented:
        with suppress(Exception):
            plain = train.read(keep_bytes, val.given.collate_fn)
            if isinstance(own, AtlasError) or _alike(plain, own):
                return replace(
                    plain, notes=[*plain.notes, "The training samples were collated as those of validation."]
                )
    if isinstance(own, AtlasError):
        raise own
    return own


def _alike(plain: Reading, mixed: Reading) -> bool:
    """False where the training's collation also scales the images, which the validation's dataset does itself."""
    if plain.extremes is None or mixed.extremes is None:
        return plain.extremes is mixed.extremes
    lowest, highest = mixed.extremes.min(), mixed.extremes.max()
    return bool(max(abs(plain.extremes.min() - lowest), abs(plain.extremes.max() - highest)) <= (highest - lowest) / 4)


def _span(readings: list[Reading]) -> torch.Tensor | None:
    """Black and white, by one rule for all images: 0 and 1, 0 and 255, or else each channel's extremes."""
    if any(reading.extremes is None for reading in readings):
        return None
    lows, highs = torch.stack([reading.extremes for reading in readings], 1)  # type: ignore[misc]
    low, high = lows.amin(0), highs.amax(0)
    if low.min() >= 0 and (high.max() <= 1 or 32 < high.max() <= 255):
        low, high = torch.zeros_like(low), torch.full_like(high, 1 if high.max() <= 1 else 255)
    return torch.stack([low, torch.maximum(high, low + 1e-6)])


def _labelled(
    parts: list[BatchedSamples], names: list[str] | None
) -> tuple[list[BatchedSamples], list[str], list[str]]:
    """Without the samples that are to be ignored; the classes; and a note that counts those samples."""
    labels = np.concatenate([part.labels for part in parts])
    if set(np.unique(labels).tolist()) - {-100} == {-1, 1} and len(names or "--") == 2:
        parts = [replace(part, labels=np.where(part.labels == -1, 0, part.labels)) for part in parts]
        names = names or ["-1", "1"]
    ignored = np.concatenate([part.labels[part.labels < 0] for part in parts])
    names = names or [str(label) for label in range(labels.max() + 1)]
    if labels.max() >= len(names):
        raise AtlasError(f"The data has the label {labels.max()}, but there are only {len(names)} class names.")
    if any(part.labels.max() < 0 for part in parts):
        raise AtlasError(f"Every sample of a split has the label {ignored[0]}, which means that it is to be ignored.")
    if not len(ignored):
        return parts, names, []
    which = " or ".join(map(str, np.unique(ignored)))
    note = f"Left out: {len(ignored):,} of the samples, whose label {which} means that they are to be ignored."
    return [part.take(np.flatnonzero(part.labels >= 0)) for part in parts], names, [note]


def _class_names(source: Any) -> list[str] | None:
    if hasattr(source, "classes"):
        return [str(name) for name in source.classes]
    return _class_names(source.dataset) if hasattr(source, "dataset") else None
