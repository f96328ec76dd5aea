import numpy as np
import pandas as pd
import pytest
from scipy import stats

from confusion_atlas import AtlasError, from_predictions
from confusion_atlas.slices.search import ALL_CLASSES, excess_chance, search
from confusion_atlas.slices.tables import slices as slices_table
from confusion_atlas.views.slicing import MISSING, cut, mask
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import camera_traps


def noise(rng, size, columns):
    return pd.DataFrame(
        {
            f"noise{at}": rng.normal(size=size) if at % 2 else rng.choice(list("abcdefgh")[: 2 + at % 7], size)
            for at in range(columns)
        }
    )


def model(rng, size, classes):
    """Labels, and each sample's chance of being right. The classes differ widely in it."""
    true = rng.integers(classes, size=size)
    return true, np.linspace(0.45, 0.98, classes)[true]


def test_a_label_alone_gives_back_its_slice():
    rng, size = np.random.default_rng(0), 600
    metadata = pd.DataFrame(
        {
            "camera": rng.choice(["north", "under 3", "", " north", None, "a&b=c"], size),
            "light": np.where(rng.random(size) < 0.1, np.nan, rng.normal(size=size)),
            "narrow": 1e6 + rng.random(size) * 1e-3,
            "rain": np.where(rng.random(size) < 0.9, 0, rng.exponential(size=size)),
            "ratio": np.where(rng.random(size) < 0.1, np.inf, rng.normal(size=size)),
            "stars": rng.choice([0.1, 0.5, 2], size).astype(np.float32),
            "site": pd.array(rng.choice([*range(20), None], size), "Int64"),
            "night": rng.random(size) < 0.3,
            "when": pd.Timestamp("2024-01-01", tz="CET") + pd.to_timedelta(rng.integers(10**7, size=size), "s"),
            "tags": [["a", "b"][: at % 3] for at in range(size)],
            "kind": pd.Categorical(rng.choice(["x", "y"], size)),
        }
    )
    slicings = {slicing.column: slicing for slicing in cut(metadata).columns}
    assert list(slicings) == list(metadata)
    for name, slicing in slicings.items():
        for at, value in enumerate(slicing.values):
            assert np.array_equal(slicing.mask(at), mask(metadata, name, value)), (name, value)
    assert sorted(slicings["camera"].values) == [MISSING, "a&b=c", "north", "under 3"]
    assert slicings["stars"].values == ["0.1", "0.5", "2"]
    assert {"7", MISSING} < set(slicings["site"].values)
    assert slicings["narrow"].totals()[:, 0] / size == pytest.approx([0.05, *[0.2] * 5, 0.05], abs=0.011)
    assert mask(metadata, "light", "-0.5 to under 1").sum() == metadata["light"].between(-0.5, 1).sum()
    assert not mask(metadata, "light", "under water").any()
    with pytest.raises(AtlasError, match="no metadata column 'lihgt'"):
        mask(metadata, "lihgt", "under 1")


def test_columns_that_hold_no_slices_say_why():
    rows = np.arange(100)
    slices = cut(pd.DataFrame({"row": rows, "file": [f"{row}.png" for row in rows], "one": "a", "none": np.nan}))
    assert ["unique" in note for note in slices.notes.values()] == [True, True, False, False]
    assert search(slices, rows % 2, rows % 3 > 0).tests == 0


@pytest.mark.parametrize("kind", ["value", "band", "code"])
def test_a_planted_slice_of_a_twentieth_ranks_first_among_twenty_columns(kind):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        (true, chance), metadata = model(rng, 5000, 20), noise(rng, 5000, 19)
        number = rng.random(5000)
        metadata["planted"] = {
            "value": np.where(number < 0.05, "old", "new"),
            "band": number,
            "code": ((number * 20).astype(int) + 7) % 20,
        }[kind]
        found = search(cut(metadata), true, rng.random(5000) < chance - 0.25 * (number < 0.05)).found
        first = found.iloc[0]
        assert (first["column"], first["class"], first["leading"]) == ("planted", ALL_CLASSES, True)
        assert (mask(metadata, "planted", first["value"]) == (number < 0.05)).mean() > 0.98
        assert first["accuracy_elsewhere"] - first["accuracy"] == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("columns", ["noise", "follows the class"])
def test_at_least_930_of_1000_seeds_report_nothing_where_there_is_nothing(columns):
    rng = np.random.default_rng(1)
    true, chance = model(rng, 2000, 10)
    if columns == "noise":
        metadata = noise(rng, 2000, 6)
    else:
        metadata = pd.DataFrame({"camera": np.where(rng.random(2000) < 0.85, true // 3, rng.integers(4, size=2000))})
    slices = cut(metadata)
    searches = [search(slices, true, np.random.default_rng(seed).random(2000) < chance) for seed in range(1000)]
    assert all(each.tests for each in searches)
    assert sum(each.found.empty for each in searches) >= 930


@pytest.mark.parametrize("classes", [4, 100])
def test_one_class_that_fails_on_one_camera_is_found_and_the_camera_is_not_blamed(classes):
    rng, size = np.random.default_rng(2), 100 * classes
    true, metadata = np.arange(size) % classes, noise(rng, size, 5)
    metadata["camera"] = np.array(list("ABCD"))[np.arange(size) // classes % 4]
    planted = (true == 3) & (metadata["camera"] == "C").to_numpy()
    correct = rng.random(size) < 0.7
    correct[planted] = np.arange(25) == 0
    found = search(cut(metadata), true, correct).found
    assert found.loc[found["leading"], ["column", "value", "class", "samples"]].to_numpy().tolist() == [
        ["camera", "C", 3, 25]
    ]
    assert found.iloc[0]["accuracy"] == pytest.approx(0.04)
    assert found.iloc[0]["accuracy_elsewhere"] == pytest.approx(correct[(true == 3) & ~planted].mean())


def test_the_table_names_the_frame_the_slice_and_the_class(tmp_path):
    true, predicted, metadata = camera_traps()
    run = ViewedRun(from_predictions(true, predicted, tmp_path / "run", metadata=metadata).path)
    table = slices_table(run, list(run.records))
    assert list(table.columns[:5]) == ["epoch", "layer", "lambda", "split", "seed"]
    first = table.iloc[0]
    assert first[["layer", "column", "value", "class", "samples"]].tolist() == [
        "output",
        "camera",
        "river",
        "tiger",
        50,
    ]
    assert first[["accuracy", "accuracy_elsewhere"]].tolist() == pytest.approx([2 / 50, 35 / 50])
    with pytest.raises(AtlasError, match="no such frame"):
        slices_table(run, [])


def test_a_slice_that_hurts_every_class_leads_alone_but_for_a_class_that_it_ruins():
    rng = np.random.default_rng(3)
    true, night = rng.integers(8, size=20_000), rng.random(20_000) < 0.3
    correct = rng.random(20_000) < 0.9 - 0.15 * night - 0.6 * (night & (true == 5))
    found = search(cut(pd.DataFrame({"night": night})), true, correct).found
    assert len(found) == 9
    assert sorted(found.loc[found["leading"], "class"]) == [ALL_CLASSES, 5]


@pytest.mark.parametrize("tables", [[(200, 2, 10)] * 5, [(40, 20, 8)] * 6, [(50, 1, 5), (30, 27, 20), (90, 9, 9)] * 3])
def test_the_tail_over_all_classes_is_no_thinner_than_the_exact_one(tables):
    exact = [1.0]
    for table in tables:
        exact = np.convolve(exact, stats.hypergeom.pmf(np.arange(table[2] + 1), *table))
    tail = exact[::-1].cumsum()[::-1]
    mean, variance = np.sum([stats.hypergeom.stats(*table) for table in tables], axis=0)
    ours = excess_chance(np.arange(len(tail)) - mean, np.full(len(tail), variance))
    assert (ours[tail < 0.05] >= tail[tail < 0.05]).all()
    assert (ours[tail > 1e-3] < 6 * tail[tail > 1e-3]).all()
