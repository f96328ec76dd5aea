"""Tables as CSV and Parquet."""

import pandas as pd

from confusion_atlas.values.errors import unknown

TABLE_FORMATS = (".csv", ".parquet")


def _as_text(column: pd.Series) -> pd.Series:
    """A spreadsheet would run text that starts like a formula. After an apostrophe it stays text."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype("string")
    return text.mask(
        text.str.match(r"[=+\-@\t\r]", na=False) & ~text.str.fullmatch(r"[-+]\d+(\.\d+)?", na=False),
        "'" + text,
    )


def table_bytes(table: pd.DataFrame, suffix: str) -> bytes:
    if suffix not in TABLE_FORMATS:
        raise unknown("table format", suffix, TABLE_FORMATS)
    if suffix == ".parquet":
        return table.to_parquet(index=False)
    safe = pd.DataFrame({name: _as_text(column) for name, column in table.items()})
    return safe.to_csv(index=False, lineterminator="\n").encode()
