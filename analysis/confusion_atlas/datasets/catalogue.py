"""A list of labelled images that have not been decoded yet."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from PIL import Image

from confusion_atlas.datasets.splits import CARVED_NOTE, carve_validation
from confusion_atlas.values.errors import AtlasError, listing


@dataclass(frozen=True)
class ImageList:
    """The images of one split."""

    ids: list[str]
    labels: np.ndarray
    open: Callable[[int], Image.Image]
    """Opens the image of a row."""
    content: str
    """A digest that identifies the images wherever they lie."""
    stamps: np.ndarray
    """A number for each image, which changes when its file is touched."""
    files: list[str] | None = None
    """The paths that the images once had, where their ``ids`` are only row numbers."""

    def take(self, rows: np.ndarray) -> "ImageList":
        """The images of those rows. ``content`` stays that of the whole list."""
        return ImageList(
            ids=[self.ids[row] for row in rows],
            labels=self.labels[rows],
            open=lambda row: self.open(int(rows[row])),
            content=self.content,
            stamps=self.stamps[rows],
            files=[self.files[row] for row in rows] if self.files else None,
        )

    def followed_by(self, other: "ImageList") -> "ImageList":
        """One list of these images and then the other's."""
        length = len(self.ids)
        return ImageList(
            ids=self.ids + other.ids,
            labels=np.concatenate([self.labels, other.labels]),
            open=lambda row: self.open(row) if row < length else other.open(row - length),
            content=self.content + other.content,
            stamps=np.concatenate([self.stamps, other.stamps]),
            files=self.files + other.files if self.files and other.files else None,
        )


@dataclass(frozen=True)
class Catalogue:
    """Both splits of a dataset of images. ``origin`` is the dataset's folder or name."""

    origin: str
    classes: list[str]
    train: ImageList
    val: ImageList
    notes: list[str] = field(default_factory=list)
    own_ids: bool = True
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Further columns, indexed by id, under the names that a run stores."""
    value_range: tuple[float, float] | None = None
    """The values that open as black and as white, where images of floats or wide integers are scaled."""

    def reordered(self, classes: list[str]) -> "Catalogue":
        """The same images, with labels that index ``classes``."""
        if unlisted := [name for name in self.classes if name not in classes]:
            raise AtlasError(f"The list of classes lacks the dataset's {listing(unlisted)}. Spell them as it does.")
        new_label = np.array([classes.index(name) for name in self.classes])
        train = replace(self.train, labels=new_label[self.train.labels])
        val = replace(self.val, labels=new_label[self.val.labels])
        return replace(self, classes=classes, train=train, val=val)


def catalogue_of(
    origin: str, classes: list[str], train: ImageList, val: ImageList | None, notes: list[str]
) -> Catalogue:
    """A catalogue of those splits. Without ``val``, a fifth of each class is held out."""
    if val is not None:
        return Catalogue(origin, classes, train, val, notes)
    train_rows, val_rows = carve_validation(train.labels)
    return Catalogue(origin, classes, train.take(train_rows), train.take(val_rows), [*notes, CARVED_NOTE])
