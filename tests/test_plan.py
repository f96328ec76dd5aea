"""The plan: which steps a run supports, their order, and what it says where it cannot tell."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score

from confusion_atlas import AtlasWarning, from_predictions
from confusion_atlas.exporters.tables import table
from confusion_atlas.plan import estimates
from confusion_atlas.plan.analysis import PLAN_ANALYSIS
from confusion_atlas.plan.data import fill_classes
from confusion_atlas.plan.head import refit_head
from confusion_atlas.plan.ranking import metric_of, plan_of
from confusion_atlas.plan.subject import Subject
from confusion_atlas.plan.training import accuracy_halfway
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.views.declarations import Work
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.offline import parts
from planted import PAIRS
from worlds import Listener, atlas

TRUE = np.tile(np.arange(4), 250)


def with_accuracy(accuracy):
    return np.where(np.arange(len(TRUE)) < round(accuracy * len(TRUE)), TRUE, (TRUE + 1) % 4)


def training(path, **accuracies):
    """A run of bare predictions, with each split's accuracy in the epochs 5 and 10, or only in the last."""
    for split, course in accuracies.items():
        for epoch, accuracy in zip((10, 5), reversed(course), strict=False):
            from_predictions(TRUE, with_accuracy(accuracy), path, epoch=epoch, split=split)
    return ViewedRun(path)


def planned(path):
    """What the worker does, in this process."""
    PLAN_ANALYSIS.refresh(Work(RunFolder(path), Listener()))
    return ViewedRun(path)


def test_a_model_that_is_still_learning_is_told_to_train_longer(tmp_path):
    rows = table(training(tmp_path / "run", train=[0.42, 0.62], val=[0.4, 0.6]), "plan")
    assert list(rows.columns[:6]) == ["action", "where", "points", "low", "high", "text"]
    assert rows["action"][0] == "train_longer" and "from 40.0% to 60.0%" in rows["text"][0]
    assert rows["points"].is_monotonic_decreasing and (rows["points"] <= rows["high"]).all()
    assert rows["basis"].tolist() == ["ceiling"] and rows["low"].isna().all()


def test_a_model_that_has_overfitted_is_told_to_collect_data_and_not_to_train_longer(tmp_path):
    plan = plan_of(training(tmp_path / "run", train=[0.96, 1], val=[0.72, 0.7]), "accuracy")
    assert [step.action for step in plan.steps] == ["more_data"]
    assert plan.steps[0].bars == pytest.approx({"in training": 1, "held out": 0.7})
    assert plan.dismissed[0].startswith("Training longer is not advised")


def test_one_checkpoint_gives_the_training_error_as_a_bound_and_says_what_would_tell_more(tmp_path):
    plan = plan_of(training(tmp_path / "run", train=[0.66], val=[0.6]), "accuracy")
    step = plan.steps[0]
    assert (step.action, step.gain.basis, step.gain.high) == ("train_longer", "bound", pytest.approx(0.34))
    assert "a checkpoint from halfway" in plan.lacks[0]


def test_training_predictions_that_may_be_out_of_fold_are_not_taken_for_an_underfitted_model(tmp_path):
    plan = plan_of(training(tmp_path / "run", train=[0.59], val=[0.6]), "accuracy")
    assert plan.steps == plan.dismissed == [] and "as if they were out-of-fold" in plan.lacks[0]


def test_a_class_without_held_out_samples_is_not_ruled_out_for_a_gain(tmp_path):
    true = np.tile([0, 1], 500)
    scores = np.where(np.arange(1000)[:, None] < 200, [0, 0, 0.6], 0) + 0.4 * np.eye(3)[true] + 0.01
    run = from_predictions(true, scores / scores.sum(1, keepdims=True), tmp_path / "run", classes=list("abc"))
    assert plan_of(ViewedRun(run.path), "balanced_accuracy").steps == []


def test_a_rising_curve_without_training_predictions_is_ranked_and_given_no_figure(tmp_path):
    rows = table(training(tmp_path / "run", val=[0.4, 0.6]), "plan")
    assert rows[["action", "basis"]].values.tolist() == [["train_longer", "rank"]]
    assert rows[["points", "low", "high"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("split", "said"), [("val", "(?s)no step.*a split called train"), ("train", "training samples")]
)
def test_one_split_of_bare_predictions_gives_no_step_and_says_why(tmp_path, split, said):
    run = from_predictions(TRUE, with_accuracy(0.8), tmp_path / "run", split=split)
    with pytest.warns(AtlasWarning, match=said):
        assert run.table("plan").empty


def test_the_accuracy_halfway_is_read_only_from_checkpoints_that_lie_near():
    assert accuracy_halfway([2, 8], [0.4, 0.6]) == pytest.approx(0.5)
    assert accuracy_halfway([0, 1, 2, 3], [0.1, 0.3, 0.35, 0.4]) == pytest.approx(0.3)
    assert accuracy_halfway([1, 100], [0.1, 0.9]) is accuracy_halfway([99, 100], [0.8, 0.9]) is None


def test_uneven_classes_are_planned_by_balanced_accuracy_and_their_priors_are_tried(tmp_path):
    true = np.repeat([0, 1], [3800, 200])
    log_odds = 2 * np.random.default_rng(0).normal(2 * true - 1) + np.log(200 / 3800)
    fraud = 1 / (1 + np.exp(-log_odds))
    run = ViewedRun(from_predictions(true, np.column_stack([1 - fraud, fraud]), tmp_path / "run").path)
    (step,) = plan_of(run, metric_of(run)).steps
    gain = balanced_accuracy_score(true, fraud > 0.05) - balanced_accuracy_score(true, fraud > 0.5)
    assert (metric_of(run), step.action, step.gain.value) == ("balanced_accuracy", "refit_head", pytest.approx(gain))
    assert plan_of(run, "accuracy").steps == []


def test_the_chance_sizes_of_small_held_out_classes_promise_no_gain_from_their_priors(tmp_path):
    random = np.random.default_rng(0)
    for split, samples in (("train", 30_000), ("val", 1500)):
        true = np.arange(samples) % 300 if split == "train" else random.integers(300, size=samples)
        evidence = random.normal(size=(samples, 300)) + 2.5 * np.eye(300)[true]
        path = from_predictions(true, softmax(2.5 * evidence, axis=1), tmp_path / "run", split=split).path
    assert refit_head(Subject(ViewedRun(path), "accuracy")).steps == []


def test_a_trial_s_interval_covers_the_true_change_nine_times_in_ten():
    random = np.random.default_rng(0)
    weights = np.repeat([0.5 / 900, 0.5 / 100], [900, 100])
    trials = [estimates.trial(random.random(1000) < 0.7, random.random(1000) < 0.75, weights, 1) for _ in range(1000)]
    assert np.mean([gain.low < 0.05 < gain.high for gain in trials]) == pytest.approx(0.9, abs=0.03)


def test_planted_faults_become_steps_with_their_classes(faulty, tmp_path):
    run = planned(shutil.copytree(faulty, tmp_path / "run"))
    plan = plan_of(run, "accuracy")
    steps = {step.action: step for step in plan.steps}
    assert set(steps["merge"].where.split(" + ")) == set(PAIRS["same_class"])
    assert steps["refit_head"].where == "early" and steps["refit_head"].gain.low > 0
    assert [step.where for step in fill_classes(Subject(run, "accuracy")).steps] == ["lynx"]
    page = parts.plan(run, frozenset())
    assert "&lt;b&gt;sofa&lt;/b&gt;" in page and "<b>sofa" not in page and "declined" not in page


def test_a_slice_that_training_lacks_is_estimated_one_that_it_has_is_bounded_and_a_leak_stands_above(tmp_path):
    is_night = np.arange(len(TRUE)) >= 800
    texts = [f"question {row}" for row in range(len(TRUE))]
    steps = {}
    for name, in_training in {"lacking": np.zeros(len(TRUE), bool), "covered": is_night}.items():
        leaked = [text if row < 50 else f"answer {row:04}" for row, text in enumerate(texts)]
        path = tmp_path / name
        from_predictions(TRUE, TRUE, path, split="train", metadata=pd.DataFrame({"night": in_training}), texts=leaked)
        from_predictions(TRUE, with_accuracy(0.9), path, metadata=pd.DataFrame({"night": is_night}), texts=texts)
        plan = plan_of(planned(path), "accuracy")
        steps[name] = next(step for step in plan.steps if step.where == "night: True")
        assert plan.caveats[0].startswith("50 of the 1,000 held-out samples") and "is 89.5%" in plan.caveats[0]
    assert steps["lacking"].gain.basis == "estimate"
    assert (steps["covered"].gain.basis, steps["covered"].gain.high) == ("bound", pytest.approx(0.1))


def test_the_demo_s_first_network_is_told_to_train_longer_and_to_collect_data():
    plan = plan_of(ViewedRun(bundled("runs", "cifar100-convnet")), "accuracy")
    assert [step.action for step in plan.steps] == ["train_longer", "more_data"]
    assert any(reason.startswith("Refitting the head is not advised") for reason in plan.dismissed)


def test_a_leak_says_when_only_a_part_of_the_training_samples_was_searched(world, tmp_path):
    data = shutil.copytree(world.data, tmp_path / "data")
    for image in list(data.glob("val/*/*.png")):
        shutil.copyfile(image, data / "train" / image.parent.name / image.name)
    for samples, said in ((300, True), (None, False)):
        path = tmp_path / f"run-{samples}"
        world.analyze(path, data=data, checkpoints=world.checkpoints / "epoch_3.pth", max_samples=samples)
        caveat = plan_of(planned(path), "accuracy").caveats[0]
        assert "near-duplicate" in caveat and ("Only 300 of the 600 training samples were searched" in caveat) == said


def test_the_command_gives_the_plan_s_remarks_as_plain_lines(tmp_path):
    done = atlas("export", planned(training(tmp_path / "run", val=[0.7]).path).path, "--table", "plan")
    assert done.stderr.startswith("Warning: The plan has no step.\n  ") and ".py" not in done.stderr
