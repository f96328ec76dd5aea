"""From the tests of each cause to one answer for each confusion."""

from collections.abc import Callable, Sequence

import numpy as np

from confusion_atlas.causes.methods.gathering import in_slice, slice_behind
from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.methods.pair import Facts, Pair, Support, Untestable
from confusion_atlas.causes.methods.separability import Separability, lost_in_depth, same_class
from confusion_atlas.causes.methods.subgroups import subgroup
from confusion_atlas.causes.methods.training_data import few_samples, wrong_labels
from confusion_atlas.causes.results import Cause, Diagnosis, Explanation
from confusion_atlas.graphs.significance import LEVEL, edge_tests, false_discovery_rates, wilson
from confusion_atlas.values.frames import Confusions

FEWEST_EXAMINED = 20
MOST_EXAMINED = 50
FEWEST_ERRORS = 3
LEAST_SHARE = 0.2

TESTS: dict[Cause, Callable[[Pair, Separability, Heads], Support | None]] = {
    "same_class": same_class,
    "wrong_labels": lambda pair, layers, heads: wrong_labels(pair, heads),
    "few_samples": lambda pair, layers, heads: few_samples(pair, heads),
    "slice": lambda pair, layers, heads: in_slice(pair),
    "subgroup": lambda pair, layers, heads: subgroup(pair),
    "lost_in_depth": lost_in_depth,
}


def weight(errors: np.ndarray | float, samples: np.ndarray | float) -> np.ndarray:
    """The share of a class that a confusion surely takes, so that one error in a class of one does not lead."""
    return wilson(errors, samples)[0]


def weightiest(cells: Confusions) -> list[tuple[int, int]]:
    """The first by weight and the first by count, and then those that are significant."""
    true, predicted, count = (part[cells.errors] for part in (cells.true, cells.predicted, cells.count))
    by_weight = np.argsort(-weight(count, cells.support[true]), kind="stable")
    significant = (edge_tests(cells).q[cells.errors] <= LEVEL) & (count >= FEWEST_ERRORS)
    first = [*by_weight[:FEWEST_EXAMINED], *np.argsort(-count, kind="stable")[:FEWEST_EXAMINED]]
    chosen = list(dict.fromkeys([*first, *by_weight[significant[by_weight]]]))[:MOST_EXAMINED]
    return [(int(true[at]), int(predicted[at])) for at in chosen]


def diagnose(
    facts: Facts, edges: Sequence[tuple[int, int]], progress: Callable[[float], None] = lambda share: None
) -> list[Diagnosis]:
    """Each cause's tests are one family over the ``edges``. An edge's tests also share one level."""
    examined = []
    for done, edge in enumerate(edges):
        progress(0.8 * done / len(edges))
        examined.append(_Examination(Pair(facts, *edge)))
    q: dict[tuple[_Examination, Cause], float] = {}
    for cause in TESTS:
        tested = [each for each in examined if cause in each.supports]
        p = np.array([each.supports[cause].p for each in tested])
        family = sum(cause not in each.untested for each in examined)
        q |= {(each, cause): float(own) for each, own in zip(tested, false_discovery_rates(p, family), strict=True)}
    found = []
    for done, each in enumerate(examined):
        progress(0.8 + 0.2 * done / len(edges))
        found.append(each.diagnosis({cause: q[each, cause] for cause in each.supports}))
    return found


class _Examination:
    def __init__(self, pair: Pair) -> None:
        self.pair, self.layers, heads = pair, Separability(pair), Heads(pair)
        self.supports: dict[Cause, Support] = {}
        self.untested: dict[Cause, str] = {}
        for cause, test in TESTS.items():
            try:
                if pair.mistaken.sum() < FEWEST_ERRORS:
                    raise Untestable(f"at least {FEWEST_ERRORS} errors")
                if support := test(pair, self.layers, heads):
                    self.supports[cause] = support
            except Untestable as lack:
                self.untested[cause] = str(lack)
        if "subgroup" in self.supports and (named := slice_behind(pair, self.supports["subgroup"])):
            self.supports["slice"] = min(self.supports.get("slice", named), named, key=lambda support: support.p)

    def diagnosis(self, q: dict[Cause, float]) -> Diagnosis:
        pair, cells = self.pair, self.pair.facts.confusions
        standing = [
            support
            for cause, support in self.supports.items()
            if q[cause] <= LEVEL and support.p <= LEVEL / len(TESTS) and support.explained.mean() >= LEAST_SHARE
        ]
        standing.sort(key=lambda support: (support.yields, list(TESTS).index(support.explanation.cause)))
        alone = dict(zip(standing, _credited(standing), strict=True))
        standing.sort(key=lambda support: -alone[support])
        explanations = [
            support.explanation.model_copy(
                update={
                    "share": float(support.explained.mean()),
                    "credited": credited,
                    "q": q[support.explanation.cause],
                    "remedy": support.remedy and support.remedy(),
                }
            )
            for support, credited in zip(standing, _credited(standing), strict=True)
        ]
        return Diagnosis(
            true=pair.true,
            predicted=pair.predicted,
            errors=int(cells.cell(pair.true, pair.predicted)),
            samples=int(cells.support[pair.true]),
            explanations=explanations or [self._unknown()],
            untested=self.untested,
        )

    def _unknown(self) -> Explanation:
        tested = len(TESTS) - len(self.untested)
        if not tested:
            text = "No cause could be tested."
        elif self.untested:
            text = f"Only {tested} of the {len(TESTS)} causes could be tested, without finding support."
        else:
            text = f"None of the {tested} causes that were tested has support. The classes may simply be close."
        return Explanation(
            cause="unknown", text=text, chart=self.layers.chart() if len(self.layers.choices) > 1 else None
        )


def _credited(supports: Sequence[Support]) -> list[float]:
    """The share of the errors that each explains and none before it does."""
    covered = np.maximum.accumulate([support.explained for support in supports]).mean(1) if supports else []
    return np.diff(covered, prepend=0).tolist()
