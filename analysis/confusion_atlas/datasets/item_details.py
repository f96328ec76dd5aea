"""What a Dataset says of its items beside inputs and labels: their ids, files, texts and other single values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch.utils import data as torch_data

from confusion_atlas.datasets.samples import FILE, ROW, SOURCE
from confusion_atlas.importers.metadata import as_details

Scalars = dict[str, str | int | float]
"""The single values of one item, by name."""

_UNNAMED = "\0"
"""The name of a tuple's text. No key of a user's is called so."""
_LONGEST_TUPLE = 8
"""An item that is longer is a sequence of values, and is not searched to its end."""


@dataclass(frozen=True)
class Collator:
    """Gives the batch that the user's ``collate`` makes, and each item's single values, which that may drop."""

    collate: Callable[[Any], Any]

    def __call__(self, items: Any) -> tuple[Any, list[Scalars]]:
        scalars = [_scalars(item) for item in items] if isinstance(items, list) else []
        return self.collate(items), scalars


def _scalars(item: Any) -> Scalars:
    if isinstance(item, tuple | list):
        texts = [entry for entry in item[:_LONGEST_TUPLE] if isinstance(entry, str)]
        return {_UNNAMED: texts[0]} if len(texts) == 1 else {}
    if not isinstance(item, Mapping):
        return {}
    scalars: Scalars = {}
    for name, value in item.items():
        if getattr(value, "shape", None) == ():
            value = value.item()
        if isinstance(value, str | int | float):
            scalars[str(name)] = value
    return scalars


def item_columns(scalars: list[Scalars], are_images: bool) -> pd.DataFrame:
    """A row for each item. A tuple's one text is its image's file, or else its text, unless it is a class's name."""
    columns = pd.DataFrame(scalars)
    if _UNNAMED in columns:
        texts = columns.pop(_UNNAMED)
        seldom_repeats = texts.nunique() > len(texts) / 2
        if seldom_repeats:
            columns["file" if are_images else "text"] = texts
    return columns


def sample_details(
    columns: pd.DataFrame, dataset: Any, keys: Sequence[Any] | None, table: pd.DataFrame | None, split: str
) -> pd.DataFrame:
    """The samples' details: the items' ``columns``, their rows of the ``table``, and where each comes from.

    ``keys`` has each sample's key in the ``dataset``, where that is known.
    """
    rows = keys if keys is not None and isinstance(keys[0], int) else None
    if table is not None and rows is not None:
        columns = columns.drop(columns=table.columns, errors="ignore").join(table.iloc[rows].reset_index(drop=True))
    details = as_details(columns)
    details[SOURCE] = split
    details[ROW] = np.arange(len(details)) if rows is None else rows
    if keys is not None and _file_of(dataset, keys[0]):
        details[FILE] = [_file_of(dataset, key) for key in keys]
        if "id" not in details:
            details["id"] = details[FILE].map(_file_id)
    return details


def made_ids(dataset: Any, split: str, keys: Sequence[Any]) -> list[str]:
    """An id for each key: its file in an ImageFolder, and otherwise the split with the key."""
    if not _is_folder(dataset):
        return [f"{split}/{key}" for key in keys]
    files = [_file_of(dataset, key) for key in keys]
    return [_file_id(file) if file else f"{split}/{key}" for key, file in zip(keys, files, strict=True)]


def _is_folder(dataset: object) -> bool:
    """Whether it is torchvision's DatasetFolder. That is told by name, since torchvision takes seconds to import."""
    return any(kind.__name__ == "DatasetFolder" for kind in type(dataset).__mro__)


def _file_of(dataset: Any, key: Any) -> Path | None:
    """The key's file, if the dataset is an ImageFolder or a Subset of one."""
    while isinstance(dataset, torch_data.Subset):
        key = dataset.indices[key]
        dataset = dataset.dataset
    if _is_folder(dataset) and not isinstance(key, tuple | str):
        return Path(dataset.samples[key][0])
    return None


def _file_id(file: Path) -> str:
    """The path from the split's folder on: a run is shared, and holds no path of this machine."""
    return "/".join(file.parts[-3:])
