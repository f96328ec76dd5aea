"""Banking77 and CIFAR-100 as fixed features, for verdict_models.py. Each result is kept in a work folder."""

import io
import tarfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import nn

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


def fit(model, inputs, labels, epochs: int, batch: int, rate: float, decay: float) -> None:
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


def _trained_convnet(data: Path, work: Path) -> nn.Sequential:
    """The network whose last hidden layer gives CIFAR-100's features."""
    kept = work / "cifar100-network-0.pt"
    torch.manual_seed(0)
    model = _convnet()
    if not kept.exists():
        (inputs, labels), _ = splits(data, work, "cifar100")

        def flipped(rows: torch.Tensor) -> torch.Tensor:
            images = _tensor(inputs[rows.numpy()])
            return images.flip(3) if torch.rand(()) < 0.5 else images

        fit(model, flipped, labels, epochs=6, batch=128, rate=0.006, decay=0.1)
        torch.save(model.state_dict(), kept)
    model.load_state_dict(torch.load(kept))
    return model.eval()


def image_features(data: Path, work: Path, pixels: np.ndarray) -> np.ndarray:
    """The last hidden layer's values, unscaled."""
    return _through(_trained_convnet(data, work)[:-1], pixels)


@cache
def features(data: Path, work: Path, dataset: str) -> tuple[np.ndarray, np.ndarray]:
    """What the heads read: TF-IDF in 384 dimensions, or the last hidden layer of an image network."""
    kept = work / f"{dataset}-features.npz"
    if not kept.exists():
        (inputs, _), (test, _) = splits(data, work, dataset)
        if dataset == "cifar100":
            both = [image_features(data, work, part) for part in (inputs, test)]
        else:
            words = TfidfVectorizer(sublinear_tf=True).fit(inputs)
            reduced = TruncatedSVD(384, random_state=0).fit(words.transform(inputs))
            both = [reduced.transform(words.transform(part)) for part in (inputs, test)]
        np.savez(kept, *(((part - both[0].mean(0)) / both[0].std()).astype(np.float32) for part in both))
    return tuple(np.load(kept).values())
