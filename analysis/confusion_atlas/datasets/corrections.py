"""A dataset with the labels of a corrected label table. The dataset's own files are never changed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.datasets.item_tables import given_ids, row_for_row
from confusion_atlas.datasets.label_tables import DROPPED, read_label_table
from confusion_atlas.datasets.mismatches import likely_cause
from confusion_atlas.datasets.samples import NOT_IN_USE, Data, Samples
from confusion_atlas.importers.metadata import Tables, match_ids
from confusion_atlas.runs.left_out import LeftOut
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, counted, listing
from confusion_atlas.values.names import composed, distinct

NO_ROW = -1


def relabelled(data: Data, path: Path | None, tables: Tables | None = None) -> Data:
    """The dataset with the table's labels and without its drops. ``tables`` may give the samples their ids.

    Samples that the table does not name keep their labels, and the splits stay. A table with a decision that
    matches no sample of the whole dataset is refused.
    """
    if path is None:
        return data
    table = read_label_table(path, data.classes)
    samples = _with_table_rows(data, table.index.tolist(), tables)
    is_matched = np.isin(np.arange(len(table)), samples["row"])
    _refuse_unmatched(path, table, is_matched, samples["id"].tolist())

    named = samples[samples["row"] != NO_ROW].join(table.reset_index(drop=True), on="row")
    named_in_use = named[named["position"] != NOT_IN_USE]
    old_labels = np.concatenate([data.train.labels, data.val.labels])
    labels = old_labels.copy()
    labels[named_in_use["position"]] = named_in_use["label"]
    train = _with_labels(data.train, labels[: len(data.train.ids)])
    val = _with_labels(data.val, labels[len(data.train.ids) :])
    if not train.ids or not val.ids:
        raise AtlasError(f"{path.name} drops every sample of a split. Keep some.")

    is_dropped = labels == DROPPED
    is_changed = labels != old_labels
    is_confirmed = np.zeros(len(labels), bool)
    is_confirmed[named_in_use["position"]] = named_in_use["is_confirmed"]

    changes = counted((is_changed & ~is_dropped).sum(), "label")
    notes = [f"{path.name} changes {changes} and drops {counted(is_dropped.sum(), 'sample')}."]
    if unused := named["is_decision"].sum() - named_in_use["is_decision"].sum():
        notes.append(f"{unused:,} further decisions of {path.name} are on samples of the dataset that are not in use.")
    if len(unmatched := table.index[~is_matched]):
        notes.append(
            f"{len(unmatched):,} rows of {path.name} have no decision and name no sample, "
            f"such as {listing(unmatched[:2])}."
        )
    return replace(
        data,
        train=train,
        val=val,
        fingerprint=digest(data.fingerprint, labels) if is_changed.any() else data.fingerprint,
        notes=data.notes + notes,
        left_out=_left_out(named, data.classes),
        confirmed=np.flatnonzero(is_confirmed[~is_dropped]).tolist(),
    )


def _left_out(named: pd.DataFrame, classes: list[str]) -> list[LeftOut]:
    """Those of the samples that the table names which are dropped or not in use."""
    names = distinct(classes)
    rows = named[(named["label"] == DROPPED) | (named["position"] == NOT_IN_USE)]
    return [
        LeftOut(split=split, id=id_, label=None if label == DROPPED else names[label], confirmed=is_confirmed)
        for split, id_, label, is_confirmed in rows[["split", "id", "label", "is_confirmed"]].itertuples(index=False)
    ]


def _with_table_rows(data: Data, table_ids: list[str], tables: Tables | None) -> pd.DataFrame:
    """Samples with their ``id``, ``split`` and ``position``, and the ``row`` of ``table_ids`` that names each.

    Listing the whole dataset can take a pass over a loader, so it is done only if some row is not a used sample's id.
    """
    ids_of_tables = given_ids(data, row_for_row(data, tables))
    ids = ids_of_tables or data.train.ids + data.val.ids
    split_sizes = {"train": len(data.train.ids), **data.held_out}
    in_use = pd.DataFrame(
        {
            "id": ids,
            "split": np.repeat(list(split_sizes), list(split_sizes.values())),
            "position": np.arange(len(ids)),
            "row": match_ids(_as_read(ids), table_ids, paths=False),
        }
    )
    open_rows = np.setdiff1d(np.arange(len(table_ids)), in_use["row"])
    if not len(open_rows):
        return in_use

    whole = data.list_whole()
    whole_ids_of_tables = given_ids(data, row_for_row(data, tables, whole.samples)) if ids_of_tables else None
    samples = whole.samples[["id", "split", "position"]].assign(id=whole_ids_of_tables or whole.samples["id"])
    is_named = in_use["row"] != NO_ROW
    samples = samples[~samples["position"].isin(in_use["position"][is_named])].reset_index(drop=True)
    may_be_paths = whole.own_ids or whole_ids_of_tables is not None
    matches = match_ids(_as_read(samples["id"]), [table_ids[row] for row in open_rows], may_be_paths)
    samples["row"] = np.where(matches < 0, NO_ROW, open_rows[matches])
    # A sample that is in use goes by the id and the split that the run gives it.
    is_used = samples["position"] != NOT_IN_USE
    samples.loc[is_used, ["id", "split"]] = in_use.loc[samples["position"][is_used], ["id", "split"]].to_numpy()
    return pd.concat([in_use[is_named], samples], ignore_index=True)


def _as_read(ids: Sequence[str]) -> list[str]:
    """The ids as they come back from a table's file."""
    return [composed(id_).strip().replace("\\", "/") for id_ in ids]


def _refuse_unmatched(path: Path, table: pd.DataFrame, is_matched: np.ndarray, ids: list[str]) -> None:
    """Raise an error if a decision matches no sample, or if no row matches any."""
    decisions = table["is_decision"].to_numpy()
    if not is_matched.any():
        unmatched = table.index.tolist()
        problem = f"{path.name} names none of the samples, with ids such as {listing(unmatched[:3])}."
    elif unmatched := table.index[decisions & ~is_matched].tolist():
        problem = (
            f"{len(unmatched):,} of the {decisions.sum():,} decisions in {path.name} match no sample of the dataset, "
            f"such as {listing(unmatched[:3])}. None was applied."
        )
    else:
        return
    cause = likely_cause(unmatched, _as_read(ids)) or (
        f"The samples are called {listing(ids[:2])} and so on. The table is probably of another dataset, or those "
        "samples were renamed or removed since. Give the dataset that was reviewed, or delete those rows."
    )
    raise AtlasError(f"{problem} {cause}")


def _with_labels(samples: Samples, labels: np.ndarray) -> Samples:
    """The samples that are not dropped, with those labels."""
    rows = np.flatnonzero(labels != DROPPED)
    kept = samples.take(rows)
    kept.labels = labels[rows]
    return kept
