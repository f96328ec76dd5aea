"""Images in one folder per class, and Tiny ImageNet's variation on that."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from confusion_atlas.datasets.catalogue import Catalogue, ImageList, catalogue_of
from confusion_atlas.datasets.image_files import EXTENSIONS, image_list, images_under, subfolders
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import composed

TRAIN_NAMES = ("train", "training")
VAL_NAMES = ("val", "valid", "validation", "test", "testing")
"""In the order of preference."""

PathsByClass = dict[str, list[str]]


def read_folder(root: Path, classes: list[str] | None = None) -> Catalogue:
    """The images of ``root/{train,val}/<class>/...`` or ``root/<class>/...``. Labels are matched by name."""
    train_folder = parent_of_classes(root)
    train_paths = _paths_by_class(train_folder)
    val_folder = None if train_folder == root else _subfolder_called(root, VAL_NAMES)
    val_paths = _validation_paths(val_folder) if val_folder else {}
    if len(train_paths) < 2:
        where = f"only in {listing(train_paths)}" if train_paths else "in no subfolder"
        raise AtlasError(
            f"{train_folder} has images {where}, and at least two classes are needed. Lay them out as "
            "train/<class>/<image> and val/<class>/<image>, or as <class>/<image>, "
            "or list them in a train.csv with the columns file and label."
        )

    names = classes or sorted(train_paths)
    if unlisted := sorted({*train_paths, *val_paths} - set(names)):
        known = "the list of classes" if classes else "the training split"
        raise AtlasError(
            f"{root} has class folders that are not in {known}: {listing(unlisted)}. "
            "Give every folder's name, in the order of the model's outputs, with --classes."
        )
    train = _in_class_order(root, train_paths, names)
    val = _in_class_order(root, val_paths, names) if val_paths else None
    return catalogue_of(str(root.resolve()), names, train, val, [] if classes else _order_notes(names))


def parent_of_classes(root: Path) -> Path:
    """The folder whose subfolders are the training classes: ``root/train``, or else ``root`` itself."""
    train_folder = _subfolder_called(root, TRAIN_NAMES)
    # CIFAR-100 has a class called "train": a split holds class folders, a class holds images.
    return train_folder if train_folder and subfolders(train_folder) else root


def _subfolder_called(root: Path, names: Sequence[str]) -> Path | None:
    """The subfolder with the first of those names that there is, in any letter case."""
    by_name = {folder.name.lower(): folder for folder in subfolders(root)}
    return next((by_name[name] for name in names if name in by_name), None)


def _paths_by_class(split: Path) -> PathsByClass:
    return {composed(folder.name): images_under(folder) for folder in subfolders(split)}


def _validation_paths(split: Path) -> PathsByClass:
    """The images of the split's class folders, or those that Tiny ImageNet's annotations list."""
    annotations = split / "val_annotations.txt"
    if not annotations.exists():
        return {name: paths for name, paths in _paths_by_class(split).items() if paths}
    paths_by_class: PathsByClass = {}
    for line in annotations.read_text(encoding="utf-8-sig").splitlines():
        fields = line.split()
        if len(fields) >= 2:
            file_name, class_name = fields[:2]
            paths_by_class.setdefault(class_name, []).append(str(split / "images" / file_name))
    return paths_by_class


def _order_notes(names: list[str]) -> list[str]:
    """A note, where the folders are numbers whose text order is not their numeric order."""
    if not all(name.isdecimal() for name in names) or names == sorted(names, key=int):
        return []
    return [
        f"The class folders are taken in text order ({listing(names, 4)}), as torchvision's ImageFolder "
        "does. If the model was trained in numeric order, give that order with --classes."
    ]


def _in_class_order(root: Path, paths_by_class: PathsByClass, classes: list[str]) -> ImageList:
    paths = [path for name in classes for path in paths_by_class.get(name, ())]
    if not paths:
        raise AtlasError(f"The class folders of {root} hold no images ({listing(sorted(EXTENSIONS), 10)}).")
    class_sizes = [len(paths_by_class.get(name, ())) for name in classes]
    return image_list(root, paths, np.repeat(np.arange(len(classes)), class_sizes))
