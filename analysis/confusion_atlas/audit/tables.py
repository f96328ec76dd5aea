"""The tables of an audit. They show only one that is current."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.audit.results import Audit
from confusion_atlas.audit.stored import AUDIT, has_texts, why_unjudged
from confusion_atlas.audit.votes import outvoted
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


def suspects(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """The labels that are worth a person's time, likeliest first. ``predicted`` is the suggested label."""
    audit = AUDIT.current(run)
    if audit is None or not audit.judged.any():
        raise AtlasError(why_unjudged(run, audit))
    table = _suggestions(run, audit, audit.suspects)
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    return table


def relabel(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """The labels with a ``p_wrong`` above a half. Without an audit, the late frames' votes stand in."""
    audit = AUDIT.current(run)
    if audit is not None and audit.judged.any():
        return _suggestions(run, audit, audit.listed)
    votes = {split: rows for split in run.manifest.splits if (rows := outvoted(run, split))}
    _warn(f"{why_unjudged(run, audit)} {VOTED}" if votes else why_unjudged(run, audit))
    nothing = np.empty(0, int)
    samples = [index_samples(run).span(split).start + vote.rows for split, vote in votes.items()]
    return _described(
        run,
        np.concatenate([nothing, *samples]),
        predicted=_names(run, np.concatenate([nothing, *(vote.predicted for vote in votes.values())])),
        confidence=np.concatenate([nothing, *(vote.confidence for vote in votes.values())], dtype=float),
        p_wrong=np.nan,
    )


def duplicates(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each pair, clearest first. Of a leak, ``sample`` is the held-out copy."""
    if not run.feature_layers and not has_texts(run):
        raise AtlasError(NEEDS_FEATURES.format(what="duplicates"))
    audit = AUDIT.require(run)
    index = index_samples(run)
    if not run.feature_layers:
        _warn("This run keeps no features, so only identical texts are listed as duplicates.")
    starts_in_training = index.training[audit.pairs[:, :1]]
    sample, other = np.where(starts_in_training, audit.pairs[:, ::-1], audit.pairs).T
    columns = {
        "sample": index.ids[sample],
        "other": index.ids[other],
        "split": index.split[sample],
        "other_split": index.split[other],
        "true": _names(run, index.labels[sample]),
        "other_true": _names(run, index.labels[other]),
        "similarity": audit.similarity,
        "text": index.texts.array[sample],
        "other_text": index.texts.array[other],
    }
    return pd.DataFrame(columns)


def outliers(run: RunFolder, keys: list[FrameKey]) -> pd.DataFrame:
    """The samples that are far from every class, the remotest first."""
    if not run.feature_layers:
        raise AtlasError(NEEDS_FEATURES.format(what="outliers"))
    audit = AUDIT.require(run)
    return _described(run, audit.outliers, remoteness=audit.remoteness)


def _suggestions(run: RunFolder, audit: Audit, samples: np.ndarray) -> pd.DataFrame:
    for warning in audit.warnings:
        _warn(warning)
    suggested = _names(run, audit.suggested[samples])
    return _described(
        run, samples, predicted=suggested, confidence=audit.confidence[samples], p_wrong=audit.p_wrong[samples]
    )


def _described(run: RunFolder, samples: np.ndarray, **columns: Any) -> pd.DataFrame:
    """A row for each sample: its split, id and label, then the ``columns``, its text and its decision."""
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
