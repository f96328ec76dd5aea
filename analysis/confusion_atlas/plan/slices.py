"""The steps of covering a slice in training."""

import numpy as np

from confusion_atlas.plan import estimates
from confusion_atlas.plan.results import Plan, Step
from confusion_atlas.plan.subject import MISTAKES, Subject
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.slices.frames import FailingSlice, failing_slices_of
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.views.columns import slice_mask
from confusion_atlas.views.slicing import MISSING

MOST_SLICES = 2
"""Further ones are left to the findings, so that they do not crowd out the other actions."""
UNDERCOVERED = 0.5
"""A gain is estimated if training has at most this much of the held-out share. Another slice may simply be hard."""


def cover_slices(subject: Subject) -> Plan:
    """The failing slices with the most at stake. One class of a slice is no step beside the whole slice."""
    try:
        failing = failing_slices_of(subject.run, subject.key)
    except AtlasError as error:
        return Plan(lacks=[str(error)])
    whole = {each.slice for each in failing if each.label is None}
    failing = [each for each in failing if each.label is None or each.slice not in whole]
    failing.sort(key=lambda each: -each.excess @ subject.weights)
    return Plan(steps=[_step(subject, each) for each in failing[:MOST_SLICES] if each.excess @ subject.weights > 0])


def _step(subject: Subject, failing: FailingSlice) -> Step:
    run = subject.run
    excess = float(failing.excess @ subject.weights)
    whole = "samples" if failing.label is None else f"{run.labels[failing.label]} samples"
    place = f"where {failing.slice.column} is {failing.slice.value}"
    text = f"The model scores {failing.accuracy:.0%} on those {whole}, and {failing.accuracy_elsewhere:.0%} elsewhere."
    held_out_share = _share_in(run, subject.key.split, failing)
    training_splits = [split for split in run.listed_splits if run.roles[split] == "training"]
    training_share = _share_in(run, training_splits[0], failing) if training_splits else None
    if training_share is not None and held_out_share is not None:
        text += f" The slice has {held_out_share:.0%} of the held-out {whole}, and {training_share:.0%} in training."
    is_lacking = training_share is not None and held_out_share and training_share <= UNDERCOVERED * held_out_share
    if is_lacking:
        gain = estimates.COVER_SLICE(
            estimates.room_in_slice(excess, failing.accuracy, failing.accuracy_elsewhere), subject.error
        )
        text += " The gain is that of giving it the same share in training."
    else:
        gain = estimates.bound(excess)
        text += " The bound is what it would gain by doing as well as the rest. The slice may be harder in itself."
    return Step(
        action="cover_slice",
        where=str(failing.slice) if failing.label is None else f"{failing.slice} in {run.classes[failing.label]}",
        title=f"{'Cover' if is_lacking else 'Look into'} the {whole} {place}",
        text=text,
        gain=gain,
        measure="Accuracy",
        bars={"in the slice": failing.accuracy, "elsewhere": failing.accuracy_elsewhere},
        link="Open the slice's mistakes",
        key=subject.key,
        true=failing.label,
        view={**MISTAKES, "slice": str(failing.slice)},
    )


def _share_in(run: RunFolder, split: str, failing: FailingSlice) -> float | None:
    """The slice's share of the split, or of its class there. ``None`` if the split does not say who is in it."""
    column, value = failing.slice
    try:
        inside = slice_mask(run, split, column, value)
        is_known = ~slice_mask(run, split, column, MISSING) | inside
    except AtlasError:
        return None
    if failing.label is not None:
        is_known &= run.true_labels(split) == failing.label
    return float(np.mean(inside[is_known])) if is_known.any() else None
