"""A split's samples and their thumbnails, as Parquet files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from confusion_atlas.store.archives import DamagedFile
from confusion_atlas.store.files import replacing

THUMBNAILS_PER_GROUP = 128


def sample_table(ids: Sequence[str] | None, labels: np.ndarray, **columns: Sequence[str] | None) -> pa.Table:
    """Without ``ids``, a sample is known by its row. The further columns are ``text`` and ``rater``."""
    texts = {
        name: pa.array(column, pa.string()) for name, column in {"id": ids, **columns}.items() if column is not None
    }
    return pa.table({"true": labels.astype(np.int32), **texts})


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


def write_thumbnails(path: Path, jpegs: Sequence[bytes | None]) -> None:
    with replacing(path) as file:
        table = pa.table({"jpeg": pa.array(jpegs, pa.binary())})
        pq.write_table(table, file, THUMBNAILS_PER_GROUP, compression="zstd", use_dictionary=False)


def read_thumbnails(path: Path, rows: Sequence[int]) -> list[bytes | None]:
    """Reads only the row groups that hold ``rows``."""
    try:
        with pq.ParquetFile(path) as file:
            size = file.metadata.row_group(0).num_rows
            groups = {group: file.read_row_group(group)["jpeg"] for group in {row // size for row in rows}}
        return [groups[row // size][row % size].as_py() for row in rows]
    except (OSError, LookupError, pa.ArrowException) as error:
        raise DamagedFile(path) from error
