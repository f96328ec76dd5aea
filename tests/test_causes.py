import shutil

import numpy as np
import pandas as pd
import pytest

from audited import blobs
from confusion_atlas import AtlasError, Run, compare, from_predictions
from confusion_atlas.causes import stored as causes
from confusion_atlas.causes.methods.traits import distinctive_words
from confusion_atlas.causes.readings import account_of
from confusion_atlas.causes.results import Diagnosis
from confusion_atlas.causes.stored import CAUSES
from confusion_atlas.causes.tables import merge_mapping
from confusion_atlas.jobs.analyses import ask_for
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.writer import RunWriter
from confusion_atlas.views.viewed_run import ViewedRun
from planted import CLASSES, PAIRS, diagnosed, edge_of
from worlds import camera_traps, noise


@pytest.fixture(scope="module")
def found(faulty):
    return account_of(RunFolder(faulty))


def first(found, cause):
    return found.of(*edge_of(cause)).explanations[0]


def test_each_planted_cause_comes_first_and_close_classes_are_read_as_not_fitted(found):
    assert {cause: first(found, cause).cause for cause in PAIRS} == {cause: cause for cause in PAIRS}
    assert all(first(found, cause).share > 0.6 for cause in PAIRS)
    assert found.of(*edge_of("not_fitted")).errors >= 8 and not found.of(*edge_of("not_fitted")).untested
    assert first(found, "slice").slice == "light: night"
    assert first(found, "wrong_labels").suspects == edge_of("wrong_labels")
    assert [bar.label for bar in first(found, "lost_in_depth").chart.bars if bar.marked] == ["early"]


def test_a_subgroup_is_the_planted_samples_and_is_described_by_their_word(faulty, found):
    own, samples = first(found, "subgroup"), RunFolder(faulty).samples("val").to_pandas()
    planted = set(samples.index[samples["text"].str.contains("abroad")])
    # Membership is judged by a model that never saw the sample, which misses a few at the edge. It adds no other.
    assert set(own.inside) <= planted and len(planted - set(own.inside)) <= 3 and not planted & set(own.outside)
    assert own.traits == "Its distinctive words: “abroad”."
    assert distinctive_words(pd.Series(["a card", "the card", None] * 20), np.arange(60) < 30) == []


def test_the_shares_count_each_error_once(found):
    assert sum(found.shares.values()) == pytest.approx(1) and "unknown" not in found.shares
    both_ways = sum(found.of(*edge).errors for edge in (edge_of("same_class"), edge_of("same_class")[::-1]))
    assert found.shares["same_class"] == pytest.approx(both_ways / found.errors)


def test_remedies_are_scored_on_equal_terms(found):
    merge, weights, head = (first(found, cause).remedy for cause in ("same_class", "few_samples", "lost_in_depth"))
    assert merge.low < 0 < merge.high and "not the model's gain" in merge.text
    # The gain is 13 of 800 samples, which lies at the edge of what a 90% interval can tell from none.
    assert 0.01 < weights.gain < weights.high and weights.low == pytest.approx(0, abs=0.005)
    assert ("no clear difference" in weights.text) == (weights.low <= 0)
    # An exact head would put right the half of two classes' 200 samples that guessing gets wrong.
    assert head.gain * head.samples == pytest.approx(100, abs=20)


def test_the_mapping_of_a_merge_is_one_that_compare_reads(faulty, tmp_path):
    file = tmp_path / "mapping.json"
    file.write_bytes(merge_mapping(ViewedRun(faulty), *edge_of("same_class")))
    recall = (
        compare(faulty, shutil.copytree(faulty, tmp_path / "twin"), mapping=file)
        .table("classes")
        .set_index("class")["after"]
    )
    assert len(recall) == len(CLASSES) - 1 and recall[recall.index.isin(PAIRS["same_class"])].item() > 0.95


def test_the_tables_give_the_causes(faulty, found):
    table, findings = Run(faulty).table("causes"), Run(faulty).table("findings")
    leading = table.drop_duplicates(["true", "predicted"]).set_index(["true", "predicted"])
    assert [leading["cause"][pair] for pair in PAIRS.values()] == list(PAIRS)
    assert leading["errors"].iloc[0] == leading["errors"].max()
    assert table.groupby("cause")["share_of_all_errors"].sum().to_dict() == pytest.approx(found.shares)
    assert leading["errors"].sum() == found.errors, "every confusion has a row"
    assert leading["remedy"][PAIRS["slice"]].endswith("That was not tried.")
    assert "the model gets no better" in leading["remedy"][PAIRS["same_class"]]
    assert "not a retraining" in leading["remedy"][PAIRS["few_samples"]]
    of_twins = findings["true"].isin(PAIRS["same_class"]) & findings["predicted"].isin(PAIRS["same_class"])
    twins = findings[of_twins & (findings["kind"] != "relabel")]
    assert twins["cause"].tolist() == ["same_class"] and "look like one class" in twins["text"].item()
    assert set(PAIRS) <= set(findings["cause"]) and not findings["text"].str.contains("may overlap").any()
    assert "suspects_in_slice" not in set(findings["kind"]), "by day only one class fails, and has few of the suspects"


def test_an_edge_on_request_changes_no_other_answer(faulty, tmp_path):
    found = CAUSES.latest(RunFolder(faulty))
    assert found.of(0, 13) is None
    more = diagnosed(shutil.copytree(faulty, tmp_path / "run"), (0, 13))
    assert [each for each in more.diagnoses if each != more.of(0, 13)] == found.diagnoses
    assert causes.untested_in_words(more.of(0, 13)) == ["Each test needs at least 3 errors."]
    for edge in ((3, 3), (0, 14)):
        with pytest.raises(AtlasError, match="two different classes"):
            ask_for(RunFolder(faulty), "causes", edge)


def test_a_column_that_is_dropped_is_not_left_in_the_causes(faulty, tmp_path):
    run = RunFolder(shutil.copytree(faulty, tmp_path / "run"))
    RunWriter(run.path, run.manifest).add_samples({"val": run.samples("val")})
    assert "abroad" in (run.path / "causes" / "results.json").read_text("utf-8")
    RunWriter(run.path, run.manifest).add_samples({"val": run.samples("val")}, ["text"])
    assert not (run.path / "causes" / "results.json").exists()


def test_bare_predictions_are_read_by_their_errors_in_training(tmp_path):
    rows = {
        "train": {"aa": 700, "ab": 300, "bb": 1000, "cc": 950, "ca": 50},
        "val": {"aa": 350, "ab": 150, "bb": 400, "bc": 100, "cc": 400, "ca": 100, "da": 3},
    }
    cells = [(split, *cell) for split, counts in rows.items() for cell, count in counts.items() for _ in range(count)]
    split, true, predicted = np.array(cells).T
    table = from_predictions(true, predicted, tmp_path / "run", split=split).table("causes")
    assert table.set_index(["true", "cause"])["share"].to_dict() == pytest.approx(
        {
            ("a", "not_fitted"): 1,
            ("b", "not_generalised"): 1,
            ("c", "not_generalised"): 0.75,
            ("c", "not_fitted"): 0.25,
            ("d", "unknown"): 1,
        }
    )
    assert "no training sample of d" in table["text"].iloc[-1]


def test_a_handful_of_errors_is_given_as_a_count():
    few, many = (Diagnosis(true=0, predicted=1, errors=errors, samples=100) for errors in (3, 40))
    assert (few.part_in_words(1), many.part_in_words(0.5)) == ("about 3 of the 3 errors", "50% of the 40 errors")


def test_a_run_says_what_it_lacks(tmp_path):
    true, predicted, metadata = camera_traps()
    found = diagnosed(from_predictions(true, predicted, tmp_path / "traps", metadata=metadata).path)
    tiger = [each for each in found.diagnoses if each.cause == "slice"]
    assert {each.explanations[0].slice for each in tiger} == {"camera: river"} and {each.true for each in tiger} == {8}
    assert all(len(each.untested) == 5 for each in found.diagnoses)
    (reading,) = account_of(RunFolder(tmp_path / "traps")).examined[-1].explanations
    assert reading.cause == "unknown" and "as a split called train" in reading.text
    with pytest.raises(AtlasError, match="only predictions"):
        from_predictions(*noise(0, 0.7, 4), tmp_path / "bare").table("causes")


def test_causes_are_due_again_when_the_run_grows_or_their_file_is_damaged(tmp_path):
    _, true, exact = blobs(400, 2, apart=1.5)
    path = from_predictions(true, exact, tmp_path / "run").path
    assert CAUSES.is_due(RunFolder(path)) and [each.cause for each in diagnosed(path).diagnoses] == ["unknown"] * 2
    assert not CAUSES.is_due(RunFolder(path))
    from_predictions(true, exact[::-1], path, epoch=1)
    assert CAUSES.is_due(RunFolder(path)) and CAUSES.latest(RunFolder(path)).key.epoch == 0
    (path / "causes" / "results.json").write_text("{", "utf-8")
    assert CAUSES.latest(RunFolder(path)) is None and diagnosed(path).key.epoch == 1


def test_causes_go_to_the_cache_where_the_run_cannot_be_written(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    _, true, exact = blobs(400, 3, apart=2)
    path = from_predictions(true, exact, tmp_path / "run").path
    monkeypatch.setattr("confusion_atlas.runs.derived.write_file", refuse)
    assert diagnosed(path).errors == np.sum(exact.argmax(1) != true) and not (path / "causes").exists()
