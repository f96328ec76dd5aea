"""The finder of confused pairs: it applies the test in ``within_frame.py`` to the output and each probed layer."""

from collections.abc import Iterator
from dataclasses import replace

from confusion_atlas.findings.within_frame import pair_findings
from confusion_atlas.views.finder import Finding, Survey, finder


@finder(two_way="Both ways", one_way="One way", most=6, version=2)
def pairs(survey: Survey) -> Iterator[Finding]:
    """Each confused pair once, from the deepest frame that shows it. One that only a layer shows counts half."""
    run = survey.run
    deepest_first = list(dict.fromkeys([survey.main, *reversed(survey.probed)]))
    # The frames share half of the level. The test of community structure has the other half.
    level = survey.level / 2 / len(deepest_first)
    reported: set[frozenset[int | None]] = set()
    for key in deepest_first:
        of_frame = pair_findings(key, run.confusions(key), run.labels, level)
        for finding in sorted(of_frame, key=lambda finding: -finding.score):
            pair = frozenset((finding.true, finding.predicted))
            if pair in reported:
                continue
            reported.add(pair)
            if key == survey.main:
                yield finding
            else:
                yield replace(finding, score=finding.score / 2, text=f"In {key.layer}: {finding.text}")
