"""``compare``, from Python and as a command."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, recall_score
from sklearn.svm import LinearSVC

from compared_models import ROWS, command, harmed, is_right, model, saver
from confusion_atlas import AtlasError, compare, from_predictions
from confusion_atlas.comparing import tables as comparison_tables
from confusion_atlas.comparing.changes import changes
from confusion_atlas.comparing.sources import read_sides
from confusion_atlas.runs.bundled import bundled
from confusion_atlas_app.compared import before_of
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context
from confusion_atlas_app.state import State
from worlds import ROOT


@pytest.fixture
def save(tmp_path):
    return saver(tmp_path)


@pytest.mark.slow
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
        ("m.csv", "topic,class\ncat,pet\ndog,pet\n"),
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


def test_a_misspelt_first_row_of_a_mapping_is_not_taken_for_its_titles(save, tmp_path):
    (tmp_path / "m.csv").write_text("kat,pet\ndog,pet\n")
    with pytest.raises(AtlasError, match="no class called 'kat'"):
        compare(*save(model(0), model(1)), mapping=tmp_path / "m.csv")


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


def test_frames_are_chosen_and_none_is_compared_with_itself(save, tmp_path):
    frames = [model(epoch).assign(epoch=epoch, split=split) for epoch in (1, 2, 3) for split in ("train", "val")]
    log, single = save(pd.concat(frames), model(0))
    assert "Before: before.csv, epoch 2, val\nAfter: before.csv, epoch 3, val" in str(compare(log, log))
    assert "After: before.csv, epoch 3, train" in str(compare(f"{log}@epoch=1,split=train", log))
    for before, after, reason in [
        (f"{log}@3", log, "Both sides are before.csv, epoch 3"),
        (single, single, "Both sides are after.csv"),
        (f"{log}@9", log, "no epoch 9. Choose from: 1, 2, 3"),
    ]:
        with pytest.raises(AtlasError, match=reason):
            compare(before, after)
    with pytest.raises(AtlasError, match="share 0 of their classes"):
        compare(single, bundled("runs", "text-banking77-released"))


def test_the_page_compares_a_frame_with_an_earlier_one_and_never_with_itself():
    library = Library(bundled("runs"), read_only=True)

    def before(**state):
        return before_of(Context(library, State(**{"run": "cifar100-convnet", **state})))[1][:2]

    assert before(epoch=2, vs_epoch=2, layer="output") == (1, "output")
    assert before(epoch=1, layer="layer3") == (1, "layer2")
    assert before(vs_run="cifar100-transformer") == (40, "output")


def test_a_layer_without_a_lambda_is_its_probe_of_lambda_zero():
    run = bundled("runs", "cifar100-convnet")
    implied, named = (compare(f"{run}@epoch=6,layer=layer4{words}", run) for words in ("", ",lambda=0"))
    assert "epoch 6, layer4, λ=0" in str(implied) and str(implied) == str(named)


@pytest.mark.parametrize(("training", "held_out"), [("training", "validation"), ("Train", "Test"), ("a", "b")])
def test_the_held_out_split_is_judged_or_asked_for(save, training, held_out):
    def both_splits(on_training, on_held_out):
        return pd.concat([model(0, on_training).assign(split=training), model(0, on_held_out).assign(split=held_out)])

    before, after = save(both_splits(0.9, 0.92), both_splits(0.99, 0.7))
    if held_out == "b":
        with pytest.raises(AtlasError, match="@split=b"):
            compare(before, after)
        before = f"{before}@split=b"
    result = command(before, after, "--check")
    assert result.exit_code == 3 and result.stdout.startswith(f"Worse: accuracy {is_right(model(0, 0.92)).mean():.1%}")


def test_training_samples_are_judged_only_on_request(save):
    before, after = save(model(0).drop(columns="id"), model(0, 0.99).drop(columns="id").assign(split="train"))
    with pytest.raises(AtlasError, match="no held-out predictions"):
        compare(before, after)
    assert compare(before, f"{after}@split=train").verdict.startswith("Better")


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
        (["--with", "texts"], "--with is for a report"),
        (["--with", "text", "--out", "r.md"], "no part to include called 'text'"),
        (["--group", "patient"], "to group by called 'patient'"),
        (["--drop-column", "loss"], "no column to drop called 'loss'"),
        (["--policy", "none.toml"], "none.toml cannot be read"),
        (["--policy", "m.csv"], "m.csv is not TOML"),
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


ODD_NAME = "<img src=x> | *a* @team"


@pytest.fixture
def odd_files(save):
    """Every id starts with ``person-``, and the candidate lacks the last."""
    before, after = (
        table.replace({"cat": ODD_NAME}).assign(text="</q><b>\nsecret", id="person-" + table["id"])
        for table in (model(0), harmed(model(0)))
    )
    return save(before, after[:-1])


def test_reports_keep_text_as_text(odd_files, tmp_path):
    result = compare(*odd_files, policy={"floors": {ODD_NAME: 0.9}})
    for name in ("r.html", "r.md"):
        result.save(tmp_path / name, include="ids,texts")
    page, text = ((tmp_path / name).read_text("utf-8") for name in ("r.html", "r.md"))
    assert "&lt;img src=x&gt;" in page and "<img" not in page and "</q><b>" not in page and "http" not in page
    assert "<" not in text and "@team" not in text and r"| **&lt;img src=x&gt; \| \*a\* @&#8203;team** | 200 |" in text


@pytest.mark.parametrize("name", ["r.html", "r.md", "r.json"])
def test_a_report_holds_ids_and_texts_only_on_request(odd_files, tmp_path, name):
    def report(*words):
        return command(*odd_files, "--out", tmp_path / name, *words).stderr, (tmp_path / name).read_text("utf-8")

    said, content = report()
    assert "nothing of any single sample" in said and "person-" not in content and "secret" not in content
    said, content = report("--with", "ids")
    assert "predictions and ids." in said and "person-s1199" in content and "secret" not in content
    content = report("--with", "texts")[1]
    assert "person-" not in content and ("secret" in content) == (name != "r.json")


@pytest.mark.slow
def test_a_report_holds_images_only_on_request(analysed, tmp_path):
    result = compare(f"{analysed}@1", analysed)
    assert "Before: tiny, epoch 1, output, val\nAfter: tiny, epoch 3, output, val" in str(result)
    for include, has_images in ((None, False), (["ids", "texts"], False), (["images"], True)):
        result.save(tmp_path / "r.html", include=include)
        page = (tmp_path / "r.html").read_text("utf-8")
        assert ("data:image/jpeg" in page) == has_images and (".png" in page) == (include == ["ids", "texts"])


def test_columns_are_named_and_their_reading_is_printed(save):
    names = {"true": "topic", "predicted": "answer"}
    files = save(model(0).rename(columns=names), harmed(model(0)).rename(columns=names))
    result = command(*files, "--check", "--column", "true=topic", "--column", "predicted=answer")
    assert result.exit_code == 3 and "cat (" in result.stdout
    assert "topic" in result.stdout.partition("How after.csv was read:")[2]


def test_a_language_model_s_answers_count_as_the_labels_that_they_spell(save, tmp_path):
    before, after = model(0), model(0, 0.9)
    written = after.copy()
    written.loc[ROWS % 7 == 0, "predicted"] = after["predicted"].str.capitalize()
    written.loc[ROWS % 7 == 1, "predicted"] = after["predicted"] + "."
    spoiled = after.index[is_right(after)][:2]
    written.loc[spoiled, "predicted"] = ["", "I cannot tell, Mr Smith"]
    result = compare(*save(before, written))
    assert result.verdict.startswith("Better") and not result.regressed
    assert result.table("overall")["after"][0] == (is_right(after).sum() - 2) / 1200
    assert "count as wrong: 0 before and 2 after" in str(result) and "\nafter.csv: " in str(result)
    with pytest.raises(AtlasError, match="no column to slice by"):
        result.table("slices")
    result.save(tmp_path / "r.html")
    assert "Smith" not in (tmp_path / "r.html").read_text("utf-8")


def test_checkpoints_in_the_place_of_predictions_are_answered_with_the_way_to_compare_them(world):
    with pytest.raises(AtlasError, match=r"epoch_1\.pth is a checkpoint.*analyze.*@6"):
        compare(world.checkpoints / "epoch_1.pth", world.checkpoints / "epoch_3.pth")
