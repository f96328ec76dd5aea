"""Importing into a run again. Whatever it held before, it then gives what a fresh run of the same inputs gives."""

import random
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from audited import blobs, decide, flipped, table_of
from confusion_atlas import AtlasError, from_predictions, open_run
from confusion_atlas.exporters.tables import all_tables
from confusion_atlas.importers.files import import_files
from confusion_atlas.pipeline.thumbnails import attach_images
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from worlds import CLASSES, files_of

SIZE = 120
NAMES = np.array(["cat", "dog", "fox"])
_, RIGHT, EXACT = blobs(SIZE, 3, apart=2.5)
TRUE = flipped(RIGHT, 3, 0.1)
SAMPLES = pd.DataFrame(
    {
        "id": [f"patient-{number}" for number in range(SIZE)],
        "text": [f"secret words {number}" for number in range(SIZE)],
        "site": np.where(np.arange(SIZE) % 3, "northern", "southern"),
    }
)
BY_CLASS = np.argsort(TRUE, kind="stable")


def imported(out, order, columns=("id", "text", "site"), sharpness=1.0, dropped=()):
    """The same predicted classes at any sharpness, with the samples in that order."""
    scores = pd.DataFrame(softmax(sharpness * np.log(EXACT), 1), columns=[f"p_{name}" for name in NAMES])
    table = SAMPLES[list(columns)].assign(true=NAMES[TRUE]).join(scores.round(6))
    table.iloc[order].to_csv(file := out.parent / "predictions.csv", index=False)
    import_files([file], out, drop_columns=dropped)
    return out


def add_epoch(out, epoch, seed, order, with_ids):
    scores = softmax(np.log(EXACT) + np.random.default_rng(seed).normal(size=EXACT.shape), 1)
    ids = SAMPLES["id"][order] if with_ids else None
    with warnings.catch_warnings(action="ignore"):
        from_predictions(TRUE[order], scores[order], out, epoch=epoch, classes=list(NAMES), ids=ids)


def shuffled_within_classes(seed):
    return np.lexsort((np.random.default_rng(seed).random(SIZE), TRUE))


def every_table(path):
    """Each table, or the reason why there is none."""
    tables = {}
    for name in all_tables().keys() - {"decisions", "taxonomy"}:
        try:
            with warnings.catch_warnings(action="ignore"):
                tables[name] = table_of(path, name)
        except AtlasError as error:
            tables[name] = pd.DataFrame({"error": [str(error)]})
    return tables


@pytest.mark.parametrize("seed", range(4))
def test_after_any_steps_every_table_is_that_of_a_fresh_run(tmp_path, seed):
    draw = random.Random(seed)
    path, order, sharpness = tmp_path / "run", BY_CLASS, 1.0
    stored, epochs, decisions = {"id", "text", "site"}, {}, {}
    imported(path, order)
    for step in range(8):
        table_of(path, "findings")  # so that each step leaves derived results that the next could wrongly keep
        other_order = draw.choice([shuffled_within_classes(step), np.array(draw.sample(range(SIZE), SIZE))])
        action = draw.choice(["import", "import", "epoch", "decide"])
        if action == "import":
            order, sharpness = draw.choice([order, other_order, other_order]), draw.choice([1.0, 0.2])
            columns = ["id", *(name for name in ("text", "site") if draw.random() < 0.6)]
            dropped = [name for name in columns if draw.random() < 0.3]
            imported(path, order, columns, sharpness, dropped)
            stored = (stored | set(columns)) - set(dropped)
        elif action == "epoch":
            epoch, with_ids = draw.choice([1, 2]), draw.random() < 0.5
            add_epoch(path, epoch, step, other_order if with_ids else order, with_ids)
            epochs[epoch] = step
            stored |= {"id"} if with_ids else set()
        else:
            row, choice = draw.randrange(SIZE), draw.choice(["keep", "drop", 0, 2])
            decide(path, {row: choice})
            decisions[order[row]] = choice

    fresh = imported(tmp_path / "fresh", order, [name for name in SAMPLES if name in stored], sharpness)
    for epoch in sorted(epochs):
        add_epoch(fresh, epoch, epochs[epoch], order, with_ids=False)
    decide(fresh, {int(np.flatnonzero(order == sample)[0]): choice for sample, choice in decisions.items()})
    expected = every_table(fresh)
    for name, table in every_table(path).items():
        pd.testing.assert_frame_equal(table, expected[name], obj=name)


def test_without_ids_a_decision_follows_its_text(tmp_path):
    path = imported(tmp_path / "run", np.arange(SIZE), ["text"])
    decide(path, {0: "drop", 1: int(TRUE[1] + 1) % 3, 2: "keep"})
    imported(path, np.arange(SIZE)[::-1], ["text"])
    assert open_run(path).table("labels")["decision"].dropna().to_dict() == {119: "drop", 118: "relabel", 117: "keep"}


@pytest.mark.parametrize("order", [shuffled_within_classes(0), BY_CLASS[::-1]])
def test_rows_that_cannot_be_matched_lose_their_metadata_with_a_note_and_are_refused_beside_decisions(tmp_path, order):
    path = imported(tmp_path / "run", BY_CLASS, ["site"])
    assert "site" in table_of(imported(path, BY_CLASS, [], sharpness=0.2), "samples")
    imported(path, BY_CLASS, [])
    assert "site" not in table_of(imported(path, order, []), "samples")
    assert "were removed: site." in RunFolder(path).notes[-1]

    decide(path, {0: "drop"})
    before = files_of(path)
    with pytest.raises(AtlasError, match=r"its decisions would apply to the wrong ones.*decisions of 1 sample\.$"):
        imported(path, BY_CLASS, [])
    assert files_of(path) == before


def test_other_predictions_are_refused_without_advice_to_delete_a_review(tmp_path):
    path = imported(tmp_path / "run", BY_CLASS)
    with pytest.raises(AtlasError, match="or delete that run"):
        imported(path, BY_CLASS[1:])
    decide(path, dict.fromkeys(range(16), "keep"))
    with pytest.raises(AtlasError, match=r"another dataset.*Choose another --out: .* of 16 samples\.$"):
        imported(path, BY_CLASS[1:])


def test_attached_images_follow_their_samples_into_a_new_order(world, tmp_path):
    ids = sorted(file.relative_to(world.data).as_posix() for file in (world.data / "val").glob("*/*.png"))
    table = pd.DataFrame({"id": ids, "true": np.repeat(CLASSES, 20), "predicted": np.tile(CLASSES, 20)})

    def images(rows):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        (path,) = import_files([tmp_path / "rows.csv"], tmp_path / "run")
        if not (path / "thumbnails").exists():
            attach_images(path, str(world.data))
        index = index_samples(RunFolder(path))
        return dict(zip(index.ids, index.thumbnails(range(200)), strict=True))

    before = images(table)
    assert len(set(before.values())) == 200 and images(table.sample(frac=1, random_state=0)) == before
