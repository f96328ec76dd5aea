"""Equally good retrainings on Banking77 and CIFAR-100, for verdicts.py. Each result is kept in a work folder.

python benchmarks/retraining.py DATA WORK DATASET network|heads FIRST_SEED LAST_SEED
"""

import io
import sys
import tarfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from torch import nn

DATASETS = ("banking77", "cifar100")
Split = tuple[np.ndarray, np.ndarray]


@cache
def splits(data: Path, work: Path, dataset: str) -> tuple[Split, Split]:
    """The inputs and labels of the training and the test split."""
    if dataset == "banking77":
        tables = [pd.read_csv(data / "banking77" / f"{name}.csv") for name in ("train", "test")]
        return tuple((t["text"].to_numpy(), pd.factorize(t["category"], sort=True)[0]) for t in tables)
    return tuple(_images(data / f"cifar100-{name}.tar.gz", work / f"{name}.npz") for name in ("train", "test"))


def _images(archive: Path, kept: Path) -> Split:
    if not kept.exists():
        with tarfile.open(archive) as tar:
            files = {m.name: tar.extractfile(m).read() for m in tar if m.name.endswith(".png")}
        names = sorted(files)
        pixels = np.stack([np.asarray(Image.open(io.BytesIO(files[name])).convert("RGB")) for name in names])
        np.savez(kept, pixels, np.unique([name.split("/")[-2] for name in names], return_inverse=True)[1])
    return tuple(np.load(kept).values())


def _fit(model, inputs, labels, epochs: int, batch: int, rate: float, decay: float) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, epochs * -(-len(labels) // batch))
    for _ in range(epochs):
        for chosen in torch.randperm(len(labels)).split(batch):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(inputs(chosen)), torch.as_tensor(labels)[chosen]).backward()
            optimiser.step()
            schedule.step()
    model.eval()


def _convnet() -> nn.Sequential:
    shapes = [(3, 32, 4, 2), (32, 64, 3, 2), (64, 64, 3, 1), (64, 192, 3, 2)]
    blocks = [
        nn.Sequential(nn.Conv2d(a, b, size, stride, 1, bias=False), nn.BatchNorm2d(b), nn.ReLU(inplace=True))
        for a, b, size, stride in shapes
    ]
    model = nn.Sequential(*blocks, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(192, 100))
    return model.to(memory_format=torch.channels_last)


def _tensor(pixels: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 64 - 2


@torch.no_grad()
def _through(model: nn.Module, pixels: np.ndarray) -> np.ndarray:
    return torch.cat([model(_tensor(pixels[at : at + 250])) for at in range(0, len(pixels), 250)]).numpy()


def network(data: Path, work: Path, dataset: str, seed: int) -> np.ndarray:
    """The test scores of a network that was trained from scratch, on all training rows."""
    kept = work / f"{dataset}-network-{seed}.npy"
    if kept.exists():
        return np.load(kept)
    (inputs, labels), (test, _) = splits(data, work, dataset)
    torch.manual_seed(seed)
    if dataset == "cifar100":
        model = _convnet()

        def flipped(rows: torch.Tensor) -> torch.Tensor:
            images = _tensor(inputs[rows.numpy()])
            return images.flip(3) if torch.rand(()) < 0.5 else images

        _fit(model, flipped, labels, 6, 128, 0.006, 0.1)
        torch.save(model.state_dict(), kept.with_suffix(".pt"))
        scores = _through(model, test)
    else:
        words = CountVectorizer(ngram_range=(1, 2), min_df=3, binary=True, dtype=np.float32).fit(inputs)
        bags = words.transform(inputs)
        model = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(bags.shape[1], 128), nn.ReLU(), nn.Dropout(), nn.Linear(128, 77)
        )
        _fit(model, lambda rows: torch.from_numpy(bags[rows.numpy()].toarray()), labels, 8, 128, 0.01, 0.1)
        scores = model(torch.from_numpy(words.transform(test).toarray())).detach().numpy()
    np.save(kept, scores)
    return scores


@cache
def features(data: Path, work: Path, dataset: str) -> tuple[np.ndarray, np.ndarray]:
    """What the heads read: TF-IDF in 384 dimensions, or the last hidden layer of the first image network."""
    kept = work / f"{dataset}-features.npz"
    if not kept.exists():
        (inputs, _), (test, _) = splits(data, work, dataset)
        if dataset == "cifar100":
            network(data, work, dataset, 0)
            model = _convnet().eval()
            model.load_state_dict(torch.load(work / "cifar100-network-0.pt"))
            both = [_through(model[:-1], part) for part in (inputs, test)]
        else:
            words = TfidfVectorizer(sublinear_tf=True).fit(inputs)
            reduced = TruncatedSVD(384, random_state=0).fit(words.transform(inputs))
            both = [reduced.transform(words.transform(part)) for part in (inputs, test)]
        np.savez(kept, *(((part - both[0].mean(0)) / both[0].std()).astype(np.float32) for part in both))
    return tuple(np.load(kept).values())


def head(data: Path, work: Path, dataset: str, seed: int) -> np.ndarray:
    """The test scores of a logistic regression that was fitted to training rows drawn with replacement."""
    kept = work / f"{dataset}-head-{seed}.npz"
    (train, test), labels = features(data, work, dataset), splits(data, work, dataset)[0][1]
    if not kept.exists():
        rows, times = np.unique(np.random.default_rng(seed).integers(len(labels), size=len(labels)), return_counts=True)
        model = LogisticRegression(C=0.01, tol=1e-3, max_iter=300).fit(train[rows], labels[rows], times)
        np.savez(kept, model.coef_, model.intercept_)
    weights, bias = np.load(kept).values()
    return test @ weights.T + bias


if __name__ == "__main__":
    data, work, dataset, kind, first, last = sys.argv[1:]
    for seed in range(int(first), int(last) + 1):
        scores = {"network": network, "heads": head}[kind](Path(data), Path(work), dataset, seed)
        accuracy = (scores.argmax(1) == splits(Path(data), Path(work), dataset)[1][1]).mean()
        print(f"{dataset} {kind} {seed}: {accuracy:.2%}", flush=True)
