"""A run in which each cause is planted on a pair of its own, and one pair is merely close."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from confusion_atlas import from_activations
from confusion_atlas.causes.analysis import CAUSES_ANALYSIS
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.views.declarations import Work
from worlds import Listener

PAIRS = {
    "same_class": ("<b>sofa</b>", "=couch"),
    "wrong_labels": ("cat", "dog"),
    "few_samples": ("lynx", "fox"),
    "slice": ("hare", "deer"),
    "subgroup": ("card", "cash"),
    "lost_in_depth": ("oak", "maple"),
    "not_fitted": ("bus", "van"),
}
CLASSES = [name for pair in PAIRS.values() for name in pair]
APART = {"same_class": 0, "few_samples": 2.4, "not_fitted": 2}
TRAINING, HELD_OUT, WIDTH = 200, 100, 24


def edge_of(cause):
    return tuple(map(CLASSES.index, PAIRS[cause]))


def planted(out):
    """Gaussian classes. A pair has an axis for its place and one that tells its two apart."""
    random, true = np.random.default_rng(0), np.repeat(np.arange(len(CLASSES)), TRAINING + HELD_OUT)
    held_out, luck = np.arange(len(true)) % (TRAINING + HELD_OUT) < HELD_OUT, random.random(len(true))
    early, first = random.normal(size=(len(true), WIDTH)), {cause: true == edge_of(cause)[0] for cause in PAIRS}
    for at, cause in enumerate(PAIRS):
        early[true // 2 == at, 2 * at] += 7
        early[first[cause], 2 * at + 1] += APART.get(cause, 6)
    night, abroad = (first[cause] & held_out & (luck < 0.3) for cause in ("slice", "subgroup"))
    night |= ~first["slice"] & (random.random(len(true)) < 0.1)
    early[night & first["slice"], 7] -= 6
    early[night, -2] += 5
    early[abroad, 9] -= 6
    early[abroad, -1] += 5
    late, labels = early.copy(), np.where((true == 3) & (luck < 0.25), 2, true)
    late[:, 11] = random.normal(size=len(true))
    kept = ~first["few_samples"] | held_out | (luck < 0.08)
    head = LogisticRegression(C=0.1, tol=1e-3, max_iter=500).fit(late[kept & ~held_out], labels[kept & ~held_out])
    texts = np.where(abroad, "it was declined abroad", "it was declined")
    light = np.where(night, "night", "day")
    return from_activations(
        {"early": early[kept], "late": late[kept]},
        labels[kept],
        out,
        predicted=head.predict_proba(late[kept]),
        validation=held_out[kept],
        lambdas=[1],
        classes=CLASSES,
        texts=[f"{text:<22} ({row:04})" for row, text in enumerate(texts[kept])],
        metadata=pd.DataFrame({"light": light[kept]}),
    )


def diagnosed(path, edge=None):
    """What the worker does, in this process."""
    return CAUSES_ANALYSIS.refresh(Work(RunFolder(path), Listener(), edge))
