"""Finding the image files under a folder, and listing them as samples."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from confusion_atlas.datasets.catalogue import ImageList
from confusion_atlas.values.digests import digest

EXTENSIONS = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def is_litter(name: str) -> bool:
    """Whether a file or folder of that name is one that an editor or an archiver leaves behind."""
    return name.startswith(".") or name == "__MACOSX"


def is_image(name: str) -> bool:
    """Whether the name ends in an image's extension."""
    return name[name.rfind(".") :].lower() in EXTENSIONS


def subfolders(folder: Path) -> list[Path]:
    """The folders directly within, in text order."""
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_litter(path.name))


def images_under(folder: Path) -> list[str]:
    """The paths of the images at any depth, in text order. As ``Path`` objects, a million would take a gigabyte."""
    paths = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if is_litter(entry.name):
            continue
        if is_image(entry.name):
            paths.append(entry.path)
        elif entry.is_dir():
            paths += images_under(Path(entry))
    return paths


def ids_of(root: Path, paths: list[str]) -> list[str]:
    """Each path from ``root`` on, with forward slashes."""
    prefix_length = len(str(root / "_")) - 1
    if root == Path():  # scandir writes ./ before the files of the working directory, and pathlib does not
        paths = [path.removeprefix(f".{os.sep}") for path in paths]
    return [path[prefix_length:].replace(os.sep, "/") for path in paths]


def image_list(root: Path, paths: list[str], labels: np.ndarray) -> ImageList:
    """The files as samples. Their content is told by their ids, labels and sizes, so a copied folder is the same."""
    ids = ids_of(root, paths)
    sizes_and_times = np.fromiter((_size_and_time(path, root) for path in paths), np.dtype((np.int64, 2)), len(paths))
    return ImageList(
        ids=ids,
        labels=labels,
        open=lambda row: Image.open(paths[row]),
        content=digest(ids, labels, sizes_and_times[:, 0].tolist()),
        stamps=pd.util.hash_pandas_object(pd.DataFrame(sizes_and_times), index=False).to_numpy(),
    )


def _size_and_time(path: str, root: Path) -> tuple[int, int]:
    try:
        stat = os.stat(path)  # noqa: PTH116
    except OSError:  # it will be named as unreadable
        stat = root.stat()
    return stat.st_size, stat.st_mtime_ns
