"""A case's training as a run folder, as a user would record it."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from confusion_atlas import from_activations, from_predictions
from confusion_atlas.plan.analysis import PLAN_ANALYSIS
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.views.declarations import Work
from trainings.cases import Planted
from trainings.datasets import Sources
from trainings.networks import SEEDS, trained


def recorded(planted: Planted, sources: Sources, imported: bool = False) -> Path:
    """The run of three checkpoints with their features, or if ``imported`` only the last one's probabilities.

    Its metadata has the slice, if there is one, and a column drawn at random.
    """
    kept = sources.work / ("imports" if imported else "runs") / planted.case.name
    if kept.exists():
        return kept
    unfinished = kept.with_suffix(".part")
    shutil.rmtree(unfinished, ignore_errors=True)
    arrays = np.load(trained(planted, "none", SEEDS[0], sources))
    training, validation = planted.training(), planted.validation
    labels = np.concatenate([training.labels, validation.labels])
    is_held_out = np.arange(len(labels)) >= len(training.labels)
    form = np.where(np.concatenate([training.in_slice, validation.in_slice]), "changed", "plain")
    metadata = pd.DataFrame({"form": form, "site": np.random.default_rng(0).choice(list("abcd"), len(labels))})
    classes = [f"class {index}" for index in range(planted.classes)]
    for quarters in [4] if imported else [1, 2, 4]:
        step = quarters * planted.case.steps // 4
        scores = softmax(arrays[f"{step}.logits"].astype(float), axis=1)
        shared = {"out": unfinished, "predicted": scores, "epoch": step, "classes": classes, "metadata": metadata}
        with warnings.catch_warnings(action="ignore"):
            if imported:
                from_predictions(labels, split=np.where(is_held_out, "val", "train"), **shared)
            else:
                layers = {layer: arrays[f"{step}.{layer}"] for layer in ("first", "second")}
                from_activations(layers, labels, validation=is_held_out, lambdas=[1], **shared)
    return unfinished.rename(kept)


def analysed(planted: Planted, sources: Sources, imported: bool = False) -> RunFolder:
    """The run, with its audit, its causes and its plan up to date."""
    path = recorded(planted, sources, imported)
    with warnings.catch_warnings(action="ignore"):
        PLAN_ANALYSIS.refresh(Work(RunFolder(path), Reporter()))
    return RunFolder(path)
