"""Four datasets as a network reads them. Each sample has a second form: the one that it has in the failing slice."""

import gzip
import re
import runpy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import nn

POOL = 13_000
"""The samples read of CIFAR-10 and Fashion-MNIST. The largest training takes twice 4,000, and 5,000 are held out."""
COMPONENTS = 160
LARGEST_SLICE = 0.35


@dataclass(frozen=True)
class Sources:
    """The folders of the data, and ``work``, in which results are kept."""

    data: Path
    smallnet: Path
    cifar: Path
    fashion: Path
    work: Path


@dataclass(frozen=True, eq=False)
class Dataset:
    """``crowd`` has a column of labels for each of CIFAR-10N's sets, and no columns for the other datasets."""

    plain: np.ndarray
    sliced: np.ndarray
    labels: np.ndarray
    crowd: np.ndarray

    def inputs(self, rows: np.ndarray, in_slice: np.ndarray) -> torch.Tensor:
        """What a network reads of those samples. An image of the slice is upside down, and a text lacks its vowels."""
        values = self.plain[rows]
        values[in_slice] = self.sliced[rows[in_slice]]
        return torch.from_numpy(values).float()


def slice_draws(samples: int) -> np.ndarray:
    """For each sample, the least share that a slice must have to hold it."""
    return np.random.default_rng(0).random(samples)


@lru_cache(maxsize=4)
def load(name: str, sources: Sources) -> Dataset:
    """One of banking77, fashion, cifar10 and cifar100."""
    kept = sources.work / f"{name}.npz"
    if not kept.exists():
        reader = {"banking77": _banking77, "fashion": _fashion, "cifar10": _cifar10, "cifar100": _cifar100}[name]
        np.savez(kept, **vars(reader(sources)))
    return Dataset(**np.load(kept))


def _banking77(sources: Sources) -> Dataset:
    """Components of TF-IDF."""
    table = pd.concat(pd.read_csv(sources.data / "banking77" / f"{name}.csv") for name in ("train", "test"))
    without_vowels = [re.sub(r"\B[aeiou]", "", text) for text in table["text"]]
    words = TfidfVectorizer(sublinear_tf=True, dtype=np.float32).fit_transform([*table["text"], *without_vowels])
    labels = pd.factorize(table["category"], sort=True)[0]
    return Dataset(*_components(words), labels, np.empty((len(labels), 0), int))


def _fashion(sources: Sources) -> Dataset:
    """Components of the pixels."""
    pixels = gzip.decompress((sources.fashion / "train-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((sources.fashion / "train-labels-idx1-ubyte.gz").read_bytes())[8:]
    images = np.frombuffer(pixels, "u1").reshape(-1, 28, 28)[:POOL]
    both = np.concatenate([images, images[:, ::-1]]).reshape(2 * POOL, -1).astype(np.float32)
    return Dataset(*_components(both), np.frombuffer(labels, "u1")[:POOL].astype(int), np.empty((POOL, 0), int))


@torch.no_grad()
def _cifar10(sources: Sources) -> Dataset:
    """The last hidden layer of a residual network that was trained on CIFAR-100."""
    table = pd.read_csv(sources.data / "cifar10-crowd-labels.csv")[:POOL]
    labels = table[["clean", "one_rater", "worst"]].apply(pd.Index(sorted(set(table["clean"]))).get_indexer).to_numpy()
    images = _images([sources.cifar / "cifar10" / path for path in table["path"]])
    encoder = runpy.run_path(str(sources.smallnet / "smallnet.py"))["SmallNet"]().eval()
    encoder.load_state_dict(torch.load(sources.smallnet / "epoch_12.pth"))
    encoder.fc = nn.Identity()
    encoder.to(memory_format=torch.channels_last)
    can_be_sliced = slice_draws(POOL) < LARGEST_SLICE
    plain = torch.cat([encoder(batch) for batch in images.split(50)]).numpy()
    sliced = plain.copy()
    sliced[can_be_sliced] = torch.cat([encoder(batch.flip(2)) for batch in images[can_be_sliced].split(50)]).numpy()
    return Dataset(*_components(np.concatenate([plain, sliced])), labels[:, 0], labels[:, 1:])


def _cifar100(sources: Sources) -> Dataset:
    """The pixels of every fourth class, as 8×8 patches of 4×4."""
    folders = sorted((sources.cifar / "cifar100" / "train").iterdir())[::4]
    files = [file for folder in folders for file in sorted(sources.cifar.glob(f"cifar100/*/{folder.name}/*.png"))]
    labels = np.unique([file.parent.name for file in files], return_inverse=True)[1]
    images = _images(files).half()
    plain, sliced = (nn.functional.pixel_unshuffle(form, 4).contiguous().numpy() for form in (images, images.flip(2)))
    return Dataset(plain, sliced, labels, np.empty((len(labels), 0), int))


def _components(both_forms: np.ndarray) -> list[np.ndarray]:
    """The centred components of the plain samples and of the sliced ones, which are given beneath each other."""
    components = TruncatedSVD(COMPONENTS, n_iter=2, random_state=0).fit_transform(both_forms)
    components -= components.mean(0)
    return np.split(components / components.std(), 2)


def _images(files: list[Path]) -> torch.Tensor:
    pixels = np.stack([np.asarray(Image.open(file).convert("RGB")) for file in files])
    return (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 - 0.48) / 0.267
