"""Carrying a review into the next round's run, so that nobody is asked twice."""

from collections.abc import Mapping, Sequence

from confusion_atlas.review.steps import Choice, Step, store_step
from confusion_atlas.runs.decision_log import EARLIER_ROUND
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples


def confirm_labels(run: RunFolder, rows_by_split: Mapping[str, Sequence[int]]) -> None:
    """Mark those rows of each split as kept, where nothing is decided yet. Doing it again adds nothing to the log."""
    index = index_samples(run)
    choices = []
    for split, rows in rows_by_split.items():
        for row in rows:
            _, identity = index.identity(index.span(split).start + row)
            choices.append(Choice(split=split, sample=identity, action="keep"))
    if choices:
        store_step(run, Step(id="label table", reviewer=EARLIER_ROUND, choices=choices, only_undecided=True))
