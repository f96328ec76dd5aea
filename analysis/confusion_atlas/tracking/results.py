"""What a tracker is sent of a run. None of it is about a single sample."""

import io
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from PIL import Image

from confusion_atlas.exporters.catalogue import frame_bytes
from confusion_atlas.run import Run
from confusion_atlas.values.errors import AtlasError, AtlasWarning, without_examples
from confusion_atlas.values.frames import OUTPUT
from confusion_atlas.views.viewed_run import ViewedRun

MAIN_SCORES = ("accuracy", "balanced_accuracy", "macro_f1", "calibration_error", "modularity")


def epoch_scores(run: ViewedRun, epoch: int) -> dict[str, float]:
    """The epoch's scores, named like ``val/accuracy`` and ``val/probe_accuracy/layer2``. Probes are at the lowest λ."""
    scores: dict[str, float | None] = {}
    for split, layer in dict.fromkeys((key.split, key.layer) for key in run.records if key.epoch == epoch):
        metrics = run.views.metrics(run.find(epoch, layer, split=split))
        if layer == OUTPUT:
            scores |= {f"{_plain(split)}/{name}": metrics[name] for name in MAIN_SCORES}
        else:
            scores[f"{_plain(split)}/probe_accuracy/{_plain(layer)}"] = metrics["accuracy"]
    return {name: float(value) for name, value in scores.items() if value is not None}


def _plain(name: str) -> str:
    """The name in the characters that MLflow allows, which is the strictest of the three."""
    return re.sub(r"[^\w. -]", "_", name)


def graph_picture(run: ViewedRun, epoch: int) -> Image.Image:
    """The graph of the epoch's main frame, as ``export`` draws it."""
    return Image.open(io.BytesIO(frame_bytes(run, run.find(epoch), ".png"))).convert("RGB")


def plan_with_remarks(run: Path) -> pd.DataFrame:
    """The table ``plan``. Its warnings follow as rows with only a ``text``, or they would stay in a terminal."""
    with warnings.catch_warnings(record=True, action="always", category=AtlasWarning) as caught:
        plan = Run(run).table("plan")
    remarks = [without_examples(str(warning.message)) for warning in caught if warning.category is AtlasWarning]
    return pd.concat([plan, pd.DataFrame({"text": remarks}, dtype=str)], ignore_index=True)


def offline_page(run: Path) -> str:
    """The page that ``export`` writes by default. It is the app's, which runs in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "page.html")
        command = [sys.executable, "-P", "-m", "confusion_atlas_app", "export", str(run), "--out", str(file)]
        export = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if export.returncode:
            raise AtlasError(export.stderr.strip())
        return file.read_text("utf-8")
