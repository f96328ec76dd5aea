"""A hypothesis as a user states it in Python, tested on a model that is in memory."""

import os
import re
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from confusion_atlas.experiments.hypotheses import Change, Hypothesis
from confusion_atlas.experiments.results import CHANGES, Outcome
from confusion_atlas.experiments.stored import weights_of
from confusion_atlas.models.weights import weights_digest
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import sample_ids
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing, unknown
from confusion_atlas.values.specs import Experiment, checked

Stated = str | os.PathLike[str] | Change | None
"""A change as a user gives it: its name, an edited image's file, or a function of a batch of inputs."""


def try_live(
    run: RunFolder,
    subject: Subject,
    classes: tuple[str | int, str | int],
    change: Stated,
    split: str | None,
    sample: str | None,
    save: str | os.PathLike[str] | None,
) -> pd.DataFrame:
    """The table that ``Recorder.test_hypothesis`` returns. The arguments are described there."""
    key = run.find(_epoch_of_weights(run, subject), split=split)
    true = _class_index(run, classes[0])
    predicted = _class_index(run, classes[1])
    if true == predicted:
        raise AtlasError("A confusion is between two different classes.")

    def hypothesis(**fields: object) -> Hypothesis:
        experiment = checked(Experiment, epoch=key.epoch, split=key.split, true=true, predicted=predicted, **fields)
        return Hypothesis(run, subject, experiment)

    if sample is not None:
        on_sample = hypothesis(change="none", sample=_sample_row(run, key.split, sample))
        if save is not None and change is None:
            return _save_original(on_sample, save)
        if save is None and isinstance(change, str | os.PathLike) and Path(change).is_file():
            return _try_edit(on_sample, Path(change))
        raise AtlasError("With sample, give either save, to write its image, or the edited image's file as the change.")
    if save is not None:
        raise AtlasError("save writes one image. Name it with sample.")

    hue_shift = re.fullmatch(r"hue ([-+]?\d+)", str(change))
    if callable(change):
        name = getattr(change, "__name__", type(change).__name__)
        outcome = hypothesis(change="function").try_on_both_classes(change, f"Your function {name}")
    elif hue_shift:
        outcome = hypothesis(change="hue", degrees=int(hue_shift[1])).try_named_change()
    elif change in CHANGES:
        outcome = hypothesis(change=change).try_named_change()
    else:
        raise AtlasError(
            f"There is no change {change!r}. Give one of {listing(CHANGES, len(CHANGES))}; a function that changes "
            "a batch of inputs; or an edited image's file, with the sample that it stands for."
        )
    return _effects_table(run, outcome)


def _effects_table(run: RunFolder, outcome: Outcome) -> pd.DataFrame:
    """A row for each direction of the confusion, with the classes by name."""
    table = pd.DataFrame([asdict(effect) for effect in outcome.effects])
    for column in ("true", "predicted"):
        table[column] = [run.classes[index] for index in table[column]]
    return table


def _save_original(hypothesis: Hypothesis, path: str | os.PathLike[str]) -> pd.DataFrame:
    """Write the sample's image for the user to edit. Returns a row with the sample and the file."""
    if Path(path).exists():
        raise AtlasError(f"{path} exists, and may hold your edit. Save under another name.")
    Path(path).write_bytes(hypothesis.original())
    return pd.DataFrame({"sample": [hypothesis.sample_id], "file": [os.fspath(path)]})


def _try_edit(hypothesis: Hypothesis, path: Path) -> pd.DataFrame:
    """The model's prediction for the sample, and for the edited image in its place: a row each."""
    content = path.read_bytes()
    experiment = hypothesis.experiment.model_copy(update={"change": "upload", "upload": digest(content)})
    before, after = replace(hypothesis, experiment=experiment).try_edit(content).pairs[0]
    classes = hypothesis.run.classes
    return pd.DataFrame(
        {
            "sample": hypothesis.sample_id,
            "image": ["before", "after"],
            "predicted": [classes[before.predicted], classes[after.predicted]],
            "confidence": [before.confidence, after.confidence],
        }
    )


def _epoch_of_weights(run: RunFolder, subject: Subject) -> int:
    """The last of the run's epochs in which the model had the weights that it has now."""
    weights = weights_digest(subject.model.module.state_dict())
    epochs = [epoch for epoch in run.headers if weights_of(run, epoch) == weights]
    if not epochs:
        raise AtlasError(
            f"The model's weights are those of no {run.time_axis} in the run {run.path.name}, so the result would "
            "belong to no frame. Record them first, with force=True, or load weights that were recorded."
        )
    return epochs[-1]


def _class_index(run: RunFolder, name: str | int) -> int:
    """The index of a class that is given by its name, its short label or its index."""
    if isinstance(name, str):
        for names in (run.classes, run.labels):
            if name in names:
                return names.index(name)
    elif 0 <= name < len(run.classes):
        return int(name)
    raise unknown("class", name, run.classes)


def _sample_row(run: RunFolder, split: str, sample: str) -> int:
    """The row in the split of the sample with that id."""
    labels = run.true_labels(split)
    rows = [] if labels is None else list(range(len(labels)))
    ids = sample_ids(run, split, rows)
    if sample not in ids:
        raise unknown(f"sample in the split {split} called", sample, ids)
    return ids.index(sample)
