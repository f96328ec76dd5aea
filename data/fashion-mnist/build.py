"""Rebuild subset.npz from Fashion-MNIST's original files: python build.py FOLDER_WITH_THE_GZ_FILES"""

import gzip
import sys
from pathlib import Path

import numpy as np

PER_CLASS = {"train": ("train", 600), "test": ("t10k", 200)}


def main(source: Path) -> None:
    arrays = {}
    for split, (prefix, count) in PER_CLASS.items():
        images = gzip.decompress((source / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
        labels = np.frombuffer(gzip.decompress((source / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[8:], "u1")
        rows = np.sort(np.concatenate([np.flatnonzero(labels == label)[:count] for label in range(10)]))
        arrays[f"{split}_images"] = np.frombuffer(images[16:], "u1").reshape(-1, 28, 28)[rows]
        arrays[f"{split}_labels"] = labels[rows]
    np.savez_compressed(Path(__file__).with_name("subset.npz"), **arrays)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
