"""Findings about single samples."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from confusion_atlas.graphs.findings import Finding
from confusion_atlas.results.findings.finder import Survey, finder
from confusion_atlas.results.suspects import relabelling
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.frames import FrameKey


@finder(relabel="Suspect labels")
def suspect_labels(survey: Survey) -> Iterator[Finding]:
    run, main = survey.run, survey.main
    suspects = relabelling(run, main.split)
    if suspects is not None and len(suspects.rows):
        (true, predicted), most = Counter(
            zip(suspects.true.tolist(), suspects.predicted.tolist(), strict=True)
        ).most_common(1)[0]
        text = (
            f"{len(suspects.rows)} samples get the same other label in all {suspects.frames} late frames, most "
            f"often {run.labels[true]} as {run.labels[predicted]} ({most}). The relabel table lists them for review."
        )
        yield Finding("relabel", main, most / float(run.confusions(main).support[true]), text, true, predicted)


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
