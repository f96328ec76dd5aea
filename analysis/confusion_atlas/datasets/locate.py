"""From what the user typed after ``--data`` to a list of images."""

from pathlib import Path

from confusion_atlas.datasets.catalogue import Catalogue
from confusion_atlas.datasets.folders import read_folder
from confusion_atlas.datasets.named import NAMES, TORCHVISION, read_named
from confusion_atlas.values.errors import AtlasError, listing


def find_images(data: str, classes: list[str] | None = None) -> Catalogue:
    """``data`` is a folder, a dataset's name, or ``name:folder`` for torchvision's files in a folder."""
    name, _, root = data.partition(":")
    if Path(data).is_dir():
        return read_folder(Path(data), classes)
    if data in NAMES or name in TORCHVISION:
        found = read_named(name, Path(root).expanduser() if root else None)
        return found.reordered(classes) if classes else found
    problem = "is a file, not a folder of images" if Path(data).exists() else "does not exist"
    raise AtlasError(f"The dataset {data} {problem}. Give a folder of images or one of: {listing(NAMES)}.")
