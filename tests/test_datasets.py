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


@pytest.fixture
def data(world, tmp_path):
    return shutil.copytree(world.data, tmp_path / "data")


def outputs(path):
    table = open_run(path).table("confusions").query("layer == 'output' and split == 'val' and epoch == 3")
    return table[["true", "predicted", "count"]].values.tolist()


def test_a_class_missing_from_validation_shifts_no_label(world, data, analysed, tmp_path):
    shutil.rmtree(data / "val" / CLASSES[2])
    world.analyze(tmp_path / "run", data=data, checkpoints=world.checkpoints / "epoch_3.pth")
    assert outputs(tmp_path / "run") == [row for row in outputs(analysed) if row[0] != CLASSES[2]]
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
    assert prepared.classes == CLASSES and len(prepared.train.ids) == 401
    assert prepared.notes == [f"Unreadable images were left out (1): train/{CLASSES[0]}/broken.png."]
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
    world.analyze(tmp_path / "run", data=data, lambdas=[1])
    assert RunFolder(tmp_path / "run").layers == ["first", "second", "third"]


def test_a_folder_around_the_dataset_is_named(data, tmp_path):
    shutil.copytree(data, tmp_path / "download" / "unpacked")
    with pytest.raises(AtlasError, match="has images only in unpacked"):
        find_images(str(tmp_path / "download"))


def test_accuracy_near_chance_suggests_the_class_order(world, tmp_path):
    (problem,) = world.analyze(tmp_path / "run", classes=CLASSES[5:] + CLASSES[:5], lambdas=[1]).problems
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


@pytest.mark.parametrize("form", ["shuffled", "dicts"])
def test_loaders_give_the_same_run_as_the_folder_and_keep_ids_right(form, world, analysed, tmp_path):
    def loader(split, each):
        dataset = TensorDataset(*tensors(split, each))
        dataset = [{"image": x, "label": y, "name": "text"} for x, y in dataset] if form == "dicts" else dataset
        return DataLoader(dataset, 7, shuffle=True, drop_last=True)

    model = Tiny()
    before = model.head.weight.clone()
    analyze(
        model,
        world.checkpoints,
        loader("train", 40),
        tmp_path / "run",
        val=loader("test", 20),
        classes=CLASSES,
        precision="float32",
    )
    assert outputs(tmp_path / "run") == outputs(analysed) and torch.equal(model.head.weight, before)
    ours, folder = RunFolder(tmp_path / "run"), RunFolder(analysed)
    assert ours.samples("val")["id"].to_pylist() == [f"val/{row}" for row in range(200)]
    assert list(ours.frame(ours.find()).predicted) == list(folder.frame(folder.find()).predicted)


def test_the_split_is_stratified_and_keeps_a_class_s_only_sample():
    labels = np.repeat([0, 1, 2], [50, 1, 10])
    kept, held = hold_out(labels)
    assert list(np.bincount(labels[held])) == [10, 0, 2] and sorted([*kept, *held]) == list(range(61))
