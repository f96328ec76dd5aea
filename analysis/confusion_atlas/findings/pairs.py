"""Findings about two classes."""

from collections.abc import Iterator
from dataclasses import replace

from confusion_atlas.findings.within_frame import pair_findings
from confusion_atlas.views.finder import Finding, Survey, finder


@finder(two_way="Both ways", one_way="One way", most=6, version=2)
def pairs(survey: Survey) -> Iterator[Finding]:
    """A pair that the output does not show may still show in a layer, where it counts for less.

    These tests share their level equally with the test of community structure.
    """
    run, keys = survey.run, list(dict.fromkeys([survey.main, *survey.probed[::-1]]))
    seen: set[frozenset[int | None]] = set()
    for key in keys:
        found = pair_findings(key, run.confusions(key), run.labels, survey.level / 2 / len(keys))
        for pair in sorted(found, key=lambda pair: -pair.score):
            if (classes := frozenset((pair.true, pair.predicted))) not in seen:
                seen.add(classes)
                yield (
                    pair if key == keys[0] else replace(pair, score=pair.score / 2, text=f"In {key.layer}: {pair.text}")
                )
