"""Errors that gather in a part of a class, and the slice in which they do."""

import numpy as np
import scipy

from confusion_atlas.causes.methods.pair import Pair, Support, Untestable, share_bar
from confusion_atlas.causes.results import Chart, Explanation
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.views.slicing import FEWEST_SAMPLES, Slicing

WITHIN = 0.8
"""The share of a subgroup that a slice must hold in order to stand for it."""


def excess(inside: np.ndarray, mistaken: np.ndarray) -> np.ndarray:
    """For each error, its part in those that are beyond what the rate outside would give."""
    return inside[mistaken] * max(1 - mistaken[~inside].mean() / max(mistaken[inside].mean(), 1e-9), 0)


def rates_chart(pair: Pair, name: str, inside: np.ndarray) -> Chart:
    bars = [share_bar(name, pair.mistaken[inside], True), share_bar("the rest", pair.mistaken[~inside])]
    return Chart(title=f"Taken for {pair.names[1]}", bars=bars)


def richest_slices(
    columns: list[Slicing], rows: np.ndarray, values: np.ndarray
) -> list[tuple[float, Slicing, str, np.ndarray]]:
    """For each column, the slice of those ``rows`` with the highest ``values``, clearest first: its p, allowing for all
    slices, its column and value, and which rows lie in it. Fisher's test is for booleans, and Wilcoxon's for others."""
    found, size = [], len(rows)
    scores = values if values.dtype == bool else scipy.stats.rankdata(values) - (size + 1) / 2
    for column in columns:
        cells = column.members.shape[1]
        sizes, sums = (column.members @ np.bincount(column.cell[rows], weights, cells) for weights in (None, scores))
        tested = np.flatnonzero((sizes >= FEWEST_SAMPLES) & (sizes <= size - FEWEST_SAMPLES))
        if len(tested):
            sizes, sums = sizes[tested], sums[tested]
            if values.dtype == bool:
                p = scipy.stats.hypergeom.sf(sums - 1, size, values.sum(), sizes)
            else:
                p = scipy.special.ndtr(-sums / np.sqrt(max(scores.var(), 1e-9) * sizes * (size - sizes) / (size - 1)))
            at = tested[p.argmin()]
            found.append((p.min() * len(tested), column, column.values[at], column.members[at][column.cell[rows]]))
    return sorted(((float(each[0] * len(found)), *each[1:]) for each in found), key=lambda each: each[0])


def chance_of_gathering(inside: np.ndarray, mistaken: np.ndarray) -> float:
    return float(scipy.stats.hypergeom.sf((inside & mistaken).sum() - 1, len(inside), mistaken.sum(), inside.sum()))


def in_slice(pair: Pair) -> Support | None:
    """A few errors cannot single out one of many slices. The model's odds can, since every sample has them, and then
    the errors need only confirm that one."""
    facts, mistaken = pair.facts, pair.mistaken
    if not facts.slices.columns:
        raise Untestable("metadata, images or texts")
    rows = pair.own - facts.tested.start
    searches = [richest_slices(facts.slices.columns, rows, own) for own in (mistaken, pair.leaning) if own is not None]
    found = [each for own in searches for each in own[:1] if chance_of_gathering(each[3], mistaken) <= LEVEL]
    if not found:
        return None
    p, column, value, inside = min(found, key=lambda each: each[0])
    return _supported(pair, p * len(searches), column, value, inside)


def slice_behind(pair: Pair, subgroup: Support) -> Support | None:
    """A subgroup that lies in a slice of the user's metadata is that slice, seen in the features.

    A measured property only describes a subgroup: any kind of thing has its own colours.
    """
    rows = pair.own - pair.facts.tested.start
    members = np.isin(rows, subgroup.explanation.inside)
    columns = [own for own in pair.facts.slices.columns if own.column in pair.facts.metadata_columns]
    for p, column, value, inside in richest_slices(columns, rows, members)[:1]:
        if inside[members].mean() >= WITHIN and chance_of_gathering(inside, pair.mistaken) <= LEVEL:
            return _supported(pair, max(p, subgroup.p), column, value, inside)
    return None


def _supported(pair: Pair, p: float, column: Slicing, value: str, inside: np.ndarray) -> Support:
    mistaken, (first, other), name = pair.mistaken, pair.names, f"{column.column}: {value}"
    explanation = Explanation(
        cause="slice",
        text=(
            f"{first} is taken for {other} where {column.column} is {value}: {mistaken[inside].mean():.0%} of the "
            f"time, against {mistaken[~inside].mean():.0%} elsewhere."
        ),
        evidence=f"It has {inside.mean():.0%} of the class and {inside[mistaken].mean():.0%} of these errors.",
        advice=f"Cover that slice of {first} in training.",
        chart=rates_chart(pair, name, inside),
        slice=name,
    )
    return Support(p, excess(inside, mistaken), explanation)
