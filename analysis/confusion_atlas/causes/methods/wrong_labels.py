"""The cause that samples of one class carry the other's label.

There are two tests. The audit's suspects show labels that the model disagrees with. Labels that it has learnt show as
intruders: training samples of the predicted class that lie amid the true class, in the earliest stored features.
"""

from dataclasses import dataclass, replace

import numpy as np

from confusion_atlas.audit.results import LISTED
from confusion_atlas.causes.methods import remedies
from confusion_atlas.causes.methods.discriminant import out_of_fold_log_odds
from confusion_atlas.causes.methods.few_samples import STARVED
from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.methods.pair import Pair, Support, Untestable, net_share_fixed
from confusion_atlas.causes.results import Bar, Chart, Explanation
from confusion_atlas.graphs.significance import LEVEL, at_least

FALSE_ALARMS = 0.03
"""The null hypothesis of both tests: this share of two close classes may look like each other with right labels."""
CORE = 0.5
"""A class's core is this share of its samples: those that are least like the other class."""
OVERLAP_RATIO = 2
"""Classes that merely overlap reach into each other's cores, and one may do that this many times as often."""
REVIEW = "Review them."
REVIEW_ALL_THE_SAME = "Review them all the same: a refitted head keeps the features that were learnt from them."


@dataclass(frozen=True, eq=False)
class Intruders:
    """Which training samples of ``predicted`` lie in the core of ``true``, and which samples of ``true`` in its core.

    ``looks_true`` says, for each of the pair's errors, whether it lies on the side of ``true``.
    """

    rows: np.ndarray
    forward: np.ndarray
    reverse: np.ndarray
    looks_true: np.ndarray

    @property
    def p(self) -> float:
        """The probability of so many, were the labels right."""
        reverse_rate = (self.reverse.sum() + 0.5) / (len(self.reverse) + 1)
        expected_rate = min(CORE * FALSE_ALARMS + OVERLAP_RATIO * reverse_rate, 1)
        return float(at_least(self.forward.sum(), len(self.forward), expected_rate))

    @property
    def mislabelled_share(self) -> float:
        """The share of the predicted class's training samples that look like the true class, if significant."""
        return min(float(self.forward.mean()) / CORE, 1) if self.p <= LEVEL else 0


def find_intruders(pair: Pair) -> Intruders | None:
    """The pair's intruders, by a cross-validated discriminant on all its samples. ``None`` without features."""
    if pair.lack_for_a_fit or pair.facts.earliest is None:
        return None
    rows = np.concatenate([pair.tested, pair.trained])
    is_predicted = pair.is_second(rows)
    odds = out_of_fold_log_odds(pair.facts.earliest.values(rows), is_predicted)
    candidates = is_predicted & (np.arange(len(rows)) >= len(pair.tested))
    forward = odds[candidates] < np.quantile(odds[~is_predicted], CORE)
    return Intruders(
        rows=rows[candidates][forward],
        forward=forward,
        reverse=odds[~is_predicted] > np.quantile(odds[is_predicted], 1 - CORE),
        looks_true=odds[: len(pair.of_true)][pair.mistaken] < 0,
    )


def wrong_labels(pair: Pair, heads: Heads, intruders: Intruders | None) -> Support | None:
    """Support by the audit's suspects where they are significant, as those can be reviewed, and else by intruders."""
    is_audited = ~np.isnan(pair.facts.p_wrong) & np.isin(pair.facts.labels, pair.classes)
    if intruders is None and not is_audited.any():
        raise Untestable("audited labels, for which a run must have probabilities or features")
    supports = [_by_suspects(pair, heads, is_audited), intruders and _by_intruders(pair, heads, intruders)]
    significant = [support for support in supports if support and support.p <= LEVEL]
    if not significant:
        return None
    p = min(support.p for support in significant) * (1 if intruders is None else 2)
    explained = np.max([support.explained for support in significant], axis=0)
    return replace(significant[0], p=p, explained=explained, yields=all(support.yields for support in significant))


def _by_suspects(pair: Pair, heads: Heads, is_audited: np.ndarray) -> Support:
    """An error is explained if its own label is suspect, or if a head fitted without the suspects gets it right.

    A slice or a subgroup that is mistaken with confidence fools the audit too, but only among the held-out samples.
    So this support yields to theirs unless most of its suspects are training samples.
    """
    facts = pair.facts
    sizes = np.ones(len(facts.names)) if facts.train_counts is None else facts.train_counts
    is_suspect = np.zeros(len(facts.labels), bool)
    suspect_by_label = {}
    for label, other in (pair.classes, pair.classes[::-1]):
        of_label = is_audited & (facts.labels == label)
        if sizes[label] >= STARVED * sizes[other]:
            is_suspect |= of_label & (facts.p_wrong > LISTED) & (facts.suggested == other)
        suspect_by_label[label] = is_suspect[of_label]
    p_by_label = {
        label: float(at_least(mask.sum(), len(mask), FALSE_ALARMS)) for label, mask in suspect_by_label.items()
    }
    given, suggested = sorted(pair.classes, key=lambda label: p_by_label[label])
    p = 2 * p_by_label[given]

    # Since p_wrong errs low, the whole queue counts where the test has shown that this label is given wrongly.
    errors = pair.of_true[pair.mistaken]
    is_queued = np.isin(errors, facts.queue) & (facts.suggested[errors] == pair.predicted)
    explained = (is_suspect[errors] | (is_queued & (given == pair.true))).astype(float)
    evidence = f"The label is suspect in {explained.sum():.0f} of the {len(explained):,} errors."
    in_training = heads.trained[is_suspect[heads.trained]]
    remedy = None
    classes_left = np.unique(facts.labels[np.setdiff1d(heads.trained, in_training)])
    if p <= LEVEL and len(in_training) and len(classes_left) > 1 and not pair.lack_for_a_fit:
        trial = remedies.dropping(heads, in_training)
        before, after = (classes == pair.predicted for classes in trial.predict(pair.of_true))
        explained = np.maximum(explained, net_share_fixed(before, after)[pair.mistaken])
        evidence += f" Without the suspects, a refitted head makes {after.sum():,} of them instead of {before.sum():,}."
        remedy = trial.carry_out
    bars = [Bar.of(f"labelled {facts.names[label]}", mask, label == given) for label, mask in suspect_by_label.items()]
    explanation = Explanation(
        cause="wrong_labels",
        text=(
            f"{suspect_by_label[given].sum():,} of the {len(suspect_by_label[given]):,} samples labelled "
            f"{facts.names[given]} look like {facts.names[suggested]} to the audit."
        ),
        evidence=evidence,
        advice=REVIEW,
        suspects=(given, suggested),
        chart=Chart(title="Look like the other class", bars=bars),
    )
    mostly_held_out = 2 * np.sum(is_suspect & facts.training) <= is_suspect.sum()
    return Support(p, explained, explanation, remedy, REVIEW_ALL_THE_SAME, yields=bool(mostly_held_out))


def _by_intruders(pair: Pair, heads: Heads, intruders: Intruders) -> Support:
    """An error is explained if it looked like its own class before the model had learnt the labels."""
    first, second = pair.names
    bars = [
        Bar.of(f"labelled {second}", intruders.forward, marked=True),
        Bar.of(f"labelled {first}", intruders.reverse),
    ]
    explanation = Explanation(
        cause="wrong_labels",
        text=(
            f"{intruders.forward.sum():,} of {len(intruders.forward):,} training samples labelled {second} look more "
            f"like {first} than half of {first} does."
        ),
        evidence=(
            f"The reverse holds for {intruders.reverse.sum():,} of {len(intruders.reverse):,}, whereas classes that "
            "merely overlap reach into each other. It is measured in the earliest stored features, since a model "
            f"learns such labels. They may also be a kind of {second} that looks like {first} there."
        ),
        advice=f"Review the training samples labelled {second}.",
        suspects=(pair.predicted, pair.true),
        chart=Chart(title="Amid the other class", bars=bars),
    )
    remedy = remedies.dropping(heads, intruders.rows).carry_out
    return Support(intruders.p, intruders.looks_true.astype(float), explanation, remedy, REVIEW_ALL_THE_SAME)
