"""A split's samples and their thumbnails, as Parquet files."""

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from confusion_atlas.runs.damage import DamagedFile
from confusion_atlas.runs.files import replacing

THUMBNAILS_PER_GROUP = 128
"""Showing one image reads its whole row group, so the groups are small."""
METADATA = "metadata."
"""What the name of a user's column is stored behind."""
RAW_ANSWER = METADATA + "raw_answer"
"""The column with a language model's answers as they were written. It is an outcome, so nothing is sliced by it."""
_OWN_IDS = b"own_ids"
_MADE_ID = re.compile(r"(train|val|test)/\d+|.+\.(csv|tsv|txt|xlsx|parquet):\d+", re.IGNORECASE)


def sample_table(labels: np.ndarray, details: pd.DataFrame, own_ids: bool) -> pa.Table:
    """A split's table. ``details`` has any of ``id``, ``text``, ``rater``, ``width``, ``height`` and metadata."""
    columns = {"true": pa.array(labels.astype(np.int32))}
    for name in details:
        column = pa.array(details[name], from_pandas=True)
        columns[name] = column.cast(pa.string()) if pa.types.is_large_string(column.type) else column
    return with_own_ids(pa.table(columns), own_ids)


def has_own_ids(samples: pa.Table) -> bool:
    """Whether the samples have ids that the user gave, and not ones made from row numbers."""
    return "id" in samples.column_names and (samples.schema.metadata or {}).get(_OWN_IDS) == b"true"


def with_own_ids(samples: pa.Table, own_ids: bool) -> pa.Table:
    """The table, marked as having ids that the user gave, or not."""
    return samples.replace_schema_metadata({**(samples.schema.metadata or {}), _OWN_IDS: str(own_ids).lower()})


def write_samples(path: Path, samples: pa.Table) -> None:
    """Write a split's table, whole or not at all."""
    with replacing(path) as file:
        pq.write_table(samples, file, compression="zstd")


def read_samples(path: Path, kind_of_input: str | None) -> pa.Table:
    """A split's table, which always says whether its ids are the user's own."""
    try:
        samples = pq.ParquetFile(path).read()
        samples.field("true")
    except (OSError, KeyError, pa.ArrowException) as error:
        raise DamagedFile(path) from error
    if "id" not in samples.column_names or _OWN_IDS in (samples.schema.metadata or {}):
        return samples
    # Release 0.1 did not say, but the ids that it made are easily told.
    first_ids = samples["id"][:100].to_pylist()
    made = kind_of_input == "activations" or all(_MADE_ID.fullmatch(id_ or "") for id_ in first_ids)
    return with_own_ids(samples, not made)


def write_thumbnails(path: Path, jpegs: Iterable[bytes | None]) -> None:
    """Write a split's JPEGs, with only one row group in memory at a time."""
    schema = pa.schema({"jpeg": pa.binary()})
    remaining = iter(jpegs)
    with (
        replacing(path) as file,
        pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=False, write_statistics=False) as writer,
    ):
        while group := list(itertools.islice(remaining, THUMBNAILS_PER_GROUP)):
            writer.write_table(pa.table({"jpeg": group}, schema))


def read_thumbnails(path: Path, rows: Sequence[int]) -> list[bytes | None]:
    """The JPEG of each row, or ``None`` where it has none. Only the row groups that hold them are read."""
    try:
        with pq.ParquetFile(path) as file:
            group_size = file.metadata.row_group(0).num_rows
            wanted = {row // group_size for row in rows}
            groups = {group: file.read_row_group(group)["jpeg"] for group in wanted}
        return [groups[row // group_size][row % group_size].as_py() for row in rows]
    except (OSError, LookupError, pa.ArrowException) as error:
        raise DamagedFile(path) from error
