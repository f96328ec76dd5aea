"""Reading a user's table as text, from its header on, whatever stands above that."""

import csv
import io
import itertools
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confusion_atlas.importers.records import flattened, read_parquet, table_of_json
from confusion_atlas.importers.size_limits import check_file_size, checked_text_size
from confusion_atlas.importers.workbooks import read_worksheets
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import composed

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
HEADER_SEARCH_ROWS = 50
LARGE_BYTES = 25_000_000
"""From this size on, the numbers of a text file are parsed as they are read, since as text they take more memory."""

_COMPRESSION = re.compile(r"\.(gz|bz2|zst)$")
_PLAIN_NUMBER = re.compile(r"(?!0\d)[-+.\deE]{0,24}")

Aliases = Mapping[str, Sequence[str]]
"""For each column that we look for, the headings that mean it, in lower case and without punctuation."""
ColumnTest = Callable[[str], bool]


@dataclass(frozen=True)
class Header:
    """A row that could be a table's header. ``read()`` gives the rows below it, indexed by their row number."""

    cells: list[str]
    read: Callable[[], pd.DataFrame]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def unpacked_name(path: Path) -> Path:
    """The file's name without the suffix of its compression."""
    return Path(_COMPRESSION.sub("", path.name))


def format_of(path: Path) -> str:
    """The suffix that tells the file's format: ``.csv`` for ``a.CSV`` and for ``a.csv.gz``."""
    return unpacked_name(path).suffix.lower()


@lru_cache(maxsize=4096)  # each column of a wide table is asked for once for each role
def heading(text: str) -> str:
    """A column's name in lower case and without spaces or punctuation."""
    return re.sub(r"[\W_]", "", text.casefold())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a library's complaint about a file into ours."""
    if not path.exists():
        raise AtlasError(f"{path} does not exist. Check the path.")
    check_file_size(path)
    try:
        yield
    except UnicodeError as error:
        raise AtlasError(
            f"{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8), or as .xlsx or .parquet."
        ) from error
    except (OSError, ValueError, KeyError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        raise AtlasError(f"{path.name} cannot be read: {str(error).strip()}") from error


def _open_text(path: Path) -> TextIO:
    return io.TextIOWrapper(pa.input_stream(path, compression="detect"), encoding="utf-8-sig")


def _read_text(path: Path) -> str:
    checked_text_size(path)
    with _open_text(path) as file:
        return file.read()


def read_lines(path: Path) -> list[str]:
    """The lines of a text file that are not blank."""
    with reading(path):
        return [composed(line.strip()) for line in _read_text(path).splitlines() if line.strip()]


def read_json(path: Path) -> Any:
    """The content of a JSON file. That of a JSON Lines file is the list of its lines."""
    with reading(path):
        text = _read_text(path)
        if format_of(path) == ".json":
            return json.loads(text)
        records = []
        for number, line in enumerate(text.split("\n"), 1):
            try:
                records.append(json.loads(line) if line.strip() else {})
            except json.JSONDecodeError as error:
                raise ValueError(f"line {number} is not one JSON object ({error.msg}).") from error
        return records


def possible_headers(path: Path, may_be_numbers: ColumnTest = lambda name: False) -> Iterator[Header]:
    """The first rows of a file, or of each of its sheets. Parquet and JSON have one header, their columns' names.

    Cells are text. But a column that ``may_be_numbers`` comes as numbers where the file types it so, and from a large
    text file.
    """
    suffix = format_of(path)
    with reading(path):
        if suffix == ".parquet":
            yield header_of_records(read_parquet(path), may_be_numbers)
        elif suffix in JSON_SUFFIXES:
            yield header_of_records(table_of_json(read_json(path)), may_be_numbers)
        elif suffix == ".xlsx":
            for grid in read_worksheets(path):
                for place, row in enumerate(grid.head(HEADER_SEARCH_ROWS).to_numpy().tolist()):
                    yield _header_above(grid.iloc[place + 1 :], row, may_be_numbers)
        else:
            checked_size = checked_text_size(path)
            with _open_text(path) as file:
                lines = list(itertools.islice(file, HEADER_SEARCH_ROWS))
            for number, line in enumerate(lines, 1):
                separator = max(",;\t|", key=re.sub(r'"[^"]*"', "", line).count)
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                names = list(map(cell_text, cells))
                numeric = may_be_numbers if checked_size > LARGE_BYTES else lambda name: False
                yield Header(names, partial(_read_delimited, path, number, separator, names, numeric))


def header_of_records(records: pd.DataFrame, may_be_numbers: ColumnTest) -> Header:
    """The header of a table from Parquet or JSON, whose rows count from 1."""
    table = flattened(records, may_be_numbers)
    return _header_above(table.set_axis(table.index + 1), list(table.columns), may_be_numbers)


def _header_above(body: pd.DataFrame, cells: Sequence[object], may_be_numbers: ColumnTest) -> Header:
    names = list(map(cell_text, cells))
    return Header(names, partial(_tidy, body, names, may_be_numbers))


def cell_text(cell: object) -> str:
    """The cell as text in its composed form, without spaces or invisible marks around it."""
    return composed(str(cell).strip().strip("\u200b\ufeff"))


def _read_delimited(
    path: Path, header_line: int, separator: str, names: list[str], may_be_numbers: ColumnTest
) -> pd.DataFrame:
    """The rows of a text file below its header."""
    places = range(len(names) + 1)  # one spare column shows the rows that have more cells than the header

    def read(**options: Any) -> pd.DataFrame:
        with reading(path), _open_text(path) as file:
            for _ in range(header_line):
                file.readline()
            options |= {"keep_default_na": False, "skipinitialspace": True, "skip_blank_lines": False}
            return pd.read_csv(file, sep=separator, header=None, names=places, **options)

    numeric = [place for place, name in enumerate(names) if may_be_numbers(name)]
    if numeric:
        first_rows = read(dtype=object, nrows=100).to_numpy(na_value="")
        numeric = [place for place in numeric if all(map(_PLAIN_NUMBER.fullmatch, first_rows[:, place]))]
    as_text = dict.fromkeys(set(places) - set(numeric), str)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        body = read(dtype=as_text, na_values={place: [""] for place in numeric})
    _refuse_overflow(body, path, header_line + 1)
    body.index += header_line + 1
    return _tidy(body, names, may_be_numbers)


def _refuse_overflow(body: pd.DataFrame, path: Path, first_row: int) -> None:
    spare = body.iloc[:, -1]
    overflows = spare.isin([text for text in spare.dropna().unique() if text.strip()]).to_numpy()
    if overflows.any() or not isinstance(body.index, pd.RangeIndex):
        raise AtlasError(
            f"Row {first_row + overflows.argmax()} of {path.name} has more cells than the header. "
            "Put quotes around a name that contains the separator."
        )


def _tidy(body: pd.DataFrame, names: list[str], may_be_numbers: ColumnTest) -> pd.DataFrame:
    """The table without blank rows, repeats of the header, and columns that have neither a name nor a value."""
    columns = {}
    has_value = np.zeros(len(body), bool)
    repeats_header = np.full(len(body), any(map(str.isalpha, "".join(names))))
    for place, name in enumerate(names):
        column = body.iloc[:, place]
        if column.dtype == object and may_be_numbers(name):
            column = column.infer_objects()
        if column.dtype.kind in "biuf" and may_be_numbers(name):
            values = column.array
            filled = pd.notna(values)
            repeats_header[:] = False
        else:
            values = _cleaned(column)
            filled = (values != "").to_numpy(bool)
            repeats_header &= (values == name).to_numpy(bool)
        has_value |= filled
        if name or filled.any():
            columns[place] = values
    sheet = pd.DataFrame(columns, body.index, copy=False).set_axis([names[place] for place in columns], axis=1)
    kept = has_value & ~repeats_header
    return sheet if kept.all() else sheet[kept]


def _cleaned(column: pd.Series) -> pd.arrays.ArrowStringArray:
    """The cells as text, without spaces or invisible marks around them. A missing one is empty."""
    texts = pc.utf8_trim_whitespace(pa.array(column.astype("string[pyarrow]").fillna("")))
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pa.array(list(map(cell_text, texts.to_pylist())), pa.large_string())
    return pd.arrays.ArrowStringArray(texts)


def read_sheet(
    path: Path, is_header: Callable[[list[str]], bool], may_be_numbers: ColumnTest = lambda name: False
) -> pd.DataFrame | None:
    """The rows below the first one that ``is_header``, indexed by their row number. ``None`` if there is no such."""
    for header in possible_headers(path, may_be_numbers):
        if is_header(header.cells):
            return header.read()
    return None


def read_columns(path: Path, aliases: Aliases, required: Sequence[str], numbers: bool = False) -> pd.DataFrame | None:
    """A sheet with the ``required`` columns, with every known column renamed to its key in ``aliases``.

    With ``numbers``, the other columns may come as numbers. ``None`` if no header has the required columns.
    """
    known = {spelling for spellings in aliases.values() for spelling in spellings}

    def is_header(cells: list[str]) -> bool:
        headings = set(map(heading, cells))
        return all(headings & set(aliases[name]) for name in required) and sum(map(bool, cells)) >= 2

    sheet = read_sheet(path, is_header, lambda name: numbers and heading(name) not in known)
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
    check_filled(sheet, required, path)
    return sheet


def check_filled(sheet: pd.DataFrame, columns: Sequence[str], path: Path) -> None:
    """Refuse a sheet that has no rows, or an empty cell in one of those columns."""
    if sheet.empty:
        raise AtlasError(f"{path.name} has a header but no rows.")
    for name in columns:
        blank = sheet[name] == ""
        if blank.any():
            raise AtlasError(
                f"Row {blank.idxmax()} of {path.name} has no {name!r} value. Fill it in or remove the row."
            )
