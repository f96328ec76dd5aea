"""The tables of classes, samples and slices, and the counts at a threshold, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.neighbors import NearestNeighbors

from confusion_atlas import AtlasError, from_predictions
from confusion_atlas.exporters import tables
from confusion_atlas.findings.failing_classes import failing
from confusion_atlas.findings.ranking import findings
from confusion_atlas.values.frames import Confusions
from confusion_atlas.views.samples import Filter, matching, nearest_training_samples
from confusion_atlas.views.thresholds import thresholds
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import camera_traps, cells, frauds, noise


def scored(classes, seed=0):
    """Unbalanced classes, of which the last is never predicted."""
    random = np.random.default_rng(seed)
    true = random.choice(classes, 1500, p=np.arange(classes, 0, -1) / sum(range(classes + 1)))
    logits = random.normal(size=(1500, classes)) + 2 * np.eye(classes)[true]
    logits[:, -1] -= 9 * (classes > 2)
    return true, softmax(logits, 1)


def test_each_classs_scores_are_scikit_learns_also_within_a_slice(tmp_path):
    true, scores = scored(12)
    site = pd.DataFrame({"site: main": np.tile(["a: 1", "b"], 750)})
    run = ViewedRun(from_predictions(true, scores, tmp_path / "run", metadata=site).path)
    for text, rows in ((None, slice(None)), ("site: main: a: 1", slice(0, None, 2))):
        table, given = tables.table(run.within(text), "classes"), (true[rows], scores[rows].argmax(1))
        theirs = metrics.precision_recall_fscore_support(*given, zero_division=np.nan)
        for name, expected in zip(("precision", "recall", "f1", "samples"), theirs, strict=True):
            assert table[name].astype(float).tolist() == pytest.approx(expected, nan_ok=True)
        assert tables.table(run.within(text), "metrics")["macro_f1"].item() == pytest.approx(
            metrics.f1_score(*given, average="macro")
        )
        counts = metrics.confusion_matrix(*given)
        interval = binomtest(counts[0, 0], counts[0].sum()).proportion_ci(method="wilson")
        assert table.loc[0, ["recall_low", "recall_high"]].tolist() == pytest.approx(interval, abs=1e-4)
        assert table["taken_for_rate"].tolist() == pytest.approx(
            (counts - np.diag(counts.diagonal())).max(1) / counts.sum(1)
        )
    with pytest.raises(AtlasError, match="No sample of the split val is in the slice"):
        run.within("site: main: c").confusions(run.find())


@pytest.mark.parametrize("classes", [2, 6, 20])
def test_curves_are_exact_or_bracket_the_truth_and_counts_are_always_exact(classes, tmp_path):
    true, scores = scored(classes)
    run = ViewedRun(from_predictions(true, scores, tmp_path / "run").path)
    found = thresholds(run, run.find(), 1)
    for name, area in (("average_precision", metrics.average_precision_score), ("auc", metrics.roc_auc_score)):
        low, high, theirs = getattr(found.worst, name), getattr(found.best, name), area(true == 1, scores[:, 1])
        assert low < theirs < high if classes > 6 else [low, high] == pytest.approx([theirs] * 2, abs=1e-5)
    assert len(found.counts) > 50
    for threshold, *counts in found.counts.values[::10]:
        assert counts == metrics.confusion_matrix(true != 1, scores[:, 1] < threshold).T.ravel().tolist()


def test_the_samples_table_has_every_sample_once_with_the_models_prediction(analysed):
    run = ViewedRun(analysed)
    table = tables.table(run, "samples")
    assert table["split"].value_counts().to_dict() == {"fitting": 320, "val": 200, "train": 80}
    assert table["sample"].is_unique and (table["sample"].str.split("/").str[1] == table["true"]).all()
    own = table[table["split"] == "val"]
    assert (own["true"] == own["predicted"]).mean() == run.views[run.find()].metrics["accuracy"]


def test_a_users_column_never_replaces_one_of_the_tables(tmp_path):
    columns = pd.DataFrame({"confidence": ["high", "low", "low"], "age": [3, 4, 5]})
    run = from_predictions([0, 1, 1], np.eye(2)[[0, 0, 1]], tmp_path / "run", metadata=columns)
    table = tables.table(ViewedRun(run.path), "samples")
    assert table[["confidence", "metadata.confidence", "age"]].values.tolist()[1] == [1, "low", 4]


def test_samples_are_filtered_by_any_mixture_of_conditions(tmp_path):
    true, scores = scored(5)
    texts = pd.Series([f"Straße {row % 7}" for row in range(1500)])
    run = ViewedRun(from_predictions(true, scores, tmp_path / "run", texts=texts).path)
    sure = scores.max(1)
    wanted = np.flatnonzero(
        (true == 1) & (scores.argmax(1) != 1) & (sure >= 0.4) & (sure <= 0.7) & (texts == "Straße 3")
    )
    found = matching(run, run.find(), Filter(1, None, "wrong", (0.4, 0.7), "sTRAßE 3"), "unsurest")
    assert len(found) > 3 and found.tolist() == wanted[sure[wanted].argsort()].tolist()


def test_the_nearest_training_samples_are_scikit_learns(analysed):
    run = ViewedRun(analysed)
    training = NearestNeighbors(metric="cosine").fit(np.vstack([run.features("fitting"), run.features("train")]))
    distances, rows = training.kneighbors(run.features("val")[[7]], 5)
    found = nearest_training_samples(run, "val", 7, 5)
    assert [row + 320 * (split == "train") for split, row, _ in found] == rows[0].tolist()
    assert [1 - similarity for *_, similarity in found] == pytest.approx(distances[0], abs=1e-5)


def test_the_slices_table_and_what_it_says_without_columns(tmp_path):
    true, predicted, columns = camera_traps()
    first = from_predictions(true, predicted, tmp_path / "traps", metadata=columns).table("slices").iloc[0]
    assert first[["column", "value", "class", "samples"]].tolist() == ["camera", "river", "tiger", 50]
    assert first[["accuracy", "accuracy_elsewhere"]].tolist() == pytest.approx([0.04, 0.7])

    bare = from_predictions(true, predicted, tmp_path / "bare")
    with pytest.raises(AtlasError, match="no column to slice by"):
        bare.table("slices")
    assert any("no column to slice by" in reason for reason in findings(ViewedRun(bare.path)).unable)
    from_predictions(true, predicted, tmp_path / "bare", metadata=columns)
    assert "slice" in set(tables.table(ViewedRun(bare.path), "findings")["kind"])


def test_few_classes_get_findings_about_classes_and_none_about_communities(tmp_path):
    true, scores = frauds()
    run = from_predictions(true, scores.argmax(1), tmp_path / "run", classes=["legit", "fraud"])
    table = tables.table(ViewedRun(run.path), "findings")
    assert table[["kind", "true"]].values.tolist() == [["failing_class", "fraud"]]


def test_a_class_fails_only_on_enough_evidence():
    assert failing(cells([[95, 5, 0], [3, 97, 0], [1, 0, 1]]), 0.05) == {}
    assert failing(cells([[95, 5, 0], [3, 97, 0], [4, 0, 0]]), 0.05) == {2: 0.96}
    assert sum(bool(failing(Confusions.of(50, *noise(seed, 0.7, 50, 10)), 0.05)) for seed in range(400)) <= 20
