"""The tables of a review: every sample's label after it, and its log."""

import warnings

import numpy as np
import pandas as pd

from confusion_atlas.runs.decisions import DISPUTED, DROPPED, Decisions, decisions_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.left_out import read_left_out
from confusion_atlas.runs.old_decisions import read_old_decisions
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.declarations import Table


def labels(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """Every sample's label after the review. A dropped sample has none.

    After the run's own samples come those that it lacks, but that the table of an earlier round named.
    """
    decided = decisions_of(run)
    index = decided.index
    if not len(index):
        raise AtlasError("This run holds only totals, so it has no samples to list. Import a prediction for each.")
    for warning in open_questions(decided):
        warnings.warn(warning, AtlasWarning, stacklevel=4)
    classes = np.array(run.classes, dtype=object)
    table = pd.DataFrame(
        {
            "split": index.split,
            "sample": index.ids,
            "label": np.where(decided.outcome == DROPPED, None, classes[decided.label]),
            "original": classes[index.labels],
            "decision": pd.array(decided.outcomes(slice(None)), "string"),
        }
    )
    left_out = dict.fromkeys([*read_left_out(run.path), *read_old_decisions(run).left_out])
    earlier_rows = [(sample.split, sample.id, sample.label, None, sample.decision) for sample in left_out]
    earlier = pd.DataFrame(earlier_rows, columns=table.columns)
    return pd.concat([table, earlier.astype(table.dtypes)], ignore_index=True)


def open_questions(decided: Decisions) -> list[str]:
    """A sentence for each kind of decision that the corrected labels do not follow."""
    sentences = []
    if disputed := np.count_nonzero(decided.outcome == DISPUTED):
        sentences.append(
            f"Reviewers differ on {disputed:,} of the samples. Those keep their labels until that is settled in Review."
        )
    if decided.unmatched:
        sentences.append(
            f"{decided.unmatched:,} of the stored decisions name a sample or a class that this run does not have. "
            "They are kept, but not applied."
        )
    return sentences


def decisions(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """The log, oldest line first. ``sample`` is the id, and is empty for a sample that the run does not have."""
    decided = decisions_of(run)
    index = decided.index
    rows = []
    for line in decided.lines:
        sample = index.sample_with(line.split, line.sample)
        rows.append(
            {
                "time": line.time,
                "reviewer": line.reviewer or None,
                "split": line.split if sample is None else index.split[sample],
                "sample": None if sample is None else index.ids[sample],
                "action": line.action,
                "label": line.label,
                "in_force": sample is not None and line in decided.standing(sample),
            }
        )
    table = pd.DataFrame(rows, columns=["time", "reviewer", "split", "sample", "action", "label", "in_force"])
    return table.assign(time=pd.to_datetime(table["time"], utc=True))


REVIEW_TABLES: dict[str, Table] = {"labels": labels, "decisions": decisions}
