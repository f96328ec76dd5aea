"""The table ``causes``, and the mapping of a merge."""

import json
import warnings
from typing import Any

import pandas as pd

from confusion_atlas.causes.readings import account_of
from confusion_atlas.causes.results import Diagnosis, Explanation
from confusion_atlas.causes.stored import CAUSES, ESTIMATE, NOT_YET, UNTRIED, obstacle, untested_in_words
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.declarations import KEY_COLUMNS
from confusion_atlas.views.viewed_run import ViewedRun

COLUMNS = [
    *KEY_COLUMNS,
    *("true", "predicted", "cause", "text", "errors", "share", "share_of_all_errors", "q", "evidence"),
    *("remedy", "gain", "gain_low", "gain_high", "untested"),
]
_MAY_BE_MISSING = ("lambda", "share", "q", "gain", "gain_low", "gain_high")


def causes(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each cause of each confusion. It is always of all samples, in the model's last output."""
    run = run.default
    account = None if CAUSES.is_due(run) else account_of(run)
    if account is None:
        if reason := obstacle(run):
            raise AtlasError(reason)
        warnings.warn(NOT_YET, AtlasWarning, stacklevel=4)
        return pd.DataFrame(columns=COLUMNS)
    frame = dict(zip(KEY_COLUMNS, account.key, strict=True))
    rows = []
    for diagnosis in account.diagnoses():
        pair = {"true": run.classes[diagnosis.true], "predicted": run.classes[diagnosis.predicted]}
        for explanation in diagnosis.explanations:
            rows.append(frame | pair | _columns_of(explanation, diagnosis, account.errors))
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(_MAY_BE_MISSING, float))


def _columns_of(explanation: Explanation, diagnosis: Diagnosis, all_errors: int) -> dict[str, Any]:
    columns = {
        "cause": explanation.cause,
        "text": explanation.text,
        "errors": diagnosis.errors,
        "share": explanation.share,
        "share_of_all_errors": diagnosis.errors * explanation.credited / all_errors,
        "q": explanation.q,
        "evidence": explanation.evidence,
        "remedy": explanation.advice and f"{explanation.advice} {UNTRIED}",
        "untested": " ".join(untested_in_words(diagnosis)),
    }
    if remedy := explanation.remedy:
        columns["remedy"] = " ".join([explanation.advice, remedy.text, remedy.scope, ESTIMATE])
        columns |= {"gain": remedy.gain, "gain_low": remedy.low, "gain_high": remedy.high}
    return columns


def merge_mapping(run: ViewedRun, first: int, second: int) -> bytes:
    """The JSON file that ``compare --mapping`` reads to merge two classes. They go by the name of the larger."""
    sizes = run.default.confusions(run.find()).support if run.train_counts is None else run.train_counts
    smaller, larger = sorted((first, second), key=lambda index: (sizes[index], -index))
    return json.dumps({run.classes[smaller]: run.classes[larger]}, ensure_ascii=False).encode()
