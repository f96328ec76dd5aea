"""Causes in the labelled data: wrong labels, and too few samples."""

import numpy as np

from confusion_atlas.audit.results import LISTED
from confusion_atlas.causes.methods import remedies
from confusion_atlas.causes.methods.gathering import chance_of_gathering, richest_slices
from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.methods.leanings import area, crossed_leanings
from confusion_atlas.causes.methods.pair import Pair, Support, Untestable, mended, share_bar
from confusion_atlas.causes.results import Chart, Explanation
from confusion_atlas.graphs.significance import LEVEL, at_least

FALSE_ALARMS = 0.03
"""The share of two close classes' samples that the audit may give to each other although their labels are right."""
FEWEST_SUSPECTS = 5
UNLIKE = 0.85
"""The area under the ROC curve from which suspects count as different from the class that they are said to be."""
SMALL = 0.5
"""Of the other class's training samples."""
STARVED = 0.15
"""Of those too. Models hardly know such a class, so neither the audit's word on it counts, nor a head's failure."""
BY_REFITTING = 0.1
"""The share of a class's errors that any change of the head may put right."""


def wrong_labels(pair: Pair, heads: Heads) -> Support | None:
    """An error is explained if its own label is wrong, or if a head fitted without the suspects gets it right."""
    facts, both, (first, other) = pair.facts, (pair.true, pair.predicted), pair.names
    judged = [np.flatnonzero((facts.labels == each) & ~np.isnan(facts.p_wrong)) for each in both]
    if not any(map(len, judged)):
        raise Untestable("audited labels, for which a run must have probabilities or features")
    sizes = np.ones(2) if facts.train_counts is None else facts.train_counts[list(both)]
    known = sizes >= STARVED * sizes[::-1]
    moved = [
        (facts.p_wrong[rows] > LISTED) & (facts.suggested[rows] == to) & trusted
        for rows, to, trusted in zip(judged, both[::-1], known, strict=True)
    ]
    p = 2 * min(float(at_least(own.sum(), len(own), FALSE_ALARMS)) for own in moved)
    if p > 0.5:
        return None
    errors = pair.own[pair.mistaken]
    given_away = known[0] & (facts.suggested[errors] == pair.predicted)
    explained = explained_alone = np.nan_to_num(facts.p_wrong[errors]) * given_away
    evidence = f"About {explained.sum():.0f} of the {len(errors):,} errors are right answers to a wrong label."
    kept = np.unique(facts.labels[heads.trained[~heads.suspects]])
    refitted = bool(facts.layers) and heads.suspects.any() and len(kept) > 1
    if refitted:
        before, after = (head(pair.own) == pair.predicted for head in (heads.plain, heads.cleaned))
        if after.sum() < before.sum():
            explained = np.maximum(explained, mended(before, after)[pair.mistaken])
            evidence += (
                f" Without the suspects, a refitted head makes {after.sum():,} of them instead of {before.sum():,}."
            )
    if unlike := _unlike_the_other(pair, errors[explained_alone > LISTED]):
        evidence += f" They differ from the other samples of {other}, though, so they may be a kind of their own."
    elif unlike := _in_one_slice(pair, judged[0], moved[0]):
        evidence += (
            " The suspects gather in one slice of the held-out samples, though, which may have misled the audit."
        )
    ways = [(first, other, moved[0]), (other, first, moved[1])]
    given, right, most = max(ways, key=lambda way: way[2].sum())
    bars = [share_bar(f"labelled {label}", own, label == given) for label, _, own in ways if len(own)]
    explanation = Explanation(
        cause="wrong_labels",
        text=f"Labels are wrong: {most.sum():,} of the {len(most):,} samples labelled {given} are probably {right}.",
        evidence=evidence,
        advice="Review them.",
        suspects=both if most is moved[0] else both[::-1],
        chart=Chart(title="Probably of the other class", bars=bars),
    )
    return Support(
        p,
        explained,
        explanation,
        remedies.dropping(heads).tried if refitted else None,
        yields=unlike,
    )


def _unlike_the_other(pair: Pair, suspects: np.ndarray) -> bool:
    """A slice or a subgroup that is mistaken with confidence fools the audit too. It is not like the other class."""
    others = pair.facts.tested_on(pair.predicted)
    if not pair.facts.layers or min(len(suspects), len(others)) < FEWEST_SUSPECTS:
        return False
    rows = np.concatenate([others, suspects])
    second = np.arange(len(rows)) >= len(others)
    return any(area(crossed_leanings(own.values(rows), second), second) >= UNLIKE for own in pair.facts.layers.values())


def _in_one_slice(pair: Pair, judged: np.ndarray, suspect: np.ndarray) -> bool:
    """Suspects that the training samples lack, and that share a slice, are more likely that slice's errors."""
    facts, held_out = pair.facts, np.isin(judged, pair.own)
    if chance_of_gathering(held_out, suspect) > LEVEL:
        return False
    found = richest_slices(facts.slices.columns, judged[held_out] - facts.tested.start, suspect[held_out])
    return any(p <= LEVEL for p, *_ in found)


def _apart_with_all_samples(pair: Pair) -> float:
    """From 0 to 1, in the last layer. The held-out samples stand for those that could be collected."""
    rows = np.concatenate([pair.tested, pair.trained])
    second, deepest = pair.facts.labels[rows] == pair.predicted, list(pair.facts.layers.values())[-1]
    return max(2 * area(crossed_leanings(deepest.values(rows), second), second) - 1, 0)


def few_samples(pair: Pair, heads: Heads) -> Support | None:
    """A lack of samples harms the whole class, so the test is of its recall, and only the share is of this edge."""
    facts, (first, other) = pair.facts, pair.names
    if facts.train_counts is None:
        raise Untestable("the classes' sizes in training")
    own, theirs = facts.train_counts[[pair.true, pair.predicted]]
    if own > SMALL * theirs:
        return None
    pair.require_features()
    given = [head(pair.own) for head in (heads.plain, heads.balanced)]
    before, after = (classes == pair.predicted for classes in given)
    others = facts.tested_on(pair.predicted)
    # Between classes that cannot be told apart, weights only trade one error for its reverse.
    apart = max(1 - after.mean() - (np.mean(heads.balanced(others) == pair.true) if len(others) else 0), 0)
    apart = max(apart, _apart_with_all_samples(pair)) if own < STARVED * theirs else apart
    was, now = (int(np.sum(classes != pair.true)) for classes in given)
    explanation = Explanation(
        cause="few_samples",
        text=f"{first} has too few training samples: {own:,}, against {theirs:,} of {other}.",
        evidence=(
            f"With equal weight on each class, a refitted head makes {after.sum():,} of these errors instead of "
            f"{before.sum():,}, and misses {now:,} of the class instead of {was:,}."
        ),
        advice=f"Collect more of {first}.",
        chart=Chart(
            title=f"Taken for {other}",
            bars=[
                share_bar("the model", pair.mistaken),
                share_bar("refitted head", before),
                share_bar("with equal weights", after, True),
            ],
        ),
    )
    return Support(
        float(at_least(np.maximum(was - now, 0), was, BY_REFITTING)),
        apart * mended(pair.mistaken, after)[pair.mistaken],
        explanation,
        remedies.reweighting(heads).tried,
    )
