"""One file's table with a row for each sample, or for each cell with its count."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.importers import misreadings
from confusion_atlas.importers.binary_scores import find_binary_score, named_binary_score, two_classes
from confusion_atlas.importers.class_files import check_class_count, label_key
from confusion_atlas.importers.columns import SCORES, Named, column_option, column_roles
from confusion_atlas.importers.imported import DEFAULT_SPLIT
from confusion_atlas.importers.labels import ScoreColumns
from confusion_atlas.importers.metadata import as_metadata, id_column, is_missing, typed_columns
from confusion_atlas.importers.rankings import Ranking, find_ranking
from confusion_atlas.importers.records import schema_class_names
from confusion_atlas.importers.score_columns import (
    as_numbers,
    find_class_scores,
    is_printed_scores,
    score_matrix,
    with_arrays_spread,
)
from confusion_atlas.importers.sheets import check_filled, format_of, reading
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import OUTPUT

KEYS = ["epoch", "layer", "lambda", "split", "seed"]
"""The columns that tell which frame a row belongs to."""
_LARGEST_COUNT = 1e15
"""Up to this, a float holds every whole number."""


@dataclass(frozen=True)
class Rows:
    """``table`` has a column for each role, with every key filled in, and the metadata. ``scores`` go row for row.

    ``sources`` says where each role was read from. ``classes`` are the user's, or those that the file lists. The
    predictions are ``free_text`` unless each is known to be a class. ``doubt`` is set where the reading rests on an
    assumption: it says which, and what would settle it.
    """

    table: pd.DataFrame
    sources: dict[str, str]
    classes: list[str] | None
    scores: ScoreColumns | None = None
    score_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    free_text: bool = True
    doubt: str | None = None


def read_predictions(
    sheet: pd.DataFrame, path: Path, epoch: int, classes: list[str] | None, named: Named, dropped: Collection[str]
) -> Rows:
    """The rows of a table of predictions. ``epoch`` is theirs unless a column says otherwise."""
    file = path.name
    roles = column_roles(list(sheet.columns), named, file)
    twice = sheet.columns[sheet.columns.duplicated()]
    if len(twice):
        raise AtlasError(f"{file} has two columns called {twice[0]!r}. Rename or remove one.")
    if sheet.empty:
        raise AtlasError(f"{file} has no rows.")
    if "true" not in roles:
        raise misreadings.no_labels(sheet, roles, file)
    check_filled(sheet, [roles["true"]], path)
    if format_of(path) == ".parquet":
        sheet, classes = _with_schema_names(sheet, path, roles["true"], classes)
    labels = sheet[roles["true"]].unique().tolist()
    check_class_count(len(labels))
    misreadings.refuse_several_labels(labels, classes, file)

    if "predicted" in roles and is_printed_scores(sheet[roles["predicted"]].iloc[0]):
        del roles["predicted"]
    named_scores = {roles.pop(role): role.removeprefix(SCORES) for role in list(roles) if role.startswith(SCORES)}
    table = sheet[list(roles.values())].set_axis(list(roles), axis=1)
    misreadings.refuse_stray_rows(table, classes, file)
    _parse_keys(table, epoch, file)
    further = with_arrays_spread(sheet.drop(columns=list(roles.values())), "predicted" not in roles, file)
    rows = Rows(table, roles, classes, free_text="count" not in roles)
    ranking = None if named_scores else find_ranking(further, labels, file)
    rows = _with_ranking(rows, ranking) if ranking else _with_scores(rows, further, named_scores, file)
    further = further.drop(columns=rows.score_columns)

    kept = [name for name in further if name.casefold() not in map(str.casefold, dropped)]
    holding = misreadings.columns_holding_classes(further[kept], table["true"], classes)
    if "predicted" not in rows.table:
        if holding and not named_scores and "predicted" not in named:
            raise misreadings.passed_over(holding[0], roles["true"], file)
        if rows.scores is None:
            raise misreadings.no_predictions(further, labels, roles["true"], file)
    return _with_metadata(rows, further, holding, find_ids="id" not in roles and "id" not in named)


def _with_schema_names(
    sheet: pd.DataFrame, path: Path, true_column: str, classes: list[str] | None
) -> tuple[pd.DataFrame, list[str] | None]:
    """The sheet with names for the indices that its schema names, and the classes. The labels stay indices."""
    with reading(path):
        names = schema_class_names(path)
    label_names = names.get(true_column)
    for column in names.keys() & set(sheet.columns):
        if names[column] != label_names:
            name_of = {str(index): name for index, name in enumerate(names[column])}
            sheet = sheet.assign(**{column: sheet[column].astype(str).map(label_key).map(name_of).fillna("")})
    if classes and label_names and set(label_names) <= set(classes):
        return sheet, label_names  # the user lists the same names, perhaps in another order than the indices'
    return sheet, classes or label_names


def _parse_keys(table: pd.DataFrame, epoch: int, file: str) -> None:
    """Turn the columns of numbers into numbers, and fill in every key."""
    for role in ("count", "epoch", "seed"):
        if role in table:
            table[role] = _whole_numbers(table[role], file)
    for role in ("lambda", "confidence"):
        if role in table:
            table[role] = _shares(table[role], file)
    for role, default in zip(KEYS, (epoch, OUTPUT, np.nan, DEFAULT_SPLIT, 0), strict=True):
        table[role] = table[role].replace("", default) if role in table else default


def _whole_numbers(column: pd.Series, file: str) -> np.ndarray:
    codes, texts = pd.factorize(column)
    values = pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan)
    valid = (values >= 0) & (values <= _LARGEST_COUNT) & (values == np.floor(values))
    valid &= ~texts.str.fullmatch(r"[1-9]\d*\.\d{3}")  # 1.000 is one to some and a thousand to others
    _refuse_invalid(column, valid[codes], "a whole number, in plain digits", file)
    return values.astype(np.int64)[codes]


def _shares(column: pd.Series, file: str) -> np.ndarray:
    codes, texts = pd.factorize(column)
    values = as_numbers(pd.Series(texts))
    valid = ((values >= 0) & (values <= 1)) | is_missing(texts)
    _refuse_invalid(column, valid[codes], "a number from 0 to 1", file)
    return values[codes]


def _refuse_invalid(column: pd.Series, valid: np.ndarray, expected: str, file: str) -> None:
    if not valid.all():
        row = column.index[valid.argmin()]
        raise AtlasError(
            f"Row {row} of {file} has the {column.name} {column[row]!r}. It must be {expected}. If that column is "
            f"metadata, add --column {column.name}= with no name."
        )


def _with_ranking(rows: Rows, ranking: Ranking) -> Rows:
    """The rows with the scores of their likeliest classes. Without other predictions, the first of those is it."""
    table = rows.table
    sources = dict(rows.sources)
    notes = []
    if "predicted" not in table:
        table = table.assign(predicted=ranking.best)
        sources["predicted"] = ranking.class_columns[0]
    if ranking.scores is not None:
        sources["scores"] = (
            f"{listing(ranking.score_columns, 3)}, of the classes in {listing(ranking.class_columns, 3)}"
        )
    else:
        notes.append(f"No scores were kept, since each row has those of only {len(ranking.score_columns)} classes.")
        if "confidence" not in table and ((ranking.highest >= 0) & (ranking.highest <= 1)).all():
            table = table.assign(confidence=np.where(table["predicted"] == ranking.best, ranking.highest, np.nan))
            sources["confidence"] = ranking.score_columns[0]
    free_text = rows.free_text and "predicted" in rows.table
    columns = ranking.class_columns + ranking.score_columns
    return Rows(table, sources, rows.classes, ranking.scores, columns, notes, free_text)


def _with_scores(rows: Rows, further: pd.DataFrame, named: Mapping[str, str], file: str) -> Rows:
    """The rows with the scores among the ``further`` columns. ``named`` has the class of those that the user names."""
    labels = rows.table["true"].unique().tolist()
    predicted = rows.table.get("predicted")
    pair = two_classes(labels, [] if predicted is None else predicted.unique().tolist(), rows.classes)
    notes: list[str] = []
    found = find_class_scores(further, labels, rows.classes, predicted is None, named, file)
    if found is None and named:
        found = _named_scores(further, named, labels, rows.classes, file)
    elif found is None:
        found, notes = find_binary_score(further, predicted, pair, file)
    if found is None:
        return replace(rows, notes=notes)
    if predicted is None and found.is_binary and len(labels) > 1:
        misreadings.refuse_unscaled_score(found.values, found.sources[0], file)
    sources = {**rows.sources, "scores": listing(found.sources, 4)}
    sources.setdefault("predicted", "the class with the highest score")
    doubt = _doubt(found, pair, rows.classes) if predicted is None and not named else None
    return replace(rows, sources=sources, scores=found, score_columns=found.sources, doubt=doubt)


def _named_scores(
    further: pd.DataFrame, named: Mapping[str, str], labels: list[str], classes: list[str] | None, file: str
) -> ScoreColumns:
    """The scores in just the columns that the user names: one for each class, or one of two classes'."""
    if len(named) > 1:
        return ScoreColumns(score_matrix(further, named, file), list(named.values()), list(named))
    [(column, name)] = named.items()
    pair = two_classes(labels, [], classes) or two_classes(labels, [name], classes)
    if pair is None:
        raise AtlasError(
            f"One column of scores suits two classes, and no other columns of {file} are named like {column!r}. "
            "Give --column scores.CLASS=NAME for each class, or the order of numbered columns with --classes."
        )
    return named_binary_score(further[column], name, pair, file)


def _doubt(found: ScoreColumns, pair: list[str] | None, classes: list[str] | None) -> str:
    """What was assumed in taking the predictions from the scores, and the options that would settle it."""
    column = found.sources[0]
    names = found.names
    if found.is_binary and names is None:
        options = [column_option(SCORES + name, column) for name in pair or ["0", "1"]]
        return f"Nothing says whose probability {column!r} is. Add {' or '.join(options)}."
    if names is None and classes is None:
        return (
            f"The columns from {column!r} on were taken for the classes in their sorted order. List the classes in "
            f"the columns' order with --classes; or, where the labels are the indices, add "
            f"{column_option(SCORES + '0', column)}."
        )
    name = (names or classes or [])[-1 if found.is_binary else 0]
    return (
        "No column is named as predictions, so those were taken from the scores. If a column has them, add "
        f"--column predicted=NAME. If the reading is right, add {column_option(SCORES + name, column)}."
    )


def _with_metadata(rows: Rows, further: pd.DataFrame, holding: list[str], find_ids: bool) -> Rows:
    """The rows with their ``further`` columns. A column of file names gives the ids, if it tells the rows apart."""
    table = rows.table
    sources = dict(rows.sources)
    files = id_column(further.columns) if find_ids else None
    if files is not None and _tells_rows_apart(further[files], table):
        table = table.assign(id=further[files].astype("string"))
        further = further.drop(columns=files)
        sources["id"] = files
    further = _without_row_numbers(typed_columns(further))
    if len(further.columns):
        sources["metadata"] = listing(further.columns, 12)
    if holding:
        sources["metadata that holds the classes too"] = listing(holding)
    return replace(rows, table=table.join(as_metadata(further)), sources=sources)


def _tells_rows_apart(names: pd.Series, table: pd.DataFrame) -> bool:
    """Whether every row has a name, and the few that share one within a frame have the same labels and predictions."""
    if (names.isna() | (names == "")).any():
        return False
    named = table.assign(file=names)
    repeats = named.duplicated([*KEYS, "file"])
    return not repeats.any() or (repeats.mean() < 0.5 and repeats.equals(named.duplicated()))


def _without_row_numbers(further: pd.DataFrame) -> pd.DataFrame:
    """The columns but for the index, which pandas and R write without a name, if it only counts the rows."""
    for name in {"", "Unnamed: 0"} & set(further):
        column = further[name]
        counts_rows = column.dtype.kind in "iu" and column.iloc[0] <= 1 and (np.diff(column) == 1).all()
        further = further.drop(columns=name) if counts_rows else further.rename(columns={name: "(index)"})
    return further
