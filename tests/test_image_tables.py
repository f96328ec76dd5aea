"""Flat folders of images with a table of their labels."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from confusion_atlas import AtlasError
from confusion_atlas.datasets.images import prepare_images
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.training.trainer import Trainer
from confusion_atlas.values.preprocessing import Preprocessing
from confusion_atlas.values.specs import Options, TrainingSpec
from worlds import CLASSES, fashion

NUMBERS = range(10)


def label_of(number):
    return ["cat", "dog"][number % 2]


def write(root, images, **tables):
    """Ten images under each pattern of ``images``, as bright as their numbers, and the tables."""
    for pattern in images:
        (root / pattern).parent.mkdir(parents=True, exist_ok=True)
        for number in NUMBERS:
            Image.new("L", (4, 4), number).save(root / pattern.format(number))
    for name, text in tables.items():
        (root / f"{name}.csv").write_text(text)
    return str(root)


def table(header="file,label", row="{0}.png,{1}", numbers=NUMBERS):
    return "\n".join([header, *(row.format(number, label_of(number)) for number in numbers)]) + "\n"


def assert_labels_follow_the_images(catalogue):
    for images in (catalogue.train, catalogue.val):
        shown = [label_of(images.open(row).getpixel((0, 0))) for row in range(len(images.ids))]
        assert [catalogue.classes[label] for label in images.labels] == shown


@pytest.mark.parametrize(
    ("images", "tables"),
    [
        (["{}.png"], {"train": table()}),
        (["images/{}.png"], {"labels": table("id,breed", "{0},{1}")}),
        (["images/{}.png", "masks/m{}.png"], {"metadata": table("file_name,class", "images\\{0}.png,{1}")}),
        (["train/{}.png", "test/{}.png"], {"trainLabels": table("id,label", "{0},{1}"), "sample_submission": table()}),
        (["train/train/{}.png"], {"train": table(",Image Name,target", "7,{0}.png,{1}")}),
        (["train_images/{}.PNG"], {"train": table("image_id,label", "/kaggle/input/train_images/{0}.PNG,{1}")}),
        (["train/{}.png", "test/{}.png"], {"train": table(), "test": table("file,label", "{0}.png,cat")}),
        (["train/{}.png", "test/{}.png"], {"train": table(), "test": table("file", "{0}.png")}),
    ],
)
def test_layouts_without_held_out_labels_give_up_a_fifth(images, tables, tmp_path):
    catalogue = find_images(write(tmp_path, images, **tables))
    assert sorted(catalogue.train.ids + catalogue.val.ids) == [images[0].format(number) for number in NUMBERS]
    assert len(catalogue.val.ids) == 2 and "no validation split" in catalogue.notes[-1]
    assert_labels_follow_the_images(catalogue)


def test_a_table_with_labels_is_the_held_out_split_and_looks_in_its_own_folder(tmp_path):
    images = ["train/{}.png", "valid/{}.png", "test/{}.png"]
    catalogue = find_images(
        write(tmp_path, images, train=table(), val=table("File,Label", numbers=[1, 2]), test=table())
    )
    assert catalogue.train.ids == [f"train/{number}.png" for number in NUMBERS]
    assert catalogue.val.ids == ["valid/1.png", "valid/2.png"]
    assert "These splits are not used, since val is the held-out one: test." in catalogue.notes
    assert catalogue.notes[-1] == "Images that are in no split were left out (8), such as valid/0.png, valid/3.png."
    assert_labels_follow_the_images(catalogue)


def test_a_column_gives_the_splits_and_a_table_may_be_the_dataset(tmp_path):
    rows = table("file,label,Split", "{0}.png,{1},Train", range(6)) + "6.png,cat,val\n7.png,dog,val\n8.png,,test\n"
    catalogue = find_images(write(tmp_path, ["a/{}.png", "b/x{}.png"], photos=rows) + "/photos.csv", ["dog", "cat"])
    assert len(catalogue.train.ids) == 6 and catalogue.val.ids == ["a/6.png", "a/7.png"]
    assert catalogue.val.labels.tolist() == [1, 0]


def test_the_order_of_the_rows_does_not_matter_and_the_labels_do(tmp_path):
    def fingerprint(text):
        return prepare_images(find_images(write(tmp_path, ["{}.png"], train=text)), Preprocessing()).fingerprint

    assert fingerprint(table()) == fingerprint(table(numbers=[*reversed(NUMBERS), 3]))
    assert fingerprint(table()) != fingerprint(table().replace("0.png,cat", "0.png,dog"))


@pytest.mark.parametrize("parent", ["", "train/"])
def test_class_folders_are_read_as_such_beside_a_table(parent, tmp_path):
    catalogue = find_images(write(tmp_path, [parent + "ant/{}.png", parent + "bee/b{}.png"], train=table()))
    assert catalogue.classes == ["ant", "bee"] and "train.csv is not read" in catalogue.notes[-1]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"train": "name,label\n0.png,cat\n"}, "needs a header with the columns file and label"),
        (
            {"train": table("file,kind,site", "{0}.png,{1},x")},
            "which column of train.csv holds the classes: kind, site",
        ),
        ({"train": table() + "10.png,cat\n"}, "1 of the 11 rows of train.csv name no single image .* such as 10.png"),
        ({"train": table() + "3,cat\n"}, "Row 12 of train.csv names train/3.png a second time"),
        ({"train": table() + "003.png,\n"}, "Row 12 of train.csv has no label"),
        ({"train": table(row="{0}.jpg,{1}")}, "has 0.jpg where the dataset has test/0.png, so the extensions differ"),
        ({"train": table(row="{0}.png,cat")}, "At least two classes"),
        ({"train": table().replace("0.png,cat", "0.png,cat|dog")}, "several labels a sample"),
        ({"train": table(), "val": table()}, "0.png could be test/0.png or train/0.png"),
        ({"train": table(), "val": table(row="train/{0}.png,{1}")}, "train/0.png is listed for training and as held"),
        ({"train_a": table(), "train_b": table()}, "several tables .*: train_a.csv, train_b.csv"),
    ],
)
def test_a_mistake_in_the_table_is_named(tables, message, tmp_path):
    with pytest.raises(AtlasError, match=message):
        find_images(write(tmp_path, ["train/{}.png", "test/{}.png"], **tables))


def test_names_that_lost_their_zeros_are_refused_with_that_cause(tmp_path):
    with pytest.raises(AtlasError, match=r"has 0 where the dataset has 000\.png, .* leading zeros"):
        find_images(write(tmp_path, ["{:03}.png"], train=table("id,label", "{0},{1}")))


def test_analyze_and_train_read_it_and_the_further_columns_are_metadata(world, tmp_path):
    images, labels = fashion("train", 5)
    (tmp_path / "data" / "train").mkdir(parents=True)
    for row, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / "data" / "train" / f"{row:03}.png")
    rows = pd.DataFrame({"image": [f"{row:03}.png" for row in range(50)], "label": labels, "id": range(100, 150)})
    rows.assign(camera=list("ns") * 25).sample(frac=1, random_state=0).to_csv(tmp_path / "data/train.csv", index=False)

    one_probe = {"checkpoints": world.checkpoints / "epoch_3.pth", "layers": ["third"], "lambdas": [1]}
    world.analyze(tmp_path / "run", data=tmp_path / "data", classes=CLASSES, keep_features=False, **one_probe)
    run = RunFolder(tmp_path / "run")
    assert run.classes == CLASSES
    for split in run.listed_splits:
        samples = run.samples(split).to_pandas()
        numbers = samples["id"].str.removeprefix("train/").str.removesuffix(".png").astype(int).to_numpy()
        assert np.array_equal(samples["true"], labels[numbers]) and np.array_equal(
            samples["metadata.id"], numbers + 100
        )
        assert samples["metadata.camera"].tolist() == ["ns"[number % 2] for number in numbers]

    (tmp_path / "labels.csv").write_text("sample,label,decision\n000.png,9,relabel\n")
    options = Options(device="cpu", labels=tmp_path / "labels.csv")
    trainer = Trainer(TrainingSpec(out=tmp_path / "out", data=str(tmp_path / "data"), width=4, options=options))
    trained_on = trainer._loop.images
    assert trained_on.labels.tolist() == [9, *(labels[int(id_[-7:-4])] for id_ in trained_on.ids[1:])]
    assert len(trained_on.ids) == 40 and "labels.csv changes 1 label and drops 0 samples." in trainer.notes
