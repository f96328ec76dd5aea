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
NO_LABEL = -1
_CONCEPT_COLUMNS = {"id": ("id", "sample", "file", "filename", "path"), "label": ("label", "concept")}


@dataclass(frozen=True)
class Targets:
    """The rows of the feature matrix: ``fitting`` shuffled samples, then ``train``, then the held-out splits.

    ``order`` gives the sample in each row, counting through the training and then the validation data, and ``labels``
    its class. ``class_of_output`` turns the model's predictions into ``classes``, where that is possible. ``name``
    identifies a target other than the dataset's own classes.
    """

    classes: list[str]
    groupings: Groupings
    name: str | None
    order: np.ndarray
    labels: np.ndarray
    fitting: int
    splits: dict[str, slice]
    class_of_output: np.ndarray | None

    @property
    def parts(self) -> dict[str, slice]:
        """The fitting rows, and the rows of each split."""
        return {FITTING: slice(self.fitting), **self.splits}

    @property
    def roles(self) -> dict[str, Role | None]:
        """Each split's role. What was given as validation data is held out, unless its name says otherwise."""
        return {split: guess_role(split) or "held_out" for split in self.splits}

    def with_fitting_split(self) -> "Targets":
        """These targets with the fitting rows as a further split, for the probe that stands in for a model's output."""
        return replace(self, splits=self.parts)

    def train_counts(self, dataset_counts: np.ndarray | None = None) -> list[int]:
        """Each class's training samples. ``dataset_counts`` are those of the whole dataset, where a part is used."""
        if dataset_counts is None or self.class_of_output is None:
            training_labels = self.labels[: self.splits["train"].stop]
            return np.bincount(training_labels, minlength=len(self.classes)).tolist()
        counts = np.bincount(self.class_of_output, weights=dataset_counts, minlength=len(self.classes))
        return counts.round().astype(int).tolist()

    def row_of_each_sample(self, sample_count: int) -> np.ndarray:
        """The inverse of ``order``. Samples without a label go to one spare row at the end."""
        rows = np.full(sample_count, len(self.order))
        rows[self.order] = np.arange(len(self.order))
        return rows


def choose_targets(
    classes: list[str],
    groupings: Groupings,
    ids: Sequence[str],
    labels: np.ndarray,
    train_count: int,
    target: str | None,
    held_out: Mapping[str, int] | None = None,
) -> Targets:
    """The targets for the dataset's own classes, or for the grouping or the table of concepts that ``target`` names.

    ``ids`` and ``labels`` list the ``train_count`` training samples, and then those of each split in ``held_out``.
    """
    class_of_output: np.ndarray | None = np.arange(len(classes))
    name = None
    if target in groupings:
        groups = pd.Series([group or NO_GROUP for group in groupings[target]])
        class_of_output, classes = encode_labels(groups, None)
        labels = class_of_output[labels]
        name = f"{target} {digest(class_of_output)}"
    elif target is not None:
        if not Path(target).is_file():
            raise unknown("file or grouping called", target, groupings)
        labels, classes = _read_concepts(Path(target), ids)
        class_of_output = None
        name = digest(labels)

    labelled = np.flatnonzero(labels >= 0)
    training = labelled[labelled < train_count]
    validation = labelled[labelled >= train_count]
    fitting_rows, scored_rows = hold_out(labels[training])
    fitting = training[fitting_rows]
    if len(np.unique(labels[fitting])) < 2 or not len(scored_rows) or not len(validation):
        raise AtlasError(
            f"There are too few labelled samples to fit a probe: {len(training)} for training and {len(validation)} "
            "for validation. It takes two classes or more, with several samples each."
        )
    order = np.concatenate([np.random.default_rng(0).permutation(fitting), training[scored_rows], validation])

    splits = {"train": slice(len(fitting), len(training))}
    start = len(training)
    samples_so_far = train_count
    for split, size in (held_out or {"val": len(labels) - train_count}).items():
        samples_so_far += size
        stop = int(np.searchsorted(labelled, samples_so_far))
        if stop > start:
            splits[split] = slice(start, stop)
        start = stop
    return Targets(
        classes=classes,
        groupings=groupings if target is None else {},
        name=name,
        order=order,
        labels=labels[order],
        fitting=len(fitting),
        splits=splits,
        class_of_output=class_of_output,
    )


def _read_concepts(path: Path, ids: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Each sample's concept or ``NO_LABEL``, and the concepts. A row names an id, or a file name that is unique."""
    sheet = read_columns(path, _CONCEPT_COLUMNS, ["id", "label"])
    if sheet is None:
        raise AtlasError(f"{path.name} needs a header with the columns sample and label.")
    sheet = sheet.assign(id=sheet["id"].str.replace("\\", "/")).drop_duplicates(["id", "label"])
    repeated = sheet["id"][sheet["id"].duplicated()]
    if len(repeated):
        raise AtlasError(f"Row {repeated.index[0]} of {path.name} gives a second label to {repeated.iloc[0]}.")
    codes, concepts = encode_labels(sheet["label"], None)
    code_of = dict(zip(sheet["id"], codes, strict=True))
    file_names = pd.Series([PurePosixPath(id_).name for id_ in ids])
    file_names = file_names.mask(file_names.duplicated(keep=False), "")
    labels = np.array(
        [code_of.get(id_, code_of.get(file_name, NO_LABEL)) for id_, file_name in zip(ids, file_names, strict=True)]
    )
    if (labels == NO_LABEL).all():
        raise AtlasError(f"{path.name} names none of the samples. They are called {listing(ids, 2)}.")
    return labels, concepts
