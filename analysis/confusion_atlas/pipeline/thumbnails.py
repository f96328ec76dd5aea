"""``attach``: thumbnails for a run that has none, from a dataset that the user has."""

from pathlib import Path, PurePosixPath

import numpy as np

from confusion_atlas.datasets.catalogue import ImageList
from confusion_atlas.datasets.images import UNREADABLE, thumbnail
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.store.samples import write_thumbnails
from confusion_atlas.store.writer import lock_of
from confusion_atlas.values.errors import AtlasError, listing


def attach_images(path: Path, data: str) -> int:
    """Samples are matched by id, or by class and file name where that is unique. Returns how many were."""
    run, catalogue = RunFolder(path), find_images(data)
    places: dict[object, tuple[ImageList, int] | None] = {}
    for images in (catalogue.train, catalogue.val):
        for row, (id_, label) in enumerate(zip(images.ids, images.labels, strict=True)):
            file = images.files[row] if images.files else id_
            loose = catalogue.classes[label], PurePosixPath(file).name
            places[id_] = places[file] = images, row
            places[loose] = None if loose in places else (images, row)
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
                places.get(id_) or places.get((name, PurePosixPath(id_).name))
                for id_, name in zip(ids, names, strict=True)
            )
            found[split] = [_thumbnail(*place) if place else None for place in matches]
    if not examples:
        raise AtlasError(f"The run {path} has no sample ids. Import it with an id column that names each image's file.")
    if not any(map(any, found.values())):
        raise AtlasError(
            f"No image of {data} belongs to the run. Its samples are called {listing(examples, 2)}, and the "
            f"dataset's {listing(catalogue.val.ids[:2])}. Give the dataset with the same file names."
        )
    for split, jpegs in found.items():
        if any(jpegs):
            with lock_of(path):
                write_thumbnails(run.split_file(split, "thumbnails"), jpegs)
    return sum(jpeg is not None for jpegs in found.values() for jpeg in jpegs)


def _thumbnail(images: ImageList, row: int) -> bytes | None:
    try:
        with images.open(row) as image:
            return thumbnail(image.convert("RGB"))
    except UNREADABLE:
        return None
