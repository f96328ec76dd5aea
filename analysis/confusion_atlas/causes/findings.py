"""The causes, worked into the findings about two classes."""

from dataclasses import replace

from confusion_atlas.causes.results import Diagnosis
from confusion_atlas.causes.stored import CAUSES
from confusion_atlas.views.finder import Finding
from confusion_atlas.views.viewed_run import ViewedRun

KINDS_OF_PAIRS = ("two_way", "one_way", "late")
MOST_ADDED = 6


def with_causes(run: ViewedRun, found: list[Finding]) -> list[Finding]:
    """A pair with a cause gets one finding, which opens with it. ``found`` has the weightiest first."""
    causes = CAUSES.latest(run)
    if causes is None:
        return found
    explained: dict[frozenset[int | None], Diagnosis] = {}
    for each in causes.diagnoses:
        if each.cause != "unknown":
            explained.setdefault(frozenset[int | None]((each.true, each.predicted)), each)
    kept, kinds = [], dict[frozenset[int | None], str]()
    for finding in found:
        pair = frozenset((finding.true, finding.predicted))
        if finding.kind in KINDS_OF_PAIRS and pair in explained:
            kinds.setdefault(pair, finding.kind)
        elif finding.kind in KINDS_OF_PAIRS and (own := causes.of(finding.true, finding.predicted)):
            untested = " with what this run holds" * bool(own.untested)
            kept.append(replace(finding, text=f"{finding.text} No cause was found{untested}.", cause="unknown"))
        else:
            kept.append(finding)
    others = [pair for pair in explained if pair not in kinds][:MOST_ADDED]
    for pair in [*kinds, *others]:
        each, first = explained[pair], explained[pair].explanations[0]
        text = (
            f"{first.text} That explains {first.share:.0%} of the {each.errors:,} errors "
            f"{run.labels[each.true]} → {run.labels[each.predicted]} ({each.errors / each.samples:.0%} of the class)."
        )
        score = each.errors / each.samples
        kept.append(
            Finding(kinds.get(pair, "cause"), causes.key, score, text, each.true, each.predicted, cause=each.cause)
        )
    return kept
