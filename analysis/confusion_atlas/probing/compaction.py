"""A layer's features reduced to their principal components, in a byte each."""

from collections.abc import Mapping

import torch

from confusion_atlas.probing.products import inner_products
from confusion_atlas.probing.solver import chunks, inverse_deviation
from confusion_atlas.values.features import CompactFeatures

BASIS_ROWS = 4096
"""The components are estimated from at most so many samples, so that this costs the same for any dataset."""
BASIS_VALUES = 2**24
"""Those samples take at most 64 MiB."""
POWER_ITERATIONS = 2
"""The components need only keep distances roughly, so the iteration is not run until it converges."""
MAX_CODE = torch.iinfo(torch.int8).max


def compact(
    features: torch.Tensor, splits: Mapping[str, slice], components: int, device: torch.device
) -> CompactFeatures:
    """The standardised features' principal components, in which distances are roughly kept.

    ``features`` is (samples, width), and its first rows are a random sample. ``splits`` gives each split's rows.
    """
    if device.type == "mps":  # which has no QR decomposition
        device = torch.device("cpu")
    basis_rows = min(BASIS_ROWS, max(components, BASIS_VALUES // features.shape[1]))
    sample = features[:basis_rows].to(device, torch.float32)
    mean = sample.mean(0)
    factor = inverse_deviation(mean, sample.std(0))
    axes = (_principal_axes((sample - mean) * factor, components).T * factor).contiguous()

    # The rows are projected twice, so that only their codes are ever held.
    largest = torch.zeros(len(axes), device=device)
    for _, chunk in chunks(features, device):
        largest = torch.maximum(largest, inner_products(chunk - mean, axes).abs().amax(0))
    scale = largest.clamp(min=1e-6) / MAX_CODE
    codes = torch.empty(len(features), len(axes), dtype=torch.int8)
    for rows, chunk in chunks(features, device):
        codes[rows] = inner_products(chunk - mean, axes).div_(scale).round_().to(torch.int8).cpu()
    return CompactFeatures({split: codes[rows].numpy() for split, rows in splits.items()}, scale.cpu().numpy())


def _principal_axes(sample: torch.Tensor, components: int) -> torch.Tensor:
    """(width, at most ``components``) orthonormal columns, by the subspace iteration of Halko et al. 2011."""
    width = sample.shape[1]
    if width <= components:
        subspace = torch.eye(width, device=sample.device)
    else:
        subspace = torch.randn(width, components, generator=torch.Generator().manual_seed(0)).to(sample.device)
        for _ in range(POWER_ITERATIONS):
            subspace = torch.linalg.qr(sample.T @ (sample @ subspace)).Q
    projected = (sample @ subspace).double()
    by_rising_variance = torch.linalg.eigh(projected.T @ projected).eigenvectors
    return subspace @ by_rising_variance.flip(1).float()
