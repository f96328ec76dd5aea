"""The check fails closed, holds a policy, and allows for samples that belong together."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, f1_score

from compared_models import NAMES, PLACE, ROWS, TRUE, command, harmed, is_right, model, saver
from confusion_atlas import AtlasError, compare
from confusion_atlas.comparing.changes import changes
from confusion_atlas.comparing.policy import METRICS, Policy, Tolerance
from confusion_atlas.comparing.sides import Side
from confusion_atlas.comparing.verdict import judge
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.samples import METADATA
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from worlds import ROOT

COSTS = [{"true": "cat", "predicted": "dog", "cost": 50}, {"true": "ant", "predicted": "bee", "cost": 0}]


@pytest.fixture
def save(tmp_path):
    return saver(tmp_path)


def side(correct, true=TRUE, **columns):
    """A side that needs no file, and errs by the next class."""
    names = list(NAMES)
    predicted = np.where(correct, true, (true + 1) % 6)
    frame = Frame(FrameKey(0, OUTPUT, None, "val"), Confusions.of(6, true, predicted), predicted)
    samples = pa.table({"true": true} | {METADATA + name: values for name, values in columns.items()})
    return Side("model", names, names, frame, samples)


def as_matrix(table):
    return pd.crosstab(table["true"], table["predicted"]).reindex(index=NAMES, fill_value=0).reset_index()


CANDIDATES = {
    "crashed": (lambda table: table[:100], "1,100 of the baseline's 1,200 samples"),
    "lacks a class": (
        lambda table: table[table["true"] != "cat"],
        "200 of the baseline's 1,200 samples, and the class cat",
    ),
    "lacks its errors": (lambda table: table[is_right(table)], f"{(~is_right(model(1))).sum()} of the baseline's"),
}
FORMS = {"ids": lambda table: table, "no ids": lambda table: table.drop(columns="id"), "matrices": as_matrix}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("candidate", CANDIDATES)
def test_an_incomplete_candidate_fails_and_the_verdict_says_what_it_lacks(save, candidate, form):
    cut, lack = CANDIDATES[candidate]
    files = save(FORMS[form](model(0)), FORMS[form](cut(model(1))))
    refused = command(*files, "--check")
    sentence = refused.stdout.splitlines()[0]
    assert refused.exit_code == 3 and sentence.startswith("Incomplete") and lack in sentence and "etter" not in sentence
    allowed = command(*files, "--check", "--allow-missing")
    assert allowed.exit_code == 0 and lack in allowed.stdout.splitlines()[0]


def test_one_missing_sample_is_named_though_another_took_its_place(save):
    after = model(1).replace({"s77": "new"})
    result = compare(*save(model(0), after))
    assert result.regressed and "such as s77." in str(result) and result.table("missing")["sample"].tolist() == ["s77"]
    assert compare(*save(model(0), model(1).assign(id="other " + after["id"]))).regressed
    before, after = (table.rename(columns={"id": "text"}) for table in (model(0), after[::-1]))
    assert "lacks at least 1 of" in compare(*save(before, after)).verdict


def test_a_seed_that_crashed_is_not_hidden_by_the_others(save, tmp_path):
    before, after = save(model(0), model(1))
    model(2)[:900].to_csv(tmp_path / "third.csv", index=False)
    assert "lacks 300 of" in compare(before, [after, tmp_path / "third.csv"]).verdict


@pytest.mark.parametrize("form", FORMS)
def test_further_samples_and_a_merge_are_fine(save, form):
    assert not compare(*save(FORMS[form](model(0)[:900]), FORMS[form](model(0)))).regressed
    merged = model(0).replace({"cat": "dog"})
    after = (
        pd.crosstab(merged["true"], merged["predicted"]).reset_index() if form == "matrices" else FORMS[form](merged)
    )
    assert not compare(*save(FORMS[form](model(0)), after)).regressed


@pytest.mark.parametrize("given", ["1", 1, 1.0, "2", "0,001", "0,5%", "1,5%", "0,1", "0.01,1", (0.01, 1)])
def test_a_tolerance_that_could_mean_two_things_is_refused(given):
    with pytest.raises(AtlasError, match=r"ambiguous.*0\.1%"):
        Tolerance.of(given)


def test_a_tolerance_that_means_one_thing_is_read():
    read = [Tolerance.of(given) for given in ("0", "0.001", "1%", "0%,5%", "0.5%, 0.1", (0, 0.2), "100%")]
    assert read == [(0, 0), (0.001, 0.001), (0.01, 0.01), (0, 0.05), (0.005, 0.1), (0, 0.2), (1, 1)]


def test_a_column_is_not_left_out_for_its_name(save):
    billing = PLACE % 10 == 0
    after = model(0, np.where(billing, 0.3, 0.86)).assign(
        problem_type=np.where(billing, "billing", "other"),
        credit_score=np.random.default_rng(0).integers(300, 850, 1200),
    )
    result = compare(*save(model(0), after))
    assert result.verdict.startswith("Worse in 1 slice: problem_type = billing")
    assert set(result.table("slices")["column"]) == {"problem_type", "credit_score"}


@pytest.mark.parametrize("name", ["credit_score", "certainty"])
def test_the_check_asks_about_a_column_that_could_describe_the_model(save, name):
    values = np.random.default_rng(0).random(1200)
    before, after = model(0), model(0, np.where(values < 0.2, 0.3, 0.93)).assign(**{name: values})
    files = save(before, after)
    asked = command(*files, "--check")
    assert asked.exit_code == 3 and asked.stdout.startswith(f"Undecided: does {name} describe the samples or a model?")
    assert f"--drop-column {name}" in asked.stdout and command(*files, "--check", "--drop-column", name).exit_code == 0
    assert compare(*save(before.assign(**{name: values}), after)).verdict.startswith("Worse in")


def test_a_class_that_the_table_shows_as_worse_is_in_the_sentence():
    run = bundled("runs", "cifar100-transformer")
    result = compare(f"{run}@2", f"{run}@12")
    classes = result.table("classes")
    fell = classes[(classes["q"] <= 0.05) & (classes["change"] < 0)]
    assert "sunflower" in set(fell["class"]) and not result.regressed
    assert fell.index.equals(classes.index[classes["worse"]]) and (fell["q_check"] > 0.05).all()
    assert all(f"{name} (" in result.verdict for name in fell["class"]) and f"({len(fell)} significantly)." in str(
        result
    )


def test_the_sentence_the_rules_and_the_tables_never_disagree():
    rng, results = np.random.default_rng(0), set()
    for _ in range(16):
        luck, shift = rng.random(1200), rng.normal(0.02, rng.choice([0.01, 0.08]), (6, 4))
        noisy = np.where(rng.random(1200) < 0.9, luck, rng.random(1200))
        before, after = side(luck < 0.7), side(noisy < 0.7 + shift[TRUE, PLACE % 4], site=PLACE % 4)
        policy = Policy(rng.choice(list(METRICS)), Tolerance(*rng.choice([0, 0.03, 0.1], 2)), floors={"cat": 0.65})
        verdict = judge(found := changes([before], [after], policy=policy))
        flagged = [table["regression"].any() for table in (found.classes, found.slices, found.confusions)]
        recall = (after.frame.predicted == TRUE)[TRUE == 2].mean()
        assert verdict.passed == (not any(flagged) and not found.overall["regression"] and recall >= 0.65)
        starts_with_failure = re.match(r"Worse:|Worse in|Below the floor", verdict.sentence)
        assert bool(starts_with_failure) == verdict.title.startswith("Fails") == (not verdict.passed)
        assert all(
            NAMES[index] in verdict.sentence for index in found.classes.query("q <= 0.05 and change < 0")["class"]
        )
        results.add(verdict.passed)
    assert results == {True, False}


def cost(true, predicted):
    pairs = pd.Series(true) + " " + pd.Series(predicted)
    return pairs.map({"cat dog": 50, "ant bee": 0}).fillna(pd.Series(true != predicted).astype(float)).mean()


@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("balanced_accuracy", balanced_accuracy_score),
        ("macro_f1", lambda true, predicted: f1_score(true, predicted, average="macro")),
        ("cost", cost),
    ],
)
def test_a_metric_is_scikit_learn_s_with_the_interval_of_leaving_out_each_group(save, metric, score):
    kept = (TRUE > 1) | (PLACE < 60)
    tables = [table.assign(ward=PLACE % 13)[kept] for table in (model(0), harmed(model(1), 30))]

    def scores(left_out=None):
        rests = [table[table["ward"] != left_out] for table in tables]
        return np.array([score(rest["true"].to_numpy(), rest["predicted"].to_numpy()) for rest in rests])

    row = compare(*save(*tables), policy={"metric": metric, "costs": COSTS}, group="ward").table("overall").iloc[0]
    assert [row["before"], row["after"]] == pytest.approx(scores()) and row["metric"] == metric
    moves = np.array([np.diff(scores(ward))[0] for ward in range(13)]) - row["change"]
    half_width = stats.t.ppf(0.975, 12) * np.sqrt(12 / 13 * (moves**2).sum())
    assert [row["low"], row["high"]] == pytest.approx([row["change"] - half_width, row["change"] + half_width])

    policy = {"metric": metric, "costs": COSTS}
    unpaired = [tables[0].drop(columns=["id", "ward"]), tables[1].drop(columns=["id", "ward"])[::-1]]
    of_rows = compare(*save(*unpaired), policy=policy).table("overall")
    pd.testing.assert_frame_equal(compare(*save(*map(as_matrix, unpaired)), policy=policy).table("overall"), of_rows)


def test_a_metric_is_compared_at_the_candidate_s_mix_of_classes(save):
    before = harmed(model(0), 120).drop(columns="id")
    after = before[(TRUE != 2) | (PLACE < 20)]
    result = compare(*save(before, after), policy={"metric": "macro_f1"}, allow_missing=True)
    weights = np.where(TRUE == 2, 0.1, 1)
    expected = f1_score(before["true"], before["predicted"], average="macro", sample_weight=weights)
    assert result.table("overall")["before"][0] == pytest.approx(expected)


def test_a_metric_s_change_must_stand_out_from_the_seeds():
    luck = np.random.default_rng(0).random(1200)
    before, after = [side(luck < 0.9), side(luck < 0.7)], [side(luck < 0.8), side(luck < 0.6)]
    found = changes(before, after, policy=Policy("balanced_accuracy"))
    expected = stats.ttest_ind(*([(luck < share).mean() for share in shares] for shares in ((0.9, 0.7), (0.8, 0.6))))
    assert found.overall["q"] == pytest.approx(expected.pvalue)


def test_a_costly_error_fails_a_model_that_is_more_accurate(save):
    files = save(model(0), harmed(model(0, 0.86), 18))
    assert not compare(*files).regressed
    result = compare(*files, policy={"costs": COSTS})
    assert result.regressed and result.verdict.startswith("Worse: cost per 100 samples")
    assert not compare(*files, policy={"costs": COSTS}, tolerance="100%").regressed


def test_a_policy_s_rules_are_listed_for_people_and_for_machines(save, tmp_path):
    (tmp_path / "policy.toml").write_text('metric = "macro_f1"\n[floors]\ncat = 0.9\ndog = "50%"\n')
    after = model(1)
    result = command(
        *save(model(0), after), "--check", "--policy", tmp_path / "policy.toml", "--out", tmp_path / "v.json"
    )
    hits = is_right(after)[after["true"] == "cat"].sum()
    interval = stats.binomtest(hits, 200).proportion_ci(method="wilson")
    line = f"FAIL  The recall of cat is at least 90%: {hits / 200:.1%}, 95% interval {interval.low:.1%} to"
    assert (
        result.exit_code == 3 and result.stdout.startswith("Below the floor in 1 class: cat") and line in result.stdout
    )

    document = json.loads((tmp_path / "v.json").read_text("utf-8"))
    assert document["passed"] is False and document["verdict"] == result.stdout.splitlines()[0]
    assert all(f"{rule['requirement']}: {rule['finding']}" in result.stdout for rule in document["rules"])
    (failed,) = (rule for rule in document["rules"] if not rule["passed"])
    assert [failed[key] for key in ("value", "low", "high", "limit")] == pytest.approx([hits / 200, *interval, 0.9])


def test_a_floor_holds_for_a_new_class_and_fails_for_a_missing_one(save):
    fewer, policy = model(0)[TRUE != 2], {"floors": {"cat": 0.5}}
    assert not compare(*save(fewer, model(0)), policy=policy).regressed
    assert compare(*save(fewer, harmed(model(0), 100)), policy=policy).regressed
    assert compare(*save(model(0), fewer), policy=policy, allow_missing=True).regressed


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ({"metrik": "cost"}, "no key of a policy called 'metrik'"),
        ({"metric": "auc"}, "no metric called 'auc'"),
        ({"tolerance": [1, 5]}, "ambiguous"),
        ({"floors": {"kat": 0.5}}, "no class called 'kat'"),
        ({"floors": {"cat": 75}}, "floor of 'cat' cannot be 75"),
        ({"floors": {"fox": 0.5}}, "'fox', which is scored as 'eel'"),
        ({"costs": [{"true": "cat", "predicted": "dgo", "cost": 5}]}, "no class called 'dgo'"),
        ({"costs": [{"true": "cat", "cost": 5}]}, "One has: true, cost"),
        ({"costs": [{"true": "cat", "predicted": "dog", "cost": -1}]}, "from 0 up"),
        ({"costs": COSTS * 2}, "given twice"),
        ({"group": "ward"}, "6 samples have no ward"),
        ({"group": "site"}, "needs 6 groups, and site has 5"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(save, policy, reason):
    files = save(model(0), model(1).assign(ward=np.where(PLACE == 0, None, PLACE), site=PLACE % 5))
    with pytest.raises(AtlasError, match=reason):
        compare(*files, policy=policy, mapping={"fox": "eel"})


def equal_models_on_patients(rng):
    """Sixty patients of unequal size, on each of whom either model is good or bad by its own luck."""
    patient = np.sort(rng.choice(60, 1200, p=rng.dirichlet(np.full(60, 3))))
    return [side(rng.random(1200) < rng.beta(2, 0.5, 60)[patient], patient=patient) for _ in range(2)]


@pytest.mark.slow
def test_equal_models_on_groups_differ_about_once_in_twenty():
    rng, differ, fail = np.random.default_rng(0), [], []
    for _ in range(40):
        before, after = equal_models_on_patients(rng)
        ways = [
            changes([before], [after], drop_columns=["patient"]),
            changes([before], [after], policy=Policy(group="patient")),
        ]
        differ.append([way.overall["low"] > 0 or way.overall["high"] < 0 for way in ways])
        fail.append(not judge(ways[1]).passed)
    as_rows, as_groups = np.sum(differ, axis=0)
    assert as_rows >= 12 and as_groups <= 5 and sum(fail) <= 2


def test_without_the_option_the_grouped_result_is_given_and_the_column_named():
    before, after = equal_models_on_patients(np.random.default_rng(1))
    detected, named = (changes([before], [after], policy=Policy(group=group)) for group in (None, "patient"))
    pd.testing.assert_series_equal(detected.overall, named.overall)
    pd.testing.assert_frame_equal(detected.classes, named.classes)
    assert "cluster by patient" in judge(detected).caveats[0] and judge(detected).passed


def test_groups_of_copies_count_as_the_samples_that_were_copied():
    rng = np.random.default_rng(0)
    before, after, night = rng.random(240) < 0.8, rng.random(240) < 0.7, PLACE[:240] % 2 == 0
    copy_of = ROWS % 240
    sides = ([side(correct[copy_of], photo=copy_of, night=night[copy_of])] for correct in (before, after))
    found = changes(*sides, policy=Policy(group="photo", floors={"ant": 0.5}))
    difference, ants = after.astype(float) - before, TRUE[:240] == 0
    for row, expected in [
        (found.overall, difference),
        (found.classes.set_index("class").loc[0], difference[ants]),
        (found.confusions.set_index("true").loc[0], -difference[ants]),
        (found.slices[found.slices["class"] == -1].set_index("value").loc["True"], difference[night]),
    ]:
        assert (row["low"], row["high"]) == pytest.approx(stats.ttest_1samp(expected, 0).confidence_interval())
    interval = stats.binomtest(after[ants].sum(), 40).proportion_ci(method="wilson")
    assert found.floors[["low", "high"]].iloc[0].tolist() == pytest.approx(list(interval))


def test_unpaired_groups_widen_the_interval_too():
    rng = np.random.default_rng(0)
    before, after, copy_of = rng.random(240) < 0.8, rng.random(240) < 0.7, ROWS % 240
    sides = [side(before[copy_of], photo=copy_of)], [side(after[copy_of], np.sort(TRUE), photo=copy_of)]
    found = changes(*sides, policy=Policy(group="photo"))
    expected = stats.ttest_ind(after.astype(float), before.astype(float)).confidence_interval()
    assert not found.aligned.paired
    assert (found.overall["low"], found.overall["high"]) == pytest.approx(expected, abs=1e-3)


def test_groups_that_nobody_asked_for_hide_no_collapse():
    rng = np.random.default_rng(0)
    before, after, site = rng.random(1200) < 0.97, rng.random(1200) < 0.97, PLACE % 25
    one_site = judge(changes([side(before)], [side(after & (site != 7), site=site.astype(str))]))
    assert one_site.changes.groups.column == "site" and one_site.sentence.startswith("Worse in 1 slice: site = 7")

    breed = TRUE * 4 + PLACE % 4
    before, after = rng.random(1200) < np.where(breed % 2, 0.95, 0.4), rng.random(1200) < np.where(breed % 2, 0.4, 0.95)
    sides = [side(before)], [side(after & (TRUE != 2), breed=breed)]
    assert judge(changes(*sides)).sentence.startswith(
        "Untested: there are too few values of breed to test the fall of cat"
    )
    confirmed = judge(changes(*sides, policy=Policy(group="breed")))
    assert confirmed.passed and "too few values of breed for a test: cat" in confirmed.caveats[0]


def test_independent_samples_are_not_grouped():
    rng = np.random.default_rng(0)
    columns = {"batch": rng.integers(50, size=1200), "breed": TRUE * 10 + PLACE % 10}
    for _ in range(10):
        before, after = rng.random(1200) < 0.8, (rng.random(1200) < 0.8) & (TRUE != 2)
        assert changes([side(before)], [side(after, **columns)]).groups is None


@pytest.mark.slow
def test_the_example_job_posts_its_summary_and_needs_no_torch(tmp_path):
    example = ROOT / "examples" / "ship_check"
    shutil.copy(example / "policy.toml", tmp_path)
    true = np.where(ROWS % 6 == 0, "fraud", "legit")
    baseline = pd.DataFrame({"id": ROWS, "true": true, "predicted": true, "customer": ROWS // 4})
    baseline.to_csv(tmp_path / "baseline.csv", index=False)
    candidate = harmed(baseline, 60, "fraud", "legit").to_csv(index=False)
    (tmp_path / "evaluate.py").write_text(f"import sys\nopen(sys.argv[2], 'w').write({candidate!r})")
    without_torch = "import sys; sys.modules['torch'] = None; from confusion_atlas_app.cli import main; main()"
    stand_ins = f"""
        pip() {{ :; }}
        python() {{ "{sys.executable}" "$@"; }}
        confusion-atlas() {{ python -c "{without_torch}" "$@"; }}
        gh() {{ cp "$5" "comment-on-$3.md"; }}
    """
    steps = re.findall(r"^ +run: (.+)$", (example / "workflow.yml").read_text(), re.MULTILINE)
    environment = os.environ | {"PULL_REQUEST": "12"}
    statuses = [
        subprocess.run(["bash", "-c", stand_ins + step], cwd=tmp_path, env=environment).returncode for step in steps
    ]
    assert statuses == [0, 0, 3, 0]
    comment = (tmp_path / "comment-on-12.md").read_text("utf-8")
    assert comment.startswith("### Fails the check: worse; below the floor in 1 class") and "customer" in comment
