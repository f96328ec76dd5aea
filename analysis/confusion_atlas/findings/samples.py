"""Findings about single samples."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.finder import Finding, Survey, finder
from confusion_atlas.views.viewed_run import ViewedRun


@finder(repeat_agreement="Raters")
def raters(survey: Survey) -> Iterator[Finding]:
    if repeats := repeat_agreement(survey.run, survey.main):
        text = f"Shown a sample again, a rater gave the same label {repeats[0]:.1%} of the time ({repeats[1]} pairs)."
        yield Finding("repeat_agreement", survey.main, 1 - repeats[0], text)


def repeat_agreement(run: ViewedRun, key: FrameKey) -> tuple[float, int] | None:
    """Among the pairs of labellings of one sample by one rater: the share that agree, and their number."""
    samples = run.samples(key.split)
    if samples is None or not {"id", "rater"} <= set(samples.column_names):
        return None
    rows = pd.DataFrame(
        {name: samples[name].to_numpy() for name in ("id", "rater")} | {"label": run.frame(key).predicted}
    )
    sizes = (rows.groupby(by).size().to_numpy(np.int64) for by in (["id", "rater"], ["id", "rater", "label"]))
    pairs, agreeing = (int((size * (size - 1)).sum()) // 2 for size in sizes)
    return (agreeing / pairs, pairs) if pairs else None
