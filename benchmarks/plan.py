"""Whether the plan is right, by doing what it says.

    python benchmarks/plan.py --data FOLDER --smallnet FOLDER --cifar FOLDER --fashion FOLDER --work FOLDER MEASURE…

The measures are plan, imports, causes and speed.

--data has banking77/ and cifar10-crowd-labels.csv, and --smallnet has smallnet.py and its epoch_12.pth. --cifar has
cifar10/ and cifar100/ as image folders, and --fashion has Fashion-MNIST's original files. All results are kept, so it
can be resumed.
"""

import argparse
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from confusion_atlas import Run, from_activations
from confusion_atlas.causes.analysis import CAUSES_ANALYSIS
from confusion_atlas.causes.readings import account_of, fit_of
from confusion_atlas.causes.results import TESTED_CAUSES
from confusion_atlas.plan.analysis import PLAN_ANALYSIS
from confusion_atlas.plan.ranking import plan_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.views.declarations import Work
from trainings import gains
from trainings.cases import PARTS, Case, Planted, cases, pair_cases
from trainings.datasets import Sources, load
from trainings.runs import analysed

RETRAININGS = ("train_longer", "more_data", "fill_classes", "fix_labels", "merge", "cover_slice")
GOOD_SHARE = 0.7


def each_planted(listed: list[Case], sources: Sources) -> Iterator[Planted]:
    return (Planted(case, load(case.dataset, sources)) for case in listed)


def outcomes(listed: list[Case], sources: Sources, imported: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """In points: a row for each training with every action's real gain, and a row for each advised step."""
    trainings, steps = [], []
    for planted in each_planted(listed, sources):
        run = analysed(planted, sources, imported)
        real = {action: 100 * gains.of_retraining(planted, action, sources) for action in RETRAININGS}
        real["refit_head"] = 100 * max(gains.of_new_head(planted, head, sources) for head in gains.HEADS)
        advised = [
            {
                "case": planted.case.name,
                "action": gains.retraining_of(step),
                "basis": step.gain.basis,
                **{name: 100 * getattr(step.gain, name) for name in ("value", "low", "high")},
                "real": 100 * gains.of_step(planted, step, sources),
            }
            for step in plan_of(run, "accuracy").steps
        ]
        recorded = analysed(planted, sources)  # an import alone may not show how well the model has fitted
        training_error, held_out_error = fit_of(recorded, recorded.find()).overall_rates
        textbook = "train_longer" if training_error > held_out_error - training_error else "more_data"
        trainings.append(
            {
                "case": planted.case.name,
                "dataset": planted.case.dataset,
                **real,
                "textbook": real[textbook],
                "first": advised[0]["action"] if advised else "none",
                "plan": advised[0]["real"] if advised else 0,
                "best": max(0, *real.values()),
                "noise": 100 * gains.seed_noise(planted, sources),
            }
        )
        steps += advised
    return pd.DataFrame(trainings), pd.DataFrame(steps)


def report(trainings: pd.DataFrame, steps: pd.DataFrame) -> None:
    print(trainings.drop(columns="dataset").round(1).to_string())
    is_good = trainings["plan"] >= GOOD_SHARE * trainings["best"]
    is_right = is_good | (trainings["best"] - trainings["plan"] <= 2 * trainings["noise"])
    print(f"\nThe first step gains {GOOD_SHARE:.0%} of the best in {is_good.sum()} of {len(trainings)} trainings,")
    print(f"or that or within two standard errors of it in {is_right.sum()}:")
    print(is_right.groupby(trainings["dataset"]).agg(["sum", "size"]).to_string())
    rules = trainings[["best", "plan", "textbook", *RETRAININGS, "refit_head"]]
    lead = rules.rsub(trainings["plan"], axis=0)
    print(pd.DataFrame({"mean gain": rules.mean(), "plan's lead": lead.mean(), "±": 1.96 * lead.sem()}).round(2))

    steps = steps.assign(covers=steps["real"].between(steps["low"], steps["high"]), width=steps["high"] - steps["low"])
    bounds = steps[steps["basis"].isin(["bound", "ceiling"])]
    intervals = steps[steps["basis"].isin(["estimate", "trial"])]
    covered = int(intervals["covers"].sum())
    real = np.sort(intervals["real"])
    constant_width = (real[covered - 1 :] - real[: len(real) - covered + 1]).min()
    around_estimates = 2 * np.sort(abs(intervals["real"] - intervals["value"]))[covered - 1]
    print(f"\nIntervals cover {covered} of {len(intervals)}, and are {intervals['width'].mean():.1f} points wide.")
    print(f"One interval of {constant_width:.1f} covers as many, and so does {around_estimates:.1f} around each value.")
    figures = {"steps": ("covers", "size"), "covered": ("covers", "sum")}
    figures |= {name: (name, "mean") for name in ("width", "value", "real")}
    print(intervals.groupby("action").agg(**figures).round(1).to_string())
    holds = bounds.assign(covers=bounds["real"] <= bounds["high"]).groupby(["action", "basis"])
    print("\nUpper bounds:", holds.agg(**figures).round(1).to_string(), sep="\n")


def causes(part: str, sources: Sources) -> None:
    """The first cause of each planted pair, and the causes that are named in trainings without such a fault."""
    rows = []
    for planted in each_planted(pair_cases(part), sources):
        run = analysed(planted, sources)
        if not account_of(run).of(*planted.pair).examined:
            CAUSES_ANALYSIS.refresh(Work(run, Reporter(), planted.pair))
        diagnosis = account_of(RunFolder(run.path)).of(*planted.pair)
        rows.append({"dataset": planted.case.dataset, "errors": diagnosis.errors, "cause": diagnosis.cause})
    pairs = pd.DataFrame(rows)
    print("One class is labelled as another:", pd.crosstab(pairs["dataset"], pairs["cause"], margins=True), sep="\n")

    rows = []
    for planted in each_planted(cases(part), sources):
        for diagnosis in account_of(analysed(planted, sources)).examined:
            pair = diagnosis.true, diagnosis.predicted
            if planted.merged.get(max(pair)) == min(pair):
                fault = "split class"
            elif diagnosis.true in planted.starved:
                fault = "starved class"
            else:
                fault = "+".join(fault for fault in ("labels", "slice") if fault in planted.case.faults) or "none"
            rows.append({"fault": fault, "cause": diagnosis.cause if diagnosis.cause in TESTED_CAUSES else "a reading"})
    examined = pd.DataFrame(rows)
    print(
        "All examined confusions:",
        pd.crosstab(examined["fault"], examined["cause"], margins=True).to_string(),
        sep="\n",
    )


def speed(work: Path) -> None:
    """CPU seconds for 60,000 samples of 100 Gaussian classes. Probing is a checkpoint's analysis without its model."""
    random = np.random.default_rng(0)
    labels = random.integers(100, size=60_000)
    means = 0.3 * random.normal(size=(100, 128)).astype(np.float32)
    features = means[labels] + random.normal(size=(len(labels), 128)).astype(np.float32)
    scores = softmax(features @ means.T, axis=1)
    metadata = pd.DataFrame({"site": random.integers(10, size=len(labels)), "hour": random.random(len(labels))})
    path = work / "speed"
    shutil.rmtree(path, ignore_errors=True)
    stages = {
        "probing one layer": lambda: from_activations(
            {"last": features}, labels, path, predicted=scores, metadata=metadata
        ),
        "the audit and the causes": lambda: CAUSES_ANALYSIS.refresh(Work(RunFolder(path), Reporter())),
        "the plan": lambda: (PLAN_ANALYSIS.refresh(Work(RunFolder(path), Reporter())), Run(path).table("plan")),
    }
    for name, stage in stages.items():
        start = time.process_time()
        stage()
        print(f"{name}: {time.process_time() - start:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=("plan", "imports", "causes", "speed"))
    for option in ("--data", "--smallnet", "--cifar", "--fashion", "--work"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--part", choices=PARTS, default="test")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    folders = Sources(given.data, given.smallnet, given.cifar, given.fashion, given.work)
    for measure in given.measures:
        if measure == "causes":
            causes(given.part, folders)
        elif measure == "speed":
            speed(given.work)
        else:
            report(*outcomes(cases(given.part), folders, imported=measure == "imports"))
