"""What the core decides: a split's role, the frame that is meant, and whether a derived result is current."""

import re
import shutil

import numpy as np
import pytest

from audited import audited, blobs, flipped, table_of
from confusion_atlas import AtlasError, from_activations, from_predictions, open_run
from confusion_atlas.analyses.registry import ANALYSES
from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.jobs import client, queue, records
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.provenance import Provenance
from confusion_atlas.runs.resolver import FrameResolver
from confusion_atlas.runs.splits import guess_role, guess_roles, undecided_splits
from confusion_atlas.values.frames import FrameKey
from worlds import ROOT, Listener, files_of, hits

_, TRUE, EXACT = blobs(400, 4)
GIVEN = flipped(TRUE, 4, 0.1)


def test_a_name_is_the_first_guess_of_a_role_in_any_case_and_spelling():
    expected = {
        "training": ["train", "Training", "TRAIN", "train2017", "train_set", "trainval"],
        "held_out": ["val", "Validation", "dev", "Test", "held-out", "heldOut", "holdout", "val_2", "eval"],
        None: ["north", "fold1", "interval", "constraint", "train_eval", "non-training"],
    }
    for role, names in expected.items():
        assert guess_roles(names) == dict.fromkeys(names, role)
    assert undecided_splits(guess_roles(["train", "a", "b"])) == ["a", "b"]
    assert undecided_splits(guess_roles(["train", "a"])) == undecided_splits(guess_roles(["test", "a", "b"])) == []


@pytest.mark.parametrize(
    ("splits", "judged"),
    [("training validation", "validation"), ("Train Test", "Test"), ("test dev", "dev"), ("train east", "east")],
)
def test_the_held_out_split_is_judged_even_where_training_has_a_later_epoch(splits, judged):
    keys = [FrameKey(1, "output", None, split) for split in splits.split()]
    keys += [key._replace(epoch=2) for key in keys if guess_role(key.split) == "training"]
    assert FrameResolver(keys, ["output"], guess_roles(splits.split())).find() == (1, "output", None, judged, 0)


def test_a_class_that_fails_only_on_the_validation_split_is_a_finding(tmp_path):
    true = np.tile(np.arange(4), 100)
    predicted = np.where((np.arange(400) >= 200) & (true == 2), 1, true)
    run = from_predictions(true, predicted, tmp_path / "run", split=np.repeat(["Training", "Validation"], 200))
    failing = run.table("findings").query("kind == 'failing_class'")
    assert failing[["split", "true"]].values.tolist() == [["Validation", "2"]]
    assert RunFolder(run.path).manifest.roles == {"Training": "training", "Validation": "held_out"}
    assert run.table("classes")["train_samples"].tolist() == [50] * 8


def test_no_layer_means_the_output_and_a_layer_without_a_lambda_means_zero(analysed):
    run = RunFolder(analysed)
    assert run.find() == (3, "output", None, "val", 0) and run.find(layer="output", lam=1) == run.find()
    assert run.find(layer="second") == (3, "second", 0, "val", 0)
    assert run.find(lam=1) == (3, "third", 1, "val", 0)
    correct = sum(count for _, count in open_run(analysed).graph().nodes("correct"))
    assert correct == hits(run, 3)[0]
    with pytest.raises(AtlasError, match=r"no lambda 0\.5"):
        run.find(lam=0.5)


def test_a_result_is_current_outgrown_or_stale():
    recorded = Provenance(version=1, reads={"samples": "a", "epoch 1": "b", "features 1": "c"})

    def state(version=1, **changes):
        reads = recorded.reads | {name.replace("_", " "): value for name, value in changes.items()}
        return recorded.state(Provenance(version=version, reads={name: v for name, v in reads.items() if v}))

    assert state() == "current"
    assert state(epoch_2="d") == state(epoch_2="d", features_1=None) == "outgrown"
    assert (
        state(2) == state(samples="x") == state(epoch_1="x") == state(epoch_1=None) == state(features_1="x") == "stale"
    )


def test_an_audit_outlasts_a_copy_and_a_new_epoch_but_not_other_scores(tmp_path):
    path = audited(from_predictions(GIVEN, EXACT, tmp_path / "run")).path
    assert AUDIT.current(RunFolder(shutil.copytree(path, tmp_path / "copy"))) is not None
    from_predictions(GIVEN, EXACT, path, epoch=1)
    assert AUDIT.is_due(RunFolder(path)) and AUDIT.latest(RunFolder(path)).epoch == 0
    from_predictions(GIVEN, np.sqrt(EXACT) / np.sqrt(EXACT).sum(1, keepdims=True), path, epoch=0)
    assert AUDIT.latest(RunFolder(path)) is None


def test_other_features_make_an_audit_stale_even_where_the_probes_predict_the_same(tmp_path):
    features, true, _ = blobs(200, 2, 8, apart=30)
    path = audited(from_activations({"x": features}, true, tmp_path / "run")).path
    matrices = [record.digest for record in RunFolder(path).records.values()]
    from_activations({"x": features + np.random.default_rng(1).normal(size=features.shape)}, true, path)
    assert [record.digest for record in RunFolder(path).records.values()] == matrices
    assert AUDIT.latest(RunFolder(path)) is None


def test_a_result_goes_to_the_cache_where_the_run_cannot_take_it_and_a_damaged_one_is_due(tmp_path):
    run = from_predictions(GIVEN, EXACT, tmp_path / "run")
    (run.path / "audit").touch()  # permissions do not stop root
    before = files_of(run.path)
    assert len(audited(run).table("suspects")) > 20 and files_of(run.path) == before
    other = audited(from_predictions(GIVEN, EXACT, tmp_path / "other"))
    (other.path / "audit" / "results.npz").write_bytes(b"PK")
    assert AUDIT.is_due(RunFolder(other.path))


def test_the_manual_s_example_of_an_analysis_is_queued_stored_tabled_and_found(tmp_path, own_home, monkeypatch):
    manual = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    example = {}
    exec(re.search(r"```py\n(# confusion_atlas/doubt/.*?)```", manual, re.DOTALL)[1], example)
    monkeypatch.setattr("confusion_atlas.jobs.client.ensure_workers", lambda: None)

    def work_here(job):  # a worker is another process, which would not have the example
        job.kind.carry_out(job.spec, Listener())
        return records.change(job.id, lambda job: {"state": "done"})

    monkeypatch.setattr(client, "wait", work_here)
    run = from_predictions(
        [0, 0, 1, 1], np.array([[0.9, 0.1], [0.55, 0.45], [0.2, 0.8], [0.52, 0.48]]), tmp_path / "run"
    )
    ANALYSES.append(example["DOUBT_ANALYSIS"])
    try:
        for _ in range(2):  # the second time needs no job
            assert run.table("doubt")["sample"].tolist() == ["sample 1", "sample 3"]
        assert [job.spec.kind for job in queue.all_jobs()] == ["doubt"] and (run.path / "doubt/results.json").exists()
        assert "The model is unsure of 2 samples." in table_of(run.path, "findings")["text"].tolist()
        with pytest.warns(match="held other predictions"):
            from_predictions([0, 0, 1, 1], np.array([[0.5, 0.5], [1, 0], [0, 1], [0, 1]]), run.path)
        assert run.table("doubt")["sample"].tolist() == ["sample 0"]
    finally:
        ANALYSES.pop()
