"""A list of labelled images that have not been decoded yet."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from confusion_atlas.datasets.splits import hold_out
from confusion_atlas.values.errors import AtlasError, listing


@dataclass(frozen=True)
class ImageList:
    """``content`` identifies the images wherever they lie; each one's ``stamps`` entry changes when it is touched.

    ``files`` are the paths that the images once had, where their ``ids`` are only row numbers.
    """

    ids: list[str]
    labels: np.ndarray
    open: Callable[[int], Image.Image]
    content: str
    stamps: np.ndarray
    files: list[str] | None = None

    def take(self, rows: np.ndarray) -> "ImageList":
        return ImageList(
            [self.ids[row] for row in rows],
            self.labels[rows],
            lambda index: self.open(int(rows[index])),
            self.content,
            self.stamps[rows],
            self.files and [self.files[row] for row in rows],
        )

    def followed_by(self, other: "ImageList") -> "ImageList":
        return ImageList(
            self.ids + other.ids,
            np.concatenate([self.labels, other.labels]),
            lambda index: self.open(index) if index < len(self.ids) else other.open(index - len(self.ids)),
            self.content + other.content,
            np.concatenate([self.stamps, other.stamps]),
            self.files and other.files and self.files + other.files,
        )


@dataclass(frozen=True)
class Catalogue:
    """``origin`` is the dataset's folder or name."""

    origin: str
    classes: list[str]
    train: ImageList
    val: ImageList
    notes: list[str] = field(default_factory=list)
    own_ids: bool = True

    def reordered(self, classes: list[str]) -> "Catalogue":
        if strangers := [name for name in self.classes if name not in classes]:
            raise AtlasError(f"The list of classes lacks the dataset's {listing(strangers)}. Spell them as it does.")
        index = np.array([classes.index(name) for name in self.classes])
        train, val = (replace(part, labels=index[part.labels]) for part in (self.train, self.val))
        return replace(self, classes=classes, train=train, val=val)


CARVED_NOTE = (
    "The dataset has no validation split, so a fifth of each class serves as one. "
    "If the network trained on those samples, its accuracy there is flattering."
)


def carve_validation(origin: str, classes: list[str], images: ImageList, notes: list[str]) -> Catalogue:
    kept, held = hold_out(images.labels, seed=2)
    return Catalogue(origin, classes, images.take(kept), images.take(held), [*notes, CARVED_NOTE])
