import io
import json
import os
import pickle
import shutil
import tracemalloc
from pathlib import Path

import diskcache
import numpy as np
import pandas as pd
import pytest

import confusion_atlas
from audited import decide, table_of
from confusion_atlas import AtlasError, AtlasWarning, from_predictions, open_run
from confusion_atlas.importers.files import import_files
from confusion_atlas.runs import damage
from confusion_atlas.runs.caches import derived
from confusion_atlas.runs.decision_log import DecisionLog
from confusion_atlas.taxonomy.stored import coactivation_of
from confusion_atlas.values.digests import digest
from confusion_atlas.views.cell_samples import samples_in
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import ROOT, files_of, noise

FROZEN = ROOT / "tests" / "frozen"


@pytest.fixture(scope="module")
def run_of_0_2(tmp_path_factory):
    return shutil.copytree(FROZEN / "v0.2", tmp_path_factory.mktemp("frozen") / "run")


@pytest.mark.parametrize("table", ["confusions", "probes", "taxonomy"])
def test_version_1_opens_whole(table):
    expected = pd.read_csv(FROZEN / f"v1-{table}.csv")
    pd.testing.assert_frame_equal(open_run(FROZEN / "v1").table(table)[expected.columns], expected, check_dtype=False)


def test_version_1_keeps_its_views_images_and_neurons(monkeypatch):
    monkeypatch.setattr("confusion_atlas.graphs.views.lay_out", None)
    run = ViewedRun(FROZEN / "v1")
    assert len(run.views) == len(run.records) == 12 and run.problems == []
    assert samples_in(run, run.find(), [(1, 1, 1)])[0][0].jpeg
    assert coactivation_of(run, 3).layers == {"third": 16, "output": 10}


@pytest.mark.parametrize("name", ["confusions", "labels", "duplicates", "causes", "samples"])
def test_release_0_2_opens_whole(run_of_0_2, name):
    expected = pd.read_csv(FROZEN / f"v0.2-{name}.csv")
    table = pd.read_csv(io.StringIO(table_of(run_of_0_2, name).to_csv(index=False)))
    if name == "causes":  # they are found anew, and what 0.2 called unknown now has a reading
        assert set(expected.columns) <= set(table.columns)
        expected = expected[["true", "predicted", "errors"]]
        table = table.drop_duplicates(["true", "predicted"], ignore_index=True)[: len(expected)]
    expected = expected.drop(columns="p_wrong", errors="ignore")  # the audit is made anew, by another method
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, atol=1e-3)


def test_the_labels_that_0_2_was_sure_of_head_the_queue_with_their_decisions(run_of_0_2):
    columns = ["split", "sample", "true", "predicted", "decision"]
    expected = pd.read_csv(FROZEN / "v0.2-relabel.csv").query("p_wrong > 0.99")[columns]
    head = table_of(run_of_0_2, "suspects").head(len(expected))[columns]
    assert len(expected) == 5
    assert sorted(head.fillna("").values.tolist()) == sorted(expected.fillna("").values.tolist())


@pytest.mark.filterwarnings("ignore:Reviewers differ on 1 of")
@pytest.mark.parametrize("name", ["confusions", "labels", "decisions"])
def test_release_0_3_opens_whole(name):
    """Its log has two reviewers, an open and a settled dispute, an undone step and an earlier round."""
    expected = pd.read_csv(FROZEN / f"v0.3-{name}.csv")
    table = pd.read_csv(io.StringIO(open_run(FROZEN / "v0.3").table(name).to_csv(index=False)))
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False)


def test_release_0_3_keeps_its_images_and_neurons_and_gives_its_plan(tmp_path):
    run = ViewedRun(shutil.copytree(FROZEN / "v0.3", tmp_path / "run"))
    assert run.problems == [] and coactivation_of(run, 2).layers == {"third": 16, "output": 10}
    assert any(sample.jpeg for sample in samples_in(run, run.find(), [(1, 1, 12)])[0])
    with pytest.warns(AtlasWarning, match="held-out samples have a near-duplicate"):
        assert len(table_of(run.path, "plan"))


def test_the_decisions_of_0_2_move_into_the_log_and_only_then_their_file_goes(tmp_path, monkeypatch):
    path = shutil.copytree(FROZEN / "v0.2", tmp_path / "run")
    before, labels = files_of(path), open_run(path).table("labels")
    assert files_of(path) == before and labels["decision"].count() == 7
    with monkeypatch.context() as patch, pytest.raises(AtlasError, match="both are kept"):
        patch.setattr(DecisionLog, "append", lambda log, lines: None)
        decide(path, {0: "drop"})
    assert (path / "review" / "decisions.json").read_bytes() == before[Path("review", "decisions.json")]

    decide(path, {0: "drop"})
    labels.loc[0, ["label", "decision"]] = None, "drop"
    assert not (path / "review" / "decisions.json").exists() and open_run(path).table("labels").equals(labels)
    assert b".png" not in (path / "review" / "decisions.jsonl").read_bytes()


def test_a_decision_of_0_2_that_matches_no_sample_is_kept_and_reported(tmp_path):
    path = from_predictions([0, 1, 1], [0, 1, 0], tmp_path / "run", ids=["a", "b", "c"]).path
    (path / "review").mkdir()
    old = [{"split": "val", "row": 0, "sample": id_, "action": "drop"} for id_ in ("c", "gone")]
    (path / "review" / "decisions.json").write_text(json.dumps(old))
    decide(path, {1: "keep"})
    with pytest.warns(AtlasWarning, match="1 of the stored decisions"):
        assert open_run(path).table("labels")["decision"].fillna("").tolist() == ["", "keep", "drop"]
    assert json.loads((path / "review" / "decisions.json").read_text()) == old[1:]


def test_another_program_can_read_it_as_documented():
    folder = FROZEN / "v1"
    manifest, archive = (
        json.loads((folder / "manifest.json").read_text()),
        np.load(folder / "epochs" / "000003.npz"),
    )
    frames = json.loads(archive["header"].tobytes())["frames"]
    index = [(frame["layer"], frame["split"]) for frame in frames].index(("output", "val"))
    true = pd.read_parquet(folder / "samples" / f"{manifest['splits'].index('val')}.parquet")["true"]
    table = pd.read_csv(FROZEN / "v1-confusions.csv").query(
        "epoch == 3 and layer == 'output' and split == 'val' and true == predicted"
    )
    assert (archive[f"{index}.predicted"] == true).sum() == table["count"].sum()


def test_a_run_opens_after_a_move_and_from_a_read_only_folder(run, analysed, tmp_path):
    moved = shutil.move(run, tmp_path / "else where")
    shutil.rmtree(moved / "views")
    for path in (moved, *moved.rglob("*")):
        path.chmod(0o555)
    before = files_of(moved)
    pd.testing.assert_frame_equal(open_run(moved).table("edges"), open_run(analysed).table("edges"))
    assert [view.communities for view in ViewedRun(moved).views.values()] == [
        view.communities for view in ViewedRun(analysed).views.values()
    ]
    assert files_of(moved) == before and str(analysed.parent).encode() not in b"".join(before.values())


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_pickle_in_a_run_or_a_cache_is_executed(run, own_home, tmp_path):
    trap = Trap(tmp_path / "executed")
    np.savez(run / "epochs" / "000001.npz", header=np.array([trap], dtype=object))
    (run / "epochs" / "000002.npz").write_bytes(pickle.dumps(trap))
    assert len(ViewedRun(run).problems) == 2
    with diskcache.Cache(own_home / "derived") as cache:
        cache[digest("key")] = trap
    assert derived("key", lambda: "computed") == "computed"
    assert not (tmp_path / "executed").exists()


@pytest.mark.slow
def test_memory_follows_the_confusions_and_too_many_classes_are_refused_at_once(tmp_path):
    random, true = np.random.default_rng(0), np.repeat(np.arange(25_000), 4)
    predicted = np.where(random.random(len(true)) < 0.5, true, true // 500 * 500 + random.integers(0, 500, len(true)))
    (tmp_path / "huge.csv").write_text("true,predicted\n" + "".join(f"{at},{at}\n" for at in range(50_001)))
    from_predictions([0, 1], [1, 0], tmp_path / "warm-up")
    tracemalloc.start()
    run = from_predictions(true, predicted, tmp_path / "run")
    with pytest.raises(AtlasError, match="50,001 classes, and the limit is 50,000"):
        import_files([tmp_path / "huge.csv"], tmp_path / "huge")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert run.table("confusions")["count"].sum() == 100_000 and peak < 25_000**2 / 3


def test_a_file_over_the_limit_is_refused_before_it_is_read(tmp_path):
    with (tmp_path / "vast.csv").open("wb") as file:
        file.truncate(3 * 10**9)
    with pytest.raises(AtlasError, match=r"3\.0 GB, and the limit"):
        import_files([tmp_path / "vast.csv"], tmp_path / "run")
    pd.DataFrame({"true": np.zeros(20_000_001, np.int8), "predicted": np.int8(0)}).to_parquet(tmp_path / "long.parquet")
    with pytest.raises(AtlasError, match="20,000,001 rows, and the limit"):
        import_files([tmp_path / "long.parquet"], tmp_path / "run")
    (tmp_path / "long.csv").write_bytes(b"true,pred\n" + b"1,2\n" * 20_000_001)
    with pytest.raises(AtlasError, match="20,000,001 rows, and the limit"):
        import_files([tmp_path / "long.csv"], tmp_path / "run")


def test_ids_in_the_place_of_labels_are_refused_as_too_many_classes(tmp_path):
    (tmp_path / "ids.csv").write_text("true,pred\n" + "".join(f"image_{row},cat\n" for row in range(60_000)))
    with pytest.raises(AtlasError, match=r"at least 60,000 classes.*not scores or ids"):
        import_files([tmp_path / "ids.csv"], tmp_path / "run")


def test_the_public_names_are_these():
    assert sorted(confusion_atlas.__all__) == [
        "AtlasError",
        "AtlasWarning",
        "Recorder",
        "Run",
        "analyze",
        "compare",
        "from_activations",
        "from_predictions",
        "inspect",
        "open_run",
    ]
    assert all(getattr(confusion_atlas, name).__doc__ for name in confusion_atlas.__all__)


@pytest.mark.filterwarnings("ignore:Epoch 1 of")
def test_a_new_epoch_reads_no_old_one_and_gets_the_views_of_a_fresh_process(tmp_path, monkeypatch):
    def add(run, epoch, seed):
        from_predictions(*noise(seed, 0.5, classes=20, each=20), tmp_path / run, epoch=epoch)

    for epoch, seed in [(0, 0), (1, 1), (2, 2), (3, 3), (1, 4), (4, 5), (5, 6)]:
        add("kept", epoch, seed)
    with monkeypatch.context() as patch:
        patch.setattr("confusion_atlas.runs.stored_views.MOST_BOOKMARKS", 1)
        for epoch, seed in enumerate([0, 4, 2, 3, 5, 6]):
            add("fresh", epoch, seed), add("other", 0, 0)
    kept, fresh = (ViewedRun(tmp_path / run).views for run in ("kept", "fresh"))
    assert all(np.array_equal(kept[key].position, fresh[key].position) for key in fresh)
    assert all(np.array_equal(kept[key].community, fresh[key].community) for key in fresh)

    add("kept", 6, 7)
    read, checked = set(), damage._checked
    monkeypatch.setattr(damage, "_checked", lambda path: read.add(int(path.stem)) or checked(path))
    add("kept", 7, 8)
    assert read == {6, 7}
