"""The table ``causes``, and the mapping of a merge."""

import json
import warnings

import pandas as pd

from confusion_atlas.causes.stored import CAUSES, ESTIMATE, NOT_YET, obstacle, untested_in_words
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

COLUMNS = ["epoch", "layer", "lambda", "split", "seed", "true", "predicted", "cause", "text", "errors", "share"]
COLUMNS += ["share_of_all_errors", "q", "evidence", "remedy", "gain", "gain_low", "gain_high", "untested"]


def causes(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """Always of all samples in the model's last output."""
    found = CAUSES.current(run.default)
    if reason := obstacle(run.default):
        raise AtlasError(reason)
    if found is None:
        warnings.warn(NOT_YET, AtlasWarning, stacklevel=4)
        return pd.DataFrame(columns=COLUMNS)
    rows = []
    for each in found.diagnoses:
        where = [*found.key, run.classes[each.true], run.classes[each.predicted]]
        for own in each.explanations:
            known, remedy = own.cause != "unknown", own.remedy
            shares = [own.share if known else None, each.errors * (own.credited if known else 1) / found.errors]
            advice = " ".join([own.advice, *([remedy.text, remedy.scope, ESTIMATE] if remedy else [])])
            gains = [remedy.gain, remedy.low, remedy.high] if remedy else [None] * 3
            untested = " ".join(untested_in_words(each))
            rows.append(
                [*where, own.cause, own.text, each.errors, *shares, own.q, own.evidence, advice, *gains, untested]
            )
    numbers = dict.fromkeys(("lambda", "share", "q", "gain", "gain_low", "gain_high"), float)
    return pd.DataFrame(rows, columns=COLUMNS).astype(numbers)


def merge_mapping(run: ViewedRun, first: int, second: int) -> bytes:
    """The JSON file that ``compare --mapping`` reads. The two go by the name of the larger."""
    sizes = run.default.confusions(run.find()).support if run.train_counts is None else run.train_counts
    smaller, larger = sorted((first, second), key=lambda index: (sizes[index], -index))
    return json.dumps({run.classes[smaller]: run.classes[larger]}, ensure_ascii=False).encode()
