"""Reading a user's table as text, from its header on, whatever stands above that."""

import csv
import itertools
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import composed

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".jsonl", ".ndjson")
HEADER_SEARCH_ROWS = 50
MOST_ROWS = 20_000_000
MOST_BYTES = 10**9
MOST_MATRIX_BYTES = 4 * 10**9
LARGE_BYTES = 25_000_000

_SHORTEN = "Total equal rows in a count column, or give a file for each epoch."

Aliases = Mapping[str, Sequence[str]]
"""For each column that we look for, the headings that mean it, in lower case and without punctuation."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a library's complaint about a file into ours."""
    if not path.exists():
        raise AtlasError(f"{path} does not exist. Check the path.")
    _check_size(path, path.stat().st_size)
    try:
        yield
    except UnicodeError as error:
        raise AtlasError(f"{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from error
    except (OSError, ValueError, KeyError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        raise AtlasError(f"{path.name} cannot be read: {str(error).strip()}") from error


def _check_size(path: Path, size: float, unpacked: bool = False) -> None:
    if size > (most := MOST_MATRIX_BYTES if path.suffix.lower() == ".npy" else MOST_BYTES):
        advice = "Give a table with the columns true, predicted and count." if most == MOST_MATRIX_BYTES else _SHORTEN
        verb, advice = ("unpacks to", f"Leave long columns out. {advice}") if unpacked else ("has", advice)
        raise AtlasError(f"{path.name} {verb} {size / 1e9:.1f} GB, and the limit is {most / 1e9:g} GB. {advice}")


def read_lines(path: Path) -> list[str]:
    with reading(path):
        return [composed(line.strip()) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def read_json(path: Path) -> Any:
    """A JSON Lines file reads as the list of its lines."""
    with reading(path):
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            return json.loads(text)
        records = []
        for number, line in enumerate(text.split("\n"), 1):
            try:
                records.append(json.loads(line) if line.strip() else {})
            except json.JSONDecodeError as error:
                raise ValueError(f"line {number} is not one JSON object ({error.msg}).") from error
        return records


def read_sheet(
    path: Path,
    is_header: Callable[[list[str]], bool],
    rows: int | None = None,
    may_be_numbers: Callable[[str], bool] = lambda name: False,
) -> pd.DataFrame | None:
    """The rows below the first one that ``is_header``, indexed by their row number. Blank rows are dropped.

    Of a text file, at most ``rows`` are read. Cells are text, but a column that ``may_be_numbers`` comes as numbers
    where the file types it so, and from a large text file, whose scores would not fit in memory as text.
    """
    suffix = path.suffix.lower()
    with reading(path):
        if suffix in (".parquet", ".json", ".jsonl", ".ndjson"):
            body = _spread(_read_parquet(path) if suffix == ".parquet" else _read_records(path), may_be_numbers)
            header = [str(name).strip() for name in body.columns]
            return _tidy(body, header, 1, may_be_numbers) if is_header(header) else None
        if suffix == ".xlsx":
            for grid in _read_workbook(path):
                for number, cells in enumerate(grid.head(HEADER_SEARCH_ROWS).to_numpy().tolist()):
                    if is_header(header := [cell.strip() for cell in cells]):
                        return _tidy(grid.iloc[number + 1 :], header, 1, may_be_numbers)
            return None
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(itertools.islice(iter(file.readline, ""), HEADER_SEARCH_ROWS)):
                separator = max(",;\t|", key=re.sub(r'"[^"]*"', "", line).count)
                header = [
                    cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                ]
                if is_header(header):
                    large = rows is None and _checked_size(path, len(header)) > LARGE_BYTES
                    numeric = [at for at, name in enumerate(header) if large and may_be_numbers(name)]
                    body = _read_text(file, separator, len(header), rows, numeric)
                    _refuse_overflow(body, path, number + 2)
                    return _tidy(body.iloc[:, :-1], header, number + 2, may_be_numbers)
    return None


def _read_text(file: TextIO, separator: str, width: int, rows: int | None, numeric: list[int]) -> pd.DataFrame:
    """Of the columns ``numeric``, those that begin with plain numbers are left for pandas to type."""
    # One spare column shows the rows that have more cells than the header.
    options = {"sep": separator, "header": None, "names": range(width + 1), "skip_blank_lines": False}
    options |= {"keep_default_na": False, "skipinitialspace": True}
    if numeric:
        start = file.tell()
        first = pd.read_csv(file, dtype=object, nrows=100, **options).to_numpy(na_value="")
        plain = re.compile(r"(?!0\d)[-+.\deE]{0,24}")
        numeric = [at for at in numeric if all(map(plain.fullmatch, first[:, at]))]
        file.seek(start)
    texts = dict.fromkeys(set(range(width + 1)) - set(numeric), str)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(file, dtype=texts, na_values={at: [""] for at in numeric}, nrows=rows, **options)


def _read_workbook(path: Path) -> Iterator[pd.DataFrame]:
    """Each sheet's rows and columns that hold anything, by their row from 0. One stray cell spans billions."""
    import openpyxl  # a quarter of a second, which other files should not wait for

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()), unpacked=True)
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            numbered = enumerate(itertools.islice(sheet.iter_rows(values_only=True), MOST_ROWS))
            rows = {number: own for number, cells in numbered if cells and (own := _filled(cells))}
            columns = sorted({at for cells in rows.values() for at in cells})
            if len(rows) * len(columns) > 10 * sum(map(len, rows.values())) + 10**7:
                raise ValueError(
                    f"the cells of its sheet {sheet.title!r} are scattered. Clear those outside the table."
                )
            yield pd.DataFrame(
                [[cells.get(at, "") for at in columns] for cells in rows.values()], list(rows), dtype=object
            )


def _filled(cells: Sequence[object]) -> dict[int, str]:
    whole = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells)
    return {at: str(cell) for at, cell in enumerate(whole) if cell is not None}


def _unpacked_bytes(path: Path) -> int:
    """A text that repeats is stored once, so texts are measured in that form. A number counts as two digits."""
    with pq.ParquetFile(path) as file:
        metadata, schema = file.metadata, file.schema_arrow
    _check_length(path, metadata.num_rows)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    size = sum(max(2 * chunk.num_values, chunk.total_uncompressed_size // 4) for chunk in chunks)
    repeating = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"} & set(schema.names)
    with pq.ParquetFile(path, read_dictionary=list(repeating)) as file:
        for name in repeating if size <= MOST_BYTES else ():
            for texts in file.read([name]).column(0).chunks:
                if pa.types.is_dictionary(texts.type):
                    size += pc.sum(pc.binary_length(texts.dictionary).take(texts.indices)).as_py() or 0
    return size


def _read_parquet(path: Path) -> pd.DataFrame:
    _check_size(path, _unpacked_bytes(path), unpacked=True)
    with pq.ParquetFile(path, pre_buffer=False) as file:
        body = file.read().to_pandas(split_blocks=True, self_destruct=True)
    return body.reset_index(drop=not any(body.index.names))


def _read_records(path: Path) -> pd.DataFrame:
    records = read_json(path)
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise ValueError("it must hold an object for each sample.")
    return pd.DataFrame(records, dtype=object)


def _spread(body: pd.DataFrame, may_be_numbers: Callable[[str], bool]) -> pd.DataFrame:
    """A column of objects, or of lists of one length, becomes a column for each entry: ``scores.cat``, ``scores.0``."""
    if not any(dtype.kind == "O" and not isinstance(dtype, pd.StringDtype) for dtype in body.dtypes):
        return body
    parts = []
    for at, name in enumerate(body.columns):
        column = body.iloc[:, at]
        filled = column.dropna() if column.dtype == object else column[:0]
        if len(filled) and isinstance(filled.iloc[0], dict | list | np.ndarray):
            if all(isinstance(cell, dict) for cell in filled):
                column = pd.DataFrame(filled.tolist(), filled.index).add_prefix(f"{name}.")
            elif not may_be_numbers(str(name)):
                raise ValueError(f"its column {name!r} holds lists, and multi-label data has no confusion matrix.")
            elif all(isinstance(cell, list | np.ndarray) and len(cell) == len(filled.iloc[0]) for cell in filled):
                column = pd.DataFrame(np.stack(filled.tolist()), filled.index).add_prefix(f"{name}.")
        parts.append(column.reindex(body.index))
    return pd.concat(parts, axis=1)


def _checked_size(path: Path, width: int) -> int:
    if (size := path.stat().st_size) > width * MOST_ROWS:
        with path.open("rb") as raw:
            _check_length(path, sum(block.count(b"\n") for block in iter(lambda: raw.read(2**22), b"")) - 1)
    return size


def _check_length(path: Path, rows: int) -> None:
    if rows > MOST_ROWS:
        raise AtlasError(f"{path.name} has {rows:,} rows, and the limit is {MOST_ROWS:,}. {_SHORTEN}")


def _refuse_overflow(body: pd.DataFrame, path: Path, first_row: int) -> None:
    last = body.iloc[:, -1]
    spare = last.isin([text for text in last.dropna().unique() if text.strip()]).to_numpy()
    if spare.any() or not isinstance(body.index, pd.RangeIndex):
        raise AtlasError(
            f"Row {first_row + spare.argmax()} of {path.name} has more cells than the header. "
            "Put quotes around a name that contains the separator."
        )


def _tidy(body: pd.DataFrame, header: list[str], first_row: int, may_be_numbers: Callable[[str], bool]) -> pd.DataFrame:
    """Without blank rows, repeats of the header, and columns that have neither a name nor a value."""
    columns, filled = {}, np.zeros(len(body), bool)
    repeats = np.full(len(body), any(map(str.isalpha, "".join(header))))
    for at, name in enumerate(header := [composed(name) for name in header]):
        column = body.iloc[:, at]
        column = column.infer_objects() if column.dtype == object and may_be_numbers(name) else column
        if column.dtype.kind in "biuf" and may_be_numbers(name):
            own, values, repeats[:] = pd.notna(column.array), column.array, False
        else:
            values = _cleaned(column)
            own = (values != "").to_numpy(bool)
            repeats &= (values == name).to_numpy(bool)
        filled |= own
        if name or own.any():
            columns[at] = values
    sheet = pd.DataFrame(columns, body.index + first_row, copy=False)
    kept = filled & ~repeats
    return (sheet if kept.all() else sheet[kept]).set_axis([header[at] for at in columns], axis=1)


def _cleaned(column: pd.Series) -> pd.arrays.ArrowStringArray:
    texts = pc.utf8_trim_whitespace(pa.array(column.astype("string[pyarrow]").fillna("")))
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pa.array([composed(text.strip("\u200b\ufeff")) for text in texts.to_pylist()], pa.large_string())
    return pd.arrays.ArrowStringArray(texts)


def heading(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def read_columns(
    path: Path, aliases: Aliases, required: Sequence[str], rows: int | None = None, numbers: bool = False
) -> pd.DataFrame | None:
    """A sheet with the ``required`` columns, with every known column renamed to its key in ``aliases``.

    With ``numbers``, the other columns may come as numbers.
    """
    known = {spelling for spellings in aliases.values() for spelling in spellings}

    def is_header(cells: list[str]) -> bool:
        headings = set(map(heading, cells))
        return all(headings & set(aliases[name]) for name in required) and sum(map(bool, cells)) >= 2

    sheet = read_sheet(path, is_header, rows, lambda name: numbers and heading(name) not in known)
    if sheet is None:
        return None
    renames: dict[str, str] = {}
    for name, spellings in aliases.items():
        columns = [column for column in sheet.columns if heading(column) in spellings]
        if len(columns) > 1:
            raise AtlasError(
                f"{path.name} is ambiguous: the columns {listing(map(repr, columns))} could each be its "
                f"{name!r} column. Rename or remove all but one."
            )
        renames |= dict.fromkeys(columns, name)
    sheet = sheet.rename(columns=renames)
    if sheet.empty:
        raise AtlasError(f"{path.name} has a header but no rows.")
    for name in required:
        if (blank := sheet[name] == "").any():
            raise AtlasError(
                f"Row {blank.idxmax()} of {path.name} has no {name!r} value. Fill it in or remove the row."
            )
    return sheet
