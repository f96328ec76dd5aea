"""``attach``: thumbnails for a run that has none, from a dataset that the user has."""

import warnings
from pathlib import Path, PurePosixPath

import numpy as np

from confusion_atlas.datasets.catalogue import ImageList
from confusion_atlas.datasets.images import UNREADABLE, thumbnail
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.pipeline.thumbnail_budget import Thumbnails
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError, AtlasWarning, listing
from confusion_atlas.values.specs import THUMBNAILS_MB


def attach_images(path: Path, data: str, megabytes: float = THUMBNAILS_MB) -> int:
    """Samples are matched by id, or by class and file name where that is unique. Returns how many got an image."""
    run, catalogue = RunFolder(path), find_images(data)
    images, places = catalogue.train.followed_by(catalogue.val), dict[object, int]()
    for row, (id_, file, label) in enumerate(zip(images.ids, images.files or images.ids, images.labels, strict=True)):
        loose = catalogue.classes[label], PurePosixPath(file).name
        places[id_] = places[file] = row
        places[loose] = -1 if loose in places else row
    found, examples = {}, []
    for split in run.listed_splits:
        samples = run.samples(split)
        if samples is not None and "id" in samples.column_names:
            ids, names = (
                samples["id"].to_pylist(),
                np.array(run.manifest.classes, dtype=object)[samples["true"].to_numpy()],
            )
            examples += ids[:2]
            matches = (
                places.get(id_, places.get((name, PurePosixPath(id_).name), -1))
                for id_, name in zip(ids, names, strict=True)
            )
            found[split] = np.fromiter(matches, np.int64)
    if not examples:
        raise AtlasError(f"The run {path} has no sample ids. Import it with an id column that names each image's file.")
    if all((rows < 0).all() for rows in found.values()):
        raise AtlasError(
            f"No image of {data} belongs to the run. Its samples are called {listing(examples, 2)}, and the "
            f"dataset's {listing(catalogue.val.ids[:2])}. Give the dataset with the same file names."
        )
    thumbnails = Thumbnails(found, lambda rows: (_thumbnail(images, row) for row in rows), megabytes)
    for note in thumbnails.notes:
        warnings.warn(note, AtlasWarning, stacklevel=2)
    return thumbnails.write(run, list(found))


def _thumbnail(images: ImageList, row: int) -> bytes | None:
    try:
        with images.open(row) as image:
            return thumbnail(image.convert("RGB"))
    except UNREADABLE:
        return None
