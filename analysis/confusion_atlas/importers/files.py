"""Reading the files and folders that a user gives, each with the reader for its kind."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from confusion_atlas.importers import graphic, logs
from confusion_atlas.importers.class_files import natural_order, read_classes
from confusion_atlas.importers.imported import DEFAULT_SPLIT, Imported
from confusion_atlas.importers.kinds import identify
from confusion_atlas.importers.matrices import Matrix, read_matrix
from confusion_atlas.importers.predictions import read_predictions
from confusion_atlas.importers.row_frames import frames_of_rows
from confusion_atlas.importers.sheets import SUFFIXES, format_of, unpacked_name
from confusion_atlas.importers.storing import store_imports
from confusion_atlas.runs.resolver import FrameResolver
from confusion_atlas.runs.splits import guess_roles
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey
from confusion_atlas.values.specs import CHECKPOINT_SUFFIXES

_FORMATS = (*SUFFIXES, ".npy", ".json")
_EPOCH_IN_NAME = (re.compile(r"epoch[ _=-]?(\d{1,15})", re.IGNORECASE), re.compile(r"(?:^|[_-])(\d{1,15})$"))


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
    say: Callable[[str], None] = lambda line: None,
) -> list[Path]:
    """Write the run ``out``, or a folder of runs for a log that holds several, and return their paths.

    ``say`` is given the lines on how the files were read. Nothing is written on an error.
    """
    names = read_classes(classes)
    if len(paths) == 1 and logs.is_confusionflow(paths[0]):
        logged = logs.read_confusionflow(paths[0])
        runs = {
            out / name if len(logged) > 1 else out: _with_accuracy(_renamed(run, names)) for name, run in logged.items()
        }
    else:
        runs = {out: read_files(paths, names, transpose, metadata, drop_columns, columns)}
    if metadata is not None and not all(run.samples for run in runs.values()):
        raise AtlasError(f"The input has counts and no samples, so {metadata.name} cannot be joined to it.")
    for run in runs.values():
        for line in run.reading:
            say(line)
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
    """The one run that the files hold. ``columns`` names the column of some roles, in tables of predictions."""
    run = _read_graphic([path for path in paths if path.is_dir()], classes, transpose)
    if run is not None:
        return _with_accuracy(run)

    files = [file for path in paths for file in (_tables_in(path) if path.is_dir() else [path])]
    epochs = {file: _epoch_in_name(file) if len(files) > 1 else 0 for file in files}
    tables = {}
    matrices = {}
    for file, epoch in epochs.items():
        if file.name.lower().endswith(CHECKPOINT_SUFFIXES):
            raise AtlasError(
                f"{file.name} is a checkpoint, and holds no predictions. Make a run of it with `analyze`. "
                "Two epochs of a run are compared as in: confusion-atlas compare runs/mine@6 runs/mine@12"
            )
        given = identify(file, columns or {})
        if given.kind == "predictions":
            tables[file] = read_predictions(given.content, file, epoch or 0, classes, columns or {}, dropped)
        elif given.kind == "matrix":
            matrices[file] = read_matrix(file, transpose)
        elif len(files) == 1:
            return _with_accuracy(_renamed(logs.read_neo(given.content, file), classes))
        else:
            raise AtlasError(f"{file.name} holds Neo's records, which make a run of their own. Import it alone.")
        del given  # its sheet holds every score a second time

    if not matrices:
        return _with_accuracy(frames_of_rows(tables, metadata, dropped))
    if tables:
        raise AtlasError(
            f"{next(iter(tables)).name} is a table of predictions, and {next(iter(matrices)).name} a matrix. "
            "Import each kind on its own."
        )
    if len(set(epochs.values()) - {None}) < len(files):
        raise AtlasError(
            f"Each of several matrices needs its own epoch in its name, as in epoch_3.csv: {listing(files, 3)}."
        )
    keyed = {FrameKey(epochs[file] or 0, OUTPUT, None, DEFAULT_SPLIT): matrix for file, matrix in matrices.items()}
    run = _of_matrices(keyed, classes)
    return _with_accuracy(replace(run, reading=[f"Read {listing((file.name for file in files), 3)} as a matrix."]))


def _read_graphic(folders: list[Path], classes: list[str] | None, transpose: bool) -> Imported | None:
    """The run of the GRAPHIC authors' matrices in the folders, or ``None`` if they have none."""
    matrices: dict[FrameKey, Matrix] = {}
    notes = []
    for folder in folders:
        files, folder_notes = graphic.find_matrices(folder)
        matrices |= {key: read_matrix(file, transpose, fractions=True) for key, file in files.items()}
        notes += folder_notes
    if not matrices:
        return None
    run = _of_matrices(matrices, classes)
    return replace(run, notes=run.notes + notes)


def _tables_in(folder: Path) -> list[Path]:
    files = [file for file in folder.glob("[!.~]*") if format_of(file) in _FORMATS]
    if not files:
        raise AtlasError(f"{folder} holds no tables ({listing(_FORMATS, 9)}), GRAPHIC matrices or ConfusionFlow log.")
    return sorted(files, key=lambda file: natural_order(file.name))


def _epoch_in_name(path: Path) -> int | None:
    for pattern in _EPOCH_IN_NAME:
        if match := pattern.search(unpacked_name(path).stem):
            return int(match[1])
    return None


def _of_matrices(matrices: Mapping[FrameKey, Matrix], classes: list[str] | None) -> Imported:
    first = next(iter(matrices.values()))
    size = first.confusions.classes
    for key, other in matrices.items():
        if (other.confusions.classes, other.names) != (size, first.names):
            raise AtlasError(
                f"The matrix for {key} has other classes than the first ({other.confusions.classes} and {size})."
            )
    notes = list(dict.fromkeys(note for matrix in matrices.values() for note in matrix.notes))
    frames = [Frame(key, matrix.confusions) for key, matrix in matrices.items()]
    return _renamed(Imported(first.names or [str(index) for index in range(size)], frames, notes=notes), classes)


def _renamed(run: Imported, classes: list[str] | None) -> Imported:
    """The run with the user's names for its numbered classes. Classes that have names of their own keep them."""
    if classes is None:
        return run
    if run.classes == [str(index) for index in range(len(classes))]:
        return replace(run, classes=classes)
    if set(run.classes) <= set(classes):
        return run
    raise AtlasError(
        f"The list has {len(classes)} classes ({listing(classes, 3)}), but the input has {len(run.classes)} "
        f"({listing(run.classes, 3)}). Give one name for each numbered class, or leave --classes out."
    )


def _with_accuracy(run: Imported) -> Imported:
    """The run with a line that sets its main frame's accuracy beside that of always guessing the commonest class."""
    frames = {frame.key: frame.confusions for frame in run.frames}
    if not frames:
        return run
    layers = list(dict.fromkeys(key.layer for key in frames))
    key = FrameResolver(frames, layers, guess_roles(key.split for key in frames)).find()
    cells = frames[key]
    samples = cells.count.sum()
    if not cells.counted or not samples:
        return run
    right = cells.correct.sum()
    commonest = int(cells.support.argmax())
    line = (
        f"Accuracy{f' ({key})' if len(frames) > 1 else ''}: {right / samples:.1%} ({right:,} of {samples:,}). "
        f"Always guessing the commonest class, {run.classes[commonest]}, gives {cells.support.max() / samples:.1%}."
    )
    return replace(run, reading=[*run.reading, line])
