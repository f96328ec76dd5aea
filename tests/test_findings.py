import numpy as np
import pandas as pd
import pytest

from confusion_atlas import AtlasWarning, from_predictions, open_run
from confusion_atlas.exporters.tables import table
from confusion_atlas.findings.ranking import findings
from confusion_atlas.importers.files import import_files
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import noise

TRUE = np.repeat(np.arange(12), 200)


def blocks(seed, accuracy=0.7, home=None):
    """Errors stay within three blocks of four classes. ``home`` moves classes to another block."""
    random, block = np.random.default_rng(seed), np.arange(12) // 4
    for index, other in (home or {}).items():
        block[index] = other
    wrong = [random.choice(np.flatnonzero((block == block[true]) & (np.arange(12) != true))) for true in TRUE]
    return np.where(random.random(len(TRUE)) < accuracy, TRUE, wrong)


def imported(tmp_path, frames, **options):
    rows = [
        pd.DataFrame({"epoch": e, "layer": layer, "lambda": lam, "true": TRUE, "predicted": p})
        for (e, layer, lam), p in frames.items()
    ]
    pd.concat(rows).to_csv(tmp_path / "rows.csv", index=False)
    import_files([tmp_path / "rows.csv"], tmp_path / "run", **options)
    return open_run(tmp_path / "run")


def of_kind(run, kind):
    """``run.table`` would start a worker for the audit and the causes, which these findings do not need."""
    return table(ViewedRun(run.path), "findings").query("kind == @kind")


def test_the_crowd_s_known_mistakes_lead_the_list(published):
    run = open_run(published / "cifar100-humans")
    assert ["flatfish", "man"] in of_kind(run, "one_way")[["true", "predicted"]].values.tolist()[:3]
    assert {"snake", "worm"} in [set(pair) for pair in of_kind(run, "two_way")[["true", "predicted"]].values[:5]]
    assert run.table("findings")["score"].is_monotonic_decreasing


@pytest.mark.slow
@pytest.mark.parametrize("accuracy", [0.7, 0.98])
def test_noise_gives_a_finding_no_more_often_than_the_level_that_is_shipped(accuracy, tmp_path, monkeypatch):
    """At a true rate of 5%, more than 9 of 100 would come once in 35 times."""
    # No finding reads the layout, which would take a third of the time.
    monkeypatch.setattr("confusion_atlas.graphs.views.lay_out", lambda *_: np.zeros((60, 2)))
    alarms = 0
    for seed in range(100):
        run = ViewedRun(from_predictions(*noise(seed, accuracy, 60), tmp_path / str(seed)).path)
        alarms += bool({found.kind for found in findings(run).found} - {"no_structure"})
    assert alarms <= 9


def test_a_hub_that_lasts_is_listed_and_one_that_has_dissolved_is_not(tmp_path):
    drawn = np.random.default_rng(0).random(len(TRUE)) < 0.7
    run = imported(tmp_path, {(epoch, "", ""): np.where(drawn, 5 if epoch < 3 else 7, TRUE) for epoch in range(1, 6)})
    assert of_kind(run, "hub")["predicted"].tolist() == ["7"]
    assert "since epoch 3" in of_kind(run, "hub")["text"].item()


def test_a_class_with_a_low_precision_is_named_with_the_source_of_its_false_alarms(tmp_path):
    true = np.repeat(["fraud", "ok"], [100, 900])
    predicted = np.repeat(["fraud", "ok", "fraud", "ok"], [84, 16, 95, 805])
    (finding,) = of_kind(from_predictions(true, predicted, tmp_path / "run"), "low_precision").itertuples()
    assert finding.predicted == "fraud" and "a precision of 47%" in finding.text and "from ok (95)" in finding.text
    # At the other predictions' precision, 179 * 16 / 821 alarms would be false. A class is half of balanced accuracy.
    assert finding.points == pytest.approx(100 * (95 - 179 * 16 / 821) / 900 / 2)


def test_findings_are_ranked_by_the_points_at_stake_and_a_gap_of_one_point_is_none(tmp_path):
    random = np.random.default_rng(0)
    true = np.repeat(np.arange(4), 25_000)
    metadata = pd.DataFrame({"site": random.choice(["a", "b"], len(true)), "night": random.random(len(true)) < 0.1})
    error_rate = 0.3 + 0.014 * (metadata["site"] == "a") + 0.2 * metadata["night"] + 0.25 * (true == 3)
    predicted = np.where(random.random(len(true)) < error_rate, (true + random.integers(1, 4, len(true))) % 4, true)
    run = ViewedRun(from_predictions(true, predicted, tmp_path / "run", metadata=metadata).path)
    listed = table(run, "findings")
    assert listed["kind"].tolist() == ["failing_class", "slice"] and "night" in listed["text"][1]
    assert listed["points"].tolist() == pytest.approx([25 / 4, 20 / 10], abs=0.2)
    assert "site" in set(table(run, "slices")["column"]), "it is significant all the same"


def test_a_confusion_that_grows_late_is_found_with_its_samples(tmp_path):
    frames = {(epoch, "", ""): blocks(epoch) for epoch in range(1, 10)}
    for epoch in (7, 8, 9):
        frames[epoch, "", ""][:50] = 11
    run = imported(tmp_path, frames)
    assert of_kind(run, "late")[["true", "predicted"]].values.tolist() == [["0", "11"]]
    assert len(of_kind(run, "one_way")) == 1
    with pytest.warns(AtlasWarning, match="cannot be audited.*all late frames"):
        suspects = run.table("relabel").query("predicted == '11' and true == '0'")
    assert sorted(suspects["sample"]) == sorted(f"sample {row}" for row in range(50))
    assert suspects["p_wrong"].isna().all() and of_kind(run, "relabel").empty


def test_layers_that_fade_and_layers_that_suffice(tmp_path):
    accuracies = {"layer1": [0.3, 0.6, 0.4], "layer2": [0.4, 0.7, 0.85], "layer3": [0.4, 0.7, 0.8]}
    run = imported(
        tmp_path,
        {(e, layer, 1): blocks(e, accuracy) for layer, own in accuracies.items() for e, accuracy in enumerate(own)},
    )
    assert of_kind(run, "separability_loss")["layer"].tolist() == ["layer1"]
    assert of_kind(run, "enough_depth")["layer"].tolist() == ["layer2"]


def test_a_class_that_leaves_its_group_and_changes_community(tmp_path):
    (tmp_path / "groups.csv").write_text("class,family\n" + "".join(f"{index},f{index // 4}\n" for index in range(12)))
    run = imported(
        tmp_path,
        {(0, "layer1", 0): blocks(0), (0, "layer2", 0): blocks(1, home={2: 2})},
        groups=tmp_path / "groups.csv",
    )
    assert of_kind(run, "misfit")["true"].tolist() == of_kind(run, "moves")["true"].tolist() == ["2"]


def test_repeat_agreement_counts_pairs_of_one_rater_on_one_sample(tmp_path):
    rows = ["1,r1,cat,cat", "1,r1,cat,cat", "1,r1,cat,dog", "1,r2,cat,dog", "2,r2,dog,dog", "2,r2,dog,dog"]
    (tmp_path / "rows.csv").write_text("\n".join(["id,rater,true,predicted", *rows]))
    import_files([tmp_path / "rows.csv"], tmp_path / "run")
    assert "50.0% of the time (4 pairs" in of_kind(open_run(tmp_path / "run"), "repeat_agreement")["text"].item()
