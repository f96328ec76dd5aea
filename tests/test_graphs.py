import subprocess
import sys
from importlib.util import find_spec

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from confusion_atlas import open_run
from confusion_atlas.graphs.communities import METHODS, Detection, find_communities
from confusion_atlas.graphs.layout import STRETCH, lay_out
from confusion_atlas.graphs.metrics import assortativity, degrees, group_codes, modularity
from confusion_atlas.graphs.pruning import strongest_per_class
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.values.frames import Confusions
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import cells, scores_of

MATRIX = [[6, 3, 1, 0], [2, 2, 0, 0], [0, 0, 1, 4], [0, 0, 0, 0]]


def test_degrees_and_scores_match_a_calculation_on_paper():
    received, made = degrees(cells(MATRIX))
    assert received == pytest.approx([0.5, 0.3, 0.1, 0.8])
    assert made == pytest.approx([0.4, 0.5, 0.8, 0])
    scores = scores_of(cells(MATRIX), np.array([0, 0, 1, 1]), {})
    assert scores["accuracy"] == pytest.approx(9 / 19)
    assert scores["balanced_accuracy"] == pytest.approx((0.6 + 0.5 + 0.2) / 3)
    assert scores["sparsity"] == pytest.approx(9 / 16)


def test_modularity_is_networkx_s():
    adjacency = cells(MATRIX).adjacency
    graph = nx.from_scipy_sparse_array(adjacency, create_using=nx.DiGraph)
    assert modularity(adjacency, np.array([0, 0, 1, 1])) == pytest.approx(
        nx.community.modularity(graph, [{0, 1}, {2, 3}])
    )


def test_assortativity_divides_flows_by_the_sizes_of_both_groups():
    mixing = np.array([[0.9 / 9, 0.8 / 3], [0, 0]])
    mixing /= mixing.sum()
    expected = mixing.sum(1) @ mixing.sum(0)
    assert assortativity(cells(MATRIX).adjacency, np.array([0, 0, 0, 1])) == pytest.approx(
        (mixing.trace() - expected) / (1 - expected)
    )


def test_an_undefined_score_is_missing_and_not_zero():
    perfect = cells(np.eye(3, dtype=int))
    scores = scores_of(perfect, find_communities(perfect.adjacency), {"kind": ["a", "a", "b"]})
    assert [scores[name] for name in ("modularity", "communities", "assortativity_kind", "ami_kind")] == [None] * 4
    assert assortativity(cells(MATRIX).adjacency, np.zeros(4, int)) is None


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_two_plain_blocks(method):
    if method == "infomap":
        pytest.importorskip("infomap")
    matrix = np.kron(np.eye(2, dtype=int), np.full((4, 4), 20))
    matrix[0, 7] = 1
    found = find_communities(cells(matrix).adjacency, Detection(method))
    assert len(set(found[:4])) == len(set(found[4:])) == 1 and found[0] != found[4]


@pytest.mark.slow
def test_infomap_works_in_a_process_that_has_loaded_faiss():
    if not all(map(find_spec, ("infomap", "faiss"))):
        pytest.skip("infomap or faiss is not installed")
    script = (
        "import infomap, faiss, numpy, scipy.sparse; from confusion_atlas.graphs.communities import _infomap;"
        "print(len(set(_infomap(scipy.sparse.csr_matrix(numpy.kron(numpy.eye(2), 1 - numpy.eye(4)))))))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "2"


def test_top_k_keeps_each_class_s_commonest_errors():
    frame = cells(MATRIX)
    kept = strongest_per_class(frame, 1)
    assert list(zip(frame.true[kept], frame.predicted[kept], strict=True)) == [(0, 1), (1, 0), (2, 3)]


@pytest.mark.parametrize(
    ("name", "expected", "superclass_q", "best_q"),
    [
        ("cifar100-model", [0.6929, 0.8343, 0.306840, 0.653294, 0.656892], 0.290451, 0.4773),
        ("cifar100-humans", [0.5980, 0.5557, 0.304718, 0.655427, 0.582139], 0.287859, 0.4810),
    ],
)
def test_scores_match_the_reference_values(published, name, expected, superclass_q, best_q):
    row = open_run(published / name).table("metrics").iloc[0]
    names = [
        "accuracy",
        "sparsity",
        *(f"assortativity_{grouping}" for grouping in ("superclass", "origin", "intuitive")),
    ]
    assert list(row[names]) == pytest.approx(expected, abs=5e-5)
    assert row["modularity"] == pytest.approx(best_q, abs=0.003)
    run = ViewedRun(published / name)
    codes = group_codes(run.manifest.groupings["superclass"])
    assert modularity(run.confusions(run.find()).adjacency, codes) == pytest.approx(superclass_q, abs=1e-6)


def test_the_built_in_groupings_are_the_reference_ones(reference, published):
    table = pd.read_csv(reference / "data" / "cifar100-groups.csv").set_index("class")
    run = ViewedRun(published / "cifar100-model")
    for name, groups in run.manifest.groupings.items():
        assert list(group_codes(groups)) == list(group_codes(list(table.loc[run.classes, name])))


def test_imagenet_keeps_its_two_cranes_apart(published):
    run = open_run(published / "imagenet")
    table = run.table("confusions")
    assert (table["true"] != table["predicted"]).sum() == 9566
    assert {"crane (134)", "crane (517)"} <= set(table["true"])
    assert 0.570 <= next(iter(ViewedRun(run.path).views.values())).metrics["modularity"] <= 0.58


def test_the_bundled_run_is_what_the_demo_promises():
    folder = bundled("runs", "cifar100-convnet")
    run = ViewedRun(folder)
    assert len(run.headers) >= 12 and len(run.layers) == 5
    assert run.views[run.find()].metrics["accuracy"] >= 0.65
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 10e6 and not (folder / "thumbnails").exists()


def test_nodes_never_overlap_and_a_community_keeps_its_colour():
    run = ViewedRun(bundled("runs", "cifar100-convnet"))
    for view in run.views.values():
        assert pdist(view.position / STRETCH).min() > 0.85
        assert len({community.colour for community in view.communities}) == len(view.communities)
    last = run.find()
    colours = {community.id: community.colour for community in run.views[last].communities}
    for key in run.keys_of(last.series):
        assert all(colours.get(each.id, each.colour) == each.colour for each in run.views[key].communities)
    late = [key for key in run.records if key.epoch >= 8 and key.layer in run.layers[2:] and key.split == last.split]
    assert len({run.views[key].community[run.classes.index("man")] for key in late}) == 1


@pytest.mark.parametrize("errors", [0, 40])
def test_many_classes_without_an_edge_do_not_overlap(errors):
    graph = Confusions.of(800, *np.random.default_rng(0).integers(0, 800, (2, errors))).adjacency
    assert pdist(lay_out(graph, find_communities(graph)) / STRETCH).min() > 0.9
