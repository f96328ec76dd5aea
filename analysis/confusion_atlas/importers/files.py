"""Telling what kind of files were given, and reading them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from confusion_atlas.importers import graphic, logs
from confusion_atlas.importers.class_files import (
    natural_order,
    read_classes,
)
from confusion_atlas.importers.imported import DEFAULT_SPLIT, Imported
from confusion_atlas.importers.matrices import Matrix, read_matrix
from confusion_atlas.importers.predictions import read_predictions
from confusion_atlas.importers.row_frames import frames_of_rows
from confusion_atlas.importers.sheets import SUFFIXES
from confusion_atlas.importers.storing import store_imports
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey

_FILES = (*SUFFIXES, ".npy", ".json")


def import_files(
    paths: Sequence[Path],
    out: Path,
    classes: Path | None = None,
    groups: Path | None = None,
    transpose: bool = False,
    progress: Callable[[float], None] = lambda share: None,
    metadata: Path | None = None,
    drop_columns: Collection[str] = (),
    columns: Mapping[str, str] | None = None,
) -> list[Path]:
    """Write the run ``out``, or a folder of runs for a log that holds several. Nothing is written on an error."""
    names = read_classes(classes)
    if len(paths) == 1 and logs.is_confusionflow(paths[0]):
        found = logs.read_confusionflow(paths[0])
        runs = {out / name if len(found) > 1 else out: _renamed(run, names) for name, run in found.items()}
    else:
        runs = {out: read_files(paths, names, transpose, metadata, drop_columns, columns)}
    if metadata is not None and not all(run.samples for run in runs.values()):
        raise AtlasError(f"The input has counts and no samples, so {metadata.name} cannot be joined to it.")
    store_imports(runs, groups, progress)
    return list(runs)


def read_files(
    paths: Sequence[Path],
    classes: list[str] | None = None,
    transpose: bool = False,
    metadata: Path | None = None,
    dropped: Collection[str] = (),
    columns: Mapping[str, str] | None = None,
) -> Imported:
    if len(paths) == 1 and paths[0].suffix.lower() == ".json" and logs.is_neo(paths[0]):
        return _renamed(logs.read_neo(paths[0], 0), classes)
    folders = [graphic.find_matrices(path) for path in paths if path.is_dir()]
    if named := {key: file for files, _ in folders for key, file in files.items()}:
        run = _of_matrices({key: _matrix(file, transpose, True) for key, file in named.items()}, classes)
        return replace(run, notes=run.notes + [note for _, notes in folders for note in notes])

    files = [file for path in paths for file in (_tables_in(path) if path.is_dir() else [path])]
    epochs = {file: _epoch_in_name(file) if len(files) > 1 else 0 for file in files}
    tables = {
        file: rows
        for file in files
        if file.suffix.lower() != ".npy" and (rows := read_predictions(file, epochs[file] or 0, classes))
    }
    if len(tables) == len(epochs):
        return frames_of_rows(tables, classes, metadata, dropped)
    found = {file: _matrix(file, transpose, False) for file in sorted(files, key=tables.__contains__)}
    if len(set(epochs.values()) - {None}) < len(files):
        raise AtlasError(
            f"Each of several matrices needs its own epoch in its name, as in epoch_3.csv: {listing(files, 3)}."
        )
    keyed = {FrameKey(epochs[file] or 0, OUTPUT, None, DEFAULT_SPLIT): matrix for file, matrix in found.items()}
    return _of_matrices(keyed, classes)


def _tables_in(folder: Path) -> list[Path]:
    files = [file for file in folder.glob("[!.~]*") if file.suffix.lower() in _FILES]
    if not files:
        raise AtlasError(f"{folder} holds no tables ({listing(_FILES, 9)}), GRAPHIC matrices or ConfusionFlow log.")
    return sorted(files, key=lambda file: natural_order(file.name))


def _epoch_in_name(path: Path) -> int | None:
    found = re.search(r"epoch[ _=-]?(\d{1,15})", path.stem, re.IGNORECASE) or re.search(
        r"(?:^|[_-])(\d{1,15})$", path.stem
    )
    return int(found[1]) if found else None


def _matrix(path: Path, transpose: bool, fractions: bool) -> Matrix:
    matrix = read_matrix(path, transpose, fractions)
    if matrix is None:
        raise AtlasError(
            f"{path.name} has no header with a column of true labels (true, label, y_true, actual, target) and one "
            "of predictions (predicted, pred, y_pred, prediction) or of scores for each class, and is no square "
            "matrix either."
        )
    return matrix


def _of_matrices(found: Mapping[FrameKey, Matrix], classes: list[str] | None) -> Imported:
    first = next(iter(found.values()))
    size = first.confusions.classes
    for key, other in found.items():
        if (other.confusions.classes, other.names) != (size, first.names):
            raise AtlasError(
                f"The matrix for {key} has other classes than the first ({other.confusions.classes} and {size})."
            )
    notes = list(dict.fromkeys(note for matrix in found.values() for note in matrix.notes))
    frames = [Frame(key, matrix.confusions) for key, matrix in found.items()]
    return _renamed(Imported(first.names or [str(at) for at in range(size)], frames, notes=notes), classes)


def _renamed(run: Imported, classes: list[str] | None) -> Imported:
    """Name numbered classes from the user's list. Classes that have names of their own keep them."""
    if classes is None:
        return run
    if run.classes != [str(at) for at in range(len(classes))]:
        if set(run.classes) <= set(classes):
            return run
        raise AtlasError(
            f"The list has {len(classes)} classes ({listing(classes, 3)}), but the input has {len(run.classes)} "
            f"({listing(run.classes, 3)}). Give one name for each numbered class, or leave --classes out."
        )
    return replace(run, classes=classes)
