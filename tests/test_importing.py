import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from confusion_atlas import AtlasError, AtlasWarning, from_predictions, open_run
from confusion_atlas.importers.files import import_files, read_files
from confusion_atlas.runs.folder import RunFolder
from worlds import files_of

NAMES = ["007", "NA", "None", "café, noir"]
MATRIX = np.array([[3, 1, 0, 2], [0, 2, 0, 0], [4, 0, 1, 1], [0, 0, 0, 0]])
CELLS = sorted([NAMES[a], NAMES[b], MATRIX[a, b]] for a, b in zip(*MATRIX.nonzero(), strict=True))
ROWS = pd.DataFrame([cell[:2] for cell in CELLS for _ in range(cell[2])], columns=["true", "predicted"])
GRID = pd.DataFrame(MATRIX, NAMES, NAMES)


def read(path, **options):
    out = path.with_name(f"{path.name}-run")
    import_files([path], out, **options)
    return sorted(open_run(out).table("confusions")[["true", "predicted", "count"]].values.tolist())


def headed(*names):
    return lambda path: ROWS.set_axis(names, axis=1).to_csv(path, index=False)


def confusionflow(folder, runs=("only",)):
    files = {"datasets/d.json": {"classes": [f" {name}" for name in NAMES], "folds": [{"foldId": "fold"}]}}
    files |= {f"runs/{run}.json": {"foldlogs": [{"foldId": "fold", "foldlogdataId": "log"}]} for run in runs}
    files["foldlogdata/log.json"] = {"epochdata": [{"epochId": 4, "confmat": MATRIX.ravel().tolist()}]}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))


NEO = [
    {"actual": [f"all:{len(a) % 2}:{a}"], "observed": [f"all:{len(b) % 2}:{b}"], "count": int(count)}
    for a, b, count in CELLS
]
FORMS = {
    "plain.csv": headed("true", "predicted"),
    "sklearn.csv": headed("y_true", "Y_PRED"),
    "spaced.csv": headed("Ground Truth", "Prediction"),
    "label.csv": headed("label", "pred"),
    "actual.csv": headed("actual", "pred"),
    "target.csv": headed("target", "pred"),
    "swapped_with_index.csv": lambda path: ROWS[["predicted", "true"]].to_csv(path),
    "excel.csv": lambda path: ROWS.to_csv(path, index=False, sep=";", encoding="utf-8-sig", lineterminator="\r\n"),
    "titled.csv": lambda path: path.write_text(
        "Results, March\n\n" + ROWS.to_csv(index=False).replace("\n", "\n\n"), "utf-8"
    ),
    "macos.csv": lambda path: path.write_text(ROWS.to_csv(index=False).replace("é", "e\u0301", 1), "utf-8"),
    "tabs.tsv": lambda path: ROWS.to_csv(path, index=False, sep="\t"),
    "packed.csv.gz": lambda path: ROWS.to_csv(path, index=False),
    "packed.jsonl.bz2": lambda path: ROWS.to_json(path, orient="records", lines=True),
    "caret.csv": headed("obs", "pred"),
    "h2o.csv": headed("label", "predict"),
    "logged.table.json": lambda path: ROWS.to_json(path, orient="split", index=False),
    "columns.json": ROWS.to_json,
    "rows.parquet": ROWS.to_parquet,
    "rows.xlsx": lambda path: ROWS.to_excel(path, index=False, startrow=2),
    "counts.csv": lambda path: pd.DataFrame(CELLS, columns=["true", "predicted", "count"]).to_csv(path, index=False),
    "matrix.csv": GRID.to_csv,
    "neo.json": lambda path: path.write_text(json.dumps(NEO)),
    "neo_spec.json": lambda path: path.write_text(json.dumps({"data": {"values": NEO}})),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_confusions(form, tmp_path):
    FORMS[form](tmp_path / form)
    # The last class is no sample's label, so a table of samples needs the list to tell it from a stray answer.
    classes = None if form.startswith(("counts", "matrix", "neo")) else NAMES
    run = read_files([tmp_path / form], classes)
    cells, names = run.frames[0].confusions, np.array(run.classes)
    assert sorted(map(list, zip(names[cells.true], names[cells.predicted], cells.count, strict=True))) == CELLS
    assert sorted(run.classes) == NAMES


def test_arrays_give_the_same_confusions(tmp_path):
    scores = np.eye(4)[ROWS["predicted"].map(NAMES.index)]
    by_name = from_predictions(ROWS["true"], list(ROWS["predicted"]), tmp_path / "names")
    by_score = from_predictions(ROWS["true"].map(NAMES.index), scores, tmp_path / "scores", classes=NAMES)
    for run in (by_name, by_score):
        assert sorted(run.table("confusions")[["true", "predicted", "count"]].values.tolist()) == CELLS
    with pytest.raises(AtlasError, match="3 true labels and 2 predictions"):
        from_predictions([0, 1, 1], [0, 1], tmp_path / "uneven")


def test_a_matrix_states_its_orientation_and_can_be_transposed(tmp_path):
    np.save(tmp_path / "m.npy", MATRIX.T)
    (tmp_path / "names.txt").write_text("\n".join(NAMES), "utf-8")
    assert read(tmp_path / "m.npy", classes=tmp_path / "names.txt", transpose=True) == CELLS
    assert RunFolder(tmp_path / "m.npy-run").manifest.notes[0].startswith("Columns were read as true classes")


def test_fractions_switch_off_what_needs_counts_and_say_so(tmp_path):
    GRID.div(GRID.sum(axis=1), axis=0).to_csv(tmp_path / "m.csv")
    read(tmp_path / "m.csv")
    run = open_run(tmp_path / "m.csv-run")
    row = run.table("metrics").iloc[0]
    assert row[["accuracy", "modularity_chance"]].isna().all() and row["balanced_accuracy"] == pytest.approx(
        (0.5 + 1 + 1 / 6) / 3
    )
    with pytest.warns(AtlasWarning, match="need counts"):
        assert run.table("findings").empty
    assert "row fractions" in RunFolder(run.path).manifest.notes[-1]


def test_the_graphic_authors_folders_become_one_run(tmp_path):
    for lam, epoch, layer, split in np.ndindex(2, 2, 2, 2):
        file = (
            tmp_path
            / "out"
            / f"alpha_{float(lam)}"
            / f"cm_epoch_{5 * epoch + 5}_lr_iteration_0_block_{8 * layer + 2}_use_{['train', 'test'][split]}set.npy"
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, [[1 - (lam + 2 * epoch) / 4, (lam + 2 * epoch) / 4], [0.25 * layer, 1 - 0.25 * layer]])
    import_files([tmp_path / "out"], tmp_path / "run")
    run = RunFolder(tmp_path / "run")
    assert len(run.records) == 16 and run.layers == ["block_2", "block_10"]
    assert run.frame(run.find(10, "block_10", 1, "test")).confusions.adjacency.toarray().tolist() == [
        [0, 0.75],
        [0.25, 0],
    ]


def test_a_confusionflow_log_gives_a_run_for_each_of_its_runs(tmp_path):
    confusionflow(tmp_path / "log", ["a", "b"])
    assert import_files([tmp_path / "log"], tmp_path / "runs") == [
        tmp_path / "runs" / "a",
        tmp_path / "runs" / "b",
    ]
    assert [key[::3] for key in RunFolder(tmp_path / "runs" / "b").records] == [(4, "fold")]
    confusionflow(tmp_path / "one")
    assert read(tmp_path / "one") == CELLS


def test_neo_s_paths_become_a_grouping(tmp_path):
    FORMS["neo.json"](tmp_path / "neo.json")
    read(tmp_path / "neo.json")
    run = RunFolder(tmp_path / "neo.json-run")
    assert dict(zip(run.classes, run.manifest.groupings["level1"], strict=True)) == {
        name: f"all:{len(name) % 2}" for name in NAMES
    }


def test_likely_slips_are_kept_and_pointed_out(tmp_path):
    (tmp_path / "a.csv").write_text("true,pred\ncat,dog\nCat,cat\ndog,dog\n")
    (tmp_path / "groups.csv").write_text("class,kind\ncat,pet\nCat,pet\ndgo,pet\n")
    assert len(read(tmp_path / "a.csv", groups=tmp_path / "groups.csv")) == 3
    alike, ungrouped = RunFolder(tmp_path / "a.csv-run").manifest.notes
    assert alike.endswith("Cat, cat.") and ungrouped.endswith("no kind (1): dog.")


def test_epoch_layer_and_split_columns_key_the_frames(tmp_path):
    pd.concat([ROWS.assign(epoch=e, layer=layer, split="test") for e in (10, 2) for layer in ("l10", "l9")]).to_csv(
        tmp_path / "a.csv", index=False
    )
    read(tmp_path / "a.csv")
    assert [key[:2] for key in RunFolder(tmp_path / "a.csv-run").records] == [
        (2, "l9"),
        (2, "l10"),
        (10, "l9"),
        (10, "l10"),
    ]


@pytest.fixture(scope="module")
def standing_run(tmp_path_factory):
    return from_predictions([0, 1], [1, 1], tmp_path_factory.mktemp("standing") / "run").path


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"label,target,pred\na,b,a\n", "ambiguous: the columns 'label', 'target'"),
        (b"foo,bar\na,b\n", "no header with a column of true labels"),
        (b"true,predicted\n", "no rows"),
        (b"true,predicted\na,b\n,b\n", "Row 3 .* has no 'true'"),
        (b"true,predicted,count\na,a,3\nTotal,,3\n", "Row 3 .* a remark or a total"),
        (b"true,predicted\na,\na,\n", "column of predictions is empty"),
        (b"true,predicted\na,b\nc, d,e\n", "Row 3 .* more cells"),
        (b"true,predicted,count\na,b,-1\n", "Row 2 .* count '-1'"),
        (b"true,predicted\ncaf\xe9,b\n", "not UTF-8"),
        (b"1,2,3\n4,5,6\n7,8,9\n1,1,1\n1,1,1\n", "square"),
        (b",a,b,c\na,1,2,3\nd,1,2,3\nc,1,2,3\n", "must name the same classes as the header"),
        (b"label,pred\n0,0.736\n1,1\n1,0.2\n", r"look like scores \(0.736, 0.2\)"),
        (b"label;pred\n0;0,736\n1;0,2\n", "look like scores"),
        (b"true,predicted\nx,y\n", "made with another"),
    ],
)
def test_a_bad_file_names_its_fault_and_harms_no_run(content, message, standing_run, tmp_path):
    before = files_of(standing_run)
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(AtlasError, match=message):
        import_files([tmp_path / "a.csv"], standing_run)
    assert files_of(standing_run) == before


@pytest.mark.slow
def test_importing_exporting_serving_and_help_never_load_torch(tmp_path):
    ROWS.to_csv(tmp_path / "a.csv", index=False)
    script = (
        "import sys; from confusion_atlas_app.cli import app\n"
        "import confusion_atlas_app.server.listener, confusion_atlas_app.server.demo, confusion_atlas.run\n"
        "assert not {'sklearn', 'scipy.stats'} & set(sys.modules)\n"
        "for line in ('--help', 'import a.csv --out run', 'export run --table findings'):\n"
        "    app(line.split(), standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert len(RunFolder(tmp_path / "run").records) == 1


def test_integers_index_numbered_classes_in_text_order_and_a_replaced_epoch_warns(tmp_path):
    classes = sorted(map(str, range(11)))
    run = from_predictions([2], [3], tmp_path / "run", classes=classes)
    assert run.table("confusions")[["true", "predicted"]].values.tolist() == [["10", "2"]]
    with pytest.warns(AtlasWarning, match="held other predictions"):
        from_predictions([2], [2], tmp_path / "run")


def test_several_files_make_one_run_unless_they_describe_one_frame(tmp_path):
    for name in ("epoch_10.csv", "epoch_2.csv", "a.csv", "b.csv"):
        ROWS.to_csv(tmp_path / name, index=False)
    import_files(list(tmp_path.glob("epoch*")), tmp_path / "run")
    assert list(RunFolder(tmp_path / "run").headers) == [2, 10]
    with pytest.raises(AtlasError, match=r"a\.csv, b\.csv describe the same epoch"):
        import_files([tmp_path / "a.csv", tmp_path / "b.csv"], tmp_path / "other")


def test_ratings_may_be_fractions(tmp_path):
    (tmp_path / "stars.csv").write_text("true,predicted\n1,1.5\n2.5,2.5\n")
    assert RunFolder(import_files([tmp_path / "stars.csv"], tmp_path / "run")[0]).classes == ["1", "1.5", "2.5"]
