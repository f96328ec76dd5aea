"""What must be said beside a verdict: what was not compared, what the samples could hide, and what is asked."""

import numpy as np

from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.check import Rule
from confusion_atlas.comparing.mapping import mapping_in_words
from confusion_atlas.comparing.policy import METRICS
from confusion_atlas.comparing.wording import capitalised, figures
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.importers.labels import NO_CLASS
from confusion_atlas.values.errors import counted, listing


def caveats(changes: Changes, rules: list[Rule]) -> list[str]:
    """The sentences that qualify the verdict."""
    sentences = _remedies(changes, rules)
    aligned = changes.aligned
    if aligned.mapping:
        sentences.append(f"Both sides are scored under one mapping: {mapping_in_words(aligned.mapping)}.")
    if aligned.unmatched:
        sentences.append(f"Not compared, for want of samples on one side: {listing(aligned.unmatched, 3)}.")
    if not aligned.counted:
        return sentences
    sentences += _unmatched_answers(changes) + _groups(changes)
    if all(rule.passed for rule in rules):
        sentences.append(_hidden_drop(changes))
    return sentences


def details(changes: Changes) -> list[str]:
    """The counts behind the verdict, and the figures that the policy does not judge."""
    if not changes.aligned.counted:
        return []
    sentences = [
        f"{capitalised(METRICS[metric])}, which is not the policy's metric: {figures(row, metric)}."
        for metric, row in changes.unjudged.items()
    ]
    if changes.aligned.paired:
        sentences.append(f"{changes.overall['fixed']:,} samples were fixed and {changes.overall['broken']:,} broken.")
    classes = changes.classes
    change = classes["change"].round(9)
    significant = classes["q"] <= LEVEL
    rose = f"rose in {(change > 0).sum():,} ({(significant & (change > 0)).sum():,} significantly)"
    fell = f"fell in {(change < 0).sum():,} ({classes['worse'].sum():,} significantly)"
    return [*sentences, f"Of {len(classes):,} classes, recall {rose} and {fell}."]


def _remedies(changes: Changes, rules: list[Rule]) -> list[str]:
    """What to do about each thing that could not be checked."""
    sentences = []
    failed = [rule for rule in rules if not rule.passed]
    if any(rule.kind == "missing" for rule in failed):
        sentences.append("Evaluate the candidate on all the baseline's samples, or accept that with --allow-missing.")
    if columns := [str(rule.subject) for rule in failed if rule.kind == "column"]:
        why = "Only one side has" if changes.aligned.paired else "Without pairs, the sides cannot be seen to agree on"
        sentences.append(
            f"{why} {listing(columns)}. If that describes the samples, the slice is a regression. If it describes a "
            f"model, as a confidence does, leave it out with --drop-column {columns[0]}."
        )
    return sentences


def _unmatched_answers(changes: Changes) -> list[str]:
    aligned = changes.aligned
    if NO_CLASS not in aligned.classes:
        return []
    index = aligned.classes.index(NO_CLASS)
    matrices = aligned.before[0].confusions, aligned.after[0].confusions
    before, after = (int(matrix.count[matrix.predicted == index].sum()) for matrix in matrices)
    return [f"Answers that are empty or match no class count as wrong: {before:,} before and {after:,} after."]


def _groups(changes: Changes) -> list[str]:
    groups = changes.groups
    if groups is None:
        return []
    if groups.detected:
        return [
            f"The changes cluster by {groups.column} far beyond chance, so the tests and intervals take its values as "
            f"the independent units. Confirm that with --group {groups.column}."
        ]
    classes = [
        f"{changes.aligned.labels[row['class']]} ({row['before']:.1%} → {row['after']:.1%})"
        for row in changes.untestable.to_dict("records")
    ]
    if not classes:
        return []
    fell = counted(len(classes), "class", "classes")
    return [f"Recall fell in {fell} with too few values of {groups.column} for a test: {listing(classes)}."]


def _hidden_drop(changes: Changes) -> str:
    """What a pass is worth: how large a drop these samples could fail to show."""
    harm = round(100 * (changes.overall["high"] if changes.metric == "cost" else -changes.overall["low"]), 1)
    if harm <= 0:
        overall = "a drop of"
    elif changes.metric == "cost":
        overall = f"a rise of {harm:.1f} in the cost per 100 samples, and a drop of"
    else:
        overall = f"a drop of {harm:.1f} points overall, and of"
    return f"These samples could hide {overall} {_hidden_in_classes(changes)}."


def _hidden_in_classes(changes: Changes) -> str:
    detectable = changes.detectable
    typical = np.sort(detectable)[len(detectable) // 2]
    undetectable = int(np.isinf(detectable).sum())
    units = "samples" if changes.groups is None else "groups"
    if np.isinf(typical):
        reason = f"which have too few {units} or too low a recall"
        return f"any size in {undetectable:,} of the {len(detectable):,} classes, {reason}"
    if len(detectable) == 2 and not undetectable:
        labels = changes.aligned.labels
        return " and ".join(f"{100 * fall:.1f} points in {labels[index]}" for index, fall in detectable.items())
    size = f"about {100 * typical:.0f}" if typical >= 0.02 else f"{100 * typical:.1f}"
    exceptions = f" (of any size in {undetectable:,} with few {units} or low recall)" if undetectable else ""
    return f"{size} points in a typical class{exceptions}"
