"""What a run keeps of each sample, from every source."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import pdist
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import top_k_accuracy_score

from confusion_atlas import AtlasError, from_activations, from_predictions
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import read_thumbnails
from confusion_atlas.values.features import kept_epochs, kept_widths
from confusion_atlas.values.frames import FITTING, FrameKey
from tiny_net import Tiny
from worlds import ROOT, tensors


def output(epoch=0, split="val"):
    return FrameKey(epoch, "output", None, split)


def test_an_analysis_lists_every_sample_with_the_model_s_own_scores(world, analysed):
    run, model = RunFolder(analysed), Tiny().eval()
    model.load_state_dict(torch.load(world.checkpoints / "epoch_2.pth"))
    assert run.listed_splits == ["train", "val", FITTING] and run.train_counts.tolist() == [40] * 10
    assert [len(run.samples(split)) for split in run.listed_splits] == [80, 200, 320]
    for split in run.listed_splits:
        inputs, labels = tensors("test", 20) if split == "val" else tensors("train", 40)
        samples = run.samples(split).to_pandas()
        rows = samples["id"].str[-8:-4].astype(int).tolist()
        logits, true = model(inputs[rows]).detach().numpy(), labels[rows].numpy()
        scores, expected = run.scores(output(2, split)), softmax(logits, 1)
        assert np.array_equal(scores.top, np.argsort(-logits)[:, :5]) and np.array_equal(samples["true"], true)
        assert np.allclose(scores.probability, -np.sort(-expected)[:, :5], atol=1e-5)
        assert np.allclose(scores.own, expected[np.arange(len(rows)), true], atol=1e-5)
        rival = np.where(np.eye(10)[true] == 1, -np.inf, logits).max(1)
        assert np.allclose(scores.margin, logits[np.arange(len(rows)), true] - rival, atol=1e-4)
        assert np.allclose(run.frame(output(2, split)).confidence, expected.max(1), atol=1e-5)
        assert set(samples["width"]) == {28} and run.has_own_ids(split)
        assert read_thumbnails(run.split_file(split, "thumbnails"), [len(rows) - 1])[0].startswith(b"\xff\xd8")
        assert len(run.features(split)) == len(rows)


def test_a_further_layer_leaves_the_scores_in_place(world, run, analysed):
    world.analyze(run, lambdas=[0.5])
    for split in ("val", FITTING):
        assert np.array_equal(*(RunFolder(path).scores(output(1, split)).margin for path in (run, analysed)))


def test_metadata_is_joined_on_the_id_and_can_be_left_out_again(world, run, tmp_path):
    files = sorted(path.name for path in (world.data / "val").rglob("*.png"))
    table = pd.DataFrame({"file": files, "true": "mine", "number": range(200), "code": "007", "patient": "x"})
    table[::-1].to_csv(tmp_path / "meta.csv", index=False)
    with pytest.raises(AtlasError, match="no column to drop called 'patients'"):
        world.analyze(run, metadata=tmp_path / "meta.csv", drop_columns=["patients"])
    said = world.analyze(run, metadata=tmp_path / "meta.csv", drop_columns=["patient"])
    assert "Nothing was computed" in said.summary and any("no row for 400 of the 600" in note for note in said.notes)
    found = RunFolder(run).metadata("val").to_pydict()
    assert found == {"true": ["mine"] * 200, "number": list(range(200)), "code": ["007"] * 200}
    world.analyze(run, drop_columns=["code"], keep_features=False)
    opened = RunFolder(run)
    assert opened.metadata("val").column_names == ["true", "number"] and opened.features("val") is None
    assert not any((run / "features").iterdir())


def test_training_counts_are_those_of_the_whole_dataset(world, tmp_path):
    world.analyze(tmp_path / "run", max_samples=100, checkpoints=world.checkpoints / "epoch_3.pth")
    assert RunFolder(tmp_path / "run").train_counts.tolist() == [40] * 10


def test_a_released_run_says_what_it_lacks():
    run = RunFolder(ROOT / "tests" / "frozen" / "v1")
    assert run.listed_splits == ["train", "val"] and run.time_axis == "epoch" and run.has_own_ids("val")
    lacking = run.scores(run.find()), run.features("val"), run.train_counts, run.metadata("val")
    assert lacking == (None,) * 4 and run.samples(FITTING) is None


def test_features_stay_bounded_however_long_and_large_the_training():
    assert kept_epochs(range(1, 13)) == [4, 8, 12] and kept_epochs([7]) == [7]
    for count in range(2, 200):  # whatever is wanted now was kept one epoch ago
        now = kept_epochs(range(count))
        assert set(now[:-1]) <= set(kept_epochs(range(count - 1))) and now[0] + 1 <= count / 2
    assert kept_widths("abcd", 60_000) == {"d": 256, "c": 128, "b": 128}
    assert kept_widths("abcd", 1_280_000) == {"d": 200}


@pytest.fixture(scope="module")
def digits():
    pixels, true = load_digits(return_X_y=True)
    return pixels, true, LogisticRegression(C=1e-3, max_iter=500).fit(pixels[::2], true[::2]).predict_proba(pixels)


def test_arrays_keep_ids_texts_metadata_scores_and_splits(digits, tmp_path):
    pixels, true, probabilities = digits
    split, ids = np.where(np.arange(len(true)) % 2, "val", "train"), np.array([f"d{row}" for row in range(len(true))])
    metadata = pd.DataFrame({"ink": pixels.sum(1), "id": "theirs", "odd": true % 2 == 1}, index=ids)
    from_predictions(true, probabilities, tmp_path / "run", split=split, ids=ids, texts=true, metadata=metadata)
    from_predictions(true[1::2][::-1], probabilities[1::2][::-1], tmp_path / "run", epoch=1, ids=ids[1::2][::-1])
    from_predictions(true[:50], true[:50], tmp_path / "run", split="test")
    run = RunFolder(tmp_path / "run")
    assert run.listed_splits == ["train", "val", "test"] and np.array_equal(run.train_counts, np.bincount(true[::2]))
    assert run.samples("val")["id"].to_pylist() == ids[1::2].tolist() and run.samples("val")["text"][0].as_py() == "1"
    assert run.has_own_ids("val") and not run.has_own_ids("test")
    assert run.metadata("val").to_pydict() == metadata[1::2].to_dict("list")
    for epoch in (0, 1):
        hits = (run.scores(output(epoch)).top[:, :2] == true[1::2, None]).any(1)
        assert hits.mean() == top_k_accuracy_score(true[1::2], probabilities[1::2], k=2)
        assert np.allclose(run.frame(output(epoch)).confidence, probabilities[1::2].max(1), rtol=1e-6)
    with pytest.raises(AtlasError, match="its test split has other samples"):
        from_predictions(true[1:51], true[1:51], tmp_path / "run", split="test", epoch=1)


def test_activations_keep_features_whose_distances_are_the_originals(digits, tmp_path):
    pixels, true, _ = digits
    wide = pixels @ np.random.default_rng(0).normal(size=(64, 400))
    for epoch in range(1, 7):
        from_activations({"wide": wide}, true, tmp_path / "run", epoch=epoch, metadata={"ink": pixels.sum(1)})
    run = RunFolder(tmp_path / "run")
    assert run.feature_layers == {2: ["wide"], 4: ["wide"], 6: ["wide"]} and not run.has_own_ids(FITTING)
    rows = np.array(run.samples(FITTING)["id"].to_pylist(), dtype=int)
    assert np.array_equal(run.metadata(FITTING)["ink"], pixels.sum(1)[rows]) and run.features(FITTING).shape[1] == 256
    assert np.allclose(pdist(run.features(FITTING)[:200]), pdist((wide / wide.std(0))[rows[:200]]), rtol=0.03)
    assert (run.frame(FrameKey(6, "wide", 1.0, FITTING)).predicted == true[rows]).mean() > 0.9


def test_wordnet_ids_are_shown_by_name_and_kept_in_tables(tmp_path):
    run = from_predictions(["n02321529", "other"], ["other", "other"], tmp_path / "run")
    assert RunFolder(run.path).labels == ["sea cucumber", "other"]
    assert run.table("confusions")["true"].tolist() == ["n02321529", "other"]
