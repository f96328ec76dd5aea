"""Telling the runs whose missing images are CIFAR-100's, which can be fetched."""

import re

from confusion_atlas.runs.folder import RunFolder

DOWNLOAD_MEGABYTES = 169
_FILE = re.compile(r"(train|test)/[a-z_]+/.+_s_\d{6}\.png")
_IDS_CHECKED = 20
"""Of each split. No other dataset names so many files in that way by chance."""


def lacks_cifar_images(run: RunFolder) -> bool:
    """Whether the run has no thumbnails, and its samples have the file names of the official archive."""
    if len(run.classes) != 100 or any(run.split_file(split, "thumbnails").exists() for split in run.listed_splits):
        return False
    ids = []
    for samples in map(run.samples, run.listed_splits):
        if samples is not None and "id" in samples.column_names:
            ids += samples["id"][:_IDS_CHECKED].to_pylist()
    return bool(ids) and all(_FILE.fullmatch(id_ or "") for id_ in ids)
