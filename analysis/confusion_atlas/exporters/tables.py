"""A run's tables. Each starts with the columns that key a frame."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.analyses.registry import ANALYSES
from confusion_atlas.audit.stored import p_wrong
from confusion_atlas.findings.ranking import findings as run_findings
from confusion_atlas.graphs.metrics import degrees
from confusion_atlas.graphs.significance import edge_tests, wilson
from confusion_atlas.review.tables import REVIEW_TABLES
from confusion_atlas.slices.frames import search_frame
from confusion_atlas.values.errors import AtlasError, AtlasWarning, unknown
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.classes import scores_by_class
from confusion_atlas.views.declarations import Table
from confusion_atlas.views.samples import Filter, matching, nearest_key, sample_rows
from confusion_atlas.views.statistics import chances, stabilities
from confusion_atlas.views.viewed_run import ViewedRun

KEY_COLUMNS = ["epoch", "layer", "lambda", "split", "seed"]
Keys = list[FrameKey]


def _stack(keys: Keys, columns: list[str], rows_of: Callable[[FrameKey], Mapping[str, Any] | None]) -> pd.DataFrame:
    parts = []
    for key in keys:
        if (rows := rows_of(key)) is not None:
            parts.append(pd.DataFrame({**dict(zip(KEY_COLUMNS, key, strict=True)), **rows}).astype({"lambda": float}))
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    return table.reindex(columns=KEY_COLUMNS + columns)


def confusions(run: ViewedRun, keys: Keys) -> pd.DataFrame:
    names = np.array(run.classes, dtype=object)

    def rows(key: FrameKey) -> dict[str, Any]:
        cells = run.confusions(key)
        return {"true": names[cells.true], "predicted": names[cells.predicted], "count": cells.count}

    return _stack(keys, ["true", "predicted", "count"], rows)


def metrics(run: ViewedRun, keys: Keys) -> pd.DataFrame:
    types = {name: dtype for metric in run.metrics.values() for name, dtype in metric.columns.items()}
    rows = [[*key, *map((run.views.metrics(key) | chances(run, key).columns()).get, types)] for key in keys]
    found = pd.DataFrame(rows, columns=[*KEY_COLUMNS, *types]).astype({"lambda": float, **types})
    return found.assign(accuracy_control=np.array(list(map(run.control, keys)), float))


def classes(run: ViewedRun, keys: Keys) -> pd.DataFrame:
    def rows(key: FrameKey) -> dict[str, Any]:
        cells, view = run.confusions(key), run.views.partition(key)
        in_degree, out_degree = degrees(cells)
        community = pd.Series(view.community, dtype="Int64").mask(view.community < 0)
        return {
            **scores_by_class(run, key),
            "community": community,
            "community_name": community.map({found.id: run.community_name(found) for found in view.communities}),
            "stability": stabilities(run, key),
            "in_degree": in_degree,
            "out_degree": np.where(cells.support > 0, out_degree, np.nan),
        }

    graph = ["class", "community", "community_name", "stability", "in_degree", "out_degree", "samples"]
    scores = ["precision", "recall", "recall_low", "recall_high", "f1", "train_samples", "taken_for", "taken_for_rate"]
    return _stack(keys, graph + scores, rows)


def _outcome(run: ViewedRun, keys: Keys) -> FrameKey:
    """The frame closest to the model's own last predictions."""
    if not keys:
        raise AtlasError("The run has no such frame.")
    return run.resolver.best_of(keys)


def samples(run: ViewedRun, keys: Keys) -> pd.DataFrame:
    main = _outcome(run, keys)
    parts = []
    for split in dict.fromkeys([*run.listed_splits, main.split]):
        own = [key for key in keys if key.split == split]
        if key := _outcome(run, own) if own else nearest_key(run, main, split):
            rows = matching(run, key, Filter(), "stored")
            parts.append(sample_rows(run, key, rows))
            parts[-1].insert(5, "p_wrong", p_wrong(run.default, split, rows))
    return pd.concat(parts, ignore_index=True)


def slices(run: ViewedRun, keys: Keys) -> pd.DataFrame:
    key, columns = _outcome(run, keys), ["column", "value", "class", "samples", "accuracy", "accuracy_elsewhere", "q"]
    found = search_frame(run.default, key).found
    named = found.assign(**{"class": found["class"].map(dict(enumerate(run.classes))).astype(object)})
    return _stack([key], columns, lambda key: dict(named[columns]))


def probes(run: ViewedRun, keys: Keys) -> pd.DataFrame:
    def rows(key: FrameKey) -> dict[str, Any] | None:
        probe = run.records[key].probe
        return (
            None
            if probe is None
            else {**vars(probe), "losses": None, "passes": [len(probe.losses)], "loss": probe.losses[-1]}
        )

    return _stack(keys, ["features", "pooling", "penalty", "converged", "passes", "loss"], rows)


def edges(run: ViewedRun, keys: Keys) -> pd.DataFrame:
    names = np.array(run.classes, dtype=object)

    def rows(key: FrameKey) -> dict[str, Any]:
        cells = run.confusions(key)
        support = cells.support[cells.true]
        found = {
            "true": names[cells.true],
            "predicted": names[cells.predicted],
            "rate": cells.count / support,
        }
        if cells.counted:
            found |= dict(zip(("low", "high"), wilson(cells.count, support), strict=True)) | vars(edge_tests(cells))
        return {name: column[cells.errors] for name, column in found.items()}

    return _stack(keys, ["true", "predicted", "rate", "low", "high", "expected", "q"], rows)


def findings(run: ViewedRun, keys: Keys) -> pd.DataFrame:
    listed, names = run_findings(run), dict[int | None, str](enumerate(run.classes))
    if listed.obstacle:
        warnings.warn(listed.obstacle, AtlasWarning, stacklevel=4)
    rows = [
        [
            *found.key,
            found.kind,
            names.get(found.true),
            names.get(found.predicted),
            found.score,
            found.text,
            found.cause,
        ]
        for found in listed.found
    ]
    columns = [*KEY_COLUMNS, "kind", "true", "predicted", "score", "text", "cause"]
    return pd.DataFrame(rows, columns=columns).astype({"lambda": float})


_TABLES_OF_FRAMES = (confusions, metrics, classes, samples, slices, edges, probes, findings)


def all_tables() -> dict[str, Table]:
    """By name: those of the frames, of each analysis, and of the review."""
    of_frames = {build.__name__: build for build in _TABLES_OF_FRAMES}
    of_analyses = {name: build for analysis in ANALYSES for name, build in analysis.tables.items()}
    return {**of_frames, **of_analyses, **REVIEW_TABLES}


def table(run: ViewedRun, name: str, only: Mapping[str, object] | None = None) -> pd.DataFrame:
    """``only`` keeps the rows with those values in their key columns, and computes no others."""
    if name not in all_tables():
        raise unknown("table", name, all_tables())
    wanted = {column: value for column, value in (only or {}).items() if value is not None}
    keys = [
        key for key in run.records if all(key[KEY_COLUMNS.index(column)] == value for column, value in wanted.items())
    ]
    found = all_tables()[name](run, keys)
    for column in wanted.keys() & set(found):
        found = found[found[column] == wanted[column]]
    return found.reset_index(drop=True)
