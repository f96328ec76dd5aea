"""Square confusion matrices, alone or in the folders that the GRAPHIC authors' code writes."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.importers.class_files import check_class_count, natural_order
from confusion_atlas.importers.sheets import read_sheet, reading
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import Confusions, FrameKey

_GRAPHIC = re.compile(r"epoch_(\d+).*_iteration_(\d+)_.*?(layer\d+|block_\d+)_use_(train|val|test)set\.npy$")
_ALPHA = re.compile(r"alpha_(0(?:\.\d+)?|1(?:\.0*)?)")


def graphic_files(folder: Path) -> dict[FrameKey, Path]:
    """The matrices below ``folder`` that are named as the authors name theirs. An iteration is a seed."""
    found: dict[FrameKey, Path] = {}
    for path in sorted(folder.resolve().rglob("[!.]*.npy")):
        name = _GRAPHIC.search(path.name)
        alpha = next(filter(None, map(_ALPHA.fullmatch, reversed(path.parent.parts))), None)
        if name and alpha:
            key = FrameKey(int(name[1]), name[3], float(alpha[1]), name[4], int(name[2]))
            if key in found:
                raise AtlasError(f"{found[key]} and {path} are both {key}. Import each model's folder on its own.")
            found[key] = path
    return dict(sorted(found.items(), key=lambda item: natural_order(item[0].layer)))


def read_matrix(path: Path, transpose: bool, fractions: bool = False) -> tuple[Confusions, list[str] | None] | None:
    """The matrix and its class names, if it has any. ``None`` if the file holds no grid of numbers."""
    if path.suffix.lower() == ".npy":
        with reading(path):
            values, names = np.load(path, mmap_mode="r", allow_pickle=False), None
    elif (grid := _read_grid(path)) is None:
        return None
    else:
        values, names = grid
    if values.ndim != 2 or values.shape[0] != values.shape[1] or values.dtype.kind not in "iuf" or len(values) < 2:
        raise AtlasError(
            f"{path.name} holds {'×'.join(map(str, values.shape))} values of type {values.dtype}. "
            "A confusion matrix is a square of numbers, without totals."
        )
    check_class_count(len(values))
    # Normalising the row of a class that has no samples leaves NaN.
    values = np.nan_to_num(values.T if transpose else values, posinf=-1)
    if (values < 0).any() or (values > 1e15).any() or not values.any():
        raise AtlasError(
            f"{path.name} has negative or infinite values, or only zeros. It must hold counts or row fractions."
        )
    if not fractions and (values % 1 == 0).all():
        return Confusions.of_matrix(values.astype(np.int64)), names
    if not _sums_to_one(values):
        advice = (
            "Its columns do: " + ("drop" if transpose else "add") + " --transpose." if _sums_to_one(values.T) else ""
        )
        raise AtlasError(f"{path.name} holds no whole counts, and its rows do not sum to 1. {advice}".strip())
    return Confusions.of_matrix(values / np.maximum(values.sum(1, keepdims=True, dtype=float), 1e-12)), names


def _sums_to_one(values: np.ndarray) -> bool:
    sums = values.sum(1)
    return any(np.allclose(sums[sums > 0], whole, rtol=0.05) for whole in (1, 100))


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?|nan", cell, re.IGNORECASE) is not None


def _read_grid(path: Path) -> tuple[np.ndarray, list[str] | None] | None:
    sheet = read_sheet(path, lambda cells: sum(map(bool, cells)) >= 2)
    if sheet is None or sheet.empty:
        return None
    header, cells = list(sheet.columns), sheet.to_numpy()
    names = None
    if (
        cells.shape[1] == len(cells) + 1
        and sorted(cells[:, 0]) == sorted(header[1:])
        and (not _is_number(header[0]) or not all(map(_is_number, header)))
    ):
        names, cells = list(cells[:, 0]), cells[:, 1:]
        if names != header[1:]:
            cells = cells[:, [header[1:].index(name) for name in names]]
    elif cells.shape[1] == len(cells):
        names = header
    elif all(map(_is_number, header)):
        cells = np.vstack([header, cells])
    numbers = pd.Series(cells.ravel()).replace("", "0")
    if strangers := [cell for cell in numbers.unique() if not _is_number(cell)]:
        if numbers.isin(strangers).mean() > 0.45 or len(header) < 3:
            return None
        raise AtlasError(
            f"{path.name} looks like a matrix, but these cells are no numbers: {listing(map(repr, strangers), 4)}. "
            "The first column must name the same classes as the header, with no totals, and the rest be plain digits."
        )
    return numbers.str.replace(",", ".").astype(float).to_numpy().reshape(cells.shape), names
