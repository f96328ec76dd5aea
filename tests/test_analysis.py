import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import confusion_matrix

from confusion_atlas import AtlasError, from_activations, open_run
from confusion_atlas.models.factories import Model
from confusion_atlas.pipeline.analysis import Analysis
from confusion_atlas.pipeline.subject import prepare
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.preprocessing import Library, Preprocessing
from confusion_atlas.values.specs import Options
from confusion_atlas.views.viewed_run import ViewedRun
from tiny_net import Tiny
from worlds import CLASSES, Listener, fashion, files_of, tensors

ONE_PROBE = {"layers": ["first"], "lambdas": [1]}


def predictions(path):
    run = RunFolder(path)
    return {key: list(run.frame(key).predicted) for key in run.records}


def test_the_output_frame_is_the_model_s_own_confusion_matrix(world, analysed):
    model, (inputs, labels) = Tiny().eval(), tensors("test", 20)
    model.load_state_dict(torch.load(world.checkpoints / "epoch_2.pth"))
    table = open_run(analysed).table("confusions").query("epoch == 2 and layer == 'output' and split == 'val'")
    found = table.pivot(index="true", columns="predicted", values="count").reindex(columns=CLASSES).fillna(0)
    assert np.array_equal(found, confusion_matrix(labels, model(inputs).argmax(1)))


def test_every_epoch_layer_lambda_and_split_has_a_frame(analysed):
    run = open_run(analysed)
    table = run.table("metrics")
    assert (
        list(table.columns[:5]) == ["epoch", "layer", "lambda", "split", "seed"] and len(table) == 3 * (3 * 2 + 1) * 2
    )
    assert table.query("layer == 'output'")["lambda"].isna().all()
    assert table.query("`lambda` == 1 and split == 'val'")["accuracy"].min() > 0.6
    assert run.table("probes")["converged"].all()
    assert run.table("confusions").query("split == 'train' and epoch == 1 and layer == 'output'")["count"].sum() == 80


def test_lambda_0_follows_the_model_and_lambda_1_the_labels(analysed):
    found = {
        key[1:3]: np.array(labels)
        for key, labels in predictions(analysed).items()
        if key.epoch == 1 and key.split == "val"
    }
    assert (found["third", 0] == found["output", None]).mean() > (found["third", 1] == found["output", None]).mean()


def test_only_what_is_lacking_is_computed_and_earlier_epochs_stay(world, analysed, checkpoints, tmp_path):
    out = tmp_path / "run"
    (checkpoints / "epoch_3.pth").rename(tmp_path / "later.pth")
    world.analyze(out, checkpoints=checkpoints)
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*.npz")}
    assert "Nothing was computed" in world.analyze(out, checkpoints=checkpoints).summary
    (tmp_path / "later.pth").rename(checkpoints / "epoch_3.pth")
    assert "2 of them earlier" in world.analyze(out, checkpoints=checkpoints).summary
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert predictions(out) == predictions(analysed)

    shutil.copy(checkpoints / "epoch_3.pth", checkpoints / "epoch_1.pth")  # a checkpoint that changed on disk
    assert "2 of them earlier" in world.analyze(out, checkpoints=checkpoints).summary
    found = predictions(out)
    assert all(labels == found[key._replace(epoch=3)] for key, labels in found.items() if key.epoch == 1)


def test_epochs_that_arrive_out_of_order_are_painted_in_order(world, analysed, tmp_path):
    for epoch in (3, 1, 2):
        world.analyze(tmp_path / "run", checkpoints=world.checkpoints / f"epoch_{epoch}.pth")
    ours, theirs = ViewedRun(tmp_path / "run").views, ViewedRun(analysed).views
    assert all(
        np.array_equal(ours[key].position, view.position) and ours[key].communities == view.communities
        for key, view in theirs.items()
    )


def test_a_further_layer_and_lambda_join_the_run_in_order_of_depth(world, run, analysed):
    world.analyze(run, layers=["second.0"], lambdas=[0.5])
    assert RunFolder(run).layers == ["first", "second.0", "second", "third", "output"]
    assert predictions(analysed).items() < predictions(run).items()


def test_reusing_a_run_for_something_else_is_refused(world, run, tmp_path):
    before = files_of(run)
    other = shutil.copytree(world.data, tmp_path / "other")
    next((other / "val").rglob("*.png")).unlink()
    torch.save(Tiny().state_dict(), tmp_path / "epoch_9.pth")
    mistakes = {
        "another dataset": {"data": other},
        r"another preprocessing \(mean \[.*\], not mean \[0.5": {"mean": [0.5]},
        "another recipe": {"recipe": "paper"},
        "another model's weights": {"checkpoints": tmp_path / "epoch_9.pth"},
        "does not fit the model": {"model_args": {"classes": 3}},
        "no layer 'frist'": {"layers": ["frist"]},
        "does not exist": {"data": tmp_path / "absent"},
    }
    for message, change in mistakes.items():
        with pytest.raises(AtlasError, match=message):
            world.analyze(run, **change)
    assert files_of(run) == before


def test_a_run_in_which_the_first_release_imitated_a_library_is_refused_with_the_reason(world, tmp_path):
    library = Library("timm", lambda image, size: np.asarray(image.resize(size))[..., None])
    published = Preprocessing((28, 28), 1, (0.3,), (0.35,), library=library)
    subject = prepare(Model(Tiny(), published), world.data, None, Options(max_samples=50), Listener())
    Analysis(subject, tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["source"]["preprocessing"] = Preprocessing((28, 28), 1, (0.3,), (0.35,), crop=0.875).described()
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(AtlasError, match=r"timm's own for this model: release 0\.1 only imitated that"):
        Analysis(subject, tmp_path)


def test_features_spill_to_disk_with_the_same_result_and_a_full_disk_is_refused(world, analysed, tmp_path, monkeypatch):
    notes = world.analyze(tmp_path / "run", checkpoints=world.checkpoints / "epoch_3.pth", memory_gb=1e-4).notes
    assert any("of disk" in note for note in notes)
    assert predictions(tmp_path / "run") == {
        key: labels for key, labels in predictions(analysed).items() if key.epoch == 3
    }
    usage = shutil.disk_usage(tmp_path)._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(AtlasError, match="at a larger disk"):
        world.analyze(tmp_path / "other", memory_gb=1e-4)
    assert not (tmp_path / "other").exists()


def test_reduced_precision_is_recorded_and_its_results_hold(world, analysed, tmp_path, monkeypatch):
    monkeypatch.setattr("confusion_atlas.pipeline.measurer.gains_from_bfloat16", lambda device: True)
    world.analyze(tmp_path / "run", precision="auto", checkpoints=world.checkpoints / "epoch_3.pth")
    assert [RunFolder(path).headers[3].checkpoint.precision for path in (tmp_path / "run", analysed)] == [
        "bfloat16",
        "float32",
    ]
    exact = predictions(analysed)
    assert (
        np.mean([np.mean(np.equal(labels, exact[key])) for key, labels in predictions(tmp_path / "run").items()]) > 0.98
    )


def test_the_paper_s_recipe_with_seeds_gives_a_band_on_the_timeline(world, tmp_path):
    world.analyze(tmp_path / "run", recipe="paper", seeds=2, lambdas=[1], layers=["first"], probe_rate=0.003)
    run = open_run(tmp_path / "run")
    probes = run.table("probes")
    assert set(probes["seed"]) == {0, 1} and set(probes["features"]) == {4 * 14 * 14}
    band, line, _ = run.figure("accuracy").data
    seeds = run.table("metrics").query("layer == 'first' and split == 'val'").groupby("epoch")["accuracy"]
    assert list(line.y) == pytest.approx(list(seeds.mean())) and min(line.y) > 0.6
    assert list(band.y[:3]) == pytest.approx(list(seeds.mean() + seeds.std(ddof=0)))


def test_control_adds_probes_of_shuffled_labels_to_a_run(world, run):
    before = open_run(run).table("metrics").query("epoch == 3 and split == 'val'")
    assert before["accuracy_control"].isna().all()
    assert "shuffled labels" not in [line.name for line in open_run(run).figure("accuracy").data]
    world.analyze(run, control=True)
    after = open_run(run).table("metrics").query("epoch == 3 and split == 'val'")
    assert list(after["accuracy"]) == pytest.approx(list(before["accuracy"]), abs=0.011)
    probes = after[after["layer"] != "output"]
    assert after["accuracy_control"].count() == len(probes) and probes["accuracy"].min() > 0.5
    assert 0.03 < probes["accuracy_control"].mean() < 0.2  # ten classes
    line = open_run(run).figure("accuracy").data[-1]
    assert line.name == "shuffled labels" and line.x == (1, 2, 3) and line.y[-1] in set(probes["accuracy_control"])


def test_a_grouping_can_be_the_target(world, analysed, tmp_path):
    shoes = [name for name in CLASSES if name[0] in "fhj"]
    pd.DataFrame({"class": CLASSES, "kind": ["shoe" if name in shoes else "other" for name in CLASSES]}).to_csv(
        tmp_path / "g.csv", index=False
    )
    world.analyze(tmp_path / "run", groups=tmp_path / "g.csv", target="kind", **ONE_PROBE)
    query = "epoch == 3 and layer == 'output' and split == 'val' and true in @shoes and predicted in @shoes"
    fine = open_run(analysed).table("confusions").query(query)["count"].sum()
    shoes = ["shoe"]
    assert open_run(tmp_path / "run").table("confusions").query(query)["count"].item() == fine


def test_a_concept_of_each_sample_can_be_the_target(world, tmp_path):
    rows = [
        (f"{split}{at:04d}.png", "bright" if image.mean() > 70 else "dark")
        for split, each in (("train", 40), ("test", 20))
        for at, image in enumerate(fashion(split, each)[0])
    ]
    pd.DataFrame(rows[:-50], columns=["sample", "label"]).to_csv(tmp_path / "concepts.csv", index=False)
    world.analyze(tmp_path / "run", target=tmp_path / "concepts.csv", layers=["first"])
    run = open_run(tmp_path / "run")
    assert RunFolder(run.path).classes == ["bright", "dark"] and len(RunFolder(run.path).samples("val")) == 150
    assert run.table("metrics").query("layer == 'first'")["accuracy"].min() > 0.85


def test_precomputed_activations_are_probed(tmp_path):
    images, labels = fashion("train", 60)
    layers = {"noise": np.random.default_rng(0).random((600, 20)), "maps": images[..., None]}
    for epoch, name in ((0, "noise"), (0, "maps"), (1, "noise"), (1, "maps")):
        run = from_activations({name: layers[name]}, np.array(CLASSES)[labels], tmp_path / "run", epoch=epoch)
    accuracy = run.table("metrics").query("split == 'val'").groupby("layer")["accuracy"]
    assert accuracy.max()["noise"] < 0.2 < 0.65 < accuracy.min()["maps"] and list(accuracy.size()) == [2, 2]
    with pytest.raises(AtlasError, match="599 labels, but noise has 600"):
        from_activations(layers, labels[1:], tmp_path / "other")
