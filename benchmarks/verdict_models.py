"""The retrainings that verdicts.py compares: heads on the fixed features of retraining.py, and samples in groups."""

from functools import cache
from pathlib import Path

import numpy as np
import scipy
import torch
from torch import nn

import retraining

VIEWS = 3
SHRINKAGE = 0.05
"""Of the pooled covariance towards a multiple of the identity, since some features are nearly collinear."""


@cache
def features_of_views(data: Path, work: Path) -> np.ndarray:
    """CIFAR-100's test images as they are, mirrored, and moved by two pixels: (images, views, features).

    Like the frames of a video, the views of one image are predicted alike, but not always the same.
    """
    kept = work / "cifar100-views.npy"
    if not kept.exists():
        _, test = retraining.features(data, work, "cifar100")
        images = retraining.splits(data, work, "cifar100")[1][0]
        moved = np.pad(images, [(0, 0), (2, 0), (2, 0), (0, 0)], "edge")[:, :-2, :-2]
        views = images, images[:, :, ::-1], moved
        raw = [retraining.image_features(data, work, np.ascontiguousarray(view)) for view in views]
        scale = (raw[0] - raw[0].mean(0)).std() / (test - test.mean(0)).std()  # as the training features were scaled
        np.save(kept, np.stack([test + (view - raw[0]) / scale for view in raw], axis=1))
    return np.load(kept)


@cache
def _training_set(data: Path, work: Path, dataset: str) -> tuple[np.ndarray, np.ndarray]:
    return retraining.features(data, work, dataset)[0], retraining.splits(data, work, dataset)[0][1]


def discriminant(data: Path, work: Path, dataset: str, seed: int, inputs: np.ndarray) -> np.ndarray:
    """The scores of a linear discriminant that was fitted to training rows drawn with replacement."""
    kept = work / f"{dataset}-discriminant-{seed}.npz"
    if not kept.exists():
        features, labels = _training_set(data, work, dataset)
        rows = np.random.default_rng(seed).integers(len(labels), size=len(labels))
        features, labels = features[rows], labels[rows]
        counts = np.bincount(labels)
        means = scipy.sparse.csr_array((1 / counts[labels], (labels, np.arange(len(labels))))) @ features
        residuals = features - means.astype(np.float32)[labels]
        covariance = residuals.T @ residuals / len(labels)
        covariance = (1 - SHRINKAGE) * covariance + SHRINKAGE * covariance.diagonal().mean() * np.eye(len(covariance))
        weights = np.linalg.solve(covariance, means.T)
        bias = np.log(counts / len(labels)) - (means * weights.T).sum(1) / 2
        np.savez(kept, weights.astype(np.float32), bias.astype(np.float32))
    weights, bias = np.load(kept).values()
    return inputs @ weights + bias


def perceptron(data: Path, work: Path, dataset: str, seed: int, inputs: np.ndarray) -> np.ndarray:
    """The scores of a network with one hidden layer, trained by AdamW on the features of all training rows."""
    kept = work / f"{dataset}-perceptron-{seed}.pt"
    features, labels = _training_set(data, work, dataset)
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(features.shape[1], 128), nn.ReLU(), nn.Linear(128, labels.max() + 1))
    if not kept.exists():
        batches = torch.from_numpy(features)
        retraining.fit(model, batches.__getitem__, labels, epochs=6, batch=256, rate=0.005, decay=0.1)
        torch.save(model.state_dict(), kept)
    model.load_state_dict(torch.load(kept))
    with torch.no_grad():
        return model(torch.from_numpy(inputs)).numpy()
