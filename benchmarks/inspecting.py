"""An inspection beside cleanlab's Datalab, on the same embeddings. Times are CPU seconds on one thread.

python benchmarks/inspecting.py DATA CIFAR10 WORK [--images 4000] [--side 224] majority one_rater worst banking

DATA holds cifar10-crowd-labels.csv, cifar10-duplicates.csv and banking77/. The embeddings are kept in WORK. cleanlab is
the extra `benchmarks`. Ten samples of no class are added under the first label, as outliers.

Datalab runs twice: on the embeddings alone, and with the probabilities of a cross-validated logistic regression as
well, which its manual advises. That regression is timed, and the search for its best penalty is not.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from cleanlab import Datalab
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import inspecting_data
from confusion_atlas.audit.compute import audit_run
from confusion_atlas.audit.results import CLEAR
from confusion_atlas.inspecting.folds import FOLDS
from confusion_atlas.inspecting.inspection import manifest_of, write_run
from confusion_atlas.inspecting.reading import Listing
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.reporter import Reporter
from measure import Result, report

STRENGTHS = (1e-3, 1e-2, 1e-1, 1)
ISSUE_TYPES = ("label", "outlier", "near_duplicate", "class_imbalance", "null")
"""Those that an inspection has too. Datalab's others would only add to its time."""


@dataclass(frozen=True)
class Case:
    """The training samples come first, and the strangers first of those. ``twins`` are the known duplicates."""

    embeddings: np.ndarray
    classes: list[str]
    given: np.ndarray
    true: np.ndarray
    held_out: np.ndarray
    details: pd.DataFrame
    twins: set[tuple[int, int]]


@dataclass(frozen=True)
class Found:
    """A score for each label and the masks of the listed ones and of the outliers; pairs of rows, the lower first."""

    doubt: np.ndarray
    suspects: np.ndarray
    outliers: np.ndarray
    pairs: set[tuple[int, int]]
    seconds: float


def case_of(file: Path, strangers: Path, labels: str, twin_ids: pd.DataFrame | None) -> Case:
    stored = np.load(file)
    added = np.load(strangers)["embeddings"]
    details = pd.DataFrame({"id": [*(f"stranger {row}" for row in range(len(added))), *stored["ids"]]})
    twins = set()
    if twin_ids is not None:
        rows = pd.Index(details["id"])
        twins = set(zip(rows.get_indexer(twin_ids["train"]), rows.get_indexer(twin_ids["test"]), strict=True))
    if "texts" in stored:
        details["text"] = [*details["id"][: len(added)], *stored["texts"]]
    given, true, held_out = (np.pad(stored[name], (len(added), 0)) for name in (labels, "true", "held_out"))
    embeddings = np.vstack([added, stored["embeddings"]])
    return Case(embeddings, stored["classes"].tolist(), given, true, held_out, details, twins)


def ours(case: Case) -> Found:
    """From the embeddings to a stored run and its audit."""
    train_count = int((~case.held_out).sum())
    splits = {"train": slice(0, train_count), "val": slice(train_count, len(case.given))}
    contents = pd.factorize(case.details.get("text", case.details["id"]))[0]
    samples = Listing(case.classes, case.given, splits, case.details, True, contents, [])
    with tempfile.TemporaryDirectory() as scratch:
        start = time.process_time()
        write_run(Path(scratch), manifest_of(samples, {}, []), samples, torch.from_numpy(case.embeddings))
        audit = audit_run(RunFolder(Path(scratch)), Reporter())
        seconds = time.process_time() - start
    rows = np.arange(len(case.given))
    pairs = set(map(tuple, audit.pairs[audit.similarity >= CLEAR].tolist()))
    return Found(audit.p_wrong, np.isin(rows, audit.suspects), np.isin(rows, audit.outliers), pairs, seconds)


def best_regression(case: Case) -> LogisticRegression:
    """The one whose penalty predicts a quarter of the labels best."""
    fit, held, fit_labels, held_labels = train_test_split(scale(case.embeddings), case.given, random_state=0)
    best, least = None, np.inf
    for regression in (LogisticRegression(C=strength, max_iter=200) for strength in STRENGTHS):
        loss = log_loss(held_labels, regression.fit(fit, fit_labels).predict_proba(held))
        if loss > least:
            break
        best, least = regression, loss
    return best


def theirs(case: Case, regression: LogisticRegression | None) -> Found:
    start = time.process_time()
    probabilities = None
    if regression is not None:
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
        features = scale(case.embeddings)
        probabilities = cross_val_predict(regression, features, case.given, cv=folds, method="predict_proba")
    lab = Datalab({"label": case.given}, label_name="label", verbosity=0)
    issue_types = {name: {} for name in ISSUE_TYPES}
    issue_types["label"] = {"clean_learning_kwargs": {"find_label_issues_kwargs": {"n_jobs": 1}}}
    lab.find_issues(features=case.embeddings, pred_probs=probabilities, issue_types=issue_types)
    seconds = time.process_time() - start
    issues = lab.get_issues()
    sets = lab.get_issues("near_duplicate")["near_duplicate_sets"]
    pairs = {(row, int(other)) for row, others in enumerate(sets) for other in others if row < other}
    suspects, outliers = (issues[name].to_numpy() for name in ("is_label_issue", "is_outlier_issue"))
    return Found(-issues["label_score"].to_numpy(), suspects, outliers, pairs, seconds)


def scored(case: Case, found: Found) -> Result:
    """The labels are scored on the dataset's own training samples."""
    is_stranger = np.arange(len(case.given)) < inspecting_data.STRANGERS
    judged = ~case.held_out & ~is_stranger
    wrong = (case.given != case.true)[judged]
    leaks = {pair for pair in found.pairs if case.held_out[pair[0]] != case.held_out[pair[1]]}
    return {
        "average precision": average_precision_score(wrong, found.doubt[judged]),
        "F1": f1_score(wrong, found.suspects[judged]),
        "suspects": int(found.suspects[judged].sum()),
        "wrong": int(wrong.sum()),
        "pairs across the splits": len(leaks),
        "of them known": len(leaks & case.twins) if case.twins else None,
        "outliers": int(found.outliers.sum()),
        "of them planted": int(found.outliers[is_stranger].sum()),
        "seconds": found.seconds,
    }


def prepared(name: str, arguments: argparse.Namespace) -> Case:
    data, images, work = arguments.folders
    work.mkdir(parents=True, exist_ok=True)
    if name == "banking":
        file, strangers = work / "banking77.npz", work / "aphorisms.npz"
        if not file.exists():
            inspecting_data.embed_banking77(data, file)
        if not strangers.exists():
            inspecting_data.embed_aphorisms(strangers)
        return case_of(file, strangers, "planted", None)
    file = work / f"cifar10n-{arguments.images}-{arguments.side}.npz"
    strangers = work / f"digits-{arguments.side}.npz"
    if not file.exists():
        inspecting_data.embed_cifar10(data, images, arguments.images, arguments.side, file)
    if not strangers.exists():
        inspecting_data.embed_digits(arguments.side, strangers)
    return case_of(file, strangers, name, pd.read_csv(data / "cifar10-duplicates.csv"))


if __name__ == "__main__":
    torch.set_num_threads(1)
    threadpool_limits(1)
    parser = argparse.ArgumentParser()
    parser.add_argument("folders", type=Path, nargs=3)
    parser.add_argument("parts", nargs="+", choices=[*inspecting_data.CROWD_LABELS, "banking"])
    parser.add_argument("--images", type=int, default=4000)
    parser.add_argument("--side", type=int, default=224)
    given = parser.parse_intermixed_args()
    for part in given.parts:
        chosen = prepared(part, given)
        report(f"{part}, ours", scored(chosen, ours(chosen)))
        report(f"{part}, Datalab on embeddings", scored(chosen, theirs(chosen, None)))
        report(f"{part}, Datalab with probabilities", scored(chosen, theirs(chosen, best_regression(chosen))))
