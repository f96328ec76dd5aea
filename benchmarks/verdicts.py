"""How often a comparison names one class's drop, and how often it fails an equally good retraining.

python benchmarks/verdicts.py DATA WORK [DATASET...] [--tuning]

DATA holds banking77/{train,test}.csv and cifar100-{train,test}.tar.gz. The trained models are kept in WORK.
--tuning uses the heads on which the defaults were chosen, none of which is among those reported.
"""

import sys
from collections import defaultdict
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import recall_score

from confusion_atlas.comparing.changes import changes
from confusion_atlas.comparing.sides import Side
from confusion_atlas.comparing.verdict import verdict
from confusion_atlas.graphs import comparison as unpaired
from confusion_atlas.runs.samples import METADATA
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.views.image_properties import properties
from retraining import DATASETS, head, network, splits

DROPS = {"banking77": 0.45, "cifar100": 0.30}
THRESHOLDS = (0.1, 0.2, 0.3)
TRIALS, NETWORKS, DROPS_PER_PAIR = 100, 5, 5
TUNING_SEEDS = range(200, 220)


def sample_table(inputs: np.ndarray, true: np.ndarray) -> pa.Table:
    """With the columns that a run measures for itself, since each slice is a further chance of a false alarm."""
    columns = pd.DataFrame({"text": inputs}) if inputs.ndim == 1 else properties(inputs).add_prefix(METADATA)
    return pa.Table.from_pandas(columns.assign(true=true))


def side(samples: pa.Table, scores: np.ndarray) -> Side:
    names, predicted = [str(at) for at in range(scores.shape[1])], scores.argmax(1)
    confusions = Confusions.of(len(names), samples["true"].to_numpy(), predicted)
    return Side("", names, names, Frame(FrameKey(0, OUTPUT, None, "val"), confusions, predicted), samples)


def harmed(scores: np.ndarray, true: np.ndarray, drop: float, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """One class's logit is lowered, as by a lack of training rows, until it loses ``drop`` of its own recall."""
    right = scores.argmax(1) == true
    lost = np.rint(drop * np.bincount(true)).astype(int)
    victim = rng.choice(np.flatnonzero(np.bincount(true, right) > lost))
    top = np.sort(scores[right & (true == victim)])
    margins = np.sort(top[:, -1] - top[:, -2])
    lowered = scores.copy()
    lowered[:, victim] -= margins[lost[victim] - 1 : lost[victim] + 1].mean()
    return lowered, int(victim)


def judged(before: Side, after: Side) -> dict[str, tuple[bool, set[int]]]:
    """For each method: whether it fails the new model, and the classes that it names."""
    found = changes([before], [after])
    named = {each.row["class"] for each in verdict(found).concerns if each.kind == "classes" and each.row["regression"]}
    cells = unpaired.changes([before.frame.confusions], [after.frame.confusions])
    blamed = {"unpaired test of each cell": cells.true[(cells.q <= 0.05) & (cells.after > cells.before)]}
    was, now = (recall_score(each.true, each.frame.predicted, average=None) for each in (before, after))
    blamed |= {
        f"recall falls over {100 * most:.0f} points": np.flatnonzero(was - now > most + 1e-9) for most in THRESHOLDS
    }
    return {"compare --check": (found.regressed, named)} | {
        name: (len(own) > 0, set(own)) for name, own in blamed.items()
    }


def rates(pairs, samples: pa.Table, drop: float, drops: int) -> pd.DataFrame:
    rng, true, seen = np.random.default_rng(0), samples["true"].to_numpy(), defaultdict(lambda: defaultdict(list))
    for old, new in pairs:
        before = side(samples, old)
        for method, (fails, _) in judged(before, side(samples, new)).items():
            seen["equally good ones failed"][method].append(fails)
        for _ in range(drops):
            scores, victim = harmed(new, true, drop, rng)
            for method, (_, named) in judged(before, side(samples, scores)).items():
                seen["drop named"][method].append(victim in named)
    return pd.DataFrame(
        {rate: {name: f"{sum(own)} of {len(own)}" for name, own in by.items()} for rate, by in seen.items()}
    )


def main(data: Path, work: Path, dataset: str, tuning: bool) -> None:
    inputs, true = splits(data, work, dataset)[1]
    samples, drop = sample_table(inputs, true), DROPS[dataset]
    seeds = TUNING_SEEDS if tuning else range(TRIALS + 1)
    heads = pairwise(head(data, work, dataset, seed) for seed in seeds)
    print(f"\n{dataset}, heads, a drop of {100 * drop:.0f} points\n{rates(heads, samples, drop, 1)}", flush=True)
    if not tuning:
        networks = [network(data, work, dataset, seed) for seed in range(NETWORKS)]
        accuracies = ", ".join(f"{(scores.argmax(1) == true).mean():.1%}" for scores in networks)
        print(
            f"\n{dataset}, networks ({accuracies})\n{rates(permutations(networks, 2), samples, drop, DROPS_PER_PAIR)}"
        )


if __name__ == "__main__":
    data, work, *chosen = (word for word in sys.argv[1:] if word != "--tuning")
    Path(work).mkdir(parents=True, exist_ok=True)
    for dataset in chosen or DATASETS:
        main(Path(data), Path(work), dataset, "--tuning" in sys.argv)
