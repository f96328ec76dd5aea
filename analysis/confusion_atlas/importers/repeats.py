"""Ids that come twice within one frame."""

import numpy as np
import pandas as pd

from confusion_atlas.importers.columns import column_option
from confusion_atlas.importers.labels import ScoreColumns
from confusion_atlas.importers.predictions import KEYS
from confusion_atlas.runs.samples import METADATA
from confusion_atlas.values.errors import AtlasError, counted, listing


def without_repeats(table: pd.DataFrame, scores: ScoreColumns | None) -> tuple[np.ndarray | None, list[str]]:
    """The rows to keep, or ``None`` for all, and a note. An id that comes again with other values is refused.

    A rater may be shown a sample again, so raters' rows all stay, and only their true labels have to agree.
    """
    if "id" not in table or "count" in table or table["id"].is_unique:
        return None, []
    keys = [*KEYS, "id", "rater"] if "rater" in table else [*KEYS, "id"]
    samples = table.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    first_row = np.unique(samples, return_index=True)[1][samples]
    is_repeat = (first_row != np.arange(len(table))) & (table["id"] != "").to_numpy(bool)
    repeats = np.flatnonzero(is_repeat)
    if not len(repeats):
        return None, []

    compared = ["true"] if "rater" in table else [name for name in table if name not in keys]
    differs = {name: _differs(table[name], repeats, first_row[repeats]) for name in compared}
    if scores is not None and "rater" not in table:
        differs["scores"] = ~np.isclose(scores.values[repeats], scores.values[first_row[repeats]]).all(1)
    differing = [name for name, rows in differs.items() if rows.any()]
    if differing:
        example = table["id"].iloc[repeats[differs[differing[0]].argmax()]]
        raise _conflict(table, keys, differing, example)

    examples = listing(table["id"].iloc[repeats].unique()[:3])
    rows = counted(len(repeats), "row")
    if "rater" in table:
        return None, [f"Counted again: {rows} in which a rater labels a sample once more, such as {examples}."]
    note = f"Left out: {rows} that only repeated an earlier one, as a sampler's padding does, such as {examples}."
    return np.flatnonzero(~is_repeat), [note]


def _differs(column: pd.Series, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    codes, _ = pd.factorize(column)
    return codes[rows] != codes[others]


def _conflict(table: pd.DataFrame, keys: list[str], differing: list[str], example: str) -> AtlasError:
    """The error for ids that repeat with other values. It names the column that tells the repeats apart."""
    names = listing(name.removeprefix(METADATA) for name in differing)
    problem = (
        f"The id {example!r} comes more than once in one epoch, layer and split, and the repeats differ in {names}."
    )
    not_ids = "If the ids do not name single samples, add --column id= to keep them as metadata."
    distinct_rows = table.drop_duplicates()
    telling = [
        name for name in differing if name.startswith(METADATA) and not distinct_rows.duplicated([*keys, name]).any()
    ]
    if not telling:
        return AtlasError(f"{problem} Keep one row for each sample. {not_ids}")
    stored = min(telling, key=lambda name: table[name].nunique())
    column = stored.removeprefix(METADATA)
    values = table[stored].dropna().unique()
    return AtlasError(
        f"{problem} Each comes once for each {column} ({listing(values, 4)}). Keep the rows of one {column}, or add "
        f"{column_option('layer', column)} to read each as a layer, which compare chooses as in "
        f"FILE@layer={values[0]}. For people, add {column_option('rater', column)}. {not_ids}"
    )
