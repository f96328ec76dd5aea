"""A verdict for machines."""

import json
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.comparing.changes import COLUMNS
from confusion_atlas.comparing.text_report import notes_to_share
from confusion_atlas.comparing.verdict import Verdict
from confusion_atlas.comparing.wording import side_names
from confusion_atlas.values.sharing import Extra


def json_text(verdict: Verdict, extras: Collection[Extra] = ()) -> str:
    """The result, each rule and each concern. Figures are shares, and one that is not known is ``null``."""
    changes = verdict.changes
    before, after = side_names(changes.aligned)
    missing = {"samples": changes.missing.samples, "classes": changes.missing.classes}
    groups = changes.groups
    document = {
        "passed": verdict.passed,
        "headline": verdict.headline,
        "verdict": verdict.sentence,
        "before": before,
        "after": after,
        "metric": changes.metric,
        "tolerance": changes.policy.tolerance._asdict(),
        "group": groups and {"column": groups.column, "groups": groups.count, "detected": groups.detected},
        "missing": missing | {"ids": changes.missing.ids} if "ids" in extras else missing,
        "overall": _plain({column: changes.overall[column] for column in COLUMNS}),
        "rules": [_plain(asdict(rule)) for rule in verdict.rules],
        "concerns": [
            {"table": concern.kind, "name": concern.name} | _plain({column: concern.row[column] for column in COLUMNS})
            for concern in verdict.concerns
        ],
        "caveats": verdict.caveats,
        "notes": notes_to_share(changes, extras),
    }
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _plain(record: dict[str, Any]) -> dict[str, Any]:
    """The record with Python's own numbers, and ``None`` for what is not finite."""
    plain: dict[str, Any] = {}
    for key, value in record.items():
        if pd.isna(value) or (isinstance(value, float) and np.isinf(value)):
            plain[key] = None
        else:
            plain[key] = value.item() if isinstance(value, np.generic) else value
    return plain
