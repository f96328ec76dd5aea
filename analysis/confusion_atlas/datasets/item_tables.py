"""Metadata that comes as DataFrames with a row for each item of a Dataset."""

from collections.abc import Mapping

import pandas as pd

from confusion_atlas.datasets.samples import ROW, SOURCE, Data
from confusion_atlas.importers.metadata import Tables, as_details, id_column
from confusion_atlas.values.errors import AtlasError, listing


def details_of(data: Data) -> pd.DataFrame:
    """The ``id`` and the details of the training samples and then the held-out ones."""
    parts = [pd.DataFrame({"id": part.ids}).join(part.details) for part in (data.train, data.val)]
    return pd.concat(parts, ignore_index=True)


def row_for_row(data: Data, tables: Tables | None, samples: pd.DataFrame | None = None) -> pd.DataFrame | None:
    """Each sample's row of the tables, or ``None`` for a table that names its samples by their ids.

    The samples are those in use, unless ``samples`` lists others of the same loaders.
    """
    if tables is None:
        return None
    if samples is None:
        samples = details_of(data)
    if isinstance(tables, pd.DataFrame):
        if _is_joined_on_ids(tables, data, samples["id"]):
            return None
        tables = _for_each_split(tables, data)
    lengths = {split: length for split, (_, length) in data.datasets.items()}
    if not tables or any(lengths.get(split) != len(table) for split, table in tables.items()):
        sizes = listing(f"{split} has {length:,}" for split, length in lengths.items())
        raise AtlasError(
            f"The metadata needs a column called id that names the samples ({listing(samples['id'][:2])}), or "
            f"a row for each item of a Dataset ({sizes or 'there is none'}). Give a dict for a table of each split."
        )
    parts = []
    for split, table in tables.items():
        rows = samples.loc[samples[SOURCE] == split, ROW]
        parts.append(as_details(table).iloc[rows].set_axis(rows.index))
    return pd.concat(parts).reindex(samples.index)


def _is_joined_on_ids(table: pd.DataFrame, data: Data, ids: pd.Series) -> bool:
    """Whether the table's ids name the samples. Otherwise they are new ids, for samples that have only row numbers."""
    column = id_column(table.columns)
    if column is None:
        return False
    return data.own_ids or not data.datasets or bool(table[column].astype(str).isin(ids).any())


def _for_each_split(table: pd.DataFrame, data: Data) -> Mapping[str, pd.DataFrame]:
    """The table for every loader over the dataset of its length. If several datasets fit, that is the held-out one."""
    fitting = [identity for identity, length in data.datasets.values() if length == len(table)]
    return {split: table for split, (identity, _) in data.datasets.items() if fitting and identity == fitting[-1]}


def given_ids(data: Data, added: pd.DataFrame | None) -> list[str] | None:
    """The ids in the ``added`` rows, where they take the place of the ones made from row numbers."""
    if added is None or data.own_ids or "id" not in added:
        return None
    ids = added["id"]
    return list(ids.astype(str)) if ids.notna().all() and ids.is_unique else None
