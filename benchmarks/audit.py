"""The label audit beside cleanlab. Times are CPU seconds on one thread. Trainings are kept, so it can be resumed.

python benchmarks/audit.py DATA CIFAR10 WORK [--share 0.5] PART…

The parts are one_rater, majority, worst, clean, weak, banking, cifar100n, moved, confirmed, folds, duplicates and
retraining. DATA holds cifar10-crowd-labels.csv, cifar10-duplicates.csv, cifar100n-features.npz, confirmed-errors/ and
banking77/. cleanlab is the extra `benchmarks`. With --share, the networks get that share of the images.
"""

import argparse
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split
from threadpoolctl import threadpool_limits

from audit_runs import FOLDS, SEED, Bench, Case
from confusion_atlas.audit import tables as audit_tables
from confusion_atlas.audit.compute import audit_run
from confusion_atlas.audit.evidence import AuditInputs
from confusion_atlas.audit.methods import spot_check
from confusion_atlas.audit.results import LISTED, Audit
from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.reporter import Reporter
from measure import Result, report

STRENGTHS = (1e-4, 1e-3, 1e-2, 1e-1, 1)
SPOT_CHECKS = 400
SIMILAR_CLASSES = (("shark", "ray"), ("orange", "apple"), ("bowl", "plate"), ("telephone", "television"))
SEEDS = (SEED + 1, SEED + 2, SEED + 3)


@cache
def audited(path: Path) -> tuple[RunFolder, Audit, float]:
    start, run = time.process_time(), RunFolder(path)
    audit = audit_run(run, Reporter())
    AUDIT.store(run, audit, AUDIT.provenance(run))
    return RunFolder(path), audit, time.process_time() - start


def rows_of(case: Case) -> np.ndarray:
    return pd.Index(index_samples(audited(case.run)[0]).ids).get_indexer(case.given.index)


def scored(case: Case, ranking: np.ndarray, listed: np.ndarray) -> Result:
    wrong = (case.given != case.right).to_numpy()
    if not wrong.any():
        return {"listed": int(listed.sum())}
    found = {"average precision": average_precision_score(wrong, ranking), "F1": f1_score(wrong, listed)}
    return {**found, "listed": int(listed.sum()), "of them wrong": int(wrong[listed].sum())}


def ours(name: str, case: Case) -> np.ndarray:
    """Scored on the training samples, whose right labels are known. Gives the list for relabelling."""
    _, audit, seconds = audited(case.run)
    rows = rows_of(case)
    p_wrong = audit.p_wrong[rows]
    listed = p_wrong > LISTED
    report(f"{name}, suspects", {**scored(case, p_wrong, np.isin(rows, audit.suspects)), "seconds": seconds})
    stated = {"mean p_wrong": float(p_wrong[listed].mean())} if listed.any() else {}
    report(f"{name}, relabel", scored(case, p_wrong, listed) | stated)
    report(f"{name}, spot checks", spot_checks(p_wrong, (case.given != case.right).to_numpy()))
    return listed


def spot_checks(p_wrong: np.ndarray, wrong: np.ndarray) -> Result:
    """How a reviewer who knows the right labels fares, beside a simple random sample with Jeffreys's interval."""
    ranking = np.argsort(-p_wrong, kind="stable")
    wrong = wrong[ranking]
    counts = []
    for seed in range(SPOT_CHECKS):
        plan = spot_check.design(p_wrong[ranking], seed)
        checked = np.isin(np.arange(len(wrong)), plan.drawn)
        counts.append(spot_check.count_wrong(plan, checked, wrong & checked))
    hits = np.random.default_rng(0).binomial(spot_check.SAMPLES, wrong.mean(), SPOT_CHECKS)
    low, high = beta.interval(spot_check.CONFIDENCE, hits + 0.5, spot_check.SAMPLES - hits + 0.5)
    return {
        "covered": np.mean([count.low <= wrong.sum() <= count.high for count in counts]),
        "width": np.mean([count.high - count.low for count in counts]) / len(wrong),
        "width of a random sample's": np.mean(high - low),
    }


def theirs(name: str, case: Case, probabilities: np.ndarray) -> np.ndarray:
    labels = case.given.to_numpy()
    listed = find_label_issues(labels, probabilities, n_jobs=1)
    result = scored(case, -get_label_quality_scores(labels, probabilities), listed)
    by_margin = scored(case, -get_label_quality_scores(labels, probabilities, method="normalized_margin"), listed)
    report(f"{name}, cleanlab", {**result, "average precision by margin": by_margin.get("average precision")})
    return listed


def probed(bench: Bench, case: Case) -> np.ndarray:
    """Cross-validated logistic regression on all the stored features, with the penalty that predicts best."""

    def make(folder: Path) -> None:
        index = index_samples(run := RunFolder(case.run))
        features = np.hstack([block.values() for block in AuditInputs(run, index).blocks.values()])
        fit, held, fit_labels, held_labels = train_test_split(features, index.labels, test_size=0.2, random_state=0)
        best, least = None, np.inf
        for model in (LogisticRegression(C=strength, max_iter=200) for strength in STRENGTHS):
            if (loss := log_loss(held_labels, model.fit(fit, fit_labels).predict_proba(held))) > least:
                break
            best, least = model, loss
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
        np.save(folder / "p.npy", cross_val_predict(best, features, index.labels, cv=folds, method="predict_proba"))

    return np.load(bench.once(f"{case.run.parent.name}-probed", make) / "p.npy")[rows_of(case)]


def compared(bench: Bench, name: str) -> tuple[np.ndarray, np.ndarray]:
    others = {"banking": bench.banking, "cifar100n": bench.cifar100n}
    return both(bench, name, others[name]() if name in others else bench.crowd(name))


def both(bench: Bench, name: str, case: Case) -> tuple[np.ndarray, np.ndarray]:
    return ours(name, case), theirs(name, case, probed(bench, case))


def weak(bench: Bench) -> None:
    for samples in (1000, 5000):
        case = bench.weak(samples)
        run = audited(case.run)[0]
        frame = run.frame(run.find())
        report(f"weak on {samples}", {"accuracy": np.mean(frame.predicted == frame.true), "samples": len(case.given)})
        both(bench, f"weak on {samples}", case)


def moved(bench: Bench) -> None:
    for pair in SIMILAR_CLASSES:
        both(bench, " among ".join(pair), bench.cifar100n(pair))


def confirmed(bench: Bench) -> None:
    for name in ("cifar10", "imdb"):
        case, probabilities = bench.confirmed(name)
        ours(f"confirmed in {name}", case)
        theirs(f"confirmed in {name}", case, probabilities)


def folds(bench: Bench, name: str = "worst") -> None:
    """Both sides have trained the model itself. Beyond that, we analyse and audit, and cleanlab trains five more."""
    case, (probabilities, retraining) = bench.crowd(name), bench.out_of_fold(name)
    ours(name, case)
    theirs(f"{name}, {FOLDS} retrainings", case, probabilities)
    training, own = bench.seconds(f"{name}-all-{SEED}"), bench.seconds(f"{name}-run") + audited(case.run)[2]
    seconds = {"training": training, "analysis and audit": own, "retrainings": retraining}
    ratios = {"ratio": own / retraining, "with the training on both sides": (training + own) / (training + retraining)}
    report(f"{name}, compute", seconds | ratios)


def duplicates(bench: Bench) -> None:
    table = audit_tables.duplicates(audited(bench.pretrained())[0], []).query("split != other_split")
    known = pd.read_csv(bench.data / "cifar10-duplicates.csv")
    first = set(zip(table["sample"][:1000], table["other"][:1000], strict=True))
    found = sum(pair in first for pair in zip(known["test"], known["train"], strict=True))
    report("ciFAIR", {"pairs": len(known), "among our first 1,000": found, "listed across the splits": len(table)})


def retraining(bench: Bench, name: str = "worst") -> None:
    lists = dict(zip(("ours", "cleanlab"), compared(bench, name), strict=True))
    accuracies: dict[str, list[float]] = {}
    for seed in SEEDS:
        for side, listed in {"all": np.zeros_like(lists["ours"]), **lists}.items():
            kept, val = np.flatnonzero(~listed), bench.whole.val
            training = bench.training(name, f"{side}{len(kept)}", kept, seed)
            right = bench.probabilities(training, val).argmax(1) == val.labels
            accuracies.setdefault(side, []).append(float(right.mean()))
        report(f"{name}, test accuracy without the listed samples", accuracies)


if __name__ == "__main__":
    torch.set_num_threads(1)
    threadpool_limits(1)
    parser = argparse.ArgumentParser()
    parser.add_argument("folders", type=Path, nargs=3)
    parser.add_argument("parts", nargs="+")
    parser.add_argument("--share", type=float, default=1.0)
    arguments = parser.parse_intermixed_args()
    data, images, work = arguments.folders
    given = Bench(data, images, work / f"share-{arguments.share:g}", arguments.share)
    for part in arguments.parts:
        others = {measure.__name__: measure for measure in (weak, moved, confirmed, folds, duplicates, retraining)}
        others[part](given) if part in others else compared(given, part)
