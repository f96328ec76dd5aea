"""``compare``, from Python and as a command."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, recall_score
from sklearn.svm import LinearSVC
from typer.testing import CliRunner

from confusion_atlas import AtlasError, compare, from_predictions
from confusion_atlas.comparing import tables as comparison_tables
from confusion_atlas.comparing.changes import changes
from confusion_atlas.comparing.sources import read_sides
from confusion_atlas.runs.bundled import bundled
from confusion_atlas_app.cli import app
from worlds import ROOT

NAMES = np.array(["ant", "bee", "cat", "dog", "eel", "fox"], dtype=object)
TRUE = np.tile(np.arange(6), 200)


def model(seed, accuracy=0.8):
    """Most of its mistakes are every model's."""
    rng = np.random.default_rng(seed)
    luck = np.where(rng.random(1200) < 0.8, np.random.default_rng(99).random(1200), rng.random(1200))
    wrong = (TRUE + rng.integers(1, 6, 1200)) % 6
    ids = [f"s{row}" for row in range(1200)]
    return pd.DataFrame({"id": ids, "true": NAMES[TRUE], "predicted": NAMES[np.where(luck < accuracy, TRUE, wrong)]})


def harmed(table, count=80, name="cat", to="dog"):
    table = table.copy()
    table.loc[table.index[(table["true"] == name) & (table["predicted"] == name)][:count], "predicted"] = to
    return table


@pytest.fixture
def save(tmp_path):
    def save(before, after):
        for name, table in (("before", before), ("after", after)):
            table.to_csv(tmp_path / f"{name}.csv", index=False)
        return tmp_path / "before.csv", tmp_path / "after.csv"

    return save


def command(*words):
    return CliRunner().invoke(app, ["compare", *map(str, words)], catch_exceptions=False)


def test_an_intent_that_lost_its_training_rows_is_named(save):
    train, test = (pd.read_csv(ROOT / "examples" / "banking77" / f"{name}.csv") for name in ("train", "test"))
    words = TfidfVectorizer(sublinear_tf=True).fit(train["text"])
    victim = train.index[train["category"] == "card_arrival"]
    tables = [
        test.rename(columns={"category": "true"}).assign(
            predicted=LinearSVC(random_state=0)
            .fit(words.transform(rows["text"]), rows["category"])
            .predict(words.transform(test["text"]))
        )
        for rows in (train, train.drop(victim[round(0.07 * len(victim)) :]))
    ]
    found = compare(*save(*tables))
    classes = found.table("classes")
    assert found.regressed and " card_arrival (8" in found.verdict
    assert classes.loc[classes["q"] <= 0.05, "class"].tolist() == ["card_arrival"]
    assert found.table("samples").query("change == 'broken'")["text"].isin(test["text"]).all()


def test_eighteen_broken_of_forty_are_named_though_accuracy_rose(save):
    true = np.repeat(np.arange(77), 40)
    before = np.where(np.arange(3080) % 40 < 35, true, (true + 1) % 77)
    after = np.where((np.arange(3080) % 40 == 39) & (true > 20), true, before)
    after[:18] = 1 + np.arange(18) % 6
    found = compare(*save(*(pd.DataFrame({"true": true, "predicted": own}) for own in (before, after))))
    assert found.verdict.startswith("Worse in 1 class: 0 (87.5% → 42.5%, −45.0 points, 95% interval")
    assert "Better overall: accuracy 87.5% → 88.7%" in found.verdict
    first = found.table("classes").iloc[0]
    assert (first["fixed"], first["broken"]) == (0, 18) and first["q"] == pytest.approx(77 * 2 / 2**18)


def test_the_bundled_networks_differ_in_nearly_every_class():
    weak, strong = (bundled("runs", f"cifar100-{name}") for name in ("transformer", "convnet"))
    gain, loss = compare(weak, strong), compare(strong, weak)
    assert gain.verdict.startswith("Better: accuracy 47.") and not gain.regressed
    assert loss.verdict.startswith("Worse: accuracy 6") and loss.regressed
    assert (gain.table("classes")["q"] <= 0.05).sum() > 80


@pytest.mark.parametrize("form", ["ids", "order", "old name", "renumbered", "matrices"])
def test_a_merge_is_noticed_and_is_no_gain(save, form):
    before = harmed(model(0, 0.9), 110)
    merge = {"cat": "dog"} if form in ("old name", "renumbered") else {"cat": "pet", "dog": "pet"}
    equal = before.replace(merge)
    after = harmed(harmed(equal, 20, "ant", "bee"), 20, "eel", "fox")
    raw = [accuracy_score(table["true"], table["predicted"]) for table in (before, after, equal)]
    assert raw[1] - raw[0] > 0.06
    if form == "renumbered":
        before, after = (
            table.replace({name: str(at) for at, name in enumerate(sorted(set(table["true"])))})
            for table in (before, after)
        )
    elif form == "matrices":
        before, after = (pd.crosstab(table["true"], table["predicted"]).reset_index() for table in (before, after))
    found = compare(*save(before, after.drop(columns="id") if form == "order" else after))
    overall = found.table("overall").iloc[0]
    assert (overall["before"], overall["after"]) == pytest.approx((raw[2], raw[1]))
    assert "on equal terms" in found.verdict and len(found.table("classes")) == 5
    assert form == "matrices" or found.verdict.startswith("Worse")


def test_a_split_class_is_scored_whole(save):
    after = model(0)
    after.loc[600:] = after.loc[600:].replace({"cat": "lynx"})
    after.loc[after["predicted"] == "lynx", "predicted"] = "cat"
    found = compare(*save(model(0), after))
    assert found.table("mapping").to_numpy().tolist() == [["lynx", "cat", "after"]]
    assert found.table("samples").empty


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.csv", "class,scored_as\ncat,pet\ndog,pet\n"),
        ("m.csv", "\ufeffcat;pet\r\ndog; pet\r\n\r\n"),
        ("m.csv", "new label,old label,why\npet,cat,\npet,dog,alike\nant,ant,\n"),
        ("m.tsv", "class\tscored_as\tside\ncat\tpet\tbefore\ndog\tpet\t\n"),
        ("m.json", json.dumps({"cat": "pet", "dog": "pet"})),
    ],
)
def test_a_mapping_is_given_where_none_can_be_inferred(save, tmp_path, name, content):
    files = save(model(0), model(1)[:900].drop(columns="id").replace({"cat": "pet", "dog": "pet"}))
    assert "Not compared, for want of samples on one side: pet, cat, dog." in str(compare(*files))
    (tmp_path / name).write_bytes(content.encode())
    found = compare(*files, mapping=tmp_path / name)
    merged = model(0).replace({"cat": "pet", "dog": "pet"})
    assert found.table("overall")["before"][0] == accuracy_score(merged["true"], merged["predicted"])
    assert "Fisher" in str(found) and found.table("classes")["fixed"].isna().all()


def test_the_tables_are_those_of_scikit_learn_and_scipy_in_any_order_of_rows(save):
    before, after = model(0), harmed(model(1))
    found = compare(*save(before, after.sample(frac=1, random_state=0)))
    classes = found.table("classes").sort_values("class")
    for column, table in (("before", before), ("after", after)):
        assert classes[column].tolist() == pytest.approx(recall_score(table["true"], table["predicted"], average=None))
    was, now = (table["true"] == table["predicted"] for table in (before, after))
    broken, fixed = (flips.groupby(before["true"]).sum().tolist() for flips in (was & ~now, now & ~was))
    assert (classes["broken"].tolist(), classes["fixed"].tolist()) == (broken, fixed)
    p = [stats.binomtest(one, one + other).pvalue for one, other in zip(broken, fixed, strict=True)]
    assert classes["q"].tolist() == pytest.approx(stats.false_discovery_control(p))

    first, cats = found.table("confusions").iloc[0], before["true"] == "cat"
    inside = [(table["predicted"] == "dog")[cats] for table in (before, after)]
    assert (first["true"], first["predicted"], first["after"]) == ("cat", "dog", inside[1].mean())
    assert (first["broken"], first["fixed"]) == ((inside[1] & ~inside[0]).sum(), (inside[0] & ~inside[1]).sum())
    samples = found.table("samples").set_index("sample")
    assert set(samples.index[samples["change"] == "broken"]) == set(before["id"][was & ~now])
    assert samples["before"].to_dict().items() <= before.set_index("id")["predicted"].to_dict().items()


def test_a_slice_that_got_worse_is_named_and_a_model_s_own_column_is_not(save):
    night = np.arange(1200) // 6 % 10 == 0
    before, after = model(0), model(0, np.where(night, 0.3, 0.9))
    before, after = (
        table.assign(light=np.where(night, "night", "day"), hard=table["true"] != table["predicted"])
        for table in (before, after)
    )
    found = compare(*save(before, after.assign(loss=after["hard"] * 2.5)))
    assert found.regressed and found.verdict.startswith("Worse in 1 slice: light = night (")
    assert set(found.table("slices")["column"]) == {"light"} and "not sliced: hard, loss" in str(found)
    first = found.table("slices").iloc[0]
    assert first["after"] == (after["true"] == after["predicted"])[night].mean() and pd.isna(first["class"])


@pytest.mark.parametrize("ids", ["s", "other"])
def test_a_comparison_within_a_slice_is_that_of_its_samples_alone(save, ids):
    before, after = (own.assign(site=np.arange(1200) // 6 % 3) for own in (model(0), harmed(model(1))))
    after["id"] = after["id"].str.replace("s", ids)
    whole = changes(*read_sides(*([file] for file in save(before, after))), within=("site", "1"))
    alone = compare(*save(*(own[own["site"] == 1] for own in (before, after))))
    for name in ("classes", "confusions"):
        pd.testing.assert_frame_equal(comparison_tables.table(whole, name), alone.table(name))


def test_silence_says_what_it_could_hide(save):
    found = compare(*save(model(0), model(1)))
    assert found.verdict.startswith("No clear change") and not found.regressed
    assert "points overall, and of about 1" in str(found)
    assert "of any size in 6 of the 6 classes" in str(compare(*save(model(0)[:30], model(1)[:30])))


def test_only_the_same_samples_are_paired(save):
    before, after = model(0), model(1)
    assert "1,000 samples are paired by their ids" in str(compare(*save(before[100:], after[:1100])))
    assert "they share no id" in str(compare(*save(before, after.assign(id="other " + after["id"]))))
    reused = after.sample(frac=1, random_state=0).assign(id=before["id"].to_numpy())
    assert "equal ids have unrelated labels" in str(compare(*save(before, reused)))
    assert "labels are in another order" in str(compare(*save(before, reused.drop(columns="id"))))


def test_corrected_labels_count_for_both_sides(save):
    after = model(0)
    after.loc[:99, "true"] = after["predicted"]
    found = compare(*save(model(0), after))
    assert found.table("overall")["change"][0] == 0 and "scored against the labels after" in str(found)


def test_an_easier_mix_of_classes_is_no_gain(save):
    before = harmed(model(0), 120).drop(columns="id")
    after = before[(before["true"] != "cat") | (np.arange(1200) // 6 % 10 == 0)]
    assert (
        accuracy_score(after["true"], after["predicted"]) - accuracy_score(before["true"], before["predicted"]) > 0.07
    )
    assert compare(*save(before, after), allow_missing=True).verdict.startswith("No clear change")


def test_seeds_tell_luck_from_harm(tmp_path):
    def seeds(side, harms):
        for seed, count in enumerate(harms):
            table = harmed(model(seed + len(side)), count)
            from_predictions(table["true"], table["predicted"], tmp_path / side / str(seed))
        return tmp_path / side

    lucky, unlucky, bad = seeds("a", [0, 90, 40]), seeds("bb", [80, 0, 60]), seeds("ccc", [150, 150, 150])
    assert compare(lucky / "0", unlucky / "0").regressed and not compare(lucky, unlucky).regressed
    assert "cat" in compare([lucky / "0", unlucky / "1"], bad).verdict


def test_frames_are_chosen_and_none_is_compared_with_itself(analysed, save):
    assert "Before: tiny, epoch 2, output, val\nAfter: tiny, epoch 3, output, val" in str(compare(analysed, analysed))
    assert "After: tiny, epoch 3, output, train" in str(compare(f"{analysed}@epoch=1,split=train", analysed))
    file = save(model(0), model(0))[0]
    for before, after, reason in [
        (f"{analysed}@3", analysed, "Both sides are tiny, epoch 3"),
        (file, file, "Both sides are before.csv"),
        (f"{analysed}@9", analysed, "no epoch 9. Choose from: 1, 2, 3"),
        (file, analysed, "share 0 of their classes"),
    ]:
        with pytest.raises(AtlasError, match=reason):
            compare(before, after)


def test_the_check_fails_only_beyond_the_tolerance(save):
    files = save(model(0), harmed(model(0)))
    assert command(*files).exit_code == 0
    codes = [command(*files, "--check", "--tolerance", given).exit_code for given in ("0.39", "40%", "0.06,0.5")]
    assert codes == [3, 0, 3]
    tolerated = command(*files, "--check", "--tolerance", "0.5")
    assert tolerated.stdout.startswith("Worse, within the tolerance") and "cat (" in tolerated.stdout
    listed = command(*files, "--check", "--table", "classes")
    assert listed.exit_code == 3 and listed.stderr == f"{compare(*files)}\n"
    assert list(pd.read_csv(io.StringIO(listed.stdout)))[:6] == ["class", "before", "after", "fixed", "broken", "q"]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--tolerance", "5"], "Write 5%"),
        (["--tolerance", "0,05"], "ambiguous"),
        (["--tolerance", "nan"], "tolerance cannot be"),
        (["--table", "class"], "Choose from: classes"),
        (["--table", "slices"], "no column to slice by"),
        (["--out", "x.pdf"], "End it in .html, .md or .json"),
        (["--table", "classes", "--out", "after.csv"], "one of the inputs"),
        (["--mapping", "m.csv"], "no class called 'kat'"),
        (["--mapping", "after.csv"], "needs two columns"),
    ],
)
def test_a_mistake_is_explained(save, tmp_path, monkeypatch, words, reason):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.csv").write_text("class,scored_as\nkat,dog\n")
    with pytest.raises(AtlasError, match=reason):
        command(*save(model(0), model(1)), *words)


def test_row_fractions_never_pass_a_check(save):
    tables = (
        pd.crosstab(own["true"], own["predicted"], normalize="index").reset_index() for own in (model(0), model(1))
    )
    files = save(*tables)
    assert compare(*files).verdict.startswith("Cannot be tested")
    with pytest.raises(AtlasError, match="cannot be checked"):
        command(*files, "--check")


def test_reports_keep_text_as_text_and_the_command_needs_no_torch(save, tmp_path):
    odd = "<img src=x> | *a* @team"
    files = save(*(own.replace({"cat": odd}).assign(text="</q><b>\nhi") for own in (model(0), harmed(model(0)))))
    code = "import sys; sys.modules['torch'] = None; from confusion_atlas_app.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "compare", *files, "--check", "--out", tmp_path / "r.html"], capture_output=True
    )
    assert done.returncode == 3, done.stderr
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "&lt;img src=x&gt;" in page and "<img" not in page and "</q><b>" not in page and "http" not in page
    compare(*files).save(tmp_path / "r.md")
    text = (tmp_path / "r.md").read_text("utf-8")
    assert "<" not in text and "@team" not in text and r"| **&lt;img src=x&gt; \| \*a\* @&#8203;team** | 200 |" in text
