"""The cause that a class has too few training samples."""

import numpy as np

from confusion_atlas.causes.methods import remedies
from confusion_atlas.causes.methods.discriminant import auc, out_of_fold_log_odds
from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.methods.pair import Pair, Support, Untestable, net_share_fixed
from confusion_atlas.causes.results import Bar, Chart, Explanation
from confusion_atlas.graphs.significance import at_least

SMALL = 0.5
"""What "too few" means: at most this share of the other class's training samples."""
STARVED = 0.15
"""Below this share a model hardly knows the class, so neither a head's failure on it counts, nor the audit's word."""
BY_REFITTING = 0.1
"""The null hypothesis: any change of the head may put this share of a class's errors right."""


def few_samples(pair: Pair, heads: Heads, mislabelled_share: float = 0) -> Support | None:
    """Support if the class is small, and equal weights raise its recall.

    ``mislabelled_share`` of the other class's training samples look like this one. They count as its own, since a class
    that is small for having lost its labels needs no new samples. A lack of samples harms the whole class, so the test
    is of its recall, and only the explained share is of this confusion.
    """
    facts = pair.facts
    if facts.train_counts is None:
        raise Untestable("the classes' sizes in training")
    size, other_size = facts.train_counts[list(pair.classes)]
    mislabelled = mislabelled_share * other_size
    if size + mislabelled > SMALL * (other_size - mislabelled):
        return None
    pair.require_features()
    plain = heads.plain(pair.of_true)
    balanced = heads.balanced(pair.of_true)
    missed_before = np.sum(plain != pair.true)
    missed_after = np.sum(balanced != pair.true)
    confused_before = plain == pair.predicted
    confused_after = balanced == pair.predicted

    # Between classes that cannot be told apart, weights only trade one error for its reverse.
    of_other = facts.tested_on(pair.predicted)
    reverse_rate = np.mean(heads.balanced(of_other) == pair.true) if len(of_other) else 0
    separability = max(1 - confused_after.mean() - reverse_rate, 0)
    if size < STARVED * other_size:
        separability = max(separability, _separability_with_all_samples(pair))

    first, second = pair.names
    bars = [
        Bar.of("the model", pair.mistaken),
        Bar.of("refitted head", confused_before),
        Bar.of("with equal weights", confused_after, marked=True),
    ]
    explanation = Explanation(
        cause="few_samples",
        text=f"{first} has too few training samples: {size:,}, against {other_size:,} of {second}.",
        evidence=(
            f"With equal weight on each class, a refitted head makes {confused_after.sum():,} of these errors instead "
            f"of {confused_before.sum():,}, and misses {missed_after:,} of the class instead of {missed_before:,}."
        ),
        advice=f"Collect more of {first}, or give the classes equal weight. Only the weights were tried.",
        chart=Chart(title=f"Taken for {second}", bars=bars),
    )
    return Support(
        p=float(at_least(np.maximum(missed_before - missed_after, 0), missed_before, BY_REFITTING)),
        explained=separability * net_share_fixed(pair.mistaken, confused_after)[pair.mistaken],
        explanation=explanation,
        remedy=remedies.reweighting(heads).carry_out,
        advice_without_gain=f"Collect more of {first}. That was not tried, and equal weights are no substitute.",
    )


def _separability_with_all_samples(pair: Pair) -> float:
    """From 0 to 1, in the deepest layer. The held-out samples stand for those that could be collected."""
    rows = np.concatenate([pair.tested, pair.trained])
    odds = out_of_fold_log_odds(pair.facts.deepest.values(rows), pair.is_second(rows))
    return max(2 * auc(odds, pair.is_second(rows)) - 1, 0)
