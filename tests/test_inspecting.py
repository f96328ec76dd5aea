"""Inspecting a dataset, with tiny models in the place of pretrained ones."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import scale
from typer.testing import CliRunner

from audited import audited, blobs
from confusion_atlas import AtlasError, AtlasWarning, from_predictions, inspect
from confusion_atlas.findings.ranking import findings
from confusion_atlas.inspecting import inspection
from confusion_atlas.inspecting.folds import FOLDS, assign_folds, out_of_fold_scores
from confusion_atlas.inspecting.reading import holds_texts
from confusion_atlas.probing.solver import PENALTY_PER_FEATURE
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.cli import app
from worlds import CLASSES, TINY, write_images

TOPICS = {"pets": ["cat", "dog", "fish", "bird"], "food": ["rice", "soup", "cake", "bread"]}


def texts_by_kind(path):
    return {finding.kind: finding.text for finding in findings(ViewedRun(path), computing=["quick"]).found}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Four classes and a fifth of three images, with a leak, a blank image and two broken files."""
    data = tmp_path_factory.mktemp("inspected") / "data"
    write_images(data / "train", "train", 40, CLASSES[:5])
    for image in sorted((data / "train/e_coat").iterdir())[3:]:
        image.unlink()
    write_images(data / "val", "test", 12, CLASSES[:4])
    shutil.copy(data / "train/a_top/train0005.png", data / "val/a_top/copy.png")
    Image.new("L", (28, 28), 90).save(data / "train/a_top/grey.png")
    (data / "train/b_trouser/empty.png").touch()
    (data / "val/b_trouser/words.jpg").write_text("not an image")
    return data


@pytest.fixture(scope="module")
def inspected(folder):
    return audited(inspect(folder, folder.parent / "run", model=TINY))


def test_a_folder_s_planted_faults_are_named(inspected):
    assert inspected.table("unusable").values.tolist() == [
        ["train/b_trouser/empty.png", "unreadable"],
        ["val/b_trouser/words.jpg", "unreadable"],
        ["train/a_top/grey.png", "blank"],
    ]
    clearest = inspected.table("duplicates").iloc[0]
    assert (clearest["sample"], clearest["other"]) == ("val/a_top/copy.png", "train/a_top/train0005.png")
    texts = texts_by_kind(inspected.path)
    assert texts["small_classes"].endswith("test e_coat (3 in training, 0 in val).")
    assert "left out: 2." in texts["unusable"] and "colour: 1." in texts["unusable"]


def test_the_stated_accuracy_is_that_of_the_held_out_samples(inspected):
    samples = inspected.table("samples").query("split == 'val'")
    assert (samples["true"] == samples["sample"].str.split("/").str[1]).all()
    accuracy = (samples["true"] == samples["predicted"]).mean()
    assert accuracy > 0.6
    assert f"{accuracy:.1%} of the 49 val samples" in texts_by_kind(inspected.path)["embedding"]


def test_no_advice_is_given_on_a_model_that_nobody_trained(inspected):
    with pytest.warns(AtlasWarning, match="inspects a dataset"):
        assert inspected.table("plan").empty
    with pytest.raises(AtlasError, match="inspects a dataset"):
        inspected.table("causes")


def test_each_sample_has_its_own_thumbnail(inspected):
    index = index_samples(ViewedRun(inspected.path))
    names = ["train/a_top/train0005.png", "val/a_top/copy.png", "train/a_top/grey.png"]
    original, copy, other = index.thumbnails([index.by_id[name] for name in names])
    assert original == copy != other


def test_the_command_prints_the_findings_and_embeds_nothing_twice(folder, inspected, monkeypatch):
    monkeypatch.delattr(inspection, "embed")
    result = CliRunner().invoke(app, ["inspect", str(folder), "--out", str(inspected.path), "--model", TINY])
    assert result.exit_code == 0
    assert texts_by_kind(inspected.path)["leak"] in result.stdout


def test_another_dataset_is_refused_and_one_without_splits_is_predicted_whole(folder, inspected, tmp_path):
    with pytest.raises(AtlasError, match="was made with another dataset"):
        inspect(folder / "train", inspected.path, model=TINY)
    counts = inspect(folder / "train", tmp_path / "run", model=TINY).table("confusions")
    assert counts.groupby("split")["count"].sum().to_dict() == {"all": 4 * 40 + 3 + 1}


@pytest.mark.slow
def test_a_table_of_texts_is_embedded_by_the_mean_of_its_tokens(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *TOPICS["pets"], *TOPICS["food"]]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    transformers.BertTokenizer.from_pretrained(tmp_path).save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3}
    torch.manual_seed(0)
    bert = transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).eval()
    bert.save_pretrained(tmp_path)
    random = np.random.default_rng(0)
    rows = [(" ".join(random.choice(TOPICS[topic], random.integers(2, 6))), topic) for topic in [*TOPICS] * 20]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / "texts.csv", index=False)
    written = []
    monkeypatch.setattr(inspection, "TEXT_MODEL", f"hf:{tmp_path}")
    monkeypatch.setattr("confusion_atlas.inspecting.embedding.gains_from_bfloat16", lambda device: False)
    write_run = inspection.write_run
    monkeypatch.setattr(inspection, "write_run", lambda *given: (written.extend(given), write_run(*given)))

    run = inspect(tmp_path / "texts.csv", tmp_path / "run")
    *_, samples, embeddings = written
    tokens = [words.index(word) for word in ["[CLS]", *samples.details["text"][0].split(), "[SEP]"]]
    torch.testing.assert_close(embeddings[0], bert(torch.tensor([tokens])).last_hidden_state[0].mean(0))
    assert "100.0% of the 40 samples" in texts_by_kind(run.path)["embedding"]


def test_a_missing_extra_is_answered_with_its_install_command(folder, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(AtlasError, match="pip install transformers"):
        inspect(folder, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_table_with_texts_that_names_image_files_is_one_of_images(tmp_path):
    (tmp_path / "train.csv").write_text("file,text,label\na.png,a caption,cat\n")
    assert not holds_texts(tmp_path)
    (tmp_path / "train.csv").write_text("file,text,label\na.pdf,see cat.png,cat\n")
    assert holds_texts(tmp_path)


def test_the_scores_are_scikit_learn_s_out_of_fold_ones():
    features, labels, _ = blobs(500, 3, 12, apart=2)
    folds = assign_folds(labels, np.arange(500))
    scores = out_of_fold_scores(torch.tensor(features).float(), labels, 3, folds)
    regression = LogisticRegression(C=1 / (PENALTY_PER_FEATURE * 12))
    expected = cross_val_predict(regression, scale(features), labels, cv=PredefinedSplit(folds), method="predict_proba")
    np.testing.assert_allclose(scores.own, expected[np.arange(500), labels], atol=0.03)


def test_neither_copies_nor_held_out_samples_give_random_labels_away():
    random = np.random.default_rng(0)
    contents = np.repeat(np.arange(200), 5)
    features, labels = random.normal(size=(200, 128))[contents], random.integers(2, size=200)[contents]
    folds = np.where(contents < 100, assign_folds(labels, contents), FOLDS)
    correct = out_of_fold_scores(torch.tensor(features).float(), labels, 2, folds).top[:, 0] == labels
    assert max(correct[:500].mean(), correct[500:].mean()) < 0.65


def test_too_few_samples_are_refused():
    with pytest.raises(AtlasError, match="too few samples to tell the classes apart"):
        out_of_fold_scores(torch.eye(2), np.array([0, 1]), 2, np.array([0, 1]))


@pytest.mark.parametrize(("sizes", "named"), [((40, 40, 4), "c (4 in val)"), ((40, 40, 10), None), ((4, 4, 4), None)])
def test_a_very_small_class_gets_a_finding_in_any_run(tmp_path, sizes, named):
    labels = np.repeat(list("abc"), sizes)
    text = texts_by_kind(from_predictions(labels, labels, tmp_path / "run").path).get("small_classes")
    assert text == (named and f"There are too few samples to learn or to test {named}.")
