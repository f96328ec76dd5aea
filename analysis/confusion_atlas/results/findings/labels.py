"""Findings of the audit: wrong labels, duplicates and outliers."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from confusion_atlas.diagnosis.duplicates import CLEAR
from confusion_atlas.graphs.findings import Finding
from confusion_atlas.results import audits, leaks
from confusion_atlas.results.findings.finder import Survey, finder
from confusion_atlas.results.review import Estimate, decisions, estimate
from confusion_atlas.results.roster import roster_of
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.audits import Audit
from confusion_atlas.values.errors import AtlasError

PAIRS_NAMED = 3
UNDERCOUNTED = "Wrong labels on ambiguous samples are undercounted."


def _audit_and_review(run: ViewedRun) -> object:
    audit = audits.stored_audit(run)
    return audit and audit.header.evidence, audits.label_obstacle(run), audits.review_stamp(run)


def _count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'s' * (round(number) != 1)}"


@finder(version=4, reads=_audit_and_review, relabel="Wrong labels", audited="Label audit")
def wrong_labels(survey: Survey) -> Iterator[Finding]:
    run, audit = survey.run, audits.stored_audit(survey.run)
    if audit is None or not audit.judged.any():
        raise AtlasError(audits.why_unjudged(run, audit))
    decided = decisions(run)
    left, labels = estimate(run, audit, decided), roster_of(run).labels
    rest, view = (
        [UNDERCOUNTED, _coverage(run, audit, left), *audit.header.warnings],
        {"tab": "review", "review": "labels"},
    )
    if not left.waiting:
        text = f"All {left.listed:,} listed samples are reviewed." if left.listed else "No label is likely to be wrong."
        yield Finding("audited", survey.main, 0, " ".join([text, *rest]), view=view)
        return
    rows = [row for row in audit.listed.tolist() if row not in decided]
    pairs = Counter(zip(labels[rows].tolist(), audit.suggested[rows].tolist(), strict=True)).most_common(PAIRS_NAMED)
    named = ", ".join(
        f"{run.labels[right]} labelled as {run.labels[given]} ({count:,})" for (given, right), count in pairs
    )
    text = (
        f"Probably {'still ' * bool(decided)}wrong: about {_count(left.wrong, 'label')}"
        f" ({left.wrong / left.covered:.1%}), most often {named}. Review lists the likeliest {left.waiting:,},"
        f" with an expected precision of {min(left.precision or 0, 0.99):.0%}."
    )
    (given, right), count = pairs[0]
    at_stake = max(count * (left.precision or 0) / np.sum(labels == given), left.wrong / left.covered)
    yield Finding("relabel", survey.main, float(at_stake), " ".join([text, *rest]), given, right, view=view)


def _coverage(run: ViewedRun, audit: Audit, left: Estimate) -> str:
    part = "all" if left.covered == left.samples else f"{left.covered:,} ({left.covered / left.samples:.0%}) of the"
    when = "" if audit.header.epoch == max(run.headers) else f", as of {run.time_axis} {audit.header.epoch}"
    return f"The audit covered {part} {left.samples:,} samples{when}."


@finder(reads=_audit_and_review, leak="Leak", conflict="Duplicates", outliers="Outliers")
def duplicates_and_outliers(survey: Survey) -> Iterator[Finding]:
    run, main = survey.run, survey.main
    if (audit := audits.stored_audit(run)) is None:
        return
    if leak := leaks.leak(run, audit, main):
        text = f"A near-duplicate in the training set was found for {_count(leak.leaked, f'{main.split} sample')}."
        if leak.without is not None:
            change = 100 * (leak.accuracy - leak.without)
            text += (
                f" They {'add' if change >= 0 else 'cost'} {abs(change):.2f} points of accuracy: it is"
                f" {leak.accuracy:.2%} with them and {leak.without:.2%} without."
            )
        yield Finding("leak", main, leak.leaked / leak.samples, text, view={"tab": "review", "review": "leaks"})
    if count := int((leaks.conflicting(run, audit) & (audit.similarity >= CLEAR)).sum()):
        text = f"The two labels differ in {_count(count, 'pair')} of near-duplicates."
        yield Finding("conflict", main, count / len(audit.p_wrong), text, view={"tab": "review", "review": "conflicts"})
    if count := len(audit.outliers):
        text = f"Far from every class, and perhaps of none: {_count(count, 'sample')}."
        yield Finding("outliers", main, count / len(audit.p_wrong), text, view={"tab": "review", "review": "outliers"})
