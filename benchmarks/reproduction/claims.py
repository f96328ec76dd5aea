"""Each claim as checks on runs. A check's condition is part of its wording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy

from confusion_atlas.graphs.metrics import agreement, degrees
from confusion_atlas.graphs.significance import LEVEL, edge_tests
from confusion_atlas.taxonomy.stored import Taxonomy, stored_taxonomies
from confusion_atlas.values.frames import OUTPUT, FrameKey
from confusion_atlas.views.statistics import chances
from confusion_atlas.views.viewed_run import ViewedRun

PEOPLE = ("baby", "boy", "girl", "man", "woman")
TREES = ("maple_tree", "oak_tree", "palm_tree", "pine_tree", "willow_tree")
PAPERS_HARDEST = ("otter", "man", "lizard", "seal", "girl")
PAPERS_EASIEST = ("wardrobe", "motorcycle", "road", "sunflower", "mountain")
POINT = 0.01
"""A point is twice the standard error of an accuracy on 10,000 images."""


@dataclass(frozen=True)
class Check:
    claim: str
    figure: str
    holds: bool


def probed(run: ViewedRun) -> list[str]:
    return [layer for layer in run.layers if layer != OUTPUT]


def score(run: ViewedRun, metric: str, key: FrameKey) -> float:
    return run.views[key].metrics[metric]


def course(run: ViewedRun, metric: str, layer: str, lam: float) -> np.ndarray:
    return np.array(
        [
            score(run, metric, key)
            for key in run.keys_of(run.find(layer=layer or run.deepest_probe().layer, lam=lam).series)
        ]
    )


def _numbers(values: Sequence[float], form: str = ".2f") -> str:
    return ", ".join(format(value, form) for value in values)


def _hubs(run: ViewedRun, split: str = "val") -> tuple[list[str], float]:
    """The five classes of the highest in-degree, and their share of all errors."""
    received = degrees(run.confusions(run.deepest_probe(split=split)))[0]
    top = np.argsort(-received, kind="stable")[:5]
    return [run.classes[at] for at in top], received[top].sum() / received.sum()


def hubs(first: ViewedRun, reordered: ViewedRun, trained: ViewedRun) -> list[Check]:
    (ours, share), (others, other_share), late = _hubs(first), _hubs(reordered), _hubs(trained)[1]
    shared, resampled = len({*ours} & {*others}), len({*ours} & {*_hubs(first, "train")[0]})
    return [
        Check(
            "After one epoch, five hubs draw at least twice the share of the errors that the top five draw at the end",
            f"{share:.0%}, and {other_share:.0%} in another data order, against {late:.0%}",
            min(share, other_share) >= 2 * late,
        ),
        Check(
            "Another data order changes more of the five than other images do",
            f"{', '.join(ours)}; against {', '.join(others)}. Shared: {shared}; with other images: {resampled}",
            shared < resampled,
        ),
    ]


def communities(run: ViewedRun) -> list[Check]:
    layers, last = probed(run), run.deepest_probe()
    semantic = course(run, "ami_superclass", last.layer, 0)
    by_depth = [course(run, "modularity", layer, 0)[-1] for layer in layers]
    ranks = [
        scipy.stats.spearmanr(course(run, "accuracy", layer, 0), course(run, "modularity", layer, 0)).statistic
        for layer in layers
    ]
    chance = chances(run, last).structure
    return [
        Check(
            "The last layer's communities beat chance, and come to agree more with the superclasses",
            f"Q {by_depth[-1]:.2f} against {chance.chance.mean:.2f}; AMI from {semantic[0]:.2f} to {semantic[-1]:.2f}",
            chance.p <= LEVEL and semantic[-1] > semantic[0],
        ),
        Check(
            "Modularity rises with accuracy in every layer (Spearman's ρ over the epochs above 0.5)",
            _numbers(ranks),
            min(ranks) > 0.5,
        ),
        Check("Modularity rises from each layer to the next", _numbers(by_depth), _rising(by_depth)),
    ]


def assortativity(trainings: Sequence[ViewedRun]) -> list[Check]:
    """The conditions are on the trainings' mean."""
    names = ("origin", "superclass")
    origin, superclass = (
        [score(run, f"assortativity_{name}", run.deepest_probe()) for run in trainings] for name in names
    )
    random = [
        np.mean([chances(run, run.deepest_probe()).assortativity[name].mean for run in trainings]) for name in names
    ]
    return [
        Check(
            "Natural against man-made is high (the paper's scale: above 0.7)", _numbers(origin), np.mean(origin) > 0.7
        ),
        Check("The superclasses reach under half of that", _numbers(superclass), sum(superclass) < sum(origin) / 2),
        Check("Random groups of those sizes are within 0.05 of zero", _numbers(random), max(map(abs, random)) < 0.05),
    ]


def separability(cnn: ViewedRun, transformer: ViewedRun) -> list[Check]:
    rising = [course(cnn, "accuracy", layer, 1) for layer in probed(cnn)]
    return [
        Check(
            "Every layer of the CNN gains over a point, and ends within a point of its best",
            "; ".join(f"{line[0]:.1%} → {line[-1]:.1%}" for line in rising),
            all(line[-1] > max(line[0] + POINT, line.max() - POINT) for line in rising),
        ),
        decline(transformer, "the transformer"),
    ]


def decline(run: ViewedRun, name: str) -> Check:
    early = [course(run, "accuracy", layer, 1) for layer in probed(run)[:2]]
    return Check(
        f"One of the first two blocks of {name} gains over a point, and then loses over a point",
        "First, best, last: " + "; ".join(_numbers([line[0], line.max(), line[-1]], ".1%") for line in early),
        any(line.max() > max(line[0], line[-1]) + POINT for line in early),
    )


def interpolation(run: ViewedRun, lambdas: Sequence[float]) -> list[Check]:
    lines = np.array([course(run, "accuracy", run.deepest_probe().layer, lam) for lam in lambdas])
    return [
        Check(
            "In the first epoch, the last layer's accuracy rises with each step of λ",
            f"{_numbers(lines[:, 0], '.1%')} at λ = {_numbers(lambdas, 'g')}",
            _rising(lines[:, 0]),
        ),
        Check(
            "The curves draw together as training ends",
            f"They span {100 * np.ptp(lines[:, 0]):.1f} points at first, and {100 * np.ptp(lines[:, -1]):.1f} at last",
            np.ptp(lines[:, -1]) < np.ptp(lines[:, 0]),
        ),
    ]


def robustness(baseline: ViewedRun, variants: Mapping[str, Sequence[ViewedRun]]) -> list[Check]:
    """``baseline`` has several probe seeds, and each variant changes one of the probe's settings."""
    key = baseline.deepest_probe()
    seeds = [(baseline, own) for own in baseline.records if own._replace(seed=0) == key and own.seed]
    checks = []
    for name, frames in {
        "seed": seeds,
        **{name: [(run, key) for run in runs] for name, runs in variants.items()},
    }.items():
        accuracy, modularity = (
            max(abs(score(run, metric, own) - score(baseline, metric, key)) for run, own in frames)
            for metric in ("accuracy", "modularity")
        )
        overlap = min(agreement(run.views[own].community, baseline.views[key].community) for run, own in frames)
        checks.append(
            Check(
                f"The probe's {name} moves accuracy by under a point and modularity by under 0.02",
                f"At most {100 * accuracy:.1f} points and {modularity:.3f}; communities' AMI {overlap:.2f} or more",
                accuracy < POINT and modularity < 0.02,
            )
        )
    return checks


def edge(run: ViewedRun, key: FrameKey, a: int, b: int) -> tuple[str, bool]:
    cells = run.confusions(key)
    q = edge_tests(cells).q[(cells.true == a) & (cells.predicted == b)].min(initial=1)
    return f"{cells.cell(a, b):.0f} of {cells.support[a]:.0f} (q {q:.1g}), {cells.cell(b, a):.0f} back", q <= LEVEL


def dataset_faults(run: ViewedRun, humans: ViewedRun | None) -> list[Check]:
    checks = []
    for who, own in {"the network": run, "people": humans}.items():
        if own is None:
            continue
        for true, predicted in (("maple_tree", "oak_tree"), ("flatfish", "man")):
            found = edge(own, own.deepest_probe(), *map(own.classes.index, (true, predicted)))
            checks.append(Check(f"{true} → {predicted} is significant for {who}", *found))
        community = own.views[own.deepest_probe()].community
        counts = [len({community[own.classes.index(name)] for name in group}) for group in (PEOPLE, TREES)]
        checks.append(
            Check(
                f"For {who}, the five classes of people share a community, as do the five trees",
                "They lie in {} and {}".format(*counts),
                counts == [1, 1],
            )
        )
    ranked = [run.classes[at] for at in np.argsort(-degrees(run.confusions(run.deepest_probe()))[1], kind="stable")]
    for word, names, order in (("hardest", PAPERS_HARDEST, ranked), ("easiest", PAPERS_EASIEST, ranked[::-1])):
        ranks = {name: order.index(name) + 1 for name in names}
        checks.append(
            Check(
                f"The paper's five {word} classes are among our twenty {word}",
                ", ".join(f"{name} {rank}" for name, rank in ranks.items()),
                max(ranks.values()) <= 20,
            )
        )
    return checks


def taxonomy_of(run: ViewedRun) -> Taxonomy:
    return [found for found in stored_taxonomies(run) if found.source == "coactivation"][-1]


def adequacy(runs: Mapping[str, Sequence[ViewedRun]]) -> list[Check]:
    """The paper's test compares the eight clusterings' scores. Each is here the mean of a network's trainings."""
    scores = {
        name: np.array([[row["transitive_f"] for row in taxonomy_of(run).scores] for run in own])
        for name, own in runs.items()
    }
    checks = []
    for better, worse in (("vgg", "untrained"), ("hierarchy-aware", "resnet"), ("resnet", "vgg")):
        ours, theirs = scores[better], scores[worse]
        p = scipy.stats.ttest_ind(ours.mean(0), theirs.mean(0)).pvalue
        checks.append(
            Check(
                f"{better} has a higher transitive F than {worse} (the paper's t-test, p ≤ 0.05)",
                f"{_numbers(ours.mean(1), '.3f')} against {_numbers(theirs.mean(1), '.3f')}; p {p:.1g}",
                ours.mean() > theirs.mean() and p <= LEVEL,
            )
        )
    return checks


def _rising(values: Sequence[float]) -> bool:
    return all(earlier < later for earlier, later in pairwise(values))
