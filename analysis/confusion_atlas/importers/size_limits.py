"""How large a file may be. A larger one is refused before it can exhaust the memory."""

import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from confusion_atlas.values.errors import AtlasError

MAX_ROWS = 20_000_000
MAX_BYTES = 10**9
"""A table is held in memory whole, and takes more there than in its file."""
MAX_MATRIX_BYTES = 4 * 10**9
"""A ``.npy`` file is read a few rows at a time, so it may be larger."""

_BLOCK_BYTES = 2**22
_SHORTEN = "Total equal rows in a count column, or give a file for each epoch."


def check_file_size(path: Path) -> None:
    if path.suffix.lower() == ".npy":
        limit, advice = MAX_MATRIX_BYTES, "Give a table with the columns true, predicted and count."
    else:
        limit, advice = MAX_BYTES, _SHORTEN
    size = path.stat().st_size
    if size > limit:
        raise AtlasError(f"{path.name} has {size / 1e9:.1f} GB, and the limit is {limit / 1e9:g} GB. {advice}")


def checked_text_size(path: Path) -> int:
    """The number of bytes in a text file, once it is unpacked. Too many bytes or lines are refused."""
    size = 0
    lines = 0
    with pa.input_stream(path, compression="detect") as stream:
        while block := stream.read(_BLOCK_BYTES):
            size += len(block)
            lines += block.count(b"\n")
            if size > MAX_BYTES:
                raise _unpacks_to(path, f"more than {MAX_BYTES / 1e9:g}")
    _check_rows(path, lines - 1)
    return size


def check_workbook_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_BYTES:
        raise _unpacks_to(path, f"{size / 1e9:.1f}")


def check_parquet_size(path: Path, columns: list[str]) -> None:
    """Refuse a file whose ``columns`` would exceed the limits as a text table, where a number has two digits."""
    metadata = pq.read_metadata(path)
    _check_rows(path, metadata.num_rows)
    wanted = set(columns)
    size = 0
    texts = set()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            name = chunk.path_in_schema
            if name in wanted or name.partition(".")[0] in wanted:
                size += max(2 * chunk.num_values, chunk.total_uncompressed_size // 4)
            if name in wanted and chunk.physical_type == "BYTE_ARRAY":
                texts.add(name)
    if size <= MAX_BYTES:
        size += _repeated_text_bytes(path, sorted(texts))
    if size > MAX_BYTES:
        raise _unpacks_to(path, f"{size / 1e9:.1f}")


def _repeated_text_bytes(path: Path, columns: list[str]) -> int:
    """The length of the columns' texts. Parquet stores a repeated text once, and it is measured in that form."""
    size = 0
    with pq.ParquetFile(path, read_dictionary=columns) as file:
        for name in columns:
            for texts in file.read([name]).column(0).chunks:
                if pa.types.is_dictionary(texts.type):
                    size += pc.sum(pc.binary_length(texts.dictionary).take(texts.indices)).as_py() or 0
    return size


def _check_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise AtlasError(f"{path.name} has {rows:,} rows, and the limit is {MAX_ROWS:,}. {_SHORTEN}")


def _unpacks_to(path: Path, gigabytes: str) -> AtlasError:
    return AtlasError(
        f"{path.name} unpacks to {gigabytes} GB, and the limit is {MAX_BYTES / 1e9:g} GB. "
        f"Leave long columns out. {_SHORTEN}"
    )
