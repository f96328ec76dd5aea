import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import spearmanr, ttest_ind

from confusion_atlas import AtlasError, open_run
from confusion_atlas.probing.coactivation import correlate
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.taxonomy.adequacy import adequacy, score_all, subtree_adequacy, typed_tree
from confusion_atlas.taxonomy.compute import extract_taxonomies
from confusion_atlas.taxonomy.embeddings import embed, walks
from confusion_atlas.taxonomy.hierarchy import build_hierarchy
from confusion_atlas.taxonomy.references import describe, find_reference, open_wordnet
from confusion_atlas.taxonomy.spec import TaxonomySpec
from confusion_atlas.taxonomy.stored import difference, stored_taxonomies
from confusion_atlas.taxonomy.trees import Trees
from worlds import CLASSES, Listener, atlas

LEAVES = ["cat", "dog", "fox", "bus", "car"]
EDGES = [
    *((name, "animal") for name in LEAVES[:3]),
    ("bus", "vehicle"),
    ("car", "vehicle"),
    ("animal", "thing"),
    ("vehicle", "thing"),
]
CIFAR = RunFolder(bundled("runs", "cifar100-convnet"))


def below(hierarchy, name, classes):
    column = len(hierarchy.classes) + hierarchy.types.index(name)
    return {classes[at] for at in hierarchy.classes[hierarchy.closure[: len(hierarchy.classes), column]]}


@pytest.fixture
def wordnet(reference, tmp_path, monkeypatch):
    nltk = pytest.importorskip("nltk")
    folder = shutil.copytree(reference / "data" / "nltk_data", tmp_path / "nltk", copy_function=shutil.copyfile)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o700)
    monkeypatch.setattr(nltk.data, "path", [str(folder)])
    return open_wordnet()


def test_a_perfect_tree_scores_one_in_every_configuration_and_chance_does_not():
    vectors = np.array([[9, 1, 0], [9, 0, 0.5], [9, -1, 0], [0, 1, 9], [0, -1, 9]], float)
    for row in score_all([vectors] * 5, build_hierarchy(EDGES, LEAVES)):
        assert row["direct_f"] == row["transitive_f"] == 1 and row["direct_f_chance"] < 0.9
        assert row["similarity_correlation"] > 0.8


def test_an_example_worked_out_on_paper():
    # ((cat, dog), (fox, (bus, car))): animal goes to {cat, dog}, vehicle to {bus, car}, and thing to the root.
    # Six of the seven edges are right, since fox hangs from thing. The closure lacks only fox → animal, of twelve.
    reference = build_hierarchy(EDGES, LEAVES)
    tree = typed_tree(np.array([[0, 1], [3, 4], [2, 6], [5, 7]]), reference)
    assert adequacy(tree, reference) == pytest.approx([6 / 7, 6 / 7, 6 / 7, 1, 11 / 12, 22 / 23])
    by_type = dict(zip(reference.types, subtree_adequacy(tree, reference), strict=True))
    assert by_type == pytest.approx({"animal": 4 / 5, "vehicle": 1, "thing": 22 / 23})


def test_newick_and_axioms():
    vectors = np.array([[9, 1, 0], [9, 0, 0.5], [9, -1, 0], [0, 1, 9], [0, -1, 9]], float)
    trees = Trees(vectors, build_hierarchy(EDGES, LEAVES), ["cat", "dog's", "fox", "bus", "car"], "cosine", "average")
    parts = ["('cat','dog''s','fox')'animal'", "('bus','car')'vehicle'"]
    assert trees.newick() in (f"({','.join(order)})'thing';\n" for order in (parts, parts[::-1]))
    assert ("bus", "vehicle", True) in trees.axioms()


def test_unknown_classes_chains_several_parents_several_roots_and_cycles(tmp_path):
    rows = ["cat,feline", "feline,animal", "dog,animal", "dog,vehicle", "bus,vehicle", "car,vehicle"]
    (tmp_path / "tree.csv").write_text("\n".join(["child,parent", *rows]))
    found = find_reference(str(tmp_path / "tree.csv"), LEAVES, {}, None)
    hierarchy = build_hierarchy(found.edges, found.nodes)
    assert sorted(hierarchy.types) == ["(all)", "animal", "vehicle"] and below(hierarchy, "animal", LEAVES) == {
        "cat",
        "dog",
    }
    left_out, parents = describe(found, LEAVES)
    assert "fox" in left_out and "dog" in parents
    with pytest.raises(AtlasError, match="cycle"):
        build_hierarchy([*EDGES, ("thing", "animal")], LEAVES)


@pytest.mark.parametrize("slip", ["Animal", "animal.", "\uff41nimal"])
def test_a_type_that_is_spelt_in_two_ways_is_refused(slip, tmp_path):
    def read(*edges):
        pd.DataFrame(edges, columns=["child", "parent"]).to_csv(tmp_path / "tree.csv", index=False)
        return find_reference(str(tmp_path / "tree.csv"), LEAVES, {}, None)

    with pytest.raises(AtlasError, match=f"both '{slip}' and 'animal'"):
        read(("cat", slip), *EDGES[1:])
    assert read(("cat", "Cat"), ("dog", "animal"), ("fox", slip), ("animal", slip)).nodes[:3] == LEAVES[:3]


def test_a_grouping_hangs_under_those_that_it_nests_in():
    groupings = {
        "kind": ["pet", "pet", "wild", "bus", "bus"],
        "alive": ["yes", "yes", "yes", "no", "no"],
        "initial": ["c", "other", "other", "other", "c"],
    }
    found = find_reference("kind", LEAVES, groupings, None)
    hierarchy = build_hierarchy(found.edges, found.nodes)
    members = {name.strip(): below(hierarchy, name, LEAVES) for name in hierarchy.types}
    assert members == {"pet": {"cat", "dog"}, "bus": {"bus", "car"}, "yes": {"cat", "dog", "fox"}, "(all)": set(LEAVES)}


def test_every_cifar_animal_lies_under_animal():
    found = find_reference(None, CIFAR.classes, {}, None)
    animals = ("mammals", "fish", "insects", "carnivores", "herbivores", "invertebrates", "reptiles")
    expected = {
        name
        for name, group in zip(CIFAR.classes, CIFAR.manifest.groupings["superclass"], strict=True)
        if any(word in group for word in animals)
    }
    assert (
        len(expected) == 45
        and below(build_hierarchy(found.edges, found.nodes), "animal.n.01", CIFAR.classes) == expected
    )


def test_imagenet_is_known_by_names_and_tiny_imagenet_by_ids(reference):
    folder = reference / "data" / "predictions"
    ids, names = ((folder / f"imagenet-{kind}.txt").read_text().splitlines() for kind in ("synsets", "classes"))
    nodes = find_reference(None, names, {}, None).nodes
    assert len(set(nodes)) == 1000 and find_reference(None, ids[::5], {}, None).nodes == nodes[::5]


def test_path_similarity_is_nltk_s_and_senses_follow_the_company(wordnet, tmp_path):
    found = find_reference("cifar100", CIFAR.classes, {}, None)
    senses = [wordnet.synset(node) for node in found.nodes]
    expected = [[first.path_similarity(second) for second in senses] for first in senses[::9]]
    assert build_hierarchy(found.edges, found.nodes).path_similarity[::9] == pytest.approx(np.array(expected))

    names = ["seal", "ray", "shark", "otter", "dolphin", "trout", "qwzx"]
    assert find_reference(None, names, {}, None).nodes[:2] == ["seal.n.09", "ray.n.07"]
    (tmp_path / "senses.csv").write_text("class,sense\nray,beam.n.04\n")
    overridden = find_reference(None, names, {}, tmp_path / "senses.csv")
    assert overridden.nodes[1] == "beam.n.04" and overridden.nodes[-1] is None
    assert "ray = beam.n.04" in describe(overridden, names)[1]


def test_the_coactivation_graph_is_scipy_s_spearman_above_the_threshold():
    random = np.random.default_rng(0)
    values = np.maximum(random.normal(size=(300, 1)) + random.normal(size=(300, 9)) * np.linspace(0.3, 3, 9), 0)
    expected = spearmanr(values).statistic - np.eye(9)
    graph = (
        correlate({"dead": np.ones((300, 1)), "hidden": values[:, :6], "output": values[:, 6:]}).graph(0.3).toarray()
    )
    assert not graph[0].any() and 0 < np.count_nonzero(graph) < 60
    assert graph[1:, 1:] == pytest.approx(np.where(expected > 0.3, expected, 0), abs=0.003)


@pytest.mark.parametrize("method", ["fastrp", "node2vec"])
def test_embeddings_keep_cliques_together(method):
    if method == "node2vec":
        pytest.importorskip("gensim")
    graph = sparse.csr_matrix(np.kron(np.eye(3), np.ones((6, 6)) - np.eye(6)).astype(np.float32))
    vectors = embed(method, graph, np.arange(18), 0)
    nearest = np.argsort(-np.corrcoef(vectors), axis=1)[:, :6]
    assert (nearest // 6 == np.arange(18)[:, None] // 6).all()


def test_walks_follow_the_weights():
    steps = walks(sparse.csr_matrix([[0, 3, 1], [3, 0, 0], [1, 0, 0.0]]), np.random.default_rng(0))
    assert (steps[:, 1:][steps[:, :-1] == 0] == 1).mean() == pytest.approx(0.75, abs=0.04)


def write_clothes(folder, kinds=("top", "leg", "top", "leg", "top", "shoe", "top", "shoe", "leg", "shoe")):
    pd.DataFrame({"child": CLASSES, "parent": kinds}).to_csv(folder / "clothes.csv", index=False)
    return str(folder / "clothes.csv")


def test_both_sources_are_scored_in_every_epoch_until_the_hierarchy_is_edited(run, tmp_path):
    with pytest.raises(AtlasError, match="no taxonomy yet"):
        open_run(run).table("taxonomy")
    extract_taxonomies(TaxonomySpec(out=run, hierarchy=write_clothes(tmp_path)), Listener())
    table = open_run(run).table("taxonomy")
    assert list(table.columns[:7]) == ["epoch", "source", "hierarchy", "threshold", "embedding", "metric", "linkage"]
    assert len(table) == 3 * 2 * 8 and set(table["hierarchy"]) == {"clothes"}
    last = table.query("epoch == 3 and source == 'coactivation'")
    assert (last["direct_f"] > last["direct_f_chance"] + 0.1).all()

    edited = write_clothes(tmp_path, ["first"] * 5 + ["second"] * 5)
    extract_taxonomies(TaxonomySpec(out=run, hierarchy=edited, epochs=(3,)), Listener())
    taxonomies = stored_taxonomies(RunFolder(run))
    assert [taxonomy.epoch for taxonomy in taxonomies] == [3, 3]
    assert sorted(taxonomies[0].reference.types) == ["(all)", "first", "second"]


@pytest.mark.slow
def test_the_command_finds_a_hierarchy_in_the_working_folder(run, tmp_path):
    write_clothes(tmp_path)
    atlas("taxonomy", run, "--hierarchy", "clothes.csv", "--epochs", "3", cwd=tmp_path)
    assert set(open_run(run).table("taxonomy")["hierarchy"]) == {"clothes"}


def test_an_imported_run_is_scored_against_its_groupings_and_compared(published, tmp_path):
    found = []
    for name in ("cifar100-model", "cifar100-humans"):
        copy = shutil.copytree(published / name, tmp_path / name)
        extract_taxonomies(TaxonomySpec(out=copy, hierarchy="superclass"), Listener())
        found += stored_taxonomies(RunFolder(copy))
    assert [taxonomy.source for taxonomy in found] == ["confusion"] * 2
    scores = [[row["direct_f"] for row in taxonomy.scores] for taxonomy in found]
    assert min(scores[0]) > found[0].scores[0]["direct_f_chance"] + 0.15
    assert difference(*found, "direct_f")[2] == pytest.approx(ttest_ind(*scores).pvalue)
