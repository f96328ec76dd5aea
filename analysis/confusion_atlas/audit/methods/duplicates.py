"""Pairs of samples that are far nearer to each other than to their other neighbours."""

import numpy as np
import pandas as pd

from confusion_atlas.audit.methods.repeats import CLOSER, RANK, ROUNDING, Neighbourhoods, Neighbours

LARGEST_RATIO = 0.8
"""The furthest pair that is listed, as a share of the ordinary distance."""
FALSE_DISCOVERY_RATE = 0.25
"""High, since the list is for a person to look through, the clearest first."""

Pairs = tuple[np.ndarray, np.ndarray]
"""(pairs, 2) rows, the lower first, and their similarities, highest first."""

NO_PAIRS: Pairs = np.empty((0, 2), np.int32), np.empty(0, np.float32)


def near_duplicates(near: Neighbourhoods) -> Pairs:
    """The pairs that are closer than chance explains among all samples, or among the originals alone.

    The similarity is 1 − ratio², for a pair's distance as a ratio of the ordinary one: 1 for copies, and 0 for ordinary
    neighbours.
    """
    place_of_original = np.searchsorted(near.of_originals.rows, near.to_original.others[:, 0])
    return joined(
        _closer_than_chance(near.of_all, near.of_all.distances, near.of_all.rows),
        _closer_than_chance(near.to_original, near.of_originals.distances, place_of_original),
        _closer_than_chance(near.of_originals, near.of_originals.distances, place_of_original),
    )


def _closer_than_chance(candidates: Neighbours, ordinary: np.ndarray, place: np.ndarray) -> Pairs:
    """The ``candidates`` that are duplicates, beside the ascending (places, neighbours) ``ordinary`` distances.

    ``place`` gives each sample's row of those. In m dimensions, chance puts a neighbour within a ratio r of the
    ``RANK``-th one's distance with the probability r^m, which bounds the false discoveries. m is estimated as by Levina
    and Bickel (2004).
    """
    if ordinary.shape[1] < RANK:
        return NO_PAIRS
    ranked = ordinary[:, :RANK] + ROUNDING
    dimensions = 1 / max(np.median(np.log(ranked[:, -1:] / ranked[:, :-1]).mean(1)), 1e-3)
    # Within a heap of copies the reference is a copy too.
    reference = np.maximum(ranked[:, -1], CLOSER * np.median(ranked[:, -1]))[place]
    scale = np.sqrt(reference[candidates.rows, None] * reference[candidates.others])
    ratio = (candidates.distances + ROUNDING) / scale
    ratio[candidates.others == candidates.rows[:, None]] = np.inf

    ascending = np.sort(ratio[ratio < LARGEST_RATIO]).astype(float)
    within_reference = (RANK - 1) * len(candidates.rows) / len(ordinary)
    by_chance = len(candidates.rows) * within_reference * ascending**dimensions
    # Three standard deviations are added. A pair is counted from both its ends, which doubles the variance.
    most_false = by_chance + 3 * np.sqrt(2 * by_chance)
    accepted = ascending[most_false <= FALSE_DISCOVERY_RATE * np.arange(1, len(ascending) + 1)]
    rows, ranks = np.nonzero(ratio <= accepted.max(initial=0))
    pairs = np.column_stack([candidates.rows[rows], candidates.others[rows, ranks]])
    return pairs, 1 - (candidates.distances / scale)[rows, ranks] ** 2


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
