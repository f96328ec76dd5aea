import numpy as np
from scipy.spatial.distance import cdist

from confusion_atlas.audit.methods import inverted_index


def test_a_tenth_of_the_cells_holds_nearly_all_neighbours_and_a_crowd_of_copies_is_cut_up(monkeypatch):
    monkeypatch.setattr(inverted_index, "CELL_POINTS", 25)
    points = np.random.default_rng(0).normal(size=(4000, 4)).astype(np.float32)
    points[3000:] = 9
    neighbours = inverted_index.approximate_neighbours(points, points[::10], 8)
    distances = cdist(points[::10], points)
    is_exact = np.isclose(np.take_along_axis(distances, neighbours, 1), np.sort(distances)[:, :8], atol=1e-4)
    assert is_exact.mean() > 0.98 and all(len(set(row)) == 8 for row in neighbours.tolist())
    assert max(map(len, inverted_index._cells(points))) == 75
