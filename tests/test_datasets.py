"""Folders of images and named datasets, as they are listed and decoded."""

import pickle
import shutil
import struct

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset

from confusion_atlas import AtlasError, analyze, open_run
from confusion_atlas.datasets.images import prepare_images
from confusion_atlas.datasets.loaders import prepare_loaders
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.datasets.splits import hold_out
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.preprocessing import Preprocessing
from tiny_net import Tiny
from worlds import CLASSES, fashion, tensors, write_images

ONE_PROBE = {"layers": ["third"], "lambdas": [1], "keep_features": False, "thumbnails_mb": 0}


@pytest.fixture
def data(tmp_path):
    """Four training and two validation images of each class."""
    write_images(tmp_path / "data" / "train", "train", 4)
    write_images(tmp_path / "data" / "val", "test", 2)
    return tmp_path / "data"


def analyze_last(world, out, **options):
    return world.analyze(out, checkpoints=world.checkpoints / "epoch_3.pth", **{**ONE_PROBE, **options})


def predictions(path):
    """The label and the prediction of each held-out sample, by its id."""
    run = RunFolder(path)
    frame = run.frame(run.find())
    return dict(zip(run.samples("val")["id"].to_pylist(), zip(frame.true, frame.predicted, strict=True), strict=True))


def test_a_class_missing_from_validation_shifts_no_label(world, data, analysed, tmp_path):
    shutil.rmtree(data / "val")
    shutil.copytree(world.data / "val", data / "val", ignore=shutil.ignore_patterns(CLASSES[2]))
    analyze_last(world, tmp_path / "run", data=data)
    expected = {id_: pair for id_, pair in predictions(analysed).items() if CLASSES[2] not in id_}
    assert predictions(tmp_path / "run") == expected
    row = open_run(tmp_path / "run").table("classes").query("split == 'val'").set_index("class").loc[CLASSES[2]].iloc[0]
    assert row["samples"] == 0 and np.isnan(row["out_degree"])


def test_numbered_folders_warn_and_take_a_given_order(tmp_path):
    names = [str(number) for number in (0, 1, 2, 10)]
    write_images(tmp_path, "train", 5, names)
    assert "text order (0, 1, 10, 2)" in find_images(str(tmp_path)).notes[0]
    ordered = find_images(str(tmp_path), names)
    assert {id_.split("/")[0]: label for id_, label in zip(ordered.train.ids, ordered.train.labels, strict=True)}[
        "10"
    ] == 3
    assert len(ordered.val.ids) == 4 and "no validation split" in ordered.notes[0]


def test_litter_is_ignored_odd_images_are_converted_and_a_broken_one_is_named(data):
    first = data / "train" / CLASSES[0]
    for litter in (
        data / "train" / ".ipynb_checkpoints",
        data / "train" / "__MACOSX",
        first / ".ipynb_checkpoints",
    ):
        write_images(litter, "train", 1)
    for name in (".DS_Store", "Thumbs.db", "._train0000.png", "broken.png"):
        (first / name).write_bytes(b"no image")
    Image.new("RGBA", (60, 45), (200, 200, 200, 255)).save(first / "zz.PNG")
    prepared = prepare_images(find_images(str(data)), Preprocessing((28, 28), 1, mean=(0,), std=(1,)))
    assert prepared.classes == CLASSES and len(prepared.train.ids) == 41
    assert prepared.notes == [f"Unreadable images were left out (1), such as train/{CLASSES[0]}/broken.png."]
    odd = prepared.train.inputs(np.array([prepared.train.ids.index(f"train/{CLASSES[0]}/zz.PNG")]), torch.device("cpu"))
    torch.testing.assert_close(odd, torch.full((1, 1, 28, 28), 200 / 255))


def test_one_mean_serves_three_channels(data):
    settled = prepare_images(find_images(str(data)), Preprocessing(channels=3, mean=(0.5,))).val.preprocessing
    assert settled.mean == (0.5,) * 3 and len(settled.std) == 3


def test_an_image_folder_dataset_s_ids_hold_no_path_of_this_machine(world):
    dataset = torchvision.datasets.ImageFolder(world.data / "val", torchvision.transforms.ToTensor())
    assert prepare_loaders(dataset, dataset, Tiny(), None, None).val.ids[0] == f"val/{CLASSES[0]}/test0000.png"


def test_a_head_of_another_size_is_refused_unless_only_lambda_1_is_wanted(world, data, tmp_path):
    for split in ("train", "val"):
        shutil.rmtree(data / split / CLASSES[0])
    with pytest.raises(AtlasError, match="10 outputs and the dataset has 9 classes"):
        world.analyze(tmp_path / "run", data=data)
    assert not (tmp_path / "run").exists()
    analyze_last(world, tmp_path / "run", data=data)
    assert RunFolder(tmp_path / "run").layers == ["third"]


def test_a_folder_around_the_dataset_is_named(data, tmp_path):
    shutil.copytree(data, tmp_path / "download" / "unpacked")
    with pytest.raises(AtlasError, match="has images only in unpacked"):
        find_images(str(tmp_path / "download"))


def test_accuracy_near_chance_suggests_the_class_order(world, data, tmp_path):
    torch.manual_seed(0)
    torch.save(Tiny().state_dict(), tmp_path / "epoch_1.pth")
    (problem,) = world.analyze(tmp_path / "run", data=data, checkpoints=tmp_path / "epoch_1.pth", **ONE_PROBE).problems
    assert "order of the classes" in problem and "normalisation" in problem


def test_tiny_imagenet_s_layout(tmp_path):
    images = fashion("train", 1)[0]
    for name in (
        "train/n02/images/a.JPEG",
        "train/n01/images/b.JPEG",
        "val/images/val_0.JPEG",
        "val/images/val_1.JPEG",
        "test/images/t.JPEG",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[0]).save(tmp_path / name)
    (tmp_path / "val" / "val_annotations.txt").write_text("val_0.JPEG\tn02\t0\t1\t2\t3\nval_1.JPEG\tn01\t0\t1\t2\t3\n")
    found = find_images(str(tmp_path))
    assert dict(zip(found.val.ids, found.val.labels, strict=True)) == {
        "val/images/val_0.JPEG": 1,
        "val/images/val_1.JPEG": 0,
    }


def test_torchvision_s_fashion_mnist_files(tmp_path):
    raw, (images, labels) = tmp_path / "FashionMNIST" / "raw", fashion("test", 2)
    raw.mkdir(parents=True)
    for part in ("train", "t10k"):
        (raw / f"{part}-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, 20, 28, 28) + images.tobytes())
        (raw / f"{part}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 0x801, 20) + labels.astype(np.uint8).tobytes()
        )
    found = find_images(f"fashion-mnist:{tmp_path}")
    assert found.classes[found.val.labels[19]] == "Ankle boot" and np.array_equal(found.val.open(19), images[19])
    with pytest.raises(AtlasError, match="cifar10 is not in"):
        find_images(f"cifar10:{tmp_path}")


@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_torchvision_s_cifar_files(name, tmp_path, monkeypatch):
    monkeypatch.setattr(torchvision.datasets.cifar, "check_integrity", lambda *arguments: True)
    dataset = getattr(torchvision.datasets, name.upper())
    pixels = np.random.default_rng(0).integers(0, 256, (2, 3072), np.uint8)
    (tmp_path / dataset.base_folder).mkdir()
    for file, _ in [*dataset.train_list, *dataset.test_list, (dataset.meta["filename"], "")]:
        content = {"data": pixels, "labels": [1, 0], dataset.meta["key"]: ["cat", "dog"]}
        (tmp_path / dataset.base_folder / file).write_bytes(pickle.dumps(content))
    found = find_images(f"{name}:{tmp_path}")
    assert list(find_images(f"{name}:{tmp_path}", ["dog", "cat"]).val.labels) == [0, 1]
    assert found.classes == ["cat", "dog"] and list(found.val.labels) == [1, 0]
    assert np.array_equal(found.val.open(1), pixels[1].reshape(3, 32, 32).transpose(1, 2, 0))


def test_shuffled_loaders_of_pairs_and_of_dicts_give_the_folder_s_predictions(world, analysed, tmp_path):
    pairs = TensorDataset(*tensors("train", 4))
    dicts = [{"image": image, "label": label, "name": "text"} for image, label in TensorDataset(*tensors("test", 20))]
    train, val = (DataLoader(dataset, 7, shuffle=True, drop_last=True) for dataset in (pairs, dicts))
    model = Tiny()
    before = model.head.weight.clone()
    checkpoint = world.checkpoints / "epoch_3.pth"
    analyze(model, checkpoint, train, tmp_path / "run", val=val, classes=CLASSES, precision="float32", **ONE_PROBE)
    expected = {f"val/{row}": pair for row, pair in enumerate(predictions(analysed).values())}
    assert predictions(tmp_path / "run") == expected and torch.equal(model.head.weight, before)
    assert sum(RunFolder(tmp_path / "run").train_counts) == 40


def write_wide_images(folder, black, white, dtype, suffix=".tif"):
    """Two classes of five images. Each has a black pixel and one at its number's tenths of white, up to all of it."""
    for number in range(1, 11):
        (folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        values = np.array([[black, black + (white - black) * number / 10]]).astype(dtype)
        file = folder / "ab"[number % 2] / f"{number}{suffix}"
        if dtype is np.uint32:  # Pillow writes only signed integers, so the tag is changed afterwards
            Image.fromarray(values.view(np.int32)).save(file)
            signed, unsigned = (struct.pack("<HHII", 339, 3, 1, sample_format) for sample_format in (2, 1))
            file.write_bytes(file.read_bytes().replace(signed, unsigned))
        else:
            Image.fromarray(values).save(file)
    return str(folder)


@pytest.mark.parametrize(
    ("black", "white", "dtype", "suffix"),
    [
        (0, 1, np.float32, ".tif"),
        (-1000, 3000, np.float32, ".TIFF"),
        (-20_000, 100_000, np.int32, ".tif"),
        (0, 4_000_000_000, np.uint32, ".tif"),
        (0, 4000, np.uint16, ".pgm"),
    ],
)
@pytest.mark.parametrize("max_samples", [None, 2])
def test_wide_images_are_scaled_by_the_whole_dataset_s_range(black, white, dtype, suffix, max_samples, tmp_path):
    catalogue = find_images(write_wide_images(tmp_path, black, white, dtype, suffix))
    prepared = prepare_images(catalogue, Preprocessing(mean=(0,), std=(1,)), max_samples)
    for samples in (prepared.train, prepared.val):
        expected = [[[[0, int(id_[2:].removesuffix(suffix)) / 10]]] for id_ in samples.ids]
        np.testing.assert_allclose(next(samples.batches(10, torch.device("cpu"))), expected, atol=0.51 / 255)
    assert prepared.preprocessing["range"] == (black, white)
    assert f"with {black:g} as black and {white:g} as white" in prepared.notes[-1]


def test_a_new_brightest_image_rescales_the_cached_ones(tmp_path):
    def first_image():
        prepared = prepare_images(find_images(str(tmp_path)), Preprocessing())
        return prepared.train.pixels[prepared.train.rows[:1]].max()

    write_wide_images(tmp_path, 0, 1000, np.float32)
    before = first_image()
    Image.fromarray(np.array([[0, 2000]], np.float32)).save(tmp_path / "b" / "9.tif")
    assert first_image() == pytest.approx(before / 2, abs=1)


def test_wide_images_that_hold_bytes_are_taken_as_they_are(tmp_path):
    prepared = prepare_images(find_images(write_wide_images(tmp_path, 0, 200, np.int32)), Preprocessing(channels=1))
    brightest = prepared.train.pixels[prepared.train.rows].max((1, 2, 3))
    assert brightest.tolist() == [20 * int(id_[2:-4]) for id_ in prepared.train.ids]
    assert "range" not in prepared.preprocessing


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "b/9.tif has NaN"), (-3e38, r"\(see b/9.tif\), and on that scale most images")]
)
def test_a_pixel_that_marks_missing_data_is_refused(value, message, tmp_path):
    write_wide_images(tmp_path, 0, 1, np.float32)
    Image.fromarray(np.array([[0, value]], np.float32)).save(tmp_path / "b" / "9.tif")
    with pytest.raises(AtlasError, match=message):
        find_images(str(tmp_path))


def test_the_split_is_stratified_and_keeps_a_class_s_only_sample():
    labels = np.repeat([0, 1, 2], [50, 1, 10])
    kept, held = hold_out(labels)
    assert list(np.bincount(labels[held])) == [10, 0, 2] and sorted([*kept, *held]) == list(range(61))
