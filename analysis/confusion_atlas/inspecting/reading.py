"""The dataset that is to be inspected: whether it is texts or images, its samples, and the files of no use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.datasets.image_files import is_image
from confusion_atlas.datasets.image_tables import has_class_folders, training_table
from confusion_atlas.datasets.images import ImageSamples, prepare_images
from confusion_atlas.datasets.item_tables import details_of
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.datasets.samples import NOT_IN_USE, Data
from confusion_atlas.datasets.splits import CARVED_NOTE
from confusion_atlas.datasets.texts import prepare_texts
from confusion_atlas.importers.class_files import read_classes
from confusion_atlas.importers.metadata import TEXT_HEADINGS
from confusion_atlas.importers.sheets import SUFFIXES, read_columns
from confusion_atlas.models.factories import Model
from confusion_atlas.runs.splits import guess_role
from confusion_atlas.runs.unusable import Unusable
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import listing
from confusion_atlas.values.specs import Options

WHOLE = "all"
"""The one split of a dataset that has none of its own."""
_IMAGES_PER_READ = 64
"""This bounds the decoded images in memory."""


@dataclass(frozen=True)
class Listing:
    """The samples, the training ones first. ``details`` has their ids, texts and metadata, as a run stores them.

    ``splits`` gives each split's rows. ``contents`` is equal for samples whose text or pixels are.
    """

    classes: list[str]
    labels: np.ndarray
    splits: dict[str, slice]
    details: pd.DataFrame
    own_ids: bool
    contents: np.ndarray
    unusable: list[Unusable]


def holds_texts(path: Path) -> bool:
    """Whether the dataset is a table with a column of texts, whose rows name no image files."""
    table = training_table(path) if path.is_dir() and not has_class_folders(path) else path
    if table is None or not table.is_file() or table.suffix.lower() not in SUFFIXES:
        return False
    rows = read_columns(table, {"text": TEXT_HEADINGS}, ["text"])
    return rows is not None and not any(is_image(str(cell)) for cell in rows.drop(columns="text").iloc[0])


def read_data(data: str, model: Model, options: Options, progress: Callable[[float], None]) -> Data:
    """The dataset in the form that the model takes."""
    classes = read_classes(options.classes)
    if model.tokenizer is not None:
        return prepare_texts(Path(data), model.tokenizer, classes, model_classes=None, max_samples=None)
    published = model.preprocessing
    size = (options.image_size, options.image_size) if options.image_size else published.size
    wanted = replace(published, size=size, channels=published.channels or model.channels)
    return prepare_images(find_images(data, classes), wanted, progress=progress)


def list_samples(data: Data) -> Listing:
    """The dataset's samples in its own splits. The readers hold out a fifth where it has none, which is undone."""
    details = details_of(data)
    train_count = len(data.train.ids)
    splits = {"train": slice(0, train_count), "val": slice(train_count, len(details))}
    if CARVED_NOTE in data.notes:
        splits = {WHOLE: slice(0, len(details))}

    unusable = []
    if isinstance(data.train, ImageSamples) and isinstance(data.val, ImageSamples):
        contents, is_blank = _look_at_pixels(data.train, np.concatenate([data.train.rows, data.val.rows]))
        files = data.list_whole().samples
        unusable += [Unusable(id=id_, problem="unreadable") for id_ in files["id"][files["position"] == NOT_IN_USE]]
        unusable += [Unusable(id=id_, problem="blank") for id_ in details["id"][is_blank]]
    else:
        contents = np.array([digest(text) for text in details["text"]], bytes)
    labels = np.concatenate([data.train.labels, data.val.labels])
    return Listing(data.classes, labels, splits, details, data.own_ids, contents, unusable)


def _look_at_pixels(images: ImageSamples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of those rows of the decoded images: a digest of it, and whether all its pixels have one colour."""
    digests = []
    is_blank = []
    for start in range(0, len(rows), _IMAGES_PER_READ):
        for pixels in images.pixels[rows[start : start + _IMAGES_PER_READ]]:
            digests.append(digest(pixels))
            is_blank.append((pixels == pixels[0, 0]).all())
    return np.array(digests, bytes), np.array(is_blank)


def unread_split_notes(path: Path) -> list[str]:
    """A note where the folder has several held-out splits, since the leaks of only one are sought."""
    entries = path.iterdir() if path.is_dir() else ()
    names = sorted({entry.stem for entry in entries if guess_role(entry.stem) == "held_out"})
    if len(names) < 2:
        return []
    return [f"At most one of {listing(names)} was read. A validation split goes before a test split."]
