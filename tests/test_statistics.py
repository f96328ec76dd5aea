import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from confusion_atlas import compare, from_predictions, open_run
from confusion_atlas.graphs.communities import find_communities
from confusion_atlas.graphs.comparison import confusion_changes
from confusion_atlas.graphs.louvain import searches
from confusion_atlas.graphs.metrics import modularity
from confusion_atlas.graphs.resampling import shuffled, structure_of
from confusion_atlas.graphs.significance import edge_tests, false_discovery_rates, paired_interval, wilson
from confusion_atlas.values.frames import Confusions
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import cells, noise


def test_intervals_and_q_values_are_scipy_s():
    assert list(wilson(7, 50)) == pytest.approx(list(stats.binomtest(7, 50).proportion_ci(method="wilson")))
    p = np.array([0.001, 0.04, 0.03, 0.0004])
    assert false_discovery_rates(p, 10) == pytest.approx(stats.false_discovery_control([*p, *[1] * 6])[:4])


def test_the_paired_interval_covers_the_true_change():
    random = np.random.default_rng(0)
    draws = random.random((400, 100))
    covered = [low <= -0.15 <= high for low, high in (paired_interval(row < 0.25, row < 0.1) for row in draws)]
    assert 0.93 <= np.mean(covered) <= 0.99


def test_a_hub_s_edges_are_what_the_totals_give_and_so_not_significant():
    matrix = np.eye(8, dtype=int) * 50 + 1
    matrix[1:, 0] = 40
    matrix[5, 6] = 30
    frame = cells(matrix)
    flagged = edge_tests(frame).q <= 0.05
    assert list(zip(frame.true[flagged], frame.predicted[flagged], strict=True)) == [(5, 6)]


def test_edges_are_corrected_over_all_pairs_of_classes(published):
    run = ViewedRun(published / "imagenet")
    assert 800 <= (edge_tests(run.confusions(run.find())).q <= 0.05).sum() <= 1050


def test_edges_are_corrected_over_all_pairs_also_where_few_pairs_have_an_error():
    true, predicted = noise(0, 0.9, 300, 50)
    predicted[:6] = 1
    frame = Confusions.of(300, true, predicted)
    tests, wrong = edge_tests(frame), true != predicted
    made, drawn = (np.bincount(side[wrong], minlength=300) for side in (true, predicted))
    assert tests.expected[frame.errors] == pytest.approx(
        (made[frame.true] * drawn[frame.predicted] / wrong.sum())[frame.errors], rel=0.05
    )
    assert list(zip(frame.true[tests.q <= 0.05], frame.predicted[tests.q <= 0.05], strict=True)) == [(0, 1)]
    assert (stats.poisson.sf(frame.count - 1, tests.expected)[frame.errors] <= 0.05).sum() > 1000


def test_planted_communities_stand_far_above_chance_and_noise_does_not(tmp_path):
    true, predicted = noise(0, 0.7, 40)
    grouped = np.where(true == predicted, true, true // 8 * 8 + predicted % 8)
    real, dense = (from_predictions(true, said, tmp_path / name) for name, said in (("a", grouped), ("b", predicted)))
    row = real.table("metrics").iloc[0]
    assert (
        row["modularity"] == pytest.approx(0.8, abs=0.01)
        and row["modularity_chance"] < 0.2 > 1e-4 > row["modularity_p"]
    )
    assert real.table("classes")["stability"].mean() > 0.95 > 0.7 > dense.table("classes")["stability"].mean()
    sparse_noise = from_predictions(*noise(0, 0.98), tmp_path / "noise")
    row = sparse_noise.table("metrics").iloc[0]
    assert row["modularity"] > 0.45 and row["modularity_chance"] == pytest.approx(row["modularity"], abs=0.05)
    assert "no better than chance" in sparse_noise.table("findings")["text"][0]


@pytest.mark.parametrize("resolution", [1, 1.5])
def test_graphs_side_by_side_are_searched_as_well_as_networkx_searches_each(resolution):
    graphs = [Confusions.of(size, *noise(size, 0.8, size, 30)).adjacency for size in (20, 45)]
    for graph, partitions in zip(graphs, searches(graphs, resolution, 20), strict=True):
        directed = nx.from_scipy_sparse_array(graph, create_using=nx.DiGraph)
        references = [
            nx.community.louvain_communities(directed, resolution=resolution, seed=seed) for seed in range(20)
        ]
        theirs = [nx.community.modularity(directed, members, resolution=resolution) for members in references]
        ours = [modularity(graph, labels, resolution) for labels in partitions]
        assert np.mean(ours) == pytest.approx(np.mean(theirs), abs=0.005) and max(ours) > max(theirs) - 0.005


def test_pairs_of_classes_that_move_at_once_still_end_up_together():
    classes = np.arange(400)
    pairs = Confusions.of(400, classes, classes ^ 1).adjacency
    for labels in searches([pairs], 1, 5)[0]:
        assert np.array_equal(labels[::2], labels[1::2]) and len(set(labels)) == 200


def test_the_first_look_s_chance_level_is_that_of_the_full_search():
    errors, random = Confusions.of(60, *noise(0, 0.8, 60, 30)), np.random.default_rng(0)
    graphs = [shuffled(errors, random).adjacency for _ in range(5)]
    full, once = (np.mean([modularity(own, find_communities(own, seeds=seeds)) for own in graphs]) for seeds in (10, 1))
    assert abs(structure_of(errors, 0.9).chance.mean - full) < (full - once) / 2


def test_shuffling_keeps_both_classes_error_totals():
    frame = Confusions.of(20, *noise(0, 0.6, 20))
    other = shuffled(frame, np.random.default_rng(1))
    assert other.digest != frame.digest
    assert list(other.correct) == list(frame.correct) and list(other.support) == list(frame.support)
    assert list(np.bincount(other.predicted, other.count)) == list(np.bincount(frame.predicted, frame.count))


def test_real_structure_stands_far_above_chance(published):
    real = open_run(published / "cifar100-model")
    row = real.table("metrics").iloc[0]
    assert row["modularity_chance"] == pytest.approx(0.097, abs=0.008) and row["modularity_p"] < 1e-4
    assert abs(row["assortativity_superclass_chance"]) < 0.03 and real.table("classes")["stability"].mean() > 0.8


def test_a_planted_relabelling_ranks_first_among_the_changes(reference, published, tmp_path):
    table = pd.read_csv(reference / "data" / "predictions" / "cifar100-humans.csv")
    table.loc[table[table["true"] == "rocket"].sample(frac=0.1, random_state=0).index, "predicted"] = "tulip"
    table.to_csv(tmp_path / "edited.csv", index=False)
    found = compare(published / "cifar100-humans", tmp_path / "edited.csv").table("confusions")
    assert list(found.iloc[0][["true", "predicted"]]) == ["rocket", "tulip"]
    assert found["change"][0] == pytest.approx(0.1, abs=0.005) and (found["q"] <= 0.05).sum() == 1


def test_runs_are_matched_by_class_name_and_lose_no_error(tmp_path):
    from_predictions(list("aaaabbcc"), list("abzzbbcc"), tmp_path / "one", classes=list("zcba"))
    from_predictions(list("aaaabbcc"), list("bbbabbcc"), tmp_path / "two")
    found = compare(tmp_path / "one", tmp_path / "two").table("confusions")
    rows = found[["true", "predicted", "before", "after"]].values.tolist()
    assert rows == [["a", "b", 0.25, 0.75], ["a", "z", 0.5, 0]]


def test_a_change_between_two_frames_is_fisher_s_test_over_all_pairs_of_classes():
    before = cells([[90, 10, 0], [2, 48, 0], [5, 0, 5]])
    after = cells([[50, 25, 5], [0, 50, 0], [0, 0, 0]])
    changes = confusion_changes(before, after)
    assert list(zip(changes.true, changes.predicted, strict=True)) == [(0, 1), (0, 2), (1, 0)]
    assert changes.before.tolist() == [0.1, 0, 0.04] and changes.after.tolist() == [25 / 80, 5 / 80, 0]

    tables = [[[10, 90], [25, 55]], [[0, 100], [5, 75]], [[2, 48], [0, 50]]]
    p = [2 * min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater")) for table in tables]
    assert changes.q == pytest.approx(stats.false_discovery_control([*p, 1, 1, 1])[:3])
