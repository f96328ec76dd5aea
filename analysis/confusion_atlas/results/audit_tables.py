"""The tables of an audit and its review."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.results import audits
from confusion_atlas.results.review import Choice, decisions, left_out
from confusion_atlas.results.roster import roster_of
from confusion_atlas.results.suspects import relabelling
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.values import names
from confusion_atlas.values.audits import Audit
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.frames import FrameKey

NEEDS_FEATURES = (
    "Finding {what} needs features, and this run keeps none. Make it with analyze, the Recorder or from_activations."
)
VOTED = (
    "The relabel table lists the samples that all late frames give one other class, most of them the model's errors."
)


def _described(run: RunFolder, samples: np.ndarray, **columns: Any) -> pd.DataFrame:
    roster, decided = roster_of(run), decisions(run)
    return pd.DataFrame(
        {
            "split": roster.split[samples],
            "sample": roster.ids[samples],
            "true": _names(run, roster.labels[samples]),
            **columns,
            "text": roster.texts.array[samples],
            "decision": _actions(decided, samples),
        }
    )


def _names(run: RunFolder, classes: np.ndarray) -> np.ndarray:
    return np.array(run.classes, dtype=object)[classes]


def _actions(decided: Mapping[int, Choice], samples: np.ndarray) -> Any:
    return pd.array([decided[sample][0] if sample in decided else None for sample in samples.tolist()], "string")


def _warn(text: str) -> None:
    warnings.warn(text, AtlasWarning, stacklevel=6)


def _required(run: RunFolder) -> Audit:
    if (audit := audits.stored_audit(run)) is None:
        raise AtlasError(audits.NOT_YET)
    return audit


def relabel(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """``predicted`` is the suggested label. Without an audit, the late frames' votes stand in."""
    audit = audits.stored_audit(run)
    if audit is not None and audit.judged.any():
        for warning in audit.header.warnings:
            _warn(warning)
        rows = audit.listed
        columns = {"confidence": audit.confidence[rows], "p_wrong": audit.p_wrong[rows]}
        return _described(run, rows, predicted=_names(run, audit.suggested[rows]), **columns)
    voted = {split: found for split in run.manifest.splits if (found := relabelling(run, split))}
    _warn(" ".join([audits.why_unjudged(run, audit), *[VOTED] * bool(voted)]))
    parts = [
        (roster_of(run).span(split).start + own.rows, own.predicted, own.confidence) for split, own in voted.items()
    ]
    rows, predicted, confidence = map(np.concatenate, zip(np.empty((3, 0), int), *parts, strict=True))
    columns = {"confidence": confidence.astype(float), "p_wrong": np.full(len(rows), np.nan)}
    return _described(run, rows, predicted=_names(run, predicted), **columns)


def duplicates(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """Of a pair across the splits, ``sample`` is the held-out one."""
    if not run.feature_layers and not audits.has_texts(run):
        raise AtlasError(NEEDS_FEATURES.format(what="duplicates"))
    audit, roster = _required(run), roster_of(run)
    if not run.feature_layers:
        _warn("This run keeps no features, so only identical texts are listed as duplicates.")
    own, other = np.where(roster.training[audit.pairs[:, :1]], audit.pairs[:, ::-1], audit.pairs).T
    columns = {
        "sample": roster.ids[own],
        "other": roster.ids[other],
        "split": roster.split[own],
        "other_split": roster.split[other],
        "true": _names(run, roster.labels[own]),
        "other_true": _names(run, roster.labels[other]),
        "similarity": audit.similarity,
        "text": roster.texts.array[own],
        "other_text": roster.texts.array[other],
    }
    return pd.DataFrame(columns)


def outliers(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    if not run.feature_layers:
        raise AtlasError(NEEDS_FEATURES.format(what="outliers"))
    audit = _required(run)
    return _described(run, audit.outliers, remoteness=audit.remoteness)


def labels(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """Every sample's label after the review. A dropped sample has none, nor has one that an earlier review dropped."""
    roster, decided = roster_of(run), decisions(run)
    if not len(roster):
        raise AtlasError("This run holds only totals, so it has no samples to list. Import a prediction for each.")
    classes = np.array(names.distinct(run.classes), dtype=object)
    original = classes[roster.labels]
    corrected = original.copy()
    for sample, (action, label) in decided.items():
        if action != "keep":
            corrected[sample] = None if label is None else classes[label]
    actions = _actions(decided, np.arange(len(roster)))
    table = pd.DataFrame(
        {"split": roster.split, "sample": roster.ids, "label": corrected, "original": original, "decision": actions}
    )
    earlier = [(each.split, each.sample, None, None, each.action) for each in left_out(run)]
    return pd.concat([table, pd.DataFrame(earlier, columns=table.columns).astype(table.dtypes)], ignore_index=True)
