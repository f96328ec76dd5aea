"""``attach``: thumbnails for a run that has none, from a dataset that the user has."""

import warnings
from pathlib import Path, PurePosixPath

import numpy as np

from confusion_atlas.datasets.catalogue import Catalogue, ImageList
from confusion_atlas.datasets.images import UNREADABLE, thumbnail
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.pipeline.thumbnail_budget import NO_IMAGE, Thumbnails
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError, AtlasWarning, listing
from confusion_atlas.values.specs import THUMBNAILS_MB


def attach_images(path: Path, data: str, megabytes: float = THUMBNAILS_MB) -> int:
    """The number of samples that got an image. They are matched by id, or by class and file name if that is unique."""
    run = RunFolder(path)
    catalogue = find_images(data)
    images = catalogue.train.followed_by(catalogue.val)
    finder = _ImageFinder(catalogue, images)
    image_rows = {}
    example_ids = []
    for split in run.listed_splits:
        samples = run.samples(split)
        if samples is None or "id" not in samples.column_names:
            continue
        ids = samples["id"].to_pylist()
        class_names = [run.manifest.classes[label] for label in samples["true"].to_pylist()]
        image_rows[split] = np.fromiter(map(finder.row_of, ids, class_names), np.int64)
        example_ids += ids[:2]
    if not example_ids:
        raise AtlasError(f"The run {path} has no sample ids. Import it with an id column that names each image's file.")
    if all((rows == NO_IMAGE).all() for rows in image_rows.values()):
        raise AtlasError(
            f"No image of {data} belongs to the run. Its samples are called {listing(example_ids, 2)}, and the "
            f"dataset's {listing(catalogue.val.ids[:2])}. Give the dataset with the same file names."
        )
    thumbnails = Thumbnails(image_rows, lambda rows: (_thumbnail(images, row) for row in rows), megabytes)
    for note in thumbnails.notes:
        warnings.warn(note, AtlasWarning, stacklevel=2)
    return thumbnails.write(run, list(image_rows))


class _ImageFinder:
    def __init__(self, catalogue: Catalogue, images: ImageList) -> None:
        self._by_id: dict[str, int] = {}
        self._by_class_and_name: dict[tuple[str, str], int] = {}
        for row, file in enumerate(images.files or images.ids):
            self._by_id[images.ids[row]] = row
            self._by_id[file] = row
            key = catalogue.classes[images.labels[row]], PurePosixPath(file).name
            is_ambiguous = key in self._by_class_and_name
            self._by_class_and_name[key] = NO_IMAGE if is_ambiguous else row

    def row_of(self, id_: str, class_name: str) -> int:
        """The sample's row among the images, or ``NO_IMAGE``."""
        if id_ in self._by_id:
            return self._by_id[id_]
        return self._by_class_and_name.get((class_name, PurePosixPath(id_).name), NO_IMAGE)


def _thumbnail(images: ImageList, row: int) -> bytes | None:
    try:
        with images.open(row) as image:
            return thumbnail(image.convert("RGB"))
    except UNREADABLE:
        return None
