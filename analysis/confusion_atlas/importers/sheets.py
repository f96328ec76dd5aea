"""Reading a user's table as text, from its header on, whatever stands above that."""

import csv
import itertools
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import composed

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
HEADER_SEARCH_ROWS = 50
MOST_ROWS = 20_000_000
MOST_BYTES = 10**9

_SHORTEN = "Total equal rows in a count column, or give a file for each epoch."

Aliases = Mapping[str, Sequence[str]]
"""For each column that we look for, the headings that mean it, in lower case and without punctuation."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a library's complaint about a file into ours."""
    if not path.exists():
        raise AtlasError(f"{path} does not exist. Check the path.")
    if path.suffix.lower() != ".npy" and (size := path.stat().st_size) > MOST_BYTES:
        raise AtlasError(f"{path.name} has {size / 1e9:.1f} GB, and the limit is {MOST_BYTES / 1e9:g} GB. {_SHORTEN}")
    try:
        yield
    except UnicodeError as error:
        raise AtlasError(f"{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from error
    except (OSError, ValueError, KeyError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        raise AtlasError(f"{path.name} cannot be read: {str(error).strip()}") from error


def read_lines(path: Path) -> list[str]:
    with reading(path):
        return [composed(line.strip()) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def read_sheet(path: Path, is_header: Callable[[list[str]], bool], rows: int | None = None) -> pd.DataFrame | None:
    """The rows below the first one that ``is_header``, indexed by their row number. Blank rows are dropped.

    Of a text file, at most ``rows`` are read.
    """
    with reading(path):
        if path.suffix.lower() == ".parquet":
            _check_length(path, pq.read_metadata(path).num_rows)
            body = pd.read_parquet(path).reset_index(drop=True).astype("string").fillna("")
            header = [str(name) for name in body.columns]
            return _tidy(body, header, 1) if is_header(header) else None
        if path.suffix.lower() == ".xlsx":
            for grid in pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False).values():
                for number, cells in enumerate(grid.head(HEADER_SEARCH_ROWS).to_numpy().tolist()):
                    if is_header(header := [cell.strip() for cell in cells]):
                        return _tidy(grid.iloc[number + 1 :], header, number + 2)
            return None
        with path.open("rb") as raw:
            _check_length(path, sum(block.count(b"\n") for block in iter(lambda: raw.read(2**22), b"")) - 1)
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(itertools.islice(iter(file.readline, ""), HEADER_SEARCH_ROWS)):
                separator = max(",;\t|", key=line.count)
                header = [
                    cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                ]
                if is_header(header):
                    # One spare column shows the rows that have more cells than the header.
                    names = range(len(header) + 1)
                    options = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
                    body = pd.read_csv(
                        file, sep=separator, header=None, names=names, dtype=object, nrows=rows, **options
                    )
                    _refuse_overflow(body, path, number + 2)
                    return _tidy(body.iloc[:, :-1], header, number + 2)
    return None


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


def _tidy(body: pd.DataFrame, header: list[str], first_row: int) -> pd.DataFrame:
    """Without blank rows, repeats of the header, and columns that have neither a name nor a value."""
    columns, filled = {}, np.zeros(len(body), bool)
    repeats = np.full(len(body), any(map(str.isalpha, "".join(header))))
    for at, name in enumerate(header := [composed(name) for name in header]):
        # A column of labels has few distinct values, so each of those is cleaned only once.
        codes, texts = pd.factorize(body.iloc[:, at])
        cleaned = pd.array([*(composed(text.strip()) for text in texts), ""], dtype="string")
        own = (cleaned != "").to_numpy(bool)[codes]
        filled |= own
        repeats &= (cleaned == name).to_numpy(bool)[codes]
        if name or own.any():
            columns[at] = cleaned.take(codes)
    sheet = pd.DataFrame(columns, pd.RangeIndex(first_row, first_row + len(body)))
    return sheet[filled & ~repeats].set_axis([header[at] for at in columns], axis=1)


def heading(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def read_columns(path: Path, aliases: Aliases, required: Sequence[str], rows: int | None = None) -> pd.DataFrame | None:
    """A sheet with the ``required`` columns, with every known column renamed to its key in ``aliases``."""

    def is_header(cells: list[str]) -> bool:
        headings = set(map(heading, cells))
        return all(headings & set(aliases[name]) for name in required) and sum(map(bool, cells)) >= 2

    sheet = read_sheet(path, is_header, rows)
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
