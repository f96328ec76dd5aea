"""Tables whose cells have types and may be nested, as in Parquet and JSON, made flat."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from confusion_atlas.importers.size_limits import check_parquet_size


def read_parquet(path: Path) -> pd.DataFrame:
    """The file's table. Of a column of embedded images, only their paths are read."""
    schema = pq.read_schema(path)
    columns = [f"{field.name}.path" if _is_embedded_file(field) else field.name for field in schema]
    check_parquet_size(path, columns)
    with pq.ParquetFile(path, pre_buffer=False) as file:
        table = file.read(columns).to_pandas(split_blocks=True, self_destruct=True)
    return table.reset_index(drop=not any(table.index.names))


def _is_embedded_file(field: pa.Field) -> bool:
    """Whether a column holds images or sounds as Hugging Face ``datasets`` stores them."""
    return pa.types.is_struct(field.type) and {child.name for child in field.type} == {"bytes", "path"}


def schema_class_names(path: Path) -> dict[str, list[str]]:
    """The names behind each column of indices that Hugging Face ``datasets`` wrote as a ``ClassLabel``."""
    described = (pq.read_schema(path).metadata or {}).get(b"huggingface", b"{}")
    features = json.loads(described).get("info", {}).get("features", {})
    return {
        column: [str(name) for name in feature["names"]]
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def table_of_json(content: Any) -> pd.DataFrame:
    """The table in a list of objects, in ``columns`` and ``data`` as W&B and MLflow log it, or in named columns."""
    if isinstance(content, list) and all(isinstance(record, dict) for record in content):
        return pd.DataFrame(content, dtype=object)
    if isinstance(content, dict) and all(isinstance(content.get(key), list) for key in ("columns", "data")):
        return pd.DataFrame(content["data"], columns=[str(name) for name in content["columns"]], dtype=object)
    if isinstance(content, dict) and {type(column) for column in content.values()} in ({list}, {dict}):
        return pd.DataFrame(content, dtype=object).reset_index(drop=True)
    held = f"an object with the keys {', '.join(list(content)[:6])}" if isinstance(content, dict) else "no objects"
    raise ValueError(f"it holds {held}. A table is a list with an object for each sample, or has columns and data.")


def flattened(table: pd.DataFrame, may_be_numbers: Callable[[str], bool]) -> pd.DataFrame:
    """The table with a column for each entry of its objects and equally long lists: ``scores.cat``, ``scores.0``."""
    if not any(dtype == np.dtype(object) for dtype in table.dtypes):
        return table
    parts = []
    for name, column in table.items():
        entries = _entries(column.dropna(), may_be_numbers(str(name))) if column.dtype == object else None
        parts.append(column if entries is None else entries.add_prefix(f"{name}.").reindex(table.index))
    return pd.concat(parts, axis=1)


def _entries(cells: pd.Series, may_be_numbers: bool) -> pd.DataFrame | None:
    """A column for each entry of the cells, or ``None`` unless they are all objects or all lists of one length."""
    if cells.empty:
        return None
    if all(isinstance(cell, dict) for cell in cells):
        return pd.DataFrame(cells.tolist(), cells.index)
    if not isinstance(cells.iloc[0], list | np.ndarray):
        return None
    if all(isinstance(cell, list | np.ndarray) and len(cell) == len(cells.iloc[0]) for cell in cells):
        values = np.stack(cells.tolist())
        if may_be_numbers or (values.dtype.kind == "f" and (values % 1 != 0).any()):
            return pd.DataFrame(values, cells.index)
    if may_be_numbers:
        return None
    raise ValueError(
        f"its column {cells.name!r} holds lists. Give one value for each sample: several labels a sample are "
        "multi-label data, which has no confusion matrix."
    )
