"""Datasets known by name: torchvision's three, and the subset that ships for the demo."""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from confusion_atlas.datasets.catalogue import Catalogue, ImageList
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.home import home
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError

TORCHVISION = {"cifar10": "CIFAR10", "cifar100": "CIFAR100", "fashion-mnist": "FashionMNIST"}
DEMO = "fashion-mnist-demo"
NAMES = (*TORCHVISION, DEMO)


def read_named(name: str, root: Path | None = None) -> Catalogue:
    """Load from ``root``, torchvision's download folder. Without one, download to the cache."""
    from torchvision import datasets  # seconds to import, which a folder of images should not wait for

    if name == DEMO:
        with np.load(bundled("fashion-mnist", "subset.npz")) as file:
            train, val = (_in_memory(s, file[f"{s}_images"], file[f"{s}_labels"]) for s in ("train", "test"))
        return Catalogue(name, list(datasets.FashionMNIST.classes), train, val, own_ids=False)
    try:
        parts = [
            getattr(datasets, TORCHVISION[name])(root or home("datasets"), train, download=not root)
            for train in (True, False)
        ]
    except (RuntimeError, OSError) as error:
        where = f"is not in {root}" if root else f"could not be downloaded ({error})"
        raise AtlasError(
            f"The dataset {name} {where}. Name the folder that torchvision downloaded it to, as in {name}:./data"
        ) from error
    train, val = (
        _in_memory(split, np.asarray(part.data), np.asarray(part.targets))
        for split, part in zip(("train", "test"), parts, strict=True)
    )
    if name == "cifar100":
        train, val = replace(train, files=_files("train", parts[0])), replace(val, files=_files("test", parts[1]))
    return Catalogue(name, list(parts[0].classes), train, val, own_ids=False)


def _files(split: str, part: Any) -> list[str] | None:
    """torchvision has checked this pickle against its checksum and loaded it, but does not keep the names."""
    with Path(part.root, part.base_folder, split).open("rb") as file:
        names = pickle.load(file, encoding="latin1").get("filenames")
    return names and [f"{split}/{part.classes[label]}/{name}" for label, name in zip(part.targets, names, strict=True)]


def _in_memory(split: str, pixels: np.ndarray, labels: np.ndarray) -> ImageList:
    ids = [f"{split}/{index}" for index in range(len(labels))]
    content = digest(pixels, labels)
    stamps = np.full(len(ids), int(content[:16], 16), np.uint64)
    return ImageList(ids, labels.astype(np.int64), lambda i: Image.fromarray(pixels[i]), content, stamps)
