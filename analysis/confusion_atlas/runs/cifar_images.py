"""Telling the runs whose missing images are CIFAR-100's, which can be fetched."""

import re

from confusion_atlas.runs.folder import RunFolder

DOWNLOAD_MEGABYTES = 169
_FILE = re.compile(r"(train|test)/[a-z_]+/.+_s_\d{6}\.png")


def lacks_cifar_images(run: RunFolder) -> bool:
    """Its samples have the file names of the official archive, and it has no thumbnails."""
    if len(run.classes) != 100 or any(run.split_file(split, "thumbnails").exists() for split in run.listed_splits):
        return False
    tables = [samples for samples in map(run.samples, run.listed_splits) if samples and "id" in samples.column_names]
    ids = [id_ for samples in tables for id_ in samples["id"][:20].to_pylist()]
    return bool(ids) and all(_FILE.fullmatch(id_ or "") for id_ in ids)
