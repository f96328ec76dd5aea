"""Findings of the audit: wrong labels, duplicates and outliers."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from confusion_atlas.audit import leaks
from confusion_atlas.audit import stored as audits
from confusion_atlas.audit.estimate import Estimate, estimate
from confusion_atlas.audit.methods.duplicates import CLEAR
from confusion_atlas.audit.results import Audit
from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.runs.decisions import UNDECIDED, decisions_of, review_stamp
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.views.finder import Finding, Survey, finder
from confusion_atlas.views.viewed_run import ViewedRun

PAIRS_NAMED = 3
UNDERCOUNTED = "Wrong labels on ambiguous samples are undercounted."


def _audit_and_review(run: ViewedRun) -> object:
    return AUDIT.stamp(run), audits.label_obstacle(run), review_stamp(run.path)


def _count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'s' * (round(number) != 1)}"


@finder(version=4, reads=_audit_and_review, relabel="Wrong labels", audited="Label audit")
def wrong_labels(survey: Survey) -> Iterator[Finding]:
    run, audit = survey.run, AUDIT.latest(survey.run)
    if audit is None or not audit.judged.any():
        raise AtlasError(audits.why_unjudged(run, audit))
    outcome = decisions_of(run).outcome
    left, labels = estimate(run, audit, outcome), index_samples(run).labels
    rest, view = (
        [UNDERCOUNTED, _coverage(run, audit, left), *audit.warnings],
        {"tab": "review", "review": "labels"},
    )
    if not left.waiting:
        text = f"All {left.listed:,} listed samples are reviewed." if left.listed else "No label is likely to be wrong."
        yield Finding("audited", survey.main, 0, " ".join([text, *rest]), view=view)
        return
    rows = audit.listed[outcome[audit.listed] == UNDECIDED]
    pairs = Counter(zip(labels[rows].tolist(), audit.suggested[rows].tolist(), strict=True)).most_common(PAIRS_NAMED)
    named = ", ".join(
        f"{run.labels[right]} labelled as {run.labels[given]} ({count:,})" for (given, right), count in pairs
    )
    text = (
        f"Probably {'still ' if outcome.any() else ''}wrong: about {_count(left.wrong, 'label')}"
        f" ({left.wrong / left.covered:.1%}), most often {named}. Review lists the likeliest {left.waiting:,},"
        f" with an expected precision of {min(left.precision or 0, 0.99):.0%}."
    )
    (given, right), count = pairs[0]
    at_stake = max(count * (left.precision or 0) / np.sum(labels == given), left.wrong / left.covered)
    yield Finding("relabel", survey.main, float(at_stake), " ".join([text, *rest]), given, right, view=view)


def _coverage(run: ViewedRun, audit: Audit, left: Estimate) -> str:
    part = "all" if left.covered == left.samples else f"{left.covered:,} ({left.covered / left.samples:.0%}) of the"
    when = "" if audit.epoch == max(run.headers) else f", as of {run.time_axis} {audit.epoch}"
    return f"The audit covered {part} {left.samples:,} samples{when}."


@finder(reads=_audit_and_review, leak="Leak", conflict="Duplicates", outliers="Outliers")
def duplicates_and_outliers(survey: Survey) -> Iterator[Finding]:
    run, main = survey.run, survey.main
    if (audit := AUDIT.latest(run)) is None:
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
