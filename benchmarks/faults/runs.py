"""From a trial to a run, as a user would make it, and from the run to its causes."""

import shutil
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.utils.data import TensorDataset

from audit_runs import Net
from confusion_atlas import Recorder, from_activations
from confusion_atlas.causes.analysis import CAUSES_ANALYSIS
from confusion_atlas.causes.results import Causes
from confusion_atlas.causes.stored import CAUSES
from confusion_atlas.probing.solver import Solver, choose_penalty, standardise
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.views.declarations import Work
from faults.plants import Trial
from faults.pools import SIGNATURE, cameras, other_camera

EPOCHS = 16
RECORDED = (4, 8, 16)


def once(folder: Path, make: Callable[[Path], object]) -> Path:
    if not (folder / "made").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder / "run")
        (folder / "made").touch()
    return folder / "run"


def head_probabilities(features: np.ndarray, taught: np.ndarray, training: np.ndarray, classes: int) -> np.ndarray:
    """Softmax regression on the training rows: the model whose confusions are to be explained."""
    order = np.argsort(~training, kind="stable")
    values, fitted = torch.from_numpy(features[order]).float(), int(training.sum())
    standardise(values, fitted)
    labels = torch.from_numpy(taught[order][:fitted])
    probe = Solver(values[:fitted], labels, choose_penalty(fitted, values.shape[1])).fit(1, None, classes)
    found = np.zeros((len(features), classes), np.float32)
    found[order[:, None], probe.classes.numpy()] = (values @ probe.weights[:-1] + probe.weights[-1]).softmax(1)
    return found


def _metadata(table: pd.DataFrame) -> pd.DataFrame:
    """The camera, among three columns that mean nothing."""
    random, size = np.random.default_rng(0), len(table)
    idle = {"site": random.choice(list("ABCDEF"), size), "hour": random.uniform(0, 24, size)}
    return pd.DataFrame({"camera": np.where(table["altered"], "new", "old"), **idle, "paid": random.random(size) < 0.3})


def with_head(trial: Trial, layers: dict[str, np.ndarray], out: Path) -> None:
    used = (trial.table["split"] != "fresh").to_numpy()
    table, layers = trial.table[used], {name: values[used] for name, values in layers.items()}
    classes, source = pd.Index(sorted(set(table["label"]))), trial.pool.table.iloc[table["row"]]
    training = (table["split"] == "train").to_numpy()
    scores = head_probabilities(list(layers.values())[-1], classes.get_indexer(table["taught"]), training, len(classes))
    texts = source["text"] + np.where(table["altered"], SIGNATURE, "") if "text" in source else None
    details = {"ids": source["id"], "texts": texts, "metadata": _metadata(table), "classes": list(classes)}
    from_activations(layers, table["label"], out, predicted=scores, validation=~training, lambdas=[1], **details)


def with_network(trial: Trial, pixels: np.ndarray, seed: int, out: Path) -> None:
    """A small network, trained from scratch on the trial's images and recorded as it goes."""
    table, classes = trial.table, pd.Index(sorted(set(trial.table["label"])))
    rows, altered = table["row"].to_numpy(), torch.tensor(table["altered"].to_numpy())
    images = torch.from_numpy(pixels[rows]).permute(0, 3, 1, 2) / 255
    images[altered] = other_camera(images[altered], cameras(trial.pool.table)[rows][altered.numpy()])
    images = (images - 0.5) / 0.25
    labels, taught = (torch.from_numpy(classes.get_indexer(table[name])) for name in ("label", "taught"))
    parts = {split: np.flatnonzero(table["split"] == split) for split in ("train", "val")}
    torch.manual_seed(seed)
    model = Net()
    model.fc = nn.Linear(model.fc.in_features, len(classes))
    record = Recorder(
        model.to(memory_format=torch.channels_last),
        *(TensorDataset(images[own], labels[own]) for own in parts.values()),
        out=out,
        metadata={split: _metadata(table).iloc[own].reset_index(drop=True) for split, own in parts.items()},
        **{"classes": list(classes), "lambdas": 1, "layers": ["layer2", "layer3", "layer4"], "mean": 0.5, "std": 0.25},
    )
    steps = -(-len(parts["train"]) // 128)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=EPOCHS * steps)
    for epoch in range(1, EPOCHS + 1):
        for batch in torch.from_numpy(parts["train"])[torch.randperm(len(parts["train"]))].split(128):
            moved = images[batch].roll(torch.randint(-3, 4, (2,)).tolist(), (2, 3))
            moved = torch.where(torch.rand(len(batch), 1, 1, 1) < 0.5, moved, moved.flip(3))
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(moved), taught[batch]).backward()
            optimiser.step()
            schedule.step()
        if epoch in RECORDED:
            record(epoch, force=True)


def causes_of(path: Path, edges: list[tuple[int, int]]) -> Causes:
    """What the worker does, in this process. An edge that is not among the weightiest is asked for."""
    shutil.rmtree(path / "causes", ignore_errors=True)
    for edge in [None, *edges]:
        if edge is None or CAUSES.latest(RunFolder(path)).of(*edge) is None:
            with warnings.catch_warnings(action="ignore"):
                CAUSES_ANALYSIS.refresh(Work(RunFolder(path), Reporter(), edge))
    return CAUSES.latest(RunFolder(path))
