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
    """The dataset in ``root``, which is torchvision's download folder. Without one, it is downloaded to the cache."""
    from torchvision import datasets  # seconds to import, which a folder of images should not wait for

    if name == DEMO:
        with np.load(bundled("fashion-mnist", "subset.npz")) as file:
            train = _in_memory("train", file["train_images"], file["train_labels"])
            val = _in_memory("test", file["test_images"], file["test_labels"])
        return Catalogue(name, list(datasets.FashionMNIST.classes), train, val, own_ids=False)

    load = getattr(datasets, TORCHVISION[name])
    try:
        train_set = load(root or home("datasets"), train=True, download=not root)
        test_set = load(root or home("datasets"), train=False, download=not root)
    except (RuntimeError, OSError) as error:
        problem = f"is not in {root}" if root else f"could not be downloaded ({error})"
        raise AtlasError(
            f"The dataset {name} {problem}. Name the folder that torchvision downloaded it to, as in {name}:./data"
        ) from error
    train = _in_memory("train", np.asarray(train_set.data), np.asarray(train_set.targets))
    val = _in_memory("test", np.asarray(test_set.data), np.asarray(test_set.targets))
    if name == "cifar100":
        train = replace(train, files=_cifar100_files("train", train_set))
        val = replace(val, files=_cifar100_files("test", test_set))
    return Catalogue(name, list(train_set.classes), train, val, own_ids=False)


def _cifar100_files(split: str, dataset: Any) -> list[str] | None:
    """Each image's path as ``split/class/name``, if the archive has the names, which torchvision does not keep."""
    # torchvision has already checked this pickle against its checksum, and loaded it.
    with Path(dataset.root, dataset.base_folder, split).open("rb") as file:
        names = pickle.load(file, encoding="latin1").get("filenames")
    if not names:
        return None
    return [f"{split}/{dataset.classes[label]}/{name}" for label, name in zip(dataset.targets, names, strict=True)]


def _in_memory(split: str, pixels: np.ndarray, labels: np.ndarray) -> ImageList:
    content = digest(pixels, labels)
    stamp = int(content[:16], 16)  # the digest's first 64 bits
    return ImageList(
        ids=[f"{split}/{row}" for row in range(len(labels))],
        labels=labels.astype(np.int64),
        open=lambda row: Image.fromarray(pixels[row]),
        content=content,
        stamps=np.full(len(labels), stamp, np.uint64),
    )
