"""The JSON of two other tools: ConfusionFlow's logs and Neo's records."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.importers.class_files import check_class_count, natural_order
from confusion_atlas.importers.imported import DEFAULT_SPLIT, Imported
from confusion_atlas.importers.sheets import cell_text, read_json
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.values.names import Groupings

_NEO_KEYS = (("actual", "observed", "count"), ("reference_text", "annotation_text", "occurrence"), ("rt", "at", "oc"))
"""The true label, the prediction and the count, as each of Neo's loaders names them."""


@contextmanager
def _expecting(expected: str, path: Path) -> Iterator[None]:
    """Turn a failure to find one's way through a file's JSON into an error that says what it should have been."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise AtlasError(f"{path.name} is not {expected}: {problem}.") from error


def _counts(values: list[Any]) -> np.ndarray:
    if any(isinstance(value, str) and not value.strip().isdecimal() for value in values):
        raise ValueError("counts must be whole numbers, in plain digits")  # "1.000" may be one or a thousand
    counts = np.array(values, dtype=float)
    if counts.ndim != 1 or not ((counts >= 0) & (counts < 1e15) & (counts == np.floor(counts))).all():
        raise ValueError("counts must be whole numbers")
    return counts.astype(np.int64)


def _name(value: object) -> str:
    """A class's name, as it would be read from a table."""
    if value is None or not str(value).strip():
        raise ValueError("a class has no name")
    return cell_text(value)


def is_confusionflow(folder: Path) -> bool:
    return all((folder / name).is_dir() for name in ("datasets", "runs", "foldlogdata"))


def read_confusionflow(folder: Path) -> dict[str, Imported]:
    """One run for each of the log's runs, by name. Its folds become splits."""
    classes_of_fold: dict[object, list[str]] = {}
    for path in _log_files(folder / "datasets"):
        dataset = read_json(path)
        with _expecting("a ConfusionFlow dataset", path):
            if not isinstance(dataset["classes"], list):
                raise ValueError("its classes are no list")
            for fold in dataset["folds"]:
                classes_of_fold[fold["foldId"]] = list(map(_name, dataset["classes"]))
    runs = {}
    for path in _log_files(folder / "runs"):
        run = read_json(path)
        with _expecting("a ConfusionFlow run", path):
            classes = classes_of_fold[run["foldlogs"][0]["foldId"]]
            frames = []
            for log in run["foldlogs"]:
                if classes_of_fold[log["foldId"]] != classes:
                    raise ValueError("its folds have different classes")
                data = folder / "foldlogdata" / Path(f"{log['foldlogdataId']}.json").name
                frames += _fold_frames(data, str(log["foldId"]), len(classes))
        runs[path.stem] = Imported(classes, frames, reading=[f"Read {path.stem} as a ConfusionFlow run."])
    if not runs:
        raise AtlasError(f"The ConfusionFlow log {folder} has no runs.")
    return runs


def _log_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*.json")) if path.name != "index.json"]


def _fold_frames(path: Path, split: str, classes: int) -> list[Frame]:
    log = read_json(path)
    frames = []
    with _expecting(f"a ConfusionFlow fold log of {classes} classes", path):
        for epoch in log["epochdata"]:
            key = FrameKey(int(_counts([epoch["epochId"]])[0]), OUTPUT, None, split)
            frames.append(Frame(key, Confusions.of_matrix(_counts(epoch["confmat"]).reshape(classes, classes))))
    return frames


def _neo_records(content: Any) -> Any:
    """The list of records, which a spec for Neo has under ``data`` and ``values``."""
    if isinstance(content, dict) and isinstance(content.get("data"), dict):
        return content["data"].get("values")
    return content


def _neo_keys(records: Any) -> tuple[str, str, str] | None:
    if not isinstance(records, list) or not records or not isinstance(records[0], dict):
        return None
    return next((keys for keys in _NEO_KEYS if keys[0] in records[0] and keys[1] in records[0]), None)


def is_neo(content: Any) -> bool:
    """Whether JSON is a list of records with one of Neo's names for the label and for the prediction."""
    return _neo_keys(_neo_records(content)) is not None


def read_neo(content: Any, path: Path) -> Imported:
    """The run of Neo's records. Of a path such as ``fruit:citrus:lemon``, the last part is the class."""
    records = _neo_records(content)
    true_key, predicted_key, count_key = _neo_keys(records) or _NEO_KEYS[0]
    with _expecting("a Neo confusion matrix", path):
        actual = [_only_path(record[true_key]) for record in records]
        observed = [_only_path(record[predicted_key]) for record in records]
        counts = _counts([record[count_key] for record in records])
    paths = sorted({*actual, *observed}, key=lambda text: natural_order(text.rsplit(":", 1)[-1] + " " + text))
    check_class_count(len(paths))
    index = pd.Index(paths)
    confusions = Confusions.of(len(paths), index.get_indexer(actual), index.get_indexer(observed), counts)
    parts = [text.split(":") for text in paths]
    return Imported(
        classes=[part[-1] for part in parts],
        frames=[Frame(FrameKey(0, OUTPUT, None, DEFAULT_SPLIT), confusions)],
        groupings=_levels(parts),
        reading=[f"Read {path.name} as Neo's records, with the true labels in {true_key}."],
    )


def _only_path(paths: list[str] | str) -> str:
    """A record's one path. In one text, Neo writes several outputs as ``fruit:[lemon,lime]``."""
    if isinstance(paths, list) and len(paths) == 1:
        return _name(paths[0])
    if isinstance(paths, list) or re.search(r"\[.*,.*\]", str(paths)):
        raise ValueError("it has several outputs for each sample, or none. Keep one path on each side of a record")
    return _name(paths)


def _levels(paths: list[list[str]]) -> Groupings:
    """A grouping for each level above the classes that has several groups."""
    groupings: Groupings = {}
    for level in range(1, max(map(len, paths))):
        groups = [":".join(parts[:level]) if len(parts) > level else None for parts in paths]
        if len(set(groups)) > 1:
            groupings[f"level{len(groupings) + 1}"] = groups
    return groupings
