"""A run's tables. Each starts with the columns that key a frame."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.errors import unknown
from confusion_atlas.frames import FrameKey
from confusion_atlas.graphs.metrics import degrees
from confusion_atlas.runs.viewing import ViewedRun

KEY_COLUMNS = ["epoch", "layer", "lambda", "split", "seed"]


def _stack(run: ViewedRun, columns: list[str], rows_of: Callable[[FrameKey], Mapping[str, Any] | None]) -> pd.DataFrame:
    parts = []
    for key in run.records:
        if (rows := rows_of(key)) is not None:
            parts.append(pd.DataFrame({**dict(zip(KEY_COLUMNS, key, strict=True)), **rows}).astype({"lambda": float}))
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    return table.reindex(columns=KEY_COLUMNS + columns)


def confusions(run: ViewedRun) -> pd.DataFrame:
    names = np.array(run.classes, dtype=object)

    def rows(key: FrameKey) -> dict[str, Any]:
        cells = run.confusions(key)
        return {"true": names[cells.true], "predicted": names[cells.predicted], "count": cells.count}

    return _stack(run, ["true", "predicted", "count"], rows)


def metric_names(run: ViewedRun) -> list[str]:
    by_grouping = [f"{kind}_{name}" for kind in ("assortativity", "ami") for name in run.manifest.groupings]
    return ["accuracy", "balanced_accuracy", "modularity", "communities", "sparsity", *by_grouping]


def metrics(run: ViewedRun) -> pd.DataFrame:
    names = metric_names(run)
    rows = [[*key, *map(view.metrics.get, names)] for key, view in run.views.items()]
    types = {"lambda": float, **dict.fromkeys(names, float), "communities": "Int64"}
    return pd.DataFrame(rows, columns=KEY_COLUMNS + names).astype(types)


def classes(run: ViewedRun) -> pd.DataFrame:
    def rows(key: FrameKey) -> dict[str, Any]:
        cells, view = run.confusions(key), run.views[key]
        in_degree, out_degree = degrees(cells)
        community = pd.Series(view.community, dtype="Int64").mask(view.community < 0)
        return {
            "class": run.classes,
            "community": community,
            "community_name": community.map({found.id: run.community_name(found) for found in view.communities}),
            "in_degree": in_degree,
            "out_degree": np.where(cells.support > 0, out_degree, np.nan),
            "samples": pd.array(cells.support if cells.counted else [None] * cells.classes, dtype="Int64"),
        }

    return _stack(run, ["class", "community", "community_name", "in_degree", "out_degree", "samples"], rows)


def probes(run: ViewedRun) -> pd.DataFrame:
    def rows(key: FrameKey) -> dict[str, Any] | None:
        probe = run.records[key].probe
        return None if probe is None else {**vars(probe), "losses": None, "passes": [len(probe.losses)], "loss": probe.losses[-1]}

    return _stack(run, ["features", "pooling", "penalty", "converged", "passes", "loss"], rows)


TABLES: dict[str, Callable[[ViewedRun], pd.DataFrame]] = {
    table.__name__: table for table in (confusions, metrics, classes, probes)
}


def table(run: ViewedRun, name: str) -> pd.DataFrame:
    if name not in TABLES:
        raise unknown("table", name, TABLES)
    return TABLES[name](run)
