"""Findings within one frame: pairs of classes, and classes that keep unexpected company."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from confusion_atlas.graphs.significance import at_least, edge_tests
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.views.finder import Finding

ONE_WAY_RATIO = 4
TWO_WAY_RATIO = 2.5
FIRM = 0.8


def pair_findings(key: FrameKey, cells: Confusions, names: Sequence[str], level: float) -> Iterator[Finding]:
    """Significant confusions that run about equally both ways, or clearly only one way."""
    q = edge_tests(cells).q
    where = {
        (true, predicted): at for at, (true, predicted) in enumerate(zip(cells.true, cells.predicted, strict=True))
    }
    for at in np.flatnonzero(q <= level):
        true, predicted, count = int(cells.true[at]), int(cells.predicted[at]), int(cells.count[at])
        back_at = where.get((predicted, true))
        back = 0 if back_at is None else int(cells.count[back_at])
        samples, others = cells.support[true], cells.support[predicted]
        rate, back_rate = count / samples, back / max(others, 1)
        first, second = names[true], names[predicted]
        if (
            back_at is not None
            and q[back_at] <= level
            and (back_rate, predicted) < (rate, true)
            and rate <= TWO_WAY_RATIO * back_rate
        ):
            text = (
                f"{first} and {second} are confused both ways: {count} of {samples:.0f} ({rate:.0%}) and "
                f"{back} of {others:.0f} ({back_rate:.0%})."
            )
            yield Finding("two_way", key, float(np.sqrt(rate * back_rate)), text, true, predicted)
        elif (
            rate >= ONE_WAY_RATIO * back_rate
            and at_least(np.array(count), np.array(count + back), samples / (samples + others)) <= 0.05
        ):
            reverse = f"the reverse happens {'once' if back == 1 else f'{back} times'}" if back else "never the reverse"
            text = f"{first} is taken for {second} {count} times in {samples:.0f} ({rate:.0%}); {reverse}."
            yield Finding("one_way", key, float(rate - back_rate), text, true, predicted)


def misfits(
    key: FrameKey,
    cells: Confusions,
    community: np.ndarray,
    stability: np.ndarray,
    grouping: tuple[str, Sequence[str | None]],
    names: Sequence[str],
) -> Iterator[Finding]:
    """Classes that sit firmly in a community of other groups, while their own group is together elsewhere."""
    title, groups = grouping[0], np.array(grouping[1], dtype=object)
    for index in np.flatnonzero(stability >= FIRM).tolist():
        kin = np.flatnonzero(groups == groups[index])
        kin = kin[kin != index]
        mates = community == community[index]
        if groups[index] is None or len(kin) < 2 or mates[kin].mean() > 0.2:
            continue
        if Counter(community[kin].tolist()).most_common(1)[0][1] < 0.6 * len(kin):
            continue
        rates = cells.adjacency[index].toarray().ravel()
        inside, home = rates[mates].sum(), rates[kin].sum()
        if inside > 2 * home:
            closest = int(np.argmax(rates * mates))
            text = (
                f"{names[index]} is in the group {groups[index]} ({title}), but its community is that of "
                f"{names[closest]}: {inside:.0%} of it is mistaken for that community and {home:.0%} for its own group."
            )
            yield Finding("misfit", key, float(inside - home) / 2, text, int(index), closest)


def movers(
    keys: tuple[FrameKey, FrameKey],
    cells: tuple[Confusions, Confusions],
    communities: tuple[np.ndarray, np.ndarray],
    stabilities: tuple[np.ndarray, np.ndarray],
    names: Sequence[str],
) -> Iterator[Finding]:
    """Classes that are firmly in one community in a layer, and firmly among other classes in a later one."""
    for index in np.flatnonzero((stabilities[0] >= FIRM) & (stabilities[1] >= FIRM)).tolist():
        mates = [(community == community[index]) & (np.arange(len(names)) != index) for community in communities]
        if (mates[0] & mates[1]).sum() >= 0.2 * min(mates[0].sum(), mates[1].sum()):
            continue
        ties = [
            (frame.adjacency[index] + frame.adjacency.T[index]).toarray().ravel() * own
            for frame, own in zip(cells, mates, strict=True)
        ]
        was, now = (int(tie.argmax()) for tie in ties)
        text = (
            f"{names[index]} changes community between layers: it is with {names[was]} in {keys[0].layer} and "
            f"with {names[now]} in {keys[1].layer} "
            f"(stability {stabilities[0][index]:.0%} and {stabilities[1][index]:.0%})."
        )
        yield Finding("moves", keys[1], float(min(tie.max() for tie in ties)) / 2, text, int(index))
