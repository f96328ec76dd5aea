import io
import tempfile
from contextlib import suppress
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from confusion_atlas import AtlasError, from_predictions, open_run
from confusion_atlas.exporters.catalogue import frame_bytes
from confusion_atlas.exporters.table_files import table_bytes
from confusion_atlas.importers.files import import_files
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import cells, scores_of

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

SIZE = 5
matrices = arrays(np.int64, (SIZE, SIZE), elements=st.integers(0, 9), fill=st.nothing()).filter(np.any)
partitions = arrays(np.int64, SIZE, elements=st.integers(0, 2), fill=st.nothing())
names = st.lists(st.text(max_size=6), min_size=SIZE, max_size=SIZE)


@given(matrices, partitions, partitions, st.permutations(range(SIZE)))
def test_reordering_classes_and_renaming_groups_changes_no_score(matrix, community, groups, order):
    before = scores_of(cells(matrix), community, {"g": [str(group) for group in groups]})
    after = scores_of(
        cells(matrix[np.ix_(order, order)]),
        7 - community[order],
        {"g": [f"x{9 - group}" for group in groups[order]]},
    )
    assert after == pytest.approx(before, abs=1e-9)


@settings(max_examples=8)
@given(matrices, names)
def test_counts_are_conserved_through_storage_and_export_whatever_the_names(matrix, classes):
    true, predicted = (np.repeat(axis.ravel(), matrix.ravel()) for axis in np.indices(matrix.shape))
    with tempfile.TemporaryDirectory() as folder:
        run = from_predictions(true, predicted, folder, classes=[f"{name}." for name in classes])
        viewed, table = ViewedRun(run.path), run.table("confusions")
        graph = nx.read_graphml(io.BytesIO(frame_bytes(viewed, viewed.find(), ".graphml")), node_type=int)
        assert np.array_equal(
            nx.to_numpy_array(graph, range(SIZE), weight="count") + np.diag([n for _, n in graph.nodes("correct")]),
            matrix,
        )
        assert (
            pd.read_csv(io.BytesIO(table_bytes(table, ".csv")), lineterminator="\n")["count"].tolist()
            == matrix[matrix > 0].tolist()
        )


@settings(max_examples=4)
@given(matrices)
def test_an_exported_table_imports_as_the_same_table(matrix):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "m.npy", matrix + np.eye(SIZE, dtype=int))
        first = open_run(*import_files([folder / "m.npy"], folder / "first")).table("confusions")
        (folder / "again.csv").write_bytes(table_bytes(first, ".csv"))
        pd.testing.assert_frame_equal(
            open_run(*import_files([folder / "again.csv"], folder / "second")).table("confusions"), first
        )
        assert first["count"].sum() == matrix.sum() + SIZE


WORDS = [
    "true",
    "predicted",
    "count",
    "epoch",
    "lambda",
    "id",
    "a",
    "b",
    "0",
    "1",
    "2.5",
    "-1",
    "1e99",
    "nan",
    "",
    '"',
    " ",
    "é",
]
grids = st.tuples(
    st.sampled_from(
        [
            "",
            "true,predicted\n",
            "true,pred,count\n",
            "true,pred,epoch,layer\n",
            ",a,b\n",
            "id,true,pred\n",
            "label,score\n",
            "label,a,b\n",
        ]
    ),
    st.lists(st.lists(st.sampled_from(WORDS), max_size=4), max_size=4),
)
records = st.recursive(
    st.none() | st.integers(-1, 3) | st.sampled_from(["a", "a:b", ""]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.fixed_dictionaries(dict.fromkeys(["actual", "observed", "count"], inner))
    ),
)
contents = st.one_of(
    st.tuples(st.sampled_from([".csv", ".csv.gz", ".npy", ".json", ".xlsx", ".parquet"]), st.binary(max_size=40)),
    st.tuples(st.just(".csv"), grids.map(lambda grid: (grid[0] + "\n".join(map(",".join, grid[1]))).encode())),
    st.tuples(st.just(".json"), records.map(lambda record: pd.io.json.ujson_dumps(record).encode())),
)


def record_counts(run):
    return [run.frame(key).confusions.count.sum() for key in run.records]


@settings(max_examples=200)
@given(contents)
def test_an_importer_reads_a_file_or_refuses_it_with_our_error(file):
    with tempfile.TemporaryDirectory() as name:
        path, out = Path(name) / f"file{file[0]}", Path(name) / "run"
        path.write_bytes(file[1])
        with suppress(AtlasError):
            import_files([path], out)
        assert not out.exists() or any(record_counts(RunFolder(out)))
