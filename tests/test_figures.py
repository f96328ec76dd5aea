"""What a figure says about what it leaves out, and how the matrix zooms."""

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from confusion_atlas import from_predictions
from confusion_atlas.figures.flow import flow
from confusion_atlas.figures.matrix import Window, Zoom, matrix, window_of
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import noise


def test_the_flow_marks_the_frame_in_view_and_says_how_many_epochs_it_shows(tmp_path):
    for epoch in range(20):
        from_predictions(*noise(epoch, 0.6, 9, 20), tmp_path / "run", epoch=epoch)
    run = ViewedRun(tmp_path / "run")
    for key in run.records:
        layout = flow(run, key, list(run.records))["layout"]
        assert [title["text"] for title in layout["annotations"] if "bgcolor" in title] == [str(key.epoch)]
        assert layout["title"]["text"] == f"{len(layout['annotations'])} of the 20 epochs"


def test_the_matrixs_scale_starts_at_zero_and_says_where_it_is_cut_off(tmp_path):
    true, predicted = noise(0, 0.8, 200, 20)
    run = ViewedRun(from_predictions(true, np.where(true == 0, 1, predicted), tmp_path / "run").path)
    scale = matrix(run, run.find())["layout"]["coloraxis"]
    assert scale["cmin"] == 0 and scale["cmax"] < 1
    assert scale["colorbar"]["ticktext"][::4] == ["0.0%", f"{scale['cmax']:.1%} or more"]


def test_a_thousand_classes_zoom_from_tiles_to_named_cells(tmp_path):
    true = np.repeat(np.arange(1000), 10)
    predicted = true // 100 * 100 + np.random.default_rng(0).integers(0, 100, len(true))
    rates = confusion_matrix(true, predicted, normalize="true") * (1 - np.eye(1000))
    run = ViewedRun(from_predictions(true, predicted, tmp_path / "run").path)
    key = run.find()

    whole = matrix(run, key)
    order = whole["layout"]["meta"]["rows"]
    assert np.count_nonzero(np.diff(np.array(order) // 100)) == 9
    padded = np.pad(rates[order][:, order], (0, 8))
    largest = padded.reshape(112, 9, 112, 9).max(axis=(1, 3))
    assert np.nan_to_num(np.array(whole["data"][0]["z"], float)) == pytest.approx(largest)
    assert not whole["layout"]["meta"]["opens"]

    for row, column in [(0, 0), (512, 530), (order[-1], order[0])]:
        zoomed = matrix(run, key, window_of(run, key, zoom=Zoom(row, column, whole["layout"]["meta"]["zoom"])))
        layout = zoomed["layout"]
        rows = [int(name) for name in layout["yaxis"]["ticktext"]]
        columns = [int(name) for name in layout["xaxis"]["ticktext"]]
        assert row in rows and column in columns
        assert layout["meta"] == {"rows": rows, "columns": columns, "opens": True, "zoom": None}
        assert np.nan_to_num(np.array(zoomed["data"][0]["z"], float)) == pytest.approx(rates[rows][:, columns])


def test_the_matrix_moves_by_half_a_window_and_stops_at_its_edges():
    window = Window(list(range(100, 200)), top=10, left=60, size=36)
    assert window.zoom(36, down=18) == Zoom(146, 178, 36)
    assert window.zoom(36, down=-40, across=40) == Zoom(100, 199, 36)
    assert window.zoom(108) is None
