"""What a figure says about what it leaves out."""

import numpy as np

from confusion_atlas import from_predictions
from confusion_atlas.figures.flow import flow
from confusion_atlas.figures.matrix import matrix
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
