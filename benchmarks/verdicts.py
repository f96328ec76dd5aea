"""How often the check names one class's drop, and how often it fails an equally good retraining.

python benchmarks/verdicts.py DATA WORK [CASE...] [--tuning]

DATA holds banking77/{train,test}.csv and cifar100-{train,test}.tar.gz. The trained models are kept in WORK.
--tuning uses the seeds on which the method was developed, none of which is among those reported.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from confusion_atlas.comparing.changes import changes
from confusion_atlas.comparing.concerns import REGRESSION
from confusion_atlas.comparing.policy import METRICS, Policy
from confusion_atlas.comparing.sides import Side
from confusion_atlas.comparing.verdict import Verdict, judge
from confusion_atlas.runs.samples import METADATA
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.views.image_properties import properties
from retraining import features, splits
from verdict_models import VIEWS, discriminant, features_of_views, perceptron

HEAD_SEEDS = range(101)
NETWORK_SEEDS = range(6)
TUNING_SEEDS = range(200, 211)
COSTLY_CLASS = 0
"""Under the metric cost, missing this class costs 10, and any other error 1."""


@dataclass(frozen=True)
class Case:
    """A test set and a kind of model.

    With ``images_per_class``, each of so many images is a group: of its views, or of ``copies`` of its first view.
    """

    dataset: str
    drop: float
    networks: bool = False
    classes: int | None = None
    images_per_class: int | None = None
    copies: bool = False


CASES = {
    "cifar100-heads": Case("cifar100", 0.30),
    "cifar100-networks": Case("cifar100", 0.30, networks=True),
    "banking77-heads": Case("banking77", 0.45),
    "banking77-networks": Case("banking77", 0.45, networks=True),
    "views-10-classes": Case("cifar100", 0.30, classes=10, images_per_class=33),
    "copies-10-classes": Case("cifar100", 0.30, classes=10, images_per_class=33, copies=True),
    "views-100-classes": Case("cifar100", 0.30, images_per_class=33),
}


def test_set(data: Path, work: Path, case: Case) -> tuple[np.ndarray, pa.Table]:
    """The features and the sample table. It has the columns that a run measures, as each slice can be a false alarm."""
    inputs, true = splits(data, work, case.dataset)[1]
    columns = pd.DataFrame({"text": inputs}) if inputs.ndim == 1 else properties(inputs).add_prefix(METADATA)
    columns["true"] = true
    if case.images_per_class is None:
        return features(data, work, case.dataset)[1], pa.Table.from_pandas(columns)
    chosen = columns.groupby("true").sample(case.images_per_class, random_state=0)
    images = chosen.index[chosen["true"] < (case.classes or np.inf)].to_numpy()
    rows = np.repeat(images, VIEWS)
    samples = columns.iloc[rows].assign(**{f"{METADATA}image": [f"image {row}" for row in rows]})
    views = features_of_views(data, work)[images]
    if case.copies:
        views = np.repeat(views[:, :1], VIEWS, axis=1)
    return views.reshape(len(rows), -1), pa.Table.from_pandas(samples, preserve_index=False)


def side(samples: pa.Table, scores: np.ndarray) -> Side:
    names = [str(index) for index in range(scores.shape[1])]
    predicted = scores.argmax(1)
    confusions = Confusions.of(len(names), samples["true"].to_numpy(), predicted)
    return Side("", names, names, Frame(FrameKey(0, OUTPUT, None, "val"), confusions, predicted), samples)


def harmed(scores: np.ndarray, true: np.ndarray, drop: float, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """The scores with one class's logit lowered, as by a lack of training rows, until its recall falls by ``drop``."""
    correct = scores.argmax(1) == true
    to_lose = np.rint(drop * np.bincount(true)).astype(int)
    victim = int(rng.choice(np.flatnonzero(np.bincount(true, correct) > to_lose)))
    ranked = np.sort(scores[correct & (true == victim)])
    margins = np.sort(ranked[:, -1] - ranked[:, -2])
    lowered = scores.copy()
    lowered[:, victim] -= margins[to_lose[victim] - 1] + 1e-4
    return lowered, victim


def trial(old: np.ndarray, new: np.ndarray, samples: pa.Table, case: Case, rng: np.random.Generator) -> dict[str, bool]:
    """What the check says of one pair of retrainings, as they are and with a drop planted in the second."""
    group = "image" if case.images_per_class else None
    costs = {(str(COSTLY_CLASS), str(other)): 10.0 for other in range(old.shape[1]) if other != COSTLY_CLASS}

    def verdict(scores: np.ndarray, policy: Policy, dropped: tuple[str, ...] = ()) -> Verdict:
        return judge(changes([side(samples, old)], [side(samples, scores)], policy=policy, drop_columns=dropped))

    outcomes = {}
    for metric in METRICS:
        equal = verdict(new, Policy(metric, group=group, costs=costs if metric == "cost" else {}))
        overall = equal.changes.overall
        outcomes[f"equal ones fail, {metric}"] = not equal.passed
        outcomes[f"the interval leaves out 0, {metric}"] = overall["low"] > 0 or overall["high"] < 0
    if group:
        undeclared = verdict(new, Policy())
        outcomes["without --group, the column is named"] = undeclared.changes.groups is not None
        outcomes["without --group, equal ones fail"] = not undeclared.passed
        independent = verdict(new, Policy(), dropped=(group,))
        overall = independent.changes.overall
        outcomes["as independent rows, equal ones fail"] = not independent.passed
        outcomes["as independent rows, the interval leaves out 0"] = overall["low"] > 0 or overall["high"] < 0

    lowered, victim = harmed(new, samples["true"].to_numpy(), case.drop, rng)
    concerns = verdict(lowered, Policy(group=group)).concerns
    of_victim = [concern for concern in concerns if concern.kind == "classes" and concern.row["class"] == victim]
    outcomes["the drop is named"] = bool(of_victim)
    outcomes["the drop is named and fails the check"] = any(concern.status == REGRESSION for concern in of_victim)
    return outcomes


def simulate_patients(tuning: bool) -> None:
    """No training: two equal models, each good or bad by its own luck on each of 60 patients of unequal size."""
    rng = np.random.default_rng(int(tuning))
    results = defaultdict(list)
    for _ in range(40 if tuning else 200):
        patient = rng.choice(60, 1200, p=rng.dirichlet(np.full(60, 3)))
        true = rng.integers(6, size=1200)
        samples = pa.table({"true": true, f"{METADATA}patient": patient})
        correct = [rng.random(1200) < rng.beta(2, 0.5, 60)[patient] for _ in range(2)]
        before, after = ([side(samples, np.eye(6)[np.where(hits, true, (true + 1) % 6)])] for hits in correct)
        ways = {
            "as independent rows": changes(before, after, drop_columns=["patient"]),
            "with --group": changes(before, after, policy=Policy(group="patient")),
            "without --group": changes(before, after),
        }
        for way, result in ways.items():
            results[f"{way}, the interval leaves out 0"].append(result.overall["low"] > 0 or result.overall["high"] < 0)
            results[f"{way}, equal ones fail"].append(not judge(result).passed)
        results["without --group, the column is named"].append(ways["without --group"].groups is not None)
    print("\nsimulated-patients")
    report(results)


def report(results: dict[str, list[bool]]) -> None:
    for question, answers in results.items():
        print(f"  {question}: {sum(answers)} of {len(answers)}", flush=True)


def measure(data: Path, work: Path, name: str, tuning: bool) -> None:
    case = CASES[name]
    inputs, samples = test_set(data, work, case)
    train = partial(perceptron if case.networks else discriminant, data, work, case.dataset)
    seeds = NETWORK_SEEDS if case.networks else HEAD_SEEDS
    if tuning:
        seeds = TUNING_SEEDS[:3] if case.networks else TUNING_SEEDS
    models = [train(seed, inputs)[:, : case.classes] for seed in seeds]
    accuracies = [(scores.argmax(1) == samples["true"].to_numpy()).mean() for scores in models]
    print(f"\n{name}: {len(samples):,} samples, accuracy {np.mean(accuracies):.1%} ± {np.std(accuracies):.1%}")

    rng = np.random.default_rng(0)
    results = defaultdict(list)
    for old, new in permutations(models, 2) if case.networks else pairwise(models):
        for question, answer in trial(old, new, samples, case, rng).items():
            results[question].append(answer)
    report(results)


if __name__ == "__main__":
    data, work, *names = (word for word in sys.argv[1:] if word != "--tuning")
    Path(work).mkdir(parents=True, exist_ok=True)
    for name in names or [*CASES, "simulated-patients"]:
        if name == "simulated-patients":
            simulate_patients("--tuning" in sys.argv)
        else:
            measure(Path(data), Path(work), name, "--tuning" in sys.argv)
