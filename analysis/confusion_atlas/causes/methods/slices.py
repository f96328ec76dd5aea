"""The cause that a class's errors gather in a slice, and what the tests of slices and subgroups share."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from confusion_atlas.causes.methods.pair import Pair, Support, Untestable
from confusion_atlas.causes.results import Bar, Chart, Explanation
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.values.scores import LEAST_PROBABILITY, Scores
from confusion_atlas.views.slicing import FEWEST_SAMPLES, Slicing


@dataclass(frozen=True, eq=False)
class RichSlice:
    """A slice with high values. ``p`` allows for all slices that were searched, and ``inside`` marks its samples."""

    p: float
    column: str
    value: str
    inside: np.ndarray


def richest_slices(columns: list[Slicing], rows: np.ndarray, values: np.ndarray) -> list[RichSlice]:
    """For each column, the slice of the ``rows`` with the highest ``values``, the clearest first.

    Booleans get Fisher's exact test, and numbers Wilcoxon's rank-sum test, both with Bonferroni's correction.
    """
    samples = len(rows)
    scores = values if values.dtype == bool else scipy.stats.rankdata(values) - (samples + 1) / 2
    richest = []
    for column in columns:
        cells = column.cell[rows]
        sizes = column.members @ np.bincount(cells, minlength=column.members.shape[1])
        sums = column.members @ np.bincount(cells, scores, minlength=column.members.shape[1])
        tested = np.flatnonzero((sizes >= FEWEST_SAMPLES) & (sizes <= samples - FEWEST_SAMPLES))
        if not len(tested):
            continue
        if values.dtype == bool:
            p = scipy.stats.hypergeom.sf(sums[tested] - 1, samples, values.sum(), sizes[tested])
        else:
            variance = max(scores.var(), 1e-9) * sizes[tested] * (samples - sizes[tested]) / (samples - 1)
            p = scipy.special.ndtr(-sums[tested] / np.sqrt(variance))
        best = tested[p.argmin()]
        inside = column.members[best][cells]
        richest.append(RichSlice(float(p.min() * len(tested)), column.column, column.values[best], inside))
    return sorted((replace(rich, p=rich.p * len(richest)) for rich in richest), key=lambda rich: rich.p)


def p_of_overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Fisher's one-sided test that two masks overlap more than by chance."""
    return float(scipy.stats.hypergeom.sf((first & second).sum() - 1, len(first), second.sum(), first.sum()))


def excess_errors(inside: np.ndarray, mistaken: np.ndarray) -> np.ndarray:
    """For each error, its part in those ``inside`` that are beyond what the rate outside would give."""
    excess_share = 1 - mistaken[~inside].mean() / max(mistaken[inside].mean(), 1e-9)
    return inside[mistaken] * max(excess_share, 0)


def rates_chart(pair: Pair, name: str, inside: np.ndarray) -> Chart:
    """The confusion's rate in a part of the class, and in the rest."""
    bars = [Bar.of(name, pair.mistaken[inside], marked=True), Bar.of("the rest", pair.mistaken[~inside])]
    return Chart(title=f"Taken for {pair.names[1]}", bars=bars)


def rates_in_words(pair: Pair, inside: np.ndarray) -> tuple[str, str]:
    """The confusion's count in a part of the class, and in the rest, such as "3 of 12"."""
    within, outside = pair.mistaken[inside], pair.mistaken[~inside]
    return f"{within.sum():,} of {len(within):,}", f"{outside.sum():,} of {len(outside):,}"


def in_slice(pair: Pair) -> Support | None:
    """Support if the errors gather in a slice.

    A few errors cannot single out one of many slices. The model's odds can, since every sample has them, and then the
    errors need only confirm that one.
    """
    facts = pair.facts
    if not facts.slices.columns:
        raise Untestable("metadata, images or texts")
    rows = pair.of_true - facts.tested.start
    signals = [pair.mistaken]
    if facts.scores is not None:
        signals.append(_log_odds_of(pair.predicted, facts.scores.take(rows)))
    candidates = [rich for signal in signals for rich in richest_slices(facts.slices.columns, rows, signal)[:1]]
    confirmed = [rich for rich in candidates if p_of_overlap(rich.inside, pair.mistaken) <= LEVEL]
    if not confirmed:
        return None
    best = min(confirmed, key=lambda rich: rich.p)
    first, second = pair.names
    name = f"{best.column}: {best.value}"
    within, outside = rates_in_words(pair, best.inside)
    explanation = Explanation(
        cause="slice",
        text=(
            f"{first} is taken for {second} where {best.column} is {best.value}: in {within} samples, against "
            f"{outside} elsewhere."
        ),
        evidence=f"The slice has {best.inside.mean():.0%} of the class.",
        advice=f"Cover that slice of {first} in training.",
        chart=rates_chart(pair, name, best.inside),
        slice=name,
    )
    return Support(best.p * len(signals), excess_errors(best.inside, pair.mistaken), explanation)


def _log_odds_of(rival: int, scores: Scores) -> np.ndarray:
    """Each sample's log-odds of ``rival`` against its label, or an upper bound where the rival is not in its top."""
    of_rival = np.fmax(scores.probability_of(rival), scores.probability[:, -1])
    return np.log(of_rival.clip(LEAST_PROBABILITY)) - np.log(scores.own.clip(LEAST_PROBABILITY))
