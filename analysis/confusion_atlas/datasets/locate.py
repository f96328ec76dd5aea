"""From what the user typed after ``--data`` to a list of images."""

from dataclasses import replace
from pathlib import Path

from confusion_atlas.datasets.catalogue import Catalogue
from confusion_atlas.datasets.folders import TRAIN_NAMES, read_folder
from confusion_atlas.datasets.image_tables import has_class_folders, read_image_table, tables_in, training_table
from confusion_atlas.datasets.named import NAMES, TORCHVISION, read_named
from confusion_atlas.datasets.wide_pixels import with_wide_images_scaled
from confusion_atlas.importers.sheets import SUFFIXES
from confusion_atlas.values.errors import AtlasError, listing


def find_images(data: str, classes: list[str] | None = None) -> Catalogue:
    """The images of a folder, of a table that labels them, of a dataset's name, or of ``name:folder``."""
    path = Path(data)
    if path.is_dir():
        return with_wide_images_scaled(_read_any_folder(path, classes))
    if path.is_file() and path.suffix.lower() in SUFFIXES:
        return with_wide_images_scaled(read_image_table(path, [], classes))
    name, _, root = data.partition(":")
    if data in NAMES or name in TORCHVISION:
        catalogue = read_named(name, Path(root).expanduser() if root else None)
        return catalogue.reordered(classes) if classes else catalogue
    problem = "is a file, not a folder of images" if path.exists() else "does not exist"
    raise AtlasError(
        f"The dataset {data} {problem}. Give a folder of images, a table that labels them, or one of: {listing(NAMES)}."
    )


def _read_any_folder(root: Path, classes: list[str] | None) -> Catalogue:
    """The images with the labels of their class folders, or where there are none, of the folder's table."""
    tables = tables_in(root)
    if tables and not has_class_folders(root) and (table := training_table(root)):
        return read_image_table(table, tables, classes)
    catalogue = read_folder(root, classes)
    notes = [
        f"The folders' names are the labels, and {table.name} is not read. To use its labels, give it as the dataset."
        for table in tables
        if table.stem.lower() in TRAIN_NAMES
    ]
    return replace(catalogue, notes=catalogue.notes + notes)
