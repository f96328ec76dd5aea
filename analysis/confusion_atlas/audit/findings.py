"""Findings of the audit and its review: labels to check, duplicates and outliers."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from confusion_atlas.audit import leaks
from confusion_atlas.audit.progress import progress_of
from confusion_atlas.audit.results import CLEAR, Audit
from confusion_atlas.audit.stored import AUDIT, label_obstacle, why_unjudged
from confusion_atlas.runs.decisions import DROPPED, RELABELLED, UNDECIDED, decisions_of, review_stamp
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.slices.frames import search_frame
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.values.errors import AtlasError, counted
from confusion_atlas.views.finder import Finding, Survey, finder
from confusion_atlas.views.viewed_run import Slice, ViewedRun

PAIRS_NAMED = 3


def _audit_and_review(run: ViewedRun) -> object:
    return AUDIT.stamp(run), label_obstacle(run), review_stamp(run.path)


def _review_of(name: str) -> dict[str, str]:
    return {"tab": "review", "review": name}


@finder(version=8, reads=_audit_and_review, relabel="Labels to check", audited="Label audit")
def wrong_labels(survey: Survey) -> Iterator[Finding]:
    """The queue of suspects, and what people have found in it. To a model, its own mistakes look the same."""
    run = survey.run
    audit = AUDIT.latest(run)
    if audit is None or not audit.judged.any():
        raise AtlasError(why_unjudged(run, audit))
    decisions = decisions_of(run)
    further = [*progress_of(audit, decisions).sentences(), _coverage(run, audit), *audit.warnings]
    waiting = audit.suspects[decisions.outcome[audit.suspects] == UNDECIDED]
    if not len(waiting):
        queued = audit.queue_length
        text = f"All {queued:,} suspects are reviewed." if queued else "No label stands out as worth a look."
        yield Finding("audited", survey.main, 0, " ".join([text, *further]), view=_review_of("labels"))
        return
    labels = index_samples(run).labels
    changes = np.column_stack([labels[waiting], audit.suggested[waiting]])
    commonest = Counter(map(tuple, changes.tolist())).most_common(PAIRS_NAMED)
    named = ", ".join(
        f"{run.labels[given]} that the model takes for {run.labels[suggested]} ({count:,})"
        for (given, suggested), count in commonest
    )
    text = f"Worth a look: {counted(len(waiting), 'label')}, most often {named}."
    given, suggested = commonest[0][0]
    score = float(np.isin(waiting, audit.listed).sum() / len(audit.ranking))
    yield Finding(
        "relabel", survey.main, score, " ".join([text, *further]), given, suggested, view=_review_of("labels")
    )


def _coverage(run: ViewedRun, audit: Audit) -> str:
    """How many of the run's labels were audited, and how much of the training set the run holds."""
    index = index_samples(run)
    covered = len(audit.ranking)
    part = "all" if covered == len(index) else f"{covered:,} ({covered / len(index):.0%}) of the"
    when = "" if audit.epoch == max(run.headers) else f", as of {run.time_axis} {audit.epoch}"
    sentence = f"The audit covered {part} {len(index):,} samples of the run{when}."
    return f"{sentence} Those include only {index.training_part}." if index.training_part else sentence


@finder(most=1, cost="search", version=2, reads=AUDIT.stamp, suspects_in_slice="Suspects in a failing slice")
def suspects_in_a_slice(survey: Survey) -> Iterator[Finding]:
    """A slice in which the model fails, and which holds most of its split's suspects."""
    run, main = survey.run, survey.main
    audit = AUDIT.latest(run)
    index = index_samples(run)
    if audit is None or main.split not in index.splits:
        return
    span = index.span(main.split)
    is_suspect = np.isin(np.arange(len(index)), audit.suspects)[span]
    with suppress(AtlasError):  # there is nothing to slice by, which the finder of slices says
        failing = search_frame(run, main).found
        for column, value, label in failing.loc[failing["leading"], ["column", "value", "class"]].to_numpy():
            inside = run.within(str(Slice(column, value))).mask(main.split)
            place = f"where {column} is {value}"
            if label != ALL_CLASSES:
                inside = inside & (index.labels[span] == label)
                place = f"in {run.labels[label]} {place}"
            suspects = int(np.count_nonzero(is_suspect[inside]))
            if 2 * suspects > is_suspect.sum():
                text = (
                    f"{suspects:,} of the {is_suspect.sum():,} suspect labels in {main.split} lie {place}, a slice in "
                    "which the model fails. They may be the model's errors, and not wrong labels."
                )
                yield Finding("suspects_in_slice", main, 0, text, view=_review_of("labels"))


@finder(reads=_audit_and_review, corrected="Corrected labels")
def corrected_accuracy(survey: Survey) -> Iterator[Finding]:
    """The accuracy on the held-out labels after the review, beside the original one."""
    run, main = survey.run, survey.main
    if review_stamp(run.path) is None or main.split not in run.listed_splits:
        return
    decisions = decisions_of(run)
    span = decisions.index.span(main.split)
    frame = run.frame(main)
    kept = decisions.outcome[span] != DROPPED
    relabelled = int(np.count_nonzero(decisions.outcome[span] == RELABELLED))
    if frame.predicted is None or not kept.any() or (kept.all() and not relabelled):
        return
    original = np.mean(frame.predicted == frame.true)
    corrected = np.mean((frame.predicted == decisions.label[span])[kept])
    text = (
        f"The accuracy on {main.split} is {original:.2%} on the original labels, and {corrected:.2%} with the review's "
        f"{counted(relabelled, 'correction')} and {counted(int(np.count_nonzero(~kept)), 'drop')}. A review looks "
        "mostly where the model disagrees with a label, so the second figure favours the model."
    )
    yield Finding("corrected", main, float(abs(corrected - original)), text, view=_review_of("labels"))


@finder(version=4, reads=AUDIT.stamp, leak="Leak", conflict="Duplicates", repeats="Repeats", outliers="Outliers")
def duplicates_and_outliers(survey: Survey) -> Iterator[Finding]:
    """What leaks add to the accuracy, the duplicates with two labels or within a split, and the outliers."""
    run, main = survey.run, survey.main
    audit = AUDIT.latest(run)
    if audit is None:
        return
    if leak := leaks.leak(run, audit, main):
        text = f"A near-duplicate in the training set was found for {counted(leak.leaked, f'{main.split} sample')}."
        if leak.without is not None:
            points = 100 * (leak.accuracy - leak.without)
            text += (
                f" They {'add' if points >= 0 else 'cost'} {abs(points):.2f} points of accuracy: it is"
                f" {leak.accuracy:.2%} with them and {leak.without:.2%} without."
            )
        text += leaks.search_caveat(run)
        stake = leak.accuracy if leak.without is None else abs(leak.accuracy - leak.without)
        yield Finding("leak", main, stake, text, view=_review_of("leaks"))
    samples = len(audit.p_wrong)
    if conflicts := int((leaks.conflicting(run, audit) & (audit.similarity >= CLEAR)).sum()):
        text = f"The two labels differ in {counted(conflicts, 'pair')} of near-duplicates."
        yield Finding("conflict", main, conflicts / samples, text, view=_review_of("conflicts"))
    if repeats := leaks.repeat_count(run, audit):
        text = f"Near-duplicates of another in the same split: {counted(repeats, 'sample')}, in the table duplicates."
        yield Finding("repeats", main, 0, text)
    if outliers := len(audit.outliers):
        text = f"Far from every class, and perhaps of none: {counted(outliers, 'sample')}."
        yield Finding("outliers", main, outliers / samples, text, view=_review_of("outliers"))
