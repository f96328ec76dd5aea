"""The finder about samples that a rater labelled more than once."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.finder import Finding, Survey, finder
from confusion_atlas.views.viewed_run import ViewedRun


@finder(repeat_agreement="Raters", version=2)
def raters(survey: Survey) -> Iterator[Finding]:
    """How often a rater agrees with their own earlier label."""
    repeats = repeat_agreement(survey.run, survey.main)
    if repeats is not None:
        agreement, pairs = repeats
        text = f"Shown a sample again, a rater gave the same label {agreement:.1%} of the time ({pairs} pairs)."
        yield Finding("repeat_agreement", survey.main, 0, text)


def repeat_agreement(run: ViewedRun, key: FrameKey) -> tuple[float, int] | None:
    """Among the pairs of labellings of one sample by one rater: the share that agree, and their number."""
    samples = run.samples(key.split)
    if samples is None or not {"id", "rater"} <= set(samples.column_names):
        return None
    labellings = pd.DataFrame(
        {"id": samples["id"].to_numpy(), "rater": samples["rater"].to_numpy(), "label": run.frame(key).predicted}
    )
    pairs = _equal_pairs(labellings, ["id", "rater"])
    if not pairs:
        return None
    return _equal_pairs(labellings, ["id", "rater", "label"]) / pairs, pairs


def _equal_pairs(table: pd.DataFrame, columns: list[str]) -> int:
    """The number of pairs of rows that are equal in those columns."""
    sizes = table.groupby(columns).size().to_numpy(np.int64)
    return int((sizes * (sizes - 1)).sum()) // 2
