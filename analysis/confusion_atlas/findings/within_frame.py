"""Tests on the graph of a single epoch: for confused pairs, and for classes in an unexpected community.

They know nothing of a run: the finders in ``pairs.py`` and ``communities.py`` choose their frames. The constants say
what the findings' words mean.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from confusion_atlas.graphs.significance import LEVEL, at_least, edge_tests
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.views.finder import Finding

TWO_WAY_RATIO = 2.5
"""A pair is confused "both ways" if its two rates are within this factor."""
ONE_WAY_RATIO = 4
"""It is confused "one way" if one rate is at least this many times the other. A pair in between is neither."""
FIRM_STABILITY = 0.8
"""A class is "firmly" in its community if it stays there in this share of the bootstraps."""
APART_SHARE = 0.2
"""A class is "apart" from some others if no more than about this share of them are in its community."""
TOGETHER_SHARE = 0.6
"""A group is "together" if one community has at least this share of it."""


def pair_findings(key: FrameKey, cells: Confusions, names: Sequence[str], level: float) -> Iterator[Finding]:
    """A finding for each significant confusion that runs about equally both ways, or clearly only one way."""
    significant = edge_tests(cells).q <= level
    cell_of = {pair: cell for cell, pair in enumerate(zip(cells.true.tolist(), cells.predicted.tolist(), strict=True))}
    for cell in np.flatnonzero(significant):
        true, predicted = int(cells.true[cell]), int(cells.predicted[cell])
        count = int(cells.count[cell])
        samples = cells.support[true]
        rate = count / samples

        reverse_cell = cell_of.get((predicted, true))
        reverse_count = 0 if reverse_cell is None else int(cells.count[reverse_cell])
        reverse_samples = cells.support[predicted]
        reverse_rate = reverse_count / max(reverse_samples, 1)

        both_significant = reverse_cell is not None and significant[reverse_cell]
        is_stronger_direction = (rate, true) > (reverse_rate, predicted)  # so that a pair is reported once
        if both_significant and is_stronger_direction and rate <= TWO_WAY_RATIO * reverse_rate:
            text = (
                f"{names[true]} and {names[predicted]} are confused both ways: {count} of {samples:.0f} ({rate:.0%}) "
                f"and {reverse_count} of {reverse_samples:.0f} ({reverse_rate:.0%})."
            )
            yield Finding("two_way", key, float(np.sqrt(rate * reverse_rate)), text, true, predicted)
        elif rate >= ONE_WAY_RATIO * reverse_rate and _is_asymmetric(count, samples, reverse_count, reverse_samples):
            text = (
                f"{names[true]} is taken for {names[predicted]} {count} times in {samples:.0f} ({rate:.0%}); "
                f"{_reverse_in_words(reverse_count)}."
            )
            yield Finding("one_way", key, float(rate - reverse_rate), text, true, predicted)


def _is_asymmetric(count: int, samples: float, reverse_count: int, reverse_samples: float) -> bool:
    """Whether one direction has significantly more of a pair's errors than its share of the samples would give."""
    share_of_samples = samples / (samples + reverse_samples)
    return bool(at_least(np.array(count), count + reverse_count, share_of_samples) <= LEVEL)


def _reverse_in_words(count: int) -> str:
    if count == 0:
        return "never the reverse"
    return "the reverse happens once" if count == 1 else f"the reverse happens {count} times"


@dataclass(frozen=True, eq=False)
class Membership:
    """A frame, with each class's ``community`` and its ``stability`` there."""

    key: FrameKey
    cells: Confusions
    community: np.ndarray
    stability: np.ndarray

    def companions(self, index: int) -> np.ndarray:
        """Which other classes are in that class's community."""
        companions = self.community == self.community[index]
        companions[index] = False
        return companions

    def closest_companion(self, index: int) -> tuple[int, float]:
        """The companion that the class is most confused with, and the sum of their rates in both directions."""
        adjacency = self.cells.adjacency
        both_ways = (adjacency[index] + adjacency.T[index]).toarray().ravel()
        ties = np.where(self.companions(index), both_ways, 0)
        return int(ties.argmax()), float(ties.max())


def misfits(frame: Membership, grouping: str, groups: Sequence[str | None], names: Sequence[str]) -> Iterator[Finding]:
    """A finding for each class that sits firmly apart from its group, while that group is together elsewhere.

    The class must also be mistaken for its community more than twice as often as for its group.
    """
    group_of = np.array(groups, dtype=object)
    for index in np.flatnonzero(frame.stability >= FIRM_STABILITY).tolist():
        rest_of_group = np.flatnonzero(group_of == groups[index])
        rest_of_group = rest_of_group[rest_of_group != index]
        if groups[index] is None or len(rest_of_group) < 2:
            continue
        in_community = frame.community == frame.community[index]
        is_apart = in_community[rest_of_group].mean() <= APART_SHARE
        largest_part = max(Counter(frame.community[rest_of_group].tolist()).values())
        if not is_apart or largest_part < TOGETHER_SHARE * len(rest_of_group):
            continue
        rates = frame.cells.adjacency[index].toarray().ravel()
        to_community = rates[in_community].sum()
        to_group = rates[rest_of_group].sum()
        if to_community > 2 * to_group:
            closest = int(np.where(in_community, rates, 0).argmax())
            text = (
                f"{names[index]} is in the group {groups[index]} ({grouping}), but its community is that of "
                f"{names[closest]}: {to_community:.0%} of it is mistaken for that community and {to_group:.0%} for "
                "its own group."
            )
            yield Finding("misfit", frame.key, float(to_community - to_group) / 2, text, index, closest)


def movers(early: Membership, late: Membership, names: Sequence[str]) -> Iterator[Finding]:
    """A finding for each class that is firmly in a community in one layer, and firmly apart from it in a later one."""
    firm_in_both = (early.stability >= FIRM_STABILITY) & (late.stability >= FIRM_STABILITY)
    for index in np.flatnonzero(firm_in_both).tolist():
        before, after = early.companions(index), late.companions(index)
        if (before & after).sum() >= APART_SHARE * min(before.sum(), after.sum()):
            continue
        early_companion, early_tie = early.closest_companion(index)
        late_companion, late_tie = late.closest_companion(index)
        text = (
            f"{names[index]} changes community between layers: it is with {names[early_companion]} in "
            f"{early.key.layer} and with {names[late_companion]} in {late.key.layer} "
            f"(stability {early.stability[index]:.0%} and {late.stability[index]:.0%})."
        )
        yield Finding("moves", late.key, min(early_tie, late_tie) / 2, text, index)
