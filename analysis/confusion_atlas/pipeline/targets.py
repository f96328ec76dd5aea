"""What the probes are to predict, and which samples fit them and which test them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from confusion_atlas.datasets.splits import hold_out
from confusion_atlas.importers.class_files import encode_labels
from confusion_atlas.importers.sheets import read_columns
from confusion_atlas.runs.splits import Role, guess_role
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing, unknown
from confusion_atlas.values.frames import FITTING
from confusion_atlas.values.names import Groupings

NO_GROUP = "(no group)"
_CONCEPT_COLUMNS = {"id": ("id", "sample", "file", "filename", "path"), "label": ("label", "concept")}


@dataclass(frozen=True)
class Targets:
    """Features are held in one matrix: the shuffled fitting samples, then ``train``, then the held-out splits.

    ``order`` gives the sample in each of its rows, counting through the training and then the validation
    data. ``of_output`` turns the model's predictions into ``classes``, where that is possible.
    """

    classes: list[str]
    groupings: Groupings
    name: str | None
    order: np.ndarray
    labels: np.ndarray
    fitting: int
    splits: dict[str, slice]
    of_output: np.ndarray | None

    @property
    def parts(self) -> dict[str, slice]:
        """The splits, and the fitting rows."""
        return {FITTING: slice(self.fitting), **self.splits}

    @property
    def roles(self) -> dict[str, Role | None]:
        """Each split's role. What was given as validation data is held out, unless its name says otherwise."""
        return {split: guess_role(split) or "held_out" for split in self.splits}

    @property
    def whole(self) -> "Targets":
        """With the fitting rows as a further split, for the probe that stands in for a model's output."""
        return replace(self, splits=self.parts)

    def train_counts(self, of_dataset: np.ndarray | None = None) -> list[int]:
        """``of_dataset`` counts the dataset's own classes, where only a part of its samples is used."""
        if of_dataset is None or self.of_output is None:
            return np.bincount(self.labels[: self.splits["train"].stop], minlength=len(self.classes)).tolist()
        return np.bincount(self.of_output, of_dataset, len(self.classes)).round().astype(int).tolist()

    def slots(self, samples: int) -> np.ndarray:
        """Each sample's row. Those without a label go to one spare row at the end."""
        slots = np.full(samples, len(self.order))
        slots[self.order] = np.arange(len(self.order))
        return slots


def choose_targets(
    classes: list[str],
    groupings: Groupings,
    ids: Sequence[str],
    labels: np.ndarray,
    training: int,
    target: str | None,
    held_out: Mapping[str, int] | None = None,
) -> Targets:
    """``ids`` and ``labels`` list the ``training`` samples, and then those of each split in ``held_out``."""
    of_output: np.ndarray | None = np.arange(len(classes))
    if target in groupings:
        of_output, classes = encode_labels(pd.Series([group or NO_GROUP for group in groupings[target]]), None)
        labels, groupings, target = of_output[labels], {}, f"{target} {digest(of_output)}"
    elif target is not None:
        if not Path(target).is_file():
            raise unknown("file or grouping called", target, groupings)
        labels, classes = _concepts(Path(target), ids)
        of_output, groupings, target = None, {}, digest(labels)

    known = np.flatnonzero(labels >= 0)
    train, val = known[known < training], known[known >= training]
    fit, held = (train[rows] for rows in hold_out(labels[train]))
    if len(set(labels[fit].tolist())) < 2 or not len(held) or not len(val):
        raise AtlasError(
            f"There are too few labelled samples to fit a probe: {len(train)} for training and {len(val)} for "
            "validation. It takes two classes or more, with several samples each."
        )
    order = np.concatenate([np.random.default_rng(0).permutation(fit), held, val])
    splits, sizes = {"train": slice(len(fit), len(train))}, held_out or {"val": len(labels) - training}
    ends = np.searchsorted(known, np.cumsum([training, *sizes.values()])).tolist()
    splits |= {name: slice(start, end) for name, start, end in zip(sizes, ends, ends[1:], strict=False) if end > start}
    return Targets(classes, groupings, target, order, labels[order], len(fit), splits, of_output)


def _concepts(path: Path, ids: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """A sample is named by its id, or by its file name where that is unique. Unnamed ones get -1."""
    sheet = read_columns(path, _CONCEPT_COLUMNS, ["id", "label"])
    if sheet is None:
        raise AtlasError(f"{path.name} needs a header with the columns sample and label.")
    sheet = sheet.assign(id=sheet["id"].str.replace("\\", "/")).drop_duplicates(["id", "label"])
    if (twice := sheet["id"].duplicated()).any():
        raise AtlasError(f"Row {twice.idxmax()} of {path.name} gives a second label to {sheet['id'][twice].iloc[0]}.")
    codes, classes = encode_labels(sheet["label"], None)
    code_of = dict(zip(sheet["id"], codes, strict=True))
    names = pd.Series([PurePosixPath(id_).name for id_ in ids])
    names = names.mask(names.duplicated(keep=False), "")
    labels = np.array([code_of.get(id_, code_of.get(name, -1)) for id_, name in zip(ids, names, strict=True)])
    if (labels < 0).all():
        raise AtlasError(f"{path.name} names none of the samples. They are called {listing(ids, 2)}.")
    return labels, classes
