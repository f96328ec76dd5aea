"""The tables of a run's frames, and every table by name."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.analyses.registry import ANALYSES
from confusion_atlas.audit.stored import p_wrong
from confusion_atlas.findings import ranking
from confusion_atlas.graphs.metrics import degrees
from confusion_atlas.graphs.significance import edge_tests, wilson
from confusion_atlas.review.tables import REVIEW_TABLES
from confusion_atlas.runs.unusable import read_unusable
from confusion_atlas.slices.tables import slices
from confusion_atlas.values.errors import AtlasError, AtlasWarning, unknown
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.classes import scores_by_class
from confusion_atlas.views.declarations import KEY_COLUMNS, Table
from confusion_atlas.views.samples import Filter, matching, nearest_key, sample_rows
from confusion_atlas.views.statistics import chances, stabilities
from confusion_atlas.views.viewed_run import ViewedRun


def _stacked(
    keys: list[FrameKey], columns: list[str], columns_of: Callable[[FrameKey], Mapping[str, Any]]
) -> pd.DataFrame:
    """Each frame's rows beneath each other, after the columns that name the frame."""
    parts = [pd.DataFrame({**dict(zip(KEY_COLUMNS, key, strict=True)), **columns_of(key)}) for key in keys]
    parts = [part.astype({"lambda": float}) for part in parts]
    stacked = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    return stacked.reindex(columns=KEY_COLUMNS + columns)


def confusions(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each cell of the confusion matrices that is not zero."""
    names = np.array(run.classes, dtype=object)

    def columns_of(key: FrameKey) -> dict[str, Any]:
        cells = run.confusions(key)
        return {"true": names[cells.true], "predicted": names[cells.predicted], "count": cells.count}

    return _stacked(keys, ["true", "predicted", "count"], columns_of)


def metrics(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each frame, with every metric and what chance gives for it."""
    types = {name: dtype for metric in run.metrics.values() for name, dtype in metric.columns.items()}
    rows = []
    for key in keys:
        values = run.views.metrics(key) | chances(run, key).columns()
        rows.append([*key, *map(values.get, types), run.control(key)])
    types |= {"accuracy_control": "float"}
    return pd.DataFrame(rows, columns=[*KEY_COLUMNS, *types]).astype({"lambda": float, **types})


def classes(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each class in each frame, with its place in the graph and its scores."""

    def columns_of(key: FrameKey) -> dict[str, Any]:
        cells = run.confusions(key)
        partition = run.views.partition(key)
        in_degree, out_degree = degrees(cells)
        community = pd.Series(partition.community, dtype="Int64").mask(partition.community < 0)
        names = {group.id: run.community_name(group) for group in partition.communities}
        return {
            **scores_by_class(run, key),
            "community": community,
            "community_name": community.map(names),
            "stability": stabilities(run, key),
            "in_degree": in_degree,
            "out_degree": np.where(cells.support > 0, out_degree, np.nan),
        }

    graph = ["class", "community", "community_name", "stability", "in_degree", "out_degree", "samples"]
    scores = ["precision", "recall", "recall_low", "recall_high", "f1", "train_samples", "taken_for", "taken_for_rate"]
    return _stacked(keys, graph + scores, columns_of)


def edges(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each confusion, with its share of the true class. The interval and the test need counts."""
    names = np.array(run.classes, dtype=object)

    def columns_of(key: FrameKey) -> dict[str, Any]:
        cells = run.confusions(key)
        support = cells.support[cells.true]
        columns = {"true": names[cells.true], "predicted": names[cells.predicted], "rate": cells.count / support}
        if cells.counted:
            columns["low"], columns["high"] = wilson(cells.count, support)
            columns |= vars(edge_tests(cells))
        return {name: column[cells.errors] for name, column in columns.items()}

    return _stacked(keys, ["true", "predicted", "rate", "low", "high", "expected", "q"], columns_of)


def probes(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each frame of a probe, with how that was fitted."""
    reports = {key: report for key in keys if (report := run.records[key].probe)}

    def columns_of(key: FrameKey) -> dict[str, Any]:
        report = reports[key]
        return {**vars(report), "losses": None, "passes": [len(report.losses)], "loss": report.losses[-1]}

    return _stacked(list(reports), ["features", "pooling", "penalty", "converged", "passes", "loss"], columns_of)


def samples(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each sample, with the prediction of the frame that is meant for its split."""
    if not keys:
        raise AtlasError("The run has no such frame.")
    main = run.resolver.best_of(keys)
    parts = []
    for split in dict.fromkeys([*run.listed_splits, main.split]):
        of_split = [key for key in keys if key.split == split]
        key = run.resolver.best_of(of_split) if of_split else nearest_key(run, main, split)
        if key is None:
            continue
        rows = matching(run, key, Filter(), "stored")
        part = sample_rows(run, key, rows)
        part.insert(part.columns.get_loc("confidence") + 1, "p_wrong", p_wrong(run.default, split, rows))
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def findings(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each finding, the weightiest first."""
    listed = ranking.findings(run)
    if listed.obstacle:
        warnings.warn(listed.obstacle, AtlasWarning, stacklevel=4)
    rows = []
    for finding in listed.found:
        true, predicted = (None if index is None else run.classes[index] for index in (finding.true, finding.predicted))
        rows.append([*finding.key, finding.kind, true, predicted, finding.score, finding.text, finding.cause])
    columns = [*KEY_COLUMNS, "kind", "true", "predicted", "score", "text", "cause"]
    listing = pd.DataFrame(rows, columns=columns).astype({"lambda": float, "score": float})
    return listing.assign(points=100 * listing["score"])


def unusable(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each file that an inspection found to be unreadable or blank."""
    files = read_unusable(run.path)
    if files is None:
        raise AtlasError("This run has no list of unreadable and blank files. `confusion-atlas inspect` makes one.")
    return pd.DataFrame([(file.id, file.problem) for file in files], columns=["sample", "problem"])


def all_tables() -> dict[str, Table]:
    """By name: those of the frames, of each analysis, and of the review."""
    of_frames = (confusions, metrics, classes, samples, slices, edges, probes, findings, unusable)
    of_analyses = {name: build for analysis in ANALYSES for name, build in analysis.tables.items()}
    return {**{build.__name__: build for build in of_frames}, **of_analyses, **REVIEW_TABLES}


def table(run: ViewedRun, name: str, only: Mapping[str, object] | None = None) -> pd.DataFrame:
    """The named table. ``only`` keeps the rows with those values in their key columns, and computes no others."""
    tables = all_tables()
    if name not in tables:
        raise unknown("table", name, tables)
    wanted = {column: value for column, value in (only or {}).items() if value is not None}
    keys = [key for key in run.records if wanted.items() <= set(zip(KEY_COLUMNS, key, strict=True))]
    rows = tables[name](run, keys)
    for column in wanted.keys() & set(rows):
        rows = rows[rows[column] == wanted[column]]
    return rows.reset_index(drop=True)
