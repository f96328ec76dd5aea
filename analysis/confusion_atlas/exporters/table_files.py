"""Tables as CSV and Parquet."""

import pandas as pd

from confusion_atlas.values.errors import unknown

TABLE_FORMATS = (".csv", ".parquet")


def table_bytes(table: pd.DataFrame, suffix: str) -> bytes:
    """The table as a file with that ending."""
    if suffix not in TABLE_FORMATS:
        raise unknown("table format", suffix, TABLE_FORMATS)
    if suffix == ".parquet":
        return table.to_parquet(index=False)
    cells = pd.DataFrame({name: _as_text(column) for name, column in table.items()})
    header = _as_text(pd.Series(table.columns, dtype="string")).tolist()
    # The writer quotes a lone carriage return only if its own lines end in one, so it is given such an ending. Shell
    # tools want a plain newline, which the ending becomes again outside the quoted cells.
    parts = cells.to_csv(index=False, header=header, lineterminator="\r\n").split('"')
    parts[::2] = [unquoted.replace("\r\n", "\n") for unquoted in parts[::2]]
    return '"'.join(parts).encode()


def _as_text(column: pd.Series) -> pd.Series:
    """The column with an apostrophe before each text that a spreadsheet would run as a formula."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype("string")
    starts_like_formula = text.str.match(r"[=+\-@\t\r]", na=False)
    is_number = text.str.fullmatch(r"[-+]\d+(\.\d+)?", na=False)
    return text.mask(starts_like_formula & ~is_number, "'" + text)
