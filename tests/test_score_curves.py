import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from confusion_atlas import AtlasError
from confusion_atlas.views import score_curves as scores


@pytest.fixture(params=[2, 12], ids=["ties", "no ties"])
def binary(request):
    rng = np.random.default_rng(0)
    positive = rng.random(5000) < 0.07
    return (1 / (1 + np.exp(2 - 2 * positive - rng.normal(size=5000)))).round(request.param), positive


def test_top_k_accuracy_is_scikit_learns():
    rng = np.random.default_rng(0)
    true = rng.integers(9, size=500)
    logits = rng.normal(size=(500, 9)) + np.eye(9)[true]
    table = scores.top_k_accuracy(true, np.argsort(-logits)[:, :5], [1, 3, 5, 10])
    assert table["k"].tolist() == [1, 3, 5]
    assert table["accuracy"].tolist() == [metrics.top_k_accuracy_score(true, logits, k=k) for k in (1, 3, 5)]


def test_reliability_is_scikit_learns(binary):
    score, positive = binary
    table = scores.reliability(np.append(score, np.nan), np.append(positive, True))
    accuracy, confidence = calibration_curve(positive, score, n_bins=15)
    assert table["accuracy"].tolist() == pytest.approx(accuracy)
    assert table["confidence"].tolist() == pytest.approx(confidence)
    assert table["samples"].sum() == 5000
    assert table["accuracy"].between(table["low"] - 1e-12, table["high"] + 1e-12).all()


def test_coverage_is_the_accuracy_of_the_samples_kept(binary):
    score, correct = binary
    table = scores.coverage(score, correct, max_points=30)
    assert 15 < len(table) <= 30 and table["coverage"].iloc[-1] == 1
    for row in table.itertuples():
        kept = score >= row.threshold
        assert row.coverage == kept.mean()
        assert row.accuracy == metrics.accuracy_score(correct[kept], np.ones(kept.sum(), bool))


def test_curves_and_areas_are_scikit_learns_however_few_points_are_drawn(binary):
    score, positive = binary
    whole, thin = scores.curves(score, positive, max_points=5000).points, scores.curves(score, positive, max_points=40)
    precision, recall, _ = metrics.precision_recall_curve(positive, score)
    assert whole["precision"].tolist() == pytest.approx(precision[-2::-1])
    assert whole["recall"].tolist() == pytest.approx(recall[-2::-1])
    alarms = metrics.roc_curve(positive, score, drop_intermediate=False)[0]
    assert whole["false_positive_rate"].tolist() == pytest.approx(alarms[1:])
    assert thin.average_precision == pytest.approx(metrics.average_precision_score(positive, score))
    assert thin.auc == pytest.approx(metrics.roc_auc_score(positive, score))
    assert 20 < len(thin.points) <= 40
    for row in thin.points.itertuples():
        tn, fp, fn, tp = metrics.confusion_matrix(positive, score >= row.threshold).ravel()
        assert (row.tp, row.fp, row.fn, row.tn) == (tp, fp, fn, tn)


def test_curves_that_cannot_be_drawn_say_why():
    with pytest.raises(AtlasError, match="both of the class and of other"):
        scores.curves(np.array([0.1, 0.9]), np.array([True, True]))
    with pytest.raises(AtlasError, match="No sample has a score"):
        scores.coverage(np.array([np.nan]), np.array([True]))
