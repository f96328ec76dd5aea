"""How far classes move between epochs, beside independent layouts in alignment: python benchmarks/movement.py [RUN]"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.linalg import orthogonal_procrustes
from sklearn.metrics import silhouette_score

from confusion_atlas.graphs.layout import STRETCH, lay_out
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.views.viewed_run import ViewedRun
from measure import report


def aligned(points: np.ndarray, to: np.ndarray) -> np.ndarray:
    points = points - points.mean(0)
    return points @ orthogonal_procrustes(points, to - to.mean(0))[0] + to.mean(0)


run = ViewedRun(Path(sys.argv[1]) if sys.argv[1:] else bundled("runs", "cifar100-convnet"))
moves: dict[str, list[float]] = {"ours": [], "independent": []}
separation: dict[str, list[float]] = {"ours": [], "independent": []}
for series in {key.series for key in run.records if key.split == run.deepest_probe().split}:
    keys = run.keys_of(series)
    layouts = {
        "ours": [run.views[key].position / STRETCH for key in keys],
        "independent": [lay_out(run.confusions(key).adjacency, run.views[key].community) / STRETCH for key in keys],
    }
    for name, own in layouts.items():
        for before, after in pairwise(own):
            moves[name].append(
                np.linalg.norm((after if name == "ours" else aligned(after, before)) - before, axis=1).mean()
            )
        separation[name] += [
            silhouette_score(points, run.views[key].community) for key, points in zip(keys, own, strict=True)
        ]
for name in moves:
    report(name, {"mean movement": float(np.mean(moves[name])), "silhouette": float(np.mean(separation[name]))})
report("ours / independent", {"movement": float(np.mean(moves["ours"]) / np.mean(moves["independent"]))})
