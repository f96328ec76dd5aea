"""The causes, worked into the findings about two classes."""

from dataclasses import replace

from confusion_atlas.causes.readings import account_of
from confusion_atlas.causes.results import TESTED_CAUSES, Diagnosis
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.finder import Finding
from confusion_atlas.views.stakes import default_metric, sample_weights
from confusion_atlas.views.viewed_run import ViewedRun

KINDS_OF_PAIRS = ("two_way", "one_way", "late")
MOST_ADDED = 6
"""The explained confusions that get a finding although they had none. The finder of pairs lists as many."""

Pair = frozenset[int | None]


def with_causes(run: ViewedRun, findings: list[Finding]) -> list[Finding]:
    """The findings, with one for each pair of classes that has a cause in the place of that pair's others."""
    account = account_of(run)
    if account is None:
        return findings
    explained: dict[Pair, Diagnosis] = {}
    for examined in account.examined:
        if examined.cause in TESTED_CAUSES:
            explained.setdefault(Pair((examined.true, examined.predicted)), examined)

    kept = []
    replaced_kinds: dict[Pair, str] = {}
    for finding in findings:
        pair = Pair((finding.true, finding.predicted))
        if finding.kind in KINDS_OF_PAIRS and pair in explained:
            replaced_kinds.setdefault(pair, finding.kind)
        elif finding.kind in KINDS_OF_PAIRS and finding.key == account.key:
            assert finding.true is not None and finding.predicted is not None
            kept.append(replace(finding, cause=account.of(finding.true, finding.predicted).cause))
        else:
            kept.append(finding)

    added = [pair for pair in explained if pair not in replaced_kinds][:MOST_ADDED]
    for pair in [*replaced_kinds, *added]:
        kept.append(_finding_of(run, account.key, explained[pair], replaced_kinds.get(pair, "cause")))
    return kept


def _finding_of(run: ViewedRun, key: FrameKey, diagnosis: Diagnosis, kind: str) -> Finding:
    explanation = diagnosis.explanations[0]
    rate = diagnosis.errors / diagnosis.samples
    text = (
        f"{explanation.text} That explains {diagnosis.part_in_words(explanation.share)} "
        f"{run.labels[diagnosis.true]} → {run.labels[diagnosis.predicted]} ({rate:.0%} of the class)."
    )
    cells = run.confusions(key)
    stake = explanation.share * diagnosis.errors * sample_weights(cells, default_metric(cells))[diagnosis.true]
    return Finding(kind, key, float(stake), text, diagnosis.true, diagnosis.predicted, cause=diagnosis.cause)
