"""Tables and matrices as people have them, each with its right result."""

import json
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from confusion_atlas import AtlasError
from confusion_atlas.importers import sheets, size_limits
from confusion_atlas.importers.files import import_files, read_files
from confusion_atlas.importers.matrices import read_matrix
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas_app.cli import app

PETS = {("cat", "cat"): 50, ("cat", "dog"): 20, ("dog", "cat"): 2, ("dog", "dog"): 60}


@pytest.fixture
def imported(tmp_path):
    def read(content, name="a.csv", **options):
        content(tmp_path / name) if callable(content) else (tmp_path / name).write_text(content, "utf-8")
        return RunFolder(*import_files([tmp_path / name], tmp_path / "run", **options))

    return read


@pytest.fixture
def parsed(tmp_path):
    """Quicker than ``imported``, for what does not depend on storing the run."""

    def read(content, name="a.csv", **options):
        (tmp_path / name).write_text(content, "utf-8")
        return read_files([tmp_path / name], **options)

    return read


def counts(run):
    cells = (run.frame(run.find()) if isinstance(run, RunFolder) else run.frames[0]).confusions
    pairs = zip(cells.true, cells.predicted, cells.count, strict=True)
    return {(run.classes[true], run.classes[predicted]): count for true, predicted, count in pairs}


@pytest.mark.parametrize(
    "content",
    [
        "row_0,cat,dog,All\ncat,50,20,70\ndog,2,60,62\nAll,52,80,132\n",
        "true,cat,dog,Summe\ncat,50,20,70\ndog,2,60,62\nGesamt,52,80,132\n",
        ",cat,dog\ncat,50,20\ndog,2,60\nTotal,52,80\n",
        ",n,cat,dog\ncat,70,50,20\ndog,62,2,60\n",
        "Predicted,cat,dog\ncat,50.0,2.0\ndog,20.0,60.0\n",
        "Prediction \\ Reference,cat,dog\ncat,50,2\ndog,20,60\n",
        "Actual/Predicted,cat,dog\ncat,50,20\ndog,2,60\n",
        "Predicted → / Actual ↓,cat,dog\ncat,50,20\ndog,2,60\n",
        "Predicted,cat,dog\nActual,,\ncat,50,20\ndog,2,60\n",
        ",Reference,\n,cat,dog\ncat,50,2\ndog,20,60\n",
        "CLASS,DOG,CAT\ncat,20,50\ndog,60,2\n",
        "dog,cat,class\n20,50,cat\n60,2,dog\n",
        "cat,50,20\ndog,2,60\n,cat,dog\n",
        "cat,50,20\ndog,2,60\n",
        "cat,dog\n50,20\n2,60\n",
        ",cat,dog\ncat,50.000,20.000\ndog,2.000,60.0\n",
    ],
)
def test_a_matrix_in_any_layout(content, parsed):
    assert counts(parsed(content)) == PETS


@pytest.mark.parametrize("margins", [False, True])
def test_pandas_cross_table_of_numbered_classes_with_one_never_predicted(margins, imported):
    true, predicted = pd.Series([0, 0, 1, 1, 1, 2, 3], name="true"), [0, 1, 1, 1, 3, 0, 3]
    run = imported(pd.crosstab(true, np.array(predicted), margins=margins).to_csv)
    assert counts(run) == {("0", "0"): 1, ("0", "1"): 1, ("1", "1"): 2, ("1", "3"): 1, ("2", "0"): 1, ("3", "3"): 1}


def test_a_stated_orientation_is_not_flipped_twice_and_a_detector_s_background_only_collects_misses(imported):
    run = imported("Predicted,cat,background\ncat,50,7\nbackground,5,0\n", transpose=True)
    assert counts(run) == {("cat", "cat"): 50, ("cat", "background"): 5}
    assert "only collects misses" in run.manifest.notes[-1]


def test_a_background_that_is_sometimes_right_is_a_class(parsed):
    assert counts(parsed(",cat,background\ncat,50,7\nbackground,5,90\n"))["background", "cat"] == 5


@pytest.mark.parametrize("names", [("True", "False"), ("target", "other"), ("other", "target")])
def test_a_matrix_s_classes_may_be_called_like_a_column_of_labels(names, parsed):
    first, second = names
    run = parsed(f",{first},{second}\n{first},5,1\n{second},5,9\n")
    assert counts(run) == {(first, first): 5, (first, second): 1, (second, first): 5, (second, second): 9}


@pytest.mark.parametrize("row", ['cat,"1,000",0', "cat;1.000;0", "cat;1 000;0"])
def test_thousands(row, parsed):
    run = parsed(f"class,cat,dog\n{row}\ndog,25,968\n".replace(",", ";" if ";" in row else ","))
    assert counts(run) == {("cat", "cat"): 1000, ("dog", "cat"): 25, ("dog", "dog"): 968}


def test_three_decimals_among_fractions_are_no_thousands(parsed):
    assert counts(parsed(";a;b\na;1,000;0\nb;0,250;0,750\n"))["b", "a"] == 0.25


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",a,b\na,1,NaN\nb,3,4\n", "nan for a taken for b"),
        (",a,b\na,NaN,NaN\nb,3,4\n", "nan for a taken for a"),
        (",a,b,c\na,1,2,0\nb,3,n/a,0\nc,0,0,1\n", "row 3 has 'n/a'"),
        (";a;b\na;1.000;2.000\nb;3.000;4.000\n", "'1.000' .* thousands separator"),
        (",a,b,All\na,9,2,11\nb,3,4,7\nAll,10,6,16\n", "looks like totals"),
        (",a,b,errors\na,9,2,2\nb,3,4,3\n", "one side only or twice: 'errors'"),
        ("label,a,b\na,0.5,0.5\nb,x,0.1\na,1,0\n", "Row 3 .* score 'x' under a"),
        ("label,a,b\na,0.5,0.5\nb,0.9,0.1\nc,1,0\na,1,0\n", "no column of scores for 'c'"),
        ("label,a,b,age\na,2.5,-1,30\nb,0.1,3,41\na,1,0,7\n", "unclear whether 'age'"),
        ("label,p_a,p_b,q_a,q_b\na,.6,.4,.3,.7\nb,.6,.4,.3,.7\na,.6,.4,.3,.7\n", "several sets of scores"),
        ("true,pred\nyes,1\nno,0\n", "Write both columns in the same way"),
        ("label,p_cat,p_dog\ndog,.2,.8\nfox,.6,.4\ndog,.3,.7\n", "no column of predictions"),
        ("true,pred,x,x\na,b,1,2\n", "two columns called 'x'"),
    ],
)
def test_what_is_ambiguous_is_refused_by_name(content, message, imported, tmp_path):
    with pytest.raises(AtlasError, match=message):
        imported(content)
    assert not (tmp_path / "run").exists()


def test_truth_values_are_the_classes_0_and_1(parsed):
    run = parsed("true,pred\n0,False\n1,True\n1,False\n0,FALSE\n")
    assert counts(run) == {("0", "0"): 2, ("1", "1"): 1, ("1", "0"): 1}


SCORES = pd.DataFrame({"pear": [0.7, 0.1, 0.5, 0.1], "apple": [0.2, 0.8, 0.1, 0.2], "fig": [0.1, 0.1, 0.4, 0.7]})
FRUIT = pd.DataFrame({"id": list("wxyz"), "label": ["pear", "pear", "fig", "fig"], "camera": list("nssn"), "kg": 0.25})
SCORE_FORMS = {
    "bare.csv": lambda path: FRUIT.join(SCORES).to_csv(path),
    "prefix.csv": lambda path: FRUIT.join(SCORES.add_prefix("prob_")).to_csv(path, sep=";", decimal=",", index=False),
    "brackets.xlsx": lambda path: FRUIT.join(SCORES.rename(columns="P({})".format)).to_excel(path, index=False),
    "logits.parquet": lambda path: (
        FRUIT.join((np.log(SCORES) + 3).add_suffix("_logit")).set_index("id").to_parquet(path)
    ),
    "objects.jsonl": lambda path: FRUIT.assign(scores=SCORES.to_dict("records")).to_json(
        path, orient="records", lines=True
    ),
    "beside.json": lambda path: FRUIT.join(SCORES).assign(pred=SCORES.idxmax(axis=1)).to_json(path, orient="records"),
}


@pytest.mark.parametrize("form", [*SCORE_FORMS, "large"])
def test_a_column_of_scores_for_each_class_even_one_that_is_no_label(form, imported, monkeypatch):
    if form == "large":
        form = "bare.csv"
        monkeypatch.setattr(sheets, "LARGE_BYTES", 0)
    run = imported(SCORE_FORMS[form], form)
    assert counts(run) == {("pear", "pear"): 1, ("pear", "apple"): 1, ("fig", "pear"): 1, ("fig", "fig"): 1}
    assert run.scores(run.find()).own == pytest.approx([0.7, 0.1, 0.4, 0.7])
    assert run.frame(run.find()).confidence == pytest.approx([0.7, 0.8, 0.5, 0.7])
    assert run.samples("val")["id"].to_pylist() == list("wxyz")
    assert run.metadata("val").to_pydict() == {"camera": list("nssn"), "kg": [0.25] * 4}


def test_a_list_of_scores_follows_the_list_of_classes(imported, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(SCORES))
    run = imported(FRUIT.assign(probs=list(SCORES.to_numpy())).to_parquet, "a.parquet", classes=tmp_path / "names.txt")
    assert run.scores(run.find()).own == pytest.approx([0.7, 0.1, 0.4, 0.7])


def test_numbered_features_and_one_hot_labels_are_no_scores(imported):
    run = imported("true,pred,x0,x1,y_0,y_1\n0,0,0.3,5.1,1,0\n1,0,0.2,4.0,0,1\n")
    assert run.scores(run.find()) is None and run.metadata("val").column_names == ["x0", "x1", "y_0", "y_1"]


@pytest.mark.parametrize(
    ("content", "own"),
    [
        ("label,score\n0,0.2\n1,0.9\n1,0.4\n", [0.8, 0.9, 0.4]),
        ("label,pred,prob\n0,0,0.2\n1,1,0.9\n1,0,0.4\n", [0.8, 0.9, 0.4]),
        ("label,pred,score\n0,0,0.8\n1,1,0.7\n1,0,0.6\n", None),
    ],
)
def test_one_score_is_the_second_class_s_unless_it_may_be_a_confidence(content, own, imported):
    run = imported(content)
    assert counts(run) == {("0", "0"): 1, ("1", "1"): 1, ("1", "0"): 1}
    assert run.scores(run.find()) is None if own is None else run.scores(run.find()).own == pytest.approx(own)


def test_records_with_a_missing_confidence_and_an_ignored_label(imported):
    records = [("pear", "pear", 0.9), (-100, "fig", 0.5), ("fig", "pear", float("nan")), ("fig", "fig", 0.6)]
    lines = (json.dumps(dict(zip(("label", "prediction", "confidence"), record, strict=True))) for record in records)
    run = imported("\n".join(lines), "a.jsonl")
    assert counts(run) == {("pear", "pear"): 1, ("fig", "pear"): 1, ("fig", "fig"): 1}
    assert run.frame(run.find()).confidence == pytest.approx([0.9, np.nan, 0.6], nan_ok=True)
    assert run.samples("val")["id"].to_pylist() == ["0", "2", "3"] and "1 sample" in run.manifest.notes[0]


def test_lists_of_labels_are_refused(imported):
    with pytest.raises(AtlasError, match="multi-label"):
        imported('{"label": ["a", "b"], "pred": ["a"]}', "a.jsonl")


def test_the_command_joins_metadata_and_leaves_columns_out(tmp_path, monkeypatch, capsys):
    rows = "epoch,file,true,pred,text,loss\n1,v/1.png,a,b,mine,2.5\n1,v/2.png,b,b,his,1\n"
    (tmp_path / "a.csv").write_text(rows + "2,v/2.png,b,b,his,0.5\n2,v/1.png,a,a,mine,0.25\n")
    (tmp_path / "m.csv").write_text("Image ID;age;name\n2.png;40;x\nC:\\data\\v\\1.png;;y\n")
    options = ["--metadata", "m.csv", "--drop-column", "text", "--drop-column", "name"]
    monkeypatch.chdir(tmp_path)
    app(["import", "a.csv", "--out", "run", *options], standalone_mode=False)
    said = capsys.readouterr().err
    assert "the last epoch's values were kept: loss." in said
    assert RunFolder(tmp_path / "run").samples("val").to_pydict() == {
        "true": [0, 1],
        "id": ["v/1.png", "v/2.png"],
        "metadata.loss": [0.25, 0.5],
        "metadata.age": [None, 40],
    }


@pytest.mark.parametrize("cells", [("1,200.5", "3.25"), ("1.200,5", "3,25"), ("1\u00a0200,5", "3,25")])
def test_numbers_among_the_metadata_stay_numbers_however_they_are_written(cells, imported):
    run = imported("true;pred;kg\na;b;{}\nb;b;{}\na;a;n/a\n".format(*cells))
    assert run.metadata("val").to_pydict() == {"kg": [1200.5, 3.25, None]}


def test_columns_that_counts_cannot_keep_are_named(imported):
    assert "since its rows are counts: camera." in imported("true,pred,count,camera\na,b,3,n\n").manifest.notes[0]


@pytest.mark.parametrize("keys", [("reference_text", "annotation_text", "occurrence"), ("rt", "at", "oc")])
def test_neo_s_other_spellings(keys, parsed):
    values = [dict(zip(keys, (f"pet:{a}", f"pet:{b}", count), strict=True)) for (a, b), count in PETS.items()]
    assert counts(parsed(json.dumps({"data": {"values": values}}), "neo.json")) == PETS


@pytest.mark.parametrize(
    "layers",
    [
        ["block_embedding", "block_convs.0", "block_convs.1", "block_pool", "block_fc"],
        ["conv1", "layer1", "layer2.0", "layer2", "layer10", "avgpool"],
    ],
)
def test_any_of_the_graphic_authors_layers_is_read_in_order_of_depth(layers, tmp_path):
    (folder := tmp_path / "alpha_1.0").mkdir()
    for name in ("final_iteration_0_fc", *(f"net_epoch_3_iteration_0_{layer}" for layer in layers)):
        np.save(folder / f"{name}_use_testset.npy", [[0.75, 0.25], [0, 1]])
    run = RunFolder(*import_files([folder], tmp_path / "run"))
    assert run.layers == layers and "left out" in run.manifest.notes[1] and "final_" in run.manifest.notes[1]


def test_a_stray_cell_in_a_workbook_s_far_corner_is_named(imported):
    book = openpyxl.Workbook()
    for row in (["true", "predicted"], [], ["a", 1], [1.0, 1]):
        book.active.append(row)
    assert counts(imported(book.save, "clean.xlsx")) == {("a", "1"): 1, ("1", "1"): 1}
    book.active["XFD1048576"] = "x"
    with pytest.raises(AtlasError, match=r"Row 1048576 of a\.xlsx has no 'true' value"):
        imported(book.save, "a.xlsx")


def test_a_small_parquet_file_that_unpacks_to_gigabytes_is_refused(imported):
    def repeated(text):
        return pa.DictionaryArray.from_arrays(np.zeros(2_000_000, np.int8), [text])

    table = pa.table({"true": repeated("a"), "predicted": repeated("b"), "text": repeated("x" * 2000)})
    with pytest.raises(AtlasError, match=r"unpacks to 4\.0 GB"):
        imported(lambda path: pq.write_table(table, path, store_schema=False), "a.parquet")


def test_a_compressed_table_is_held_to_the_limit_on_its_unpacked_size(imported, monkeypatch):
    monkeypatch.setattr(size_limits, "MAX_BYTES", 10_000)
    with pytest.raises(AtlasError, match="unpacks to more than"):
        imported(pd.DataFrame({"true": "a", "pred": "a"}, [0] * 10_000).to_csv, "a.csv.gz")


@pytest.mark.parametrize("by_column", [False, True])
def test_a_large_matrix_takes_the_memory_of_its_confusions(by_column, tmp_path):
    matrix = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.int32, (5000, 5000), by_column)
    matrix[[0, 7, 4999], [4999, 7, 3]] = 5, 6, 7
    matrix.flush()
    tracemalloc.start()
    cells = read_matrix(tmp_path / "a.npy", False).confusions
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.c_[cells.true, cells.predicted, cells.count].tolist() == [[0, 4999, 5], [7, 7, 6], [4999, 3, 7]]
    assert peak < matrix.nbytes / 10
