"""From the tests of each cause to one answer for each confusion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from confusion_atlas.causes.methods.few_samples import few_samples
from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.methods.layers import Layers, lost_in_depth, same_class
from confusion_atlas.causes.methods.pair import Facts, Pair, Support, Untestable
from confusion_atlas.causes.methods.slices import in_slice
from confusion_atlas.causes.methods.subgroups import subgroup
from confusion_atlas.causes.methods.wrong_labels import find_intruders, wrong_labels
from confusion_atlas.causes.results import TESTED_CAUSES, Cause, Diagnosis, Explanation
from confusion_atlas.graphs.significance import LEVEL, edge_tests, false_discovery_rates, wilson
from confusion_atlas.values.frames import Confusions

FEWEST_EXAMINED = 20
MOST_EXAMINED = 50
"""Each confusion costs some fits, and makes the others' tests less powerful."""
FEWEST_ERRORS = 3
"""With fewer, no test of where they gather can be significant."""
LEAST_SHARE = 0.2
"""What "a cause" means: it explains at least this share of a confusion's errors."""


def weight(errors: np.ndarray | float, samples: np.ndarray | float) -> np.ndarray:
    """The share of a class that a confusion surely takes, so that one error in a class of one does not lead."""
    return wilson(errors, samples)[0]


def weightiest(cells: Confusions) -> list[tuple[int, int]]:
    """The confusions to examine: the first by weight and the first by count, and then those that are significant."""
    true = cells.true[cells.errors]
    predicted = cells.predicted[cells.errors]
    count = cells.count[cells.errors]
    by_weight = np.argsort(-weight(count, cells.support[true]), kind="stable")
    by_count = np.argsort(-count, kind="stable")
    is_significant = (edge_tests(cells).q[cells.errors] <= LEVEL) & (count >= FEWEST_ERRORS)
    in_order = [*by_weight[:FEWEST_EXAMINED], *by_count[:FEWEST_EXAMINED], *by_weight[is_significant[by_weight]]]
    chosen = list(dict.fromkeys(in_order))[:MOST_EXAMINED]
    return [(int(true[cell]), int(predicted[cell])) for cell in chosen]


@dataclass(frozen=True, eq=False)
class _Examination:
    """Each cause has a support, or is untested, or was tested without a sign of it."""

    pair: Pair
    supports: dict[Cause, Support]
    untested: dict[Cause, str]


def diagnose(
    facts: Facts, edges: Sequence[tuple[int, int]], progress: Callable[[float], None] = lambda share: None
) -> list[Diagnosis]:
    """The causes that stand for each edge. Each cause's tests are one family, and an edge's share one level."""
    examinations = []
    for done, edge in enumerate(edges):
        progress(done / len(edges))
        examinations.append(_examine(Pair(facts, *edge)))
    q_values: dict[Support, float] = {}
    for cause in TESTED_CAUSES:
        supports = [examination.supports[cause] for examination in examinations if cause in examination.supports]
        tests = sum(cause not in examination.untested for examination in examinations)
        q = false_discovery_rates(np.array([support.p for support in supports]), tests)
        q_values |= zip(supports, q.tolist(), strict=True)
    return [_diagnosis(examination, q_values) for examination in examinations]


def _examine(pair: Pair) -> _Examination:
    if pair.mistaken.sum() < FEWEST_ERRORS:
        return _Examination(pair, {}, dict.fromkeys(TESTED_CAUSES, f"at least {FEWEST_ERRORS} errors"))
    layers = Layers(pair)
    heads = Heads(pair)
    intruders = find_intruders(pair)
    tests: dict[Cause, Callable[[], Support | None]] = {
        "same_class": lambda: same_class(pair, layers, heads),
        "wrong_labels": lambda: wrong_labels(pair, heads, intruders),
        "few_samples": lambda: few_samples(pair, heads, intruders.mislabelled_share if intruders else 0),
        "slice": lambda: in_slice(pair),
        "subgroup": lambda: subgroup(pair),
        "lost_in_depth": lambda: lost_in_depth(pair, layers, heads),
    }
    supports = {}
    untested = {}
    for cause, test in tests.items():
        try:
            if support := test():
                supports[cause] = support
        except Untestable as lack:
            untested[cause] = str(lack)
    return _Examination(pair, supports, untested)


def _diagnosis(examination: _Examination, q_values: dict[Support, float]) -> Diagnosis:
    """An error that several causes explain goes to the first of them, and the cause with most credit then leads."""
    standing = [
        support
        for support in examination.supports.values()
        if q_values[support] <= LEVEL
        and support.p <= LEVEL / len(TESTED_CAUSES)
        and support.explained.mean() >= LEAST_SHARE
    ]
    credits = _credits(sorted(standing, key=lambda support: support.yields))
    standing.sort(key=lambda support: -credits[support])
    pair = examination.pair
    cells = pair.facts.confusions
    return Diagnosis(
        true=pair.true,
        predicted=pair.predicted,
        errors=int(cells.cell(*pair.classes)),
        samples=int(cells.support[pair.true]),
        explanations=[_explanation(support, credits[support], q_values[support]) for support in standing],
        untested=examination.untested,
    )


def _credits(supports: Sequence[Support]) -> dict[Support, float]:
    """The share of the errors that each explains and none before it does."""
    covered = np.maximum.accumulate([support.explained for support in supports]).mean(1) if supports else []
    return dict(zip(supports, np.diff(covered, prepend=0).tolist(), strict=True))


def _explanation(support: Support, credited: float, q: float) -> Explanation:
    """The support's explanation with its figures, and with advice that agrees with its remedy's trial."""
    remedy = support.remedy() if support.remedy else None
    advice = support.advice_without_gain if remedy and remedy.low <= 0 else support.explanation.advice
    figures = {"share": float(support.explained.mean()), "credited": credited, "q": q}
    return support.explanation.model_copy(update={**figures, "remedy": remedy, "advice": advice})
