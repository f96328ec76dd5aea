"""A split's samples and their thumbnails, as Parquet files."""

import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from confusion_atlas.store.damage import DamagedFile
from confusion_atlas.store.files import replacing

THUMBNAILS_PER_GROUP = 128
METADATA = "metadata."
"""What the name of a user's column is stored behind."""
_OWN_IDS = b"own_ids"
_MADE_ID = re.compile(r"(train|val|test)/\d+|.+\.(csv|tsv|txt|xlsx|parquet):\d+", re.IGNORECASE)


def sample_table(labels: np.ndarray, details: pd.DataFrame, own_ids: bool) -> pa.Table:
    """``details`` has any of ``id``, ``text``, ``rater``, ``width``, ``height`` and the user's columns."""
    columns = {"true": pa.array(labels.astype(np.int32))}
    for name in details:
        column = pa.array(details[name], from_pandas=True)
        columns[name] = column.cast(pa.string()) if pa.types.is_large_string(column.type) else column
    return pa.table(columns, metadata={_OWN_IDS: "true" if own_ids else "false"})


def has_own_ids(samples: pa.Table, of_activations: bool) -> bool:
    if "id" not in samples.column_names:
        return False
    if stated := (samples.schema.metadata or {}).get(_OWN_IDS):
        return bool(stated == b"true")
    # The first release did not say, but the ids that it made are easily told.
    return not of_activations and not all(_MADE_ID.fullmatch(id_ or "") for id_ in samples["id"][:100].to_pylist())


def combined(held: pa.Table | None, new: pa.Table, dropped: Collection[str]) -> pa.Table:
    """``new``, with the columns that only ``held`` has of the same samples. Row numbers never replace a user's ids."""
    if held is not None and held["true"].equals(new["true"]):
        if (held.schema.metadata or {}).get(_OWN_IDS) == b"true" and not has_own_ids(new, False):
            new = new.select([name for name in new.column_names if name != "id"])
            new = new.replace_schema_metadata(held.schema.metadata)
        for name in held.column_names:
            new = new if name in new.column_names else new.append_column(name, held[name])
    return new.select([name for name in new.column_names if name not in dropped])


def write_samples(path: Path, samples: pa.Table) -> None:
    with replacing(path) as file:
        pq.write_table(samples, file, compression="zstd")


def read_samples(path: Path) -> pa.Table:
    try:
        samples = pq.ParquetFile(path).read()
        samples.field("true")
    except (OSError, KeyError, pa.ArrowException) as error:
        raise DamagedFile(path) from error
    return samples


def write_thumbnails(path: Path, jpegs: Iterable[bytes | None]) -> None:
    """Holds one row group at a time."""
    schema, coming = pa.schema({"jpeg": pa.binary()}), iter(jpegs)
    with (
        replacing(path) as file,
        pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=False, write_statistics=False) as writer,
    ):
        while group := list(itertools.islice(coming, THUMBNAILS_PER_GROUP)):
            writer.write_table(pa.table({"jpeg": group}, schema))


def read_thumbnails(path: Path, rows: Sequence[int]) -> list[bytes | None]:
    """Reads only the row groups that hold ``rows``."""
    try:
        with pq.ParquetFile(path) as file:
            size = file.metadata.row_group(0).num_rows
            groups = {group: file.read_row_group(group)["jpeg"] for group in {row // size for row in rows}}
        return [groups[row // size][row % size].as_py() for row in rows]
    except (OSError, LookupError, pa.ArrowException) as error:
        raise DamagedFile(path) from error
