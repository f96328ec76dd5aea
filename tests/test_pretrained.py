"""Published models, loaded by name. They are downloaded, so these run only where that is asked for."""

import os

import numpy as np
import pytest

from confusion_atlas import open_run
from confusion_atlas.pipeline.commands import run_analysis
from confusion_atlas.values.specs import AnalysisSpec, Options
from confusion_atlas.views.cell_samples import samples_in
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import CLASSES, Listener, write_images

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not os.environ.get("CONFUSION_ATLAS_TEST_DOWNLOADS"), reason="CONFUSION_ATLAS_TEST_DOWNLOADS is not set"
    ),
]


@pytest.mark.parametrize(
    ("model", "each", "layers", "mean"),
    [
        ("timm:timm/resnet18.a1_in1k", 15, ["layer1", "layer2", "layer3", "layer4"], [0.485, 0.456, 0.406]),
        ("hf:facebook/dinov2-small", 8, ["0", "4", "7", "11"], [0.485, 0.456, 0.406]),
    ],
)
def test_a_pretrained_backbone_brings_its_preprocessing_and_is_probed_at_lambda_1(model, each, layers, mean, tmp_path):
    write_images(tmp_path / "data" / "train", "train", each, CLASSES[:2])
    write_images(tmp_path / "data" / "val", "test", 5, CLASSES[:2])
    run_analysis(
        AnalysisSpec(
            out=tmp_path / "run",
            model=model,
            data=str(tmp_path / "data"),
            # A batch is tried several times before the forward pass, so a full one would take most of the time.
            options=Options(lambdas=(1,), setup_check=False, batch_size=2),
        ),
        Listener(),
    )
    run = ViewedRun(tmp_path / "run")
    assert [layer.rpartition(".")[2] for layer in run.layers] == layers
    assert {"size": [224, 224], "mean": mean}.items() <= run.manifest.source["preprocessing"].items()
    assert run.views[run.find()].metrics["accuracy"] >= 0.9


def test_a_distilbert_classifier_reads_a_table_of_texts(tmp_path):
    words = {
        "positive": ["wonderful", "delightful", "superb", "moving", "great"],
        "negative": ["awful", "dull", "terrible", "boring", "poor"],
    }
    forms = ["{}", "It was {}.", "A {} film, from start to finish.", "All in all, I found the acting {}."]
    rows = [f'"{form.format(word)}",{label}' for label, own in words.items() for word in own for form in forms]
    (tmp_path / "reviews.csv").write_text("\n".join(["text,label", *rows]))
    model = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    run_analysis(AnalysisSpec(out=tmp_path / "run", model=model, data=str(tmp_path / "reviews.csv")), Listener())
    run = ViewedRun(tmp_path / "run")
    assert run.classes == ["NEGATIVE", "POSITIVE"] and run.layers[-2:] == [
        "distilbert.transformer.layer.5",
        "output",
    ]
    assert run.views[run.find()].metrics["accuracy"] == run.views[run.deepest_probe()].metrics["accuracy"] == 1
    assert set(open_run(run.path).table("probes")["pooling"]) == {"class token"}
    (samples,) = samples_in(run, run.find(), [(1, 1, 9)])
    assert np.all([any(word in sample.text for word in words["positive"]) for sample in samples]) and samples
