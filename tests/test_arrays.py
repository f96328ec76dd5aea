"""Labels and predictions as scikit-learn, XGBoost and Keras return them."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from confusion_atlas import AtlasError, AtlasWarning, from_activations, from_predictions
from confusion_atlas.runs.folder import RunFolder

pytestmark = pytest.mark.filterwarnings("error::confusion_atlas.AtlasWarning")
WINES = np.array(["c10", "Barolo", "c2"])


def fitted(data, names):
    features, true = data[0][:, :2], np.asarray(names)[data[1]]
    return features, true, make_pipeline(StandardScaler(), LogisticRegression()).fit(features, true)


def stored(run):
    """The true and the predicted names, and the scores."""
    run = RunFolder(run.path)
    frame, names = run.frame(run.find()), np.array(run.classes)
    return names[frame.true].tolist(), names[frame.predicted].tolist(), run.scores(run.find())


@pytest.mark.parametrize("names", [WINES, [0, 1, 2], [3, 1, 2], [1.0, 2.0, 3.0], [-1, 0, 1], ["10", "2", "1"]], ids=str)
@pytest.mark.parametrize("form", ["classes", "frame", "logits"])
def test_predict_proba_gives_what_predict_does(names, form, tmp_path):
    features, true, model = fitted(load_wine(return_X_y=True), names)
    probabilities, options = model.predict_proba(features), {"classes": model.classes_}
    scores = model.decision_function(features) if form == "logits" else probabilities
    if form == "frame":
        scores, options = pd.DataFrame(scores, columns=model.classes_).iloc[:, ::-1], {}
    ours, predicted, scores = stored(from_predictions(pd.Series(true), scores, tmp_path / "run", **options))
    assert np.array_equal(np.array(ours, true.dtype), true)
    assert np.array_equal(np.array(predicted, true.dtype), model.predict(features))
    assert np.allclose(scores.own, probabilities[np.arange(len(true)), np.searchsorted(model.classes_, true)])


@pytest.mark.parametrize("names", [WINES, [3, 1, 2], [-1, 0, 1]], ids=str)
def test_unnamed_scores_take_the_sorted_labels_and_say_so(names, tmp_path):
    features, true, model = fitted(load_wine(return_X_y=True), names)
    with pytest.warns(AtlasWarning, match="labels were sorted"):
        run = from_predictions(true, model.predict_proba(features), tmp_path / "run")
    assert stored(run)[1] == list(map(str, model.predict(features)))


@pytest.mark.parametrize("names", [["a", "b", "c"], [1, 2, 3]], ids=str)
def test_unnamed_scores_of_a_class_without_samples_need_classes(names, tmp_path):
    features, true, model = fitted(load_wine(return_X_y=True), names)
    with pytest.raises(AtlasError, match="with classes="):
        from_predictions(true[:130], model.predict_proba(features[:130]), tmp_path / "run")


@pytest.mark.parametrize("form", ["xgboost", "keras", "margin", "tensor"])
@pytest.mark.parametrize("threshold", [0.5, 0.8])
def test_one_score_for_each_sample_is_binary(form, threshold, tmp_path):
    features, true, model = fitted(load_breast_cancer(return_X_y=True), [0, 1])
    positive = model.predict_proba(features)[:, 1]
    labels, scores = {
        "xgboost": (true.astype(np.float32), positive.astype(np.float32)),
        "keras": (true[:, None], positive[:, None]),
        "margin": (true == 1, model.decision_function(features)),
        "tensor": (torch.tensor(true), torch.tensor(positive, requires_grad=True)),
    }[form]
    ours, predicted, kept = stored(from_predictions(labels, scores, tmp_path / "run", threshold=threshold))
    assert accuracy_score(ours, predicted) == accuracy_score(true, positive > threshold)
    assert roc_auc_score(true, kept.probability_of(1)) == pytest.approx(roc_auc_score(true, positive))


def test_one_hot_labels_with_softmax_rows(tmp_path):
    features, true, model = fitted(load_wine(return_X_y=True), [0, 1, 2])
    run = from_predictions(np.eye(3)[true], model.predict_proba(features).astype(np.float16), tmp_path / "run")
    assert accuracy_score(*stored(run)[:2]) == model.score(features, true)


def test_scores_that_are_no_probabilities_give_no_confidence(tmp_path):
    run = from_predictions([0, 1], [[0.9, 0.8], [0.1, 0.2]], tmp_path / "run")
    assert stored(run) == (["0", "1"], ["0", "1"], None) and "neither" in RunFolder(run.path).manifest.notes[0]


@pytest.mark.parametrize(
    ("true", "predicted", "message"),
    [
        ([[1, 0, 1], [0, 1, 0]], [[1, 0, 1], [0, 1, 0]], "Multi-label"),
        ([[0, 2], [1]], [0, 1], "multi-label"),
        ([0, 1, 2], [0.1, 1.2, 1.9], "suits two classes"),
        ([0, 1], [[0.5, 0.5], [np.nan, 1]], "missing or infinite value in row 1"),
        (["a", "c"], pd.DataFrame({"a": [0.6, 0.3], "b": [0.4, 0.7]}), "no column of scores for 'c'"),
    ],
)
def test_what_has_no_confusion_matrix_is_refused(true, predicted, message, tmp_path):
    with pytest.raises(AtlasError, match=message):
        from_predictions(true, predicted, tmp_path / "run")


@pytest.mark.parametrize(
    ("true", "predicted", "options", "kept"),
    [
        ([0, -100, 1], [0, 1, 1], {}, ["0", "1"]),
        ([0, -1, 1], [[0.6, 0.4], [0.6, 0.4], [0.3, 0.7]], {}, ["0", "1"]),
        ([0, -1, 1], [0, 0, 1], {"classes": ["a", "b"]}, ["a", "b"]),
        ([1, -1, 1], [1, -1, -1], {}, ["1", "-1", "1"]),
    ],
)
def test_labels_that_mean_ignore_are_left_out_and_counted(true, predicted, options, kept, tmp_path):
    run = from_predictions(true, predicted, tmp_path / "run", **options)
    notes = RunFolder(run.path).manifest.notes
    assert stored(run)[0] == kept and sum("Left out: 1 sample" in note for note in notes) == 3 - len(kept)


def test_answers_are_matched_to_the_labels_and_a_missing_one_is_wrong(tmp_path):
    run = from_predictions(["cat", "cat", "dog", "dog"], ["Cat.", None, " DOG", "fox"], tmp_path / "run")
    assert stored(run)[1] == ["cat", "(no class)", "dog", "fox"]


def test_probing_some_layers_again_keeps_their_order(tmp_path):
    features, true = load_wine(return_X_y=True)
    for names in (["early", "mid", "late"], ["early"], ["first", "mid"]):
        run = from_activations(dict.fromkeys(names, features), true, tmp_path / "run")
    assert RunFolder(run.path).layers == ["early", "first", "mid", "late"]
