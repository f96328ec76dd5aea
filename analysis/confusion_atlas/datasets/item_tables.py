"""Metadata that comes as DataFrames with a row for each item of a Dataset."""

import pandas as pd

from confusion_atlas.datasets.samples import ROW, SOURCE, Data
from confusion_atlas.importers.metadata import Tables, as_details, id_column
from confusion_atlas.values.errors import AtlasError, listing


def details_of(data: Data) -> pd.DataFrame:
    """Of the training samples and then the held-out ones, with their ``id``."""
    parts = [pd.DataFrame({"id": part.ids}).join(part.details) for part in (data.train, data.val)]
    return pd.concat(parts, ignore_index=True)


def row_for_row(data: Data, tables: Tables | None) -> pd.DataFrame | None:
    """Each sample's row of the tables, or ``None`` for a table that names its samples by their ids."""
    if tables is None:
        return None
    datasets, details = data.datasets, details_of(data)
    if isinstance(tables, pd.DataFrame):
        key = id_column(tables.columns)
        if key is not None and (data.own_ids or not datasets or tables[key].astype(str).isin(details["id"]).any()):
            return None
        # One table belongs to the validation dataset if it fits both, and to every loader of its dataset.
        fitting = [own for own in reversed(datasets.values()) if own[1] == len(tables)]
        tables = {split: tables for split, own in datasets.items() if own in fitting[:1]}
    if not tables or any(datasets.get(split, (0, -1))[1] != len(table) for split, table in tables.items()):
        sizes = listing(f"{split} has {length:,}" for split, (_, length) in datasets.items())
        raise AtlasError(
            f"The metadata needs a column called id that names the samples ({listing(details['id'][:2])}), or "
            f"a row for each item of a Dataset ({sizes or 'there is none'}). Give a dict for a table of each split."
        )
    rows = {split: details[ROW][details[SOURCE] == split] for split in tables}
    added = pd.concat([as_details(tables[split]).iloc[own].set_axis(own.index) for split, own in rows.items()])
    return added.reindex(details.index)


def given_ids(data: Data, added: pd.DataFrame | None) -> list[str] | None:
    """The ids in those rows, where they take the place of the ones made from row numbers."""
    if added is None or "id" not in added or data.own_ids or added["id"].isna().any() or not added["id"].is_unique:
        return None
    return list(added["id"].astype(str))
