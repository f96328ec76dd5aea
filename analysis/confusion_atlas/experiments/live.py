"""A hypothesis as a user states it in Python, tested on a model that is in memory."""

import os
import re
from dataclasses import asdict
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


def try_live(
    run: RunFolder,
    subject: Subject,
    classes: tuple[str | int, str | int],
    change: Stated,
    split: str | None,
    sample: str | None,
    save: str | os.PathLike[str] | None,
) -> pd.DataFrame:
    """The arguments are those of ``Recorder.test_hypothesis``."""
    key = run.find(_epoch_of(run, subject), split=split)
    true, predicted = (_index(run, name) for name in classes)
    if true == predicted:
        raise AtlasError("A confusion is between two different classes.")
    edge = {"epoch": key.epoch, "split": key.split, "true": true, "predicted": predicted}

    def hypothesis(**fields: object) -> Hypothesis:
        return Hypothesis(run, subject, checked(Experiment, **edge, **fields))

    if sample is not None:
        return _on_one_sample(run, hypothesis(change="none", sample=_row(run, key.split, sample)), change, save)
    if save is not None:
        raise AtlasError("save writes one image. Name it with sample.")
    if callable(change):
        title = f"Your function {getattr(change, '__name__', type(change).__name__)}"
        outcome = hypothesis(change="function").on_both_classes(change, title)
    elif hue := re.fullmatch(r"hue ([-+]?\d+)", str(change)):
        outcome = hypothesis(change="hue", degrees=int(hue[1])).named()
    elif change in CHANGES:
        outcome = hypothesis(change=change).named()
    else:
        raise AtlasError(
            f"There is no change {change!r}. Give one of {listing(CHANGES, len(CHANGES))}; a function that changes "
            "a batch of inputs; or an edited image's file, with the sample that it stands for."
        )
    effects = pd.DataFrame(map(asdict, outcome.effects))
    return effects.assign(**{side: [run.classes[at] for at in effects[side]] for side in ("true", "predicted")})


def _on_one_sample(
    run: RunFolder, chosen: Hypothesis, change: Stated, save: str | os.PathLike[str] | None
) -> pd.DataFrame:
    if save is not None and change is None:
        if Path(save).exists():
            raise AtlasError(f"{save} exists, and may hold your edit. Save under another name.")
        Path(save).write_bytes(chosen.original())
        return pd.DataFrame({"sample": [chosen.sample_id], "file": [os.fspath(save)]})
    if save is not None or change is None or callable(change) or not Path(change).is_file():
        raise AtlasError("With sample, give either save, to write its image, or the edited image's file as the change.")
    file = Path(change).read_bytes()
    experiment = chosen.experiment.model_copy(update={"change": "upload", "upload": digest(file)})
    return _verdicts(run, chosen.sample_id, Hypothesis(run, chosen.subject, experiment).edit(file))


def _verdicts(run: RunFolder, sample: str, outcome: Outcome) -> pd.DataFrame:
    sides = zip(("before", "after"), outcome.pairs[0], strict=True)
    rows = [(sample, when, run.classes[shown.predicted], shown.confidence) for when, shown in sides]
    return pd.DataFrame(rows, columns=["sample", "image", "predicted", "confidence"])


def _epoch_of(run: RunFolder, subject: Subject) -> int:
    weights = weights_digest(subject.model.module.state_dict())
    if not (epochs := [epoch for epoch in run.headers if weights_of(run, epoch) == weights]):
        raise AtlasError(
            f"The model's weights are those of no {run.time_axis} in the run {run.path.name}, so the result would "
            "belong to no frame. Record them first, with force=True, or load weights that were recorded."
        )
    return epochs[-1]


def _index(run: RunFolder, name: str | int) -> int:
    if isinstance(name, str):
        for names in (run.classes, run.labels):
            if name in names:
                return names.index(name)
    elif 0 <= name < len(run.classes):
        return int(name)
    raise unknown("class", name, run.classes)


def _row(run: RunFolder, split: str, sample: str) -> int:
    labels = run.true_labels(split)
    ids = sample_ids(run, split, list(range(0 if labels is None else len(labels))))
    if sample not in ids:
        raise unknown(f"sample in the split {split} called", sample, ids)
    return ids.index(sample)
