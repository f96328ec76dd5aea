"""An epoch's compact features, as a NumPy archive."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from confusion_atlas.runs.archives import header_of, write_archive
from confusion_atlas.runs.damage import opened
from confusion_atlas.runs.records import FeatureHeader
from confusion_atlas.values.features import CompactFeatures


def write_features(path: Path, checkpoint: str | None, layers: Mapping[str, CompactFeatures]) -> None:
    """Write the layers' features, which came from the weights with that fingerprint."""
    arrays = {}
    for index, features in enumerate(layers.values()):
        arrays[f"{index}.scale"] = features.scale
        arrays |= {f"{index}.codes.{split}": codes for split, codes in features.codes.items()}
    write_archive(path, FeatureHeader(checkpoint=checkpoint, layers=list(layers)), arrays)


def read_feature_header(path: Path) -> FeatureHeader:
    """Which weights and layers the archive has features of."""
    with opened(path) as archive:
        return header_of(archive, FeatureHeader)


def read_compact_features(path: Path) -> dict[str, CompactFeatures]:
    """Each stored layer's features, by depth."""
    layers = {}
    with opened(path) as archive:
        for index, layer in enumerate(header_of(archive, FeatureHeader).layers):
            prefix = f"{index}.codes."
            codes = {name.removeprefix(prefix): archive[name] for name in archive if name.startswith(prefix)}
            layers[layer] = CompactFeatures(codes, archive[f"{index}.scale"])
    return layers


def read_features(path: Path, layer: str, split: str) -> np.ndarray:
    """One layer's principal components for a split, shaped (samples, components)."""
    with opened(path) as archive:
        index = header_of(archive, FeatureHeader).layers.index(layer)
        return archive[f"{index}.codes.{split}"] * archive[f"{index}.scale"]
