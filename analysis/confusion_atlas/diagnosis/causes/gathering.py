"""Errors that gather in a part of a class, and the slice in which they do."""

import numpy as np
import scipy

from confusion_atlas.diagnosis.causes.pair import Pair, Support, Untestable, share_bar
from confusion_atlas.diagnosis.slices import FEWEST_SAMPLES, Slicing
from confusion_atlas.values.causes import Chart, Explanation


def excess(inside: np.ndarray, mistaken: np.ndarray) -> np.ndarray:
    """For each error, its part in those that are beyond what the rate outside would give."""
    return inside[mistaken] * max(1 - mistaken[~inside].mean() / max(mistaken[inside].mean(), 1e-9), 0)


def rates_chart(pair: Pair, name: str, inside: np.ndarray) -> Chart:
    bars = [share_bar(name, pair.mistaken[inside], True), share_bar("the rest", pair.mistaken[~inside])]
    return Chart(title=f"Taken for {pair.names[1]}", bars=bars)


def richest_slices(
    columns: list[Slicing], rows: np.ndarray, marked: np.ndarray
) -> list[tuple[float, Slicing, str, np.ndarray]]:
    """For each column, the slice of those ``rows`` with most of the ``marked``, clearest first: its p by Fisher's test,
    allowing for all slices, its column and value, and which rows lie in it."""
    found = []
    for column in columns:
        cells = column.members.shape[1]
        sizes, hits = (column.members @ np.bincount(column.cell[rows], weights, cells) for weights in (None, marked))
        tested = np.flatnonzero((sizes >= FEWEST_SAMPLES) & (sizes <= len(rows) - FEWEST_SAMPLES))
        if len(tested):
            p = scipy.stats.hypergeom.sf(hits[tested] - 1, len(rows), marked.sum(), sizes[tested])
            at = tested[p.argmin()]
            found.append((p.min() * len(tested), column, column.values[at], column.members[at][column.cell[rows]]))
    return sorted(((float(each[0] * len(found)), *each[1:]) for each in found), key=lambda each: each[0])


def in_slice(pair: Pair) -> Support | None:
    facts, mistaken, (first, other) = pair.facts, pair.mistaken, pair.names
    if not facts.slices.columns:
        raise Untestable("metadata, images or texts")
    for p, column, value, inside in richest_slices(facts.slices.columns, pair.own - facts.tested.start, mistaken):
        name = f"{column.column}: {value}"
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
    return None
