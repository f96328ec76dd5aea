"""The tables of an audit. They show only one that is current."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.audit import stored as audits
from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.audit.votes import relabelling
from confusion_atlas.runs.decisions import decisions_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.frames import FrameKey

NEEDS_FEATURES = (
    "Finding {what} needs features, and this run keeps none. Make it with analyze, the Recorder or from_activations."
)
VOTED = (
    "The relabel table lists the samples that all late frames give one other class, most of them the model's errors."
)


def _described(run: RunFolder, samples: np.ndarray, **columns: Any) -> pd.DataFrame:
    index = index_samples(run)
    return pd.DataFrame(
        {
            "split": index.split[samples],
            "sample": index.ids[samples],
            "true": _names(run, index.labels[samples]),
            **columns,
            "text": index.texts.array[samples],
            "decision": pd.array(decisions_of(run).outcomes(samples), "string"),
        }
    )


def _names(run: RunFolder, classes: np.ndarray) -> np.ndarray:
    return np.array(run.classes, dtype=object)[classes]


def _warn(text: str) -> None:
    warnings.warn(text, AtlasWarning, stacklevel=6)


def relabel(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """``predicted`` is the suggested label. Without an audit, the late frames' votes stand in."""
    audit = AUDIT.current(run)
    if audit is not None and audit.judged.any():
        for warning in audit.warnings:
            _warn(warning)
        rows = audit.listed
        columns = {"confidence": audit.confidence[rows], "p_wrong": audit.p_wrong[rows]}
        return _described(run, rows, predicted=_names(run, audit.suggested[rows]), **columns)
    voted = {split: found for split in run.manifest.splits if (found := relabelling(run, split))}
    _warn(" ".join([audits.why_unjudged(run, audit), *[VOTED] * bool(voted)]))
    parts = [
        (index_samples(run).span(split).start + own.rows, own.predicted, own.confidence) for split, own in voted.items()
    ]
    rows, predicted, confidence = map(np.concatenate, zip(np.empty((3, 0), int), *parts, strict=True))
    columns = {"confidence": confidence.astype(float), "p_wrong": np.full(len(rows), np.nan)}
    return _described(run, rows, predicted=_names(run, predicted), **columns)


def duplicates(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """Of a pair across the splits, ``sample`` is the held-out one."""
    if not run.feature_layers and not audits.has_texts(run):
        raise AtlasError(NEEDS_FEATURES.format(what="duplicates"))
    audit, index = AUDIT.require(run), index_samples(run)
    if not run.feature_layers:
        _warn("This run keeps no features, so only identical texts are listed as duplicates.")
    own, other = np.where(index.training[audit.pairs[:, :1]], audit.pairs[:, ::-1], audit.pairs).T
    columns = {
        "sample": index.ids[own],
        "other": index.ids[other],
        "split": index.split[own],
        "other_split": index.split[other],
        "true": _names(run, index.labels[own]),
        "other_true": _names(run, index.labels[other]),
        "similarity": audit.similarity,
        "text": index.texts.array[own],
        "other_text": index.texts.array[other],
    }
    return pd.DataFrame(columns)


def outliers(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    if not run.feature_layers:
        raise AtlasError(NEEDS_FEATURES.format(what="outliers"))
    audit = AUDIT.require(run)
    return _described(run, audit.outliers, remoteness=audit.remoteness)
