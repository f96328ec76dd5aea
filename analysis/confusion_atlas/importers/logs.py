"""The JSON of two other tools: ConfusionFlow's logs and Neo's records."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from confusion_atlas.importers.class_files import check_class_count, natural_order
from confusion_atlas.importers.imported import DEFAULT_SPLIT, Imported
from confusion_atlas.importers.sheets import read_json
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.values.names import Groupings, composed

_NEO_KEYS = (("actual", "observed", "count"), ("reference_text", "annotation_text", "occurrence"), ("rt", "at", "oc"))
"""The true label, the prediction and the count, as each of Neo's loaders names them."""


@contextmanager
def _json(path: Path, expected: str) -> Iterator[Any]:
    content = read_json(path)
    try:
        yield content
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise AtlasError(f"{path.name} is not {expected}: {problem}.") from error


def _counts(values: list[Any]) -> np.ndarray:
    counts = np.array(values, dtype=float)
    if counts.ndim != 1 or not ((counts >= 0) & (counts < 1e15) & (counts == np.floor(counts))).all():
        raise ValueError("counts must be whole numbers")
    return counts.astype(np.int64)


def is_confusionflow(folder: Path) -> bool:
    return all((folder / name).is_dir() for name in ("datasets", "runs", "foldlogdata"))


def read_confusionflow(folder: Path) -> dict[str, Imported]:
    """One run for each of the log's runs, by name. Its folds become splits."""

    def files(kind: str) -> list[Path]:
        return [path for path in sorted((folder / kind).glob("[!.]*.json")) if path.name != "index.json"]

    classes_of: dict[object, list[str]] = {}
    for path in files("datasets"):
        with _json(path, "a ConfusionFlow dataset") as dataset:
            classes_of |= {
                fold["foldId"]: [composed(str(name)) for name in dataset["classes"]] for fold in dataset["folds"]
            }
    runs = {}
    for path in files("runs"):
        with _json(path, "a ConfusionFlow run") as run:
            classes, frames = classes_of[run["foldlogs"][0]["foldId"]], []
            for log in run["foldlogs"]:
                if classes_of[log["foldId"]] != classes:
                    raise ValueError("its folds have different classes")
                data = folder / "foldlogdata" / Path(f"{log['foldlogdataId']}.json").name
                frames += _fold_frames(data, str(log["foldId"]), len(classes))
        runs[path.stem] = Imported(classes, frames)
    if not runs:
        raise AtlasError(f"The ConfusionFlow log {folder} has no runs.")
    return runs


def _fold_frames(path: Path, split: str, classes: int) -> list[Frame]:
    with _json(path, f"a ConfusionFlow fold log of {classes} classes") as data:
        return [
            Frame(
                FrameKey(int(_counts([epoch["epochId"]])[0]), OUTPUT, None, split),
                Confusions.of_matrix(_counts(epoch["confmat"]).reshape(classes, classes)),
            )
            for epoch in data["epochdata"]
        ]


def is_neo(path: Path) -> bool:
    """Any other list of objects is a table."""
    content = read_json(path)
    first = content[0] if isinstance(content, list) and content else None
    return not isinstance(first, dict) or any(keys[1] in first for keys in _NEO_KEYS)


def read_neo(path: Path, epoch: int) -> Imported:
    """The last part of a path such as ``fruit:citrus:lemon`` is the class, and each level above a grouping."""
    with _json(path, "a Neo confusion matrix") as content:
        records = content if isinstance(content, list) else content["data"]["values"]
        *names, count = next((keys for keys in _NEO_KEYS if keys[0] in records[0]), _NEO_KEYS[0])
        sides = [[record[side] for record in records] for side in names]
        # In one text, Neo writes several outputs as fruit:[lemon,lime].
        if any(len(p) != 1 if isinstance(p, list) else re.search(r"\[.*,.*\]", p) for side in sides for p in side):
            raise AtlasError(
                f"{path.name} has several outputs for each sample. Keep one path in {' and in '.join(names)}."
            )
        actual, observed = (
            [composed((paths if isinstance(paths, str) else paths[0]).strip()) for paths in side] for side in sides
        )
        paths = sorted({*actual, *observed}, key=lambda text: natural_order(text.rsplit(":", 1)[-1] + " " + text))
        counts = _counts([record[count] for record in records])
        parts = [text.split(":") for text in paths]
        depth = max(map(len, parts))
    check_class_count(len(paths))
    index = {text: at for at, text in enumerate(paths)}
    true, predicted = (np.array([index[text] for text in side]) for side in (actual, observed))
    groupings: Groupings = {}
    for level in range(1, depth):
        groups = [":".join(part[:level]) if len(part) > level else None for part in parts]
        if len(set(groups)) > 1:
            groupings[f"level{len(groupings) + 1}"] = groups
    frame = Frame(FrameKey(epoch, OUTPUT, None, DEFAULT_SPLIT), Confusions.of(len(paths), true, predicted, counts))
    return Imported([part[-1] for part in parts], [frame], groupings=groupings)
