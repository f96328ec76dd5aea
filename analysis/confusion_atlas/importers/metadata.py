"""What users know about their samples: further columns, and tables that are joined on the id."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from confusion_atlas.importers.sheets import heading, read_columns
from confusion_atlas.runs.samples import METADATA
from confusion_atlas.values.errors import AtlasError, listing, unknown

ID_HEADINGS = ("id", "sample", "sampleid", "imageid")
FILE_HEADINGS = ("file", "filename", "filepath", "path", "image", "imagepath")
TEXT_HEADINGS = ("text", "sentence")
_ABSOLUTE = r"^(?:/|[A-Za-z]:[\\/])(?:.*?[\\/])??((?:[^\\/]+[\\/]){0,2}[^\\/]+)$"
_NUMBER = r"[-+]?((0|[1-9]\d{0,14})([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
_GROUPED = r"[-+]?[1-9]\d{0,2}((,\d{3})+\.\d+|(\.\d{3})+,\d+|([" + "\u00a0\u202f" + r"]\d{3})+([.,]\d+)?)"
"""With separators between thousands that cannot be a decimal mark."""
_MISSING = ("", "nan", "na", "n/a", "#n/a", "#div/0!", "#value!", "null", "none")

Tables: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
"""Metadata from Python: joined on its id column, or else row for row with a Dataset."""


def without_tables(options: Mapping[str, Any]) -> tuple[dict[str, Any], Tables | None]:
    """The options that a spec can hold, and the metadata where that is no file."""
    given = options.get("metadata")
    parts = given.values() if isinstance(given, Mapping) else [given]
    if given is not None and all(isinstance(part, pd.DataFrame) for part in parts):
        return {**options, "metadata": None}, given
    return dict(options), None


def is_missing(texts: pd.Index) -> np.ndarray:
    """Which of the texts say that there is no number."""
    return texts.str.lower().isin(_MISSING)


def typed(column: pd.Series) -> pd.Series:
    """A file's column as numbers where every cell is plainly one, and otherwise as text. ``007`` is text."""
    if not pd.api.types.is_string_dtype(column):
        return column
    codes, texts = pd.factorize(column)
    if texts.str.fullmatch(_GROUPED).any():
        texts = texts.map(_ungrouped)
    filled = ~is_missing(texts)
    if not _are_plain_numbers(texts[filled]):
        return column.mask(column == "")
    numbers = pd.to_numeric(texts.where(filled).str.replace(",", "."))
    return pd.Series(numbers.array.take(codes, allow_fill=True), column.index)


def _ungrouped(text: str) -> str:
    """The text without the separators between its thousands, if it is such a number."""
    if not re.fullmatch(_GROUPED, text):
        return text
    separator = next(mark for mark in text[1:] if not mark.isdigit())
    return text.replace(separator, "")


def _are_plain_numbers(texts: pd.Index) -> bool:
    """Whether all are numbers, and any comma in them can only be a decimal mark."""
    # The first few show most columns of text to be that, and spare a pass over them.
    if texts.empty or not texts[:100].str.fullmatch(_NUMBER).all() or not texts.str.fullmatch(_NUMBER).all():
        return False
    with_comma = texts[texts.str.contains(",", regex=False)]
    if with_comma.empty:
        return True
    return not with_comma.str.fullmatch(_THOUSANDS).all() and not texts.str.contains(".", regex=False).any()


def typed_columns(table: pd.DataFrame) -> pd.DataFrame:
    columns = {place: typed(table.iloc[:, place]) for place in range(table.shape[1])}
    return pd.DataFrame(columns, table.index).set_axis(table.columns, axis=1)


def as_metadata(table: pd.DataFrame) -> pd.DataFrame:
    """The columns under names that cannot collide with the run's own. All but numbers and truth values is text."""
    table = table.infer_objects().set_axis([METADATA + str(name) for name in table.columns], axis=1)
    twice = table.columns.duplicated()
    if twice.any():
        raise AtlasError(f"Two columns are called {table.columns[twice][0].removeprefix(METADATA)!r}. Rename one.")
    return table.astype({name: "string" for name, dtype in table.dtypes.items() if dtype.kind not in "biuf"})


def as_details(table: pd.DataFrame) -> pd.DataFrame:
    """Columns that go row for row with samples, as a run stores them: ``id``, ``text``, and the rest as metadata."""
    table = table.reset_index(drop=True)
    for name in table:
        if heading(str(name)) in (*ID_HEADINGS, *FILE_HEADINGS) and pd.api.types.is_string_dtype(table[name]):
            # A run is shared, so it holds no path of this machine.
            table[name] = table[name].str.replace(_ABSOLUTE, r"\1", regex=True)
    details = pd.DataFrame(index=table.index)
    key = id_column(table.columns)
    if key is not None and table[key].is_unique:
        details["id"] = table.pop(key)
    texts = [name for name in table if heading(str(name)) in TEXT_HEADINGS]
    if texts:
        details["text"] = table.pop(texts[0])
    return details.astype("string").join(as_metadata(table))


def id_column(columns: Iterable[object]) -> str | None:
    """The column that names the samples: one of ids, else one of files."""
    names = [name for name in columns if isinstance(name, str)]
    for known in (*ID_HEADINGS, *FILE_HEADINGS):
        for name in names:
            if heading(name) == known:
                return name
    return None


def read_metadata(source: Path | pd.DataFrame) -> pd.DataFrame:
    """The metadata columns, indexed by id."""
    name = _name_of(source)
    table = source if isinstance(source, pd.DataFrame) else _read_table(source)
    key = None if table is None else id_column(table.columns)
    if table is None or key is None:
        raise AtlasError(f"{name} needs a column called id, which names each sample, and at least one other column.")
    table = table.drop_duplicates() if isinstance(source, Path) else table
    ids = table[key].astype(str).str.replace("\\", "/")
    twice = ids.duplicated()
    if twice.any():
        raise AtlasError(f"{name} has several rows for the sample {ids[twice].iloc[0]!r}. Keep one.")
    columns = table.drop(columns=key)
    return as_metadata(typed_columns(columns) if isinstance(source, Path) else columns).set_axis(ids)


def _read_table(path: Path) -> pd.DataFrame | None:
    for headings in (ID_HEADINGS, FILE_HEADINGS):
        table = read_columns(path, {"id": headings}, ["id"], numbers=True)
        if table is not None:
            return table
    return None


def _name_of(source: Path | pd.DataFrame) -> str:
    return source.name if isinstance(source, Path) else "The metadata"


def match_ids(ids: Sequence[str], others: Sequence[str], paths: bool = True) -> np.ndarray:
    """Each id's place in ``others``, or -1. Of ``paths``, one may be the end of the other, if that is unambiguous."""
    places = pd.Index(others, dtype=object).get_indexer(pd.Index(ids, dtype=object))
    if not paths or (places >= 0).all():
        return places
    taken = set(places.tolist())
    endings = defaultdict(list)
    free = {other: place for place, other in enumerate(others) if place not in taken}
    for other, place in free.items():
        for ending in _endings(other)[1:]:
            endings[ending].append(place)
    candidates_of = {}
    for row in np.flatnonzero(places < 0).tolist():
        longer = endings.get(ids[row], [])
        shorter = [free[ending] for ending in _endings(ids[row]) if ending in free]
        candidates_of[row] = longer + shorter
    claims = Counter(place for candidates in candidates_of.values() for place in candidates)
    for row, candidates in candidates_of.items():
        if len(candidates) == 1 and claims[candidates[0]] == 1:
            places[row] = candidates[0]
    return places


def _endings(path: str) -> list[str]:
    parts = path.replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def joined(details: pd.DataFrame, source: Path | pd.DataFrame, own_ids: bool = True) -> tuple[pd.DataFrame, list[str]]:
    """``details`` with the columns of ``source`` for each ``id``, and a note on the samples that it lacks."""
    table = read_metadata(source)
    name = _name_of(source)
    codes, ids = pd.factorize(details["id"])
    places = match_ids(ids.tolist(), table.index.tolist(), own_ids)
    if (places < 0).all():
        raise AtlasError(
            f"{name} names none of the samples. They are called {listing(ids, 2)}, "
            f"and it has {listing(table.index, 2)}."
        )
    nullable = {column: "boolean" for column, dtype in table.dtypes.items() if dtype.kind == "b"}
    columns = table.astype(nullable).reset_index(drop=True).reindex(places[codes])
    details = details.drop(columns=columns.columns, errors="ignore")
    lacking = ids[places < 0]
    note = f"{name} has no row for {len(lacking):,} of the {len(ids):,} samples, such as {listing(lacking[:2])}."
    return pd.concat([details, columns.set_axis(details.index)], axis=1), [note] if len(lacking) else []


def stored_names(dropped: Collection[str], columns: Collection[str]) -> list[str]:
    """The ``columns`` that the user's names mean. A name that means none is refused: it would leave a column in."""
    offered = [column for column in columns if column != "true"]
    stored = []
    for name in dropped:
        meant = [column for column in offered if column.removeprefix(METADATA).casefold() == name.casefold()]
        if not meant:
            raise unknown("column to drop called", name, (column.removeprefix(METADATA) for column in offered))
        stored += meant
    return stored
