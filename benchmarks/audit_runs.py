"""The trainings and runs that benchmarks/audit.py measures. Each is made once, and kept in the work folder."""

import json
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.utils.data import TensorDataset

from confusion_atlas import analyze, from_activations, from_predictions
from confusion_atlas.datasets.images import ImageSamples, prepare_images
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.datasets.samples import Data
from confusion_atlas.pipeline.commands import run_analysis
from confusion_atlas.probing.tuning import gains_from_bfloat16
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.training.loop import Loop
from confusion_atlas.training.recipes import RECIPES
from confusion_atlas.values.preprocessing import Preprocessing
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, Options

SEED = 11
"""Of the trainings, folds and flips. The method was developed with others."""
EPOCHS = 6
CHECKPOINTS = (2, 4, 6)
FOLDS = 5
FLIPPED = 0.1
CONFUSABLE = 3
MOVED = 40
CPU = torch.device("cpu")
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
IMAGE_MODEL = "timm:timm/resnet18.a1_in1k"


class Net(nn.Module):
    """0.1 million weights, which one core trains in a few minutes."""

    def __init__(self) -> None:
        super().__init__()

        def stage(convolution: nn.Conv2d, pool: bool) -> nn.Module:
            return nn.Sequential(
                convolution, *[nn.MaxPool2d(2)] * pool, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(True)
            )

        self.layer1 = stage(nn.Conv2d(3, 16, 4, 2, 1, bias=False), False)
        self.layer2 = stage(nn.Conv2d(16, 32, 3, padding=1, bias=False), True)
        self.layer3 = stage(nn.Conv2d(32, 64, 3, padding=1, bias=False), True)
        self.layer4 = stage(nn.Conv2d(64, 128, 3, padding=1, bias=False), False)
        self.fc = nn.Linear(128, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", enabled=gains_from_bfloat16(CPU), cache_enabled=False):
            maps = self.layer4(self.layer3(self.layer2(self.layer1(images))))
        return self.fc(maps.float().mean((2, 3)))


@dataclass(frozen=True)
class Case:
    """A run, with the given and the right class of each training sample, by id."""

    run: Path
    given: pd.Series
    right: pd.Series


@dataclass
class Bench:
    """``data`` has the label tables and banking77/, and ``images`` is CIFAR-10's folder.

    The networks get a random ``share`` of both splits.
    """

    data: Path
    images: Path
    work: Path
    share: float = 1

    def once(self, name: str, make: Callable[[Path], object]) -> Path:
        folder = self.work / name
        if not (folder / "seconds.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            start = time.process_time()
            make(folder)
            (folder / "seconds.json").write_text(json.dumps(time.process_time() - start))
        return folder

    def seconds(self, name: str) -> float:
        return json.loads((self.work / name / "seconds.json").read_text())

    @cached_property
    def whole(self) -> Data:
        return prepare_images(find_images(str(self.images), None), Preprocessing())

    @cached_property
    def cifar(self) -> Data:
        def part(images: ImageSamples) -> ImageSamples:
            order = np.random.default_rng(SEED).permutation(len(images.ids))
            rows = np.sort(order[: int(self.share * len(order))])
            ids = [images.ids[row] for row in rows]
            return replace(images, ids=ids, labels=images.labels[rows], rows=images.rows[rows])

        return replace(self.whole, train=part(self.whole.train), val=part(self.whole.val))

    def labels(self, label_set: str) -> np.ndarray:
        table = pd.read_csv(self.data / "cifar10-crowd-labels.csv", index_col="path")
        return pd.Index(self.cifar.classes).get_indexer(table[label_set][self.cifar.train.ids])

    def training(self, label_set: str, name: str = "all", rows: np.ndarray | None = None, seed: int = SEED) -> Path:
        """Train on ``rows``, and keep some checkpoints."""
        rows = np.arange(len(self.cifar.train.ids)) if rows is None else rows
        images = replace(self.cifar.train, labels=self.labels(label_set)[rows], rows=self.cifar.train.rows[rows])

        def make(folder: Path) -> None:
            torch.manual_seed(seed)
            loop = Loop(Net(), images, RECIPES["muon"], EPOCHS)
            (folder / "checkpoints").mkdir()
            for epoch in range(1, EPOCHS + 1):
                loop.epoch(epoch, seed, lambda share: None)
                if epoch in CHECKPOINTS:
                    torch.save(loop.model.state_dict(), folder / "checkpoints" / f"epoch_{epoch}.pth")

        return self.once(f"{label_set}-{name}-{seed}", make)

    def probabilities(self, training: Path, images: ImageSamples, rows: np.ndarray | None = None) -> np.ndarray:
        model = Net().eval().to(memory_format=torch.channels_last)
        model.load_state_dict(torch.load(training / "checkpoints" / f"epoch_{EPOCHS}.pth"))
        images = images if rows is None else replace(images, rows=images.rows[rows])
        with torch.no_grad():
            return torch.cat([model(batch).softmax(1) for batch in images.batches(256, CPU)]).numpy()

    def crowd(self, label_set: str) -> Case:
        """A network trained on one of CIFAR-10N's label sets, and analysed as a user would."""
        data, labels, training = self.cifar, self.labels(label_set), self.training(label_set)

        def make(folder: Path) -> None:
            train, val = (
                TensorDataset(part.inputs(np.arange(len(given)), CPU), torch.from_numpy(given))
                for part, given in ((data.train, labels), (data.val, data.val.labels))
            )
            options = {"classes": data.classes, "lambdas": 1, "layers": ["layer2", "layer3", "layer4"]}
            analyze(Net(), training / "checkpoints", train, folder / "run", val=val, **options)

        ids = [f"train/{row}" for row in range(len(labels))]
        run = self.once(f"{label_set}-run", make) / "run"
        return Case(run, pd.Series(labels, ids), pd.Series(self.labels("clean"), ids))

    def weak(self, samples: int) -> Case:
        """The first checkpoint of a training on CIFAR-10's own labels, analysed on a few ``samples`` of each split."""
        data, checkpoint = self.cifar, self.training("clean") / "checkpoints" / f"epoch_{CHECKPOINTS[0]}.pth"

        def make(folder: Path) -> None:
            train, val = (
                TensorDataset(part.inputs(np.arange(len(part.labels)), CPU), torch.from_numpy(part.labels))
                for part in (data.train, data.val)
            )
            options = {"classes": data.classes, "lambdas": 1, "layers": ["layer3", "layer4"], "max_samples": samples}
            analyze(Net(), checkpoint, train, folder / "run", val=val, **options)

        run = self.once(f"weak-{samples}", make) / "run"
        index = index_samples(RunFolder(run))
        labels = pd.Series(index.labels, index.ids)
        return Case(run, labels, labels)

    def cifar100n(self, moved: tuple[str, str] | None = None) -> Case:
        """25 classes with CIFAR-100N's labels, or with the right ones but for 40 images that are ``moved``."""
        stored = np.load(self.data / "cifar100n-features.npz")
        right, classes = pd.factorize(stored["true"], sort=True)
        classes = pd.Index(classes)
        given = classes.get_indexer(stored["given"])
        if moved:
            given = right.copy()
            members = np.flatnonzero(right == classes.get_loc(moved[0]))
            given[np.random.default_rng(SEED).choice(members, MOVED, replace=False)] = classes.get_loc(moved[1])
        ids = [str(row) for row in range(len(right))]

        def make(folder: Path) -> None:
            layers = {layer: stored[layer].astype(np.float32) for layer in ("layer3", "layer4")}
            from_activations(layers, given, folder / "run", classes=list(classes), ids=ids)

        run = self.once("-".join(["cifar100n", *(moved or ())]), make) / "run"
        return Case(run, pd.Series(given, ids), pd.Series(right, ids))

    def confirmed(self, name: str) -> tuple[Case, np.ndarray]:
        """A test set with its published probabilities. A label that the crowd found wrong has the right class -1."""
        table = pd.read_csv(self.data / "confirmed-errors" / f"{name}-predictions.csv")
        votes = pd.read_csv(self.data / "confirmed-errors" / f"{name}-votes.csv")
        columns = table.filter(like="p_")
        probabilities = columns.div(columns.sum(axis=1), axis=0).to_numpy()
        ids = table["id"].astype(str)
        given = pd.Series(columns.columns.str.removeprefix("p_").get_indexer(table["true"]), ids)
        right = given.mask(table["id"].isin(votes["id"][votes["wrong"]]).to_numpy(), -1)

        def make(folder: Path) -> None:
            from_predictions(given.to_numpy(), probabilities, folder / "run", ids=ids)

        return Case(self.once(f"confirmed-{name}", make) / "run", given, right), probabilities

    def out_of_fold(self, label_set: str) -> tuple[np.ndarray, float]:
        """Each training image's probabilities from a network that did not see it, and the seconds of training."""
        folds = np.random.default_rng(SEED).permutation(len(self.cifar.train.ids)) % FOLDS
        found, seconds = np.empty((len(folds), len(self.cifar.classes))), 0.0
        for fold in range(FOLDS):
            training = self.training(label_set, f"fold{fold}", np.flatnonzero(folds != fold))
            found[folds == fold] = self.probabilities(training, self.cifar.train, np.flatnonzero(folds == fold))
            seconds += self.seconds(training.name)
        return found, seconds

    def pretrained(self) -> Path:
        """CIFAR-10 as ImageNet's ResNet-18 sees it at 64 pixels."""

        def make(folder: Path) -> None:
            options = Options(lambdas=(1,), image_size=64, layers=("layer2", "layer3", "layer4"))
            spec = AnalysisSpec(out=folder / "run", model=IMAGE_MODEL, data=str(self.images), options=options)
            run_analysis(spec, Reporter())

        return self.once("pretrained", make) / "run"

    def banking(self, seed: int = SEED, flipped: float = FLIPPED) -> Case:
        """A tenth of the training labels go to one of the three classes whose mean embedding is nearest."""
        parts = [pd.read_csv(self.data / "banking77" / f"{split}.csv") for split in ("train", "test")]
        table, training = pd.concat(parts, ignore_index=True), len(parts[0])
        layers = dict(np.load(self.once("banking-features", lambda to: _embed(table["text"], to)) / "layers.npz"))
        right, classes = pd.factorize(table["category"], sort=True)
        means = pd.DataFrame(layers["layer6"]).groupby(right).mean().to_numpy()
        means = means / np.linalg.norm(means, axis=1, keepdims=True)
        nearest = np.argsort(-means @ means.T, axis=1)[:, 1 : CONFUSABLE + 1]
        random, given = np.random.default_rng(seed), right.copy()
        rows = random.choice(training, int(flipped * training), replace=False)
        given[rows] = nearest[right[rows], random.integers(CONFUSABLE, size=len(rows))]
        ids = [f"question {row}" for row in range(len(table))]

        def make(folder: Path) -> None:
            details = {"ids": ids, "texts": table["text"], "validation": np.arange(len(table)) >= training}
            from_activations(layers, given, folder / "run", classes=list(classes), **details)

        run = self.once(f"banking-{flipped}-{seed}", make) / "run"
        return Case(run, pd.Series(given, ids)[:training], pd.Series(right, ids)[:training])


def _embed(texts: pd.Series, folder: Path) -> None:
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(TEXT_MODEL), AutoModel.from_pretrained(TEXT_MODEL).eval()
    layers = {depth: np.empty((len(texts), model.config.hidden_size), np.float32) for depth in (2, 4, 6)}
    for rows in np.array_split(np.argsort(texts.str.len().to_numpy()), len(texts) // 64):
        batch = tokenizer(texts[rows].tolist(), padding=True, return_tensors="pt")
        with torch.no_grad(), torch.autocast("cpu", enabled=gains_from_bfloat16(CPU)):
            states = model(**batch, output_hidden_states=True).hidden_states
        mask = batch["attention_mask"][..., None]
        for depth, values in layers.items():
            values[rows] = (states[depth].float() * mask).sum(1) / mask.sum(1)
    np.savez(folder / "layers.npz", **{f"layer{depth}": values for depth, values in layers.items()})
