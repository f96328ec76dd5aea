import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from confusion_atlas import AtlasError, from_predictions
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import write_thumbnails
from confusion_atlas.slices.frames import search_frame
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.views.columns import sample_columns, slice_mask


def jpeg(colour, size):
    buffer = io.BytesIO()
    Image.new("RGB", size, colour).save(buffer, "JPEG")
    return buffer.getvalue()


def test_dark_images_and_a_bad_month_are_found_in_a_stored_run(tmp_path):
    rng, size = np.random.default_rng(0), 1500
    true, dark = rng.integers(3, size=size), rng.random(size) < 0.2
    when = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(size) * 5, "h"))
    wrong = rng.random(size) < 0.05 + 0.4 * dark + 0.5 * (np.arange(size) >= 0.95 * size)
    metadata = pd.DataFrame({"when": when, "hue": rng.choice(["mine", "yours"], size)})
    texts = ["é" * (row % 7) + "?" for row in range(size)]
    from_predictions(true, (true + wrong) % 3, tmp_path / "run", texts=texts, metadata=metadata)
    run = RunFolder(tmp_path / "run")
    images = [jpeg((0, 0, 60) if night else (250, 30, 30), (8 + row % 2, 8)) for row, night in enumerate(dark)]
    write_thumbnails(run.split_file("val", "thumbnails"), [None, *images[1:]])

    columns = sample_columns(run, "val")
    assert list(columns) == ["when", "hue", "text length", "brightness", "measured hue", "blur"]
    assert columns["text length"].tolist() == [len(text) for text in texts]
    assert np.array_equal(slice_mask(run, "val", "measured hue", "blue")[1:], dark[1:])
    assert columns.loc[0, ["brightness", "measured hue"]].isna().all()
    found = search_frame(run, run.find()).found
    leading = found[found["leading"] & (found["class"] == ALL_CLASSES)].set_index("column")
    assert set(leading.index) == {"when", "brightness", "measured hue"}
    assert leading.at["when", "samples"] == slice_mask(run, "val", "when", leading.at["when", "value"]).sum()
    assert leading.at["when", "value"].startswith("2024-10-2")


@pytest.mark.parametrize(
    ("metadata", "reason"),
    [(None, "no column to slice by"), (pd.DataFrame({"kind": ["a", "b"] * 20}), "No slice can be tested")],
)
def test_a_search_that_cannot_run_says_why(tmp_path, metadata, reason):
    from_predictions([0, 1] * 20, [0, 1, 1, 1] * 10, tmp_path / "run", metadata=metadata)
    run = RunFolder(tmp_path / "run")
    with pytest.raises(AtlasError, match=reason):
        search_frame(run, run.find())
