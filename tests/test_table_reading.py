"""Tables as other tools save them are read rightly, or refused with the option that reads them."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from confusion_atlas import AtlasError
from confusion_atlas.importers.answers import match_spellings
from confusion_atlas.importers.chance import is_no_better_than_chance
from confusion_atlas.importers.columns import named_columns
from confusion_atlas.importers.files import import_files, read_files
from confusion_atlas.importers.labels import NO_CLASS
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import RAW_ANSWER
from confusion_atlas.values.errors import without_examples
from confusion_atlas.values.frames import Confusions
from confusion_atlas.views.columns import sample_columns
from confusion_atlas_app.cli import app

# Of 80 samples, the model gets every fifth wrong: 64 are right.
ROW = np.arange(80)
NAMES = np.array(["bus", "car", "road_bike", "van"])
TRUE = ROW % 4
PREDICTED = np.where(ROW % 5 == 0, (TRUE + 1) % 4, TRUE)
SCORES = np.array([0.6, 0.25, 0.1, 0.05])[(np.arange(4) - PREDICTED[:, None]) % 4]
PLAIN = pd.DataFrame({"id": ROW, "true": NAMES[TRUE], "predicted": NAMES[PREDICTED]})
BY_CLASS = pd.DataFrame(SCORES, columns=NAMES)

SICK = ROW % 2
P_SICK = np.where((SICK == 1) != (ROW % 5 == 0), 0.9, 0.3)
CALLED_SICK = (P_SICK > 0.5).astype(int)
STATES = np.array(["well", "ill"])


@pytest.fixture
def read(tmp_path):
    def read(table, *options, name="a.csv", **keywords):
        text = table if isinstance(table, str) else pd.DataFrame(table).to_csv(index=False)
        (tmp_path / name).write_text(text, "utf-8")
        return read_files([tmp_path / name], columns=named_columns(options), **keywords)

    return read


def right(run):
    cells = run.frames[0].confusions
    return cells.correct.sum(), cells.count.sum()


def refusal(read, *arguments, **keywords):
    with pytest.raises(AtlasError) as error:
        read(*arguments, **keywords)
    return str(error.value)


def ranked(count, names=None):
    order = np.argsort(-SCORES)[:, :count]
    names = np.arange(4) if names is None else names
    classes = pd.DataFrame(names[order]).add_prefix("index_")
    scores = pd.DataFrame(np.take_along_axis(SCORES, order, 1)).add_prefix("prob_")
    return pd.concat([classes, scores], axis=1).assign(label=names[TRUE])


@pytest.mark.parametrize(
    "table",
    [
        ranked(4),
        ranked(4, NAMES),
        BY_CLASS.assign(obs=NAMES[TRUE], pred=NAMES[PREDICTED], Resample="Fold1"),
        {"label": TRUE, "probs": list(map(str, SCORES))},
        {"label": TRUE, "output": list(map(str, SCORES.tolist()))},
        {"label": TRUE, "prediction": list(map(str, SCORES.tolist()))},
        {"label": TRUE, "logits": [f"tensor({np.log(row).tolist()}, device='cuda:0')" for row in SCORES]},
        BY_CLASS.map("{:.0%}".format).assign(label=NAMES[TRUE]),
        BY_CLASS.add_prefix("p_").assign(label=NAMES[TRUE], bbox="[4, 8, 20, 30]"),
        pd.DataFrame(SCORES).add_prefix("p").assign(label=TRUE, fold=ROW // 20),
    ],
)
def test_scores_in_any_form_belong_to_their_classes(table, read):
    run = read(table)
    assert right(run) == (64, 80)
    assert run.frames[0].scores.own == pytest.approx(SCORES[ROW, TRUE])


@pytest.mark.parametrize("table", [ranked(4).astype(float), {"label": TRUE * 1.0, "probs": list(map(str, SCORES))}])
def test_indices_that_were_saved_as_floats_are_the_same_classes(table, read):
    run = read(table)
    assert run.classes == ["0", "1", "2", "3"] and right(run) == (64, 80)


def test_an_infinite_score_of_a_likeliest_class_is_refused(read):
    assert "has the score 'inf' under prob_0" in refusal(read, ranked(4).replace({"prob_0": {0.6: np.inf}}))


def test_a_third_label_beside_one_named_score_is_named(read):
    table = {"true": ["Well", *STATES[SICK[1:]]], "p_ill": P_SICK}
    assert "no column of scores for 'Well', 'well'" in refusal(read, table)


def test_a_few_likeliest_classes_give_the_prediction_and_its_confidence(read):
    run = read(ranked(2))
    assert right(run) == (64, 80) and run.frames[0].scores is None
    assert run.frames[0].confidence == pytest.approx([0.6] * 80)


def test_a_list_of_scores_may_be_called_predictions(read):
    records = [{"label": int(label), "predictions": row} for label, row in zip(TRUE, SCORES.tolist(), strict=True)]
    assert right(read(json.dumps(records), name="a.json")) == (64, 80)


def test_an_array_that_numpy_shortened_is_refused(read):
    assert "NumPy shortens" in refusal(read, {"label": [0, 1, 1], "probs": "[0.1 0.2 ... 0.3 0.1]"})


def test_predictions_that_follow_their_own_threshold_outrank_the_scores(read):
    assert right(read({"label": SICK, "predict": 1, "p0": 1 - P_SICK, "p1": P_SICK})) == (40, 80)


@pytest.mark.parametrize(
    "table",
    [
        {"true": STATES[SICK], "p_ill": P_SICK},
        {"true": STATES[SICK], "well_score": 1 - P_SICK},
        {"true": SICK, "prob_0": 1 - P_SICK},
        {"true": STATES[SICK], "predicted": STATES[CALLED_SICK], "score": P_SICK},
        {"true": STATES[SICK], "predicted": STATES[CALLED_SICK], "score": 1 - P_SICK},
        {"true": SICK, "predicted": CALLED_SICK, "score": np.log(P_SICK / (1 - P_SICK))},
    ],
)
def test_one_score_is_that_of_the_class_that_it_names_or_decides(table, read):
    run = read(table)
    assert right(run) == (64, 80)
    assert run.frames[0].scores.own == pytest.approx(np.where(SICK, P_SICK, 1 - P_SICK))


def test_one_score_in_percent_is_not_taken_for_a_logit(read):
    assert "Divide percentages by 100" in refusal(read, {"true": SICK, "p_1": 100 * P_SICK})


def test_a_score_that_is_not_kept_says_why_and_how_to_keep_it(read):
    confidence = np.where(ROW % 3, 0.6, 0.9)
    table = {"true": SICK, "predicted": CALLED_SICK, "score": confidence}
    [note] = read(table).notes
    assert "does not decide the predictions" in note and "--column confidence=score" in note
    assert read(table, "confidence=score").frames[0].confidence == pytest.approx(confidence)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ({"true": STATES[SICK], "score": P_SICK}, ["scores.ill=score"]),
        ({"has left": SICK, "Label": CALLED_SICK, "Score": 0.8}, ["true=has left", "predicted=Label"]),
        (BY_CLASS.assign(topic=NAMES[TRUE], fold=ROW // 20), ["true=topic"]),
        (BY_CLASS.assign(label=NAMES[TRUE], guess=NAMES[PREDICTED]), ["predicted=guess"]),
        ({"label": NAMES[TRUE], "reply": np.char.upper(NAMES[PREDICTED])}, ["predicted=reply"]),
        ({"kind": NAMES[TRUE], "pred": NAMES[PREDICTED]}, ["true=kind"]),
        ({"label": TRUE, "target": 0, "pred": PREDICTED}, ["true=label"]),
        (pd.concat([PLAIN.assign(config="a"), PLAIN.assign(config="b", predicted="bus")]), ["layer=config"]),
        (PLAIN.assign(id=ROW // 8), ["id="]),
    ],
)
def test_a_refusal_gives_the_options_that_read_the_table(table, options, read):
    assert " ".join(f"--column {shlex.quote(option)}" for option in options) in refusal(read, table)
    assert right(read(table, *options)) == (64, 80)


def test_a_model_at_chance_is_refused_only_where_something_was_assumed(read):
    useless = BY_CLASS.assign(true=NAMES[ROW // 20])
    message = refusal(read, useless)
    assert "25.0%, which is no better than chance (25.0%)" in message
    assert right(read(useless, re.findall(r"--column (\S+)\.$", message)[0])) == (20, 80)
    assert right(read(useless.assign(predicted=NAMES[PREDICTED]))) == (20, 80)
    learning = pd.concat([useless.assign(epoch=0), BY_CLASS.assign(true=NAMES[TRUE], epoch=1)])
    assert len(read(learning).frames) == 2


def test_numbered_scores_in_another_order_need_the_list_of_classes(read):
    table = pd.DataFrame(SCORES[:, ::-1]).add_prefix("prob_").assign(label=NAMES[TRUE])
    assert "--classes" in refusal(read, table)
    assert right(read(table, classes=NAMES[::-1].tolist())) == (64, 80)
    beside = read(table.assign(pred=NAMES[PREDICTED]))
    assert beside.frames[0].scores is None and "scores were left out" in beside.notes[0]


def test_scores_can_be_named_one_by_one(read):
    table = BY_CLASS.set_axis(list("wxyz"), axis=1).assign(label=NAMES[TRUE])
    options = [f"scores.{name}={column}" for name, column in zip(NAMES, "wxyz", strict=True)]
    assert right(read(table, *options[::-1])) == (64, 80)
    assert "for each class" in refusal(read, table, options[0])


def test_luck_seldom_passes_for_a_reading_and_a_model_below_the_commonest_class_does():
    random = np.random.default_rng(0)
    draws = random.choice(3, (500, 2, 200), p=[0.6, 0.3, 0.1])
    assert np.mean([is_no_better_than_chance(Confusions.of(3, *draw)) for draw in draws]) > 0.97
    assert not is_no_better_than_chance(Confusions.of_matrix(np.array([[900, 80], [4, 16]])))


@pytest.mark.parametrize("ids", ["id", "filename"])
def test_rows_that_pad_a_batch_count_once(ids, read):
    run = read(pd.concat([PLAIN, PLAIN[:3]]).rename(columns={"id": ids}))
    assert right(run) == (64, 80)
    assert without_examples(run.notes[0]).startswith("Left out: 3 rows") and run.notes[0].endswith("such as 0, 1, 2.")


def test_an_id_may_repeat_across_frames_and_raters_but_not_with_other_values(read):
    other = PLAIN.assign(predicted="bus")
    assert "differ in predicted" in refusal(read, pd.concat([PLAIN, other]))
    assert right(read(pd.concat([PLAIN.assign(epoch=1), other.assign(epoch=2)]))) == (64, 80)
    assert right(read(pd.concat([PLAIN.assign(rater="a"), other.assign(rater="b")]))) == (84, 160)
    assert "differ in true" in refusal(read, pd.concat([PLAIN, PLAIN.assign(true="bus")]).assign(rater="a"))
    scored = BY_CLASS.assign(id=ROW, true=NAMES[TRUE])
    assert "differ in scores" in refusal(read, pd.concat([scored, scored.assign(bus=scored["bus"] + 0.01)]))


@pytest.mark.parametrize("label", ["bus|car", "bus; car", "bus,car", "['bus', 'car']", "[0, 2]"])
def test_several_labels_a_sample_are_refused_as_that(label, read):
    table = PLAIN.assign(true=[label, *NAMES[TRUE[1:]]])
    assert "several labels a sample" in refusal(read, table)
    assert label in read(table, classes=[*NAMES.tolist(), label]).classes


def test_names_that_only_look_like_several_labels_are_classes(read):
    names = ["orange", "juice", "orange juice", "tench, Tinca tinca", "(10, 20]", "1", "5", "1,5"]
    assert sorted(read({"true": names, "pred": names}).classes) == sorted(names)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("coco.json", json.dumps({"images": [{"id": 0}], "annotations": [{"category_id": 1, "bbox": [1, 2, 3, 4]}]})),
        ("results.json", json.dumps([{"image_id": 0, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}])),
        ("studio.json", json.dumps([{"annotations": [{"result": [{"value": {"rectanglelabels": ["bus"]}}]}]}])),
        ("boxes.csv", "image,label,score,xmin,ymin,xmax,ymax\n1.jpg,bus,0.9,1,2,3,4\n"),
    ],
)
def test_boxes_are_refused_as_object_detection(name, content, read):
    assert "object detection" in refusal(read, content, name=name)


def test_json_of_no_known_kind_says_what_it_holds(read):
    assert "an object with the keys loss, steps" in refusal(read, '{"loss": 0.3, "steps": 9}', name="a.json")


def test_a_hugging_face_table_takes_its_names_from_the_schema_and_leaves_its_images(tmp_path):
    images = [{"bytes": b"\x89PNG\xff", "path": f"{row}.png"} for row in ROW]
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["w", "x", "c", "a"]}}
    table = pa.table({"image": images, "label": TRUE, "prediction": PREDICTED})
    described = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(described), tmp_path / "a.parquet")
    run = read_files([tmp_path / "a.parquet"])
    assert right(run) == (64, 80) and run.classes == ["w", "x", "c", "a"]
    assert run.samples["val"].to_pydict() == {"true": TRUE.tolist(), "id": [f"{row}.png" for row in ROW]}


def answers():
    """The predictions in four styles. Two that were right are empty and a sentence, so 62 are right."""
    styles = [str, str.upper, lambda name: f"{name.replace('_', ' ').title()}.", "**{}**".format]
    written = [styles[row // 20](name) for row, name in enumerate(NAMES[PREDICTED].tolist())]
    written[1:3] = "", "I cannot tell"
    return PLAIN.assign(predicted=written)


def test_answers_count_as_the_class_that_they_spell_and_otherwise_as_wrong(read):
    run = read(answers())
    assert right(run) == (62, 80) and run.classes == [*NAMES, NO_CLASS]
    assert run.frames[0].confusions.support[-1] == 0
    assert run.samples["val"][RAW_ANSWER].to_pylist() == answers()["predicted"].tolist()
    assert "60 of 80 answers" in run.notes[0] and "2 of 80 answers (1 empty)" in run.notes[1]


def test_nothing_is_sliced_by_the_raw_answers(tmp_path):
    answers().assign(source=["web", "phone"] * 40).to_csv(tmp_path / "free.csv", index=False)
    run = RunFolder(*import_files([tmp_path / "free.csv"], tmp_path / "run"))
    assert RAW_ANSWER in run.samples("val").column_names and list(sample_columns(run, "val")) == ["source"]


def test_dropping_the_raw_answers_leaves_none_in_the_run(tmp_path):
    for name, table in {"free": answers(), "clean": PLAIN}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        run = RunFolder(*import_files([tmp_path / f"{name}.csv"], tmp_path / name, drop_columns=["raw_answer"]))
        assert RAW_ANSWER not in run.samples("val").column_names and "cannot tell" not in str(run.manifest.notes)


@pytest.mark.parametrize(
    ("answer", "classes", "meant"),
    [
        ("c#.", ["C", "C#", "C++"], "C#"),
        ("c++", ["C", "C#", "C++"], "C++"),
        ("us.", ["us", "US"], "us"),
        ("Us", ["us", "US"], None),
        ("1-5", ["15", "20"], None),
        ("*-1*", ["1", "2"], None),
        ("...", ["?", "yes"], None),
        ("not positive", ["positive", "negative"], None),
    ],
)
def test_what_tells_classes_apart_counts(answer, classes, meant):
    assert match_spellings([answer], classes).get(answer) == meant


@pytest.mark.parametrize(
    ("table", "classes", "predicted"),
    [
        ({"true": [0, 1, 1], "pred": [2, "1.", "unsure"]}, None, ["2", "1", NO_CLASS]),
        ({"true": list("abb"), "pred": ["C", "d", "b"]}, list("abc"), ["c", NO_CLASS, "b"]),
        ({"true": [0, 1, 1], "pred": ["C.", "1", "7"]}, list("abc"), ["c", "b", NO_CLASS]),
        ({"true": list("abb"), "pred": [2, 1, -1]}, list("abc"), ["c", "b", NO_CLASS]),
        (
            {"true": list("abb"), "pred": ["C", "b", "?"], "p_a": 0.2, "p_b": 0.3, "p_c": 0.5},
            None,
            ["c", "b", NO_CLASS],
        ),
    ],
)
def test_an_index_and_a_listed_or_scored_class_stay_classes(table, classes, predicted, read):
    run = read(table, classes=classes)
    assert [run.classes[index] for index in run.frames[0].predicted] == predicted


@pytest.mark.parametrize(
    ("pairs", "message"),
    [(["topic"], "ROLE=NAME"), (["truth=a"], "names no role"), (["id=a", "id=b"], "twice"), (["true="], "ROLE=NAME")],
)
def test_a_faulty_column_option_is_refused(pairs, message):
    with pytest.raises(AtlasError, match=message):
        named_columns(pairs)


def test_a_named_column_must_exist_and_have_one_role(read):
    assert "no column in a.csv called 'topic'" in refusal(read, PLAIN, "true=topic")
    assert "two roles" in refusal(read, PLAIN, "true=true", "predicted=true")


def test_the_command_says_how_it_read_the_table_and_stores_none_of_that(tmp_path, capsys):
    PLAIN.rename(columns={"true": "kind"}).assign(second=NAMES[TRUE]).to_csv(tmp_path / "a.csv", index=False)
    app(["import", f"{tmp_path}/a.csv", "--column", "true=kind", "--out", f"{tmp_path}/run"], standalone_mode=False)
    said = capsys.readouterr().err
    assert "true: kind" in said and "holds the classes too: second" in said
    assert "80.0% (64 of 80). Always guessing the commonest class, bus, gives 25.0%" in said
    assert RunFolder(tmp_path / "run").manifest.notes == []
