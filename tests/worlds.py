"""The data, models and commands that tests share."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from PIL import Image

from confusion_atlas.graphs.scores import frame_metrics
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.values.frames import Confusions, Frame, FrameKey
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, options_of

ROOT = Path(__file__).parent.parent
TINY = f"{ROOT / 'tests' / 'tiny_net.py'}:Tiny"
CLASSES = [
    "a_top",
    "b_trouser",
    "c_pullover",
    "d_dress",
    "e_coat",
    "f_sandal",
    "g_shirt",
    "h_sneaker",
    "i_bag",
    "j_boot",
]
NORMALISATION = {"mean": [0.3], "std": [0.35]}
ATLAS = [sys.executable, "-m", "confusion_atlas_app"]


def fashion(split, each):
    """``each`` images of every class, and their labels, ordered by class."""
    with np.load(bundled("fashion-mnist", "subset.npz")) as file:
        images, labels = file[f"{split}_images"], file[f"{split}_labels"]
    rows = np.concatenate([np.flatnonzero(labels == label)[:each] for label in range(10)])
    return images[rows], labels[rows].astype(np.int64)


def tensors(split, each):
    import torch

    images, labels = fashion(split, each)
    return (torch.from_numpy(images)[:, None].float() / 255 - 0.3) / 0.35, torch.from_numpy(labels)


def write_images(folder, split, each, classes=CLASSES):
    for index, (image, label) in enumerate(zip(*fashion(split, each), strict=True)):
        if label < len(classes):
            (folder / classes[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / classes[label] / f"{split}{index:04d}.png")


class Listener(Reporter):
    def __init__(self):
        self.notes, self.problems = [], []

    def note(self, text):
        self.notes.append(text)

    def problem(self, text):
        self.problems.append(text)


@dataclass
class World:
    """An image folder, and three checkpoints of ``Tiny`` trained on it."""

    data: Path
    checkpoints: Path

    def spec(self, out, model=TINY, checkpoints=None, data=None, model_args=None, cluster=None, **options):
        defaults = {**NORMALISATION, "device": "cpu", "precision": "float32", "setup_check": False}
        return AnalysisSpec(
            out=out,
            model=model,
            model_args=model_args or {},
            checkpoints=checkpoints or self.checkpoints,
            data=str(data or self.data),
            cluster=cluster,
            options=options_of(defaults | options),
        )

    def analyze(self, out, **changes):
        """What the worker does, in this process."""
        from confusion_atlas.pipeline.commands import run_analysis

        listener = Listener()
        listener.summary = run_analysis(self.spec(out, **changes), listener)
        return listener

    def command(self, out, model=TINY, checkpoints=None):
        source = ["--model", model, "--checkpoints", checkpoints or self.checkpoints, "--data", self.data]
        return [
            "analyze",
            *source,
            "--out",
            out,
            "--no-setup-check",
            "--mean",
            "0.3",
            "--std",
            "0.35",
            "--precision",
            "float32",
            "--device",
            "cpu",
        ]


def atlas(*arguments, fails=False, cwd=None):
    done = subprocess.run([*ATLAS, *map(str, arguments)], capture_output=True, text=True, timeout=300, cwd=cwd)
    assert (done.returncode != 0) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def serving(*arguments, command="serve", env=None):
    """Gives the process, with the address that it printed as ``url``."""
    line = [*ATLAS, command, *map(str, arguments), "--no-browser"] + ["--port", "0"] * ("--port" not in arguments)
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}) as server:
        try:
            server.said = server.stdout.readline()
            server.url = re.search(r"https?://\S+", server.said)[0]
            yield server
        finally:
            server.terminate()


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def hits(run, epoch, split="val"):
    """How many samples the model got right, and of how many."""
    counts = run.frame(run.find(epoch, "output", split=split)).confusions
    return int(counts.correct.sum()), int(counts.count.sum())


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def noise(seed, accuracy, classes=100, each=100):
    """Labels and predictions whose errors fall uniformly on the other classes."""
    random, true = np.random.default_rng(seed), np.repeat(np.arange(classes), each)
    wrong = random.random(len(true)) > accuracy
    return true, np.where(wrong, (true + random.integers(1, classes, len(true))) % classes, true)


def cells(matrix):
    return Confusions.of_matrix(np.array(matrix))


def scores_of(confusions, community, groupings):
    return frame_metrics(Frame(FrameKey(0, "output", None, "val"), confusions), community, groupings)


def workers(home):
    def is_ours(process):
        try:
            ours = process.environ().get("CONFUSION_ATLAS_HOME") == str(home)
            return ours and any(part.startswith("confusion_atlas.jobs.") for part in process.cmdline())
        except psutil.Error:
            return False

    return list(filter(is_ours, psutil.process_iter()))


def frauds():
    """Labels and probabilities of a model that misses 118 of 193 frauds."""
    random = np.random.default_rng(0)
    parts = [(2792, 0, 0.5), (15, 0.5, 1), (118, 0.05, 0.5), (75, 0.5, 1)]
    fraud = np.concatenate([low + (high - low) * random.random(size) ** 2 for size, low, high in parts])
    return np.repeat([0, 1], [2807, 193]), np.stack([1 - fraud, fraud], 1)


CAMERAS = ["ridge", "river", "road", "swamp"]


def camera_traps():
    """Every species is recognised in 70% of its images, but the tiger in 4% of those from the river."""
    species = np.array(["bear", "boar", "deer", "fox", "hare", "leopard", "lynx", "otter", "tiger", "wolf"])
    random, true, camera = np.random.default_rng(0), np.repeat(np.arange(10), 200), np.tile(np.repeat(CAMERAS, 50), 10)
    right = np.arange(2000) % 50 < np.where((true == 8) & (camera == "river"), 2, 35)
    predicted = np.where(right, true, (true + random.integers(1, 4, 2000)) % 10)
    return species[true], species[predicted], pd.DataFrame({"camera": camera, "battery": random.random(2000)})
