"""The audit, on data whose wrong labels, duplicates and outliers are planted."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from audited import audited, blobs, flipped, table_of
from confusion_atlas import AtlasError, AtlasWarning, from_activations, from_predictions
from confusion_atlas.audit.methods import neighbours, spot_check
from confusion_atlas.audit.methods.discriminant import Block, OutOfFoldDiscriminant
from confusion_atlas.audit.methods.ensemble import Evidence, class_probabilities
from confusion_atlas.audit.methods.label_audit import TRAINING, audit_labels
from confusion_atlas.audit.methods.label_noise import true_class_posterior
from confusion_atlas.values.scores import Scores
from worlds import fashion, frauds


def block(values):
    return Block(values.astype(np.float32), np.ones(values.shape[1], np.float32))


def texts_of(run, kind):
    return table_of(run.path, "findings").query("kind == @kind")["text"].tolist()


def verdicts_on(probabilities, given):
    """Of labels from one source, without slices."""
    classes, nowhere = probabilities.shape[1], np.zeros(len(given), bool)
    scores = class_probabilities(Evidence(classes, given, nowhere, outputs=[Scores.of(probabilities, given)]))
    return audit_labels(scores, given, classes, np.zeros(len(given), int), nowhere)


def test_the_discriminant_agrees_with_scikit_learn_and_never_sees_its_own_label():
    features, true, _ = blobs(2000, 4, 12)
    ours = OutOfFoldDiscriminant([block(features)], true, 4)
    reference = cross_val_predict(
        LinearDiscriminantAnalysis(), features, true, cv=PredefinedSplit(ours.fold), method="predict_proba"
    )
    np.testing.assert_allclose(softmax(ours.logits(np.arange(2000)), 1), reference, atol=0.03)
    noise = np.random.default_rng(0).normal(size=(2000, 400))
    logits = OutOfFoldDiscriminant([block(noise)], true, 4).logits(np.arange(2000))
    assert np.mean(logits.argmax(1) == true) < 0.3


def test_overconfident_outputs_are_calibrated_in_spite_of_wrong_labels():
    _, true, exact = blobs(4000, 4, apart=2.5)
    given = flipped(true, 4, 0.2)
    too_sure = Scores.of(2 * np.log(exact), given, logits=True)
    scores = class_probabilities(Evidence(4, given, np.zeros(4000, bool), outputs=[too_sure]))
    assert np.abs(scores.probability[:, 0] - exact.max(1)).mean() < 0.02


def test_the_posterior_of_a_case_worked_on_paper():
    """Two of five labels differ from the prediction, which with half a count on each side gives odds of 5 to 7."""
    of_class_0 = np.array([0.9, 0.8, 0.7, 0.2, 0.1])
    labels = np.array([0, 1, 0, 1, 0])
    scores = Scores.of(np.column_stack([of_class_0, 1 - of_class_0]), labels)
    posterior = true_class_posterior(scores, labels, 2, pair_weight=0)
    assert posterior.of_label[1] == pytest.approx(0.2 / (0.2 + 0.8 * 5 / 7))
    assert posterior.rival.tolist() == [1, 0, 1, 0, 1]


@pytest.mark.parametrize(("classes", "towards"), [(2, None), (6, 1), (40, None), (40, 1)])
def test_p_wrong_ranks_as_well_as_the_exact_posterior_and_errs_low(classes, towards):
    _, true, exact = blobs(8000, classes)
    given = flipped(true, classes, 0.1, towards)
    channel = np.roll(np.eye(classes), 1, 1) if towards else (1 - np.eye(classes)) / (classes - 1)
    joint = exact * (0.9 * np.eye(classes) + 0.1 * channel)[:, given].T
    posterior = 1 - joint[np.arange(8000), given] / joint.sum(1)
    verdicts = verdicts_on(exact, given)
    listed, wrong = verdicts.p_wrong > 0.5, given != true
    assert average_precision_score(wrong, verdicts.p_wrong) > average_precision_score(wrong, posterior) - 0.03
    assert listed.sum() > 0.7 * wrong.sum() and verdicts.p_wrong[listed].mean() < wrong[listed].mean()
    assert np.mean((verdicts.suggested == true)[listed & wrong]) > 0.85


@pytest.mark.parametrize("samples", [500, 20_000])
@pytest.mark.parametrize(("classes", "apart"), [(2, 0.75), (10, 1.7), (40, 2.6)])
def test_a_weak_model_s_errors_on_right_labels_are_queued_and_not_listed(samples, classes, apart):
    _, true, exact = blobs(samples, classes, apart=apart)
    errors = np.sum(exact.argmax(1) != true)
    verdicts = verdicts_on(exact, true)
    assert 0.25 < errors / samples < 0.5
    assert not np.any(verdicts.p_wrong > 0.5) and 0 < verdicts.queue_length < errors / 2


@pytest.mark.parametrize(("samples", "share"), [(200, 0.1), (2000, 0.005)])
def test_an_accurate_model_s_few_disagreements_are_all_queued(samples, share):
    """They are too few to show that the labels are at fault, and too few to rule it out."""
    _, true, exact = blobs(samples, 4, apart=6)
    given = flipped(true, 4, share)
    verdicts = verdicts_on(exact, given)
    queue = np.argsort(-verdicts.p_wrong)[: verdicts.queue_length]
    assert np.sum((given != true)[queue]) >= 0.9 * np.sum(given != true) > 5


@pytest.mark.parametrize("held_out", ["one right sample", "one class"])
def test_a_held_out_split_that_shows_nothing_puts_no_blame_on_the_labels(held_out):
    _, true, exact = blobs(6000, 10, apart=2.2)
    is_held_out = true == 0 if held_out == "one class" else np.arange(6000) == np.argmax(exact.argmax(1) == true)
    sources = np.where(is_held_out, 0, TRAINING)
    verdicts = audit_labels(Scores.of(exact, true), true, 10, sources, np.zeros(6000, bool))
    assert not np.any(verdicts.p_wrong > 0.5)


def test_classes_too_small_for_a_surest_tenth_put_no_blame_on_the_labels():
    _, true, exact = blobs(1000, 400, width=400, apart=5.5)
    assert np.bincount(exact.argmax(1)).max() < 10 and np.any(exact.argmax(1) != true)
    assert verdicts_on(exact, true).p_wrong.max() <= 0.1


def test_a_rare_class_that_the_model_misses_is_not_mislabelled():
    true, probabilities = frauds()
    assert np.sum(probabilities[true == 1].argmax(1) == 0) == 118
    assert not np.any(verdicts_on(probabilities, true).p_wrong > 0.5)


def test_samples_in_a_similar_class_s_folder_rank_above_the_model_s_ordinary_errors():
    _, true, exact = blobs(8000, 20, apart=3)
    given = true.copy()
    given[np.flatnonzero(true == 0)[:40]] = 1
    verdicts = verdicts_on(exact, given)
    by_margin = np.argsort(Scores.of(exact, given).margin)
    assert np.sum((given != true)[np.argsort(-verdicts.p_wrong)[:100]]) > np.sum((given != true)[by_margin[:100]])


def test_a_model_s_ordinary_errors_are_not_wrong_labels(tmp_path):
    features, true, exact = blobs(4000, 8, apart=2.6)
    run = audited(from_activations({"embedding": features}, true, tmp_path / "run"))
    assert np.sum(exact.argmax(1) != true) > 400
    assert len(run.table("relabel")) < 30
    assert run.table("duplicates").empty and run.table("outliers").empty


def test_one_embedding_is_audited_whole_and_each_split_has_its_own_noise(tmp_path):
    features, true, _ = blobs(4000, 8)
    held_out, given = np.arange(4000) >= 3000, true.copy()
    given[np.flatnonzero(true[:3000] == 2)[:110]] = 5
    names = list("abcdefgh")
    run = audited(
        from_activations({"x": features}, given, tmp_path / "run", validation=held_out, classes=names, ids=range(4000))
    )
    table, samples = run.table("relabel"), run.table("samples")
    planted = table["sample"].astype(int).isin(np.flatnonzero(given != true))
    assert planted.sum() > 90 and planted.mean() > 0.85 and (table["split"] == "val").sum() < 6
    assert table["p_wrong"].is_monotonic_decreasing and table["p_wrong"].min() > 0.5
    assert len(samples) == 4000 and set(samples.query("p_wrong > 0.5")["sample"]) == set(table["sample"])
    (text,) = texts_of(run, "relabel")
    assert (
        "most often f that the model takes for c" in text
        and "covered all 4,000 samples of the run." in text
        and "%" not in text
    )


def test_wrong_labels_are_found_among_real_images(tmp_path):
    images, true = fashion("train", 400)
    given = flipped(true, 10, 0.08)
    run = audited(from_activations({"pixels": images.reshape(4000, -1)}, given, tmp_path / "run", ids=range(4000)))
    samples = run.table("samples")
    wrong = (given != true)[samples["sample"].astype(int)]
    assert average_precision_score(wrong, samples["p_wrong"]) > 0.8


def test_a_memorised_layer_is_passed_over_for_an_earlier_one(tmp_path):
    features, true, exact = blobs(3000, 6)
    given, held_out = flipped(true, 6, 0.1), np.arange(3000) >= 2400
    learnt = np.where(held_out[:, None], exact, np.eye(6)[given]) + np.random.default_rng(0).normal(0, 0.02, (3000, 6))
    run = audited(from_activations({"early": features, "late": learnt}, given, tmp_path / "a", validation=held_out))
    assert (run.table("relabel")["split"] == "train").sum() > 0.7 * (given != true)[~held_out].sum()
    run = audited(from_activations({"late": learnt}, given, tmp_path / "b", validation=held_out))
    with pytest.warns(AtlasWarning, match="memorised them.*earlier checkpoint"):
        assert set(run.table("relabel")["split"]) == {"val"}
    assert "covered 600 (20%) of the 3,000" in texts_of(run, "relabel")[0]


@pytest.mark.parametrize("split", ["train", "val"])
def test_probabilities_of_the_model_s_own_training_samples_get_a_warning(tmp_path, split):
    features, true, _ = blobs(600, 4)
    given = flipped(true, 4, 0.1)
    forest = RandomForestClassifier(40, random_state=0).fit(features, given)
    run = audited(from_predictions(given, forest.predict_proba(features), tmp_path / "run", split=split))
    with pytest.warns(AtlasWarning, match="memorised.*out-of-fold"):
        run.table("relabel")


def test_a_model_that_knows_nothing_lists_nothing_and_says_so(tmp_path):
    random = np.random.default_rng(0)
    run = audited(from_predictions(random.integers(5, size=2000), random.dirichlet([1] * 5, 2000), tmp_path / "run"))
    with pytest.warns(AtlasWarning, match="not audited.*better model"):
        assert run.table("relabel").empty
    assert run.table("samples")["p_wrong"].isna().all()


def test_a_run_that_cannot_be_audited_says_what_it_needs(tmp_path):
    run = from_predictions([0, 0, 1, 1], [0, 1, 1, 1], tmp_path / "run")
    with pytest.warns(AtlasWarning, match="no probabilities"):
        assert {"p_wrong", "text", "decision"} <= set(run.table("relabel"))
    for name in ("duplicates", "outliers"):
        with pytest.raises(AtlasError, match="needs features"):
            run.table(name)
    tiny = audited(from_predictions([0, 1, 1], np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]]), tmp_path / "tiny"))
    with pytest.warns(AtlasWarning, match="takes 50 samples"):
        tiny.table("relabel")


def test_leaks_conflicts_and_outliers_are_listed_with_what_the_leaks_add(tmp_path):
    features, true, exact = blobs(2000, 5, 32, apart=2)
    random, held_out, predicted = np.random.default_rng(1), np.arange(2000) >= 1500, exact.argmax(1)
    features[1500:1550], true[1500:1550] = features[:50] + random.normal(0, 0.1, (50, 32)), true[:50]
    predicted[1500:1550] = true[1500:1550]
    features[101], true[101] = features[100], (true[100] + 1) % 5
    features[200:204] = random.normal(0, 5, (4, 32))
    details = {"predicted": predicted, "validation": held_out, "ids": range(2000)}
    run = audited(from_activations({"x": features}, true, tmp_path / "run", **details))
    table = run.table("duplicates").query("similarity >= 0.6")
    across = table.query("split == 'val' and other_split == 'train'")
    assert {(int(a), int(b)) for a, b in across[["sample", "other"]].values} == {(1500 + at, at) for at in range(50)}
    assert set(table.query("true != other_true")[["sample", "other"]].values.ravel()) == {"100", "101"}
    assert table["similarity"].is_monotonic_decreasing and table["similarity"][0] == 1
    assert set(run.table("outliers")["sample"]) == {"200", "201", "202", "203"}
    right = predicted == true
    assert f"{right[1500:].mean():.2%} with them and {right[1550:].mean():.2%} without" in texts_of(run, "leak")[0]


def test_repeated_texts_are_found_without_features(tmp_path):
    texts, splits = ["Hello  there", "other", "hello there", "", ""], ["val", "val", "train", "train", "val"]
    run = audited(from_predictions(list("aabba"), list("aabbb"), tmp_path / "run", texts=texts, split=splits))
    with pytest.warns(AtlasWarning, match="only identical texts"):
        table = run.table("duplicates")
    assert table[["text", "split", "true", "other_true"]].values.tolist() == [["Hello  there", "val", "a", "b"]]


def test_the_approximate_search_finds_the_exact_one_s_neighbours():
    points = neighbours.unit(blobs(3000, 10)[0].astype(np.float32))
    points[1:30] = points[0]
    exact, rough = neighbours.nearest(points), neighbours.nearest(points, exact_samples=0)
    assert np.mean(exact[30:, 0] == rough[30:, 0]) > 0.98
    assert not (np.hstack([exact, rough]) == np.arange(3000)[:, None]).any()


def test_a_few_wrong_labels_among_many_right_ones_are_suspects_even_if_none_is_listed(tmp_path):
    _, true, exact = blobs(6000, 10, apart=3.2)
    given = flipped(true, 10, 0.003)
    run = audited(from_predictions(given, exact, tmp_path / "run", ids=range(6000)))
    suspects = run.table("suspects")
    planted = (given != true)[suspects["sample"].astype(int)]
    assert planted.sum() > (given != true).sum() / 2
    assert len(run.table("relabel")) < len(suspects) < np.sum(exact.argmax(1) != given) / 2
    assert suspects["rank"].tolist() == list(range(1, len(suspects) + 1))


@pytest.mark.parametrize("ranking", ["right", "overconfident", "useless"])
def test_a_spot_check_s_interval_covers_the_count_however_good_the_ranking(ranking):
    random = np.random.default_rng(0)
    p_wrong = np.sort(random.beta(0.1, 0.9, 5000))[::-1]
    wrong = random.random(5000) < {"right": p_wrong, "overconfident": p_wrong / 4, "useless": 0.1}[ranking]
    covered = 0
    for seed in range(100):
        plan = spot_check.design(p_wrong, seed)
        checked = np.isin(np.arange(5000), plan.drawn)
        count = spot_check.count_wrong(plan, checked, wrong & checked)
        covered += count.low <= wrong.sum() <= count.high
    assert covered >= 85 and checked.sum() == 100
    assert spot_check.count_wrong(plan, np.ones(5000, bool), wrong) == spot_check.Count(*[wrong.sum()] * 3)


def test_a_failing_slice_s_errors_are_suspects_that_say_so_and_are_not_listed(tmp_path):
    _, true, exact = blobs(3000, 4, apart=6)
    at_night = np.arange(3000) < 300
    exact[:150] = np.roll(exact[:150], 1, axis=1)
    metadata = {"light": np.where(at_night, "night", "day")}
    run = audited(from_predictions(true, exact, tmp_path / "run", metadata=metadata))
    (text,) = texts_of(run, "suspects_in_slice")
    assert "lie where light is night" in text and run.table("relabel").empty
    unsliced = audited(from_predictions(true, exact, tmp_path / "unsliced"))
    assert 140 < len(unsliced.table("relabel")) <= 150
