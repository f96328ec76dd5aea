"""Pairs of samples that are far nearer to each other than to their other neighbours."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.audit.methods.neighbours import unit

REFERENCE = 10
"""A pair's distance is measured in that to each sample's neighbour of this rank."""
LARGEST_RATIO = 0.8
FALSE_DISCOVERY_RATE = 0.25
ROUNDING = 0.01
_CHUNK = 64

Pairs = tuple[np.ndarray, np.ndarray]
"""(pairs, 2) rows, the lower first, and their similarities, highest first."""


def directions(layers: Sequence[Block]) -> np.ndarray:
    """(samples, width) of length 1. Layers count alike, and the small components, which hold detail, count more."""
    points = np.empty((len(layers[0].codes), sum(len(block.scale) for block in layers)), np.float16)
    spreads = [np.sqrt(block.values(slice(None, None, len(points) // 5000 + 1)).std(0) + 1e-6) for block in layers]
    for rows in (slice(start, start + 8192) for start in range(0, len(points), 8192)):
        parts = [unit(block.values(rows) / spread) for block, spread in zip(layers, spreads, strict=True)]
        points[rows] = unit(np.hstack(parts))
    return points


def distances(points: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """(samples, neighbours): from each sample to each of its own."""
    found = np.empty(neighbours.shape, np.float32)
    for rows in (slice(start, start + _CHUNK) for start in range(0, len(points), _CHUNK)):
        apart = np.subtract(points[neighbours[rows]], points[rows, None], dtype=np.float32)
        found[rows] = np.sqrt(np.einsum("ijk,ijk->ij", apart, apart))
    return found


def near_duplicates(neighbours: np.ndarray, apart: np.ndarray) -> Pairs:
    """The similarity is 1 − ratio²: 1 for copies, and 0 for ordinary neighbours.

    In m dimensions, chance puts a neighbour within a ratio r of the reference distance with the probability r^m.
    That bounds the false discoveries. m is estimated as by Levina and Bickel (2004).
    """
    if apart.shape[1] < REFERENCE:
        return np.empty((0, 2), np.int32), np.empty(0, np.float32)
    ranked = np.sort(apart, 1)[:, :REFERENCE] + ROUNDING
    dimensions = 1 / max(np.median(np.log(ranked[:, -1:] / ranked[:, :-1]).mean(1)), 1e-3)
    # Within a heap of copies the reference is a copy too.
    reference = np.maximum(ranked[:, -1], np.median(ranked[:, -1]) / 2)
    scale = np.sqrt(reference[:, None] * reference[neighbours])
    ratio = (apart + ROUNDING) / scale
    close = np.sort(ratio[ratio < LARGEST_RATIO]).astype(float)
    by_chance = len(apart) * (REFERENCE - 1) * close**dimensions
    # Three standard deviations are added. A pair is counted from both its ends, which doubles the variance.
    found = close[by_chance + 3 * np.sqrt(2 * by_chance) <= FALSE_DISCOVERY_RATE * np.arange(1, len(close) + 1)]
    rows, ranks = np.nonzero(ratio <= found.max(initial=0))
    return joined((np.column_stack([rows, neighbours[rows, ranks]]), 1 - (apart / scale)[rows, ranks] ** 2))


def same_texts(texts: pd.Series, training: np.ndarray) -> Pairs:
    """Each repetition of a text with its first, in training if it is there. Case and spacing do not count."""
    plain = texts.dropna().str.casefold().str.replace(r"\s+", " ", regex=True).str.strip()
    plain = plain[plain != ""]
    plain = plain.iloc[np.argsort(~training[plain.index], kind="stable")]
    rows = plain.index.to_numpy()
    first = pd.Series(rows).groupby(plain.to_numpy()).transform("first").to_numpy()
    return joined((np.column_stack([first, rows])[first != rows], np.ones((first != rows).sum())))


def joined(*found: Pairs) -> Pairs:
    """Each pair once, with its highest similarity."""
    pairs, similarity = (np.concatenate(parts) for parts in zip(*found, strict=True))
    order = np.argsort(-similarity, kind="stable")
    pairs = np.sort(pairs[order], 1).astype(np.int32)
    first = np.sort(np.unique(pairs, axis=0, return_index=True)[1])
    return pairs[first], similarity[order][first].astype(np.float32)
