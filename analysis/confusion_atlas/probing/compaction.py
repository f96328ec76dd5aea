"""A layer's features reduced to their principal components, in a byte each."""

from collections.abc import Mapping

import torch

from confusion_atlas.values.features import CompactFeatures

BASIS_ROWS = 4096
CHUNK_VALUES = 2**24
POWER_ITERATIONS = 2


def compact(
    features: torch.Tensor, splits: Mapping[str, slice], components: int, device: torch.device
) -> CompactFeatures:
    """``features`` is (samples, width), and its first rows are a random sample. Distances are roughly kept."""
    step = max(components, CHUNK_VALUES // features.shape[1])
    device = torch.device("cpu") if device.type == "mps" else device  # which has no QR
    sample = features[: min(BASIS_ROWS, step)].to(device, torch.float32)
    mean, spread = sample.mean(0), sample.std(0)
    factor = torch.where(spread > 1e-5 * mean.abs(), 1 / spread, 0)
    basis = _principal_axes((sample - mean) * factor, components) * factor[:, None]
    parts = [((part.to(device, torch.float32) - mean) @ basis).half() for part in features.split(step)]
    highest = torch.stack([part.abs().amax(0) for part in parts]).amax(0).float()
    scale = highest.clamp(1e-6, torch.finfo(torch.half).max) / 127
    codes = torch.cat([(part / scale).round().clamp(-127, 127).to(torch.int8) for part in parts]).cpu().numpy()
    return CompactFeatures({split: codes[rows] for split, rows in splits.items()}, scale.cpu().numpy())


def _principal_axes(sample: torch.Tensor, components: int) -> torch.Tensor:
    """(width, at most ``components``) orthonormal columns, by the subspace iteration of Halko et al. 2011."""
    width = sample.shape[1]
    axes = torch.eye(width, device=sample.device) if width <= components else None
    if axes is None:
        axes = torch.randn(width, components, generator=torch.Generator().manual_seed(0)).to(sample.device)
        for _ in range(POWER_ITERATIONS):
            axes = torch.linalg.qr(sample.T @ (sample @ axes)).Q
    projected = (sample @ axes).double()
    return axes @ torch.linalg.eigh(projected.T @ projected).eigenvectors.flip(1).float()
