"""The finder of confused pairs: it applies the test in ``within_frame.py`` to the output and each probed layer."""

from collections.abc import Iterator
from dataclasses import replace

from confusion_atlas.findings.within_frame import pair_findings
from confusion_atlas.values.frames import Confusions
from confusion_atlas.views.finder import Finding, Survey, as_remarks, finder

SMALL_RATE = 0.05
SMALL_SHARE_OF_ERRORS = 0.01
"""What "trivial" means: a confusion with less than that rate in its class, and less than this share of all errors."""


@finder(two_way="Both ways", one_way="One way", most=6, version=3)
def pairs(survey: Survey) -> Iterator[Finding]:
    """Each confused pair once, from the deepest frame that shows it. One that only a layer shows is a remark."""
    run = survey.run
    deepest_first = list(dict.fromkeys([survey.main, *reversed(survey.probed)]))
    # The frames share half of the level. The test of community structure has the other half.
    level = survey.level / 2 / len(deepest_first)
    reported: set[frozenset[int | None]] = set()
    for key in deepest_first:
        cells = run.confusions(key)
        for finding in as_remarks(pair_findings(key, cells, run.labels, level)):
            true, predicted = finding.true, finding.predicted
            assert true is not None and predicted is not None
            pair = frozenset((true, predicted))
            if pair in reported or _is_trivial(cells, true, predicted):
                continue
            reported.add(pair)
            if key != survey.main:
                yield replace(finding, text=f"In {key.layer}: {finding.text}")
                continue
            stake = cells.cell(true, predicted) * survey.weights[true]
            if finding.kind == "two_way":
                stake += cells.cell(predicted, true) * survey.weights[predicted]
            yield replace(finding, score=float(stake))


def _is_trivial(cells: Confusions, true: int, predicted: int) -> bool:
    count = cells.cell(true, predicted)
    errors = cells.count[cells.errors].sum()
    return bool(count < SMALL_RATE * cells.support[true] and count < SMALL_SHARE_OF_ERRORS * errors)
