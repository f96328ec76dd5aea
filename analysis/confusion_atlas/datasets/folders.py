"""Images in one folder per class, and Tiny ImageNet's variation on that."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from confusion_atlas.datasets.catalogue import Catalogue, ImageList, carve_validation
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import composed

EXTENSIONS = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
TRAIN_NAMES = ("train", "training")
VAL_NAMES = ("val", "valid", "validation", "test", "testing")

Files = dict[str, list[str]]
"""Each class's paths. A million ``Path`` objects would take a gigabyte."""


def read_folder(root: Path, classes: list[str] | None = None) -> Catalogue:
    """List ``root/{train,val}/<class>/...`` or ``root/<class>/...``. Labels are matched by name."""
    folders = {path.name.lower(): path for path in _subfolders(root)}
    train_folder = next((folders[name] for name in TRAIN_NAMES if name in folders), None)
    # CIFAR-100 has a class called "train": a split holds class folders, a class holds images.
    if train_folder is None or not _subfolders(train_folder):
        train, val = _class_files(root), None
    else:
        train = _class_files(train_folder)
        val = next((_validation_files(folders[name]) for name in VAL_NAMES if name in folders), None)
    if len(train) < 2:
        found = f"only in {listing(train)}" if train else "in no subfolder"
        raise AtlasError(
            f"{train_folder or root} has images {found}, and at least two classes are needed. "
            "Lay them out as train/<class>/<image> and val/<class>/<image>, or as <class>/<image>."
        )

    notes = [] if classes else _order_notes(sorted(train))
    names = classes or sorted(train)
    strangers = sorted((set(train) | set(val or ())) - set(names))
    if strangers:
        known = "the list of classes" if classes else "the training split"
        raise AtlasError(
            f"{root} has class folders that are not in {known}: {listing(strangers)}. "
            "Give every folder's name, in the order of the model's outputs, with --classes."
        )
    origin = str(root.resolve())
    if not val:
        return carve_validation(origin, names, _image_list(root, train, names), notes)
    return Catalogue(origin, names, _image_list(root, train, names), _image_list(root, val, names), notes)


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_litter(path.name))


def _images(folder: Path) -> list[str]:
    found = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if _is_litter(entry.name):
            continue
        if entry.name[entry.name.rfind(".") :].lower() in EXTENSIONS:
            found.append(entry.path)
        elif entry.is_dir():
            found += _images(Path(entry))
    return found


def _class_files(split: Path) -> Files:
    return {composed(folder.name): _images(folder) for folder in _subfolders(split)}


def _validation_files(split: Path) -> Files:
    annotations = split / "val_annotations.txt"
    if not annotations.exists():
        return {name: paths for name, paths in _class_files(split).items() if paths}
    files: Files = {}
    for fields in map(str.split, annotations.read_text(encoding="utf-8-sig").splitlines()):
        if len(fields) >= 2:
            files.setdefault(fields[1], []).append(str(split / "images" / fields[0]))
    return files


def _order_notes(names: list[str]) -> list[str]:
    if not all(name.isdecimal() for name in names) or names == sorted(names, key=int):
        return []
    return [
        f"The class folders are taken in text order ({listing(names, 4)}), as torchvision's ImageFolder "
        "does. If the model was trained in numeric order, give that order with --classes."
    ]


def _image_list(root: Path, files: Files, classes: list[str]) -> ImageList:
    paths = [path for name in classes for path in files.get(name, ())]
    if not paths:
        raise AtlasError(f"The class folders of {root} hold no images ({listing(sorted(EXTENSIONS), 10)}).")
    labels = np.repeat(np.arange(len(classes)), [len(files.get(name, ())) for name in classes])
    prefix = len(str(root / "_")) - 1
    ids = [path[prefix:].replace(os.sep, "/") for path in paths]
    stats = np.fromiter((_size_and_time(path, root) for path in paths), np.dtype((np.int64, 2)), len(paths))
    return ImageList(
        ids,
        labels,
        lambda index: Image.open(paths[index]),
        content=digest(ids, labels, stats[:, 0].tolist()),
        stamps=pd.util.hash_pandas_object(pd.DataFrame(stats), index=False).to_numpy(),
    )


def _size_and_time(path: str, root: Path) -> tuple[int, int]:
    try:
        stat = os.stat(path)  # noqa: PTH116
    except OSError:  # it will be named as unreadable
        stat = root.stat()
    return stat.st_size, stat.st_mtime_ns
